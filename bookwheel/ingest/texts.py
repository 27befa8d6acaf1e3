"""Adding texts that a program hands over."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress

from bookwheel.errors import InputError
from bookwheel.filters import check_attributes
from bookwheel.ingest.pipeline import VERSION, same_options
from bookwheel.ingest.writer import Writer
from bookwheel.readers import MAX_TEXT_LENGTH
from bookwheel.readers.reading import Reading
from bookwheel.records import Document, Origin, Report, check_name
from bookwheel.text.languages import check_language
from bookwheel.text.normalise import storable

MAX_TITLE_LENGTH = 4096


def add_texts(writer: Writer, documents: Sequence[Document]) -> Report:
    for document in documents:  # first, so that a refusal changes nothing
        with suppress(InputError):  # which is reported below
            name = check_name("A document's name", document.name)
            writer.table.require_passing(name, check_attributes(document.attributes or {}))
    writer.total = len(documents)
    seen: set[str] = set()
    for document in documents:
        try:
            name = check_name("A document's name", document.name)
            if name in seen:  # the earlier one must be stored, to be compared with and replaced
                writer.flush()
            seen.add(name)
            _add(writer, name, document)
        except InputError as error:
            writer.fail(storable(str(document.name))[:200], error)
    return writer.finish()


def _add(writer: Writer, name: str, document: Document) -> None:
    text, origin = check_document(document)
    named = writer.table.named(name)
    found = [old for old in named if old.is_added_text]
    if named and not found:
        raise InputError(
            "A document of this name was ingested from a file. Remove that, or use another name."
        )
    if (
        found
        and found[0].origin.digest == origin.digest
        and found[0].origin.version == VERSION
        and same_options(found[0].origin.options, origin.options)
        and not writer.must_embed(found[0].info.id)
    ):
        writer.skip(name, found[0].origin)
        return

    from bookwheel.readers.markdown import markdown_blocks

    writer.submit(writer.pipeline.chunk(name, Reading(text, markdown_blocks(text)), origin))


def check_documents(documents: Iterable[Document]) -> list[Document]:
    listed = list(documents) if isinstance(documents, Iterable) else [None]
    checked = [document for document in listed if isinstance(document, Document)]
    if len(checked) < len(listed):
        raise InputError('add takes a list of documents: [Document(name="...", text="...")].')
    return checked


def check_document(document: Document) -> tuple[str, Origin]:
    if not isinstance(document.text, str) or len(document.text) > MAX_TEXT_LENGTH:
        raise InputError(f"Its text must be a string of at most {MAX_TEXT_LENGTH:,} characters.")
    if not isinstance(document.title, str) or len(document.title) > MAX_TITLE_LENGTH:
        raise InputError(f"Its title must be a string of at most {MAX_TITLE_LENGTH:,} characters.")
    text = storable(document.text if document.text.strip() else document.title or document.text)
    options = {
        "title": storable(document.title),
        "attributes": check_attributes(document.attributes or {}),
        "language": check_language(document.language),
    }
    given = {option: value for option, value in options.items() if value}
    data = text.encode()
    return text, Origin(hashlib.sha256(data).hexdigest(), VERSION, given, size=len(data))
