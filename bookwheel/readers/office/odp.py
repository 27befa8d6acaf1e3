"""Prepares OpenDocument slides: each slide's boxes are put in reading order, and its end is marked."""

import re
from xml.sax.saxutils import escape

from lxml import etree

from bookwheel.readers.office import marks, odf
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.order import Place, Shape, in_reading_order
from bookwheel.readers.office.package import Element, Package, attribute, every, name_of, replace
from bookwheel.readers.office.prepared import END_OF_HIDDEN_SLIDE, END_OF_SLIDE, Prepared

_TEXT_BOX = (
    '<draw:frame xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0" '
    'xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0">'
    "<draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>"
)
_LENGTH = re.compile(r"(-?[\d.]+)(cm|mm|in|pt)")
_POINTS = {"cm": 72 / 2.54, "mm": 72 / 25.4, "in": 72, "pt": 1}


def prepare(data: bytes) -> Prepared:
    package = Package(data)
    content = package.xml("content.xml")
    styles = odf.Styles(package.xml("styles.xml"), content)
    for number in every(content, "page-number"):
        replace(number)
    for slide in every(content, "page"):
        comments = [odf.comment_of(annotation) for annotation in every(slide, "annotation")]
        for annotation in every(slide, "annotation"):
            replace(annotation)
        _sort(slide)
        styles.mark(slide, {})
        is_hidden = (
            styles.settings("drawing-page", attribute(slide, "style-name")).get("visibility") == "hidden"
        )
        end = END_OF_HIDDEN_SLIDE if is_hidden else END_OF_SLIDE
        slide.extend(etree.fromstring(_TEXT_BOX.format(escape(text))) for text in [*comments, end])
    footers = (marks.wrap(footer.text or "", [Mark.FOOTER]) for footer in every(content, "footer-decl"))
    return Prepared(package.saved(), "".join(footers), odf.chart_warnings(package))


def _sort(group: Element) -> None:
    shapes = []
    for element in group:
        if name_of(element) == "g":
            _sort(element)
        if name_of(element) != "notes":
            # A chart or a picture has no text here, but has its place among the boxes that do.
            text = odf.paragraphs_of(element) or ("picture" if every(element, "image") else "")
            shapes.append(Shape(element, text, _place(element), attribute(element, "class") == "title"))
    group.extend(shape.content for shape in in_reading_order(shapes))


def _place(shape: Element) -> Place | None:
    if name_of(shape) == "g":
        return Place.around(list(filter(None, map(_place, shape))))
    # A turned shape has its corner in "translate (x y)".
    corner = attribute(shape, "transform").partition("translate")[2] or attribute(shape, "x") + attribute(
        shape, "y"
    )
    lengths = _LENGTH.findall(corner + attribute(shape, "width") + attribute(shape, "height"))
    return Place(*(float(size) * _POINTS[unit] for size, unit in lengths)) if len(lengths) == 4 else None
