"""Client: a server's library, with the methods and records of `Library`."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, Unpack

from bookwheel.client.connection import Connection, as_json, record_of
from bookwheel.client.memory import RemoteMemory
from bookwheel.errors import InputError, NotFoundError
from bookwheel.filters import parse_filter
from bookwheel.ingest.texts import check_document, check_documents
from bookwheel.library import Paths
from bookwheel.records import Document, Hit, Mode, Progress, Report, check_name
from bookwheel.retrieval.pipeline import Options, Request
from bookwheel.text.normalise import storable

_BATCH_DOCUMENTS, _BATCH_BYTES = 100, 200_000  # so that one request does not hold the server for long
_LARGEST_DOCUMENT = 8_000_000  # bytes, within the server's limit for a body


class Client:
    """A running server, with one of its keys. It loads no model, and is safe to share between threads."""

    def __init__(self, url: str, key: str = "", *, timeout: float = 600.0) -> None:
        self._connection = Connection(url, key, timeout)

    def store(self, name: str = "default", preset: str | None = None) -> "RemoteStore":
        """The store with this name or id. A new one is created on its first write."""
        _refuse_preset(preset)
        return RemoteStore(self, check_name("A store's name", name))

    def search(
        self,
        query: str | Sequence[str],
        k: int = 10,
        mode: Mode = "hybrid",
        rerank: bool = True,
        where: Mapping[str, Any] | None = None,
        *,
        stores: Sequence[str] | None = None,
        within: Paths | None = None,
        **options: Unpack[Options],
    ) -> list[Hit]:
        """Search the named stores, or all that the key may read, as one."""
        if within is not None:
            raise InputError("A server does not show its paths, so there is no `within`. Use `where`.")
        Request(query, k, mode, rerank, None if where is None else parse_filter(where), **options)  # checks
        names = [stores] if isinstance(stores, str) else None if stores is None else list(stores)
        others: dict[str, Any] = dict(options)
        body = {
            "query": query,
            "max_num_results": k,
            "mode": mode,
            "filters": None if where is None else _spelled_out(where),
            "ranking_options": {
                "ranker": "auto" if rerank else "none",
                "score_threshold": others.pop("min_score", 0),
            },
            "rewrite_query": others.pop("rewrite", False),
            "vector_store_ids": names,
        }
        return [] if names == [] else list(map(_hit, self._connection.call("search", body | others)["data"]))

    def memory(
        self, namespace: str = "default", preset: str | None = None, *, also: Sequence[str] = ()
    ) -> RemoteMemory:
        """The memory of one namespace. `recall` and `context` also look in the namespaces of `also`."""
        _refuse_preset(preset)
        given = [namespace, *([also] if isinstance(also, str) else also or ())]
        own, *others = (check_name("A namespace", name) for name in given)
        return RemoteMemory(self._connection, own, others)

    def namespaces(self) -> list[str]:
        return list(self._connection.call("memories/namespaces")["data"])

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class RemoteStore:
    """Get one from `Client.store`."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name

    def search(
        self,
        query: str | Sequence[str],
        k: int = 10,
        mode: Mode = "hybrid",
        rerank: bool = True,
        where: Mapping[str, Any] | None = None,
        *,
        within: Paths | None = None,
        **options: Unpack[Options],
    ) -> list[Hit]:
        """As `Store.search`, so a store that does not exist yet gives no hits and a warning."""
        try:
            return self._client.search(
                query, k, mode, rerank, where, stores=self._name, within=within, **options
            )
        except NotFoundError as error:
            logging.getLogger("bookwheel").warning("%s", error)
            return []

    def add(
        self, documents: Iterable[Document], *, wait: bool = True, progress: Progress | None = None
    ) -> Report:
        """As `Store.add`. `progress` is called after each request."""
        listed, report = check_documents(documents), Report()
        for batch, done in _batches(listed, report):
            body = {"store": self._name, "documents": batch, "wait": wait}
            for name, value in vars(record_of(Report, self._client._connection.call("texts", body))).items():
                setattr(report, name, getattr(report, name) + value)
            if progress:
                progress(done, len(listed), batch[-1]["name"])
        return report


def _refuse_preset(preset: str | None) -> None:
    if preset is not None:
        raise InputError("The server chooses the models. Leave the preset out, or serve with --preset.")


def _spelled_out(where: Mapping[str, Any]) -> Mapping[str, Any]:
    """A valid filter without its short forms, which HTTP does not take."""
    if where.keys() == {"type", "filters"} and isinstance(where["filters"], list | tuple):
        return {"type": where["type"], "filters": list(map(_spelled_out, where["filters"]))}
    if where.keys() == {"type", "key", "value"} or (
        where.keys() == {"type", "property", "value"} and where["property"] == "filename"
    ):
        return where
    return {"type": "and", "filters": [{"type": "eq", "key": k, "value": v} for k, v in where.items()]}


def _hit(result: dict[str, Any]) -> Hit:
    """Only OpenAI's fields have other names than a hit's. A source is a path, which is never sent."""
    ids = {"store_id": result["vector_store_id"], "document_id": result["file_id"]}
    own = {"name": result["filename"], "text": result["content"][0]["text"], "source": None}
    attributes = result["attributes"] | (result.get("attribute_lists") or {})
    return record_of(Hit, result | ids | own | {"attributes": attributes})


def _batches(documents: list[Document], report: Report) -> Iterator[tuple[list[dict[str, Any]], int]]:
    """Each with the number of documents up to its end. Those that cannot be sent go into the report."""
    batch: list[dict[str, Any]] = []
    size = 0
    for done, document in enumerate(documents, 1):
        try:
            size += _checked_size(document)
            batch.append(vars(document))
        except InputError as error:
            report.failed.append((storable(str(document.name))[:200], str(error)))
        if batch and (size > _BATCH_BYTES or len(batch) == _BATCH_DOCUMENTS or done == len(documents)):
            yield batch, done
            batch, size = [], 0


def _checked_size(document: Document) -> int:
    check_name("A document's name", document.name)
    check_document(document)
    if (size := len(as_json(vars(document)))) > _LARGEST_DOCUMENT:
        raise InputError("A server takes a text of at most 8 MB. Split it, or upload it as a file.")
    return size
