"""What a PDF holds beside its pages' text, from pypdf: the outline, and the values typed into a form."""

import io
import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pypdf

from bookwheel.text.normalise import storable

logging.getLogger("pypdf").addHandler(logging.NullHandler())  # its notes on odd files would flood a terminal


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

    def form_values(self) -> dict[int, list[str]]:
        """For each page, a line "label: value" for each filled field."""
        values = {}
        for number, page in enumerate(self._reader.pages, 1):
            widgets = (annotation.get_object() for annotation in page.annotations or ())
            lines = [_filled(widget) for widget in widgets if widget.get("/Subtype") == "/Widget"]
            values[number] = list(dict.fromkeys(line for line in lines if line))
        return values


def _flatten(items: list[Any], level: int) -> Iterator[tuple[Any, int]]:
    for item in items:
        yield from _flatten(item, level + 1) if isinstance(item, list) else [(item, level)]


def _filled(widget: Any) -> str:
    value = widget.get_inherited("/V")
    chosen = [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
    text = ", ".join(
        item.removeprefix("/") if isinstance(item, pypdf.generic.NameObject) else item.strip()
        for item in chosen
        if item != "/Off"
    )
    label = widget.get_inherited("/TU") or widget.get_inherited("/T") or "Field"
    return storable(f"{label}: {text}") if text else ""
