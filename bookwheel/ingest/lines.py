"""The lines of a text file on which each passage stands."""

from dataclasses import replace

from bookwheel.readers.formats import claimed_kind
from bookwheel.records import Origin, Passage

# Their readers keep every line in its place. None is for an added text, or a name such as Makefile.
_KEEP_LINES = ("markdown", "code", "rst", "asciidoc", "text", None)


def may_keep_lines(name: str) -> bool:
    return claimed_kind(name) in _KEEP_LINES


def has_lines_of_file(name: str, text: str, origin: Origin) -> bool:
    """A .txt or an unknown suffix may hide HTML or CSV. Extracted text has no final line break."""
    if claimed_kind(name) in ("text", None):
        return text.endswith("\n") or origin.size in (0, len(text.encode()))
    return may_keep_lines(name)


def with_lines(passages: list[Passage], name: str, text: str) -> list[Passage]:
    if not may_keep_lines(name) or any(each.page or each.seconds for each in passages):
        return passages
    numbered, line, counted = [], 1, 0
    for passage in passages:
        line, counted = line + text.count("\n", counted, passage.start), passage.start
        end_line = line + text.count("\n", passage.start, passage.end)
        numbered.append(replace(passage, line=line, end_line=end_line))
    return numbered
