"""Giving documents their vectors, and reusing those that an earlier version had."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bookwheel.errors import ModelError
from bookwheel.ingest.chunking import windows
from bookwheel.models.interfaces import CheckedEmbedder, Vectors
from bookwheel.records import Passage, StoreRecord
from bookwheel.storage.interface import NewDocument
from bookwheel.text.context import context_line, with_context

_PASSAGES_AT_ONCE = 256


@dataclass
class Embedding:
    document: NewDocument
    digests: list[bytes]  # one for each passage
    vectors: dict[bytes, Vectors]
    missing: dict[bytes, list[str]]  # the windows that are still to be embedded

    @classmethod
    def plan(
        cls, document: NewDocument, known: dict[bytes, Vectors], embedder: CheckedEmbedder
    ) -> "Embedding":
        planned = cls(document, [], known, {})
        for passage in document.passages:
            texts = _windows(document, passage, embedder)
            digest = hashlib.blake2b("\0".join(texts).encode(), digest_size=16).digest()
            planned.digests.append(digest)
            if digest not in known:
                planned.missing[digest] = texts
        return planned

    def finished(self) -> NewDocument:
        return replace(self.document, vectors=[(digest, self.vectors[digest]) for digest in self.digests])


def embed(
    plans: Sequence[Embedding], embedder: CheckedEmbedder, store: StoreRecord
) -> Iterator[tuple[str, float]]:
    """Before each call of the model, it yields the document's name and the share that is done."""
    wanted = [(plan, digest) for plan in plans for digest in plan.missing if digest not in plan.vectors]
    for start in range(0, len(wanted), _PASSAGES_AT_ONCE):
        yield wanted[start][0].document.name, start / len(wanted)
        batch = wanted[start : start + _PASSAGES_AT_ONCE]
        rows = embedder.embed_documents([text for plan, digest in batch for text in plan.missing[digest]])
        if rows.shape[1] != len(store.embedder.probe):
            raise ModelError(f"The embedder {embedder.name} has changed the length of its vectors.")
        ends = np.cumsum([len(plan.missing[digest]) for plan, digest in batch])
        for (plan, digest), vectors in zip(batch, np.split(rows, ends[:-1]), strict=True):
            plan.vectors[digest] = vectors


def _windows(document: NewDocument, passage: Passage, embedder: CheckedEmbedder) -> list[str]:
    """What is embedded for a passage: all of it, each piece with its context, in the model's length."""
    count, limit = embedder.count_tokens, embedder.max_tokens
    context = context_line(document.name, document.title, passage.headings)
    whole = with_context(context, passage.text)
    if count(whole) <= limit:
        return [whole]
    room = limit - count(context) - 2
    if room < limit // 2:  # too long to repeat in every window
        return windows(whole, limit, count)
    pieces = (with_context(context, piece) for piece in windows(passage.text, room, count))
    return [window for piece in pieces for window in windows(piece, limit, count)]
