"""Searching for each part of a question, so that the hits cover them all.

In a part, #1 stands for the answer to the first part, and #0 for the answer to the question itself.
"""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest

from bookwheel import events
from bookwheel.errors import ModelError
from bookwheel.models.chat import CheckedChat, object_schema
from bookwheel.records import RELEVANT, Hit
from bookwheel.retrieval.pipeline import Request, Results
from bookwheel.retrieval.query import LONGEST_QUESTION, MOST_PARTS, Query, content_words
from bookwheel.text.analysis import stems
from bookwheel.text.normalise import storable
from bookwheel.text.sentences import sentences

_ANSWER = re.compile(r"#(\d)\b")
_NAME = re.compile(r"\b[A-ZÀ-Þ][\w'’-]*(?: (?:(?:of|the|de|von|van) )?[A-ZÀ-Þ][\w'’-]*)*")
_NAMES = 3
_LEAST_SEED = 0.1
_INSTRUCTIONS = f"""You turn a question into queries for a search engine. Do not answer it. Reply with JSON.
Give one short query for each thing to look up, at most {MOST_PARTS}, in the question's language. \
Each stands alone, and keeps names, numbers and codes as they are. If one needs the answer to an earlier \
one, write #1 for the answer to the first, and #2 for the second."""
_EXAMPLES = {
    "hi, could you tell me what parking costs and when the gate shuts?": [
        "parking cost",
        "gate closing time",
    ],
    "Who leads the team that owns the billing service?": [
        "team that owns the billing service",
        "leader of #1",
    ],
    "Why does ERR_17 occur?": ["cause of ERR_17"],
}
_SCHEMA = object_schema(queries={"type": "array", "items": {"type": "string"}, "maxItems": MOST_PARTS})


def search_in_parts(
    find: Callable[[Request], list[Hit]], request: Request, chat: CheckedChat | None
) -> Results:
    """Several queries are parts already, and are not split."""
    found: dict[str, list[Hit]] = {}

    def ask(query: str, seed: Hit | None = None) -> str:
        if query and query not in found:
            hits = find(replace(request, query=query, min_score=0))
            found[query] = _following(seed, hits) if seed else hits
        return query

    asked = [ask(query.text) for query in request.queries]
    for part in _split(request.queries[0], chat) if len(asked) == 1 else ():
        asked.append(ask(*_filled(part.strip(), asked, found)))
    return Results(tuple(found), _covering(list(found.values()), request))


def _split(query: Query, chat: CheckedChat | None) -> list[str]:
    """A search must not fail for the chat model's sake, so the rules stand in for it."""
    if chat and len(query.text) <= LONGEST_QUESTION:
        try:
            return _by_model(query.text, chat)
        except ModelError as error:
            events.note("the chat model could not rewrite a query", logging.WARNING, **events.fault(error))
    return query.parts


def _by_model(question: str, chat: CheckedChat) -> list[str]:
    shown = (turn for asked, parts in _EXAMPLES.items() for turn in (asked, json.dumps({"queries": parts})))
    match chat.structured(_INSTRUCTIONS, [*shown, question], _SCHEMA):
        case {"queries": [str(), *_] as given}:
            return [storable(part)[:LONGEST_QUESTION] for part in given if isinstance(part, str)][:MOST_PARTS]
    raise ModelError("The chat model gave no list of queries.")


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
    seen = stems(f"{seed.title} {seed.text}")
    still_open = [word for word in content_words(earlier) if not stems(word) <= seen]
    return " ".join([*still_open, *names]) if still_open else "", seed


def _names(query: str, hit: Hit) -> list[str]:
    wanted = stems(query)
    ordered = sorted(sentences(hit.text), key=lambda sentence: -len(wanted & stems(sentence)))
    names = (name for sentence in ordered for name in _NAME.findall(sentence) if content_words(name))
    return [name for name in dict.fromkeys(names) if not stems(name) <= wanted][:_NAMES]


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
