"""A document made of several: a mail with its attachments, an archive's files, a chat's messages.

A nested file is read from memory. Its name only says what it is, and is never a path on disk.
"""

from collections.abc import Callable
from dataclasses import replace

from bookwheel import readers
from bookwheel.errors import InputError, describe
from bookwheel.readers.reading import UNPACKING_LIMIT, File, NestedFile, Reading, most_unpacked
from bookwheel.records import Block
from bookwheel.text.normalise import storable

MAX_DEPTH = 10
_SMALLEST_SHARE = 4096  # bytes that any file counts for, which limits their number too
_LONGEST_NAME = 200  # characters; the end is kept, since it has the suffix


class Compound:
    """Each part's text stays exactly as it was read."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._length = 0
        self._whole = Reading("", [])

    def heading(self, words: str, level: int, above: Block | None = None) -> None:
        """It gets the page and time of the block that it stands `above`, so as to share its passage."""
        words = storable(" ".join(words.split()))
        page, seconds = (above.page, above.seconds) if above else (None, None)
        self.add(Reading(words, [Block("heading", 0, len(words), page, level, words, seconds)]))

    def add(self, part: Reading, *, deeper: int = 0, prefix: str = "") -> None:
        """With its headings some levels `deeper`, and its messages after `prefix`."""
        start, whole = self._length, self._whole
        whole.warnings += [prefix + message for message in part.warnings]
        whole.unread += [prefix + message for message in part.unread]
        if not part.blocks:
            return
        text = part.text.rstrip()
        for block in part.blocks:
            level, end = block.level + deeper if block.level else 0, min(block.end, len(text))
            whole.blocks.append(replace(block, start=start + block.start, end=start + end, level=level))
        whole.files += [NestedFile(name, start + first, start + last) for name, first, last in part.files]
        self._texts.append(text)
        self._length += len(text) + 2

    def add_file(self, kind: str, name: str, level: int, read: Callable[[], Reading]) -> None:
        """Under a heading such as "Attachment lease.pdf". One bad file does not cost the others."""
        label = f"{kind} {storable(name[-_LONGEST_NAME:])}"
        try:
            part = read()
        except Exception as error:
            self._whole.unread.append(f"{label}: {describe(error)}")
            return
        self.heading(label, level, part.blocks[0] if part.blocks else None)
        files = [NestedFile(name, 0, len(part.text.rstrip())), *part.files] if part.blocks else []
        self.add(replace(part, files=files), deeper=level, prefix=f"{label}: ")

    def finish(self) -> Reading:
        return replace(self._whole, text="\n\n".join(self._texts))


def inside(outer: File, name: str, size: int) -> File:
    """A file within `outer`, still without its bytes. Raises if `size` more bytes would pass a limit."""
    if outer.depth >= MAX_DEPTH:
        raise InputError(f"It is inside more than {MAX_DEPTH} emails or archives. Save it on its own.")
    unpacked, size = outer.unpacked, max(size, _SMALLEST_SHARE)
    if not outer.depth:
        unpacked.limit = most_unpacked(len(outer.data))
    if unpacked.size + size > unpacked.limit:
        raise InputError(
            f"Unpacking it would pass {UNPACKING_LIMIT} the outermost file's size. Save it on its own."
        )
    unpacked.size += size
    outer.heartbeat()
    return replace(outer, name=name, data=b"", depth=outer.depth + 1, people={})


def has_room(file: File) -> bool:
    """Whether even an empty file could still be taken out of it."""
    return not file.unpacked.limit or file.unpacked.size + _SMALLEST_SHARE <= file.unpacked.limit


def read_inside(outer: File, name: str, data: bytes) -> Reading:
    return readers.read(replace(inside(outer, name, len(data)), data=data))
