"""Stored responses. One keeps a document's text only for as long as the document has that text.

A record has the conversation's `input`, the `response`, and its `sources`: for each passage that was found in
the conversation, the store and file, its lines, and the number of items that came before it.
"""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bookwheel.errors import NotFoundError
from bookwheel.filters import Filter
from bookwheel.storage.catalogue.visibility import excluded
from bookwheel.storage.engine import Connection, Database

Json = dict[str, Any]
_DAYS_KEPT = 30
_WITHDRAWN = "[This answer was erased, because a document that it drew on has been deleted or changed.]"
_TEXT = """SELECT text FROM stores s CROSS JOIN documents d ON d.store = s.key
    CROSS JOIN texts t ON t.store = d.store AND t.document = d.key WHERE s.id = ? AND d.id = ?"""


class ResponseTable:
    """To anyone but its owner, a response is absent."""

    def __init__(self, database: Database, owner: str, where: Filter | None = None) -> None:
        self._database, self._owner, self._where = database, owner, where

    def add(self, response: str, record: Json) -> None:
        """`record` has the sources of the response that it follows."""
        with self._database.writing() as db:
            # A document may have gone while the model was answering.
            kept = _without_lost_text(db, _with_own_sources({**record}), {})
            row = (response, self._owner, time.time() + _DAYS_KEPT * 86_400, json.dumps(kept))
            db.execute("INSERT INTO responses VALUES (?, ?, ?, ?)", row)
            link_to_files(db, response, kept)

    def get(self, response: str) -> Json:
        query = "SELECT record FROM responses WHERE id = ? AND owner = ? AND expires_at > ?"
        with self._database.reading() as db:
            if row := db.execute(query, (response, self._owner, time.time())).fetchone():
                record = dict(json.loads(row[0]))
                # A document that no longer passes the owner's filter counts as one with no text.
                lost = excluded(db, self._where, [(s["store"], s["file"]) for s in record.get("sources", ())])
                return _without_lost_text(db, record, dict.fromkeys(lost, "")) if lost else record
        raise NotFoundError(
            f"There is no response {response[:80]!r}. One is kept for {_DAYS_KEPT} days, for its own key."
        )

    def delete(self, response: str) -> None:
        self.get(response)
        with self._database.writing() as db:
            db.execute("DELETE FROM responses WHERE id = ?", (response,))

    def expire(self) -> None:
        with self._database.reading() as db:
            if not db.execute("SELECT 1 FROM responses WHERE expires_at <= ?", (time.time(),)).fetchall():
                return
        with self._database.writing() as db:
            db.execute("DELETE FROM responses WHERE expires_at <= ?", (time.time(),))


def follow_change(db: Connection, file: str) -> None:
    """Call after a file's document was removed or replaced."""
    linked = "SELECT response FROM response_files WHERE file = ? ORDER BY response"
    texts: dict[tuple[str, str], str] = {}
    for (response,) in db.execute(linked, (file,)).fetchall():
        # This locks the row: in PostgreSQL, another store's writer may be changing the same response.
        db.execute("UPDATE responses SET owner = owner WHERE id = ?", (response,))
        record = _record(db, response)
        if (kept := _without_lost_text(db, record, texts)) != record:
            _rewrite(db, response, kept)


def link_to_files(db: Connection, response: str, record: Json) -> None:
    files = {source["file"] for source in record.get("sources", ())}
    db.executemany("INSERT INTO response_files VALUES (?, ?)", ((file, response) for file in files))


def trace_sources(db: Connection) -> None:
    """For records of format 1, which have no list of sources."""
    sources: dict[str, list[Json]] = {}
    for (response,) in db.execute("SELECT id FROM responses ORDER BY expires_at").fetchall():
        with suppress(ValueError, LookupError, TypeError):  # a damaged row must not keep the library shut
            record = _record(db, response)
            earlier = sources.get(record["response"]["previous_response_id"]) or list(_cited(record["input"]))
            record = _with_own_sources(record | {"sources": earlier})
            sources[response] = record["sources"]
            _rewrite(db, response, _without_lost_text(db, record, {}))


def _record(db: Connection, response: str) -> Json:
    (record,) = db.execute("SELECT record FROM responses WHERE id = ?", (response,)).fetchone()
    return dict(json.loads(record))


def _rewrite(db: Connection, response: str, record: Json) -> None:
    db.execute("UPDATE responses SET record = ? WHERE id = ?", (json.dumps(record), response))
    db.execute("DELETE FROM response_files WHERE response = ?", (response,))
    link_to_files(db, response, record)


def _with_own_sources(record: Json) -> Json:
    sources = list(record["sources"])
    for place, item in enumerate(record["response"]["output"], len(record["input"])):
        for result in item.get("results") or ():
            span = result["text"][result["start"] - result["end"] :]  # without a table's repeated header
            sources.append(_source(result, place, [line.strip() for line in span.splitlines()]))
    first_found = {(each["store"], each["file"], *each["lines"]): each for each in reversed(sources)}
    return record | {"sources": list(first_found.values())}


def _cited(items: list[Json]) -> Iterator[Json]:
    for place, item in enumerate(items):
        for part in item.get("content", ()):
            yield from (_source(citation, place, []) for citation in part.get("annotations", ()))


def _source(found: Json, place: int, lines: list[str]) -> Json:
    return {"store": found["vector_store_id"], "file": found["file_id"], "place": place, "lines": lines}


def _without_lost_text(db: Connection, record: Json, texts: dict[tuple[str, str], str]) -> Json:
    """Anything that the model wrote after it saw a lost passage may repeat it. `texts` is a cache."""

    def is_lost(source: Json) -> bool:
        if (document := (source["store"], source["file"])) not in texts:
            texts[document] = "".join(text for (text,) in db.execute(_TEXT, document))
        return not (texts[document] and all(line in texts[document] for line in source["lines"]))

    if not (places := [source["place"] for source in record["sources"] if is_lost(source)]):
        return record
    first, given = min(places), len(record["input"])
    items = [*record["input"], *record["response"]["output"]]
    items[first:] = map(_emptied, items[first:])
    return {
        "input": items[:given],
        "response": record["response"] | {"output": items[given:]},
        "sources": [source for source in record["sources"] if source["place"] < first],
    }


def _emptied(item: Json) -> Json:
    """What the client wrote stays, so that the conversation can go on."""
    if item["type"] == "file_search_call":
        return item | {"queries": [], "results": []}
    if item["type"] == "function_call":
        return item | {"arguments": "{}"}
    if item.get("role") == "assistant":
        return item | {
            "content": [{"type": "output_text", "text": _WITHDRAWN, "annotations": [], "logprobs": []}]
        }
    return item
