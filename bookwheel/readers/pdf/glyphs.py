"""What a PDF's page draws, from PDFium: words with their places, and straight lines that may rule a table."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from bookwheel.readers.layout.segments import Rule, Ruling, Word

Box = tuple[float, float, float, float]  # left, right, top, bottom

# PDFium puts U+FFFE for a hyphen at a line's end, and no space after it.
_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?")
_BOLD_NAME = re.compile(rb"bold|black|heavy|demi|medi\b|cmbx", re.IGNORECASE)
_ANGLE_SAMPLES = 25
_THICKEST = 3.0  # points
_MOST_OBJECTS = 20_000  # more is a drawing
_MOST_STROKES = 2_000


def usual_turns(textpage: Any) -> int | None:
    """The quarter turns at which most of a page's text is drawn, or None if it has no text."""
    count = raw.FPDFText_CountChars(textpage)
    samples = range(0, count, max(1, count // _ANGLE_SAMPLES))
    turns = Counter(_turns(textpage, n) for n in samples if not raw.FPDFText_IsGenerated(textpage, n))
    return max(turns, key=turns.__getitem__, default=None)


def _turns(textpage: Any, index: int) -> int:
    """How many quarter turns to the left a character is drawn at."""
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(textpage, index, matrix)
    return round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4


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
                yield Word(found[0], left, right, first[2], first[3], start, last)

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

    def is_upright(self, index: int) -> bool:
        return _turns(self._textpage, index) == self.upright

    def size(self, index: int) -> float:
        raw.FPDFText_GetMatrix(self._textpage, index, self._matrix)
        size = raw.FPDFText_GetFontSize(self._textpage, index) * math.hypot(self._matrix.c, self._matrix.d)
        return float(round(abs(size) * 2) / 2)

    def is_bold(self, index: int) -> bool:
        self._font.value = b""
        raw.FPDFText_GetFontInfo(self._textpage, index, self._font, len(self._font), None)
        return bool(_BOLD_NAME.search(self._font.value))


def read_ruling(page: Any, glyphs: Glyphs) -> Ruling:
    across, down = [], []
    for box in _boxes(page.raw, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, pypdfium2.PdfMatrix(), 0):
        left, right, top, bottom = glyphs.turned(*box)
        if bottom - top <= _THICKEST < right - left:
            across.append(Rule((top + bottom) / 2, left, right))
        elif right - left <= _THICKEST < bottom - top:
            down.append(Rule((left + right) / 2, top, bottom))
    return Ruling.of(across, down)


def _boxes(parent: Any, count: Any, child: Any, outer: Any, depth: int) -> Iterator[Box]:
    """Around each thin shape and each stroke, as (left, bottom, right, top) on the page."""
    sides = [ctypes.c_float() for _ in range(4)]
    for index in range(min(count(parent), _MOST_OBJECTS)):
        item = child(parent, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind == raw.FPDF_PAGEOBJ_FORM and depth < 3:
            inner = _matrix(item).multiply(outer)
            yield from _boxes(item, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, inner, depth + 1)
        elif kind == raw.FPDF_PAGEOBJ_PATH and raw.FPDFPageObj_GetBounds(item, *sides):
            left, bottom, right, top = outer.on_rect(*(side.value for side in sides))
            if min(right - left, top - bottom) <= _THICKEST:
                yield left, bottom, right, top
            elif _is_stroked(item):
                yield from _strokes(item, _matrix(item).multiply(outer))


def _matrix(item: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(item, matrix)
    return pypdfium2.PdfMatrix.from_raw(matrix)


def _is_stroked(path: Any) -> bool:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    return bool(raw.FPDFPath_GetDrawMode(path, fill, stroke) and stroke.value)


def _strokes(path: Any, matrix: Any) -> Iterator[Box]:
    x, y = ctypes.c_float(), ctypes.c_float()
    before = (0.0, 0.0)
    for index in range(min(raw.FPDFPath_CountSegments(path), _MOST_STROKES)):
        step = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(step, x, y)
        point = matrix.on_point(x.value, y.value)
        if raw.FPDFPathSegment_GetType(step) == raw.FPDF_SEGMENT_LINETO:
            (left, right), (bottom, top) = (sorted(ends) for ends in zip(before, point, strict=True))
            yield left, bottom, right, top
        before = point
