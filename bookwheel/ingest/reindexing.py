"""Giving a store's documents new passages and vectors, from the text that it holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from bookwheel.errors import StorageError, StoreGoneError
from bookwheel.ingest.pipeline import Pipeline
from bookwheel.ingest.rereading import reread_uploads
from bookwheel.models.cache import ModelCache, check_preset
from bookwheel.models.identity import difference
from bookwheel.models.interfaces import CheckedEmbedder
from bookwheel.records import Chunking, Progress, StoreRecord
from bookwheel.storage import Storage

_PASSAGES_AT_ONCE = 256  # a few seconds' work, which is all that an interrupt loses


@dataclass(frozen=True)
class _Change:
    store: StoreRecord
    successor: StoreRecord
    embedder: CheckedEmbedder
    is_same_model: bool


def reindex(
    storage: Storage,
    models: ModelCache,
    stores: Sequence[StoreRecord],
    preset: str | None,
    chunking: Chunking | None,
    progress: Progress | None,
) -> bool:
    """All change at one moment, and then old uploads are read again. False if nothing was to do."""
    check_preset(preset)
    progress = progress or (lambda done, total, name: None)
    storage.stores.sweep()  # an earlier run may have been interrupted after its switch
    try:
        changes = [change for store in stores if (change := _begin(storage, models, store, preset, chunking))]
        if changes:
            _carry_out(storage, changes, progress)
        documents = [store for store in stores if store.kind == "documents"]
        reread = [reread_uploads(storage, models, store.id, progress) for store in documents]
    except StoreGoneError as error:
        raise StorageError(
            f"Another process has deleted or re-indexed {stores[0].name!r}, or given up its re-indexing."
        ) from error
    return bool(changes) or any(reread)


def _begin(
    storage: Storage, models: ModelCache, store: StoreRecord, preset: str | None, chunking: Chunking | None
) -> _Change | None:
    """The embedder is the chosen one, or else the preset's."""
    keeps_model = preset is None and not models.has_chosen_embedder
    identity = store.embedder if keeps_model else models.identity_for_new_store(preset or store.preset)
    preset, chunking = preset or store.preset, chunking or store.chunking
    goal = replace(store, embedder=identity)
    is_same_model = keeps_model or not difference(models.embedder(goal), store.embedder)
    if is_same_model and (preset, chunking) == (store.preset, store.chunking):
        return None
    embedder = models.embedder(goal)
    successor = storage.reindexing.successor(store, preset, identity, chunking)
    if difference(embedder, successor.embedder):  # it was begun with another model of this name
        storage.reindexing.abandon(store.id)
        successor = storage.reindexing.successor(store, preset, identity, chunking)
    return _Change(store, successor, embedder, is_same_model)


def _carry_out(storage: Storage, changes: list[_Change], progress: Progress) -> None:
    def catch_up(done: int) -> int:
        for change in changes:
            done = _copy_waiting(storage, change, progress, done)
        return done

    done = catch_up(0)
    for change in changes:  # only once: the last round must be quick, to fit between others' writes
        storage.indexes(change.successor.id).settle()
    while not storage.reindexing.switch([(change.store, change.successor) for change in changes]):
        done = catch_up(done)


def _copy_waiting(storage: Storage, change: _Change, progress: Progress, done: int) -> int:
    alike = change.store if change.is_same_model else change.successor
    reusable = partial(storage.vectors(alike.id).known, alike)
    pipeline = Pipeline(replace(change.successor, kind=change.store.kind), change.embedder, reusable)
    while True:
        documents, waiting = storage.reindexing.waiting(change.store, change.successor, _PASSAGES_AT_ONCE)
        progress(done, done + waiting, next((document.name for document in documents.values()), ""))
        if not documents:
            return done
        new = pipeline.embed(list(map(pipeline.rechunk, documents.values())))
        storage.reindexing.copy(change.successor, dict(zip(documents, new, strict=True)))
        done += len(documents)
