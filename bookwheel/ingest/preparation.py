"""A reading, made ready to be embedded and stored."""

import json
from dataclasses import replace
from typing import Any

from bookwheel.ingest.chunking import chunk, whole_sections
from bookwheel.ingest.readers.reading import Reading
from bookwheel.models.interfaces import CheckedEmbedder
from bookwheel.records import Chunking
from bookwheel.storage.interface import NewDocument, Origin
from bookwheel.text.languages import detect_language

# Documents made by another version are read again at the next ingest. Raise it when readers or chunks change.
VERSION = 1


def prepare(
    name: str,
    reading: Reading,
    origin: Origin,
    embedder: CheckedEmbedder,
    *,
    source: str | None = None,
    is_ready_made: bool = False,
    chunking: Chunking = Chunking(),  # noqa: B008
) -> NewDocument:
    if is_ready_made:
        passages = whole_sections(reading.text, reading.blocks)
    else:
        passages = chunk(
            reading.text, reading.blocks, chunking.tokens, embedder.count_tokens, chunking.overlap
        )
    title = origin.options.get("title") or reading.title
    is_blank = not passages and not reading.unread
    return NewDocument(
        name=name,
        title=title,
        source=source,
        language=origin.options.get("language") or detect_language(f"{title}\n{reading.text}"),
        attributes=reading.attributes | origin.options.get("attributes", {}),
        origin=replace(
            origin, warnings=reading.warnings + ["It has no text."] * is_blank, unread=reading.unread
        ),
        text=reading.text,
        blocks=reading.blocks,
        passages=passages,
    )


def same_options(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Compared as JSON, because True == 1 in Python and they are different attributes."""
    return json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)
