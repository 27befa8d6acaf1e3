"""The words of a drawing, without its shapes: SVG, draw.io and Excalidraw."""

import base64
import zlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import MAX_FILE_BYTES, File, Reading
from bookwheel.readers.webpage import add_html, as_html
from bookwheel.text.decoding import decode


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    builder, drawing = Builder(warnings), LexborHTMLParser(as_html(text))
    if drawing.css_first("mxfile, mxgraphmodel"):
        for label in _drawio_labels(drawing):
            add_html(label, builder)
    else:
        for node in drawing.css("title, desc, text"):
            for line in node.css("tspan[x]"):
                line.insert_before(" ")
            builder.paragraph(" ".join(node.text().split()))
    return builder.finish()


def _drawio_labels(drawing: LexborHTMLParser) -> Iterator[str]:
    """As HTML. A page may be stored deflated."""
    for node in drawing.css("diagram, [value], [label]"):
        yield node.attributes.get("value") or node.attributes.get("label") or ""
        if node.tag == "diagram" and (packed := node.text(strip=True)):
            page = zlib.decompressobj(-zlib.MAX_WBITS).decompress(base64.b64decode(packed), MAX_FILE_BYTES)
            yield from _drawio_labels(LexborHTMLParser(as_html(unquote(page.decode()))))


def is_excalidraw(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "excalidraw" and "elements" in value


def read_excalidraw(drawing: dict[str, Any]) -> Reading:
    builder = Builder()
    for element in drawing["elements"]:
        if not element.get("isDeleted"):
            builder.paragraph(element.get("originalText") or element.get("text") or "")
    return builder.finish()
