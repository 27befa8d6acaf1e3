"""Text that only OCR can read in a PDF: scanned pages, pages whose text is noise, and pictures among text."""

import re
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from bookwheel.errors import MissingExtraError
from bookwheel.readers import ocr
from bookwheel.readers.builder import Builder
from bookwheel.readers.layout.segments import Page, Segment
from bookwheel.readers.pdf.drawing import Rectangle, box_of, is_centred_in
from bookwheel.readers.pdf.glyphs import Box, Glyphs

# What a font with no map to Unicode gives.
_UNMAPPED = re.compile("[\x00-\x01\x03-\x08\x0e-\x1f\ue000-\uefff\ufffd]")
_CLEAN_WORD = re.compile(r"\W?(?:[^\W\d_]+(?:[-'’][^\W\d_]+)?|\d[\d.,/:-]*)\W{0,2}")
_CODE = re.compile(r"\S{25,}")  # a key, a hash or an address, whose letters are random by right
_LATIN_WORD = re.compile(r"[A-Za-z]{3,}")
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")  # a drawing's circles and crosses are read as digits and signs
_LONGEST_STAMP = 200  # characters; so little text over a full-page picture is only a stamp on a scan
_DRAWN_LETTERS = 100  # paths; with this many and no text, the letters are probably outlines
_FEWEST_WORDS = 20  # from which noise can be told from names and codes
_SMALLEST_PICTURE = (120, 24)  # its longer and shorter side, in points; less is an icon or a small logo


def is_unmapped(text: str) -> bool:
    letters = "".join(text.split())
    return len(_UNMAPPED.findall(letters)) > len(letters) / 3


def _is_scrambled(text: str) -> bool:
    """Whether a font names the wrong letters.

    In languages with Latin letters, these nine are over half of all, and over a third are vowels.
    """
    words = _LATIN_WORD.findall(_CODE.sub("", text))
    letters = "".join(words).lower()
    if len(set(words)) < _FEWEST_WORDS or 3 * len(letters) < len(text):
        return False
    common, vowels = (sum(map(letters.count, group)) / len(letters) for group in ("aeilnorst", "aeiouy"))
    return common < 0.4 or vowels < 0.2


def _is_debris(text: str) -> bool:
    """Whether text is mostly stray signs, as poor OCR leaves them."""
    words = text.split()
    is_latin = 2 * len(text.encode("ascii", "ignore")) > 1.8 * len(text)
    clean = sum(len(word) for word in words if _CLEAN_WORD.fullmatch(word))
    return is_latin and len(words) >= _FEWEST_WORDS and clean < 0.4 * sum(map(len, words))


@dataclass
class Scans:
    """What a document's pages leave to OCR, by their numbers."""

    scanned: list[int] = field(default_factory=list)
    noisy: list[int] = field(default_factory=list)
    pictures: dict[int, list[tuple[Rectangle, Box]]] = field(default_factory=dict)

    def examine(
        self, number: int, source: Any, glyphs: Glyphs, pictures: list[Rectangle], page: Page
    ) -> None:
        letters = len("".join(glyphs.text.split()))
        area = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
        is_covered = area > 0.7 * source.get_width() * source.get_height()
        is_drawn = not letters and (bool(pictures) or len(list(source.get_objects())) > _DRAWN_LETTERS)
        if is_drawn or (is_covered and letters <= _LONGEST_STAMP):
            self.scanned.append(number)
        elif _is_scrambled(glyphs.text) or (is_covered and _is_debris(glyphs.text)):
            self.noisy.append(number)
        else:
            placed = [(picture, glyphs.turned(*picture)) for picture in dict.fromkeys(pictures)]
            if found := [(picture, box) for picture, box in placed if _may_hold_text(box, page)]:
                self.pictures[number] = found

    def read(self, pdf: Any, pages: list[Page], builder: Builder, heartbeat: Callable[[], None]) -> None:
        if not (self.scanned or self.noisy or self.pictures) or not self._has_ocr(builder):
            return
        seen: set[int] = set()
        for number in sorted({*self.scanned, *self.noisy, *self.pictures}):
            with closing(pdf[number - 1]) as source:
                page = pages[number - 1]
                for picture, box in self.pictures.get(number, ()):
                    page.pictures += _read_picture(source, picture, box, page, seen)
                    heartbeat()
                if number not in self.pictures and (found := _read_page(source)).segments:
                    pages[number - 1] = replace(found, comments=page.comments)
            heartbeat()
        if blank := [number for number in self.scanned if not pages[number - 1].segments]:
            builder.warnings.append(f"{name_pages(blank)} without any text that OCR could find.")

    def _has_ocr(self, builder: Builder) -> bool:
        """If not, the report says what is left unread. Pictures only get a warning, as most have no text."""
        needs = [
            (self.scanned, "scanned, which needs", builder.unread),
            (self.noisy, "stored with text that looks like noise, which needs", builder.unread),
            (list(self.pictures), "illustrated, and any text in the pictures needs", builder.warnings),
        ]
        has_ocr = True
        for numbers, need, messages in needs:
            try:
                if numbers:
                    ocr.require_ocr(f"{name_pages(numbers)} {need}")
            except MissingExtraError as error:
                messages.append(str(error))
                has_ocr = False
        return has_ocr


def _may_hold_text(box: Box, page: Page) -> bool:
    """Not an icon, and not a background for the page's own text."""
    shorter, longer = sorted((box[1] - box[0], box[3] - box[2]))
    if longer < _SMALLEST_PICTURE[0] or shorter < _SMALLEST_PICTURE[1]:
        return False
    over = (segment for segment in page.segments if is_centred_in(box_of(segment), box))
    return sum((segment.right - segment.left) * segment.size for segment in over) < 0.05 * shorter * longer


def _read_page(source: Any) -> Page:
    scale = min(4.0, ocr.LONGEST_SIDE / max(source.get_size()))
    return _in_points(ocr.recognise(source.render(scale=scale).to_pil().convert("RGB")), scale, 0, 0)


def _read_picture(source: Any, picture: Rectangle, box: Box, page: Page, seen: set[int]) -> list[Page]:
    """Its text as a page of its own, if it has any. A picture that repeats, such as a logo, is read once."""
    left, bottom, right, top = source.get_bbox()
    margins = (picture[0] - left, picture[1] - bottom, right - picture[2], top - picture[3])
    crop = [max(0.0, margin) for margin in margins]
    if min(right - left - crop[0] - crop[2], top - bottom - crop[1] - crop[3]) < _SMALLEST_PICTURE[1]:
        return []  # it lies off the page
    source.set_rotation(0)
    scale = min(2.5, ocr.LONGEST_SIDE / max(source.get_size()))
    pixels = source.render(scale=scale, crop=crop, draw_annots=False).to_pil().convert("RGB")
    if (checksum := zlib.crc32(pixels.tobytes())) in seen:
        return []
    seen.add(checksum)
    found = _in_points(ocr.recognise(ocr.padded(pixels)), scale, box[0], box[2])
    typed = [box_of(segment) for segment in page.segments]
    found.segments = [
        s for s in found.segments if not any(is_centred_in(box_of(s), other) for other in typed)
    ]
    return [found] if any(_TWO_LETTERS.search(segment.text) for segment in found.segments) else []


def _in_points(page: Page, scale: float, left: float, top: float) -> Page:
    """Convert from pixels, so that its type sizes and margins compare with those of typed pages."""
    shifts = {"left": left, "right": left, "top": top, "bottom": top, "size": 0}
    segments = [
        Segment(s.text, *(getattr(s, side) / scale + shift for side, shift in shifts.items()))
        for s in page.segments
    ]
    return Page(segments, page.height / scale)


def name_pages(numbers: list[int]) -> str:
    """Such as "Pages 2, 5-9 are"."""
    present = set(numbers)
    firsts, lasts = [n for n in numbers if n - 1 not in present], [n for n in numbers if n + 1 not in present]
    runs = zip(firsts, lasts, strict=True)
    listed = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return f"Pages {listed} are" if len(numbers) > 1 else f"Page {listed} is"
