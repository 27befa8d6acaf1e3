"""Prepares a PowerPoint file: each slide's boxes are put in reading order, and its end is marked."""

from xml.sax.saxutils import escape

from lxml import etree

from bookwheel.readers.office import drawings, marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.order import Place, Shape, in_reading_order
from bookwheel.readers.office.package import Element, Package, attribute, child, every, name_of
from bookwheel.readers.office.prepared import END_OF_HIDDEN_SLIDE, END_OF_SLIDE, Prepared

_SHAPES = ("sp", "grpSp", "graphicFrame", "pic", "AlternateContent")
_TEXT_BOX = (
    '<p:sp xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" '
    'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"><p:nvSpPr><p:cNvPr id="0" name=""/>'
    "<p:cNvSpPr/><p:nvPr/></p:nvSpPr><p:spPr/><p:txBody><a:bodyPr/><a:p><a:r><a:t>{}</a:t></a:r></a:p>"
    "</p:txBody></p:sp>"
)


def prepare(data: bytes) -> Prepared:
    package, footers = Package(data), []
    for name in package.linked(package.main_part("ppt/presentation.xml"), "slide"):
        slide = package.xml(name)
        if (tree := child(slide, "cSld/spTree")) is None:
            continue
        _sort(tree, _templates(package, name))
        drawings.mark_runs(slide)
        drawings.mark_runs(package.linked_xml(name, "notesSlide"))
        drawings.format_charts(package, name)
        _mark_hidden_shapes(tree)
        footers += [drawings.text_of(shape) for shape in every(tree, "sp") if _role(shape) == "ftr"]
        end = END_OF_HIDDEN_SLIDE if slide.get("show") in ("0", "false") else END_OF_SLIDE
        tree.extend(
            etree.fromstring(_TEXT_BOX.format(escape(text))) for text in [*_comments(package, name), end]
        )
    return Prepared(package.saved(), "".join(marks.wrap(footer, [Mark.FOOTER]) for footer in footers))


def _templates(package: Package, slide: str) -> list[Element]:
    """The placeholders of the slide's layout and master, from which its own take their places."""
    layouts = package.linked(slide, "slideLayout")
    masters = [master for layout in layouts for master in package.linked(layout, "slideMaster")]
    return [shape for name in layouts + masters for shape in every(package.xml(name), "sp") if _role(shape)]


def _sort(group: Element, templates: list[Element]) -> None:
    shapes = []
    for element in group:
        if name_of(element) == "grpSp":
            _sort(element, templates)
        if name_of(element) in _SHAPES:
            # A chart or a picture has no text here, but has its place among the boxes that do.
            text = drawings.text_of(element) or ("" if name_of(element) == "sp" else name_of(element))
            is_title = _role(element) in ("title", "ctrTitle")
            shapes.append(Shape(element, text, _place(element) or _inherited(element, templates), is_title))
    group.extend(shape.content for shape in in_reading_order(shapes))


def _role(shape: Element) -> str:
    """A placeholder's type. Empty for other shapes."""
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return "" if placeholder is None else placeholder.get("type", "body")


def _place(shape: Element) -> Place | None:
    frame = next(shape.iter("{*}xfrm"), None)
    corner, size = child(frame, "off"), child(frame, "ext")
    if corner is None or size is None:
        return None
    return Place(
        *(float(value or 0) for value in (corner.get("x"), corner.get("y"), size.get("cx"), size.get("cy")))
    )


def _inherited(shape: Element, templates: list[Element]) -> Place | None:
    def index(element: Element) -> str:
        return attribute(element.find("*/{*}nvPr/{*}ph"), "idx", "0")

    same_index = [template for template in templates if _role(shape) and index(template) == index(shape)]
    same_role = [template for template in reversed(templates) if _role(template) == _role(shape)]
    return next(filter(None, map(_place, same_index[:1] + same_role)), None)


def _mark_hidden_shapes(tree: Element) -> None:
    for shape in every(tree, *_SHAPES):
        if attribute(shape.find("*/{*}cNvPr"), "hidden") in ("1", "true"):
            for text in every(shape, "t"):
                text.text = marks.wrap(text.text or "", [Mark.HIDDEN])


def _comments(package: Package, slide: str) -> list[str]:
    """Older comments have their words in <text>, and newer ones and their replies in <txBody>."""
    parts = [
        part
        for name in package.linked(slide, "comments")
        for part in every(package.xml(name), "text", "txBody")
    ]
    return [marks.wrap(drawings.text_of(part) or part.text or "", [Mark.COMMENT]) for part in parts]
