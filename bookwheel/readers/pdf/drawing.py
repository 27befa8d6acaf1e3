"""What a PDF's page draws besides text: lines that may rule a table, boxes to tick, and pictures."""

import ctypes
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from bookwheel.readers.layout.segments import Rule, Ruling, Segment, Word
from bookwheel.readers.pdf.glyphs import Box, Glyphs

Rectangle = tuple[float, float, float, float]  # left, bottom, right, top, in the PDF's own coordinates

_SHAPES = (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE)
_THICKEST = 3.0  # points
_TICK_BOX = (5.0, 22.0)  # the least and the greatest side, in points
_MOST_TICK_BOXES = 400  # more are a chart's points
_THICKEST_PEN = 5.0  # a line drawn with a thicker one is a background for text
_MOST_OBJECTS = 20_000  # more is a drawing
_MOST_STROKES = 2_000


class TickBox(NamedTuple):
    box: Box
    is_ticked: bool


@dataclass
class Drawing:
    ruling: Ruling
    tick_boxes: list[TickBox]
    pictures: list[Rectangle]


def read_drawing(page: Any, glyphs: Glyphs) -> Drawing:
    shapes, pictures = _Shapes(), []
    for item, kind, outer, bounds in _objects(page.raw, pypdfium2.PdfMatrix(), 0):
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            pictures.append(bounds)
        else:
            shapes.add(item, outer, bounds)
    lines, squares, marks = ([glyphs.turned(*one) for one in kind] for kind in shapes.by_kind())
    return Drawing(_ruling(lines), _tick_boxes(squares, marks), pictures)


class _Shapes:
    def __init__(self) -> None:
        self._lines: list[Rectangle] = []
        self._squares: list[Rectangle] = []
        self._marks: list[Rectangle] = []  # small shapes that may be ticks

    def by_kind(self) -> tuple[list[Rectangle], ...]:
        return self._lines, self._squares, self._marks

    def add(self, path: Any, outer: Any, bounds: Rectangle) -> None:
        shorter, longer = sorted((bounds[2] - bounds[0], bounds[3] - bounds[1]))
        if shorter <= _THICKEST:
            self._lines.append(bounds)
            return
        is_filled, is_stroked = _paint(path)
        matrix = _matrix(path).multiply(outer) if is_stroked else None
        strokes = list(_strokes(path, matrix)) if is_stroked and _pen(path, matrix) <= _THICKEST_PEN else []
        self._lines += strokes
        if longer <= _TICK_BOX[1]:
            is_inked = is_filled and _is_coloured(path)
            if shorter >= max(_TICK_BOX[0], 0.8 * longer) and _is_frame(strokes) and not is_inked:
                self._squares.append(bounds)
            elif is_stroked or is_inked:
                self._marks.append(bounds)


def _ruling(lines: list[Box]) -> Ruling:
    across, down = [], []
    for left, right, top, bottom in lines:
        if bottom - top <= _THICKEST < right - left:
            across.append(Rule((top + bottom) / 2, left, right))
        elif right - left <= _THICKEST < bottom - top:
            down.append(Rule((left + right) / 2, top, bottom))
    return Ruling.of(across, down)


def _tick_boxes(squares: list[Box], marks: list[Box]) -> list[TickBox]:
    if len(squares) > _MOST_TICK_BOXES or len(marks) > 4 * _MOST_TICK_BOXES:
        return []
    return [TickBox(box, any(is_centred_in(mark, box) for mark in marks)) for box in dict.fromkeys(squares)]


def box_of(text: Word | Segment) -> Box:
    return text.left, text.right, text.top, text.bottom


def is_centred_in(inner: Box, outer: Box) -> bool:
    return outer[0] < (inner[0] + inner[1]) / 2 < outer[1] and outer[2] < (inner[2] + inner[3]) / 2 < outer[3]


def _objects(parent: Any, outer: Any, depth: int) -> Iterator[tuple[Any, int, Any, Rectangle]]:
    """Each path and picture, with its kind, the matrix of the forms that it is in, and its bounds."""
    count = raw.FPDFFormObj_CountObjects if depth else raw.FPDFPage_CountObjects
    child = raw.FPDFFormObj_GetObject if depth else raw.FPDFPage_GetObject
    sides = [ctypes.c_float() for _ in range(4)]
    for index in range(min(count(parent), _MOST_OBJECTS)):
        item = child(parent, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind == raw.FPDF_PAGEOBJ_FORM and depth < 3:
            yield from _objects(item, _matrix(item).multiply(outer), depth + 1)
        elif kind in _SHAPES and raw.FPDFPageObj_GetBounds(item, *sides):
            bounds = sides[0].value, sides[1].value, sides[2].value, sides[3].value
            yield item, kind, outer, outer.on_rect(*bounds) if depth else bounds


def _matrix(item: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(item, matrix)
    return pypdfium2.PdfMatrix.from_raw(matrix)


def _paint(path: Any) -> tuple[bool, bool]:
    """Whether the path is filled, and whether it is stroked."""
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    return bool(fill.value), bool(stroke.value)


def _pen(path: Any, matrix: Any) -> float:
    width = ctypes.c_float()
    raw.FPDFPageObj_GetStrokeWidth(path, width)
    return width.value * math.hypot(matrix.a, matrix.b)


def _is_coloured(path: Any) -> bool:
    """Whether its fill is other than white, as a tick's is, or a square's in a chart's key."""
    channels = [ctypes.c_uint() for _ in range(4)]
    raw.FPDFPageObj_GetFillColor(path, *channels)
    return min(channel.value for channel in channels[:3]) < 220


def _is_frame(strokes: list[Rectangle]) -> bool:
    is_straight = all(min(right - left, top - bottom) < 0.5 for left, bottom, right, top in strokes)
    return is_straight and len(strokes) in (3, 4)  # the fourth side may be left to the closing of the path


def _strokes(path: Any, matrix: Any) -> Iterator[Rectangle]:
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
