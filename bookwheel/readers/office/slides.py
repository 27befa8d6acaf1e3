"""Slide numbers, which anydoc's document model lacks.

In .pptx and .odp, each slide gets a last text box with a marker, and the blocks are split at the markers.
PowerPoint 97-2003 is parsed here, after Microsoft's specification MS-PPT.
"""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from typing import NamedTuple

import anydoc
import olefile

from bookwheel.errors import InputError
from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import Reading

PROTECTED = "It is protected by a password. Save a copy without one."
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
# MS-PPT's record types.
_NOTES_ATOM, _SLIDE_PERSIST, _SLIDE_LIST = 1009, 1011, 4080
_TEXT_HEADER, _TEXT_UTF16, _TEXT_BYTES = 3999, 4000, 4008
_SLIDES, _NOTES = 0, 2  # instances of a slide list
_TITLE_TYPES = (0, 6)
_ENCRYPTED_TOKEN = 0xF3D1C4DF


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
    if len(slides) == 1:  # no marker was found, so no number can be trusted
        yield None, slides[0]
    else:
        yield from enumerate(slides, 1)


class _Record(NamedTuple):
    kind: int
    instance: int
    is_container: bool
    body: memoryview


def read_ppt(data: bytes) -> Reading:
    try:
        with olefile.OleFileIO(io.BytesIO(data)) as ole:
            user = ole.openstream("Current User").read()
            stream = memoryview(ole.openstream("PowerPoint Document").read())
        if _number(user, 12) == _ENCRYPTED_TOKEN:
            raise InputError(PROTECTED)
        return _read_slides(*_live_objects(stream, _number(user, 16)))
    except (OSError, struct.error, LookupError, StopIteration) as error:
        raise InputError("It is damaged. Open it in PowerPoint, and save it as .pptx.") from error


def _read_slides(document: _Record, objects: dict[int, _Record]) -> Reading:
    lists = {record.instance: record for record in _children(document.body) if record.kind == _SLIDE_LIST}
    notes = {}
    for _, records in _pages(lists.get(_NOTES), objects):
        notes[next(_number(record.body, 0) for record in records if record.kind == _NOTES_ATOM)] = records
    builder = Builder()
    for number, (slide_id, records) in enumerate(_pages(lists.get(_SLIDES), objects), 1):
        builder.page = number
        texts = list(_texts(records))
        if texts:
            builder.heading(" ".join(text for is_title, text in texts if is_title) or f"Slide {number}", 2)
        body = [text for is_title, text in texts if not is_title]
        for text in body + [text for _, text in _texts(notes.get(slide_id, []))]:
            builder.paragraph(text)
    return builder.finish()


def _live_objects(stream: memoryview, edit: int) -> tuple[_Record, dict[int, _Record]]:
    """The document, and every object by id. A quick save leaves old text in the stream."""
    document, seen = _number(stream, edit + 24), set()
    offsets: dict[int, int] = {}
    while edit and edit not in seen:
        seen.add(edit)
        directory, at = next(_children(stream[_number(stream, edit + 20) :])).body, 0
        while at < len(directory):
            count, first = divmod(_number(directory, at), 1 << 20)
            offsets = {first + n: _number(directory, at + 4 + 4 * n) for n in range(count)} | offsets
            at += 4 + 4 * count
        edit = _number(stream, edit + 16)
    objects = {key: next(_children(stream[offset:])) for key, offset in offsets.items()}
    return objects[document], objects


def _pages(listing: _Record | None, objects: dict[int, _Record]) -> list[tuple[int, list[_Record]]]:
    """Each page's id and records: its placeholders' text is in the list, and the rest in its own object."""
    pages: list[tuple[int, list[_Record], _Record]] = []
    for record in _children(listing.body) if listing else ():
        if record.kind == _SLIDE_PERSIST:
            pages.append((_number(record.body, 12), [], objects[_number(record.body, 0)]))
        elif pages:
            pages[-1][1].append(record)
    return [(page_id, [*listed, *_atoms(own)]) for page_id, listed, own in pages]


def _texts(records: list[_Record]) -> Iterator[tuple[bool, str]]:
    is_title = False
    for record in records:
        if record.kind == _TEXT_HEADER:
            is_title = _number(record.body, 0) in _TITLE_TYPES
        elif record.kind in (_TEXT_UTF16, _TEXT_BYTES):
            encoding = "utf-16-le" if record.kind == _TEXT_UTF16 else "latin-1"
            text = bytes(record.body).decode(encoding, "replace")
            if text.strip("*\r "):  # a lone star stands for a field, such as the slide's number
                yield is_title, text.replace("\r", "\n").replace("\v", "\n")


def _atoms(container: _Record) -> Iterator[_Record]:
    for record in _children(container.body):
        yield from _atoms(record) if record.is_container else [record]


def _children(data: memoryview) -> Iterator[_Record]:
    at = 0
    while at + 8 <= len(data):
        head, kind, length = struct.unpack_from("<HHI", data, at)
        yield _Record(kind, head >> 4, head & 15 == 15, data[at + 8 : at + 8 + length])
        at += 8 + length


def _number(data: bytes | memoryview, at: int) -> int:
    return int(struct.unpack_from("<I", data, at)[0])
