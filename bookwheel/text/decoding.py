"""Bytes to text, in whatever encoding they were saved."""

import codecs
import logging
import re
import sys
from contextlib import suppress
from pathlib import Path

from bookwheel.errors import InputError
from bookwheel.text.normalise import storable

# With its rarer code pages allowed too, chardet misreads more short Western texts.
_ENCODINGS = """utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1250 cp1251 cp1252
    cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 latin-1 iso8859-2 iso8859-5 iso8859-6 iso8859-7 iso8859-8
    mac-roman cp850 cp866 koi8-r cp874 cp932 euc-jp cp949 gb18030 big5"""
_PRIORS = {"Windows-1252": 0.015}  # a few words fit many code pages, and this is the commonest
_LARGEST = 512 * 2**20
_NOT_TEXT = "It is binary data, or text in an unknown encoding. If it is text, save it as UTF-8."
_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x19\x1c-\x1f]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as "surrogateescape" decodes a byte that is not UTF-8


def decode(data: bytes, declared: str | None = None) -> tuple[str, list[str]]:
    """The text with Unix line ends, and a warning if its encoding had to be guessed.

    `declared` is the encoding that an HTML page or an email names. It is often wrong, so valid UTF-8 wins.
    """
    text, warnings = _exact(data, (declared or "utf-8").lower()) or _mostly_utf8(data) or _detected(data)
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return storable(text.lstrip("\ufeff").removesuffix("\x1a")), warnings


def read_text(file: Path) -> str:
    """In whatever encoding it was saved. "-" is stdin."""
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            data = stream.read(_LARGEST + 1)
    except OSError as error:
        raise InputError(f"Could not read {file} ({error.strerror}). Check its path.") from error
    if len(data) > _LARGEST:
        raise InputError(f"{file} is larger than the limit of {_LARGEST >> 20} MB. Split it.")
    text, warnings = decode(data)
    for warning in warnings:
        logging.getLogger("bookwheel").warning("Warning: %s: %s", file, warning)
    return text


def _exact(data: bytes, declared: str) -> tuple[str, list[str]] | None:
    if declared in ("iso-8859-1", "latin1", "us-ascii"):
        declared = "cp1252"  # as browsers do
    elif declared.startswith(("utf-16", "utf-32")):
        declared = "utf-8"  # a declaration that could be read as ASCII is in neither
    is_seven_bit = declared.startswith(("iso-2022", "utf-7"))  # which would pass for UTF-8
    for encoding in (declared, "utf-8") if is_seven_bit else ("utf-8", declared):
        with suppress(UnicodeError, LookupError):
            if not _is_binary(text := data.decode(encoding)):
                return text, []
    return None


def _mostly_utf8(data: bytes) -> tuple[str, list[str]] | None:
    """For UTF-8 with a few bytes pasted in from Windows, all of which chardet would read as a code page."""
    text = data.decode("utf-8", "surrogateescape")
    broken = data.decode("utf-8", "replace").count("\ufffd")
    valid = len(data.decode("utf-8", "ignore")) - len(text.encode("ascii", "ignore"))
    if valid < broken or _is_binary(text):
        return None
    text = _STRAY_BYTE.sub(lambda stray: bytes([ord(stray[0]) & 0xFF]).decode("cp1252", "replace"), text)
    return text, [f"It is UTF-8 but for {broken} characters, which were read as cp1252."]


def _detected(data: bytes) -> tuple[str, list[str]]:
    import chardet

    # chardet weighs only the start of its input, so skip a long run of ASCII, in whole UTF-32 characters.
    first = re.search(rb"[\x80-\xff]", data)
    sample = data[first.start() // 256 * 256 if first else 0 :].removesuffix(b"\x1a")  # DOS's end of file
    guesses = chardet.detect_all(sample, True, include_encodings=_ENCODINGS.split(), prefer_superset=True)
    encoding = max(guesses, key=lambda g: g["confidence"] + _PRIORS.get(g["encoding"] or "", 0))["encoding"]
    if encoding is None or _is_binary(text := data.decode(encoding, "replace")):
        raise InputError(_NOT_TEXT)
    if not (name := codecs.lookup(encoding).name).startswith("utf"):
        return text, [f"It is not UTF-8, and was read as {name}. If letters look wrong, save it as UTF-8."]
    broken = text.count("\ufffd")
    return text, [f"{broken} damaged characters were replaced with \ufffd."] if broken else []


def _is_binary(text: str) -> bool:
    sample = text[:65_536]
    return len(_CONTROLS.findall(sample)) > max(2, len(sample) // 50)
