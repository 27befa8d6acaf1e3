"""The lines of a PDF's pages, with their type size and place, from PDFium."""

import ctypes
import math
import re
import threading
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pypdfium2
from pypdfium2 import raw

from bookwheel.errors import InputError
from bookwheel.text.normalise import storable

_PDFIUM = threading.Lock()  # it may be used from only one thread at a time
_LINE = re.compile(r"\S[^\r\n]*")
_BROKEN_WORD = re.compile("[\x02\ufffe]")  # PDFium's mark for a hyphen at which it joined two lines
_BOLD_NAME = re.compile(rb"bold|black|heavy|demi|cmbx", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    text: str
    size: float  # the smaller of its first and last character's
    bold: bool  # at both ends
    top: float  # the baseline of its first character
    bottom: float  # and of its last


@dataclass(frozen=True)
class Pages:
    lines: list[list[Line]]
    unread: list[int]  # pages with pictures but no text, or that are damaged
    has_outline: bool
    has_form: bool


def read_pages(data: bytes, password: str | None) -> Pages:
    with _PDFIUM, closing(_open(data, password)) as pdf:
        lines, unread = [], []
        for index in range(len(pdf)):
            try:
                with closing(pdf[index]) as page:
                    found = _lines(page)
                    is_unread = not found and raw.FPDFPage_CountObjects(page) > 0
            except pypdfium2.PdfiumError:
                found, is_unread = [], True
            lines.append(found)
            unread += [index + 1] * is_unread
        has_outline = bool(raw.FPDFBookmark_GetFirstChild(pdf, None))
        return Pages(lines, unread, has_outline, pdf.get_formtype() != raw.FORMTYPE_NONE)


def _open(data: bytes, password: str | None) -> Any:
    try:
        return pypdfium2.PdfDocument(data, password=password)
    except pypdfium2.PdfiumError as error:
        if error.err_code != raw.FPDF_ERR_PASSWORD:
            raise InputError("It is damaged, or not a PDF. Export or download it again.") from error
    if password is None:
        raise InputError("It is protected by a password. Give that with --password, or password= in Python.")
    try:  # the password may be meant for other files, and this one need none
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        raise InputError("The password does not open it. Check the password.") from error


def _lines(page: Any) -> list[Line]:
    with closing(page.get_textpage()) as textpage:
        text = textpage.get_text_range(errors="replace")
        lines, offset, done = [], 0, 0
        for match in _LINE.finditer(text):
            words = match[0].rstrip()
            first = offset + _utf16_length(text[done : match.start()])
            offset, done = first + _utf16_length(words), match.start() + len(words)
            (size, bold, top), (last_size, last_bold, bottom) = (
                _style(textpage, n) for n in (first, offset - 1)
            )
            if words := storable(_BROKEN_WORD.sub("", words)):
                lines.append(Line(words, min(size, last_size), bold and last_bold, top, bottom))
        return lines


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _style(textpage: Any, offset: int) -> tuple[float, bool, float]:
    """A character's size as drawn, whether it is bold, and its baseline."""
    index = raw.FPDFText_GetCharIndexFromTextIndex(textpage, offset)
    matrix, x, y, font = (
        raw.FS_MATRIX(),
        ctypes.c_double(),
        ctypes.c_double(),
        ctypes.create_string_buffer(256),
    )
    raw.FPDFText_GetMatrix(textpage, index, matrix)
    raw.FPDFText_GetCharOrigin(textpage, index, x, y)
    raw.FPDFText_GetFontInfo(textpage, index, font, len(font), None)
    size = raw.FPDFText_GetFontSize(textpage, index) * math.hypot(matrix.c, matrix.d)
    return round(abs(size) * 2) / 2, bool(_BOLD_NAME.search(font.value)), y.value
