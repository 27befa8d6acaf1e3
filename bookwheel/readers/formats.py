"""Which format a file has. Its content counts for more than its name."""

import re
from pathlib import PurePath

from bookwheel.errors import InputError, UnsupportedError
from bookwheel.text.decoding import decode

HEAD = 16_384  # bytes that are enough to tell

_SIGNATURES = {
    "pdf": rb"\s{0,64}(?:\xef\xbb\xbf)?%PDF-\d",
    "office": rb"PK\x03\x04|\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1|(?:\xef\xbb\xbf)?\{\\rtf",
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0\0\0",
}
# By the name of FFmpeg's reader for it.
SOUND_SIGNATURES = {
    "mp3": rb"ID3[\x02-\x04]\0|\xff[\xfb\xfa\xf3\xf2\xe3]",
    "aac": rb"\xff[\xf1\xf9]",
    "wav": rb"RIFF....WAVE",
    "aiff": rb"FORM....AIF",
    "flac": rb"fLaC[\0\x80]",
    "ogg": rb"OggS\0",
    "mov": rb"\0...ftyp(?!hei|mif|avi)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "asf": rb"\x30\x26\xb2\x75",
}
_SUFFIXES = {
    "markdown": "md markdown mdown mdx rmd qmd",
    "html": "html htm xhtml",
    "delimited": "csv tsv tab",
    "json": "json jsonl ndjson geojson ipynb",
    "email": "eml mbox mht mhtml",
    "code": "py pyi js jsx mjs cjs ts tsx java kt scala cs go rs c h cc cpp hpp cxx m swift rb php pl lua "
    "r sh bash zsh ps1 sql dart ex exs jl css vue",
    "text": "txt text log rst",
    "binary": "pdf doc docx xls xlsx ppt pptx odt ods odp epub rtf png jpg jpeg gif tif tiff webp mp3 wav",
}
_BY_SUFFIX = {f".{suffix}": kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_HTML = re.compile(
    r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.{0,500}?-->\s*)?<(?:!doctype html|html|table)\b", re.I | re.S
)
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_EMAIL_FIELD = re.compile(r"^(from|to|subject|date|received|message-id|mime-version): ", re.I | re.M)
_MARKDOWN = re.compile(r"^#{1,6} \S.*\n\n|^```|^\|? *:?-{3,}:? *\|", re.M)
# A key that stands among other text is masked later.
_ONLY_A_PRIVATE_KEY = re.compile(
    r"\s*+-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s++[A-Za-z0-9+/=]++(?![^\n]))*+"
    r"\s*+(?:-----END [A-Z ]*-----\s*)?"
)


def detect(name: str, head: bytes) -> str:
    """The name of the reader for a file that starts with `head`."""
    claimed = _BY_SUFFIX.get(PurePath(name).suffix.lower())
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    if sound_format(head):
        return "audio"
    if claimed == "binary" and b"%PDF-" in head[:1024]:  # after a header that some server put in front
        return "pdf"
    if claimed == "binary" and not head.strip():
        raise InputError("It is empty. Export or download it again.")
    try:
        text, _ = decode(head)
    except InputError:
        if claimed not in (None, "binary"):
            raise
        advice = "Save it again in a format that it reads, or exclude it."
        if claimed:
            raise InputError(f"It is damaged. {advice}") from None
        raise UnsupportedError(f"Bookwheel cannot read this kind of file. {advice}") from None
    if _ONLY_A_PRIVATE_KEY.fullmatch(text):
        raise InputError("It is a private key, which does not belong in a search index. Exclude it.")
    return _text_kind(text, claimed)


def sound_format(head: bytes) -> str | None:
    return next((name for name, mark in SOUND_SIGNATURES.items() if re.match(mark, head, re.DOTALL)), None)


def _text_kind(text: str, claimed: str | None) -> str:
    from bookwheel.readers.delimited import is_delimited

    if claimed in ("markdown", "code", "email"):
        return claimed
    if _HTML.match(text):
        return "html"
    if claimed in ("html", "delimited", "json"):
        return claimed
    fields = {field.lower() for field in _EMAIL_FIELD.findall(text.partition("\n\n")[0])}
    if (
        len(fields) >= 3
        and fields & {"received", "message-id", "mime-version"}
        and re.match(r"[\w-]+: |From ", text)
    ):
        return "email"
    if _JSON.match(text):
        return "json"
    if is_delimited(text):
        return "delimited"
    if text.startswith("#!"):
        return "code"
    return "markdown" if _MARKDOWN.search(text) else "text"
