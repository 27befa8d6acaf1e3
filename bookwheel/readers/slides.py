"""Slide numbers for anydoc, whose document model has none.

Each slide gets a last text box that holds only a marker, and the blocks are split at the markers.
"""

import io
import re
import zipfile
from collections.abc import Iterator

import anydoc

_MARKER = "end-of-slide-7c1e9a4f"
_SLIDE_PART = re.compile(r"ppt/slides/[^/]+\.xml|content\.xml")
_ENDS = {
    "pptx": (
        re.compile(rb"</(?:\w+:)?spTree>"),
        '<p:sp xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" '
        'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"><p:nvSpPr><p:cNvPr id="0" name=""/>'
        f"<p:cNvSpPr/><p:nvPr/></p:nvSpPr><p:spPr/><p:txBody><a:bodyPr/><a:p><a:r><a:t>{_MARKER}</a:t></a:r></a:p>"
        "</p:txBody></p:sp>",
    ),
    "odp": (
        re.compile(rb"</draw:page>"),
        f"<draw:frame><draw:text-box><text:p>{_MARKER}</text:p></draw:text-box></draw:frame>",
    ),
}
_EMPTY_PAGE = re.compile(rb"(<draw:page\s[^>]*)/>")


def with_markers(data: bytes, kind: str) -> bytes:
    end, box = _ENDS[kind]
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as original, zipfile.ZipFile(copy, "w") as marked:
        for name in dict.fromkeys(original.namelist()):
            part = original.read(name)
            if _SLIDE_PART.fullmatch(name):
                part = end.sub(lambda tag: box.encode() + tag[0], _EMPTY_PAGE.sub(rb"\1></draw:page>", part))
            marked.writestr(name, part)
    return copy.getvalue()


def by_slide(blocks: list[anydoc.Block]) -> Iterator[tuple[int | None, list[anydoc.Block]]]:
    slides: list[list[anydoc.Block]] = [[]]
    for block in blocks:
        if "".join(item.text or "" for item in block.content or ()) == _MARKER:
            slides.append([])
        elif block.kind == "block_quote" and len(slides) > 1 and not slides[-1]:
            slides[-2].append(block)  # the speaker's notes, which come after all of a slide's boxes
        else:
            slides[-1].append(block)
    if len(slides) == 1:  # the markers did not take, so no number can be trusted
        yield None, slides[0]
    else:
        yield from enumerate(slides, 1)
