"""The nested records in which PowerPoint 97-2003 keeps everything, and Excel 97-2003 its pictures.

Their form is in Microsoft's specifications MS-PPT and MS-ODRAW.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

PICTURE_ENTRY = 0xF007
_TAG_DATA = 5003  # holds records, though it is not flagged as a container
_BITMAPS = (0xF01D, 0xF01E)  # JPEG and PNG


class Record(NamedTuple):
    kind: int
    instance: int
    is_container: bool
    body: memoryview

    def within(self) -> Iterator["Record"]:
        """This record, and all those inside it."""
        yield self
        for inner in children(self.body) if self.is_container or self.kind == _TAG_DATA else ():
            yield from inner.within()

    def every(self, kind: int) -> list["Record"]:
        return [record for record in self.within() if record.kind == kind]


def children(data: memoryview) -> Iterator[Record]:
    at = 0
    while at + 8 <= len(data):
        head, kind, length = struct.unpack_from("<HHI", data, at)
        yield Record(kind, head >> 4, head & 15 == 15, data[at + 8 : at + 8 + length])
        at += 8 + length


def number(data: bytes | memoryview, at: int) -> int:
    return int(struct.unpack_from("<I", data, at)[0])


def picture(entry: Record, elsewhere: memoryview) -> bytes:
    """A picture's file, which follows its entry or else lies in another stream. Empty if there is none."""
    record = next(children(entry.body[36 + entry.body[33] :] or elsewhere[number(entry.body, 28) :]), None)
    if record is None:
        return b""
    # A bitmap comes after one or two ids of 16 bytes and a tag. OCR reports any other kind as unusual.
    return bytes(record.body[17 + 16 * (record.instance & 1) :] if record.kind in _BITMAPS else record.body)
