"""Bytes to text, in whatever encoding they were saved."""

import codecs
import re
from contextlib import suppress

from bookwheel.errors import InputError
from bookwheel.text.normalise import storable

_MARKS = {  # UTF-32 first, because its mark starts like that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_SAMPLE = 65_536


def decode(data: bytes) -> tuple[str, list[str]]:
    """The text with Unix line ends, and a warning if its encoding had to be guessed."""
    text, warnings = _decode(data)
    sample = text[:_SAMPLE]
    if len(_CONTROLS.findall(sample)) > max(2, len(sample) // 50):
        raise _not_text()
    return storable(text.replace("\r\n", "\n").replace("\r", "\n")), warnings


def _decode(data: bytes) -> tuple[str, list[str]]:
    declared = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None) or _bare_utf16(
        data
    )
    with suppress(UnicodeDecodeError):
        return data.decode(declared or "utf-8"), []
    patched = data.decode(declared or "utf-8", errors="replace")
    broken = patched.count("\ufffd")
    if declared or len(patched) - len(patched.encode("ascii", "ignore")) > 3 * broken:
        return patched, [f"{broken} damaged characters were replaced with \ufffd."]
    encoding = _guess(data)
    warning = f"It is not UTF-8, and was read as {encoding}. If letters look wrong, save it as UTF-8."
    return data.decode(encoding, errors="replace"), [warning]


def _bare_utf16(data: bytes) -> str | None:
    """Without a mark, UTF-16 shows as a zero in every other byte of spaces, digits and Latin letters."""
    even, odd = data[:_SAMPLE:2].count(0), data[1:_SAMPLE:2].count(0)
    if max(even, odd) <= max(2, min(len(data), _SAMPLE) // 20, 10 * min(even, odd)):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _guess(data: bytes) -> str:
    # In Western text, accents stand alone among ASCII letters. Detectors often miss that in a short file.
    runs = [len(run) for run in _HIGH_RUN.findall(data)]
    if sum(runs) < 1.4 * len(runs) and sum(runs) < len(data) / 4:
        return "cp1252"

    from charset_normalizer import from_bytes

    best = from_bytes(data).best()
    if best is None:
        raise _not_text()
    return best.encoding


def _not_text() -> InputError:
    return InputError("It is binary data, or text in an unknown encoding. If it is text, save it as UTF-8.")
