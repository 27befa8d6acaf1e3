"""A reading, made ready to be embedded and stored."""

import json
from dataclasses import replace

from bookwheel.ingest.chunking import chunk
from bookwheel.ingest.readers.reading import Reading
from bookwheel.models.interfaces import CheckedEmbedder
from bookwheel.storage.interface import NewDocument, Origin
from bookwheel.text.languages import detect_language

# Documents made by another version are read again at the next ingest. Raise it when readers or chunks change.
VERSION = 1
PASSAGE_TOKENS = 200


def prepare(
    name: str,
    reading: Reading,
    origin: Origin,
    embedder: CheckedEmbedder,
    *,
    source: str | None = None,
    budget: int = PASSAGE_TOKENS,
) -> NewDocument:
    passages = chunk(reading.text, reading.blocks, budget, embedder.count_tokens)
    title = origin.options.get("title", "")
    return NewDocument(
        name=name,
        title=title,
        source=source,
        language=origin.options.get("language") or detect_language(f"{title}\n{reading.text}"),
        attributes=origin.options.get("attributes", {}),
        origin=replace(origin, warnings=reading.warnings or ([] if passages else ["It has no text."])),
        text=reading.text,
        blocks=reading.blocks,
        passages=passages,
    )


def same_making(old: Origin, new: Origin) -> bool:
    """Whether the same content would be made into the same document."""
    # As JSON, because True == 1 in Python and they are different attributes.
    options = [json.dumps(origin.options, sort_keys=True) for origin in (old, new)]
    return old.version == new.version and options[0] == options[1]
