"""Getting ready to measure: the questions, and a store or memory that has what they are asked of."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bookwheel.errors import InputError
from bookwheel.eval.datasets import DataSet
from bookwheel.eval.matching import Content, located, with_names
from bookwheel.eval.questions import Question, answerable, questions_of
from bookwheel.eval.tables import Row
from bookwheel.ingest.folders import locate
from bookwheel.library import Library, Store
from bookwheel.records import Progress

_FEW = 20  # questions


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
        subject = Subject(data.name, library, name, questions, _cautions(questions))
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


def _cautions(questions: list[Question]) -> list[str]:
    by_model = sum(question.labelled_by.startswith("model") for question in questions)
    note = (
        f"{by_model} of the questions are model-labelled. Such questions tend to be easier than users' own."
    )
    few = ["With so few questions, the intervals mean little."] * (len(questions) < _FEW)
    return [note] * bool(by_model) + few


def _index(subject: Subject, data: DataSet, name: str, preset: str | None, progress: Progress | None) -> None:
    store = subject.library.store(name, preset)
    if data.has_corpus:
        _require_nothing_else(store, name, data)
        add = partial(store.ingest, data.folder) if data.folder else partial(store.add, data.documents)
        subject.notes += [
            f"Not read: {file}: {reason}" for file, reason in add(progress=progress).failed[:10]
        ]
    store.record()  # refuses a mistyped name
    questions, unknown = with_names(subject.questions, store.documents())
    subject.questions, astray = located(answerable(questions), partial(_content, store))
    subject.notes += _listed("Expected files that are not in the store, and so count as misses", unknown)
    subject.notes += _listed("Questions whose evidence or page is not in their file as given", astray)


def _require_nothing_else(store: Store, name: str, data: DataSet) -> None:
    """A data set must not replace the user's documents, nor be mixed with them."""
    texts = {document.name: document.text or document.title for document in data.documents}
    for held in store.documents():
        if data.folder and held.source and Path(held.source).is_relative_to(locate(data.folder)):
            continue
        if held.source or texts.get(held.name) != store.text(held.id):
            raise InputError(f"The store {name!r} has other documents than the data set's. Name a new store.")


def _content(store: Store, name: str) -> Content | None:
    match (reader := store.reader()).find(name):
        case [found]:
            passages = reader.passages(found.info.id, 0, found.info.passages)
            return Content(reader.text(found.info.id), {passage.page for passage in passages})
    return None


def _listed(what: str, names: list[str]) -> list[str]:
    names = list(dict.fromkeys(names))
    return [f"{what}: {len(names)} ({', '.join(names[:5])}{', ...' * (len(names) > 5)})"] if names else []


def _record(subject: Subject, data: DataSet, preset: str | None, progress: Progress | None) -> None:
    asked = {question.namespace for question in subject.questions}
    threads = [(place, turns) for place, turns in data.dialogues.items() if place[0] in asked]
    for done, ((namespace, thread), turns) in enumerate(threads):
        if progress:
            progress(done, len(threads), namespace)
        subject.library.memory(namespace, preset).record(turns, thread)
