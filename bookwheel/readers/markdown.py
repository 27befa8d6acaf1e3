"""Markdown's structure, as spans of the text itself."""

import re
from dataclasses import replace
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bookwheel.readers.builder import LONGEST_HEADING, is_caption, is_lead_in
from bookwheel.readers.front_matter import FRONT_MATTER, read_front_matter
from bookwheel.readers.reading import File, Reading, paragraphs
from bookwheel.records import Block
from bookwheel.text.decoding import decode

_LINE_END = re.compile(r"\r\n?|\n")


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    attributes, problems = read_front_matter(text)
    title = str(attributes.get("title", ""))
    return Reading(text, markdown_blocks(text), title, attributes, warnings + problems)


def markdown_blocks(text: str) -> list[Block]:
    front_matter = FRONT_MATTER.match(text)
    offset = front_matter.end() if front_matter else int(text.startswith("\ufeff"))
    lines = [offset, *(end.end() for end in _LINE_END.finditer(text, offset)), len(text)]
    tokens = _parser(inline=False).parse(text[offset:])
    blocks: list[Block] = []
    covered = 0
    for n, token in enumerate(tokens):
        if token.level == 0 and token.map and (block := _block(tokens, n, lines, text)):
            prose = paragraphs(text, covered, block.start)
            if block.kind == "table" and prose and _introduces(text[prose[-1].start : prose[-1].end]):
                start = prose.pop().start
                block = replace(block, start=start, label=text[start : block.start] + block.label)
            blocks += [*prose, block]
            covered = block.end
    return blocks + paragraphs(text, covered)


def _introduces(text: str) -> bool:
    return is_caption(text) or is_lead_in(text)


def _block(tokens: list[Token], n: int, lines: list[int], text: str) -> Block | None:
    """None for prose, lists and quotations, which are cut at their blank lines."""
    token = tokens[n]
    first, last = token.map or (0, 0)
    start, end = lines[first], lines[last]
    if token.type == "fence":
        return Block("code", start, end)
    if token.type == "table_open":
        return Block("table", start, end, label=text[start : lines[first + 2]])
    if token.type == "heading_open" and len(source := tokens[n + 1].content) <= LONGEST_HEADING:
        label = _plain(source)
        return Block("heading", start, end, level=int(token.tag[1]), label=label) if label else None
    return None


def _plain(source: str) -> str:
    """A heading's words, without emphasis or link targets."""
    parts = _parser(inline=True).parseInline(source)[0].children or []
    words = (" " if "break" in part.type else part.content for part in parts if part.type != "html_inline")
    return " ".join("".join(words).split())


@cache
def _parser(*, inline: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable("table").disable("blockquote")  # which can take quadratic time
    return parser if inline else parser.disable("inline")
