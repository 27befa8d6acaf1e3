"""Bringing the index tables in line with the catalogue, in the transaction that changed it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from bookwheel.storage.catalogue.rows import OF_DOCUMENT, decode_vectors, keyword_text, passage_range
from bookwheel.storage.engine import POSITION_BITS, Integers
from bookwheel.storage.postgres import postings
from bookwheel.storage.postgres.connection import Connection, Halves
from bookwheel.storage.postgres.graph import has_graph
from bookwheel.text import analysis
from bookwheel.text.languages import language_of_passage

_AT_ONCE = 1000  # documents, and also passages
_PASSAGES = f"""SELECT p.key, language, name, title, headings, text, data, windows FROM passages p
    JOIN vectors v ON v.store = p.store AND passage = p.key
    JOIN documents d ON d.store = p.store AND d.key = p.key >> {POSITION_BITS}
    WHERE p.store = ? AND p.key = ANY(?)"""
_COUNT = """INSERT INTO languages AS old VALUES (?, ?, ?, ?) ON CONFLICT (store, language) DO UPDATE
    SET passages = old.passages + excluded.passages, length = old.length + excluded.length"""


def index_changes(db: Connection) -> None:
    changed: dict[int, set[int]] = {}
    gained: Counter[int] = Counter()
    embedded: dict[int, Integers] = {}
    changes = db.execute("DELETE FROM changes RETURNING store, document, gained, passage")
    for store, document, passages, passage in changes:
        if passage:
            embedded.setdefault(store, Integers()).append(passage)
        else:
            changed.setdefault(store, set()).add(document)
            gained[store] += passages
    for store, keys in embedded.items():
        _add_windows(db, store, db.execute(_PASSAGES, (store, keys)).fetchall(), has_graph(db, store))
    for store, documents in changed.items():
        # Only once, since each update of a row in one transaction is slower than the last.
        db.execute("UPDATE stores SET passages = passages + ? WHERE key = ?", (gained[store], store))
        is_waiting = has_graph(db, store)
        for some in _batches(sorted(documents)):
            _remove(db, store, some)
            for passages in _batches([key for (key,) in _of(db, store, some, "key", "passages", "key")]):
                rows = db.execute(_PASSAGES, (store, passages)).fetchall()
                _add_words(db, store, rows)
                _add_windows(db, store, rows, is_waiting)
        db.execute("DELETE FROM languages WHERE store = ? AND passages = 0", (store,))


def index_anew(db: Connection, store: int) -> None:
    for table in ("postings", "wordings", "languages", "windows"):
        db.execute(f"DELETE FROM {table} WHERE store = ?", (store,))
    db.execute(
        "INSERT INTO changes (store, document) SELECT store, key FROM documents WHERE store = ?", (store,)
    )


def _batches(keys: list[int]) -> Iterator[Integers]:
    return (Integers(keys[at : at + _AT_ONCE]) for at in range(0, len(keys), _AT_ONCE))


def _of(db: Connection, store: int, documents: Integers, columns: str, table: str, key: str) -> list[Any]:
    """Their rows in a table of passages. OFFSET keeps the planner from reading the whole store instead."""
    own = f"SELECT {columns} FROM {table} WHERE store = ?2 AND {key} {OF_DOCUMENT} OFFSET 0"
    return db.execute(
        f"SELECT own.* FROM unnest(?1) d (key), LATERAL ({own}) own", (documents, store)
    ).fetchall()


def _remove(db: Connection, store: int, documents: Integers) -> None:
    old = _of(db, store, documents, "passage, language, length", "wordings", "passage")
    for passages in _batches(sorted(row[0] for row in old)):
        postings.remove(db, store, passages)
    ranges = [(store, *passage_range(document)) for document in {row[0] >> POSITION_BITS for row in old}]
    for table in ("wordings", "windows"):
        db.executemany(f"DELETE FROM {table} WHERE store = ? AND passage BETWEEN ? AND ?", ranges)
    _count(db, store, [row[1:] for row in old], -1)


def _add_words(db: Connection, store: int, rows: list[Any]) -> None:
    wordings, (terms, passages, counts, lengths) = [], (Integers() for _ in range(4))
    for key, language, *columns, _, _ in rows:
        language = language_of_passage(columns[-1], language)
        counted = Counter(map(analysis.term_hash, analysis.terms(keyword_text(*columns), language)))
        wordings.append((store, key, counted.total(), language, Integers(counted)))
        terms += counted
        counts += counted.values()
        passages += [key] * len(counted)
        lengths += [counted.total()] * len(counted)
    postings.add(db, store, terms, passages, counts, lengths)
    db.executemany("INSERT INTO wordings VALUES (?, ?, ?, ?, ?)", wordings)
    _count(db, store, [(language, length) for _, _, length, language, _ in wordings], 1)


def _add_windows(db: Connection, store: int, rows: list[Any], is_waiting: bool) -> None:
    db.executemany(
        "INSERT INTO windows VALUES (?, ?, ?, ?, ?)",
        (
            (store, key, number, is_waiting, Halves.of(vector))
            for key, *_, data, windows in rows
            for number, vector in enumerate(decode_vectors(data, windows))
        ),
    )


def _count(db: Connection, store: int, passages: list[tuple[str, int]], sign: int) -> None:
    lengths: dict[str, list[int]] = {}
    for language, length in passages:
        lengths.setdefault(language, []).append(length)
    db.executemany(_COUNT, ((store, name, sign * len(own), sign * sum(own)) for name, own in lengths.items()))
