"""HTML: the main content of a page, without its navigation."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import File, Reading
from bookwheel.text.decoding import decode

_CHARSET = re.compile(rb"""<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,50}?encoding)\s*=\s*["']?([\w-]+)""", re.I)
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCK_TAGS = """address article aside blockquote body caption center dd details div dl dt fieldset figcaption
    figure footer form header hr legend li main ol p pre section summary table td th tr ul"""
_BLOCKS = {*_HEADINGS, *_BLOCK_TAGS.split()}
_LARGEST_SPAN = 1000
_NEVER_TEXT = "script, style, template, svg, iframe, select, datalist, noscript, rt, rp, del, .headerlink"
_NAVIGATION_ROLES = {"navigation", "banner", "contentinfo", "search", "menu", "menubar", "dialog"}
# These names are only hints: a page may also put them on a wrapper around everything.
_MENU_NAME = re.compile(
    r"(?:^|[\s_-])(?:nav|navbar|navbox|navigation|menu|breadcrumbs?|sidebar|aside|footer|toc|dropdown|toolbar"
    r"|pagination|editsection|catlinks)(?:$|[\s_-])",
    re.IGNORECASE,
)
_COOKIE_BANNER = re.compile(r"cookie[_-]?(?:banner|consent|notice)", re.IGNORECASE)
_NEVER_A_MENU = {"section", "article", "tr", "td", "th", *_HEADINGS}
_LONGEST_NOTICE = 1000  # characters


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
        _Walker(builder).walk(_main_content(body))
    return title.text() if title else ""


@dataclass
class _Walker:
    builder: Builder
    words: list[str] = field(default_factory=list)
    marker: str = ""  # of the list item that is about to start
    numbers: dict[int, int] = field(default_factory=dict)  # the last item's, in each numbered list

    def walk(self, root: LexborNode) -> None:
        """Not recursive, because pages with unclosed tags nest thousands deep."""
        waiting: list[LexborNode | None] = [None, root]  # None is the end of a block
        while waiting:
            node = waiting.pop()
            if node is None or node.tag in _BLOCKS:
                self._end_paragraph()
            if node is not None and not self._take_whole(node):
                if node.tag in _BLOCKS:
                    waiting.append(None)
                waiting += reversed(list(node.iter(include_text=True)))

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
            self.marker = self._marker(node) if node.tag == "li" else self.marker
            self.words.append(_exponent_mark(node))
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
            parts.append(_exponent_mark(inner))
    return "".join(parts)


def _exponent_mark(node: LexborNode) -> str:
    """A caret before a raised number, or ten to the sixth would read as 106."""
    return "^" if node.tag == "sup" and re.match(r"[-−]?\d", node.text()) else ""


def _grid(table: LexborNode) -> list[list[str]] | None:
    """None for a table that only lays out a page."""
    holds_blocks = table.css_first("td table, td h1, td h2, td h3, td pre")
    if holds_blocks or table.attributes.get("role") == "presentation":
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


@dataclass
class _Contents:
    """How much text a node and its descendants hold, in characters, and how much of it is in links."""

    text: int = 0
    linked: int = 0
    links: int = 0
    has_title: bool = False


def _main_content(body: LexborNode) -> LexborNode:
    """The part to read, with its navigation removed."""
    for node in reversed(body.css(_NEVER_TEXT)):  # children before their parents
        node.decompose()
    mains = body.css("main, [role=main]")
    has_main = len(mains) == 1 and mains[0].text(strip=True)
    content = mains[0] if has_main and (mains[0].css_first("h1") or not body.css_first("h1")) else body
    contents_of: dict[int, _Contents] = defaultdict(_Contents)
    for node in list(content.traverse(include_text=True))[:0:-1]:
        own, parent = contents_of.pop(node.mem_id, None) or _Contents(), node.parent
        if node.is_text_node:
            own.text = len((node.text_content or "").strip())
        elif node.tag == "a":
            own.linked, own.links = own.text, 1
        own.has_title |= node.tag in ("h1", "main")
        if node.is_element_node and _is_navigation(node, own):
            node.decompose()
        elif parent:
            total = contents_of[parent.mem_id]
            total.text += own.text
            total.linked += own.linked
            total.links += own.links
            total.has_title |= own.has_title
    return content


def _is_navigation(node: LexborNode, contents: _Contents) -> bool:
    if contents.has_title or node.tag in _NEVER_A_MENU:
        return False
    attributes = node.attributes
    name = f"{node.tag} {attributes.get('class') or ''} {attributes.get('id') or ''}"
    is_page_footer = node.tag == "footer" and node.parent is not None and node.parent.tag == "body"
    is_marked = node.tag in ("nav", "dialog") or attributes.get("role") in _NAVIGATION_ROLES
    if is_marked or is_page_footer or _COOKIE_BANNER.search(name):
        return (
            contents.text - contents.linked < _LONGEST_NOTICE
        )  # else it was left unclosed, around the content
    is_mostly_links = 2 * contents.linked > contents.text
    return is_mostly_links and (
        (contents.links > 2 and node.tag == "header") or bool(_MENU_NAME.search(name))
    )
