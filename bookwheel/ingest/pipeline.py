"""The one write path: read, chunk, embed, store.

`ReaderPool.read` turns bytes into a reading. `Pipeline` chunks and embeds it. The caller then stores the
document in the transaction that it needs: a sync's, a job's, a re-indexing's or a memory's.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any, Self

import numpy as np

from bookwheel.errors import ModelError
from bookwheel.ingest import chunking
from bookwheel.ingest.anchors import with_anchors
from bookwheel.ingest.foreign import foreign_warning, is_foreign
from bookwheel.ingest.lines import with_lines
from bookwheel.ingest.secrets import mask_secrets
from bookwheel.models.cache import ModelCache, reads_only_english
from bookwheel.models.interfaces import CheckedEmbedder
from bookwheel.readers.formats import claimed_kind
from bookwheel.readers.reading import Reading, paragraphs
from bookwheel.records import Chunking, NewDocument, Origin, Passage, StoreRecord, Vectors
from bookwheel.storage import Storage
from bookwheel.text.context import context_line, with_context
from bookwheel.text.languages import detect_language
from bookwheel.text.links import as_link

# Documents made by another version are read again at the next ingest. Raise it when readers or chunks change.
VERSION = 2
_READY_MADE_BYTES, _ONE_MEMORY_BYTES = 2500, 600  # the first is about 512 tokens
_PASSAGES_AT_ONCE = 256
_NO_TEXT = "It has no text."
_PENDING = np.empty((0, 0), np.float32)

Text = tuple[str, str]  # a passage's context line, and its own text
Embedded = tuple[bytes, Vectors]  # the digest of a text, and a row for each of its windows


@dataclass(frozen=True)
class Pipeline:
    store: StoreRecord
    embedder: CheckedEmbedder
    # Gives the vectors that this embedder has made before, by the digests of their texts.
    reusable: Callable[[Collection[bytes]], dict[bytes, Vectors]] = field(default=lambda digests: {})

    @classmethod
    def of(cls, storage: Storage, models: ModelCache, store: StoreRecord) -> Self:
        return cls(store, models.embedder(store), partial(storage.vectors(store.id).known, store))

    def chunk(self, name: str, reading: Reading, origin: Origin, source: str | None = None) -> NewDocument:
        """A document with its secrets masked, and with passages but no vectors."""
        reading = replace(reading, title=origin.options.get("title") or reading.title)
        origin = replace(origin, canonical=as_link(reading.canonical))
        if self.store.kind == "documents":
            reading = mask_secrets(name, reading)
        if origin.options.get("title"):  # the options are stored too, so they get the masked one
            origin = replace(origin, options=origin.options | {"title": reading.title})
        document = NewDocument(
            name=name,
            title=reading.title,
            source=source,
            language=origin.options.get("language") or detect_language(f"{reading.title}\n{reading.text}"),
            attributes=reading.attributes | origin.options.get("attributes", {}),
            origin=replace(origin, warnings=reading.warnings, unread=reading.unread),
            text=reading.text,
            blocks=reading.blocks,
        )
        return self.rechunk(document)

    def rechunk(self, document: NewDocument) -> NewDocument:
        """With passages of this store's size, and the warnings that depend on those and on its model."""
        is_empty_note = _is_empty_note(document)
        if is_empty_note:  # a link in a vault makes one, and its name is all that it says
            name = PurePosixPath(document.name).stem
            document = replace(document, text=name, blocks=paragraphs(name))
        passages, origin = with_lines(self._passages(document), document.name, document.text), document.origin
        passages = with_anchors(passages, document.name, document.blocks)
        warnings = [warning for warning in origin.warnings if warning not in (foreign_warning(), _NO_TEXT)]
        if is_empty_note or not (passages or origin.unread):
            warnings.append(_NO_TEXT)
        if self.store.kind == "documents" and reads_only_english(self.store) and is_foreign(document):
            warnings.append(foreign_warning())
        return replace(document, passages=passages, vectors=[], origin=replace(origin, warnings=warnings))

    def embed(
        self,
        documents: Sequence[NewDocument],
        before_batch: Callable[[str, float], object] = lambda name, share: None,
        *,
        wait: bool = True,
    ) -> list[NewDocument]:
        """Give vectors to the documents that have none. Without `wait`, new texts are left pending.

        `before_batch` gets a document's name and the share that is done, and may raise to stop.
        """
        texts = [[] if document.vectors else _texts(document) for document in documents]
        names = {text: document.name for document, own in zip(documents, texts, strict=True) for text in own}
        distinct = list(names)
        vectors: dict[Text, Embedded] = {}
        for start in range(0, len(distinct), _PASSAGES_AT_ONCE):
            before_batch(names[distinct[start]], start / len(distinct))
            vectors |= self.vectors(distinct[start : start + _PASSAGES_AT_ONCE], wait=wait)
        return [
            replace(document, vectors=document.vectors or [vectors[text] for text in own])
            for document, own in zip(documents, texts, strict=True)
        ]

    def vectors(self, texts: Collection[Text], *, wait: bool = True) -> dict[Text, Embedded]:
        """The model is given only the texts that the store has not embedded before."""
        digests = {text: _digest(text) for text in texts}
        known = self.reusable(digests.values())
        if wait and (new := {digest: text for text, digest in digests.items() if digest not in known}):
            known |= zip(new, self._embedded([self._windows(*text) for text in new.values()]), strict=True)
        return {text: (digest, known.get(digest, _PENDING)) for text, digest in digests.items()}

    def _passages(self, document: NewDocument) -> list[Passage]:
        """A short text that a program handed over is taken to be a passage already, unless a size was set."""
        size = Chunking(*document.origin.options.get("chunking", ())).or_else(self.store.chunking)
        is_handed_over = not (document.source or document.origin.is_upload)
        most = _READY_MADE_BYTES if self.store.kind == "documents" else _ONE_MEMORY_BYTES
        if is_handed_over and size == Chunking() and len(document.text.encode()) <= most:
            return chunking.whole_sections(document.text, document.blocks)
        return chunking.chunk(
            document.text, document.blocks, size.tokens, self.embedder.count_tokens, size.overlap
        )

    def _windows(self, context: str, text: str) -> list[str]:
        """What is embedded for a passage: all of it, each piece with its context, in the model's length."""
        count, limit = self.embedder.count_tokens, self.embedder.max_tokens
        whole = with_context(context, text)
        if count(whole) <= limit:
            return [whole]
        room = limit - count(context) - 2
        if room < limit // 2:  # too long to repeat in every window
            return chunking.windows(whole, limit, count)
        pieces = (with_context(context, piece) for piece in chunking.windows(text, room, count))
        return [window for piece in pieces for window in chunking.windows(piece, limit, count)]

    def _embedded(self, passages: list[list[str]]) -> list[Vectors]:
        rows = self.embedder.embed_documents([window for windows in passages for window in windows])
        if rows.shape[1] != len(self.store.embedder.probe):
            raise ModelError(f"The embedder {self.embedder.name} has changed the length of its vectors.")
        return np.split(rows, np.cumsum(list(map(len, passages)))[:-1])


def _is_empty_note(document: NewDocument) -> bool:
    """A Markdown file of a folder. Once it is stored its text is its name, and its warning tells."""
    is_empty = not document.text.strip() or _NO_TEXT in document.origin.warnings
    is_in_folder = bool(document.source) and "/" in document.name
    return is_empty and is_in_folder and claimed_kind(document.name) == "markdown"


def _texts(document: NewDocument) -> list[Text]:
    return [(context_line(document.name, document.title, p.headings), p.text) for p in document.passages]


def _digest(text: Text) -> bytes:
    return hashlib.blake2b(with_context(*text).encode(), digest_size=16).digest()


def same_options(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Compared as JSON, because True == 1 in Python and they are different attributes."""
    return json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)
