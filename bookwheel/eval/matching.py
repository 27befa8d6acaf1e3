"""Finding the documents that a user's labels mean."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bookwheel.errors import InputError
from bookwheel.eval.questions import Question
from bookwheel.records import DocumentInfo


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


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./").casefold()
