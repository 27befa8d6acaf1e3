"""All of a namespace as JSON Lines: a memory on each line, with its history and its ids."""

import json
import re
from dataclasses import fields, replace
from datetime import UTC, date, datetime
from typing import Any

from bookwheel.errors import InputError, NotFoundError
from bookwheel.filters import check_attributes
from bookwheel.ingest.writer import note
from bookwheel.memory import checks, facts, forgetting, summaries
from bookwheel.memory.facts import Claim
from bookwheel.memory.namespace import Namespace, turn_hashes
from bookwheel.memory_records import KINDS, Confirmation, Recollection, as_json, check_time
from bookwheel.records import NewDocument, Report, StoreRecord
from bookwheel.settings import require_choice
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.timeline import in_order, mended, new_id, reopened, text_hash, wording

_FIELDS = {field.name for field in fields(Recollection)}
_HIDDEN = "It has been hidden since, so its line was left out. To bring it back, unhide it."
_ID = re.compile(r"mem_[0-9a-f]{24}")


def export(namespace: Namespace) -> str:
    memories = [*in_order(namespace.everything("fact")), *namespace.everything("turn"), *namespace.hidden()]
    return "".join(json.dumps(as_json(memory), ensure_ascii=False) + "\n" for memory in memories)


def restore(namespace: Namespace, lines: str) -> Report:
    """Every line is checked and embedded first. Then the facts are one transaction, and the turns another."""
    memories, report, ready = _parsed(lines, namespace.name), Report(), []
    for kind in KINDS:
        if own := [memory for memory in memories if (memory.kind == "fact") == (kind == "fact")]:
            store = namespace.store_for(kind)
            ready.append((store, own, _embedded(namespace, store, own)))
    for store, own, documents in ready:
        with namespace.storage.namespaces.writing(store) as table:
            merge = _Merge(table, documents, report)
            (merge.facts if store.kind == "fact" else merge.turns)(own)
            earliest = min(memory.written_at for memory in memories)
            if store is ready[-1][0] and report.added:
                warnings = forgetting.predates_clearing(table, namespace.name, earliest)
                report.warnings += [(namespace.name, warning) for warning in warnings]
    return report


def unhide(namespace: Namespace, memory: str) -> list[Recollection]:
    """A fact merges, as an imported one does, with whatever has been written under its key meanwhile."""
    for store in namespace.stores():
        with namespace.storage.namespaces.reading(store) as table:
            hidden = table.hidden(memory)
        documents = _embedded(namespace, store, hidden) if hidden else {}
        with namespace.storage.namespaces.writing(store) as table:
            if hidden and table.hidden(memory) == hidden:
                versions = forgetting.release(table, hidden)
                if store.kind == "fact":
                    _Merge(table, documents, Report()).chain(versions, set())
                elif versions[0].kind == "summary":
                    summaries.insert(table, versions[0], documents[memory])
                else:
                    table.insert(versions[0], next(turn_hashes(versions)), documents[memory])
                return versions
    raise NotFoundError(f"This namespace has no hidden memory {memory[:80]!r}. One is kept for a week.")


def _embedded(
    namespace: Namespace, store: StoreRecord, memories: list[Recollection]
) -> dict[str, NewDocument]:
    documents = namespace.documents(store, [(memory.speaker or "", memory.text) for memory in memories])
    return {memory.id: document for memory, document in zip(memories, documents, strict=True)}


class _Merge:
    """Adds to one store what it lacks of some memories, apart from what has been forgotten."""

    def __init__(self, table: MemoryTable, documents: dict[str, NewDocument], report: Report) -> None:
        self._table, self._documents, self._report = table, documents, report
        self._dates: dict[str, dict[str | None, set[datetime | None]]] = {}

    def turns(self, given: list[Recollection]) -> None:
        turns = [memory for memory in given if memory.kind == "turn"]
        for turn, identity in zip(turns, turn_hashes(turns), strict=True):
            if self._table.get([turn.id]) or self._table.latest(identity):
                self._report.unchanged += 1
            elif self._is_wanted([turn]):
                self._table.insert(turn, identity, self._documents[turn.id])
                self._report.added += 1
        for summary in (memory for memory in given if memory.kind == "summary"):
            self._summary(summary)

    def _summary(self, given: Recollection) -> None:
        if self._table.get([given.id]):
            self._report.unchanged += 1
        elif not (summary := summaries.with_its_turns(self._table, given)):
            self._leave_out([given], "A turn that it condenses is not here, so its line was left out.")
        elif self._is_wanted([summary]):
            summaries.insert(self._table, summary, self._documents[summary.id])
            self._report.added += 1

    def facts(self, given: list[Recollection]) -> None:
        chains: dict[str | None, list[Recollection]] = {}
        for fact in given:
            chains.setdefault(fact.chain, []).append(fact)
        typed = chains.pop(None, [])
        imported = set(chains)
        for versions in map(in_order, chains.values()):
            if self._table.get([fact.id for fact in versions]) or self._is_wanted(versions):
                self.chain([replace(fact, hidden_until=None) for fact in versions], imported)
        for fact in typed:
            self._typed(fact)

    def chain(self, versions: list[Recollection], imported: set[str | None]) -> None:
        """It joins any chain with one of its ids or keys, or else one from elsewhere with its last text."""
        table, documents = self._table, self._documents
        kin = [
            *table.get([fact.id for fact in versions]).values(),
            *table.chain(str(versions[0].chain))[:1],
        ]
        kin += [fact for key in {fact.key for fact in versions} if key for fact in table.with_key(key)]
        twins = [] if kin or versions[-1].key else table.latest(text_hash(versions[-1].text))
        kin = kin or [twin for twin in twins if not twin.until and twin.chain not in imported][:1]
        stored = [fact for chain in dict.fromkeys(str(f.chain) for f in kin) for fact in table.chain(chain)]
        in_line = reopened(mended([fact for fact in versions if not fact.aside]))
        news = self._unknown_parts([*in_line, *(fact for fact in versions if fact.aside)], stored)
        before, after = ([fact for fact in part if not fact.aside] for part in (stored, [*stored, *news]))
        timeline = table.save(before, after, documents) if after != before else before
        asides = [replace(fact, chain=(timeline or versions)[0].chain) for fact in news if fact.aside]
        for fact in asides:
            table.insert(fact, text_hash(fact.text), documents[fact.id])
        added = min(len(news), max(0, len(timeline) - len(before)) + len(asides))
        self._report.added += added
        self._report.updated += len(news) - added
        self._report.unchanged += len(versions) - len(news)

    def _is_wanted(self, versions: list[Recollection]) -> bool:
        """Whether to store a memory that the store lacks. One that was exported hidden stays hidden."""
        last = versions[-1]
        if self._table.hidden(last.id):
            self._leave_out(versions, None if last.hidden_until else _HIDDEN)
        elif forgetting.was_forgotten(self._table, last):
            self._leave_out(versions, forgetting.LEFT_OUT)
        elif last.hidden_until:
            forgetting.hide(self._table, versions)
            self._report.added += len(versions)
        else:
            return True
        return False

    def _leave_out(self, versions: list[Recollection], reason: str | None) -> None:
        last = versions[-1]
        name = last.id if last.chain or last.kind != "fact" else last.text[:60]
        self._report.unchanged += len(versions)
        self._report.warnings += [(name, reason)] if reason else []

    def _unknown_parts(self, versions: list[Recollection], stored: list[Recollection]) -> list[Recollection]:
        """A write is known by when it was made, since a correction can have moved its date."""
        known = {(wording(old.text), each.written_at) for old in stored for each in old.confirmations}
        taken, parts = {old.id for old in stored}, []
        for fact in versions:
            text, memory = wording(fact.text), new_id() if fact.id in taken else fact.id
            if unknown := tuple(each for each in fact.confirmations if (text, each.written_at) not in known):
                self._documents[memory] = self._documents[fact.id]
                parts.append(replace(fact, id=memory, confirmations=unknown))
        return parts

    def _typed(self, fact: Recollection) -> None:
        """A line with no id is a plain write, unless it has been made before."""
        at = None if fact.at == fact.written_at else fact.at
        dates = self._dates_written(fact)
        if at in dates:
            self._report.unchanged += 1
        elif dates or self._is_wanted([replace(fact, hidden_until=None)]):
            claim = Claim(
                fact.text,
                fact.key,
                fact.supersedes,
                at,
                topic=fact.topic,
                attributes=fact.attributes or None,
                source=fact.confirmations[0].source,
                expires=fact.expires,
                pinned=fact.pinned or None,
            )
            written = facts.write(self._table, fact.namespace, claim, self._documents[fact.id])
            note(self._report, "updated" if dates or written.supersedes else "added", [written.id])
            self._note_dates(written)

    def _dates_written(self, fact: Recollection) -> set[datetime | None]:
        """Those for which its text has been written under its key, with None if there are any."""
        if (text := text_hash(fact.text)) not in self._dates:
            self._dates[text] = {}
            for old in self._table.with_hash(text):
                self._note_dates(old)
        return self._dates[text].get(fact.key, set())

    def _note_dates(self, fact: Recollection) -> None:
        dates: set[datetime | None] = {None, *(each.at for each in fact.confirmations)}
        if _is_today(fact.confirmations[-1].at):  # a write dated just "today" was put later in the day
            dates.add(check_time("Today", date.today()))
        for key in {fact.key, None}:
            self._dates[text_hash(fact.text)].setdefault(key, set()).update(dates)


def _is_today(moment: datetime) -> bool:
    return moment.astimezone().date() == date.today()


def _parsed(lines: str, namespace: str) -> list[Recollection]:
    memories: dict[str, Recollection] = {}
    for number, line in enumerate(lines.lstrip("\ufeff").split("\n"), 1):
        try:
            if line.strip():
                memory = _memory(json.loads(line), namespace)
                if memories.setdefault(memory.id, memory) != memory:
                    raise InputError("an earlier line has its id")
        except (ValueError, RecursionError) as error:
            raise InputError(f"Line {number} is not a memory ({error}). Nothing was imported.") from error
    return list(memories.values())


def _memory(given: Any, namespace: str) -> Recollection:
    """Only `text` is required, and a turn's `speaker`."""
    if not isinstance(given, dict) or given.keys() - _FIELDS:
        raise InputError(f"it must be an object with no fields but {', '.join(sorted(_FIELDS))}")
    kind = given.get("kind", "turn" if given.get("speaker") else "fact")
    require_choice("kind", kind, (*KINDS, "summary"))
    payload = _payload(given)
    most = checks.MAX_TURN if kind == "turn" or payload else checks.MAX_FACT
    written = checks.time("written_at", given.get("written_at")) or datetime.now(UTC)
    memory = Recollection(
        id=_id(given.get("id")) or new_id(),
        kind=kind,
        namespace=namespace,
        text=checks.text("text", given.get("text"), most),
        at=checks.time("at", given.get("at")) or written,
        written_at=written,
        attributes=check_attributes(given.get("attributes") or {}),
        expires=checks.time("expires", given.get("expires")),
        hidden_until=checks.time("hidden_until", given.get("hidden_until")),
        payload=payload,
    )
    if kind == "fact":
        return _as_fact(memory, given)
    if kind == "summary":
        return replace(memory, turns=_turn_ids(given))
    speaker = checks.text("speaker", given.get("speaker"), checks.MAX_LABEL)
    thread = checks.label("thread", given.get("thread")) or "default"
    return replace(memory, speaker=speaker, thread=thread, ref=checks.label("ref", given.get("ref")))


def _as_fact(fact: Recollection, given: dict[str, Any]) -> Recollection:
    source = checks.label("source", given.get("source"), checks.MAX_SOURCE)
    confirmations = [_confirmation(each) for each in _list(given, "confirmations")]
    confirmations = sorted(confirmations, key=lambda each: each.at) or [
        Confirmation(fact.at, fact.written_at, source)
    ]
    until = checks.time("until", given.get("until"))
    if until and until < confirmations[-1].at:
        raise InputError("until is before the fact was true")
    return replace(
        fact,
        topic=checks.label("topic", given.get("topic")),
        key=checks.label("key", given.get("key")),
        pinned=bool(checks.flag("pinned", given.get("pinned"))),
        until=until,
        supersedes=_id(given.get("supersedes")),
        chain=_id(given.get("chain")) or given.get("id"),
        aside=bool(checks.flag("aside", given.get("aside")) and until),
        confirmations=tuple(confirmations),
        turns=_turn_ids(given),
    )


def _turn_ids(given: dict[str, Any]) -> tuple[str, ...]:
    return tuple(checks.text("A turn's id", turn, checks.MAX_LABEL) for turn in _list(given, "turns"))


def _payload(given: dict[str, Any]) -> str | None:
    if (payload := given.get("payload")) is None:
        return None
    if not (isinstance(payload, str) and given.get("id")):
        raise InputError("a payload must be one that was exported, with its id")
    return checks.payload(json.loads(payload))


def _confirmation(given: object) -> Confirmation:
    if not isinstance(given, dict):
        raise InputError("a confirmation must be an object")
    source = checks.label("source", given.get("source"), checks.MAX_SOURCE)
    return Confirmation(
        check_time("at", given.get("at")), check_time("written_at", given.get("written_at")), source
    )


def _list(given: dict[str, Any], name: str) -> list[object]:
    if not isinstance(items := given.get(name) or [], list):
        raise InputError(f"{name} must be a list")
    return items


def _id(given: object) -> str | None:
    if given is None or (isinstance(given, str) and _ID.fullmatch(given)):
        return given
    raise InputError("an id must be one that Bookwheel made, or be left out")
