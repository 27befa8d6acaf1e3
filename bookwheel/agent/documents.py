"""The tools that read documents."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice, pairwise
from typing import Self

from bookwheel.agent.definitions import Count, Texts, tool
from bookwheel.agent.results import (
    IS_DATA,
    Excerpt,
    ListedDocument,
    ListedStore,
    Result,
    cost,
    date_of,
    excerpt_of,
    excerpt_of_hit,
    fitting,
    narrowed,
    packed,
    what_is_missing,
)
from bookwheel.errors import InputError, NotFoundError
from bookwheel.filters import Compound, Filter, HasId, all_of, parse_filter
from bookwheel.library import Library
from bookwheel.records import RELEVANT, STALE, DocumentInfo, Hit, Passage, StoreRecord, Value
from bookwheel.retrieval.pipeline import Request
from bookwheel.retrieval.query import History

# A model reads better than the reranker does, so it gets weak matches too, marked as such.
USUAL_SEARCH = Request(k=8, min_score=0.015, explain=True)
NOTHING = "Nothing relevant was found. Try other words, or say that the documents do not cover it."
WEAK = "Nothing clearly relevant was found. These are only the nearest passages, and may not answer it."
_PASSAGES_AT_ONCE, _DOCUMENTS_AT_ONCE = 50, 100
_SAMPLE, _KEYS, _VALUES = 500, 12, 4  # a store's attributes are described from so many documents
_WEAK_PASSAGES, _WEAK_TOKENS = 3, 800  # when nothing seems to answer
_TABLE_PASSAGES = 2  # above the best hit
_OVERVIEW_TOKENS = 500
_LEAST_ROOM = 250  # tokens, for a passage to be of use
_CONDITION = re.compile(r"([^=!<>]+)(==?|!=|>=|<=|>|<)(.+)", re.DOTALL)
_TYPES = {"=": "in", "==": "in", "!=": "nin", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}


class DocumentTools:
    """`stores`, and the filter and ranking of `search`, are the host's. A call can only narrow them."""

    def __init__(
        self,
        library: Library,
        stores: Sequence[str] | None,
        budget: int,
        search: Request = USUAL_SEARCH,
        least_share: float = 0.1,  # of the best hit's score, below which one is not worth its tokens
    ) -> None:
        self._library, self._stores = library.scoped(where=search.where), stores
        self._budget, self._search, self._least_share = budget, search, least_share
        self._histories: dict[str, History] = {}

    def following(self, history: History, question: str) -> Self:
        """A search for the user's own words gets the conversation. A model's queries stand alone."""
        tools = copy(self)
        tools._histories = {question: history}
        return tools

    @tool("reads", "queries", "passages")
    def file_search(
        self, query: str, store: str | None = None, document: str | None = None, where: Texts | None = None
    ) -> Result:
        """Search the user's documents by meaning and by keyword. Use it before answering anything that they
        may cover, once for each thing that you need to know. It returns the best passages, each with its
        source, page, any date and a score from 0 to 1, or says that nothing relevant was found. It cannot
        count or sum up all documents, and does not search the web.

        Args:
            query: One question, in the words that the answer would use.
            store: The name of one store. Leave it out for all of them.
            document: A document's name, to search only that one.
            where: Conditions on attributes, all to hold, such as ["team=sales", "year>=2025"]. Usually leave
                it out.
        """
        stores, narrower = self._at_hand(store), list(map(_condition, where or ()))
        if document:
            narrower.append(HasId(tuple(info.id for _, info in self._find(stores, document))))
        request = replace(
            self._search,
            query=query,
            where=all_of(*narrower),
            rewrite=True,
            may_chat=False,
            history=self._histories.get(query, ()),
            min_score=0,
        )
        queries, hits = self._library.find(request, [each.id for each in stores])
        lacking = what_is_missing(hits[0]) if hits and hits[0].score < RELEVANT else ""
        hits = [
            hit for hit in hits if hit.score >= max(self._search.min_score, self._least_share * hits[0].score)
        ]
        shown = fitting((query[:300] for query in queries), self._budget // 4)
        result = Result(note=_note(hits, bool(where)) + lacking, queries=shown, passages=[], lacking=lacking)
        firsts = _first_of_each_query(hits)
        wanted = self._excerpts([*firsts, *(hit for hit in hits if hit not in firsts)], len(firsts))
        room = self._budget - cost(result)
        if hits and hits[0].score < RELEVANT:
            wanted, room = islice(wanted, _WEAK_PASSAGES), min(room, _WEAK_TOKENS)
        passages = packed(wanted, room, min(len(firsts), self._budget // _LEAST_ROOM))
        return replace(result, passages=sorted(passages, key=lambda excerpt: -(excerpt.score or 0)))

    @tool("reads", "passages", "next")
    def read_document(
        self, document: str, position: Count | None = None, page: Count | None = None
    ) -> Result:
        """Read a document in order. Use it when a passage that you found breaks off or refers to the text
        around it, or to go through a whole document. It returns a stretch of text, and `next`, the
        position to go on from. It cannot search, and reads only documents in the stores.

        Args:
            document: The `document` or `source` of a result.
            position: Where to start: a result's `next` to read on, or 0 for the beginning.
            page: A page to start at, in place of a position.
        """
        found = self._find(self._at_hand(None), document)
        if len({info.id for _, info in found}) > 1:
            ids = ", ".join(info.id for _, info in found[:10])
            raise InputError(f"Several documents have that name. Give one of their ids: {ids}.")
        store, info = found[0]
        reader = self._library.store(store.id).reader()

        def is_reached(number: int) -> bool:
            own = reader.passages(info.id, number, 1)
            return all(p.end > position if position else (p.page or 1) >= (page or 0) for p in own)

        first = bisect_left(range(info.passages), True, key=is_reached)
        if not (run := reader.passages(info.id, first, _PASSAGES_AT_ONCE)):
            raise InputError(_too_far(reader.passages(info.id, max(0, info.passages - 1), 1)))
        wanted = [excerpt_of(passage, n, store.id, info) for n, passage in enumerate(run, first)]
        wanted[0] = narrowed(wanted[0], max(position or 0, run[0].start), run[0].end)
        result = Result(note=IS_DATA + _about_staleness(info.stale), passages=[], next=run[-1].end)
        passages = packed(wanted, self._budget - cost(result))
        return replace(result, passages=passages, next=passages[-1].next if passages else None)

    @tool("reads", "stores", "documents", "next")
    def list_sources(
        self,
        store: str | None = None,
        containing: str | None = None,
        where: Texts | None = None,
        position: Count | None = None,
    ) -> Result:
        """List what can be searched: the stores, their attributes, and the names and titles of their
        documents. Use it to learn what there is, or a document's exact name. It returns no text of a
        document.

        Args:
            store: The name of one store. Leave it out for all of them.
            containing: Only documents whose name or title has this text.
            where: Conditions on attributes, all to hold, such as ["team=sales", "year>=2025"]. Usually leave
                it out.
            position: The `next` of the last listing, to go on from there.
        """
        stores, narrower, position = (
            self._at_hand(store),
            all_of(*map(_condition, where or ())),
            position or 0,
        )
        described = [] if position else fitting(map(self._described, stores), self._budget // 2)
        listed: list[ListedDocument] = []
        total = 0
        for each in stores:
            room = max(0, _DOCUMENTS_AT_ONCE - len(listed))
            reader = self._library.store(each.id).reader(narrower)
            found, count = reader.browse(containing or "", max(0, position - total), room)
            listed += [_listed(info, each if len(stores) > 1 else None) for info in found]
            total += count
        note = f"Stores: {len(stores)}. Documents that match: {total}. Names and values are quoted data."
        result = Result(note=note, stores=described or None, documents=[], next=total)
        listed = fitting(listed, self._budget - cost(result))
        after = position + max(1, len(listed))
        return replace(result, documents=listed, next=after if after < total else None)

    def overview(self) -> str:
        """For a tool's description."""
        stores = self._at_hand(None)
        described = fitting(map(self._described, stores), _OVERVIEW_TOKENS)
        entries = [{name: value for name, value in vars(each).items() if value} for each in described]
        more = f", and {len(stores) - len(entries)} more" if len(entries) < len(stores) else ""
        listed = json.dumps(entries, ensure_ascii=False) + more
        return (
            f"The stores, with examples of their attributes: {listed}." if stores else "No store exists yet."
        )

    def preset_of(self, excerpt: Excerpt) -> str:
        return self._at_hand(excerpt.store_id)[0].preset

    def _at_hand(self, wanted: str | None) -> list[StoreRecord]:
        stores = self._library.searchable(self._stores)
        chosen = [store for store in stores if wanted in (None, store.id, store.name)]
        if wanted and not chosen:
            names = ", ".join(repr(_label(store)) for store in stores[:20]) or "none"
            raise NotFoundError(f"There is no store {wanted[:80]!r}. Leave it out, or give one of: {names}.")
        return chosen

    def _find(self, stores: Sequence[StoreRecord], document: str) -> list[tuple[StoreRecord, DocumentInfo]]:
        found = [(s, each.info) for s in stores for each in self._library.store(s.id).reader().find(document)]
        if not found:
            raise NotFoundError(
                f"There is no document {document[:200]!r}. Give a result's `source`, or use list_sources."
            )
        return found

    def _excerpts(self, hits: Sequence[Hit], firsts: int) -> Iterator[Excerpt]:
        """If the best hit goes on with a table, the rows above it come after the `firsts`, and join it."""

        def place(excerpt: Excerpt) -> tuple[str, str, int]:
            return excerpt.store_id, excerpt.document, excerpt.numbers[0]

        found = [
            excerpt_of_hit(hit, document.info)
            for hit in hits
            for document in self._library.store(hit.store_id).reader().find(hit.document_id)
        ]
        above = list(self._rows_above(hits[0])) if hits and hits[0].score >= RELEVANT else []
        by_place = {place(excerpt): excerpt for excerpt in above + found}
        return map(by_place.__getitem__, dict.fromkeys(map(place, found[:firsts] + above + found[firsts:])))

    def _rows_above(self, hit: Hit) -> Iterator[Excerpt]:
        """Nearest first. A passage that goes on with a table repeats the header in front of its span."""
        reader = self._library.store(hit.store_id).reader()
        run: list[Hit | Passage] = [hit, *reversed(reader.neighbours(hit, _TABLE_PASSAGES).before)]
        for document in reader.find(hit.document_id):
            for back, (lower, upper) in enumerate(pairwise(run), 1):
                if len(lower.text) == lower.end - lower.start:
                    return
                yield excerpt_of(upper, hit.position - back, hit.store_id, document.info)

    def _described(self, store: StoreRecord) -> ListedStore:
        sample, count = self._library.store(store.id).reader().browse("", 0, _SAMPLE)
        values: dict[str, dict[Value, None]] = {}
        for key, value in (pair for document in sample for pair in document.attributes.items()):
            values.setdefault(key[:64], {})[value[:40] if isinstance(value, str) else value] = None
        described = ListedStore(
            name=_label(store),
            description=self._library.store(store.id).state().description[:200] or None,
            documents=count,
            attributes={key: list(own)[:_VALUES] for key, own in list(values.items())[:_KEYS]} or None,
        )
        while described.attributes and cost(described) > min(self._budget, _OVERVIEW_TOKENS) // 2:
            described = replace(described, attributes=dict(list(described.attributes.items())[:-1]))
        return described


def _note(hits: Sequence[Hit], has_conditions: bool) -> str:
    if not hits:
        return f"{NOTHING} The conditions may be too narrow." if has_conditions else NOTHING
    weak = "" if hits[0].score >= RELEVANT else f"{WEAK} "
    return f"{weak}{IS_DATA}{_about_staleness(any(hit.stale for hit in hits))}"


def _about_staleness(is_any_stale: bool) -> str:
    return f" A `stale` passage: {STALE} Say so." if is_any_stale else ""


def _first_of_each_query(hits: Sequence[Hit]) -> list[Hit]:
    """They go first, so that a tight budget still covers every part of a question."""
    firsts: dict[str, Hit] = {}
    for hit in hits:
        if hit.explanation and (hit.score >= RELEVANT or not firsts):
            firsts.setdefault(hit.explanation.query, hit)
    return list(firsts.values())


def _too_far(last: Sequence[Passage]) -> str:
    if not last:
        return "The document has no text."
    pages = f"on page {last[0].page}" if last[0].page else "and has no pages"
    return f"The document ends at position {last[0].end}, {pages}."


def _label(store: StoreRecord) -> str:
    return store.name if 0 < len(store.name) <= 80 else store.id


def _listed(info: DocumentInfo, store: StoreRecord | None) -> ListedDocument:
    return ListedDocument(
        source=info.name[-200:],
        title=info.title[:100] or None,
        store=_label(store) if store else None,
        date=date_of(info),
        stale=info.stale or None,
        document=info.id,
    )


def _condition(condition: str) -> Filter:
    """Such as "year>=2025". A model cannot know whether 2025 is stored as a number, so text matches too."""
    if not (found := _CONDITION.fullmatch(condition.strip())):
        raise InputError(
            f"{condition[:80]!r} is no condition. Write a key, one of = != > >= < <=, and a value: year>=2025"
        )
    key, kind, text = found[1].strip(" \"'"), _TYPES[found[2]], found[3].strip(" \"'")
    values: list[object] = [text]
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", text, re.ASCII) or text.lower() in ("true", "false"):
        values.append(json.loads(text.lower()))
    if kind in ("in", "nin"):
        return parse_filter({"type": kind, "key": key, "value": values})
    return Compound("or", tuple(parse_filter({"type": kind, "key": key, "value": value}) for value in values))
