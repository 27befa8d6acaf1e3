"""The straight lines that a page draws, which may be a table's ruling."""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from bookwheel.readers.layout.segments import Rule, Ruling
from bookwheel.readers.pdf.glyphs import Box, Glyphs

_THICKEST = 3.0  # points
_MOST_OBJECTS = 20_000  # more is a drawing
_MOST_STROKES = 2_000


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
