"""Facts as Markdown that people can read and edit, and that page read back."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from textwrap import dedent, indent

from bookwheel.errors import InputError
from bookwheel.memory import checks
from bookwheel.memory_records import Recollection, check_time
from bookwheel.readers.front_matter import FRONT_MATTER
from bookwheel.timeline import wording

_HELP = "Edit a line to correct it, and keep its comment. Add a line for a new fact."
_STAMP = re.compile(r"<!-- Exported (\S+) from (\w+)\. ")
_MARKUP = re.compile(r"[\\<\[&]|(?<![^\n])[ \t]*[-+*#>`~=_|]|(?<=^\d)[.)]|(?<=^\d\d)[.)]|#$")
_ESCAPE = r"\\(?P<escaped>[\\<\[\]&+*#>`~=_|.)-])"
_COMMENT = r"<!--(?P<comment>(?:(?!<!--).)*?)-->"
_AS_EXPORTED = re.compile(f"{_ESCAPE}|{_COMMENT}", re.DOTALL)
_AS_TYPED = re.compile(f"(?P<code>```.*?```|`[^`\n]+`)|{_ESCAPE}|{_COMMENT}", re.DOTALL)
_BULLET = re.compile(r" {0,3}(?:[-*+]|\d+[.)])(?:\s|$)")
_PIN = re.compile(r"(?:\[pinned\]|\\\[pinned\\\])\s+", re.IGNORECASE)
_ID = re.compile(r"(?<!\\)<!--[^<>]{0,200}?(mem_[0-9a-f]{24})[^<>]{0,200}?-->")


@dataclass(frozen=True)
class Line:
    text: str
    topic: str | None
    pinned: bool
    id: str | None


def render(facts: Sequence[Recollection], store: str) -> str:
    parts = ["# Long-term memory", f"<!-- Exported {datetime.now(UTC).isoformat()} from {store}. {_HELP} -->"]
    for topic, group in groupby(sorted(facts, key=lambda f: (f.topic or "", f.at)), key=lambda f: f.topic):
        parts += [f"## {_escaped(wording(topic))}"] if topic else []
        parts.append("\n".join(map(_bullet, group)))
    return "\n\n".join(parts) + "\n"


def stamp(page: str) -> tuple[datetime | None, str | None]:
    """When it was exported and from which store, unless it was written by hand."""
    found = _STAMP.search(page)
    return (check_time("The time of the export", found[1]), found[2]) if found else (None, None)


def lines(page: str) -> Iterator[Line]:
    """Each item of a list is a fact, with all that is nested in it, and so is any other block."""
    from markdown_it import MarkdownIt

    numbers, rows = _rows(page)
    tokens, topic = MarkdownIt("commonmark").disable("reference").parse("\n".join(rows)), None
    has_one_title = sum(token.type == "heading_open" and token.tag == "h1" for token in tokens) == 1
    for n, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or token.level == 0) or token.type.endswith(("list_open", "hr")):
            continue
        where = f"line {numbers[token.map[0]]}"
        if token.type == "heading_open":
            heading = checks.label(f"The heading on {where}", _plain(tokens[n + 1].content, _AS_EXPORTED))
            topic = None if token.tag == "h1" and n == 0 and has_one_title else heading
        elif line := _line(rows[slice(*token.map)], is_item, topic, where):
            yield line


def _rows(page: str) -> tuple[list[int], list[str]]:
    """With their numbers. An id ends its fact, so a line typed right below it is another."""
    page = re.sub(r"(?<![^\n])([-*+])\u00a0", r"\1 ", re.sub(r"\r\n?", "\n", page.lstrip("\ufeff")))
    if re.match(r'\s*\{\s*"', page):
        raise InputError("This looks like JSON Lines, not Markdown. Give the format jsonl.")
    if front_matter := FRONT_MATTER.match(page):
        page = "\n" * front_matter[0].count("\n") + page[front_matter.end() :]
    numbered = [
        (number, part)
        for number, row in enumerate(page.split("\n"), 1)
        for part in ((row, "") if row.rstrip().endswith("-->") and _ID.search(row) else (row,))
    ]
    return [number for number, _ in numbered], [row for _, row in numbered]


def _line(rows: list[str], is_item: bool, topic: str | None, where: str) -> Line | None:
    ids = _ID.findall("\n".join(rows))
    if len(ids) > 1:
        raise InputError(f"The item on {where} has two facts in it. Take away the second one's indent.")
    rest = "\n".join(row.removeprefix("  ") for row in rows[1:]) if ids else dedent("\n".join(rows[1:]))
    source = f"{_BULLET.sub('', rows[0], 1) if is_item else rows[0]}\n{rest}".strip()
    pin = _PIN.match(source)
    text = _plain(source[pin.end() :] if pin else source, _AS_EXPORTED if ids else _AS_TYPED).strip()
    if not text:
        return None
    return Line(
        checks.text(f"The fact on {where}", text, checks.MAX_FACT), topic, bool(pin), ids[0] if ids else None
    )


def _plain(source: str, marks: re.Pattern[str]) -> str:
    return marks.sub(lambda found: found.groupdict().get("code") or found["escaped"] or "", source)


def _bullet(fact: Recollection) -> str:
    text = indent(_escaped("\n".join(fact.text.strip().splitlines())), "  ").lstrip()
    return f"- {'[pinned] ' * fact.pinned}{text} <!-- since {fact.at.astimezone().date()}, {fact.id} -->"


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)
