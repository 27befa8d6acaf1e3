"""What OpenDocument's texts, slides and sheets share: styles, marked text, comments and page headers."""

from bookwheel.readers.marks import linked
from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.package import Element, Package, attribute, child, every, name_of, replace
from bookwheel.readers.office.text import PAGE_NUMBER

_MARGINS = [f"{kind}{pages}" for kind in ("header", "footer") for pages in ("", "-left", "-first")]
_BLANKS = {"p": "\n", "h": "\n", "line-break": "\n", "s": " ", "tab": " "}
_HEIGHTS = {"super": "33", "sub": "-33"}


class Styles:
    def __init__(self, *roots: Element) -> None:
        self._styles = {
            (attribute(style, "family"), attribute(style, "name")): style
            for root in roots
            for style in every(root, "style")
        }
        self._fonts = {
            attribute(font, "name"): attribute(font, "font-family")
            for root in roots
            for font in every(root, "font-face")
        }
        self._known: dict[tuple[str, str], dict[str, str]] = {}

    def settings(self, family: str, name: str) -> dict[str, str]:
        """A style's own attributes and its properties, with those that it inherits, by local name."""
        if (key := (family, name)) not in self._known:
            self._known[key] = {}  # in case a style is its own parent
            if (style := self._styles.get(key)) is not None:
                own = {
                    key.rpartition("}")[2]: value for part in (style, *style) for key, value in part.items()
                }
                if "text-line-through-type" in own:  # some programs write only this
                    own.setdefault("text-line-through-style", own["text-line-through-type"])
                self._known[key] = self.settings(family, own.get("parent-style-name", "")) | own
        return self._known[key]

    def marks_of(self, settings: dict[str, str]) -> set[Mark]:
        height = settings.get("text-position", "0").partition(" ")[0]
        found = marks.of_height(float(_HEIGHTS.get(height, height).rstrip("%")))
        found |= {Mark.HIDDEN} if settings.get("display") == "none" else set()
        found |= {Mark.STRUCK} if settings.get("text-line-through-style", "none") != "none" else set()
        return found | marks.of_font(
            self._fonts.get(settings.get("font-name", ""), settings.get("font-family"))
        )

    def mark(self, element: Element, inherited: dict[str, str]) -> None:
        """Put marks round all text within `element` whose style calls for them."""
        name = name_of(element)
        if name in ("p", "h", "span"):
            inherited = inherited | self.settings(
                "text" if name == "span" else "paragraph", attribute(element, "style-name")
            )
        elif name == "section" and attribute(element, "display") == "none":
            inherited = inherited | {"display": "none"}
        elif name in ("note", "annotation"):
            inherited = {}
        found = self.marks_of(inherited) if inherited else set()
        if found and element.text and element.text.strip():
            element.text = marks.wrap(element.text, found)
        for inner in element:
            self.mark(inner, inherited)
            if found and inner.tail and inner.tail.strip():
                inner.tail = marks.wrap(inner.tail, found)


def text_of(element: Element) -> str:
    """With a line break before each paragraph."""
    name = name_of(element)
    if name in ("page-number", "page-count", "sheet-name"):
        return PAGE_NUMBER
    text = (element.text or "") + "".join(text_of(inner) + (inner.tail or "") for inner in element)
    return linked(text, attribute(element, "href")) if name == "a" else _BLANKS.get(name, "") + text


def paragraphs_of(element: Element) -> str:
    """The text of its paragraphs alone, without such details as an author and a date."""
    outermost = (p for p in every(element, "p", "h") if not _is_nested(p, element))
    return "".join(map(text_of, outermost)).strip()


def _is_nested(paragraph: Element, within: Element) -> bool:
    for ancestor in paragraph.iterancestors():
        if ancestor is within:
            break
        if name_of(ancestor) in ("p", "h"):
            return True
    return False


def comment_of(annotation: Element) -> str:
    return marks.wrap(paragraphs_of(annotation), [Mark.COMMENT])


def manifest(package: Package) -> bytes:
    """The list of the file's parts. It is not parsed, because older ones leave their namespace to a DTD."""
    return package.read(name) if (name := "meta-inf/manifest.xml") in package.names else b""


def chart_warnings(package: Package) -> list[str]:
    """Each chart is a folder of the package, which anydoc passes over."""
    has_charts = b"opendocument.chart" in manifest(package)
    return ["The values in its charts were not read. Save it as .docx or .pptx."] if has_charts else []


def margins(package: Package, in_use: set[str]) -> str:
    """The marked headers and footers of the page styles that are named, and of those that follow them."""
    root = package.xml("styles.xml")
    pages = {attribute(page, "name"): page for page in every(root, "master-page")}
    in_use = in_use | {attribute(pages.get(name), "next-style-name") for name in in_use}
    found = []
    for page in (page for name, page in pages.items() if name in in_use):
        for name in _MARGINS:
            if (margin := child(page, name)) is not None and attribute(margin, "display") != "false":
                for annotation in every(margin, "annotation"):
                    replace(annotation)
                found.append(marks.wrap(paragraphs_of(margin), [Mark[name[:6].upper()]]))
    return "".join(found)
