"""Writing Outlook's .msg files, which no library at hand does. See [MS-CFB] and [MS-OXMSG]."""

import struct

SECTOR, SMALL_SECTOR, END, NONE = 512, 64, -2, -1


def properties(values, header):
    """A storage, as a dict of streams. `values` are text, bytes or numbers, by their properties' ids."""
    table, storage = bytes(header), {}
    for number, value in values.items():
        kind = {str: 0x1F, bytes: 0x102, int: 0x40 if number == 0x39 else 0x3}[type(value)]  # 0x39 is a time
        table += struct.pack("<HHIQ", kind, number, 0, value if isinstance(value, int) else 0)
        if not isinstance(value, int):
            data = value.encode("utf-16-le") if isinstance(value, str) else value
            storage[f"__substg1.0_{number:04X}{kind:04X}"] = data
    return storage | {"__properties_version1.0": table}


def compound_file(root):
    """Of under 60 kB, with streams of under 4 kB, which all lie in the root's small sectors."""
    entries, small, small_links = [], bytearray(), []

    def add(name, content, sibling):
        child, start, size = NONE, END, 0
        if isinstance(content, dict):
            for inner in sorted(content, key=lambda each: (len(each), each.upper()), reverse=True):
                child = add(inner, content[inner], child)
        elif content:
            start, size = chain(small, small_links, content, SMALL_SECTOR), len(content)
        entries.append(entry(name, 1 if isinstance(content, dict) else 2, sibling, child, start, size))
        return len(entries)

    top = add("", root, NONE)
    (first_child,) = struct.unpack_from("<i", entries.pop(top - 1), 76)
    body, links = bytearray(), [-3]  # the first sector has these links themselves
    small_start = chain(body, links, small, SECTOR)
    table_start = chain(body, links, packed(small_links), SECTOR)
    listing = entry("Root Entry", 5, NONE, first_child, small_start, len(small)) + b"".join(entries)
    listing_start = chain(body, links, listing, SECTOR)
    numbers = [0, 1, listing_start, 0, 4096, table_start, listing_start - table_start, END, 0, 0]
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    return (header + packed(numbers))[:SECTOR] + packed(links) + body


def entry(name, kind, sibling, child, start, size):
    fields = (name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, NONE, sibling, child, start, size)
    return struct.pack("<64sHBBiii36xiQ", *fields)


def chain(sectors, links, data, size):
    """Add data as a run of sectors, each linked to the next. Gives the first one's number."""
    first, count = len(links), -(-len(data) // size)
    sectors += data.ljust(count * size, b"\0")
    links += [*range(first + 1, first + count), END]
    return first


def packed(numbers):
    """Filled up to whole sectors."""
    return struct.pack(f"<{len(numbers)}i", *numbers) + b"\xff" * (-4 * len(numbers) % SECTOR)
