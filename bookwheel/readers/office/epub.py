"""Prepares an EPUB: text that its tags or its style sheets raise or hide is marked."""

import re

from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.package import Element, Package, name_of
from bookwheel.readers.office.prepared import Prepared

_TAGS = {"sup": Mark.RAISED, "sub": Mark.LOWERED}
_STYLES = {
    Mark.RAISED: re.compile(r"vertical-align:\s*super|(?<![-\w])top:\s*-"),
    Mark.LOWERED: re.compile(r"vertical-align:\s*sub"),
}
_CLASS = re.compile(r"\w*\.([-\w]+)")


def prepare(data: bytes) -> Prepared:
    package = Package(data)
    rules: dict[str, str] = {}
    for name in package.names:
        if name.endswith(".css"):
            rules |= _rules(package.read(name).decode("latin-1"))
    for name in package.names:
        if name.endswith((".xhtml", ".html", ".htm")):
            for element in package.xml(name).iter("{*}sup", "{*}sub", "{*}span"):
                _mark(element, rules)
    return Prepared(package.saved())


def _rules(sheet: str) -> dict[str, str]:
    """Each class's declarations. Selectors of any other form are passed over."""
    rules = {}
    for rule in sheet.split("}"):
        selectors, _, declarations = rule.rpartition("{")
        for selector in selectors.rpartition("*/")[2].split(","):
            if named := _CLASS.fullmatch(selector.strip()):
                rules[named[1]] = declarations
    return rules


def _mark(element: Element, rules: dict[str, str]) -> None:
    style = element.get("style", "") + "".join(
        rules.get(name, "") for name in element.get("class", "").split()
    )
    styled = (mark for mark, pattern in _STYLES.items() if pattern.search(style))
    if mark := _TAGS.get(name_of(element)) or next(styled, None):
        for inner in element.iter("{*}*"):
            inner.text = marks.wrap(inner.text or "", [mark])
            if inner is not element:
                inner.tail = marks.wrap(inner.tail or "", [mark])
