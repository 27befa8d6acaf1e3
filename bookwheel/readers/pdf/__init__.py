"""PDF: PDFium for the text, its places and the bookmarks, pypdf for forms, and OCR for scanned pages."""

import re
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import pypdfium2
from pypdfium2 import raw

from bookwheel.errors import InputError, MissingExtraError, describe
from bookwheel.readers import ocr
from bookwheel.readers.builder import Builder
from bookwheel.readers.layout import add_pages
from bookwheel.readers.layout.headings import Outline
from bookwheel.readers.layout.segments import Page
from bookwheel.readers.pdf.forms import Field, fill_in, read_fields
from bookwheel.readers.pdf.glyphs import Glyphs, read_ruling, usual_turns
from bookwheel.readers.pdf.lines import read_page
from bookwheel.readers.reading import File, Reading

# What a font with no map to Unicode gives.
_UNMAPPED = re.compile("[\x00-\x01\x03-\x08\x0e-\x1f\ue000-\uefff\ufffd]")
_LONGEST_STAMP = 200  # characters; so little text over a full-page picture is only a stamp on a scan
_DRAWN_LETTERS = 100  # paths; with this many and no text, the letters are probably outlines


def read(file: File) -> Reading:
    builder, pages = Builder(), []
    scans, damaged = [], []
    with closing(open_pdf(file)) as pdf:
        outline, fields = _outline(pdf), _form_fields(file, pdf, builder)
        for number in range(1, len(pdf) + 1):
            try:
                with closing(pdf[number - 1]) as source:
                    page, is_scan = _read_page(source, fields.get(number, []))
            except pypdfium2.PdfiumError:
                page, is_scan = Page([], 1.0), False
                damaged.append(number)
            pages.append(page)
            if is_scan:
                scans.append(number)
            file.heartbeat()
        if scans:
            _recognise(pdf, pages, scans, builder, file)
    if damaged:
        builder.unread.append(f"{_pages(damaged)} damaged. Export or download the file again.")
    add_pages(pages, builder, outline)
    return builder.finish()


def open_pdf(file: File) -> Any:
    # The password may be meant for other files, and this one need none.
    for password in dict.fromkeys((file.password, None)):
        try:
            return pypdfium2.PdfDocument(file.data, password=password)
        except pypdfium2.PdfiumError as error:
            if error.err_code != raw.FPDF_ERR_PASSWORD:
                raise InputError("It is damaged, or not a PDF. Export or download it again.") from error
    if file.password:
        raise InputError("The password does not open it. Check the password.")
    raise InputError(
        "It is protected by a password. Give that with --password or password=, "
        "or to a server with BOOKWHEEL_PASSWORD."
    )


def _outline(pdf: Any) -> Outline:
    titles: dict[int, dict[str, int]] = {}
    for bookmark in pdf.get_toc():
        with suppress(UnicodeError):  # a damaged title costs only its own heading
            if (target := bookmark.get_dest()) and (index := target.get_index()) is not None:
                titles.setdefault(index + 1, {})[bookmark.get_title()] = bookmark.level + 1
    return titles


def _form_fields(file: File, pdf: Any, builder: Builder) -> dict[int, list[Field]]:
    advice = "Print it to a new PDF."
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        builder.unread.append(f"It is a dynamic form, which only Adobe's reader can show. {advice}")
    try:
        return {} if pdf.get_formtype() == raw.FORMTYPE_NONE else read_fields(file.data, file.password)
    except Exception as error:  # the pages' text is still worth having
        builder.unread.append(f"Its form fields could not be read ({describe(error)}). {advice}")
        return {}


def _read_page(source: Any, fields: list[Field]) -> tuple[Page, bool]:
    """The page's text, and whether it needs OCR."""
    with closing(_upright_text(source)) as textpage:
        glyphs = Glyphs(source, textpage)
        letters = "".join(glyphs.text.split())
        if len(_UNMAPPED.findall(letters)) > len(letters) / 3:
            return Page([], glyphs.height), True
        page = read_page(glyphs, read_ruling(source, glyphs))
        fill_in(page, fields, glyphs)
    return page, len(letters) <= _LONGEST_STAMP and _is_picture(source, has_text=bool(letters))


def _upright_text(source: Any) -> Any:
    """PDFium orders text by how the page is turned, so turn it the way that its text runs."""
    textpage = source.get_textpage()
    turns = usual_turns(textpage.raw)
    if turns is None or source.get_rotation() == 90 * turns:
        return textpage
    textpage.close()
    source.set_rotation(90 * turns)
    return source.get_textpage()


def _is_picture(source: Any, *, has_text: bool) -> bool:
    objects = list(source.get_objects())
    bounds = [item.get_bounds() for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
    if not has_text:
        return bool(bounds) or len(objects) > _DRAWN_LETTERS
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(area > 0.7 * source.get_width() * source.get_height())


def _recognise(pdf: Any, pages: list[Page], scans: list[int], builder: Builder, file: File) -> None:
    try:
        ocr.require_ocr(f"{_pages(scans)} scanned, which needs")
    except MissingExtraError as error:
        builder.unread.append(str(error))
        return
    for number in scans:
        with closing(pdf[number - 1]) as source:
            scale = min(4.0, ocr.LONGEST_SIDE / max(source.get_size()))
            found = ocr.recognise(source.render(scale=scale).to_pil().convert("RGB"))
        if found.segments:
            pages[number - 1] = _in_points(found, scale)
        file.heartbeat()
    if blank := [number for number in scans if not pages[number - 1].segments]:
        builder.warnings.append(f"{_pages(blank)} without any text that OCR could find.")


def _in_points(page: Page, scale: float) -> Page:
    """Convert from pixels, so that its type sizes and margins compare with those of typed pages."""
    sides = ("left", "right", "top", "bottom", "size")
    segments = [replace(s, **{side: getattr(s, side) / scale for side in sides}) for s in page.segments]
    return Page(segments, page.height / scale)


def _pages(numbers: list[int]) -> str:
    """Such as "Pages 2, 5-9 are"."""
    present = set(numbers)
    firsts, lasts = [n for n in numbers if n - 1 not in present], [n for n in numbers if n + 1 not in present]
    runs = zip(firsts, lasts, strict=True)
    listed = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return f"Pages {listed} are" if len(numbers) > 1 else f"Page {listed} is"
