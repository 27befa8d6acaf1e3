"""A form's values, read with pypdf and put next to their labels on the page."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bookwheel.readers.layout.segments import Page, Segment
from bookwheel.readers.marks import TICKED, UNTICKED
from bookwheel.readers.pdf.glyphs import Glyphs

_SIZE = 10.0  # the type size given to a value, since the page does not draw it


@dataclass(frozen=True)
class Field:
    name: str
    tooltip: str
    value: str
    is_tick: bool
    rectangle: tuple[float, float, float, float]  # left, bottom, right, top


def read_fields(data: bytes, password: str | None) -> dict[int, list[Field]]:
    """For each page, the fields that are filled in or ticked."""
    import pypdf

    reader, found = pypdf.PdfReader(io.BytesIO(data)), {}
    if reader.is_encrypted and not reader.decrypt(password or ""):
        reader.decrypt("")
    for number, page in enumerate(reader.pages, 1):
        annotations: Iterator[Any] = (annotation.get_object() for annotation in page.annotations or ())
        fields = (_field(widget) for widget in annotations if widget and widget.get("/Subtype") == "/Widget")
        found[number] = [field for field in fields if field.value]
    return found


def _field(widget: Any) -> Field:
    from pypdf.generic import NameObject

    value = widget.get_inherited("/V")
    is_tick = widget.get_inherited("/FT") == "/Btn"
    if is_tick:  # the buttons of a group share one value, and each has its own state
        state = widget.get("/AS", value)
        text = state.removeprefix("/") if isinstance(state, NameObject) and state != "/Off" else ""
    else:
        shown = {pair[0]: pair[1] for pair in widget.get_inherited("/Opt") or () if isinstance(pair, list)}
        chosen = [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
        text = ", ".join(" ".join(shown.get(item, item).split()) for item in chosen)
    x1, y1, x2, y2 = map(float, widget["/Rect"])
    rectangle = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
    name, tooltip = str(widget.get_inherited("/T") or "Field"), str(widget.get_inherited("/TU") or "")
    return Field(name, tooltip, text, is_tick, rectangle)


def fill_in(page: Page, fields: list[Field], glyphs: Glyphs) -> None:
    printed = list(page.segments)
    for field in fields:
        left, right, top, bottom = glyphs.turned(*field.rectangle)
        level = [segment for segment in printed if top - 2 <= segment.middle <= bottom + 2]
        before = max((s for s in level if s.right <= left + s.size), key=lambda s: s.right, default=None)
        # A box that is printed under the field is the start of its label.
        following = (s for s in level if left - s.size / 2 <= s.left < right + 2 * s.size)
        after = min(following, key=lambda s: s.left, default=None)
        above = (s for s in printed if 0 < top - s.middle < 2 * s.size and s.left < right and s.right > left)
        label = before if before and left - before.right < 20 * before.size else next(above, None)
        if field.is_tick and (ticked := after or label):
            ticked.text, ticked.words = f"{TICKED} {ticked.text.removeprefix(UNTICKED).lstrip()}", ()
        elif label and not field.tooltip:
            label.text, label.words = f"{label.text.rstrip(':._ ')}: {field.value}", ()
        else:
            text = ": ".join(filter(None, (field.tooltip or field.name, field.value)))
            at = page.segments.index(label) + 1 if label else len(page.segments)
            size = label.size if label else _SIZE
            page.segments.insert(at, Segment(text, left, right, top, top + _SIZE, size))
