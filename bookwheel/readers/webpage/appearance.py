"""Writing into a page's text what a browser shows by other means: numbers, ticks, strokes and addresses."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice

from selectolax.lexbor import LexborNode

from bookwheel.readers import marks
from bookwheel.readers.webpage.nodes import BLOCKS, HEADINGS, whole_number
from bookwheel.readers.webpage.styles import Style

# These tags count whatever their style, because many sites move them by other properties.
_ALIGNMENTS = {"sup": "super", "sub": "sub"}
_LONGEST_RAISED = 40  # characters; more is an unclosed tag, or a box that is aligned so
_FORMULA_SIGNS = {"msup": "^", "msub": "_", "mfrac": "/"}
_NODES_BEFORE_TEXT = 100  # the most in a list item; without a limit, deep lists would take quadratic time
_LIST_TYPES = {"a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman"}
_SITE = re.compile(r"\s*https?://([^/\s?#]+)", re.IGNORECASE)
_FIELDS = "input:not([type]), input:is([type=text], [type=number], [type=date], [type=email], [type=tel])"


def spell_out(content: LexborNode, styles: dict[int, Style], own_address: str) -> None:
    """Text is added within its element, and before the marks, so that those enclose it too."""
    styled = [(node, styles[node.mem_id]) for node in content.traverse() if node.mem_id in styles]
    struck = {node.mem_id for node, style in styled if "line-through" in style.get("text-decoration", "")}
    hidden = {node.mem_id for node, style in styled if _is_hidden(node, style, content)}
    _write_fields(content)
    _write_formulas(content)
    _write_addresses(content, own_address)
    for node, style in styled:
        _write_height(node, _ALIGNMENTS.get(node.tag or "") or style.get("vertical-align", ""))
    for label in content.css("svg text, svg tspan[x]"):
        label.insert_before(" ")
    _mark(content, struck, marks.STRUCK_OUT)
    _mark(content, hidden, marks.HIDDEN)
    for listing in reversed(content.css("ol, ul, menu")):  # so that an outer item's number comes first
        _write_markers(listing, styles.get(listing.mem_id, {}).get("list-style", ""))


def _is_hidden(node: LexborNode, style: Style, content: LexborNode) -> bool:
    """A tab is one click away, a hidden checkbox has one drawn for it, and a page shows once loaded."""
    is_hidden = style.get("display") == "none" or style.get("visibility") == "hidden"
    is_seen = (
        node.attributes.get("role") == "tabpanel" or node.tag == "input" or node.mem_id == content.mem_id
    )
    return is_hidden and not is_seen


def _write_fields(content: LexborNode) -> None:
    for box in content.css("input:is([type=checkbox], [type=radio]):not([role=button])"):
        box.insert_child(f" {marks.box('checked' in box.attributes)} ")
    for box in content.css("[role=checkbox]:not(input)"):
        box.insert_before(f" {marks.box(box.attributes.get('aria-checked') == 'true')} ")
    for field in content.css(_FIELDS):
        field.insert_child(f" {field.attributes.get('value') or ''} ")
    for choice in content.css("option"):
        choice.insert_before(" ")


def _write_formulas(content: LexborNode) -> None:
    """MathML's parts would run together: a half would read as 12."""
    for formula in content.css(", ".join(_FORMULA_SIGNS)):
        for n, part in enumerate(list(formula.iter())):
            if n == 1:
                part.insert_before(_FORMULA_SIGNS[formula.tag or ""])
            if part.tag == "mrow" and len(list(part.iter())) > 1:
                part.insert_before("(")
                part.insert_after(")")


def _write_addresses(content: LexborNode, own_address: str) -> None:
    """Not those within the page's own site, which would break up every sentence of an encyclopaedia."""
    own = _SITE.match(own_address)
    in_headings = {link.mem_id for link in content.css(f":is({', '.join(HEADINGS)}) a")}
    for link in content.css("a[href]"):
        address = link.attributes.get("href") or ""
        is_own = own and (site := _SITE.match(address)) and site[1] == own[1]
        if not is_own and link.mem_id not in in_headings:
            link.insert_child(marks.address_after(link.text(), address))


def _write_height(node: LexborNode, alignment: str) -> None:
    if alignment not in ("super", "sub") or not 0 < len(words := node.text().strip()) <= _LONGEST_RAISED:
        return
    if alignment == "super":
        shown = marks.raised(words, _text_beside(node.next) if node.text().endswith(words) else "")
    else:
        shown = marks.lowered(words, _text_beside(node.prev))
    before, _, after = shown.rpartition(words)
    _enclose(_texts(node), before, after)


def _text_beside(node: LexborNode | None) -> str:
    return node.text() if node and node.tag not in BLOCKS else ""


def _write_markers(listing: LexborNode, style: str) -> None:
    items = [child for child in listing.iter() if child.tag == "li"]
    style = style or _LIST_TYPES.get(listing.attributes.get("type") or "", "")
    step = -1 if "reversed" in listing.attributes else 1
    number = whole_number(listing, "start", 1 if step > 0 else len(items)) - step
    for item in items:
        number = whole_number(item, "value", number + step)
        opening = islice(item.traverse(include_text=True), _NODES_BEFORE_TEXT)
        if first := next(filter(_has_words, opening), None):
            first.insert_before(f"{marks.list_number(number, style)} " if listing.tag == "ol" else "- ")


def _mark(content: LexborNode, elements: set[int], opening: str) -> None:
    """Each paragraph and cell gets a mark of its own, since it may be quoted alone."""
    waiting = [content] if elements else []
    while waiting:
        node = waiting.pop()
        if node.mem_id in elements:
            for run in _runs(node):
                _enclose(run, opening, "]", partial(marks.marked_by_sentence, opening))
        else:
            waiting += node.iter()


def _runs(root: LexborNode) -> list[list[LexborNode]]:
    """The text nodes that are not blank, split wherever a block starts or ends."""
    runs: list[list[LexborNode]] = [[]]
    waiting: list[LexborNode | None] = [root]
    while waiting:
        node = waiting.pop()
        if node is None or node.tag in BLOCKS:
            runs.append([])
        if node is not None:
            runs[-1] += [node] if _has_words(node) else []
            waiting += [None] if node.tag in BLOCKS else []
            waiting += reversed(list(node.iter(include_text=True)))
    return runs


def _enclose(nodes: list[LexborNode], before: str, after: str, change: Callable[[str], str] = str) -> None:
    """Inside the white space at either end."""
    for n, node in enumerate(nodes):
        text = node.text_content or ""
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        opening, closing = before if n == 0 else "", after if n == len(nodes) - 1 else ""
        node.replace_with(text[:start] + opening + change(text[start:end]) + closing + text[end:])


def _texts(node: LexborNode) -> list[LexborNode]:
    return list(filter(_has_words, node.traverse(include_text=True)))


def _has_words(node: LexborNode) -> bool:
    return node.is_text_node and bool((node.text_content or "").strip())
