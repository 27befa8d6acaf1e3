"""Putting a form's values next to their labels on the page."""

from typing import TYPE_CHECKING

from bookwheel.readers.layout.segments import Page, Segment
from bookwheel.readers.pdf.glyphs import Glyphs

if TYPE_CHECKING:
    from bookwheel.readers.pdf.extras import Field

_SIZE = 10.0  # of a value's type, which is not drawn with the page


def fill_in(page: Page, fields: "list[Field]", glyphs: Glyphs) -> None:
    printed = list(page.segments)
    for field in fields:
        left, right, top, bottom = glyphs.turned(*field.rectangle)
        level = [segment for segment in printed if top - 2 <= segment.middle <= bottom + 2]
        before = max((s for s in level if s.right <= left + s.size), key=lambda s: s.right, default=None)
        after = min(
            (s for s in level if right - s.size <= s.left < right + 2 * s.size),
            key=lambda s: s.left,
            default=None,
        )
        above = (s for s in printed if 0 < top - s.middle < 2 * s.size and s.left < right and s.right > left)
        label = before if before and left - before.right < 20 * before.size else next(above, None)
        if field.is_tick and (ticked := after or label):
            ticked.text, ticked.words = f"[x] {ticked.text}", ()
        elif label and not field.tooltip:
            label.text, label.words = f"{label.text.rstrip(':._ ')}: {field.value}", ()
        else:
            text = f"{field.tooltip or field.name}: {field.value}"
            at = page.segments.index(label) + 1 if label else len(page.segments)
            page.segments.insert(
                at, Segment(text, left, right, top, top + _SIZE, label.size if label else _SIZE)
            )
