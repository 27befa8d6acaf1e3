"""PDF: PDFium for the text and its places, pypdf for outlines and forms, and OCR for scanned pages."""

import re
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pypdfium2
from pypdfium2 import raw

from bookwheel.errors import InputError, MissingExtraError, describe
from bookwheel.readers import ocr
from bookwheel.readers.builder import Builder
from bookwheel.readers.layout import add_pages
from bookwheel.readers.layout.headings import Outline
from bookwheel.readers.layout.segments import Page
from bookwheel.readers.pdf.forms import fill_in
from bookwheel.readers.pdf.glyphs import Glyphs, usual_turns
from bookwheel.readers.pdf.lines import read_page
from bookwheel.readers.pdf.rules import read_ruling
from bookwheel.readers.reading import File, Reading

if TYPE_CHECKING:
    from bookwheel.readers.pdf.extras import Field

_UNMAPPED = re.compile(
    "[\x00-\x01\x03-\x08\x0e-\x1f\ue000-\uefff\ufffd]"
)  # what a font with no map to Unicode gives
_A_STAMP = 200  # characters; no more than this over a picture of a page is not that page's text
_DRAWN_LETTERS = 100  # paths; with this many and no text, the letters are probably outlines


def read(file: File) -> Reading:
    builder, pages = Builder(), []
    scans, damaged = [], []
    with closing(open_pdf(file)) as pdf:
        outline, fields = _extras(file, pdf, builder)
        for number in range(1, len(pdf) + 1):
            try:
                with closing(pdf[number - 1]) as source:
                    page, is_scan = _read_page(source, fields.get(number, []))
            except pypdfium2.PdfiumError:
                page, is_scan = Page([], 1.0), False
                damaged.append(number)
            pages.append(page)
            scans += [number] * is_scan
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


def _extras(file: File, pdf: Any, builder: Builder) -> "tuple[Outline, dict[int, list[Field]]]":
    has_form = pdf.get_formtype() != raw.FORMTYPE_NONE
    fields: dict[int, list[Field]] = {}
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        builder.unread.append(
            "It is a dynamic form, which only Adobe's reader can show. Print it to a new PDF."
        )
    if has_form or raw.FPDFBookmark_GetFirstChild(pdf, None):
        from bookwheel.readers.pdf.extras import Extras

        try:
            extras = Extras(file.data, file.password)
            fields = extras.fields() if has_form else {}
            return extras.outline(), fields
        except Exception as error:  # the pages' text is still worth having, and type shows the headings
            if has_form and not fields:
                builder.unread.append(
                    f"Its form fields could not be read ({describe(error)}). Print it to a new PDF."
                )
    return {}, fields


def _read_page(source: Any, fields: "list[Field]") -> tuple[Page, bool]:
    """The page's text, and whether it needs OCR."""
    with closing(_upright_text(source)) as textpage:
        glyphs = Glyphs(source, textpage)
        letters = "".join(glyphs.text.split())
        if len(_UNMAPPED.findall(letters)) > len(letters) / 3:
            return Page([], glyphs.height), True
        page = read_page(glyphs, read_ruling(source, glyphs))
        fill_in(page, fields, glyphs)
    return page, len(letters) <= _A_STAMP and _is_picture(source, has_text=bool(letters))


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
    """So that its type sizes and margins compare with those of typed pages."""
    sides = ("left", "right", "top", "bottom", "size")
    segments = [replace(s, **{side: getattr(s, side) / scale for side in sides}) for s in page.segments]
    return Page(segments, page.height / scale)


def _pages(numbers: list[int]) -> str:
    """Such as "Pages 2, 5-9 are"."""
    present = set(numbers)
    runs = zip(
        (n for n in numbers if n - 1 not in present),
        (n for n in numbers if n + 1 not in present),
        strict=True,
    )
    listed = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return f"Pages {listed} are" if len(numbers) > 1 else f"Page {listed} is"
