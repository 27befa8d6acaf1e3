"""Prepares a Word 97-2003 file, after Microsoft's specification MS-DOC.

Every part of this format is found by its offset, so nothing can be inserted, and marks cannot be used.
Instead, bytes are changed in place: raised text becomes italic and nothing else is, and text that Word does
not show becomes optional hyphens, which anydoc drops.
"""

import io
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import olefile

from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.prepared import Prepared
from bookwheel.readers.office.text import PAGE_FIELD, PAGE_NUMBER

# The codes of character properties.
_DELETED, _ITALIC, _STRIKE, _HIDDEN, _HEIGHT, _DOUBLE_STRIKE = 0x0800, 0x0836, 0x0837, 0x083C, 0x2A48, 0x2A53
_STYLE, _FONT, _SYMBOL = 0x4A30, 0x4A4F, 0x6A09
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)  # by a code's top three bits; 0 if the operand starts with its size
# Where the file's header says that each table lies.
_STYLES, _MARGINS, _PROPERTY_PAGES, _FONTS, _PIECES = 0xA2, 0xF2, 0xFA, 0x112, 0x1A2
_WORD_97, _ENCRYPTED, _SECOND_TABLE = 0xC1, 0x100, 0x200
_PAGE = 512
_FIELD = re.compile("\x13([^\x13-\x15]*)(?:\x14([^\x13-\x15]*))?\x15")
_CONTROLS = re.compile("[\0-\x1f]")


class _Piece(NamedTuple):
    """A stretch of the text, as offsets in the main stream."""

    start: int
    end: int
    encoding: str


def prepare(data: bytes) -> Prepared:
    with olefile.OleFileIO(copy := io.BytesIO(data), write_mode=True) as ole:
        main = bytearray(ole.openstream("WordDocument").read())
        version, flags = struct.unpack_from("<H6xH", main, 2)
        if version < _WORD_97 or flags & _ENCRYPTED:
            return Prepared(data)
        table_name = "1Table" if flags & _SECOND_TABLE else "0Table"
        file = _File(main, bytearray(ole.openstream(table_name).read()))
        file.rewrite()
        ole.write_stream("WordDocument", bytes(file.main))
        ole.write_stream(table_name, bytes(file.table))
        asides = file.asides()
        warnings = [f"{problem} Save it as .docx." for problem in file.problems]
        return Prepared(copy.getvalue(), asides, warnings, italic_is_raised=True)


class _File:
    def __init__(self, main: bytearray, table: bytearray) -> None:
        self.main, self.table = main, table
        self.problems: dict[str, None] = {}
        self._pieces = list(_pieces(self._table(_PIECES)))
        self._sorted = sorted(self._pieces)
        self._hiding_styles = set(_hiding_styles(self._table(_STYLES)))
        self._fonts = list(_font_names(self._table(_FONTS)))

    def rewrite(self) -> None:
        start, size = struct.unpack_from("<II", self.main, _STYLES)
        self.table[start : start + size] = re.sub(rb"\x36\x08[\x01\x81]", b"\x36\x08\0", self._table(_STYLES))
        runs = [(start, end, dict(_properties(self.main, at))) for start, end, at in self._runs()]
        for start, end, properties in runs:
            self._rewrite_text(start, end, properties)
        # Runs share their properties, so these are changed only when all have been read.
        for code, at in {item for _, _, properties in runs for item in properties.items()}:
            if code == _ITALIC:
                struct.pack_into("<HB", self.main, at - 2, _HEIGHT, 0)
            elif code == _HEIGHT and self.main[at] == 1:
                struct.pack_into("<HB", self.main, at - 2, _ITALIC, 1)
            elif code == _DOUBLE_STRIKE and self.main[at] == 1:
                struct.pack_into("<H", self.main, at - 2, _STRIKE)

    def asides(self) -> str:
        """The text is the body, then footnotes, headers and footers, comments, endnotes and text boxes."""
        text = "".join(_decoded(self.main[piece.start : piece.end], piece.encoding) for piece in self._pieces)
        ends = list(accumulate(struct.unpack_from("<7I", self.main, 0x4C)))
        if "FORMCHECKBOX" in text or "FORMDROPDOWN" in text:
            self.problems["The choices in its form fields were not read."] = None
        table = self._table(_MARGINS)
        # After six separators of notes, each section has two headers, two footers, a header and a footer.
        stories = list(pairwise(struct.unpack(f"<{len(table) // 4}I", table)[6:-1]))
        margins = (
            marks.wrap(
                _plain(text[ends[1] + start : ends[1] + end]),
                [Mark.HEADER if n % 6 in (0, 1, 4) else Mark.FOOTER],
            )
            for n, (start, end) in enumerate(stories)
        )
        comments = (
            marks.wrap(_plain(comment), [Mark.COMMENT]) for comment in text[ends[3] : ends[4]].split("\5")
        )
        return _plain(text[ends[5] : ends[6]]) + "".join([*margins, *comments])

    def _table(self, entry: int) -> bytes:
        start, size = struct.unpack_from("<II", self.main, entry)
        return bytes(self.table[start : start + size])

    def _runs(self) -> Iterator[tuple[int, int, int]]:
        """Where each run with properties starts and ends, and where they lie."""
        table = self._table(_PROPERTY_PAGES)
        count = (len(table) - 4) // 8
        for page in (number * _PAGE for number in struct.unpack_from(f"<{count}I", table, 4 * count + 4)):
            runs = self.main[page + _PAGE - 1]
            for n, (start, end) in enumerate(pairwise(struct.unpack_from(f"<{runs + 1}I", self.main, page))):
                if offset := self.main[page + 4 * runs + 4 + n]:
                    yield start, end, page + 2 * offset

    def _rewrite_text(self, start: int, end: int, properties: dict[int, int]) -> None:
        is_hidden = self._is_hidden(properties)
        is_unseen = is_hidden or (_DELETED in properties and self.main[properties[_DELETED]] & 1)
        at = properties.get(_SYMBOL) or properties.get(_FONT)
        number = struct.unpack_from("<H", self.main, at)[0] if at else len(self._fonts)
        font = marks.of_font("".join(self._fonts[number : number + 1]))
        if not is_unseen and not font:
            return
        for piece in self._pieces_within(start, end):
            old = _decoded(self.main[piece.start : piece.end], piece.encoding)
            if is_unseen:
                new = re.sub("[^\0-\x1f]", "\x1f", old)
                if is_hidden and new != old:
                    self.problems["Its hidden text was left out."] = None
            else:
                symbol = (
                    chr(struct.unpack_from("<H", self.main, at + 2)[0])
                    if at and _SYMBOL in properties
                    else ""
                )
                new = marks.resolve(marks.wrap(symbol * len(old) or old, font))
            self._write(piece, new)

    def _is_hidden(self, properties: dict[int, int]) -> bool:
        if _HIDDEN in properties:
            return bool(self.main[properties[_HIDDEN]] & 1)
        at = properties.get(_STYLE)
        return at is not None and struct.unpack_from("<H", self.main, at)[0] in self._hiding_styles

    def _write(self, piece: _Piece, text: str) -> None:
        """Word keeps Western text in one byte a letter, which has a micro sign but no Greek."""
        data = text.replace("μ", "µ").encode(piece.encoding, "replace")
        if data.count(b"?") > text.count("?") and piece.encoding == "cp1252":
            self.problems['Some of its symbols could not be read, and stand as "?".'] = None
        if len(data) == piece.end - piece.start:
            self.main[piece.start : piece.end] = data

    def _pieces_within(self, start: int, end: int) -> Iterator[_Piece]:
        first, last = (bisect_right(self._sorted, at, key=lambda piece: piece.start) for at in (start, end))
        for piece in self._sorted[max(0, first - 1) : last]:
            if max(start, piece.start) < min(end, piece.end):
                yield _Piece(max(start, piece.start), min(end, piece.end), piece.encoding)


def _pieces(table: bytes) -> Iterator[_Piece]:
    at = 0
    while table[at] == 1:  # properties left by quick saves come first
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    for n, (first, last) in enumerate(pairwise(struct.unpack_from(f"<{count + 1}I", table, at + 5))):
        is_narrow, start = divmod(struct.unpack_from("<I", table, at + 11 + 4 * count + 8 * n)[0], 1 << 30)
        if is_narrow:
            yield _Piece(start // 2, start // 2 + last - first, "cp1252")
        else:
            yield _Piece(start, start + 2 * (last - first), "utf-16-le")


def _hiding_styles(table: bytes) -> Iterator[int]:
    """The numbers of the styles that hide their text. Each style starts with its size, as does the table."""
    at, number = 0, -1
    while at + 2 <= len(table):
        end = at + 2 + struct.unpack_from("<H", table, at)[0]
        if re.search(rb"\x3c\x08[\x01\x81]", table[at:end]):
            yield number
        at, number = end, number + 1


def _font_names(table: bytes) -> Iterator[str]:
    at = 4
    while at < len(table):
        yield table[at + 40 : at + 1 + table[at]].decode("utf-16-le", "replace").partition("\0")[0]
        at += 1 + table[at]


def _properties(stream: bytearray, at: int) -> Iterator[tuple[int, int]]:
    """Each property's code, and where its operand lies."""
    end, at = at + 1 + stream[at], at + 1
    while at + 2 < end:
        code = struct.unpack_from("<H", stream, at)[0]
        yield code, at + 2
        at += 2 + (_OPERAND_SIZES[code >> 13] or 1 + stream[at + 2])


def _decoded(data: bytearray, encoding: str) -> str:
    """Offsets count a letter beyond the basic plane twice, so an optional hyphen is put after each."""
    return re.sub("[\U00010000-\U0010ffff]", "\\g<0>\x1f", data.decode(encoding, "replace"))


def _plain(text: str) -> str:
    """A field is shown as its result. Fields may be nested."""
    count = 1
    while count:
        text, count = _FIELD.subn(lambda f: PAGE_NUMBER if PAGE_FIELD.match(f[1]) else f[2] or "", text)
    return _CONTROLS.sub(" ", text.replace("\x1f", "").replace("\x1e", "-"))
