"""Memory: what `Library.memory` gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar

from bookwheel.errors import InputError, NotFoundError
from bookwheel.filters import check_attributes, parse_filter
from bookwheel.ingest.reindexing import reindex
from bookwheel.memory import as_lines, as_markdown, checks, context, facts, forgetting, reflection
from bookwheel.memory.facts import Claim
from bookwheel.memory.namespace import Namespace, despite_clearing
from bookwheel.memory.recall import TUNING, Recall
from bookwheel.memory_records import KINDS, Kind, Recollection, Turn, When
from bookwheel.records import Progress, Report, Value
from bookwheel.retrieval.pipeline import Request
from bookwheel.retrieval.search import Searcher
from bookwheel.settings import require_choice
from bookwheel.storage.catalogue.memory_table import MemoryTable

Format = Literal["markdown", "jsonl"]
Result = TypeVar("Result")
_FORMATS = ("markdown", "jsonl")
_FOR_A_CONTEXT = 30  # memories


class Memory:
    """The facts and conversations of one namespace. It is created on its first write."""

    def __init__(self, namespace: Namespace, also: Sequence[Namespace] = ()) -> None:
        self._namespace, self._readable = namespace, [namespace, *also]

    def remember(
        self,
        text: str,
        key: str | None = None,
        supersedes: str | None = None,
        at: When | None = None,
        *,
        topic: str | None = None,
        attributes: Mapping[str, Value] | None = None,
        source: str | None = None,
        expires: When | timedelta | None = None,
        pinned: bool | None = None,
    ) -> Recollection:
        """Note a fact that became true `at` some time. It corrects the one of that `key`, or `supersedes`.

        The same text again confirms the fact. The result's `related` has up to five close facts.
        """
        claim = Claim(
            checks.text("A fact", text, checks.MAX_FACT),
            key=checks.label("key", key),
            supersedes=checks.label("supersedes", supersedes),
            at=checks.time("at", at),
            topic=checks.label("topic", topic),
            attributes=None if attributes is None else check_attributes(attributes),
            source=checks.label("source", source, checks.MAX_SOURCE),
            expires=checks.expiry(expires),
            pinned=checks.flag("pinned", pinned),
        )
        if claim.at and claim.expires and claim.expires <= claim.at:
            raise InputError("expires must be later than at, or the fact would never hold.")
        return despite_clearing(lambda: self._writable().remember([claim]))[0]

    def record(
        self, turns: Iterable[Turn], thread: str = "default", *, expires: When | timedelta | None = None
    ) -> list[Recollection]:
        """Keep a conversation's turns: all, or none. One with a `ref` or a time is kept only once."""
        checked = checks.turns(turns, self._writable().name, thread, expires)
        return despite_clearing(lambda: self._namespace.record(checked)) if checked else []

    def recall(
        self,
        query: str,
        k: int = 10,
        as_of: When | None = None,
        *,
        where: Mapping[str, Any] | None = None,
        kind: Kind | None = None,
        rerank: bool = True,
        min_score: float = 0.0,
    ) -> list[Recollection]:
        """The facts and turns that best answer a query, as things stand now or stood `as_of` then."""
        if kind is not None:
            require_choice("The kind", kind, KINDS)
        parsed = None if where is None else parse_filter(where)
        request = Request(
            query, k, "hybrid", rerank, parsed, min_score, tuning=TUNING, as_of=checks.as_of(as_of)
        )
        return [memory for memory, _ in despite_clearing(lambda: self._recall(request, kind))]

    def context(self, query: str, budget: int = 1000, *, min_score: float = 0.05) -> str:
        """Text for a prompt, of at most `budget` tokens: pinned facts, then what `query` recalls."""
        if isinstance(budget, bool) or not isinstance(budget, int) or budget < 0:
            raise InputError(f"The budget must be a whole number of tokens, not {budget!r}.")
        k = min(max(_FOR_A_CONTEXT, budget // 50), 200)
        recalled = despite_clearing(
            lambda: self._recall(Request(query, k, min_score=min_score, tuning=TUNING))
        )
        pinned = despite_clearing(
            lambda: [f for n in self._readable for f in n.everything("fact", pinned=True)]
        )
        stores = [store for namespace in self._readable for store in namespace.stores()]
        count = self._namespace.models.embedder(stores[0]).count_tokens if stores else len
        return context.block(filter(_holds, pinned), recalled, budget, count)

    def facts(self, as_of: When | None = None) -> list[Recollection]:
        """Those that hold now, or held `as_of` then, oldest first."""
        moment = checks.as_of(as_of)
        return [f for f in despite_clearing(lambda: self._namespace.everything("fact")) if _holds(f, moment)]

    def turns(self, thread: str | None = None) -> list[Recollection]:
        """Of one thread or of all, oldest first."""
        wanted = checks.label("A thread", thread)
        return despite_clearing(lambda: self._namespace.everything("turn", thread=wanted))

    def history(self, id: str) -> list[Recollection]:
        """Every version of a fact, oldest first, from the id of any of them."""
        return self._with_versions(id, lambda table, versions: versions, writing=False)

    def forget(self, id: str) -> int:
        """Erase a turn, or a fact with every version of it, hidden or not. Gives their number."""
        return self._with_versions(id, forgetting.forget, or_hidden=True)

    def hide(self, id: str) -> list[Recollection]:
        """As `forget`, but for a week `unhide` can undo it. Gives the versions that were hidden."""
        return self._with_versions(id, forgetting.hide)

    def hidden(self) -> list[Recollection]:
        """The turns, and every version of the facts, that are hidden."""
        return despite_clearing(self._namespace.hidden)

    def unhide(self, id: str) -> list[Recollection]:
        """Bring back a hidden turn, or a fact with every version of it. Gives those."""
        wanted = checks.text("An id", id, checks.MAX_LABEL)
        return despite_clearing(lambda: as_lines.unhide(self._writable(), wanted))

    def clear(self) -> int:
        """Erase all of the namespace. Gives the number of facts, old versions and turns."""
        memories, name = self._writable().storage.namespaces, self._namespace.name
        memories.expire()
        return memories.clear(name, forgetting.clearing_tombstone(name))

    def reflect(self, thread: str = "default", *, since: When | None = None) -> list[Recollection]:
        """Have the chat model draw facts from a thread's turns. Gives those that it wrote."""
        chat, start = self._writable().models.chat(), checks.time("since", since)
        if not (turns := self.turns(checks.text("A thread", thread, checks.MAX_LABEL))):
            raise InputError(f"This namespace has no thread {thread!r}. Record its turns first.")
        return reflection.reflect(
            self._namespace, chat, [turn for turn in turns if not start or turn.at >= start]
        )

    def export(self, format: Format = "markdown") -> str:
        """The present facts as a page to edit, or everything as JSON Lines."""
        require_choice("The format", format, _FORMATS)
        writer = as_markdown.export if format == "markdown" else as_lines.export
        return despite_clearing(lambda: writer(self._namespace))

    def import_(self, text: str, format: Format = "markdown", *, forget_missing: bool = False) -> Report:
        """Take in an export, or a page written by hand. An edited line becomes a correction."""
        require_choice("The format", format, _FORMATS)
        if not isinstance(text, str):
            raise InputError("import_ takes a file's text, not its path: Path(...).read_text('utf-8').")
        if format == "markdown":
            return despite_clearing(lambda: as_markdown.restore(self._writable(), text, forget_missing))
        if forget_missing:
            raise InputError("forget_missing is for Markdown. To replace a namespace, clear it first.")
        return despite_clearing(lambda: as_lines.restore(self._writable(), text))

    def reindex(
        self, preset: str | None = None, *, cancel: bool = False, progress: Progress | None = None
    ) -> bool:
        """As `Store.reindex`. Its facts and turns change over together."""
        storage, models = self._writable().storage, self._namespace.models
        if not (stores := storage.namespaces.stores(self._namespace.name)):
            raise NotFoundError(f"There is no namespace {self._namespace.name!r}.")
        if cancel:
            return bool(sum(storage.reindexing.abandon(store.id) for store in stores))
        # Both are made now: one that a write made meanwhile would be left with the old embedder.
        name, first = self._namespace.name, stores[0]
        stores = [storage.stores.ensure(name, first.preset, first.embedder, kind) for kind in KINDS]
        return reindex(storage, models, stores, preset, None, progress)

    def _writable(self) -> Namespace:
        self._namespace.scope.require_namespace("write", self._namespace.name)
        return self._namespace

    def _recall(self, request: Request, kind: Kind | None = None) -> list[tuple[Recollection, str]]:
        """Each memory with the passage of it that was found."""
        stores = [store for namespace in self._readable for store in namespace.stores(kind)]
        searcher = Searcher(self._namespace.storage, self._namespace.models, stores, Recall().ranking())
        hits, found = searcher.hits(request), {}
        for store in searcher.stores:
            with searcher.storage.namespaces.reading(store) as table:
                found[store.id] = table.get([hit.document_id for hit in hits if hit.store_id == store.id])
        return [
            (replace(memory, score=hit.score), hit.text)
            for hit in hits
            if (memory := found[hit.store_id].get(hit.document_id))  # unless it was forgotten just now
        ]

    def _with_versions(
        self,
        memory: str,
        action: Callable[[MemoryTable, list[Recollection]], Result],
        *,
        writing: bool = True,
        or_hidden: bool = False,
    ) -> Result:
        """Act on a turn, or on every version of a fact, in the transaction that finds them."""
        memories = (self._writable() if writing else self._namespace).storage.namespaces
        wanted = checks.text("An id", memory, checks.MAX_LABEL)

        def find() -> Result:
            for store in self._namespace.stores():
                with (memories.writing if writing else memories.reading)(store) as table:
                    for found in table.get([wanted]).values():
                        return action(table, table.chain(found.chain) if found.chain else [found])
                    if or_hidden and (hidden := table.hidden(wanted)):
                        return action(table, hidden)
            raise facts.missing(wanted)

        return despite_clearing(find)


def _holds(fact: Recollection, as_of: datetime | None = None) -> bool:
    moment = as_of or datetime.now(UTC)
    return fact.at <= moment and (fact.until is None or moment < fact.until)
