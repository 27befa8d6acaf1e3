"""Getting ready to measure: the questions, and a store or memory that has what they are asked of."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from bookwheel.errors import InputError
from bookwheel.eval.datasets import DataSet
from bookwheel.eval.matching import with_names
from bookwheel.eval.questions import Question, answerable, questions_of
from bookwheel.eval.tables import Row
from bookwheel.ingest.writer import Progress
from bookwheel.library import Library


@dataclass
class Subject:
    name: str
    library: Library
    store: str | None  # None for dialogues
    questions: list[Question]
    notes: list[str]


@contextmanager
def prepared(
    data: DataSet | None, store: str | None, preset: str | None, limit: int | None, progress: Progress | None
) -> Iterator[Subject]:
    """With no data set, the store's feedback is asked. A corpus goes into `store`, or a scratch one."""
    with ExitStack() as stack:
        is_scratch = data and data.has_corpus and store is None
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="bookwheel-")) if is_scratch else None
        library, name = stack.enter_context(Library(home)), store or "default"
        data = data or _from_feedback(library, name)
        if not (questions := answerable(data.questions)[:limit]):
            raise InputError(f"{data.name} has no question with an expected answer.")
        subject = Subject(data.name, library, name, questions, _provenance(questions))
        if data.dialogues and not is_scratch:
            raise InputError(
                "Dialogues are measured in a scratch library, and cannot be tuned. Leave out --store."
            )
        if data.dialogues:
            _record(subject, data, preset, progress)
        else:
            _index(subject, data, name, preset, progress)
        yield replace(subject, store=None) if data.dialogues else subject


def _from_feedback(library: Library, store: str) -> DataSet:
    if not (feedback := library.store(store).feedback()):
        raise InputError(f"The store {store!r} has no feedback yet. Give a file of questions.")
    return DataSet(f"feedback on {store}", questions_of([Row("feedback", vars(each)) for each in feedback]))


def _provenance(questions: list[Question]) -> list[str]:
    by_model = sum(question.labelled_by.startswith("model") for question in questions)
    note = (
        f"{by_model} of the questions are model-labelled. Such questions tend to be easier than users' own."
    )
    return [note] if by_model else []


def _index(subject: Subject, data: DataSet, name: str, preset: str | None, progress: Progress | None) -> None:
    store = subject.library.store(name, preset)
    report = (
        store.ingest(data.folder, progress=progress)
        if data.folder
        else store.add(data.documents, progress=progress)
    )
    subject.notes += [f"Not read: {file}: {reason}" for file, reason in report.failed[:10]]
    subject.library.search([], stores=[name])  # refuses a mistyped name
    questions, unknown = with_names(subject.questions, store.documents())
    subject.questions = answerable(questions)
    if unknown:
        listed = ", ".join(unknown[:5]) + ", ..." * (len(unknown) > 5)
        subject.notes.append(
            f"Expected files that are not in the store, and so count as misses: {len(unknown)} ({listed})"
        )


def _record(subject: Subject, data: DataSet, preset: str | None, progress: Progress | None) -> None:
    asked = {question.namespace for question in subject.questions}
    threads = [(place, turns) for place, turns in data.dialogues.items() if place[0] in asked]
    for done, ((namespace, thread), turns) in enumerate(threads):
        if progress:
            progress(done, len(threads), namespace)
        subject.library.memory(namespace, preset).record(turns, thread)
