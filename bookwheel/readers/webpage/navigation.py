"""Telling a page's content from its menus, banners and scripts."""

import re
from collections import defaultdict
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from bookwheel.readers.webpage.nodes import HEADINGS

_NEVER_TEXT = """script, style, template, iframe, datalist, noscript, rt, rp, .headerlink, .katex-html,
    option:not([selected]), svg :is(title, desc, metadata, defs), annotation, annotation-xml"""
_NAVIGATION_ROLES = {"navigation", "banner", "contentinfo", "search", "menu", "menubar", "dialog"}
# These names are only hints: a page may also put them on a wrapper around everything.
_MENU_NAME = re.compile(
    r"(?:^|[\s_-])(?:nav|navbar|navbox|navigation|menu|breadcrumbs?|sidebar|aside|footer|toc|dropdown|toolbar"
    r"|pagination|editsection|catlinks)(?:$|[\s_-])",
    re.IGNORECASE,
)
_COOKIE_BANNER = re.compile(r"cookie[_-]?(?:banner|consent|notice)", re.IGNORECASE)
_NEVER_A_MENU = {"section", "article", "tr", "td", "th", *HEADINGS}
_LONGEST_NOTICE = 1000  # characters


@dataclass
class _Contents:
    """How much text a node and its descendants hold, in characters, and how much of it is in links."""

    text: int = 0
    linked: int = 0
    links: int = 0
    has_title: bool = False


def main_content(body: LexborNode) -> LexborNode:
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
        # One with much text was left unclosed, and so holds the content too.
        return contents.text - contents.linked < _LONGEST_NOTICE
    is_mostly_links = 2 * contents.linked > contents.text
    return is_mostly_links and (
        (contents.links > 2 and node.tag == "header") or bool(_MENU_NAME.search(name))
    )
