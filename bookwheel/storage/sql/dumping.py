"""The catalogue as an export's records, which know nothing of its keys. The caller holds the transaction."""

import base64
import json
import os
from collections.abc import Collection, Iterator
from dataclasses import asdict
from typing import Any

from bookwheel.storage.sql import catalogue
from bookwheel.storage.sql.engine import Connection
from bookwheel.storage.upkeep import Record

# The columns that are JSON, and those that are bytes.
PARSED = {
    "embedder",
    "metadata",
    "chunking",
    "tunings",
    "grants",
    "problem",
    "attributes",
    "options",
    "record",
}
HEX = {"secret_digest", "text_digest"}
_STORE = "(SELECT id FROM stores WHERE key = store) AS store"
_MEMBER = "CROSS JOIN members m ON m.key = member"
_LIVING = "kind IN ('documents', 'fact', 'turn')"
# In the order in which they can be loaded.
_QUERIES = {
    "key": "SELECT id, name, grants, digest AS secret_digest, created_at, revoked_at FROM keys ORDER BY id",
    "store": f"""SELECT id, kind, name, preset, identity AS embedder, chunking, tunings, description,
        metadata, created_at, active_at, idle_days FROM stores s CROSS JOIN embedders e ON e.key = s.embedder
        WHERE {_LIVING} ORDER BY id""",
    "folder": f"SELECT {_STORE}, path, options FROM folders ORDER BY 1, 2",
    "file": """SELECT id, name, size, purpose, digest AS sha256, owner, created_at, expires_at FROM files
        ORDER BY id""",
    "member": f"""SELECT {_STORE}, file, status, usage, created_at, chunking, problem, attributes
        FROM members ORDER BY key""",
    "batch": f"SELECT id, {_STORE}, created_at FROM batches ORDER BY id",
    "batch_member": f"SELECT batch, {_STORE}, file, b.status FROM batch_members b {_MEMBER} ORDER BY 1, 3",
    "feedback": f"""SELECT {_STORE}, file, question, span_start AS start, span_end AS "end",
        digest AS text_digest, grade FROM feedback {_MEMBER} ORDER BY 1, 2, 3, 4""",
    "response": "SELECT id, owner, expires_at, record FROM responses ORDER BY id",
    "hidden": f"SELECT {_STORE}, id, chain, until, record FROM hidden ORDER BY 1, 2",
    "tombstone": "SELECT hash, at FROM tombstones ORDER BY hash",
}


def records(db: Connection, damaged: Collection[tuple[str, str]]) -> Iterator[Record]:
    """Without the documents that have these ids of store and document. An upload's is indexed again."""
    files, synced = {file for _, file in damaged}, set()
    for record in all_but_documents(db):
        if record["type"] == "file" and record["id"] in files and not record["sha256"]:
            synced.add(record["id"])
        elif record["type"] == "member" and (record["store"], record["file"]) in damaged:
            yield from [] if record["file"] in synced else [record | {"status": "in_progress"}]
        elif record.get("file") not in synced:
            yield record
    yield from _documents(db, damaged)


def all_but_documents(db: Connection) -> Iterator[Record]:
    for kind, query in _QUERIES.items():
        rows = db.execute(query)
        names = [column[0] for column in rows.description]
        for row in rows:
            yield {"type": kind} | {name: _plain(name, value) for name, value in zip(names, row, strict=True)}


def _documents(db: Connection, damaged: Collection[tuple[str, str]]) -> Iterator[Record]:
    documents = f"""SELECT d.store, s.id, d.id, updated_at, gist, record FROM documents d
        CROSS JOIN stores s ON s.key = d.store LEFT JOIN memories m ON m.store = d.store AND document = d.key
        WHERE {_LIVING} ORDER BY d.key"""
    for key, store, document, updated, gist, memory in db.execute(documents):
        if (store, document) in damaged:
            continue
        record = {"type": "document", "store": store, "id": document, "updated_at": updated}
        remembered = {"gist": gist, "memory": json.loads(memory)} if memory else {}
        yield record | _document(db, key, document) | remembered


def _plain(name: str, value: Any) -> object:
    if value is None:
        return None
    if name in PARSED:
        return json.loads(value)
    if name in HEX:
        return value.hex()
    return os.fsdecode(value) if name == "path" else value


def _document(db: Connection, store: int, document: str) -> Record:
    whole = catalogue.whole_document(db, store, document)
    passages = [
        asdict(passage)
        | {
            "digest": digest.hex(),
            "vectors": base64.b64encode(rows.astype(catalogue.HALF_FLOAT).tobytes()).decode(),
        }
        for passage, (digest, rows) in zip(whole.passages, whole.vectors, strict=True)
    ]
    described = {
        name: getattr(whole, name) for name in ("name", "title", "source", "language", "attributes", "text")
    }
    return described | {
        "origin": vars(whole.origin),
        "blocks": list(map(asdict, whole.blocks)),
        "passages": passages,
    }
