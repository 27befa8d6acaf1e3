"""The very bytes that a document was made from, for pictures of its pages."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from bookwheel.errors import InputError, NotFoundError, UnsupportedError
from bookwheel.readers.reading import File
from bookwheel.records import StoredDocument
from bookwheel.storage.catalogue.documents import DocumentReader
from bookwheel.storage.catalogue.files import FileTable

_LARGEST = 128 * 2**20  # bytes; each request holds the whole file in memory
_LONGEST_QUOTATION = 20_000


def original(
    reader: DocumentReader, files: FileTable, document: str, span: tuple[int, int]
) -> tuple[File, str]:
    """The file that a document was made from, and that span of its text."""
    if not (found := [each for each in reader.find(document) if each.info.id == document]):
        raise NotFoundError(
            f"The store has no indexed file {document[:80]!r}. List its files to see their ids."
        )
    if found[0].is_added_text:
        raise UnsupportedError("Only the pages of a PDF, and pictures, can be shown. Read its text instead.")
    if found[0].origin.size > _LARGEST:
        raise InputError(f"Pages are shown for files of up to {_LARGEST >> 20} MB. Get its content instead.")
    quotation = reader.text(document)[slice(*span)][:_LONGEST_QUOTATION] if span[0] < span[1] else ""
    return File(found[0].info.name, _bytes(files, found[0]), os.environ.get("BOOKWHEEL_PASSWORD")), quotation


def _bytes(files: FileTable, document: StoredDocument) -> bytes:
    """A synced file counts only while its digest is the same, so nothing is shown that was not ingested."""
    origin = document.origin
    if origin.is_upload:
        with files.open(document.info.id) as content:
            return content.read()
    with suppress(OSError):
        if (path := Path(document.info.source or "")).is_file() and path.stat().st_size == origin.size:
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() == origin.digest:
                return data
    raise InputError("This server does not have the file as it was indexed. Get its content instead.")
