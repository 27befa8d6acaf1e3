"""Bytes to blocks. Each reader is imported when its format is first met."""

from pathlib import PurePath

from bookwheel.errors import InputError
from bookwheel.ingest.readers.reading import Reading

_MARKDOWN = {".md", ".markdown", ".mdown", ".mdx"}
_TEXT = {"", ".txt", ".text", ".log", ".rst"}
SIGNATURE_LENGTH = 8


def check_readable(name: str, first_bytes: bytes) -> None:
    """Refuse a file before the whole of it has been read."""
    suffix = PurePath(name).suffix.lower()
    if suffix not in _MARKDOWN | _TEXT | {".pdf"} and not _is_pdf(first_bytes):
        raise InputError(f"Bookwheel cannot read {suffix} files. Save it as text, Markdown or PDF.")


def read(name: str, data: bytes, password: str | None) -> Reading:
    suffix = PurePath(name).suffix.lower()
    if suffix == ".pdf" or _is_pdf(data):
        from bookwheel.ingest.readers.pdf import read_pdf

        return read_pdf(data, password)

    from bookwheel.ingest.readers.decoding import decode
    from bookwheel.ingest.readers.markdown import markdown_blocks
    from bookwheel.ingest.readers.reading import paragraphs

    text, warnings = decode(data)
    return Reading(text, markdown_blocks(text) if suffix in _MARKDOWN else paragraphs(text), warnings)


def _is_pdf(data: bytes) -> bool:
    return data.startswith(b"%PDF-")
