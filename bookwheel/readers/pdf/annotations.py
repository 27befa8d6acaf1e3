"""What was added on top of a PDF's page: comments, typed text, links and strokes through words."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pypdfium2 import raw

from bookwheel.readers.layout.segments import Rule, Segment
from bookwheel.readers.marks import COMMENT, TYPED_IN, marked
from bookwheel.readers.pdf.drawing import Rectangle
from bookwheel.readers.pdf.forms import Field
from bookwheel.readers.pdf.glyphs import Box, Glyphs

_WITHOUT_COMMENT = (raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_WIDGET)  # a pop-up repeats its parent's text
_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_MOST = 2_000  # on a page


@dataclass
class Annotations:
    comments: list[Segment] = field(default_factory=list)
    typed: list[Field] = field(default_factory=list)
    links: list[tuple[Box, str]] = field(default_factory=list)
    strokes: list[Rule] = field(default_factory=list)


def read_annotations(page: Any, glyphs: Glyphs) -> Annotations:
    found = Annotations()
    for index in range(min(raw.FPDFPage_GetAnnotCount(page.raw), _MOST)):
        annotation = raw.FPDFPage_GetAnnot(page.raw, index)
        try:
            if annotation and not raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN:
                _add(found, annotation, page, glyphs)
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
    return found


def _add(found: Annotations, annotation: Any, page: Any, glyphs: Glyphs) -> None:
    kind, rectangle = raw.FPDFAnnot_GetSubtype(annotation), _rectangle(annotation)
    box = glyphs.turned(*rectangle)
    if kind == raw.FPDF_ANNOT_LINK:
        found.links.append((box, _address(page.pdf.raw, annotation)))
        return
    if kind == raw.FPDF_ANNOT_STRIKEOUT:
        lines = (glyphs.turned(*line) for line in list(_marked_lines(annotation)) or [rectangle])
        found.strokes += [Rule((top + bottom) / 2, left, right) for left, right, top, bottom in lines]
    if kind in _WITHOUT_COMMENT or not (text := _contents(annotation)):
        return
    if kind == raw.FPDF_ANNOT_FREETEXT:
        found.typed.append(Field("", "", marked(TYPED_IN, text), False, rectangle))
    else:
        found.comments.append(Segment(marked(COMMENT, text), *box, size=0))


def _rectangle(annotation: Any) -> Rectangle:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rect)
    return _around([rect.left, rect.right], [rect.bottom, rect.top])


def _marked_lines(annotation: Any) -> Iterator[Rectangle]:
    quad = raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        yield _around([quad.x1, quad.x2, quad.x3, quad.x4], [quad.y1, quad.y2, quad.y3, quad.y4])


def _around(xs: list[float], ys: list[float]) -> Rectangle:
    return min(xs), min(ys), max(xs), max(ys)


def _contents(annotation: Any) -> str:
    buffer = ctypes.create_string_buffer(raw.FPDFAnnot_GetStringValue(annotation, b"Contents", None, 0))
    wide = ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR))
    raw.FPDFAnnot_GetStringValue(annotation, b"Contents", wide, len(buffer))
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())


def _address(document: Any, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0))
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace").strip()
