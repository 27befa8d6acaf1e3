"""Pictures, through OCR. Each frame of a TIFF is a page."""

import io
from collections.abc import Iterator
from typing import Any

from bookwheel.errors import InputError
from bookwheel.readers.builder import Builder
from bookwheel.readers.layout import add_pages
from bookwheel.readers.ocr import recognise, require_ocr
from bookwheel.readers.reading import File, Reading


def read(file: File) -> Reading:
    require_ocr("It is a picture, which needs")
    pages = []
    for picture in _frames(file.data):
        pages.append(recognise(picture))
        file.heartbeat()
    builder = Builder()
    add_pages(pages, builder, numbered=len(pages) > 1)
    return builder.finish()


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
