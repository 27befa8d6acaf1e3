"""JSON and JSON Lines: a line for each record. A notebook, a chat or a drawing is read as what it is."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bookwheel.errors import InputError
from bookwheel.readers import chatgpt, drawings, slack
from bookwheel.readers.builder import Builder
from bookwheel.readers.markdown import read_markdown
from bookwheel.readers.marks import without_data
from bookwheel.readers.reading import File, Reading, paragraphs
from bookwheel.readers.webpage import add_html
from bookwheel.text.decoding import decode

MAX_DEPTH = 200
_LONGEST_RECORD = 2000  # characters; a larger one is broken into its members
_SPACE = re.compile(r"[\s,\ufeff]*")
# Numbers stay as they were written: 1.10 is not 1.1 to someone who searches for it.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    builder = Builder(warnings)
    try:
        values = list(_values(text))
        value = values[0] if len(values) == 1 else values
        if special := _read_special(value, file):
            return replace(special, warnings=warnings + special.warnings)
        builder.records(_records(value, "", 0))
    except RecursionError:
        raise _too_deep() from None
    except json.JSONDecodeError as error:
        return _salvage(without_data(text), error, builder)
    return builder.finish()


def _read_special(value: Any, file: File) -> Reading | None:
    records = value if isinstance(value, list) and value else [value]
    if _is_notebook(value):
        return _read_notebook(value, Builder())
    if drawings.is_excalidraw(value):
        return drawings.read_excalidraw(value)
    if chatgpt.is_export(records):
        return chatgpt.read_conversations(records)
    return slack.read_day(records, file) if slack.is_export(records) else None


def _values(text: str) -> Iterator[Any]:
    at = 0
    while (gap := _SPACE.match(text, at)) and gap.end() < len(text):
        value, at = _DECODER.raw_decode(text, gap.end())
        yield value


def _salvage(text: str, error: json.JSONDecodeError, builder: Builder) -> Reading:
    """Comments, a trailing comma or one bad line are no reason to lose the text."""
    lines: list[str] = []
    parsed = 0
    for line in text.split("\n"):
        try:
            lines += _records(_DECODER.decode(line), "", 0)
            parsed += line.startswith("{")
        except (ValueError, RecursionError):
            lines.append(line.strip())
    warning = f"Line {error.lineno} is not valid JSON ({error.msg}), so it was read as plain text."
    if parsed * 2 < len(lines):
        return Reading(text, paragraphs(text), warnings=[*builder.warnings, warning])
    builder.warnings.append(warning)
    builder.records(filter(None, lines))
    return builder.finish()


def _records(value: Any, path: str, depth: int) -> Iterator[str]:
    if depth > MAX_DEPTH:
        raise _too_deep()
    if _holds_records(value):
        for item in value:
            yield from _records(item, path, depth + 1)
    elif isinstance(value, dict) and _size(value, _LONGEST_RECORD) > _LONGEST_RECORD:
        nested = {k: inner for k, inner in value.items() if isinstance(inner, dict) or _holds_records(inner)}
        if own := _line({key: inner for key, inner in value.items() if key not in nested}, path):
            yield own
        for key, inner in nested.items():
            yield from _records(inner, f"{path}.{key}" if path else key, depth + 1)
    elif line := _line(value, path):
        yield line


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _size(value: Any, enough: int) -> int:
    """A value's rough length in characters. Counting stops once it is over `enough`."""
    total, waiting = 0, [value]
    while waiting and total <= enough:
        item = waiting.pop()
        if isinstance(item, dict | list):
            total += 8 * len(item)
            waiting += (item.values() if isinstance(item, dict) else item) if total <= enough else ()
        else:
            total += len(str(item))
    return total


def _line(value: Any, path: str) -> str:
    if isinstance(value, dict):
        text = "; ".join(f"{key}: {_inline(inner)}" for key, inner in value.items())
    else:
        text = _inline(value)
    return " ".join((f"{path}: {text}" if path and text else text).split())


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"({_line(value, '')})"
    if isinstance(value, list):
        return ", ".join(map(_inline, value))
    return without_data(value) if isinstance(value, str) else json.dumps(value)


def _too_deep() -> InputError:
    return InputError(f"Its JSON is nested deeper than the limit of {MAX_DEPTH}. Flatten it.")


def _is_notebook(value: Any) -> bool:
    return isinstance(value, dict) and "nbformat" in value and isinstance(value.get("cells"), list)


def _read_notebook(notebook: dict[str, Any], builder: Builder) -> Reading:
    for cell in notebook["cells"]:
        source = _cell_text(cell.get("source"))
        if cell.get("cell_type") == "markdown":
            builder.include(read_markdown(source))
        else:
            builder.code(source)
        for output in cell.get("outputs", ()):
            _add_output(output, builder)
    return builder.finish()


def _add_output(output: dict[str, Any], builder: Builder) -> None:
    data = output.get("data", {})
    html = Builder()
    add_html(_cell_text(data.get("text/html")), html)
    shown = html.finish()
    if shown.blocks:  # a data frame is a table in HTML, but only aligned text in the plain form
        builder.include(shown)
    elif output.get("output_type") == "error":
        builder.code(f"{output.get('ename')}: {_cell_text(output.get('evalue'))}")
    elif "text/markdown" in data:
        builder.include(read_markdown(_cell_text(data["text/markdown"])))
    else:
        builder.code(_cell_text(output.get("text") or data.get("text/plain")))


def _cell_text(lines: list[str] | str | None) -> str:
    return without_data(_COLOURS.sub("", "".join(lines or ""))).replace("\r\n", "\n")
