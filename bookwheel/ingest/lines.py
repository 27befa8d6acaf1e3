"""The lines of a text file on which each passage stands."""

from dataclasses import replace

from bookwheel.readers.formats import claimed_kind
from bookwheel.records import Passage

# Their readers keep every line in its place. None is for an added text, or a name such as Makefile.
_KEEP_LINES = ("markdown", "code", "rst", "asciidoc", "text", None)


def with_lines(passages: list[Passage], name: str, text: str) -> list[Passage]:
    if claimed_kind(name) not in _KEEP_LINES or any(each.page or each.seconds for each in passages):
        return passages
    numbered, line, counted = [], 1, 0
    for passage in passages:
        line, counted = line + text.count("\n", counted, passage.start), passage.start
        end_line = line + text.count("\n", passage.start, passage.end)
        numbered.append(replace(passage, line=line, end_line=end_line))
    return numbered
