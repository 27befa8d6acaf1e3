"""AsciiDoc's headings, code and tables, as spans of the text itself."""

import re
from collections.abc import Iterator

from bookwheel.readers.marks import COMMENT, STRUCK_OUT, marked, without_data
from bookwheel.readers.reading import File, Reading, with_paragraphs
from bookwheel.records import Block
from bookwheel.text.decoding import decode

_CODE = r"(?P<code>^(?P<fence>-{4,}|\.{4,}|```)\w*+[ \t]*+\n(?:.*+\n)*?(?:(?P=fence)[ \t]*+$|.*+\Z))"
_STRUCTURE = re.compile(
    rf"""{_CODE}
      | (?P<table>^\|===[ \t]*+\n(?P<header>\|.*+\n(?=\n))?(?:(?!\|===).*+\n)*+\|===)
      | ^(?P<level>={{1,6}})[ \t]++(?P<title>\S.{{0,299}}+)$
    """,
    re.MULTILINE | re.VERBOSE,
)
_MARKUP = re.compile(
    rf"""{_CODE} | `[^`\n]++`
      | ^////++[ \t]*+\n(?P<comments>(?:(?!////).*+\n)*+)(?:////++)?
      | ^//[ ]?(?P<comment>.*+)
      | \[\.?line-through\](?P<sign>\#\#?|\*)(?P<struck>[^\#*\n]++)(?P=sign)
      | ^:(?P<name>[\w-]++):[ ]++(?P<value>.{{0,300}}+)$
      | \{{(?P<reference>[\w-]++)\}}
    """,
    re.MULTILINE | re.VERBOSE,
)


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    values: dict[str, str] = {}
    text = _MARKUP.sub(lambda found: _as_shown(found, values), without_data(text))
    return Reading(text, with_paragraphs(text, list(_blocks(text))), warnings=warnings)


def _as_shown(found: re.Match[str], values: dict[str, str]) -> str:
    """`values` are the document's attributes so far, which `{name}` stands for."""
    if found["comments"] is not None:
        return "\n" + marked(COMMENT, found["comments"])
    if found["comment"] is not None:
        return marked(COMMENT, found["comment"])
    if found["struck"]:
        return marked(STRUCK_OUT, found["struck"])
    if found["name"]:
        values[found["name"]] = found["value"].strip()
    return values.get(found["reference"], found[0])


def _blocks(text: str) -> Iterator[Block]:
    for found in _STRUCTURE.finditer(text):
        if found["code"]:
            yield Block("code", *found.span())
        elif found["table"]:
            yield Block("table", *found.span(), label=text[found.start() : max(0, found.end("header"))])
        else:
            label = re.sub(r"[`*]|\[\[[\w-]+\]\]", "", found["title"]).strip(" =")
            yield Block("heading", *found.span(), level=len(found["level"]), label=label)
