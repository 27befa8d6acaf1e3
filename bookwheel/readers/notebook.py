"""Jupyter notebooks: prose, code and printed results, without pictures."""

import re
from typing import Any

from bookwheel.readers.builder import Builder
from bookwheel.readers.markdown import markdown_blocks
from bookwheel.readers.reading import Reading
from bookwheel.readers.webpage import add_html

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_EMBEDDED_DATA = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")


def is_notebook(value: Any) -> bool:
    return isinstance(value, dict) and "nbformat" in value and isinstance(value.get("cells"), list)


def read_notebook(notebook: dict[str, Any], builder: Builder) -> Reading:
    for cell in notebook["cells"]:
        source = _text(cell.get("source"))
        if cell.get("cell_type") == "markdown":
            builder.include(Reading(source, markdown_blocks(source)))
        else:
            builder.code(source)
        for output in cell.get("outputs", ()):
            _add_output(output, builder)
    return builder.finish()


def _add_output(output: dict[str, Any], builder: Builder) -> None:
    data = output.get("data", {})
    html = Builder()
    add_html(_text(data.get("text/html")), html)
    shown = html.finish()
    if shown.blocks:  # a data frame is a table in HTML, but only aligned text in the plain form
        builder.include(shown)
    elif output.get("output_type") == "error":
        builder.code(f"{output.get('ename')}: {_text(output.get('evalue'))}")
    else:
        builder.code(_text(output.get("text") or data.get("text/markdown") or data.get("text/plain")))


def _text(lines: list[str] | str | None) -> str:
    return _EMBEDDED_DATA.sub("", _COLOURS.sub("", "".join(lines or ""))).replace("\r\n", "\n")
