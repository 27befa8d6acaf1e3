"""PowerPoint 97-2003, after Microsoft's specification MS-PPT. anydoc does not say where its slides end."""

import io
import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import olefile

from bookwheel.errors import InputError
from bookwheel.readers import tables
from bookwheel.readers.builder import Builder
from bookwheel.readers.marks import linked
from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.order import Place, Shape, in_reading_order
from bookwheel.readers.office.pictures import Pictures
from bookwheel.readers.office.records import PICTURE_ENTRY, Record, children, number, picture
from bookwheel.readers.office.text import PROTECTED, slide_title
from bookwheel.readers.reading import File, Reading

# The types of records.
_NOTES_ATOM, _SLIDE_PERSIST, _SLIDE_SHOW, _SLIDE_LIST = 1009, 1011, 1017, 4080
_TEXT_REFERENCE, _TEXT_HEADER, _TEXT_UTF16, _TEXT_STYLES, _TEXT_BYTES = 3998, 3999, 4000, 4001, 4008
_STRING, _LINK_ID, _LINK, _LINK_RANGE, _ACTION = 4026, 4051, 4055, 4063, 4083
_COMMENT = 12000
_GROUP, _SHAPE, _CHILD_ANCHOR, _ANCHOR = 0xF003, 0xF004, 0xF00F, 0xF010
_OPTIONS = (0xF00B, 0xF122)
_PICTURE_OPTION, _TABLE_OPTION = 0x104, 0x39F
_SLIDES, _NOTES = 0, 2  # instances of a slide list
_TITLE_TYPES = (0, 6)
_ENCRYPTED_TOKEN = 0xF3D1C4DF
_HIDDEN = 4  # among a slide's flags
# A paragraph's or a run's style starts with a mask. A setting is present if any of its bits is set.
_PARAGRAPH_SETTINGS = {0xF: 2, 0x80: 2, 0x10: 2, 0x40: 2, 0x20: 4, 0x800: 2, 0x1000: 2, 0x2000: 2, 0x4000: 2}
_PARAGRAPH_SETTINGS |= {0x100: 2, 0x400: 2, 0x8000: 2, 0x100000: 2, 0x10000: 2, 0xE0000: 2, 0x200000: 2}
_RUN_SETTINGS = {0xFFFF: 2, 0x10000: 2, 0x200000: 2, 0x400000: 2, 0x800000: 2, 0x20000: 2, 0x40000: 4}
_TAB_STOPS, _HEIGHT = 0x100000, 0x80000


_Grid = list[list[str]]
_Shape = Shape[_Grid | int]  # its content is a table, or the number of its picture, which is 0 for none


class _Page(NamedTuple):
    id: int
    listed: list[list[Record]]  # the texts of its placeholders, which the document keeps in one list
    own: Record


def read(file: File) -> Reading:
    with olefile.OleFileIO(io.BytesIO(file.data)) as ole:
        user = ole.openstream("Current User").read()
        stream = memoryview(ole.openstream("PowerPoint Document").read())
        stored = memoryview(ole.openstream("Pictures").read() if ole.exists("Pictures") else b"")
    if number(user, 12) == _ENCRYPTED_TOKEN:
        raise InputError(PROTECTED)
    document, objects = _live_objects(stream, number(user, 16))
    images = {n: picture(entry, stored) for n, entry in enumerate(document.every(PICTURE_ENTRY), 1)}
    return _read_slides(document, objects, images, Pictures(file))


def _read_slides(
    document: Record, objects: dict[int, Record], images: dict[int, bytes], pictures: Pictures
) -> Reading:
    lists = {record.instance: record for record in children(document.body) if record.kind == _SLIDE_LIST}
    notes = {number(p.own.every(_NOTES_ATOM)[0].body, 0): p for p in _pages(lists.get(_NOTES), objects)}
    links = {number(link.every(_LINK_ID)[0].body, 0): _string(link, 1) for link in document.every(_LINK)}
    builder = Builder()
    for position, page in enumerate(_pages(lists.get(_SLIDES), objects), 1):
        builder.page = position
        shapes = _page_shapes(page, links)
        if shapes:
            title = " ".join(shape.text for shape in shapes if shape.is_title)
            is_hidden = any(show.body[10] & _HIDDEN for show in page.own.every(_SLIDE_SHOW))
            builder.heading(slide_title(title, position, is_hidden), 2)
        spoken = _page_shapes(notes[page.id], links) if page.id in notes else []
        for shape in [shape for shape in shapes if not shape.is_title] + spoken:
            if isinstance(shape.content, int):
                builder.paragraph(shape.text)
                pictures.add(images.get(shape.content, b""), builder)
            else:
                builder.grid(shape.content)
        for comment in page.own.every(_COMMENT):
            builder.paragraph(marks.resolve(marks.wrap(_string(comment, 1), [Mark.COMMENT])))
    pictures.report(builder)
    return builder.finish()


def _live_objects(stream: memoryview, edit: int) -> tuple[Record, dict[int, Record]]:
    """The document, and every object by id. A quick save leaves old text in the stream."""
    document, seen = number(stream, edit + 24), set()
    offsets: dict[int, int] = {}
    while edit and edit not in seen:
        seen.add(edit)
        directory, at = next(children(stream[number(stream, edit + 20) :])).body, 0
        while at < len(directory):
            count, first = divmod(number(directory, at), 1 << 20)
            offsets = {first + n: number(directory, at + 4 + 4 * n) for n in range(count)} | offsets
            at += 4 + 4 * count
        edit = number(stream, edit + 16)
    objects = {key: next(children(stream[offset:])) for key, offset in offsets.items()}
    return objects[document], objects


def _pages(listing: Record | None, objects: dict[int, Record]) -> list[_Page]:
    pages: list[_Page] = []
    for record in children(listing.body) if listing else ():
        if record.kind == _SLIDE_PERSIST:
            pages.append(_Page(number(record.body, 12), [], objects[number(record.body, 0)]))
        elif pages and record.kind == _TEXT_HEADER:
            pages[-1].listed.append([record])
        elif pages and pages[-1].listed:
            pages[-1].listed[-1] += record.within()
    return pages


def _page_shapes(page: _Page, links: dict[int, str]) -> list[_Shape]:
    placed = {number(reference.body, 0) for reference in page.own.every(_TEXT_REFERENCE)}
    shapes = [_shape(records, None, links) for n, records in enumerate(page.listed) if n not in placed]
    for tree in page.own.every(_GROUP)[:1]:
        shapes += _shapes(tree, page, links)
    return [shape for shape in in_reading_order(shapes) if shape.text or shape.content]


def _shapes(group: Record, page: _Page, links: dict[int, str]) -> Iterator[_Shape]:
    """A group within it counts as one shape. A table is such a group, with a shape for each cell."""
    for record in children(group.body):
        if record.kind == _GROUP:
            inner = in_reading_order(list(_shapes(record, page, links)))
            is_table = _options(next(children(record.body)).within()).get(_TABLE_OPTION, 0) & 1
            text = "\n".join(shape.text for shape in inner if shape.text)
            yield Shape(_grid(inner) if is_table else 0, text, _place(record))
            yield from (Shape(shape.content, "", None) for shape in inner if shape.content and not shape.text)
        elif record.kind == _SHAPE:
            listed = [page.listed[number(each.body, 0)] for each in record.every(_TEXT_REFERENCE)]
            yield _shape([*record.within(), *(listed[0] if listed else ())], _place(record), links)


def _grid(shapes: list[_Shape]) -> _Grid:
    """Rows and columns start where cells do. A cell's own extent says how many of them it spans."""
    cells = [
        (shape.text, place) for shape in shapes if (place := shape.place) and place.width and place.height
    ]
    tops, lefts = sorted({place.top for _, place in cells}), sorted({place.left for _, place in cells})
    grid = [[""] * len(lefts) for _ in tops]
    for text, place in cells:
        rows = range(bisect_left(tops, place.top), bisect_left(tops, place.top + 0.9 * place.height))
        columns = range(bisect_left(lefts, place.left), bisect_left(lefts, place.left + 0.9 * place.width))
        if text and rows and columns:
            grid[rows.start][columns.start] = text
            tables.merge(grid, rows, columns)
    return grid


def _options(records: Iterable[Record]) -> dict[int, int]:
    """A shape's settings, by their codes."""
    lists = (record.body[: 6 * record.instance] for record in records if record.kind in _OPTIONS)
    return {code & 0x3FFF: value for options in lists for code, value in struct.iter_unpack("<HI", options)}


def _place(shape: Record) -> Place | None:
    for record in shape.within():
        if record.kind == _ANCHOR:
            top, left, right, bottom = struct.unpack("<4h" if len(record.body) == 8 else "<4i", record.body)
            return Place(left, top, right - left, bottom - top)
        if record.kind == _CHILD_ANCHOR:
            left, top, right, bottom = struct.unpack("<4i", record.body)
            return Place(left, top, right - left, bottom - top)
    return None


def _shape(records: list[Record], place: Place | None, links: dict[int, str]) -> _Shape:
    letters: list[str] = []
    is_title, address = False, ""
    for record in records:
        if record.kind == _TEXT_HEADER:
            is_title = number(record.body, 0) in _TITLE_TYPES
        elif record.kind in (_TEXT_UTF16, _TEXT_BYTES):
            letters = list(
                bytes(record.body).decode("utf-16-le" if record.kind == _TEXT_UTF16 else "latin-1", "replace")
            )
        elif record.kind == _TEXT_STYLES:
            with suppress(struct.error):  # damaged styles must not cost the text
                _mark_heights(letters, record.body)
        elif record.kind == _ACTION:
            address = links.get(number(record.body, 4), "")
        elif record.kind == _LINK_RANGE:
            start, end = number(record.body, 0), number(record.body, 4)
            if span := letters[start:end]:
                letters[start:end] = [linked("".join(span), address), *[""] * (len(span) - 1)]
    text = marks.resolve("".join(letters)).replace("\r", "\n").replace("\v", "\n")
    # A lone star stands for a field, such as the slide's number.
    text = text if text.strip("*\n ") else ""
    return Shape(_options(records).get(_PICTURE_OPTION, 0), text, place, is_title)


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


def _string(container: Record, instance: int) -> str:
    found = (record.body for record in container.every(_STRING) if record.instance == instance)
    return bytes(next(found, b"")).decode("utf-16-le", "replace")
