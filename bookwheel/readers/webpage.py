"""HTML, without its navigation."""

import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from bookwheel.readers.builder import Builder
from bookwheel.readers.navigation import HEADINGS, main_content
from bookwheel.readers.reading import File, Reading
from bookwheel.text.decoding import decode

_CHARSET = re.compile(rb"""<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,50}?encoding)\s*=\s*["']?([\w-]+)""", re.I)
_BLOCK_TAGS = """address article aside blockquote body caption center dd details div dl dt fieldset figcaption
    figure footer form header hr legend li main ol p pre section summary table td th tr ul"""
_BLOCKS = {*HEADINGS, *_BLOCK_TAGS.split()}
_LARGEST_SPAN = 1000


def read(file: File) -> Reading:
    declared = _CHARSET.search(file.data[:4096])
    text, warnings = decode(file.data, declared[1].decode() if declared else None)
    builder = Builder(warnings)
    return builder.finish(title=add_html(text, builder))


def add_html(html: str, builder: Builder) -> str:
    """Returns the page's title."""
    page = LexborHTMLParser(html)
    title = page.css_first("head > title")
    if body := page.body:
        _Walker(builder).walk(main_content(body))
    return title.text() if title else ""


@dataclass
class _Walker:
    builder: Builder
    words: list[str] = field(default_factory=list)
    marker: str = ""  # of the list item that is about to start
    numbers: dict[int, int] = field(default_factory=dict)  # the last item's, in each numbered list

    def walk(self, root: LexborNode) -> None:
        """With a stack of its own, because pages with unclosed tags nest thousands deep."""
        waiting: list[LexborNode | None] = [None, root]  # None is the end of a block
        while waiting:
            node = waiting.pop()
            if node is None or node.tag in _BLOCKS:
                self._end_paragraph()
            if node is not None and not self._take_whole(node):
                waiting += [None] * (node.tag in _BLOCKS) + list(node.iter(include_text=True))[::-1]

    def _take_whole(self, node: LexborNode) -> bool:
        if node.is_text_node:
            self.words.append((node.text_content or "").replace("\n", " "))
        elif node.tag == "br":
            self.words.append("\n")
        elif node.tag in HEADINGS:
            self.builder.heading(_flat_text(node), HEADINGS[node.tag])
        elif node.tag == "pre":
            self.builder.code(_flat_text(node))
        elif node.tag == "table" and (grid := _grid(node)):
            self.builder.grid(grid)
        else:
            self.marker = self._marker(node) if node.tag == "li" else self.marker
            self.words.append(_raised(node))
            return False
        return True

    def _marker(self, item: LexborNode) -> str:
        listing = item.parent
        if not listing or listing.tag != "ol":
            return "- "
        self.numbers[listing.mem_id] = self.numbers.get(listing.mem_id, _span(listing, "start") - 1) + 1
        return f"{self.numbers[listing.mem_id]}. "

    def _end_paragraph(self) -> None:
        lines = (" ".join(line.split()) for line in "".join(self.words).split("\n"))
        if text := "\n".join(lines).strip():
            self.builder.paragraph(self.marker + text)
            self.marker = ""
        self.words.clear()


def _flat_text(node: LexborNode) -> str:
    parts = []
    for inner in node.traverse(include_text=True):
        if inner.is_text_node:
            parts.append(inner.text_content or "")
        elif inner.tag == "br" or inner.tag in _BLOCKS:
            parts.append("\n")
        elif inner.tag == "img":  # in a cell, a tick is often a picture
            parts.append(f" {inner.attributes.get('alt') or ''} ")
        else:
            parts.append(_raised(inner))
    return "".join(parts)


def _raised(node: LexborNode) -> str:
    """A caret before a raised number, or ten to the sixth would read as 106."""
    return "^" if node.tag == "sup" and re.match(r"[-−]?\d", node.text()) else ""


def _grid(table: LexborNode) -> list[list[str]] | None:
    """None for a table that only lays out a page."""
    if table.attributes.get("role") == "presentation" or table.css_first(
        "td table, td h1, td h2, td h3, td pre"
    ):
        return None
    grid: list[list[str]] = []
    from_above: dict[int, tuple[str, int]] = {}  # by column: the text of a tall cell, and its last row
    for n, row in enumerate(table.css("tr")):
        cells = {column: text for column, (text, last) in from_above.items() if last >= n}
        column = 0
        for cell in (child for child in row.iter() if child.tag in ("td", "th")):
            text = _flat_text(cell)
            for part in range(_span(cell, "colspan")):
                while column in cells:
                    column += 1
                cells[column] = "" if part else text
                from_above[column] = cells[column], n + _span(cell, "rowspan") - 1
        grid.append([cells.get(column, "") for column in range(max(cells, default=-1) + 1)])
    if len(grid) < 2 or max(map(len, grid)) < 2:
        return None
    caption = table.css_first("caption")
    return [[_flat_text(caption)], *grid] if caption else grid


def _span(cell: LexborNode, name: str) -> int:
    value = (cell.attributes.get(name) or "").strip()
    return min(max(int(value), 1), _LARGEST_SPAN) if value.isdecimal() and len(value) < 9 else 1
