"""The plain values of what an operator looks after: the log of queries, and erasure."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple


class Asking(NamedTuple):
    """One query of one search. It holds ids, so that nothing of a deleted document stays in the log."""

    at: float
    key: str
    query: str
    score: float  # of the best hit, or 0
    stores: list[str]
    hits: list[tuple[str, str]]  # the store and the document of each, best first


@dataclass(frozen=True, kw_only=True)
class LoggedQuery:
    """A query, with every time that it was asked. The fields from `at` on are of the last time."""

    query: str
    times: int
    unanswered: int  # the times at which no hit answered it
    keys: tuple[str, ...]
    at: datetime
    score: float
    hits: tuple[str, ...]  # the names of the documents, best first


@dataclass(kw_only=True)
class Erasure:
    """What was erased, or would be. `documents` lists (store, name, id) of those that are left to decide."""

    memories: dict[str, int] = field(default_factory=dict)  # by namespace
    responses: int = 0
    marks: int = 0
    queries: int = 0
    documents: list[tuple[str, str, str]] = field(default_factory=list)
