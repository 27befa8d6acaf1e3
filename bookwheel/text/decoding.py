"""Bytes to text, in whatever encoding they were saved."""

import codecs
import re
from contextlib import suppress

from bookwheel.errors import InputError
from bookwheel.text.languages import detect_language
from bookwheel.text.normalise import storable

_MARKS = {  # UTF-32 first, because its mark starts like that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x19\x1c-\x1f]")
_WORD_WITH_HIGH_BYTES = re.compile(rb"(?<![A-Za-z\x80-\xff])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*+")
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
_WESTERN_SIGNS = "€£¥©®™°§±×·½¼¾²³µ«»¡¿ºª„“”‘’–—•…´\u00a0\u00ad"
_CODE_PAGES = {"pl": "cp1250", "cs": "cp1250", "hu": "cp1250", "ro": "cp1250", "tr": "cp1254"}
_OTHER_ENCODINGS = """cp1251 cp932 gb18030 cp949 big5 euc_jp cp1253 cp1255 cp1256 cp874 koi8_r cp866 cp1250
    cp1252 mac_roman cp850"""
_SAMPLE = 65_536


def decode(data: bytes, declared: str | None = None) -> tuple[str, list[str]]:
    """The text with Unix line ends, and a warning if its encoding had to be guessed.

    `declared` is what the file says of itself. It is often wrong, so valid UTF-8 counts for more.
    """
    text, warnings = _decode(data, declared)
    sample = text[:_SAMPLE]
    if len(_CONTROLS.findall(sample)) > max(2, len(sample) // 50):
        raise _not_text()
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return storable(text.lstrip("\ufeff").removesuffix("\x1a")), warnings


def _decode(data: bytes, declared: str | None) -> tuple[str, list[str]]:
    unicode = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None) or _bare_utf16(
        data
    )
    declared = (declared or "").lower()
    declared = "cp1252" if declared in ("iso-8859-1", "latin1", "us-ascii") else declared  # as browsers do
    is_seven_bit = declared.startswith(("iso-2022", "utf-7"))  # which would pass for UTF-8
    usable = [declared] if declared and not declared.startswith(("utf-16", "utf-32")) else []
    for encoding in [unicode] if unicode else usable if is_seven_bit else ["utf-8", *usable]:
        with suppress(UnicodeError, LookupError):
            return data.decode(encoding), []
    patched = data.decode(unicode or "utf-8", errors="replace")
    broken = patched.count("\ufffd")
    if unicode:
        return patched, [f"{broken} damaged characters were replaced with \ufffd."]
    if len(patched) - len(patched.encode("ascii", "ignore")) >= 2 * broken:  # mostly UTF-8, with pasted bytes
        mixed = data.decode("utf-8", errors="surrogateescape")
        mended = _STRAY_BYTES.sub(
            lambda run: run[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace"), mixed
        )
        return mended, [f"It is UTF-8 but for {broken} characters, which were read as cp1252."]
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
    words = [found[0] for found, _ in zip(_WORD_WITH_HIGH_BYTES.finditer(data), range(2000), strict=False)]
    # Detectors mix up the Latin code pages in short files. Function words, mostly ASCII, tell them apart.
    latin = _CODE_PAGES.get(detect_language(data[:_SAMPLE].decode("cp1250", "replace")), "cp1252")
    for encoding in dict.fromkeys((latin, "cp1252", "cp1250", "mac_roman", "cp850")):
        if _reads_as_latin([word.decode(encoding, "replace") for word in words]):
            return encoding

    from charset_normalizer import from_bytes

    # Without the markup and figures around them, which would drown the evidence.
    best = from_bytes(
        b" ".join(words), cp_isolation=_OTHER_ENCODINGS.split(), steps=1, chunk_size=_SAMPLE
    ).best()
    if best := best or from_bytes(data).best():
        return best.encoding
    raise _not_text()


def _reads_as_latin(words: list[str]) -> bool:
    """In Latin script most accents stand among ASCII letters, in words of ordinary case."""

    def is_plausible(word: str) -> bool:
        bare = word.strip(_WESTERN_SIGNS)
        parts = re.split("[’´–—…·\u00a0\u00ad]+", bare)
        return not bare or all(
            p.isalpha() and (p[1:].lower() == p[1:] or p.upper() == p) and "ƒ" not in p for p in parts
        )

    plausible = [word for word in words if is_plausible(word)]
    all_accents = [
        word for word in plausible if sum(c.isalpha() for c in word) > 1 and not re.search("[A-Za-z]", word)
    ]
    return len(plausible) >= 0.9 * len(words) and len(all_accents) <= len(words) / 2


def _not_text() -> InputError:
    return InputError("It is binary data, or text in an unknown encoding. If it is text, save it as UTF-8.")
