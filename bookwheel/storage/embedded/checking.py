"""Finding what is wrong in the catalogue and the uploads. The caller holds the transaction."""

import hashlib
import sqlite3
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bookwheel.storage.embedded.catalogue import passage_range
from bookwheel.storage.embedded.schema import POSITION_BITS

_MOST = 20  # faults of one kind
_OWN = f"BETWEEN d.key << {POSITION_BITS} AND ((d.key + 1) << {POSITION_BITS}) - 1"
_DOCUMENTS = (
    "SELECT coalesce(nullif(d.name, ''), d.id), s.name FROM documents d JOIN stores s ON s.key = d.store"
)
_VECTOR_BYTES = "SELECT 2 * json_array_length(identity, '$.probe') FROM embedders WHERE key = s.embedder"
_RULES = {
    "The document {!r} in {!r} has lost its text.": f"""{_DOCUMENTS}
        WHERE NOT EXISTS (SELECT 1 FROM texts WHERE document = d.key)""",
    "The document {!r} in {!r} has lost passages.": f"""{_DOCUMENTS}
        WHERE d.passages != (SELECT count(*) FROM passages WHERE key {_OWN})""",
    "The document {!r} in {!r} has lost vectors.": f"""{_DOCUMENTS} WHERE d.passages != (SELECT count(*)
        FROM vectors WHERE passage {_OWN} AND windows > 0 AND length(data) = windows * ({_VECTOR_BYTES}))""",
    "The document {!r} in {!r} is not among its store's files.": f"""{_DOCUMENTS} WHERE kind = 'documents'
        AND NOT EXISTS (SELECT 1 FROM members WHERE store = d.store AND file = d.id)""",
    "The memory {!r} in {!r} has lost its record.": f"""{_DOCUMENTS} WHERE kind IN ('fact', 'turn')
        AND NOT EXISTS (SELECT 1 FROM memories WHERE document = d.key AND store = d.store)""",
    "The file {} in {!r} has lost its document.": """SELECT file, s.name FROM members m
        JOIN stores s ON s.key = m.store WHERE status = 'completed'
        AND NOT EXISTS (SELECT 1 FROM documents WHERE store = m.store AND id = file)""",
    "The store {!r} has the wrong count of passages.": """SELECT name FROM stores s
        WHERE passages != (SELECT total(passages) FROM documents WHERE store = s.key)""",
    "{} passages belong to no document.": """SELECT extra FROM (SELECT (SELECT count(*) FROM passages)
        - (SELECT coalesce(sum(passages), 0) FROM documents) AS extra) WHERE extra > 0""",
}


def file_faults(db: sqlite3.Connection) -> list[str]:
    """SQLite's own checks. If they fail, no other can be trusted."""
    faults = [text for (text,) in db.execute(f"PRAGMA integrity_check({_MOST})") if text != "ok"]
    if not faults:
        faults = [
            f"a row of {row[0]} points at nothing"
            for row in islice(db.execute("PRAGMA foreign_key_check"), _MOST)
        ]
    return [f"The catalogue is damaged: {' '.join(text.split())}." for text in faults]


def content_faults(db: sqlite3.Connection) -> list[str]:
    rules = (
        rule.format(*row) for rule, query in _RULES.items() for row in db.execute(f"{query} LIMIT {_MOST}")
    )
    return [*rules, *islice(_span_faults(db), _MOST)]


def upload_faults(db: sqlite3.Connection, folder: Path) -> Iterator[str]:
    for digest, name in db.execute(
        "SELECT digest, min(name) FROM files WHERE digest NOTNULL GROUP BY digest"
    ):
        try:
            with (folder / digest).open("rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() != digest:
                    yield f"The bytes of the upload {name!r} have changed."
        except FileNotFoundError:
            yield f"The bytes of the upload {name!r} are missing."


def _span_faults(db: sqlite3.Connection) -> Iterator[str]:
    spans = "SELECT span_start, span_end, text FROM passages WHERE key BETWEEN ? AND ?"
    for key, name, text in db.execute(
        "SELECT key, name, text FROM documents CROSS JOIN texts ON document = key"
    ):
        passages = db.execute(spans, passage_range(key))
        if not all(
            start < end <= len(text) and own.endswith(text[start:end]) for start, end, own in passages
        ):
            yield f"The passages of the document {name!r} do not match its text."
