"""Embedding the passages that were stored without vectors, a batch at a time."""

import logging
import threading
import time
from collections.abc import Collection
from functools import partial

from bookwheel import events
from bookwheel.errors import InputError, ModelError, ReindexedError, StoreGoneError, describe
from bookwheel.ingest.pipeline import Pipeline
from bookwheel.ingest.writer import BULK
from bookwheel.models.cache import ModelCache
from bookwheel.models.identity import difference
from bookwheel.records import Progress
from bookwheel.storage import Storage
from bookwheel.storage.background import Background
from bookwheel.upload_records import Job

_PATIENCE, _IMPATIENCE = 2.0, 60.0  # seconds that a search waits, and for which none waits after that
_BATCH = 16  # passages; few, so that what was just searched for soon has its turn
_LONGEST_PAUSE = 300  # seconds between attempts that fail
_POLL_SECONDS = 0.5  # while another process has the job
_FAILURE = "passages not embedded"

Refusals = dict[int, tuple[str, Exception]]  # by passage: its document's name, and the embedder's error


class Embedding:
    """A library's own thread for it. A server leaves the job to its workers, and turns `is_on` off."""

    def __init__(self, storage: Storage, models: ModelCache) -> None:
        self._storage, self._models = storage, models
        self._background = Background(_FAILURE)
        self.close, self.is_on = self._background.close, True
        self._in_vain_until: dict[str, float] = {}

    def start(self, store: str) -> None:
        """After a writer has left passages pending."""
        if self._storage.vectors(store).has_pending():
            self._storage.jobs.make_embedding_due(store)
            self._go_on(store)

    def hurry(self, store: str, keys: Collection[int], may_wait: bool) -> None:
        """Have these passages embedded first, for a search that has found them by keyword.

        A search waits only briefly. If that was in vain, the next ones do not wait at all.
        """
        table = self._storage.vectors(store)
        may_wait = may_wait and bool(keys) and time.monotonic() >= self._in_vain_until.get(store, 0)
        if keys:
            self._background.request(
                f"{store} first", partial(self._put_first, store, keys), at_once=may_wait
            )
        self._go_on(store)
        deadline = time.monotonic() + _PATIENCE
        while may_wait and table.pending_among(keys):
            if time.monotonic() > deadline:
                self._in_vain_until[store] = deadline + _IMPATIENCE
                return
            time.sleep(0.02)

    def wait(self, store: str, progress: Progress | None) -> list[tuple[str, str]]:
        """The calling thread does the work. Gives the documents with a passage that was refused, and why."""
        table, jobs = self._storage.vectors(store), self._storage.jobs
        total = left = table.count_pending()
        refused: Refusals = {}
        while left > len(refused):
            if progress:
                progress(max(0, total - left), total, "embedding")
            if job := jobs.claim_embedding(store, even_if_put_off=True):
                refused |= _run(self._storage, self._models, job)
            else:
                time.sleep(_POLL_SECONDS)
            left = table.count_pending()
        if total >= BULK:
            self._storage.indexes(store).settle()
        reasons = {name: describe(error) for name, error in refused.values()} if left else {}
        return [(name, f"A passage could not be embedded. {reason}") for name, reason in reasons.items()]

    def _put_first(self, store: str, keys: Collection[int], stop: threading.Event) -> None:
        self._storage.vectors(store).put_first(keys)
        self._storage.jobs.make_embedding_due(store)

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
        errors = [error for _, error in _run(storage, models, job).values()]
    except StoreGoneError:
        return
    except ModelError as error:
        errors = [error]
    if errors:
        events.note(_FAILURE, logging.WARNING, store=job.store_id, **events.fault(errors[0]))


def _run(storage: Storage, models: ModelCache, job: Job) -> Refusals:
    pause = min(_LONGEST_PAUSE, 2 ** min(job.attempt, 10))
    try:
        embedded, refused = _embed_batch(storage, models, job.store_id)
    except ReindexedError:  # which has embedded them all
        embedded, refused = 0, {}
    except BaseException:
        storage.jobs.postpone(job, pause)
        raise
    if refused and not embedded:
        storage.jobs.postpone(job, pause)
    elif not storage.jobs.end_batch(job):
        storage.indexes(job.store_id).prepare()
    return refused


def _embed_batch(storage: Storage, models: ModelCache, store_id: str) -> tuple[int, Refusals]:
    """Gives how many were embedded, and those that were refused, which go to the end of the line."""
    store, table = storage.stores.current(store_id), storage.vectors(store_id)
    if not (batch := table.next_pending(_BATCH)):
        return 0, {}
    pipeline = Pipeline.of(storage, models, store)
    refused: Refusals = {}
    try:
        vectors = pipeline.vectors([text for _, text in batch.values()])
    except (ModelError, InputError):
        if difference(pipeline.embedder, store.embedder):  # this raises by itself if the embedder is down
            raise
        vectors = {}
        for key, (name, text) in batch.items():  # one at a time, to find those that are at fault
            try:
                vectors |= pipeline.vectors([text])
            except (ModelError, InputError) as error:
                refused[key] = name, error
        table.put_last(refused)
    table.fill(store, {key: vectors[text] for key, (_, text) in batch.items() if key not in refused})
    return len(batch) - len(refused), refused
