"""Embedding the passages that were stored without vectors, a batch at a time."""

import logging
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from bookwheel import events
from bookwheel.errors import InputError, ModelError, ReindexedError, StoreGoneError
from bookwheel.ingest.pipeline import Embedded, Pipeline, Text
from bookwheel.ingest.writer import BULK
from bookwheel.models.cache import ModelCache
from bookwheel.models.identity import difference
from bookwheel.records import Progress
from bookwheel.storage import Storage
from bookwheel.storage.background import Background
from bookwheel.upload_records import Job

_BATCH = 32  # passages; few, so that what was just searched for soon has its turn
_LONGEST_PAUSE = 300  # seconds between attempts that fail
_POLL_SECONDS = 0.5  # while another process has the job


class Embedding:
    """A library's own thread for it. A server leaves the job to its workers, and turns `is_on` off."""

    def __init__(self, storage: Storage, models: ModelCache) -> None:
        self._storage, self._models = storage, models
        self._background = Background("passages not embedded")
        self.close, self.is_on = self._background.close, True

    def start(self, store: str) -> None:
        """After a writer has left passages pending."""
        if self._storage.vectors(store).has_pending():
            self._storage.jobs.make_embedding_due(store)
            self._go_on(store)

    def hurry(self, store: str, keys: Collection[int]) -> None:
        """After a search has met pending passages. The search itself never waits to write."""
        if keys:
            self._background.request(f"{store} first", lambda _: self._storage.vectors(store).put_first(keys))
        self._go_on(store)

    def wait(self, store: str, progress: Progress | None) -> None:
        """The calling thread does the work, and so gets the embedder's error."""
        table, jobs = self._storage.vectors(store), self._storage.jobs
        total = left = table.count_pending()
        while left:
            if progress:
                progress(max(0, total - left), total, "embedding")
            if job := jobs.claim_embedding(store, even_if_put_off=True):
                _run(self._storage, self._models, job)
            else:
                time.sleep(_POLL_SECONDS)
            left = table.count_pending()
        if total >= BULK:
            self._storage.indexes(store).settle()

    def _go_on(self, store: str) -> None:
        if self.is_on:
            self._background.request(store, partial(self._step, store))

    def _step(self, store: str, stop: threading.Event) -> None:
        if self._storage.vectors(store).has_pending():
            if job := self._storage.jobs.claim_embedding(store):
                run_quietly(self._storage, self._models, job)
            else:
                stop.wait(_POLL_SECONDS)
            self._go_on(store)


def run_quietly(storage: Storage, models: ModelCache, job: Job) -> None:
    """A failure is logged. The job is never given up, because the embedder may be back later."""
    try:
        _run(storage, models, job)
    except StoreGoneError:
        return
    except (ModelError, InputError) as error:
        events.note("passages not embedded", logging.WARNING, store=job.store_id, **events.fault(error))


def _run(storage: Storage, models: ModelCache, job: Job) -> None:
    try:
        _embed_batch(storage, models, job.store_id)
    except ReindexedError:  # which has embedded them all
        pass
    except BaseException:
        storage.jobs.postpone(job, min(_LONGEST_PAUSE, 2 ** min(job.attempt, 10)))
        raise
    if not storage.jobs.end_batch(job):
        storage.indexes(job.store_id).prepare()


def _embed_batch(storage: Storage, models: ModelCache, store_id: str) -> None:
    """Passages that the embedder refuses go to the end of the line. It raises if it refused them all."""
    store, table = storage.stores.current(store_id), storage.vectors(store_id)
    if not (texts := table.next_pending(_BATCH)):
        return
    pipeline = Pipeline.of(storage, models, store)
    try:
        vectors = pipeline.vectors(texts.values())
    except (ModelError, InputError):
        if difference(pipeline.embedder, store.embedder):  # this raises by itself if the embedder is down
            raise
        vectors = _one_by_one(pipeline, texts.values())
        table.put_last([key for key, text in texts.items() if text not in vectors])
        if not vectors:
            raise
    table.fill(store, {key: vectors[text] for key, text in texts.items() if text in vectors})


def _one_by_one(pipeline: Pipeline, texts: Collection[Text]) -> dict[Text, Embedded]:
    vectors: dict[Text, Embedded] = {}
    for text in texts:
        with suppress(ModelError, InputError):
            vectors |= pipeline.vectors([text])
    return vectors
