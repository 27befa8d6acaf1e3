"""An export's records, into the catalogue. The caller holds the transaction."""

import base64
import json
import os
import re
from typing import Any

import numpy as np

from bookwheel.access import Grant
from bookwheel.filters import check_attributes
from bookwheel.recollections import KINDS, from_json
from bookwheel.records import Block, Chunking, EmbedderIdentity, Passage, StoreRecord
from bookwheel.storage.interface import NewDocument, Origin
from bookwheel.storage.sql import catalogue, jobs, responses, writes
from bookwheel.storage.sql.dumping import HEX, PARSED
from bookwheel.storage.sql.engine import Connection
from bookwheel.storage.sql.ledger import SqlLedger
from bookwheel.storage.upkeep import Record

_STORE = "(SELECT key FROM stores WHERE id = :store)"
_MEMBER = f"(SELECT key FROM members WHERE store = {_STORE} AND file = :file)"
_STATEMENTS = {
    "key": "INSERT INTO keys VALUES (:id, :name, :grants, :secret_digest, :created_at, :revoked_at)",
    "store": """INSERT INTO stores (id, kind, name, preset, embedder, chunking, tunings, description,
        metadata, created_at, active_at, idle_days) VALUES (:id, :kind, :name, :preset, :embedder, :chunking,
        :tunings, :description, :metadata, :created_at, :active_at, :idle_days)""",
    "folder": f"INSERT INTO folders VALUES ({_STORE}, :path, :options)",
    "file": """INSERT INTO files VALUES
        (:id, :name, :size, :purpose, :sha256, :owner, :created_at, :expires_at)""",
    "member": f"""INSERT INTO members (store, file, status, usage, created_at, chunking, problem, attributes)
        VALUES ({_STORE}, :file, :status, :usage, :created_at, :chunking, :problem, :attributes)""",
    "batch": f"INSERT INTO batches VALUES (:id, {_STORE}, :created_at)",
    "batch_member": f"INSERT INTO batch_members VALUES (:batch, {_MEMBER}, :status)",
    "feedback": f"INSERT INTO feedback VALUES ({_MEMBER}, :question, :start, :end, :text_digest, :grade)",
    "response": "INSERT INTO responses VALUES (:id, :owner, :expires_at, :record)",
    "hidden": f"INSERT INTO hidden VALUES ({_STORE}, :id, :chain, :until, :record)",
    "tombstone": "INSERT INTO tombstones VALUES (:hash, :at) ON CONFLICT DO NOTHING",
}
# New ids follow the last, and those of stores and uploads name files.
_IDS = {"key": "key_", "store": "vs_", "file": "file-", "batch": "vsfb_"}


def is_empty(db: Connection) -> bool:
    return not any(
        db.execute(f"SELECT 1 FROM {t} LIMIT 1").fetchall() for t in ("stores", "files", "keys", "responses")
    )


def load(db: Connection, record: Record) -> None:
    """A record that is not as documented raises whatever it runs into."""
    kind = record["type"]
    if kind == "document":
        _load_document(db, record)
        return
    if kind in _IDS and not re.fullmatch(_IDS[kind] + "[0-9a-f]{24}", record["id"]):
        raise ValueError(f"{record['id'][:80]!r} is no id")
    values = {name: _stored(name, value) for name, value in record.items()}
    if kind == "store":
        values["embedder"] = writes.embedder_key(db, EmbedderIdentity(**record["embedder"]))
    db.execute(_STATEMENTS[kind], values)
    if kind == "member" and record["status"] == "in_progress":
        jobs.start(db, *db.execute(f"SELECT {_STORE}, {_MEMBER}", values).fetchone())
    if kind == "response":
        responses.link_to_files(db, record["id"], record["record"])
    _require_readable(db, record)


def _stored(name: str, value: Any) -> object:
    if value is None:
        return None
    if name in PARSED:
        return json.dumps(value)
    if name in HEX:
        return bytes.fromhex(value)
    return os.fsencode(value) if name == "path" else value


def _require_readable(db: Connection, record: Record) -> None:
    """Better refused now, than failing at every later use."""
    if record["type"] == "key":
        for grant in record["grants"]:
            Grant(*grant)
    if record["type"] == "store" and _store(db, record["id"]).kind not in ("documents", *KINDS):
        raise ValueError("the store is of no known kind")
    if record["type"] == "hidden":
        from_json(record["record"], "")
    if record["type"] == "member":
        Chunking(*record["chunking"] or ())


def _store(db: Connection, store: str) -> StoreRecord:
    return catalogue.stores(db, "id = ?", store)[0]


def _load_document(db: Connection, record: Record) -> None:
    store, passages, vectors = _store(db, record["store"]), [], []
    for given in map(dict, record["passages"]):
        rows = np.frombuffer(base64.b64decode(given.pop("vectors"), validate=True), catalogue.HALF_FLOAT)
        vectors.append((bytes.fromhex(given.pop("digest")), rows.reshape(-1, len(store.embedder.probe))))
        passages.append(Passage(**given))
    document = NewDocument(
        **{name: record[name] for name in ("name", "title", "source", "language", "text")},
        attributes=record["attributes"] if store.kind == "documents" else {},
        origin=Origin(**record["origin"]),
        blocks=[Block(**block) for block in record["blocks"]],
        passages=passages,
        vectors=vectors,
    )
    for key, value in document.attributes.items():  # with a file's own, they may be more than can be given
        check_attributes({key: value})
    if store.kind == "documents":
        writes.insert_document(db, store.generation, record["id"], document, document.attributes)
    else:
        memory = from_json(record["memory"] | {"text": document.text}, store.name)
        SqlLedger(db, store.generation, store.name).insert(memory, record["gist"], document)
    dated = "UPDATE documents SET updated_at = ? WHERE store = ? AND id = ?"
    db.execute(dated, (float(record["updated_at"]), store.generation, record["id"]))
