"""Prepares an EPUB: text that its tags or style sheets raise is marked.

Its pages are changed as text, because many are not well-formed XML.
"""

import re

from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.package import Package
from bookwheel.readers.office.prepared import Prepared

_TAGS = {"sup": Mark.RAISED, "sub": Mark.LOWERED}
_STYLES = {
    Mark.RAISED: re.compile(r"vertical-align:\s*super|(?<![-\w])top:\s*-"),
    Mark.LOWERED: re.compile(r"vertical-align:\s*sub"),
}
_INLINE_TAG = re.compile(r"<(/?)(sup|sub|span)\b([^<>]*)(?<!/)>")
_CLASSES = re.compile(r"""\bclass=["']([^"']*)""")
_FONT = re.compile(r"font-family:([^;,]*)")
_CLASS = re.compile(r"\w*\.([-\w]+)")


def prepare(data: bytes) -> Prepared:
    package = Package(data)
    rules: dict[str, str] = {}
    for name in package.names:
        if name.endswith(".css"):
            rules |= _rules(package.read(name).decode("latin-1"))
    for name in package.names:
        if name.endswith((".xhtml", ".html", ".htm")):
            package.write(name, _marked(package.read(name).decode("latin-1"), rules).encode("latin-1"))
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


def _marked(page: str, rules: dict[str, str]) -> str:
    ends: list[str] = []  # for each tag that is open

    def with_marks(tag: re.Match[str]) -> str:
        if tag[1]:
            return (ends.pop() if ends else "") + tag[0]
        found = _marks_of(tag[2], tag[3], rules)
        ends.append("".join(f"&#{ord(mark.end)};" for mark in found))
        return tag[0] + "".join(f"&#{ord(mark.start)};" for mark in found)

    return _INLINE_TAG.sub(with_marks, page)


def _marks_of(tag: str, attributes: str, rules: dict[str, str]) -> set[Mark]:
    style = (
        "".join(rules.get(name, "") for name in " ".join(_CLASSES.findall(attributes)).split()) + attributes
    )
    found = {_TAGS[tag]} if tag in _TAGS else {mark for mark, form in _STYLES.items() if form.search(style)}
    return found | marks.of_font("".join(_FONT.findall(style)[-1:]))
