"""Giving a store's documents new passages and vectors, from the text that it holds."""

from dataclasses import replace

from bookwheel.errors import StorageError, StoreGoneError
from bookwheel.ingest.embedding import Embedding, embed
from bookwheel.ingest.foreign import foreign_warning, with_language_warning
from bookwheel.ingest.preparation import passages_of
from bookwheel.models.identity import difference
from bookwheel.models.interfaces import CheckedEmbedder
from bookwheel.models.shelf import PRESETS, Shelf
from bookwheel.records import Chunking, Progress, StoreRecord
from bookwheel.settings import require_choice
from bookwheel.storage.interface import NewDocument, Storage

_PASSAGES_AT_ONCE = 256  # a few seconds' work, which is all that an interrupt loses


def reindex(
    storage: Storage,
    shelf: Shelf,
    store: StoreRecord,
    preset: str | None,
    chunking: Chunking | None,
    progress: Progress | None,
) -> bool:
    """False if the store is as asked already. The embedder is the chosen one, or else the preset's."""
    if preset is not None:
        require_choice("The preset", preset, tuple(PRESETS))
    keeps_model = preset is None and not shelf.has_chosen_embedder
    identity = store.embedder if keeps_model else shelf.identity_for_new_store(preset or store.preset)
    preset, chunking = preset or store.preset, chunking or store.chunking
    is_same_model = keeps_model or not difference(
        shelf.embedder(replace(store, embedder=identity)), store.embedder
    )
    if is_same_model and (preset, chunking) == (store.preset, store.chunking):
        return False
    successor = storage.reindexing.successor(store, preset, identity, chunking)
    embedder, goal = shelf.embedder(successor), replace(successor, kind=store.kind)
    done, is_indexed = 0, False
    try:
        while True:
            documents, waiting = storage.reindexing.waiting(store, successor, _PASSAGES_AT_ONCE)
            if progress:
                progress(done, done + waiting, next((document.name for document in documents.values()), ""))
            if documents:
                new = remade(list(documents.values()), goal, embedder, keep_vectors=is_same_model)
                storage.reindexing.copy(successor, dict(zip(documents, new, strict=True)))
                done += len(documents)
            elif not is_indexed:  # only once: the last round must be quick, to fit between others' writes
                storage.settle(successor.id)
                is_indexed = True
            elif storage.reindexing.switch(store, successor):
                return True
    except StoreGoneError as error:
        raise StorageError(
            f"Another process has deleted or re-indexed {store.name!r}, or given up its re-indexing."
        ) from error


def remade(
    documents: list[NewDocument], store: StoreRecord, embedder: CheckedEmbedder, *, keep_vectors: bool = False
) -> list[NewDocument]:
    plans = []
    for old in documents:
        warnings = [warning for warning in old.origin.warnings if warning != foreign_warning()]
        new = replace(old, origin=replace(old.origin, warnings=warnings))
        new = replace(new, passages=passages_of(new, store, embedder))
        new = with_language_warning(new, store) if store.kind == "documents" else new
        plans.append(Embedding.plan(new, dict(old.vectors) if keep_vectors else {}, embedder))
    list(embed(plans, embedder, store))
    return [plan.finished() for plan in plans]
