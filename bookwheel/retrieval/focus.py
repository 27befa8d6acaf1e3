"""A query that says where to look and then what for, as in "Acme supply contract: can they raise prices?"

The first part matches the passages in which a document speaks of itself, and they seldom answer.
"""

import re
from dataclasses import replace

from bookwheel.filters import HasId
from bookwheel.retrieval.candidates import Candidate, by_keyword, by_vector
from bookwheel.retrieval.fusion import fuse, lifted
from bookwheel.retrieval.naming import share_named
from bookwheel.retrieval.rewriting import content_words

_BREAK = re.compile(r"[:;]\s+")
_LEAST_NAMED = 0.5  # file names have codes and versions that nobody says


def last_part(query: str) -> str:
    """What follows the opening, unless that is the question and this only an aside, like "how?"."""
    opening, *rest = _BREAK.split(query, maxsplit=1)
    return query if "?" in opening or not content_words("".join(rest)) else rest[0]


def question(query: str, best: Candidate) -> str:
    """The query, without its opening if that names the long document that the best hit is from."""
    document, rest = best.stored.document, last_part(query)
    if rest == query or document.passages == 1:
        return query
    return rest if share_named(document, query.removesuffix(rest)) >= _LEAST_NAMED else query


def focus(asked: str, ranked: list[Candidate], depth: int, vector_weight: float) -> list[Candidate]:
    """Search the best hit's document for the question alone. That counts as much as the whole query."""
    probe, document = ranked[0].probe, ranked[0].stored.document
    inside = replace(probe, view=probe.view.narrowed(HasId((document.id,))), vector=probe.last_part)
    by_words = by_keyword([inside], asked, depth) if probe.terms else []
    found = fuse(by_words, by_vector([inside], depth), depth, vector_weight)
    return lifted(ranked, {(probe, each.key): each.fused for each in found}, keep_best=False)
