"""The limit on what a zipped document may unpack to."""

import io
import zipfile
from contextlib import suppress

from bookwheel.errors import InputError

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_EXPANSION = 500  # times its size; the most repetitive real sheets come to about 50
_ALWAYS_ALLOWED = 64 * 2**20


def check_expansion(data: bytes) -> None:
    """By the sizes that it states. One that lies about them meets the limit on memory."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as package:
        size = sum(entry.file_size for entry in package.infolist())
        if size > min(MAX_UNPACKED_BYTES, max(_ALWAYS_ALLOWED, MAX_EXPANSION * len(data))):
            raise InputError(
                f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB, or of {MAX_EXPANSION} "
                "times its size. Split it."
            )
