"""Markdown's structure, as spans of the text itself.

The text changes only where its source would mislead, and every line keeps its number.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bookwheel.filters import joined
from bookwheel.readers.builder import LONGEST_HEADING, Builder, is_caption, is_lead_in
from bookwheel.readers.front_matter import FRONT_MATTER, read_front_matter
from bookwheel.readers.marks import (
    COMMENT,
    STRUCK_OUT,
    embedded_pictures,
    line_ends,
    marked,
    raised,
    without_data,
)
from bookwheel.readers.reading import File, Reading, paragraphs
from bookwheel.records import Block
from bookwheel.text.decoding import decode

_LINE_END = re.compile(r"\r\n?|\n")
_WITHIN_PARAGRAPH = r"(?:[^\n{0}]|\n(?![ \t]*\n))++"
_MARKUP = re.compile(
    rf"""(?=[`\\<~])(?:
        (?<!`)(?P<ticks>`++){_WITHIN_PARAGRAPH.format("`")}(?P=ticks) | \\.  # code and escapes stay
      | <!--(?P<comment>(?:(?!<!--|-->)[\s\S])*+)-->
      | (?<!~)~~(?!\s)(?P<struck>{_WITHIN_PARAGRAPH.format("~")})(?<!\s)~~
      | <(?P<tag>s|del|strike)>(?P<deleted>(?:(?!</?(?:s|del|strike)>)[\s\S])*+)</(?P=tag)>
      | <sup>(?P<raised>[^<\n]{{1,40}})</sup>
      | (?P<drawing><svg\b(?:(?!</?svg\b)[\s\S])*+</svg>)
    )""",
    re.VERBOSE,
)
_DRAWING_DATA = re.compile(r"""compressed-json\n|json\n\s*\{\s*"type": ?"excalidraw\"""")

_Edit = tuple[int, int, str]  # a span, and what takes its place


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    attributes, problems = read_front_matter(text)
    reading = read_markdown(text)
    if attributes and (front_matter := FRONT_MATTER.match(reading.text)):
        reading.blocks = _after(front_matter.end(), reading) or reading.blocks
    warnings += problems + embedded_pictures(text)
    return replace(
        reading, title=str(joined(attributes.get("title", ""))), attributes=attributes, warnings=warnings
    )


def _after(start: int, reading: Reading) -> list[Block]:
    return [block for block in reading.blocks if block.start >= start]


def read_markdown(text: str) -> Reading:
    source = _Source(without_data(text))
    shown = source.as_shown()
    return Reading(shown, (source if shown == source.text else _Source(shown)).blocks())


def markdown_blocks(text: str) -> list[Block]:
    return _Source(text).blocks()


class _Source:
    def __init__(self, text: str) -> None:
        front_matter = FRONT_MATTER.match(text)
        self.text, self._start = text, front_matter.end() if front_matter else int(text.startswith("\ufeff"))
        self._lines = [self._start, *(end.end() for end in _LINE_END.finditer(text, self._start)), len(text)]
        self._tokens = _parser(inline=False).parse(text[self._start :])

    def blocks(self) -> list[Block]:
        text, covered = self.text, self._start
        blocks = paragraphs(text, 0, covered) if covered > 1 else []
        for token, following in pairwise([*self._tokens, Token("end", "", 0)]):
            if token.level == 0 and token.map and (block := self._block(token, following)):
                prose = paragraphs(text, covered, block.start)
                if block.kind == "table" and prose and _introduces(text[prose[-1].start : prose[-1].end]):
                    start = prose.pop().start
                    block = replace(block, start=start, label=text[start : block.start] + block.label)
                blocks += [*prose, block]
                covered = block.end
        return blocks + paragraphs(text, covered)

    def as_shown(self) -> str:
        pieces, done = [self.text[: self._start]], self._start
        for start, end, new in sorted([*self._block_edits(), *self._numbers()]):
            if start >= done:
                pieces += [_MARKUP.sub(_spelled_out, self.text[done:start]), new]
                done = end
        return "".join([*pieces, _MARKUP.sub(_spelled_out, self.text[done:])])

    def _span(self, token: Token) -> tuple[int, int]:
        first, last = token.map or (0, 0)
        return self._lines[first], self._lines[last]

    def _block(self, token: Token, following: Token) -> Block | None:
        """None for prose, lists and quotations, which are cut at their blank lines."""
        start, end = self._span(token)
        if token.type == "fence":
            return Block("code", start, end)
        if token.type == "table_open" and token.map:
            return Block("table", start, end, label=self.text[start : self._lines[token.map[0] + 2]])
        if token.type == "heading_open" and len(following.content) <= LONGEST_HEADING:
            label = _plain(following.content)
            return Block("heading", start, end, level=int(token.tag[1]), label=label) if label else None
        return None

    def _block_edits(self) -> Iterator[_Edit]:
        """Code is put back unchanged, which keeps it from being read as markup."""
        for token in self._tokens:
            if token.type in ("fence", "code_block", "html_block"):
                start, end = self._span(token)
                source = self.text[start:end]
                if token.type != "html_block":
                    is_drawing = _DRAWING_DATA.match(f"{token.info}\n{token.content[:100]}")
                    yield start, end, line_ends(source) if is_drawing else source
                elif source.startswith("<table") and (table := _pipe_table(source)):
                    yield start, end, table

    def _numbers(self) -> Iterator[_Edit]:
        """A list that has the same number on each item is shown counting up."""
        lists: list[list[Token]] = []
        for token in self._tokens:
            if token.type == "ordered_list_open":
                lists.append([])
            elif token.type == "list_item_open" and token.info:
                lists[-1].append(token)
            elif token.type == "ordered_list_close":
                yield from self._counted(lists.pop())

    def _counted(self, items: list[Token]) -> Iterator[_Edit]:
        if len({item.info for item in items}) == 1:
            for n, item in enumerate(items[1:], 1):
                start = self.text.index(item.info, self._span(item)[0])
                yield start, start + len(item.info), str(int(item.info) + n)


def _spelled_out(found: re.Match[str]) -> str:
    if found["comment"] is not None:
        return marked(COMMENT, found["comment"].strip(" "))
    if struck := found["struck"] or found["deleted"]:
        return marked(STRUCK_OUT, struck)
    if found["drawing"]:
        return " ".join(_read_html(found[0]).text.split()) + line_ends(found[0])
    following = found.string[found.end() : found.end() + 1]
    return raised(found["raised"], following) if found["raised"] else found[0]


def _pipe_table(html: str) -> str | None:
    """None unless it is one whole table with a header, and then takes no more lines than before."""
    reading = _read_html(html)
    if len(reading.blocks) != 1 or "</table>" not in html or not reading.blocks[0].label.endswith("|\n"):
        return None
    head = reading.blocks[0].label
    columns = head.splitlines()[-1].count(" | ") + 1
    table = f"{head}{'| --- ' * columns}|\n{reading.text[len(head) :]}"
    spare_lines = html.count("\n") - table.count("\n")
    return table + "\n" * spare_lines if spare_lines > 0 else None


def _read_html(html: str) -> Reading:
    from bookwheel.readers.webpage import add_html

    add_html(html, builder := Builder())
    return builder.finish()


def _introduces(text: str) -> bool:
    return is_caption(text) or is_lead_in(text)


def _plain(source: str) -> str:
    """A heading's words, without emphasis or link targets."""
    parts = _parser(inline=True).parseInline(source)[0].children or []
    words = (" " if "break" in part.type else part.content for part in parts if part.type != "html_inline")
    return " ".join("".join(words).split())


@cache
def _parser(*, inline: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable("table").disable("blockquote")  # which can take quadratic time
    return parser if inline else parser.disable("inline")
