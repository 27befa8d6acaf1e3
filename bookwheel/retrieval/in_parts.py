"""Searching for each part of a question, so that the hits cover them all."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from bookwheel.models.shelf import Shelf
from bookwheel.records import RELEVANT, Hit, StoreRecord
from bookwheel.retrieval.pipeline import Search
from bookwheel.retrieval.request import Request
from bookwheel.retrieval.rewriting import content_words, split
from bookwheel.storage.interface import Storage
from bookwheel.text.analysis import terms
from bookwheel.text.sentences import sentences

_ANSWER = re.compile(r"#(\d)\b")
_NAME = re.compile(r"\b[A-ZÀ-Þ][\w'’-]*(?: (?:(?:of|the|de|von|van) )?[A-ZÀ-Þ][\w'’-]*)*")
_NAMES = 3
_LEAST_SEED = 0.1


def search_in_parts(
    storage: Storage, shelf: Shelf, stores: Sequence[StoreRecord], request: Request, with_chat: bool
) -> tuple[tuple[str, ...], list[Hit]]:
    """The queries that were searched, and the hits. Several queries are parts already, and are not split."""
    found: dict[str, list[Hit]] = {}

    def ask(query: str, seed: Hit | None = None) -> str:
        if query and query not in found:
            hits = Search(storage, shelf, stores, replace(request, queries=(query,), min_score=0)).hits()
            found[query] = _following(seed, hits) if seed else hits
        return query

    chat = shelf.chat() if with_chat and shelf.has_chat else None
    asked = [ask(query) for query in request.queries]
    for part in split(asked[0], chat) if len(asked) == 1 else ():
        asked.append(ask(*_filled(part.strip(), asked, found)))
    return tuple(found), _covering(list(found.values()), request)


def _following(seed: Hit, hits: list[Hit]) -> list[Hit]:
    """A second step is only as sure as the first, whose own passage it would find again."""
    return [replace(hit, score=hit.score * seed.score) for hit in hits if _place(hit) != _place(seed)]


def _filled(part: str, asked: list[str], found: dict[str, list[Hit]]) -> tuple[str, Hit | None]:
    """The query, and the hit that it follows from. The names in that hit stand for its answer."""
    mark = _ANSWER.search(part)
    if not mark or int(mark[1]) >= len(asked) or mark[0] in asked[0]:  # the question's own "ticket #1"
        return part, None
    earlier = asked[int(mark[1])]
    seed = next(iter(found.get(earlier, ())), None)
    if not seed or seed.score < _LEAST_SEED or not (names := _names(earlier, seed)):
        return "", None
    if part != "#0":
        return _ANSWER.sub("", part.replace(mark[0], " ".join(names))), seed
    seen = _stems(f"{seed.title} {seed.text}")
    still_open = [word for word in content_words(earlier) if not _stems(word) <= seen]
    return " ".join([*still_open, *names]) if still_open else "", seed


def _names(query: str, hit: Hit) -> list[str]:
    wanted = _stems(query)
    ordered = sorted(sentences(hit.text), key=lambda sentence: -len(wanted & _stems(sentence)))
    names = (name for sentence in ordered for name in _NAME.findall(sentence) if content_words(name))
    return [name for name in dict.fromkeys(names) if not _stems(name) <= wanted][:_NAMES]


def _stems(text: str) -> set[str]:
    return set(terms(text, "en"))


def _covering(lists: list[list[Hit]], request: Request) -> list[Hit]:
    """The lists take turns with their relevant hits, so that no part can crowd out another."""
    best: dict[tuple[str, str, int], Hit] = {}
    for hit in sorted((hit for hits in lists for hit in hits), key=lambda hit: -hit.score):
        best.setdefault(_place(hit), hit)
    least = RELEVANT * max((hit.score for hit in best.values()), default=0)
    in_turns = (hit for turn in zip_longest(*lists[::-1]) for hit in turn if hit and hit.score >= least)
    wanted = [
        place
        for place in dict.fromkeys([*map(_place, in_turns), *best])
        if best[place].score >= request.min_score
    ]
    chosen = set(wanted[: request.k])
    return [hit for place, hit in best.items() if place in chosen]


def _place(hit: Hit) -> tuple[str, str, int]:
    return hit.store_id, hit.document_id, hit.position
