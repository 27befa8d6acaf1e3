"""Telling a web page's content from its menus."""

import re
from collections import defaultdict
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

HEADINGS = {f"h{level}": level for level in range(1, 7)}
_NEVER_TEXT = "script, style, template, svg, iframe, select, datalist, noscript, rt, rp, del, .headerlink"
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
class _Weight:
    """Of a node and all that is in it."""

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
    weights: dict[int, _Weight] = defaultdict(_Weight)
    for node in list(content.traverse(include_text=True))[:0:-1]:
        own, parent = weights.pop(node.mem_id, None) or _Weight(), node.parent
        if node.is_text_node:
            own.text = len((node.text_content or "").strip())
        elif node.tag == "a":
            own.linked, own.links = own.text, 1
        own.has_title |= node.tag in ("h1", "main")
        if node.is_element_node and _is_navigation(node, own):
            node.decompose()
        elif parent:
            total = weights[parent.mem_id]
            total.text, total.linked, total.links = (
                total.text + own.text,
                total.linked + own.linked,
                total.links + own.links,
            )
            total.has_title |= own.has_title
    return content


def _is_navigation(node: LexborNode, weight: _Weight) -> bool:
    if weight.has_title or node.tag in _NEVER_A_MENU:
        return False
    attributes = node.attributes
    name = f"{node.tag} {attributes.get('class') or ''} {attributes.get('id') or ''}"
    is_page_footer = node.tag == "footer" and node.parent is not None and node.parent.tag == "body"
    if (
        node.tag in ("nav", "dialog")
        or attributes.get("role") in _NAVIGATION_ROLES
        or is_page_footer
        or _COOKIE_BANNER.search(name)
    ):
        return weight.text - weight.linked < _LONGEST_NOTICE  # else it was left unclosed, around the content
    is_mostly_links = 2 * weight.linked > weight.text
    return is_mostly_links and ((weight.links > 2 and node.tag == "header") or bool(_MENU_NAME.search(name)))
