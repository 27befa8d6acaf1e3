"""A page as a picture, with the places of a quotation on it."""

import ctypes
import struct
import unicodedata
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pypdfium2
from pypdfium2 import raw

from bookwheel.errors import InputError, UnsupportedError
from bookwheel.readers import ocr
from bookwheel.readers.formats import HEAD, detect
from bookwheel.readers.pdf import open_pdf
from bookwheel.readers.reading import Box, File, Picture

_LONGEST_SIDE = 1600  # pixels
_SHORTEST_RUN = 8  # letters; a shorter one could be anywhere on the page
_NEAR = 40  # letters; a short run counts if it follows the last one this closely
_GRID = 100_000


def draw(file: File, number: int, quotation: str, side: int) -> Picture:
    kind, side = detect(file.name, file.data[:HEAD]), min(side, _LONGEST_SIDE)
    if kind == "image":
        return ocr.draw(file, number, side)
    if kind != "pdf":
        raise UnsupportedError("Only the pages of a PDF, and pictures, can be shown. Read its text instead.")
    with closing(open_pdf(file)) as pdf:
        if number > len(pdf):
            raise InputError(f"The file has {len(pdf):,} pages. Ask for one of them.")
        try:
            pdf.init_forms()
            page = pdf[number - 1]
            bitmap = page.render(scale=side / max(page.get_size()), rev_byteorder=True)
            boxes = list(dict.fromkeys(_boxes(page, quotation)))
            return Picture(_png(bitmap.to_numpy()[:, :, :3]), len(pdf), boxes)
        except (pypdfium2.PdfiumError, ValueError) as error:
            raise InputError(f"Page {number} is damaged. Export or download the file again.") from error


def _png(pixels: Any) -> bytes:
    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)  # 8-bit RGB
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels), 3)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + rows) + chunk(b"IEND")


def _boxes(page: Any, quotation: str) -> Iterator[Box]:
    text = page.get_textpage()
    codes = (raw.FPDFText_GetUnicode(text, n) for n in range(text.count_chars()))
    characters = "".join(chr(min(code, 0x10FFFF)) for code in codes)
    placed = [(n, letter) for n, character in enumerate(characters) for letter in _letters(character)]
    for start, end in _runs(_letters(quotation), "".join(letter for _, letter in placed)):
        first, last = placed[start][0], placed[end - 1][0]
        while characters[last + 1 : last + 2].strip() and not characters[last + 1].isalnum():
            last += 1  # over the stop that ends it
        for n in range(text.count_rects(first, last - first + 1)):
            left, bottom, right, top = text.get_rect(n)
            xs, ys = zip(_share(page, left, top), _share(page, right, bottom), strict=True)
            yield Box(min(xs), min(ys), max(xs), max(ys))


def _letters(text: str) -> str:
    """Without all that extraction adds or takes away: spaces, hyphens, accents and the marks of tables."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _runs(wanted: str, page: str) -> Iterator[tuple[int, int]]:
    """The longest spans of `page` that make up `wanted`. Columns and tables may be in another order."""
    done, end = 0, 0
    while done < len(wanted):
        rest = wanted[done:]
        length = _longest_start(rest, page)
        after = page.find(rest[:length], end)
        is_near = bool(end) and length > 1 and 0 <= after - end < _NEAR
        if is_near or length >= min(_SHORTEST_RUN, len(wanted)):
            start = after if after >= 0 else page.find(rest[:length])
            yield start, (end := start + length)
            done += length
        else:
            done += 1


def _longest_start(text: str, page: str) -> int:
    return bisect_left(range(1, len(text) + 1), True, key=lambda length: text[:length] not in page)


def _share(page: Any, x: float, y: float) -> tuple[float, float]:
    """A point in shares of the picture's width and height, however the page is turned or cropped."""
    across, down = ctypes.c_int(), ctypes.c_int()
    raw.FPDF_PageToDevice(page, 0, 0, _GRID, _GRID, 0, x, y, across, down)
    return across.value / _GRID, down.value / _GRID
