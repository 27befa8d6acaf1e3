"""Text in pictures, through RapidOCR, whose models come with the package. Each frame of a TIFF is a page."""

import io
import os
from collections.abc import Iterator
from functools import cache
from statistics import median
from typing import Any

import numpy as np

from bookwheel.errors import InputError, MissingExtraError
from bookwheel.readers.builder import Builder
from bookwheel.readers.layout import add_pages
from bookwheel.readers.layout.segments import Page, Segment, in_rows
from bookwheel.readers.reading import File, Picture, Reading

LONGEST_SIDE = 2400  # pixels; an A4 page at about 200 to the inch
_SHORTEST_SIDE = 736  # the least that RapidOCR detects text on


def read(file: File) -> Reading:
    require_ocr("It is a picture, which needs")
    pages = []
    for picture in _frames(file.data):
        pages.append(recognise(picture))
        file.heartbeat()
    builder = Builder()
    add_pages(pages, builder, numbered=len(pages) > 1)
    return builder.finish()


def draw(file: File, number: int, side: int) -> Picture:
    png, count = io.BytesIO(), 0
    for count, frame in enumerate(_frames(file.data), 1):
        if count == number:
            frame.thumbnail((side, side))
            frame.save(png, "PNG")
    if number > count:
        raise InputError(f"The file has {count:,} pages. Ask for one of them.")
    return Picture(png.getvalue(), count, [])


def _frames(data: bytes) -> Iterator[Any]:
    """As they would be shown: turned as the camera was, and on white."""
    from PIL import Image, ImageOps, ImageSequence

    try:
        picture = Image.open(io.BytesIO(data))
        for frame in ImageSequence.Iterator(picture) if picture.format == "TIFF" else [picture]:
            upright = ImageOps.exif_transpose(frame)
            if upright.mode.startswith("I;16"):
                upright = upright.convert("I").point(lambda level: level / 256)
            white = Image.new("RGBA", upright.size, "white")
            yield Image.alpha_composite(white, upright.convert("RGBA")).convert("RGB")
    except Image.DecompressionBombError as error:
        raise InputError("It has more than the limit of 178 million pixels. Scale it down.") from error
    except OSError as error:
        raise InputError("The picture is damaged, or of an unusual kind. Save it again as PNG.") from error


def require_ocr(what: str) -> None:
    try:
        _engine()
    except ImportError as error:
        raise MissingExtraError(f"{what} OCR", "ocr") from error


def recognise(picture: Any) -> Page:
    """`picture` is a Pillow image. One that lies on its side or its head is turned first."""
    boxes, texts = _detect(picture)
    if sum(np.ptp(box[:, 1]) > 1.5 * np.ptp(box[:, 0]) for box in boxes) > len(boxes) / 2:
        picture = picture.rotate(90, expand=True)
        boxes, texts = _detect(picture)
    if _is_upside_down(picture, boxes):
        picture = picture.rotate(180)
        boxes, texts = _detect(picture)
    if not texts:
        return Page([], picture.height)
    boxes = _level(boxes)
    heights = np.linalg.norm(boxes[:, 3] - boxes[:, 0], axis=1)
    usual = float(median(heights))
    segments = []
    for box, height, text in zip(boxes, heights, texts, strict=True):
        # A box's height varies with its letters, so only a large difference means another type size.
        size = 0.75 * (usual if height < 1.45 * usual else usual * round(2 * float(height) / usual) / 2)
        middle, (left, right) = float(box[:, 1].mean()), (float(box[:, 0].min()), float(box[:, 0].max()))
        segments.append(Segment(text.strip(), left, right, middle - size / 2, middle + size / 2, size))
    return Page(in_rows(segments), picture.height)


def padded(picture: Any) -> Any:
    """With white added below and to the right. Detection would otherwise enlarge a small one, at a cost."""
    from PIL import Image

    sheet = Image.new("RGB", [max(side, _SHORTEST_SIDE) for side in picture.size], "white")
    sheet.paste(picture)
    return sheet


def _detect(picture: Any) -> tuple[Any, list[str]]:
    result = _engine()(picture, use_det=True, use_cls=False, use_rec=True)
    return (result.boxes, list(result.txts)) if getattr(result, "txts", None) else ([], [])


def _is_upside_down(picture: Any, boxes: Any) -> bool:
    """Whether the longest lines are read with more confidence when turned."""

    def confidence(line: Any) -> float:
        return float(sum(_engine()(line, use_det=False, use_cls=False, use_rec=True).scores or ()))

    longest = sorted(boxes, key=lambda box: -np.ptp(box[:, 0]))[:3]
    lines = [picture.crop((*box.min(axis=0).tolist(), *box.max(axis=0).tolist())) for box in longest]
    return sum(confidence(line.rotate(180)) - confidence(line) for line in lines) > 0.05 * len(lines)


def _level(boxes: Any) -> Any:
    """Take out a scan's slant, or a table's rows would run into each other."""
    along = (boxes[:, 1] - boxes[:, 0] + boxes[:, 2] - boxes[:, 3]).sum(axis=0)
    cosine, sine = along / max(float(np.linalg.norm(along)), 1e-6)
    return boxes @ np.array([[cosine, -sine], [sine, cosine]])


@cache
def _engine() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "critical", "Global.max_side_len": LONGEST_SIDE})
