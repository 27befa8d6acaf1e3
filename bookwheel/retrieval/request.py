"""What a search is asked to do, checked."""

from collections.abc import Sequence
from dataclasses import dataclass

from bookwheel.errors import InputError
from bookwheel.filters import Filter
from bookwheel.records import Mode, Tuning
from bookwheel.settings import require_choice
from bookwheel.text.normalise import storable

MAX_HITS = 1000
MAX_QUERIES = 32
MAX_QUERY_LENGTH = 16_000


@dataclass(frozen=True)
class Request:
    queries: tuple[str, ...]
    k: int
    mode: Mode
    rerank: bool
    where: Filter | None
    min_score: float
    explain: bool
    tuning: Tuning | None = None  # in place of the stores' own

    def __post_init__(self) -> None:
        require_choice("The mode", self.mode, ("hybrid", "keyword", "vector"))
        if isinstance(self.k, bool) or not isinstance(self.k, int) or not 1 <= self.k <= MAX_HITS:
            raise InputError(f"k must be a whole number from 1 to {MAX_HITS:,}, not {self.k!r}.")
        if not isinstance(self.min_score, int | float) or not 0 <= self.min_score <= 1:
            raise InputError(f"The minimum score must be a number from 0 to 1, not {self.min_score!r}.")


def check_question(question: object) -> str:
    if not isinstance(question, str) or not check_queries(question):
        raise InputError("The question must be a string, and not blank.")
    return check_queries(question)[0]


def check_queries(query: object) -> tuple[str, ...]:
    """Blank and repeated queries are left out."""
    queries = [query] if isinstance(query, str) else query
    if (
        not isinstance(queries, Sequence)
        or len(queries) > MAX_QUERIES
        or not all(isinstance(q, str) for q in queries)
    ):
        raise InputError(f"The query must be a string, or a list of at most {MAX_QUERIES} strings.")
    if any(len(text) > MAX_QUERY_LENGTH for text in queries):
        raise InputError(
            f"The query is longer than the limit of {MAX_QUERY_LENGTH:,} characters. Shorten it."
        )
    return tuple(dict.fromkeys(storable(text).strip() for text in queries if text.strip()))
