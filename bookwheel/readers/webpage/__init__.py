"""HTML and XHTML: the main content of a page, as a browser shows it."""

import re
from dataclasses import dataclass, field, replace

from selectolax.lexbor import LexborHTMLParser, LexborNode

from bookwheel.readers.builder import LONGEST_HEADING, Builder
from bookwheel.readers.marks import embedded_pictures, without_data
from bookwheel.readers.reading import File, Reading
from bookwheel.readers.webpage.appearance import spell_out
from bookwheel.readers.webpage.grid import add_table
from bookwheel.readers.webpage.navigation import main_content
from bookwheel.readers.webpage.nodes import BLOCKS, HEADINGS, flat_text
from bookwheel.readers.webpage.styles import styles_of
from bookwheel.text.decoding import decode

_CHARSET = re.compile(rb"""<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,50}?encoding)\s*=\s*["']?([\w-]+)""", re.I)
_XHTML = re.compile(r"<\?xml|www\.w3\.org/1999/xhtml")
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w:-]++)([^<>]*)/>")  # HTML takes </br> for another line break
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


def read(file: File) -> Reading:
    declared = _CHARSET.search(file.data[:4096])
    text, warnings = decode(file.data, declared[1].decode() if declared else None)
    if file.name.lower().endswith((".xhtml", ".xht")) or _XHTML.search(text[:4096]):
        text = as_html(text)
    builder = Builder(warnings + embedded_pictures(text))
    page = LexborHTMLParser(without_data(text))
    canonical = _own_address(page)
    return replace(builder.finish(title=_add_page(page, builder)), canonical=canonical)


def add_html(html: str, builder: Builder) -> str:
    """Returns the page's title."""
    return _add_page(LexborHTMLParser(without_data(html)), builder)


def _add_page(page: LexborHTMLParser, builder: Builder) -> str:
    title = page.css_first("head > title")
    if body := page.body:
        styles, address = styles_of(page), _own_address(page)
        content = main_content(body)
        spell_out(content, styles, address)
        _Walker(builder).walk(content)
    return title.text() if title else ""


def as_html(xhtml: str) -> str:
    """In HTML, `<script/>` stays open to the end of the page, and character data is a comment."""
    xhtml = _CDATA.sub(lambda data: data[1].replace("&", "&amp;").replace("<", "&lt;"), xhtml)
    return _SELF_CLOSED.sub(r"<\1\2></\1>", xhtml)


def _own_address(page: LexborHTMLParser) -> str:
    named = page.css_first("link[rel=canonical], meta[property='og:url']")
    return (named.attributes.get("href") or named.attributes.get("content") or "") if named else ""


def _anchor(heading: LexborNode) -> str:
    """The id of the heading, of something within it, or of the section that it opens."""
    section = heading.parent
    opens = section is not None and (section.tag == "section" or "section" in _classes(section))
    first = (
        next((node for node in section.iter() if node.tag in HEADINGS), None) if section and opens else None
    )
    is_first = first is not None and first.mem_id == heading.mem_id
    nodes = [heading, *heading.css("[id], a[name]"), *([section] if section and is_first else [])]
    names = (node.attributes.get("id") or node.attributes.get("name") or "" for node in nodes)
    return next((name for name in names if 0 < len(name) <= LONGEST_HEADING), "")


def _classes(node: LexborNode) -> list[str]:
    return (node.attributes.get("class") or "").split()


@dataclass
class _Walker:
    builder: Builder
    words: list[str] = field(default_factory=list)

    def walk(self, root: LexborNode) -> None:
        """Not recursive, because pages with unclosed tags nest thousands deep."""
        waiting: list[LexborNode | None] = [None, root]  # None is the end of a block
        while waiting:
            node = waiting.pop()
            if node is None or node.tag in BLOCKS:
                self._end_paragraph()
            if node is not None and not self._take_whole(node):
                if node.tag in BLOCKS:
                    waiting.append(None)
                waiting += reversed(list(node.iter(include_text=True)))

    def _take_whole(self, node: LexborNode) -> bool:
        if node.is_text_node:
            self.words.append((node.text_content or "").replace("\n", " "))
        elif node.tag == "br":
            self.words.append("\n")
        elif node.tag in HEADINGS:
            self.builder.heading(flat_text(node), HEADINGS[node.tag], _anchor(node))
        elif node.tag == "pre":
            self.builder.code(flat_text(node))
        else:
            return node.tag == "table" and add_table(node, self.builder)
        return True

    def _end_paragraph(self) -> None:
        lines = (" ".join(line.split()) for line in "".join(self.words).split("\n"))
        self.builder.paragraph("\n".join(lines))
        self.words.clear()
