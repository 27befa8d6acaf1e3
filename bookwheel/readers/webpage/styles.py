"""The few CSS properties that change what a page says, from its tags, its style sheets and its elements.

Later rules win over earlier ones, whatever their specificity. Style sheets in other files are not fetched.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

Style = dict[str, str]

_PROPERTY = re.compile("display|visibility|text-decoration|vertical-align|list-style", re.IGNORECASE)
_SHORTHANDS = {"text-decoration-line": "text-decoration", "list-style-type": "list-style"}
_DEFAULTS = {
    "s, strike, del": {"text-decoration": "line-through"},
    "sup": {"vertical-align": "super"},
    "sub": {"vertical-align": "sub"},
    "[hidden]:not([hidden=until-found])": {"display": "none"},
}


def styles_of(page: LexborHTMLParser) -> dict[int, Style]:
    """By `mem_id`, for the elements that have any of the properties."""
    styles: dict[int, Style] = defaultdict(dict)
    for selector, style in [*_DEFAULTS.items(), *_sheet_rules(page)]:
        with suppress(SelectolaxError):  # a browser also passes over a selector that it does not know
            for node in page.css(selector):
                styles[node.mem_id] |= style
    for node in page.css("[style]"):
        if _PROPERTY.search(own := node.attributes.get("style") or ""):
            styles[node.mem_id] |= _declared(own)
    return dict(styles)


def _sheet_rules(page: LexborHTMLParser) -> Iterator[tuple[str, Style]]:
    for sheet in page.css("style:not([media=print])"):
        for rule in tinycss2.parse_stylesheet(sheet.text()):
            if rule.type == "qualified-rule" and (style := _declared(rule.content)):
                yield tinycss2.serialize(rule.prelude), style
            elif rule.type == "at-rule" and rule.lower_at_keyword == "media" and rule.content:
                yield from _shown_on_some_screens(rule.content)


def _shown_on_some_screens(rules: list[Any]) -> Iterator[tuple[str, Style]]:
    """Text that shows at any size of screen does not count as hidden."""
    for rule in tinycss2.parse_rule_list(rules):
        if rule.type == "qualified-rule" and _declared(rule.content).get("display", "none") != "none":
            yield tinycss2.serialize(rule.prelude), {"display": "block"}


def _declared(declarations: str | list[Any]) -> Style:
    return {
        _SHORTHANDS.get(each.lower_name, each.lower_name): tinycss2.serialize(each.value).strip().lower()
        for each in tinycss2.parse_blocks_contents(declarations)
        if each.type == "declaration" and _PROPERTY.match(each.name)
    }
