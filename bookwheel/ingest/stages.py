"""What the nodes of a Ray cluster do. They get files and give back documents, and never open the library."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bookwheel.errors import BookwheelError, InputError, ModelError
from bookwheel.ingest.embedding import Embedding, embed
from bookwheel.ingest.foreign import with_language_warning
from bookwheel.ingest.plan import Step, load
from bookwheel.ingest.preparation import VERSION, prepare
from bookwheel.models.interfaces import CheckedEmbedder, Embedder
from bookwheel.models.shelf import Shelf
from bookwheel.readers.pool import ReaderPool
from bookwheel.readers.reading import File
from bookwheel.records import StoreRecord
from bookwheel.settings import Settings

Batch = dict[str, Any]  # one column, "item", of pickles


@dataclass(frozen=True)
class Task:
    store: StoreRecord
    settings: Settings
    embedder: Embedder | str | None
    password: str | None


@dataclass
class Item:
    """One file on its way. Each stage replaces `content`: bytes, a plan, then the plan with its vectors."""

    step: Step
    content: bytes | Embedding | BookwheelError = b""


def packed(items: list[Item]) -> Batch:
    return {"item": [pickle.dumps(item) for item in items]}


def unpacked(batch: Batch) -> list[Item]:
    return [pickle.loads(item) for item in batch["item"]]


def load_files(batch: Batch) -> Iterator[Batch]:
    for item in unpacked(batch):
        try:
            item.content, item.step.origin = load(item.step)
        except InputError as error:
            item.content = InputError(str(error))
        yield packed([item])


class _Stage:
    def __init__(self, task: Task) -> None:
        self._task = task

    @cached_property
    def _embedder(self) -> CheckedEmbedder:
        return Shelf(self._task.settings, self._task.embedder, "", None).embedder(self._task.store)


class ReadAndChunk(_Stage):
    def __call__(self, batch: Batch) -> Iterator[Batch]:
        for item in unpacked(batch):
            try:
                if isinstance(item.content, bytes):
                    item.content = self._planned(item.step, item.content)
            except (InputError, ModelError) as error:
                item.content = (InputError if isinstance(error, InputError) else ModelError)(str(error))
            yield packed([item])

    @cached_property
    def _readers(self) -> ReaderPool:
        return ReaderPool(self._task.settings)

    def _planned(self, step: Step, data: bytes) -> Embedding:
        if step.origin.version != VERSION:
            raise ModelError("It has another version of Bookwheel. Install the same one on every node.")
        store, reading = (
            self._task.store,
            self._readers.read(File(step.name, data, self._task.password), self),
        )
        document = prepare(step.name, reading, step.origin, store, self._embedder, source=step.path)
        return Embedding.plan(with_language_warning(document, store), {}, self._embedder)


class Embed(_Stage):
    def __call__(self, batch: Batch) -> Batch:
        items = unpacked(batch)
        try:
            embedder = self._embedder
        except ModelError as error:
            return packed([Item(item.step, ModelError(str(error))) for item in items])
        plans = [item.content for item in items if isinstance(item.content, Embedding)]
        with suppress(ModelError):  # the writer tries what is left, and finds the document that is at fault
            list(embed(plans, embedder, self._task.store))
        return packed(items)
