"""PowerPoint 97-2003, after Microsoft's specification MS-PPT. anydoc does not say where its slides end."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import olefile

from bookwheel.errors import InputError
from bookwheel.readers.builder import Builder
from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.order import Place, Shape, in_reading_order
from bookwheel.readers.office.text import PROTECTED, linked, slide_title
from bookwheel.readers.reading import File, Reading

# The types of records.
_NOTES_ATOM, _SLIDE_PERSIST, _SLIDE_SHOW, _SLIDE_LIST = 1009, 1011, 1017, 4080
_TEXT_REFERENCE, _TEXT_HEADER, _TEXT_UTF16, _TEXT_STYLES, _TEXT_BYTES = 3998, 3999, 4000, 4001, 4008
_STRING, _LINK_ID, _LINK, _LINK_RANGE, _ACTION = 4026, 4051, 4055, 4063, 4083
_TAG_DATA, _COMMENT = 5003, 12000
_GROUP, _SHAPE, _CHILD_ANCHOR, _ANCHOR = 0xF003, 0xF004, 0xF00F, 0xF010
_SLIDES, _NOTES = 0, 2  # instances of a slide list
_TITLE_TYPES = (0, 6)
_ENCRYPTED_TOKEN = 0xF3D1C4DF
_HIDDEN = 4  # among a slide's flags
# A paragraph's or a run's style starts with a mask. A setting is present if any of its bits is set.
_PARAGRAPH_SETTINGS = {0xF: 2, 0x80: 2, 0x10: 2, 0x40: 2, 0x20: 4, 0x800: 2, 0x1000: 2, 0x2000: 2, 0x4000: 2}
_PARAGRAPH_SETTINGS |= {0x100: 2, 0x400: 2, 0x8000: 2, 0x100000: 2, 0x10000: 2, 0xE0000: 2, 0x200000: 2}
_RUN_SETTINGS = {0xFFFF: 2, 0x10000: 2, 0x200000: 2, 0x400000: 2, 0x800000: 2, 0x20000: 2, 0x40000: 4}
_TAB_STOPS, _HEIGHT = 0x100000, 0x80000


class _Record(NamedTuple):
    kind: int
    instance: int
    is_container: bool
    body: memoryview


class _Page(NamedTuple):
    id: int
    listed: list[list[_Record]]  # the texts of its placeholders, which the document keeps in one list
    own: _Record


def read(file: File) -> Reading:
    try:
        with olefile.OleFileIO(io.BytesIO(file.data)) as ole:
            user = ole.openstream("Current User").read()
            stream = memoryview(ole.openstream("PowerPoint Document").read())
            has_pictures = ole.exists("Pictures") and ole.get_size("Pictures") > 0
        if _number(user, 12) == _ENCRYPTED_TOKEN:
            raise InputError(PROTECTED)
        reading = _read_slides(*_live_objects(stream, _number(user, 16)))
    except InputError:
        raise
    except (OSError, struct.error, LookupError, StopIteration) as error:
        raise InputError("It is damaged. Open it in PowerPoint, and save it as .pptx.") from error
    if has_pictures:
        reading.warnings.append("Any text in its pictures was not read. Save it as .pptx.")
    return reading


def _read_slides(document: _Record, objects: dict[int, _Record]) -> Reading:
    lists = {record.instance: record for record in _children(document.body) if record.kind == _SLIDE_LIST}
    notes = {_number(_every(p.own, _NOTES_ATOM)[0].body, 0): p for p in _pages(lists.get(_NOTES), objects)}
    links = {_number(_every(link, _LINK_ID)[0].body, 0): _string(link, 1) for link in _every(document, _LINK)}
    builder = Builder()
    for number, page in enumerate(_pages(lists.get(_SLIDES), objects), 1):
        builder.page = number
        shapes = _page_shapes(page, links)
        if shapes:
            title = " ".join(shape.text for shape in shapes if shape.is_title)
            is_hidden = any(show.body[10] & _HIDDEN for show in _every(page.own, _SLIDE_SHOW))
            builder.heading(slide_title(title, number, is_hidden), 2)
        spoken = _page_shapes(notes[page.id], links) if page.id in notes else []
        for shape in [shape for shape in shapes if not shape.is_title] + spoken:
            builder.paragraph(shape.text)
        for comment in _every(page.own, _COMMENT):
            builder.paragraph(marks.resolve(marks.wrap(_string(comment, 1), [Mark.COMMENT])))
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


def _pages(listing: _Record | None, objects: dict[int, _Record]) -> list[_Page]:
    pages: list[_Page] = []
    for record in _children(listing.body) if listing else ():
        if record.kind == _SLIDE_PERSIST:
            pages.append(_Page(_number(record.body, 12), [], objects[_number(record.body, 0)]))
        elif pages and record.kind == _TEXT_HEADER:
            pages[-1].listed.append([record])
        elif pages and pages[-1].listed:
            pages[-1].listed[-1] += _within(record)
    return pages


def _page_shapes(page: _Page, links: dict[int, str]) -> list[Shape[None]]:
    placed = {_number(reference.body, 0) for reference in _every(page.own, _TEXT_REFERENCE)}
    shapes = [_shape(records, None, links) for n, records in enumerate(page.listed) if n not in placed]
    for tree in _every(page.own, _GROUP)[:1]:
        shapes += _shapes(tree, page, links)
    return [shape for shape in in_reading_order(shapes) if shape.text]


def _shapes(group: _Record, page: _Page, links: dict[int, str]) -> Iterator[Shape[None]]:
    """A group within it counts as one shape. A table is such a group, with a shape for each cell."""
    for record in _children(group.body):
        if record.kind == _GROUP:
            inner = in_reading_order(list(_shapes(record, page, links)))
            yield Shape(None, "\n".join(shape.text for shape in inner if shape.text), _place(record))
        elif record.kind == _SHAPE:
            listed = [page.listed[_number(each.body, 0)] for each in _every(record, _TEXT_REFERENCE)]
            yield _shape(listed[0] if listed else list(_within(record)), _place(record), links)


def _place(shape: _Record) -> Place | None:
    for record in _within(shape):
        if record.kind == _ANCHOR:
            top, left, right, bottom = struct.unpack("<4h" if len(record.body) == 8 else "<4i", record.body)
            return Place(left, top, right - left, bottom - top)
        if record.kind == _CHILD_ANCHOR:
            left, top, right, bottom = struct.unpack("<4i", record.body)
            return Place(left, top, right - left, bottom - top)
    return None


def _shape(records: list[_Record], place: Place | None, links: dict[int, str]) -> Shape[None]:
    letters: list[str] = []
    is_title, address = False, ""
    for record in records:
        if record.kind == _TEXT_HEADER:
            is_title = _number(record.body, 0) in _TITLE_TYPES
        elif record.kind in (_TEXT_UTF16, _TEXT_BYTES):
            letters = list(
                bytes(record.body).decode("utf-16-le" if record.kind == _TEXT_UTF16 else "latin-1", "replace")
            )
        elif record.kind == _TEXT_STYLES:
            with suppress(struct.error):  # damaged styles must not cost the text
                _mark_heights(letters, record.body)
        elif record.kind == _ACTION:
            address = links.get(_number(record.body, 4), "")
        elif record.kind == _LINK_RANGE and ":" in address:
            start, end = _number(record.body, 0), _number(record.body, 4)
            if span := letters[start:end]:
                letters[start:end] = [linked("".join(span), address), *[""] * (len(span) - 1)]
    text = marks.resolve("".join(letters)).replace("\r", "\n").replace("\v", "\n")
    # A lone star stands for a field, such as the slide's number.
    return Shape(None, text if text.strip("*\n ") else "", place, is_title)


def _mark_heights(letters: list[str], styles: memoryview) -> None:
    """The styles of all paragraphs come first, and then those of all runs."""
    at = done = 0
    while done <= len(letters):
        count, mask = struct.unpack_from("<I2xI", styles, at)
        at, done = at + 10, done + max(1, count)
        for bits, size in _PARAGRAPH_SETTINGS.items():
            if mask & bits:
                at += size + (4 * struct.unpack_from("<H", styles, at)[0] if bits == _TAB_STOPS else 0)
    done = 0
    while done < len(letters):
        count, mask = struct.unpack_from("<II", styles, at)
        at += 8 + sum(size for bits, size in _RUN_SETTINGS.items() if mask & bits)
        if mask & _HEIGHT:
            found, at = marks.of_height(struct.unpack_from("<h", styles, at)[0]), at + 2
            letters[done : done + count] = [
                marks.wrap(letter, found) for letter in letters[done : done + count]
            ]
        done += count


def _string(container: _Record, instance: int) -> str:
    found = (record.body for record in _every(container, _STRING) if record.instance == instance)
    return bytes(next(found, b"")).decode("utf-16-le", "replace")


def _every(container: _Record, kind: int) -> list[_Record]:
    return [record for record in _within(container) if record.kind == kind]


def _within(record: _Record) -> Iterator[_Record]:
    """The record, and all those inside it."""
    yield record
    for inner in _children(record.body) if record.is_container or record.kind == _TAG_DATA else ():
        yield from _within(inner)


def _children(data: memoryview) -> Iterator[_Record]:
    at = 0
    while at + 8 <= len(data):
        head, kind, length = struct.unpack_from("<HHI", data, at)
        yield _Record(kind, head >> 4, head & 15 == 15, data[at + 8 : at + 8 + length])
        at += 8 + length


def _number(data: bytes | memoryview, at: int) -> int:
    return int(struct.unpack_from("<I", data, at)[0])
