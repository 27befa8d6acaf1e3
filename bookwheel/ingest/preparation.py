"""A reading, made ready to be embedded and stored."""

import json
from dataclasses import replace
from typing import Any

from bookwheel.ingest.chunking import chunk, whole_sections
from bookwheel.ingest.secrets import mask_secrets
from bookwheel.models.interfaces import CheckedEmbedder
from bookwheel.readers.reading import Reading
from bookwheel.records import Chunking, Passage, StoreRecord
from bookwheel.storage.interface import NewDocument, Origin
from bookwheel.text.languages import detect_language

# Documents made by another version are read again at the next ingest. Raise it when readers or chunks change.
VERSION = 2
_READY_MADE_BYTES, _ONE_MEMORY_BYTES = 2500, 600  # the first is about 512 tokens


def prepare(
    name: str,
    reading: Reading,
    origin: Origin,
    store: StoreRecord,
    embedder: CheckedEmbedder,
    source: str | None = None,
) -> NewDocument:
    reading = replace(reading, title=origin.options.get("title") or reading.title)
    if store.kind == "documents":
        reading = mask_secrets(name, reading)
    title = reading.title
    if origin.options.get("title"):  # the options are stored too
        origin = replace(origin, options=origin.options | {"title": title})
    document = NewDocument(
        name=name,
        title=title,
        source=source,
        language=origin.options.get("language") or detect_language(f"{title}\n{reading.text}"),
        attributes=reading.attributes | origin.options.get("attributes", {}),
        origin=origin,
        text=reading.text,
        blocks=reading.blocks,
        passages=[],
    )
    passages = passages_of(document, store, embedder)
    warnings = reading.warnings + ["It has no text."] * (not passages and not reading.unread)
    return replace(
        document, passages=passages, origin=replace(origin, warnings=warnings, unread=reading.unread)
    )


def passages_of(document: NewDocument, store: StoreRecord, embedder: CheckedEmbedder) -> list[Passage]:
    """A short text that a program handed over is taken to be a passage already, unless a size was set."""
    chunking = Chunking(*document.origin.options.get("chunking", ())).or_else(store.chunking)
    is_handed_over = not (document.source or document.origin.is_upload)
    most = _READY_MADE_BYTES if store.kind == "documents" else _ONE_MEMORY_BYTES
    if is_handed_over and chunking == Chunking() and len(document.text.encode()) <= most:
        return whole_sections(document.text, document.blocks)
    return chunk(document.text, document.blocks, chunking.tokens, embedder.count_tokens, chunking.overlap)


def same_options(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Compared as JSON, because True == 1 in Python and they are different attributes."""
    return json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)
