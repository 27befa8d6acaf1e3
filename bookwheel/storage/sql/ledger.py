"""The rows of one store's memories. The caller holds the transaction."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from bookwheel.recollections import Recollection, as_json, from_json
from bookwheel.records import Value
from bookwheel.storage.interface import NewDocument
from bookwheel.storage.remembering import Place
from bookwheel.storage.sql import catalogue, writes
from bookwheel.storage.sql.engine import POSITION_BITS, Connection, Integers, Strings

_CHANGING = "chain, key, at, confirmed_at, until, expires, pinned, record"
_IN_THREAD = "SELECT document FROM memories WHERE store = m.store AND thread = m.thread AND (at, document)"
_LATER = f"{_IN_THREAD} > (m.at, m.document) ORDER BY at, document LIMIT 1"
_PLACES = f"""SELECT value, m.document, at, confirmed_at, speaker, thread, length(text), instr(text, '?'),
    ({_IN_THREAD} < (m.at, m.document) ORDER BY at DESC, document DESC LIMIT 1),
    ({_LATER}), ({_LATER} OFFSET 1)
    FROM json_each(?) CROSS JOIN memories m ON m.store = ? AND m.document = value >> {POSITION_BITS}
    CROSS JOIN texts ON texts.store = m.store AND texts.document = m.document"""
# One step for each speaker, where DISTINCT would visit each turn.
_SPEAKERS = """WITH RECURSIVE found (name) AS (
    SELECT min(speaker) FROM memories WHERE store = ?1 AND speaker NOTNULL UNION ALL
    SELECT (SELECT min(speaker) FROM memories WHERE store = ?1 AND speaker > name)
    FROM found WHERE name NOTNULL) SELECT name FROM found WHERE name NOTNULL LIMIT 10000"""
_LAST_OF_CHAINS = """SELECT document FROM (SELECT document,
    row_number() OVER (PARTITION BY +chain ORDER BY at DESC, until NOTNULL, document DESC) AS place
    FROM memories WHERE store = ?1 AND {} = ?2) AS placed WHERE place = 1"""


class SqlLedger:
    def __init__(self, db: Connection, store: int, namespace: str) -> None:
        self._db, self._store, self._namespace = db, store, namespace

    def get(self, ids: Sequence[str]) -> dict[str, Recollection]:
        documents = """SELECT d.key AS document FROM json_each(?2) j
            CROSS JOIN documents d ON d.store = ?1 AND d.id = j.value"""
        return {memory.id: memory for memory in self._among(documents, Strings(ids))}

    def open_facts(self, documents: Sequence[int], count: int) -> list[Recollection]:
        """In the order given."""
        rows = self._db.execute(
            """SELECT document, record, text FROM json_each(?) j
            CROSS JOIN memories m ON m.store = ? AND m.document = value
            CROSS JOIN texts USING (store, document) WHERE until IS NULL""",
            (Integers(documents), self._store),
        )
        found = {document: rest for document, *rest in rows}
        return [self._memory(*found[key]) for key in [key for key in documents if key in found][:count]]

    def latest(self, column: Literal["key", "gist"], value: str) -> list[Recollection]:
        return self._among(_LAST_OF_CHAINS.format(column), value)[::-1]

    def chain(self, chain: str, since: float | None = None) -> list[Recollection]:
        return self._where("store = ?1 AND chain = ?2 AND coalesce(until >= ?3, true)", chain, since)

    def all(self, *, thread: str | None = None, pinned: bool = False) -> list[Recollection]:
        condition = "store = ?1" + " AND pinned" * pinned
        return (
            self._where(condition) if thread is None else self._where(f"{condition} AND thread = ?2", thread)
        )

    def speakers(self) -> list[str]:
        return [name for (name,) in self._db.execute(_SPEAKERS, (self._store,))]

    def document(self, memory: str) -> NewDocument:
        return catalogue.whole_document(self._db, self._store, memory)

    def insert(self, memory: Recollection, gist: str, document: NewDocument) -> None:
        key = writes.insert_document(self._db, self._store, memory.id, document, _filterable(memory))
        self._db.execute(
            f"INSERT INTO memories (document, store, gist, speaker, thread, {_CHANGING}) "
            f"VALUES (?{', ?' * 12})",
            (key, self._store, gist, memory.speaker, memory.thread, *_changing(memory)),
        )

    def update(self, memory: Recollection) -> None:
        key = catalogue.document_key(self._db, self._store, memory.id)
        self._db.execute(
            f"UPDATE memories SET ({_CHANGING}) = (?{', ?' * 7}) WHERE store = ? AND document = ?",
            (*_changing(memory), self._store, key),
        )
        writes.set_attributes(self._db, self._store, memory.id, _filterable(memory))

    def erase(self, ids: Sequence[str]) -> None:
        for memory in ids:
            writes.delete_document(self._db, self._store, memory)

    def _where(self, condition: str, *values: object) -> list[Recollection]:
        return self._from("memories m", f"WHERE {condition}", values)

    def _among(self, documents: str, value: object) -> list[Recollection]:
        """Those that a query gives."""
        return self._from(
            f"({documents}) AS found CROSS JOIN memories m USING (document)", "WHERE store = ?1", [value]
        )

    def _from(self, tables: str, where: str, values: Sequence[object]) -> list[Recollection]:
        # The plus keeps SQLite from walking the whole store in order of time.
        rows = self._db.execute(
            f"SELECT record, text FROM {tables} CROSS JOIN texts USING (store, document) {where} "
            "ORDER BY +at, document",
            (self._store, *values),
        )
        return [self._memory(*row) for row in rows]

    def _memory(self, record: str, text: str) -> Recollection:
        return from_json(json.loads(record) | {"text": text}, self._namespace)


def places(db: Connection, store: int, passages: Sequence[int]) -> dict[int, Place]:
    found = {}
    for key, document, at, confirmed, speaker, thread, length, asks, *near in db.execute(
        _PLACES, (Integers(passages), store)
    ):
        others = {step: other << POSITION_BITS for step, other in zip((-1, 1, 2), near, strict=True) if other}
        found[key] = Place(
            document << POSITION_BITS, at, confirmed, speaker, thread, length, bool(asks), others
        )
    return found


def _changing(memory: Recollection) -> tuple[object, ...]:
    def seconds(moment: datetime | None) -> float | None:
        return moment.timestamp() if moment else None

    record = as_json(memory)
    del record["text"]
    confirmed = memory.confirmations[-1].at if memory.confirmations else memory.at
    times = map(seconds, (memory.at, confirmed, memory.until, memory.expires))
    return memory.chain, memory.key, *times, memory.pinned, json.dumps(record)


def _filterable(memory: Recollection) -> dict[str, Value]:
    own = {name: getattr(memory, name) for name in ("topic", "source", "speaker", "thread")}
    return {name: value for name, value in own.items() if value} | memory.attributes
