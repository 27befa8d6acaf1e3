"""Feedback on a store's hits, and the tunings that it has had."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict

from bookwheel.errors import InputError, NotFoundError
from bookwheel.records import Feedback, Tuning
from bookwheel.storage.embedded import catalogue
from bookwheel.storage.embedded.database import Database

_PASSAGE = "SELECT text FROM passages WHERE key BETWEEN ? AND ? AND span_start = ? AND span_end = ?"
_MARKS = """SELECT question, d.id, d.name, span_start, span_end, digest, grade FROM members m
    CROSS JOIN feedback f ON f.member = m.key CROSS JOIN documents d ON d.store = m.store AND d.id = m.file
    WHERE m.store = ? ORDER BY +d.id"""


class EmbeddedJudgements:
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
            found = db.execute(_PASSAGE, (*catalogue.passage_range(number), *span)).fetchone()
            if not found or text not in (None, found[0]):
                raise InputError(
                    "start and end must be those of a hit. If its document has changed, search again."
                )
            db.execute(
                "REPLACE INTO feedback SELECT key, ?, ?, ?, ?, ? FROM members WHERE store = ? AND file = ?",
                (question, *span, _digest(found[0][span[0] - span[1] :]), grade, key, document),
            )

    def feedback(self, store: str) -> list[Feedback]:
        with self._database.reading() as db:
            found = dict.fromkeys(_feedback(db, catalogue.store_key(db, store)))
        return sorted(found, key=lambda each: each.question)

    def set_tuning(self, store: str, tuning: Tuning) -> None:
        with self._database.writing() as db:
            db.execute(
                "UPDATE stores SET tunings = json_insert(tunings, '$[#]', json(?)) WHERE key = ?",
                (json.dumps(asdict(tuning)), catalogue.store_key(db, store)),
            )

    def undo_tuning(self, store: str) -> bool:
        with self._database.writing() as db:
            undo = (
                "UPDATE stores SET tunings = json_remove(tunings, '$[#-1]') WHERE key = ? AND tunings != '[]'"
            )
            return bool(db.execute(undo, (catalogue.store_key(db, store),)).rowcount)


def _feedback(db: sqlite3.Connection, store: int) -> Iterator[Feedback]:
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
