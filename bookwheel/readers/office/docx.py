"""Prepares a Word file: what anydoc would drop or flatten is written into the text."""

from lxml import etree

from bookwheel.readers.marks import box
from bookwheel.readers.office import drawings, marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.package import (
    Element,
    Package,
    attribute,
    child,
    every,
    is_on,
    link_id,
    name_of,
)
from bookwheel.readers.office.prepared import Prepared
from bookwheel.readers.office.text import PAGE_FIELD, PAGE_NUMBER

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_SWITCHES = {"vanish": Mark.HIDDEN, "strike": Mark.STRUCK, "dstrike": Mark.STRUCK}
_LEAST_RAISE = 6  # half points; less only evens out a line


def prepare(data: bytes) -> Prepared:
    package = Package(data)
    main = package.main_part("word/document.xml")
    styles = _Styles(package.linked_xml(main, "styles"))
    comments = {
        attribute(comment, "id"): _text(_rewrite(comment, styles, {}))
        for comment in every(package.linked_xml(main, "comments"), "comment")
    }
    for name in [main, *package.linked(main, "footnotes", "endnotes")]:
        _rewrite(package.xml(name), styles, comments)
    margins = [
        marks.wrap(_text(_without_page_numbers(_rewrite(package.xml(name), styles, {}))), [mark])
        for name, mark in _margins(package, main).items()
    ]
    drawings.format_charts(package, main)
    return Prepared(package.saved(), "".join(margins))


class _Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {attribute(style, "styleId"): style for style in every(root, "style")}
        self._known: dict[str, dict[str, Element]] = {}

    def marks_of(self, run: Element) -> set[Mark]:
        paragraph = next(run.iterancestors("{*}p"), None)
        settings = (
            self._settings(attribute(child(paragraph, "pPr/pStyle"), "val"))
            | self._settings(attribute(child(run, "rPr/rStyle"), "val"))
            | _own_settings(run)
        )
        found = {mark for name, mark in _SWITCHES.items() if is_on(settings.get(name))}
        found |= marks.of_alignment(attribute(settings.get("vertAlign"), "val"))
        if (offset := attribute(settings.get("position"), "val")).isdigit() and int(offset) >= _LEAST_RAISE:
            is_short = len("".join(text.text or "" for text in run.iterchildren("{*}t"))) <= 3
            found |= {Mark.RAISED} if is_short else set()
        return found | marks.of_font(attribute(settings.get("rFonts"), "ascii"))

    def _settings(self, style_id: str) -> dict[str, Element]:
        if style_id not in self._known:
            self._known[style_id] = {}  # in case a style is based on itself
            if (style := self._styles.get(style_id)) is not None:
                inherited = self._settings(attribute(child(style, "basedOn"), "val"))
                self._known[style_id] = inherited | _own_settings(style)
        return self._known[style_id]


def _own_settings(element: Element) -> dict[str, Element]:
    settings = child(element, "rPr")
    return {} if settings is None else {name_of(setting): setting for setting in settings}


def _rewrite(root: Element, styles: _Styles, comments: dict[str, str]) -> Element:
    for frame in every(root, "framePr"):
        if attribute(frame, "dropCap") in ("drop", "margin"):
            _join_drop_cap(frame)
    for run in every(root, "r"):
        if "wordprocessingml" in str(run.tag):  # formulas and drawings have runs too
            found = styles.marks_of(run)
            for element in list(run):
                if text := _shown(element, found, comments):
                    element.addprevious(_text_element(run, text))
                    if name_of(element) != "fldChar":
                        run.remove(element)
    return root


def _shown(element: Element, found: set[Mark], comments: dict[str, str]) -> str:
    """The marked text for a part of a run. Empty if anydoc can be left to read it."""
    match name_of(element):
        case "t" if found:
            return marks.wrap(element.text or "", found)
        case "noBreakHyphen":
            return marks.wrap("-", found)
        case "sym":
            letter = chr(int(attribute(element, "char", "FFFD"), 16))
            font = marks.of_font(attribute(element, "font"))
            is_unknown = not font and "\uf000" <= letter <= "\uf0ff"
            return marks.wrap("\ufffd" if is_unknown or letter < " " else letter, found | font)
        case "commentReference":
            return marks.wrap(comments.get(attribute(element, "id"), ""), [Mark.COMMENT])
        case "fldChar":
            return marks.wrap(_choice(element), found)
    return ""


def _choice(field: Element) -> str:
    """What a form field of the older kind shows. Its state is not part of the text."""
    if (checkbox := child(field, "ffData/checkBox")) is not None:
        ticked = child(checkbox, "checked")
        return box(is_on(child(checkbox, "default") if ticked is None else ticked))
    if (listing := child(field, "ffData/ddList")) is not None:
        entries = [attribute(entry, "val") for entry in every(listing, "listEntry")]
        chosen = int(
            attribute(child(listing, "result"), "val", attribute(child(listing, "default"), "val", "0"))
        )
        return "".join(entries[chosen : chosen + 1])
    return ""


def _text_element(run: Element, text: str) -> Element:
    element = etree.Element(str(run.tag).removesuffix("r") + "t", {_SPACE: "preserve"})
    element.text = text
    return element


def _join_drop_cap(frame: Element) -> None:
    """Word keeps a large first letter as a paragraph of its own."""
    for letter in list(frame.iterancestors("{*}p"))[:1]:
        if (rest := next(letter.itersiblings("{*}p"), None)) is not None:
            start = 0 if child(rest, "pPr") is None else 1
            rest[start:start] = list(letter.iterchildren("{*}r"))


def _margins(package: Package, main: str) -> dict[str, Mark]:
    """The parts with headers and footers, but for those that are kept while switched off."""
    links, found = package.links(main), {}
    has_even = is_on(child(package.linked_xml(main, "settings"), "evenAndOddHeaders"))
    for section in every(package.xml(main), "sectPr"):
        is_shown = {"first": is_on(child(section, "titlePg")), "even": has_even}
        for reference in every(section, "headerReference", "footerReference"):
            if is_shown.get(attribute(reference, "type"), True) and (link := links.get(link_id(reference))):
                found[link.target] = Mark.HEADER if link.kind == "header" else Mark.FOOTER
    return found


def _without_page_numbers(root: Element) -> Element:
    """A field's text lies inside it, or else between its instruction and its end."""
    for field in every(root, "fldSimple"):
        if PAGE_FIELD.match(attribute(field, "instr")):
            field[:] = [etree.Element("t")]
            field[0].text = PAGE_NUMBER
    is_inside = False
    for element in every(root, "instrText", "fldChar", "t"):
        if name_of(element) == "instrText" and PAGE_FIELD.match(element.text or ""):
            element.tag, element.text, is_inside = "t", PAGE_NUMBER, True
        elif attribute(element, "fldCharType") == "end":
            is_inside = False
        elif is_inside:
            element.text = ""
    return root


def _text(root: Element) -> str:
    for copy in every(root, "Fallback"):  # a text box is stored twice
        copy.clear()
    parts = every(root, "p", "tab", "ptab", "br", "t")
    return "".join(part.text or "" if name_of(part) == "t" else " " for part in parts)
