"""What a PDF holds beside its pages' text, from pypdf: the outline, and the values in a form."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pypdf
from pypdf.generic import NameObject


@dataclass(frozen=True)
class Field:
    name: str
    tooltip: str
    value: str
    is_tick: bool
    rectangle: tuple[float, float, float, float]  # left, bottom, right, top


class Extras:
    def __init__(self, data: bytes, password: str | None) -> None:
        self._reader = pypdf.PdfReader(io.BytesIO(data))
        if self._reader.is_encrypted and not self._reader.decrypt(password or ""):
            self._reader.decrypt("")

    def outline(self) -> dict[int, dict[str, int]]:
        """For each page, the level of each title that points to it."""
        titles: dict[int, dict[str, int]] = defaultdict(dict)
        for item, level in _flatten(self._reader.outline, 1):
            if (index := self._reader.get_destination_page_number(item)) is not None:
                titles[index + 1][str(item.title)] = level
        return dict(titles)

    def fields(self) -> dict[int, list[Field]]:
        """For each page, the fields that are filled in or ticked."""
        found = {}
        for number, page in enumerate(self._reader.pages, 1):
            annotations: Iterator[Any] = (annotation.get_object() for annotation in page.annotations or ())
            fields = (
                _field(widget) for widget in annotations if widget and widget.get("/Subtype") == "/Widget"
            )
            found[number] = [field for field in fields if field.value]
        return found


def _flatten(items: list[Any], level: int) -> Iterator[tuple[Any, int]]:
    for item in items:
        yield from _flatten(item, level + 1) if isinstance(item, list) else [(item, level)]


def _field(widget: Any) -> Field:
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
    return Field(
        str(widget.get_inherited("/T") or "Field"),
        str(widget.get_inherited("/TU") or ""),
        text,
        is_tick,
        rectangle,
    )
