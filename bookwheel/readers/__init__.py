"""Bytes to blocks. Each format has a module with a function `read`, imported when it is first met."""

from importlib import import_module
from importlib.util import find_spec

from bookwheel.errors import BookwheelError, InputError, UnsupportedError, describe
from bookwheel.readers.formats import HEAD, detect
from bookwheel.readers.reading import File, Reading

MAX_TEXT_LENGTH = 256_000_000

_MODULES = {
    "html": "webpage",
    "json": "json_records",
    "email": "mail",
    "code": "source_code",
    "text": "plain",
}
_MAY_BE_EMPTY = ("text", "markdown", "code", "delimited", "json")  # where no text means that there is none
_EXTRAS = {"ocr": ("rapidocr",), "audio": ("av", "transformers", "torch")}


def read(file: File) -> Reading:
    kind = detect(file.name, file.data[:HEAD])
    try:
        reading: Reading = import_module(f"{__name__}.{_MODULES.get(kind, kind)}").read(file)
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
    if not reading.blocks and kind not in _MAY_BE_EMPTY and file.data.strip():
        reading.unread.append("No text was found in it. If it should have some, export it again.")
    return reading


def installed_extras() -> list[str]:
    return [extra for extra, modules in _EXTRAS.items() if all(map(find_spec, modules))]
