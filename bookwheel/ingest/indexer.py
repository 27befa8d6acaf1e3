"""Indexing uploads, as jobs from the catalogue's queue."""

import hashlib
import logging
import threading
from dataclasses import astuple

from bookwheel import events
from bookwheel.errors import (
    InputError,
    ModelError,
    NotFoundError,
    ReindexedError,
    StorageError,
    UnsupportedError,
)
from bookwheel.ingest.embedding import Embedding, embed
from bookwheel.ingest.foreign import with_language_warning
from bookwheel.ingest.preparation import VERSION, prepare
from bookwheel.models.shelf import Shelf
from bookwheel.readers.formats import HEAD, detect
from bookwheel.readers.pool import ReaderPool
from bookwheel.readers.reading import File, Reading
from bookwheel.resources import Problem
from bookwheel.storage.interface import Origin, Storage
from bookwheel.storage.serving import Job

RETRY_SECONDS = (1, 3, 9)


class Indexer:
    """Several threads may call `run_next`. The caller has the queue's turn."""

    def __init__(self, storage: Storage, shelf: Shelf, workers: ReaderPool, password: str | None) -> None:
        self._storage, self._jobs, self._shelf, self._workers = storage, storage.jobs, shelf, workers
        self._password = password
        self._running: set[Job] = set()
        self._claiming = threading.Lock()

    def run_next(self) -> bool:
        """Whether there was a job to run."""
        with self._claiming:
            if (job := self._jobs.claim(list(self._running))) is None:
                return False
            self._running.add(job)
        try:
            self._run(job)
        finally:
            self._running.discard(job)
        return True

    def renew_leases(self) -> None:
        if held := list(self._running):
            self._jobs.renew(held)

    def give_back(self) -> None:
        """For a process that is about to end. It claims no more."""
        self._claiming.acquire()
        if held := list(self._running):
            self._jobs.give_back(held)

    def publish(self) -> None:
        """Only now is a file completed, so that no search has to wait for its indexing."""
        for store, tickets in self._jobs.stored().items():
            try:
                self._storage.prepare(store)
            except NotFoundError:
                continue
            except StorageError as error:  # the documents are safe, and a search tries their indexes again
                events.note("indexes not written", logging.ERROR, store=store, **events.fault(error))
            self._jobs.complete(tickets)
            events.note("indexed", store=store, files=len(tickets))

    def stop_cancelled_readers(self) -> None:
        for job in list(self._running):
            if not self._jobs.is_wanted(job):
                self._workers.abandon(job)

    def _run(self, job: Job) -> None:
        if job.attempt > len(RETRY_SECONDS) + 1:
            message = "The indexer was killed each time it tried this file. Give it more memory, or split it."
            self._fail(job, Problem("server_error", message))
            return
        try:
            self._index(job)
        except InputError as error:
            is_unsupported = isinstance(error, UnsupportedError)
            self._fail(job, Problem("unsupported_file" if is_unsupported else "invalid_file", str(error)))
        except ReindexedError as error:
            self._retry(job, error)
        except NotFoundError as error:
            self._fail(job, Problem("server_error", str(error)))
        except Exception as error:
            self._retry(job, error)

    def _index(self, job: Job) -> None:
        reading, origin = self._read(job)
        for store in self._storage.find_stores(job.store_id):
            embedder = self._shelf.embedder(store)
            document = prepare(job.name, reading, origin, store, embedder)
            if not document.passages:
                raise InputError("It has no text. Export it again.")
            document = with_language_warning(document, store)
            plan = Embedding.plan(document, self._storage.vectors(store.id, job.file_id), embedder)
            if all(self._jobs.is_wanted(job) for _ in embed([plan], embedder, store)):
                self._jobs.store(job, store, plan.finished())

    def _read(self, job: Job) -> tuple[Reading, Origin]:
        with self._storage.files.open(job.file_id) as content:
            detect(job.name, content.read(HEAD))  # refuses a large file of no use before it is in memory
            content.seek(0)
            data = content.read()
        reading = self._workers.read(File(job.name, data, self._password), owner=job)
        digest, options = hashlib.sha256(data).hexdigest(), {"chunking": astuple(job.chunking)}
        return reading, Origin(digest, VERSION, options, size=len(data), is_upload=True)

    def _retry(self, job: Job, error: Exception) -> None:
        fields = {"store": job.store_id, "file": job.file_id, "attempt": job.attempt, **events.fault(error)}
        events.note("attempt failed", logging.WARNING, **fields)
        if job.attempt <= len(RETRY_SECONDS):
            self._jobs.postpone(job, RETRY_SECONDS[job.attempt - 1])
        else:
            culprit = "The embedder" if isinstance(error, ModelError) else "Indexing"
            message = (
                f"{culprit} failed {job.attempt} times. See the server's log, then attach the file again."
            )
            self._fail(job, Problem("server_error", message))

    def _fail(self, job: Job, problem: Problem) -> None:
        if self._jobs.is_wanted(job):
            self._jobs.fail(job, problem)
            events.note(
                "not indexed", logging.WARNING, store=job.store_id, file=job.file_id, code=problem.code
            )
