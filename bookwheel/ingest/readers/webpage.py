"""HTML, without its navigation."""

import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from bookwheel.ingest.readers.builder import Builder
from bookwheel.ingest.readers.decoding import decode
from bookwheel.ingest.readers.reading import File, Reading

_CHARSET = re.compile(rb"""<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,50}?encoding)\s*=\s*["']?([\w-]+)""", re.I)
_NEVER_TEXT = "script, style, template, svg, iframe, select, datalist, noscript, rt, rp"
_NAVIGATION = (
    "nav, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=menu], "
    "[role=menubar], [role=dialog], body > footer, .headerlink"
)
# These names are only hints: a page may also put them on a wrapper around everything.
_MENU_NAME = re.compile(
    r"(?:^|[\s_-])(?:nav|navbar|navbox|navigation|menu|breadcrumbs?|sidebar|footer|header|toc|dropdown|toolbar"
    r"|pagination|share|editsection|skip|catlinks)(?:$|[\s_-])",
    re.IGNORECASE,
)
_COOKIE_BANNER = re.compile(r"cookie[_-]?(?:banner|consent|notice|bar)", re.IGNORECASE)
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCK_TAGS = """address article aside blockquote body caption center dd details div dl dt fieldset figcaption
    figure footer form header hr legend li main ol p pre section summary table td th tr ul"""
_BLOCKS = {*_HEADINGS, *_BLOCK_TAGS.split()}
_LARGEST_SPAN = 1000


def read(file: File) -> Reading:
    declared = _CHARSET.search(file.data[:4096])
    text, warnings = decode(file.data, declared[1].decode() if declared else None)
    builder = Builder()
    builder.warnings += warnings
    return builder.finish(title=add_html(text, builder))


def add_html(html: str, builder: Builder) -> str:
    """Returns the page's title."""
    page = LexborHTMLParser(html)
    title = page.css_first("head > title")
    if body := page.body:
        for node in reversed(body.css(f"{_NEVER_TEXT}, {_NAVIGATION}")):  # children before their parents
            node.decompose()
        mains = body.css("main, [role=main]")
        content = mains[0] if len(mains) == 1 and mains[0].text(strip=True) else body
        _remove_menus(content)
        _Walker(builder).walk(content)
    return title.text() if title else ""


def _remove_menus(content: LexborNode) -> None:
    """What is named like a menu, and is mostly links."""
    for node in reversed(content.css("[class], [id], header, footer, aside")):
        name = f"{node.tag} {node.attributes.get('class') or ''} {node.id or ''}".replace("aside", "sidebar")
        if node.mem_id == content.mem_id or node.tag in ("tr", "td", "th", *_HEADINGS):
            continue
        if _MENU_NAME.search(name) and not node.css_first("h1"):
            linked = sum(len(link.text(strip=True)) for link in node.css("a"))
            if linked * 2 > len(node.text(strip=True)):
                node.decompose()
        elif _COOKIE_BANNER.search(name) and len(node.text(strip=True)) < 1000:
            node.decompose()


@dataclass
class _Walker:
    builder: Builder
    words: list[str] = field(default_factory=list)
    marker: str = ""  # of the list item that is about to start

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
        elif node.tag in _HEADINGS:
            self.builder.heading(_flat_text(node), _HEADINGS[node.tag])
        elif node.tag == "pre":
            self.builder.code(_flat_text(node))
        elif node.tag == "table" and (grid := _grid(node)):
            self.builder.grid(grid)
        else:
            self.marker = "- " if node.tag == "li" else self.marker
            return False
        return True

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
    return "".join(parts)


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
