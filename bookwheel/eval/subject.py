"""Getting ready to measure: a store or memory to ask, and the questions with their labels found in it."""

import hashlib
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from bookwheel.errors import InputError
from bookwheel.eval import judging
from bookwheel.eval.datasets import DataSet
from bookwheel.eval.questions import Label, Question, answerable, questions_of
from bookwheel.eval.tables import Row
from bookwheel.ingest.folders import locate
from bookwheel.library import Library, Store
from bookwheel.records import DocumentInfo, Progress

_FEW = 20  # questions


@dataclass
class Subject:
    name: str
    library: Library
    store: str | None  # None for dialogues
    questions: list[Question]
    notes: list[str]
    unanswerable: list[Question]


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
        unanswerable = [question for question in data.questions if not question.has_answer][:limit]
        subject = Subject(data.name, library, name, questions, _cautions(questions), unanswerable)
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
        if any(name in (each.name, each.id) for each in subject.library.stores()):
            _require_nothing_else(store, name, data)
        add = partial(store.ingest, data.folder) if data.folder else partial(store.add, data.documents)
        subject.notes += [
            f"Not read: {file}: {reason}" for file, reason in add(progress=progress).failed[:10]
        ]
    store.record()  # refuses a mistyped name
    questions, unknown = with_names(subject.questions, store.documents())
    subject.questions, astray = _located(answerable(questions), store)
    subject.notes += _listed("Expected files that are not in the store, and so count as misses", unknown)
    subject.notes += _listed("Questions whose evidence or page is not in their file as given", astray)


def _require_nothing_else(store: Store, name: str, data: DataSet) -> None:
    """A data set must not replace the user's documents, nor be mixed with them."""
    texts = {document.name: document.text or document.title for document in data.documents}
    for held in store.documents():
        if data.folder and held.source and Path(held.source).is_relative_to(locate(data.folder)):
            continue
        digest = hashlib.sha256(
            texts.get(held.name, "").encode()
        ).hexdigest()  # the stored text may be masked
        if held.source or any(each.origin.digest != digest for each in store.reader().find(held.id)):
            raise InputError(f"The store {name!r} has other documents than the data set's. Name a new store.")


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


def with_names(
    questions: Sequence[Question], documents: Sequence[DocumentInfo]
) -> tuple[list[Question], list[str]]:
    """With each label's document named as in the store, and the labels that match none.

    A label is a name, an id, or the end of a name or a path. One that matches none stays, and is a miss.
    """
    exact = {key: {document.name} for document in documents for key in (document.id, document.name)}
    wanted = {label.document for question in questions for label in question.labels}
    by_ending: dict[str, set[str]] = defaultdict(set)
    for document in documents if wanted - set(exact) else ():
        for steps in (_folded(document.name).split("/"), _folded(document.source or "").split("/")):
            for first in range(len(steps)):
                by_ending["/".join(steps[first:])].add(document.name)
    names = {label: exact.get(label) or by_ending.get(_folded(label), set()) for label in sorted(wanted)}
    for label, found in names.items():
        if len(found) > 1:
            raise InputError(
                f"{label!r} could be any of: {', '.join(sorted(found)[:10])}. Give more of its path."
            )
    unknown = [label for label, found in names.items() if not found]
    if len(unknown) == len(names):
        has = f"It has, for example, {documents[0].name!r}." if documents else "It is empty."
        raise InputError(f"The store has none of the expected files, such as {unknown[0]!r}. {has}")
    renamed = [
        replace(
            q, labels=tuple(x._replace(document=min(names[x.document] or {x.document})) for x in q.labels)
        )
        for q in questions
    ]
    return renamed, unknown


def _located(questions: Sequence[Question], store: Store) -> tuple[list[Question], list[str]]:
    """With the places of their evidence, and the labels whose evidence or page is not in their document."""
    reader, astray = store.reader(), []

    @lru_cache(32)
    def text_and_pages(document: str, passages: int) -> tuple[str, set[int | None]]:
        return reader.text(document), {passage.page for passage in reader.passages(document, 0, passages)}

    def place(question: Question, label: Label) -> Label:
        if not (label.evidence or label.page) or len(found := reader.find(label.document)) != 1:
            return label
        text, pages = text_and_pages(found[0].info.id, found[0].info.passages)
        spans = judging.locate(label.evidence, text) if label.evidence else ()
        if (label.evidence and not spans) or (label.page and label.page not in pages):
            astray.append(question.id)
        return label._replace(spans=spans)

    return [replace(q, labels=tuple(place(q, x) for x in q.labels)) for q in questions], astray


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./").casefold()
