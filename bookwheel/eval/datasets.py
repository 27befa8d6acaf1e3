"""A data set: questions, and the documents or dialogues that they are asked of, if it has its own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bookwheel.errors import InputError
from bookwheel.eval.questions import Label, Question, history_of, question_text, questions_of
from bookwheel.eval.tables import Row, rows
from bookwheel.memory_records import Turn
from bookwheel.records import Document

_QUESTION_FILES = ("questions.jsonl", "questions.csv", "questions.tsv")
_DATE_SPELLINGS = ("%I:%M %p on %d %B, %Y", "%B-%d-%Y", "%d %B %Y", "%B %d, %Y")


@dataclass
class DataSet:
    name: str
    questions: list[Question]
    folder: Path | None = None  # of files to ingest
    documents: list[Document] = field(default_factory=list)
    dialogues: dict[tuple[str, str], list[Turn]] = field(default_factory=dict)  # by namespace and thread

    @property
    def has_corpus(self) -> bool:
        return bool(self.folder or self.documents or self.dialogues)


def samples() -> Path:
    """A wheel has a copy of data/."""
    packaged = Path(__file__).parent / "samples"
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "data"


def load(path: Path, split: str = "test", skip: Mapping[str, str] | None = None) -> DataSet:
    """`skip` leaves out the questions that have one of these values."""
    data = _with_answers(path, split, skip or {})
    if (file := path / "unanswerable.jsonl").is_file():
        data.questions += questions_of([Row(r.place, r.fields | {"answerable": False}) for r in rows(file)])
    return data


def _with_answers(path: Path, split: str, skip: Mapping[str, str]) -> DataSet:
    name = path.resolve().name
    if not path.is_dir():
        return DataSet(name, questions_of(_without(rows(path), skip)))
    if (path / "corpus.jsonl").is_file():
        return _beir(path, split, skip)
    files = [path / file for file in _QUESTION_FILES if (path / file).is_file()]
    if not (files and (path / "docs").is_dir()):
        raise InputError(
            f"{path} is no data set. It needs docs/ and questions.jsonl or questions.csv, or BEIR's "
            "corpus.jsonl, queries.jsonl and qrels/."
        )
    return DataSet(name, questions_of(_without(rows(files[0]), skip)), folder=path / "docs")


def _without(given: list[Row], skip: Mapping[str, str]) -> list[Row]:
    def value(row: Row, key: str) -> str:
        return str(row.fields.get(key.lower(), row.within("metadata").fields.get(key)))

    for key, wanted in skip.items():
        if not any(value(row, key) == wanted for row in given):
            raise InputError(f"No question has {key}={wanted}, so there is nothing to skip.")
    return [row for row in given if not any(value(row, key) == wanted for key, wanted in skip.items())]


def _beir(folder: Path, split: str, skip: Mapping[str, str]) -> DataSet:
    splits = sorted(file.stem for file in (folder / "qrels").glob("*.tsv"))
    if split not in splits:
        raise InputError(
            f"{folder / 'qrels'} has no {split}.tsv. Its splits are: {', '.join(splits) or 'none'}."
        )
    labels = defaultdict(list)
    for row in rows(folder / "qrels" / f"{split}.tsv"):
        grade = row.whole_number("score", row.required("score"))
        labels[row.required("query-id")].append(Label(row.required("corpus-id"), grade=grade))
    questions = [
        Question(
            name,
            question_text(row, "text"),
            tuple(labels[name]),
            row.within("metadata").text("conversation"),
            history=history_of(row),
        )
        for row in _without(rows(folder / "queries.jsonl"), skip)
        if (name := row.required("_id")) in labels
    ]
    corpus, data = rows(folder / "corpus.jsonl"), DataSet(f"{folder.resolve().name} ({split})", questions)
    if questions and all(question.namespace for question in questions):
        data.dialogues = _dialogues(corpus)
    else:
        data.documents = list(_documents(corpus))
    if not data.has_corpus:
        raise InputError(f"{folder / 'corpus.jsonl'} has no text.")
    return data


def _documents(corpus: list[Row]) -> Iterator[Document]:
    for row in corpus:
        if row.text("text") or row.text("title"):
            yield Document(row.required("_id"), row.text("text"), row.text("title"))


def _dialogues(corpus: list[Row]) -> dict[tuple[str, str], list[Turn]]:
    threads: dict[tuple[str, str], list[Turn]] = defaultdict(list)
    for row in corpus:
        about = row.within("metadata")
        turns = threads[about.required("conversation"), about.text("session") or "default"]
        speaker, caption = about.required("speaker", "role"), about.text("image_caption")
        text = row.text("text").removeprefix(f"{speaker}: ") + f" [photo: {caption}]" * bool(caption)
        at = _date(about) + timedelta(seconds=len(turns)) if about.get("date") else None
        turns.append(Turn(speaker, text, at, row.required("_id")))
    return dict(threads)


def _date(about: Row) -> datetime:
    text = about.text("date")
    for spelling in (None, *_DATE_SPELLINGS):
        with suppress(ValueError):
            moment = datetime.strptime(text, spelling) if spelling else datetime.fromisoformat(text)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise about.error(f"{text[:40]!r} is no date. Write it as 2026-03-14T09:30")
