"""Finding the documents that a user's labels mean."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from bookwheel.errors import InputError
from bookwheel.eval.judging import locate
from bookwheel.eval.questions import Label, Question
from bookwheel.records import DocumentInfo


class Content(NamedTuple):
    text: str
    pages: set[int | None]


Contents = Callable[[str], Content | None]  # by a document's name; None unless just one has it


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


def located(questions: Sequence[Question], contents: Contents) -> tuple[list[Question], list[str]]:
    """With the places of their evidence, and the labels whose evidence or page is not in their document."""
    contents, astray = lru_cache(32)(contents), []

    def place(question: Question, label: Label) -> Label:
        if not (label.evidence or label.page) or not (found := contents(label.document)):
            return label
        spans = locate(label.evidence, found.text) if label.evidence else ()
        if (label.evidence and not spans) or (label.page and label.page not in found.pages):
            astray.append(question.id)
        return label._replace(spans=spans)

    return [replace(q, labels=tuple(place(q, x) for x in q.labels)) for q in questions], astray


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./").casefold()
