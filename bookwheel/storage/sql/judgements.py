"""Feedback on a store's hits, and the tunings that it has had."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from bookwheel.errors import InputError, NotFoundError
from bookwheel.records import Feedback, Tuning
from bookwheel.storage.sql import catalogue
from bookwheel.storage.sql.engine import Connection, Database

_PASSAGE = """SELECT text FROM passages WHERE store = ? AND key BETWEEN ? AND ?
    AND span_start = ? AND span_end = ?"""
_MEMBER = "FROM members WHERE store = ? AND file = ?"
_MARKS = """SELECT question, d.id, d.name, span_start, span_end, digest, grade FROM members m
    CROSS JOIN feedback f ON f.member = m.key CROSS JOIN documents d ON d.store = m.store AND d.id = m.file
    WHERE m.store = ? ORDER BY +d.id, question, span_start"""


class SqlJudgements:
    def __init__(self, database: Database) -> None:
        self._database = database

    def mark(
        self,
        store: str,
        document: str,
        span: tuple[int, int],
        question: str,
        grade: int,
        text: str | None = None,
    ) -> None:
        """Only a digest of the text is kept, so that text which is edited away is in no file."""
        with self._database.writing() as db:
            key = catalogue.store_key(db, store)
            if (number := catalogue.document_key(db, key, document)) is None:
                raise NotFoundError(
                    f"This store has no document {document[:80]!r}. Give a hit of this store."
                )
            found = db.execute(_PASSAGE, (key, *catalogue.passage_range(number), *span)).fetchone()
            if not found or text not in (None, found[0]):
                raise InputError(
                    "start and end must be those of a hit. If its document has changed, search again."
                )
            db.execute(
                f"DELETE FROM feedback WHERE question = ? AND span_start = ? "
                f"AND member = (SELECT key {_MEMBER})",
                (question, span[0], key, document),
            )
            db.execute(
                f"INSERT INTO feedback SELECT key, ?, ?, ?, ?, ? {_MEMBER}",
                (question, *span, _digest(found[0][span[0] - span[1] :]), grade, key, document),
            )

    def feedback(self, store: str) -> list[Feedback]:
        with self._database.reading() as db:
            found = dict.fromkeys(_feedback(db, catalogue.store_key(db, store)))
        return sorted(found, key=lambda each: each.question)

    def set_tuning(self, store: str, tuning: Tuning) -> None:
        with self._tunings(store) as tunings:
            tunings.append(asdict(tuning))

    def undo_tuning(self, store: str) -> bool:
        with self._tunings(store) as tunings:
            return bool(tunings) and tunings.pop() is not None

    @contextmanager
    def _tunings(self, store: str) -> Iterator[list[object]]:
        """To be changed in place."""
        with self._database.writing() as db:
            key = catalogue.store_key(db, store)
            tunings = json.loads(db.execute("SELECT tunings FROM stores WHERE key = ?", (key,)).fetchone()[0])
            yield tunings
            db.execute("UPDATE stores SET tunings = ? WHERE key = ?", (json.dumps(tunings), key))


def _feedback(db: Connection, store: int) -> Iterator[Feedback]:
    last, text = None, ""
    for question, document, name, start, end, digest, grade in db.execute(_MARKS, (store,)).fetchall():
        if document != last:
            last, text = document, catalogue.text(db, store, document) or ""
        is_unchanged = _digest(text[start:end]) == digest
        if is_unchanged or grade:  # that one passage was wrong says nothing of its document
            yield Feedback(
                question=question, file=name, evidence=text[start:end] if is_unchanged else "", grade=grade
            )


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
