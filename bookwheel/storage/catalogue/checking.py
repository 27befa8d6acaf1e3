"""Finding what is wrong in the catalogue and the uploads. The caller holds the transaction."""

import json
from collections import deque
from collections.abc import Callable, Iterator

from bookwheel.errors import describe
from bookwheel.memory_records import from_json
from bookwheel.storage.catalogue import export
from bookwheel.storage.catalogue.files import FileTable
from bookwheel.storage.catalogue.rows import OF_DOCUMENT, read_stores, whole_document
from bookwheel.storage.engine import Connection

IsMalformed = Callable[[Exception], bool]
_MOST = 20  # faults of one kind
_OWN = f"{OF_DOCUMENT} AND store = d.store"
_DOCUMENTS = """SELECT coalesce(nullif(d.name, ''), d.id), s.name, s.id, d.id
    FROM documents d JOIN stores s ON s.key = d.store AND kind != 'retired'"""
_VECTOR_BYTES = "SELECT 2 * dimensions FROM embedders WHERE key = s.embedder"
_RULES = {
    "The document {!r} in {!r} has lost its text.": f"""{_DOCUMENTS}
        WHERE NOT EXISTS (SELECT 1 FROM texts WHERE store = d.store AND document = d.key)""",
    "The document {!r} in {!r} has lost passages.": f"""{_DOCUMENTS}
        WHERE d.passages != (SELECT count(*) FROM passages WHERE key {_OWN})""",
    "The document {!r} in {!r} has lost vectors.": f"""{_DOCUMENTS} WHERE d.passages != (SELECT count(*)
        FROM vectors WHERE passage {_OWN} AND length(data) = windows * ({_VECTOR_BYTES})
        AND (windows > 0 OR EXISTS (SELECT 1 FROM jobs WHERE store = d.store AND member IS NULL)))""",
    "The document {!r} in {!r} is not among its store's files.": f"""{_DOCUMENTS} WHERE kind = 'documents'
        AND NOT EXISTS (SELECT 1 FROM members WHERE store = d.store AND file = d.id)""",
    "The memory {!r} in {!r} has lost its record.": f"""{_DOCUMENTS} WHERE kind IN ('fact', 'turn')
        AND NOT EXISTS (SELECT 1 FROM memories WHERE document = d.key AND store = d.store)""",
    "The file {} in {!r} has lost its document.": """SELECT file, s.name, s.id, file FROM members m
        JOIN stores s ON s.key = m.store WHERE status = 'completed'
        AND NOT EXISTS (SELECT 1 FROM documents WHERE store = m.store AND id = file)""",
}
_TOTALS = {
    "The store {!r} has the wrong count of passages.": """SELECT name FROM stores s
        WHERE passages != (SELECT coalesce(sum(passages), 0) FROM documents WHERE store = s.key)""",
    "{} passages belong to no document.": """SELECT extra FROM (SELECT (SELECT count(*) FROM passages)
        - (SELECT coalesce(sum(passages), 0) FROM documents) AS extra) AS counted WHERE extra > 0""",
}


def content_faults(db: Connection, is_malformed: IsMalformed) -> list[str]:
    """What would spoil a copy of the library."""
    damaged = damaged_documents(db, is_malformed)
    return unreadable_rows(db, is_malformed) + list(damaged.values())[:_MOST]


def damaged_documents(db: Connection, is_malformed: IsMalformed) -> dict[tuple[str, str], str]:
    """What is wrong with each, by the ids of its store and of itself."""
    found: dict[tuple[str, str], str] = {}
    for rule, query in _RULES.items():
        for name, store_name, store, document in db.execute(query):
            found.setdefault((store, document), rule.format(name, store_name))
    return dict(_document_faults(db, is_malformed)) | found


def total_faults(db: Connection) -> list[str]:
    """What a copy would not have, since restoring counts anew."""
    return _broken(db, _TOTALS)


def upload_faults(db: Connection, files: FileTable) -> Iterator[str]:
    uploads = "SELECT digest, min(name) FROM files WHERE digest NOTNULL GROUP BY digest"
    for digest, name in db.execute(uploads):
        if content := files.whole(digest):
            content.close()
        else:
            yield f"The bytes of the upload {name!r} are missing or have changed."


def _broken(db: Connection, rules: dict[str, str]) -> list[str]:
    return [
        rule.format(*row) for rule, query in rules.items() for row in db.execute(f"{query} LIMIT {_MOST}")
    ]


def unreadable_rows(db: Connection, is_malformed: IsMalformed) -> list[str]:
    try:
        read_stores(db, "true")
        deque(export.all_but_documents(db), maxlen=0)
    except Exception as error:
        if not is_malformed(error):
            raise
        return [f"The catalogue has a row that cannot be read ({describe(error)[:200]})."]
    return []


def _document_faults(db: Connection, is_malformed: IsMalformed) -> Iterator[tuple[tuple[str, str], str]]:
    documents = """SELECT d.store, s.id, d.id, coalesce(nullif(d.name, ''), d.id), s.name, record
        FROM documents d CROSS JOIN stores s ON s.key = d.store
        LEFT JOIN memories m ON m.store = d.store AND document = d.key"""
    for store, store_id, document, name, store_name, memory in db.execute(documents):
        try:
            whole = whole_document(db, store, document)
            if memory:
                from_json(json.loads(memory) | {"text": whole.text}, store_name)
        except Exception as error:
            if not is_malformed(error):
                raise
            yield (store_id, document), f"The document {name!r} in {store_name!r} cannot be read."
            continue
        text = whole.text
        if not all(
            p.start < p.end <= len(text) and p.text.endswith(text[p.start : p.end]) for p in whole.passages
        ):
            yield (
                (store_id, document),
                f"The passages of the document {name!r} in {store_name!r} do not match its text.",
            )
