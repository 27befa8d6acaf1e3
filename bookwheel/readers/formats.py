"""The table of formats, and which of them a file has. A file's content counts for more than its name."""

import io
import re
import zipfile
from pathlib import PurePath
from typing import NamedTuple

from bookwheel.errors import InputError, UnsupportedError
from bookwheel.text.decoding import decode

HEAD = 16_384  # bytes at the start of a file that are enough to tell its format

_IMAGE_SIGNATURE = rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0\0\0"
_COMPOUND_FILE_SIGNATURE = rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_CODE_SUFFIXES = """py pyi js jsx mjs cjs ts tsx java kt scala cs go rs c h cc cpp hpp cxx m swift rb php
    pl lua r sh bash zsh ps1 sql dart ex exs jl css vue"""
# By the name of FFmpeg's demuxer.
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


class Format(NamedTuple):
    module: str  # in this package, with a function `read(file)`; imported when the format is first met
    suffixes: str
    signature: bytes = b""  # a pattern for the first bytes of a binary format; a text format has none
    may_be_empty: bool = False  # if not, a file in which no text is found is reported


FORMATS = {
    "pdf": Format("pdf", "pdf", rb"\s{0,64}(?:\xef\xbb\xbf)?%PDF-\d"),
    "office": Format("office", "docx xlsx pptx odt ods odp epub", rb"PK\x03\x04"),
    "old office": Format("office", "doc xls ppt", _COMPOUND_FILE_SIGNATURE),
    # These two start as the two above do, so only `format_of` tells them apart.
    "archive": Format("archive", "zip", rb"PK\x03\x04|PK\x05\x06"),
    "outlook": Format("outlook", "msg", _COMPOUND_FILE_SIGNATURE),
    "rtf": Format("office", "rtf", rb"(?:\xef\xbb\xbf)?\{\\rtf"),
    "image": Format("ocr", "png jpg jpeg gif tif tiff webp", _IMAGE_SIGNATURE),
    "audio": Format("audio", "mp3 wav", b"|".join(SOUND_SIGNATURES.values())),
    "html": Format("webpage", "html htm xhtml xht"),
    "email": Format("mail", "eml mbox mht mhtml"),
    "markdown": Format("markdown", "md markdown mdown mdx rmd qmd", may_be_empty=True),
    "delimited": Format("delimited", "csv tsv tab", may_be_empty=True),
    "json": Format("json_records", "json jsonl ndjson geojson ipynb excalidraw", may_be_empty=True),
    "code": Format("source_code", _CODE_SUFFIXES, may_be_empty=True),
    "rst": Format("restructured_text", "rst rest", may_be_empty=True),
    "asciidoc": Format("asciidoc", "adoc asciidoc", may_be_empty=True),
    "subtitles": Format("subtitles", "vtt srt", may_be_empty=True),
    "drawing": Format("drawings", "svg drawio", may_be_empty=True),
    "text": Format("plain", "txt text log", may_be_empty=True),
}
_BY_SUFFIX = {f".{suffix}": kind for kind, entry in FORMATS.items() for suffix in entry.suffixes.split()}
_HTML = re.compile(
    r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.{0,500}?-->\s*)?<(?:!doctype html|html|table)\b", re.I | re.S
)
_SUBTITLES = re.compile(r"\s*(?:WEBVTT\b|\d+[ \t]*\n[\d:,.]+ *--> *\d)")
_DRAWING = re.compile(r"\s*(?:<[?!][^>]*>\s*){0,5}<(?:svg|mxfile|mxGraphModel)\b")
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype", "META-INF/container.xml"}
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_EMAIL_FIELD = re.compile(r"^(from|to|subject|date|received|message-id|mime-version): ", re.I | re.M)
_MARKDOWN = re.compile(r"^#{1,6} \S.*\n\n|^```|^\|? *:?-{3,}:? *\|", re.M)
# A key that stands among other text is masked later.
_ONLY_A_PRIVATE_KEY = re.compile(
    r"\s*+-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s++[A-Za-z0-9+/=]++(?![^\n]))*+"
    r"\s*+(?:-----END [A-Z ]*-----\s*)?"
)


def format_of(name: str, data: bytes) -> Format:
    """As `detect`, but with the whole file, whose list of parts may stand at its end."""
    kind, suffix = detect(name, data[:HEAD]), PurePath(name).suffix.lower()
    # Under another suffix, a zip file is some program's own format, such as a .jar.
    if kind == "office" and suffix in (".zip", "") and not _is_zipped_document(data):
        kind = "archive"
    elif kind == "old office" and _is_outlook_message(data, suffix):
        kind = "outlook"
    return FORMATS[kind]


def _is_zipped_document(data: bytes) -> bool:
    try:
        return not _DOCUMENT_PARTS.isdisjoint(zipfile.ZipFile(io.BytesIO(data)).namelist())
    except zipfile.BadZipFile:
        return False


def _is_outlook_message(data: bytes, suffix: str) -> bool:
    import olefile

    try:
        return bool(olefile.OleFileIO(io.BytesIO(data)).exists("__properties_version1.0"))
    except (OSError, ValueError):
        return suffix == ".msg"


def claimed_kind(name: str) -> str | None:
    """The key in `FORMATS` that a file's suffix stands for."""
    return _BY_SUFFIX.get(PurePath(name).suffix.lower())


def detect(name: str, head: bytes) -> str:
    """The key in `FORMATS` for a file that starts with `head`."""
    claimed = claimed_kind(name)
    claims_binary = claimed is not None and bool(FORMATS[claimed].signature)
    for kind, entry in FORMATS.items():
        if entry.signature and re.match(entry.signature, head, re.DOTALL):
            return kind
    if claims_binary and b"%PDF-" in head[:1024]:  # after a header that some server put in front
        return "pdf"
    if claims_binary and not head.strip():
        raise InputError("It is empty. Export or download it again.")
    try:
        text, _ = decode(head)
    except InputError:
        if claimed and not claims_binary:
            raise
        advice = "Save it again in a format that it reads, or exclude it."
        if claimed:
            raise InputError(f"It is damaged. {advice}") from None
        raise UnsupportedError(f"Bookwheel cannot read this kind of file. {advice}") from None
    if _ONLY_A_PRIVATE_KEY.fullmatch(text):
        raise InputError("It is a private key, which does not belong in a search index. Exclude it.")
    return _text_kind(text, claimed)


def _text_kind(text: str, claimed: str | None) -> str:
    if claimed in ("markdown", "code", "email", "rst", "asciidoc"):
        return claimed
    if _SUBTITLES.match(text):
        return "subtitles"
    if _DRAWING.match(text) and claimed != "html":
        return "drawing"
    if _HTML.match(text):
        return "html"
    return claimed if claimed in ("html", "delimited", "json", "drawing") else _guessed_kind(text)


def _guessed_kind(text: str) -> str:
    from bookwheel.readers.delimited import is_delimited

    fields = {field.lower() for field in _EMAIL_FIELD.findall(text.partition("\n\n")[0])}
    has_mail_fields = len(fields) >= 3 and fields & {"received", "message-id", "mime-version"}
    if has_mail_fields and re.match(r"[\w-]+: |From ", text):
        return "email"
    if _JSON.match(text):
        return "json"
    if is_delimited(text):
        return "delimited"
    if text.startswith("#!"):
        return "code"
    return "markdown" if _MARKDOWN.search(text) else "text"
