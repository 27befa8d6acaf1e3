"""Bytes to blocks. `formats.FORMATS` names the module that reads each format."""

from importlib import import_module
from importlib.util import find_spec

from bookwheel.errors import BookwheelError, InputError, UnsupportedError, describe
from bookwheel.readers.formats import format_of
from bookwheel.readers.reading import File, Reading

MAX_TEXT_LENGTH = 256_000_000
_EXTRAS = {"ocr": ("rapidocr",), "audio": ("av", "transformers", "torch")}


def read(file: File) -> Reading:
    try:
        found = format_of(file.name, file.data)
        reading: Reading = import_module(f"{__name__}.{found.module}").read(file)
    except (MemoryError, InputError):
        raise
    except BookwheelError as error:
        raise InputError(str(error)) from error
    except Exception as error:  # whatever a parser makes of a bad file
        advice = "Save it again, or in another format."
        raise InputError(f"It could not be read ({describe(error)[:300]}). {advice}") from error
    if len(reading.text) > MAX_TEXT_LENGTH:
        raise InputError(f"It has more text than the limit of {MAX_TEXT_LENGTH:,} characters. Split it.")
    if not reading.blocks and reading.unread:
        raise UnsupportedError(" ".join(reading.unread))
    if not reading.blocks and not found.may_be_empty and file.data.strip():
        reading.unread.append("No text was found in it. If it should have some, export it again.")
    return reading


def installed_extras() -> list[str]:
    return [extra for extra, modules in _EXTRAS.items() if all(map(find_spec, modules))]
