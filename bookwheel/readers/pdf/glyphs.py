"""The characters of a PDF's page, from PDFium: words with their places, sizes and fonts."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pypdfium2 import raw

from bookwheel.readers.layout.segments import Word

Box = tuple[float, float, float, float]  # left, right, top, bottom

# PDFium puts U+FFFE for a hyphen at a line's end, and no space after it.
_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?")
_BOLD_NAME = re.compile(rb"bold|black|heavy|demi|medi\b|cmbx", re.IGNORECASE)
_ANGLE_SAMPLES = 25
_LAST_DIGIT = re.compile(r"(?<=.)\d(?=\D+$)")
_MOST_SLANT = 0.11  # of a quarter turn; a scan that lay askew has less


def usual_turns(textpage: Any) -> int | None:
    """The quarter turns at which most of a page's text is drawn, or None if it has no text."""
    count = raw.FPDFText_CountChars(textpage)
    samples = range(0, count, max(1, count // _ANGLE_SAMPLES))
    turns = Counter(_turns(textpage, n) for n in samples if not raw.FPDFText_IsGenerated(textpage, n))
    del turns[None]
    return max(turns, key=turns.__getitem__, default=None)


def _turns(textpage: Any, index: int) -> int | None:
    """How many quarter turns to the left a character is drawn at, or None if it is at a slant."""
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(textpage, index, matrix)
    turns = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
    return round(turns) % 4 if abs(turns - round(turns)) < _MOST_SLANT else None


class Glyphs:
    """Places are given on the page turned so that most of its text is upright."""

    def __init__(self, page: Any, textpage: Any) -> None:
        self._textpage = textpage.raw
        self._rect, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._font = ctypes.create_string_buffer(256)
        self._count: int = raw.FPDFText_CountChars(self._textpage)
        self.text: str = textpage.get_text_range(errors="replace")
        if len(self.text) != self._count:  # then offsets are not indexes, so take the characters one by one
            codes = (raw.FPDFText_GetUnicode(self._textpage, n) for n in range(self._count))
            self.text = "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)
        self.upright = usual_turns(self._textpage) or 0
        self._top = 0.0
        _, _, self._top, bottom = self.turned(*page.get_bbox())
        self.height = max(1.0, bottom - self._top)

    def words(self) -> Iterator[Word]:
        for found in _WORD.finditer(self.text):
            start, last = found.start(), found.end() - 1
            first = self.box(start)
            final = self.box(last) if last > start else first
            left, right = min(first[0], final[0]), max(first[1], final[1])
            if right - left > 1.2 * (first[3] - first[2]) * len(found[0]):  # marks, spaced out over columns
                yield from (Word(self.text[n], *self.box(n), n, n) for n in range(start, last + 1))
            else:
                digit = None if found[0].isalpha() else _LAST_DIGIT.search(found[0])
                inner = self.box(start + digit.start()) if digit else final  # as in "10²,"
                shift = max(abs(first[3] - final[3]), abs(first[3] - inner[3]))
                is_uneven = shift > 0.15 * (first[3] - first[2])
                yield Word(found[0], left, right, first[2], first[3], start, last, is_uneven)

    def box(self, index: int) -> Box:
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._textpage, index, rect)
        return self.turned(rect.left, rect.bottom, rect.right, rect.top)

    def turned(self, left: float, bottom: float, right: float, top: float) -> Box:
        """A rectangle in the PDF's own coordinates, on the upright page."""
        if self.upright == 0:
            return left, right, -top - self._top, -bottom - self._top
        if self.upright == 1:
            return bottom, top, left - self._top, right - self._top
        if self.upright == 2:
            return -right, -left, bottom - self._top, top - self._top
        return -top, -bottom, -right - self._top, -left - self._top

    def turns(self, index: int) -> int | None:
        return _turns(self._textpage, index)

    def origin(self, index: int) -> tuple[float, float]:
        """Where a character starts on its baseline."""
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetCharOrigin(self._textpage, index, x, y)
        return self.turned(x.value, y.value, x.value, y.value)[1:3]

    def size(self, index: int) -> float:
        raw.FPDFText_GetMatrix(self._textpage, index, self._matrix)
        size = raw.FPDFText_GetFontSize(self._textpage, index) * math.hypot(self._matrix.c, self._matrix.d)
        return float(round(abs(size) * 2) / 2)

    def font(self, index: int) -> bytes:
        self._font.value = b""
        raw.FPDFText_GetFontInfo(self._textpage, index, self._font, len(self._font), None)
        return self._font.value

    def is_bold(self, index: int) -> bool:
        return bool(_BOLD_NAME.search(self.font(index)))

    def is_generated(self, index: int) -> bool:
        """Whether PDFium added the character, as it does a space at a gap."""
        return bool(raw.FPDFText_IsGenerated(self._textpage, index) == 1)

    def is_invisible(self, index: int) -> bool:
        mode = raw.FPDFTextObj_GetTextRenderMode(self.text_object(index))
        return bool(mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE)

    def text_object(self, index: int) -> Any:
        return raw.FPDFText_GetTextObject(self._textpage, index)
