"""Labelled questions, and reading them from a user's file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bookwheel.errors import InputError
from bookwheel.eval.tables import Row
from bookwheel.retrieval.query import MAX_QUERY_LENGTH, History, check_history

_DOCUMENT = ("file", "expected_file", "expected", "filename", "doc", "document", "source")


class Label(NamedTuple):
    """Something that a search should find: a document, a page of it, or some of its words."""

    document: str
    page: int | None = None
    evidence: str = ""
    grade: int = 1  # 0 for what is known not to answer
    spans: tuple[tuple[int, int], ...] = ()  # where the evidence stands in the document, if that is known


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    labels: tuple[Label, ...]
    namespace: str = ""  # of a dialogue
    labelled_by: str = ""
    history: History = field(default=(), hash=False)
    has_answer: bool = True


def question_text(row: Row, *names: str) -> str:
    if len(text := row.required(*names)) > MAX_QUERY_LENGTH:
        raise row.error(f"a question may have at most {MAX_QUERY_LENGTH:,} characters")
    return text


def questions_of(rows: Sequence[Row]) -> list[Question]:
    """Rows with the same question are one question. If every row has pages, they are what is judged."""
    by_page = all(row.get("page", "pages") is not None for row in rows if _has_answer(row))
    found: dict[tuple[str, ...], Question] = {}
    for row in rows:
        text, given_id = question_text(row, "question", "query", "text"), row.text("id", "_id")
        new = Question(given_id, text, (), "", row.text("labelled_by"), history_of(row), _has_answer(row))
        known = found.setdefault(same := (given_id, text, repr(new.history)), new)
        if known.has_answer != new.has_answer:
            raise row.error("another row says otherwise about whether this question has an answer")
        found[same] = replace(
            known, labels=(*known.labels, *(_labels(row, by_page) if new.has_answer else ()))
        )
    has_ids = len({question.id for question in found.values()} - {""}) == len(found)
    return [q if has_ids else replace(q, id=f"q{n}") for n, q in enumerate(found.values(), 1)]


def history_of(row: Row) -> History:
    """A list of messages, or as in a spreadsheet's cell, the user's earlier turns with one on each line."""
    given = row.get("history") or []
    if isinstance(given, str):
        given = [{"role": "user", "content": line} for line in given.splitlines()]
    try:
        check_history(given)
    except InputError as error:
        raise row.error("history must be a list of messages, each with a role and content") from error
    return tuple(given)


def _has_answer(row: Row) -> bool:
    given = "yes" if row.get("answerable") is None else str(row.get("answerable")).strip().lower()
    if given not in ("yes", "true", "1", "no", "false", "0"):
        raise row.error("answerable must be yes or no")
    return given in ("yes", "true", "1")


def answerable(questions: Iterable[Question]) -> list[Question]:
    """Each with only the labels that answer it."""
    kept = (replace(q, labels=tuple(dict.fromkeys(x for x in q.labels if x.grade > 0))) for q in questions)
    return [question for question in kept if question.labels]


def _labels(row: Row, by_page: bool) -> Iterator[Label]:
    given = row.get(*_DOCUMENT)
    listed = [Row(row.place, {"file": each}) for each in given] if isinstance(given, list) else [row]
    grade = 1 if row.get("grade") is None else row.whole_number("grade", row.get("grade"))
    pages, evidence = _pages(row), _evidence(row)
    for document in (each.required(*_DOCUMENT) for each in listed):
        if evidence and not (by_page and not row.get("evidence")):
            yield from (
                Label(document, pages[0] if len(pages) == 1 else None, text, grade) for text in evidence
            )
        else:
            yield from (Label(document, page, "", grade) for page in pages or [None])


def _pages(row: Row) -> list[int | None]:
    given = row.get("page", "pages")
    listed = given if isinstance(given, list) else re.split(r"[\s,;]+", str(given).strip())
    pages = [] if given is None else [row.whole_number("page", page) for page in listed if page != ""]
    if any(page < 1 for page in pages):
        raise row.error("pages count from 1")
    return [*pages]


def _evidence(row: Row) -> list[str]:
    spans = row.get("spans") or []
    if not (isinstance(spans, list) and all(isinstance(span, dict) for span in spans)):
        raise row.error('spans must be a list such as [{"text": "..."}]')
    texts = [row.text("evidence", "quote"), *(Row(row.place, span).required("text") for span in spans)]
    return [text for text in texts if re.search(r"\w", text)]
