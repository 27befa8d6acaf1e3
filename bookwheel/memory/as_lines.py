"""All of a namespace as JSON Lines: a memory on each line, with its history and its ids."""

import json
import re
from collections.abc import Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any

from bookwheel.errors import InputError
from bookwheel.filters import check_attributes
from bookwheel.memory import checks, facts
from bookwheel.memory.namespace import Namespace, turn_gist
from bookwheel.memory.timeline import gist, in_order, new_id, wording
from bookwheel.recollections import KINDS, Confirmation, Recollection, as_json, check_time
from bookwheel.records import Report
from bookwheel.settings import require_choice
from bookwheel.storage.interface import NewDocument
from bookwheel.storage.remembering import Ledger

_FIELDS = {field.name for field in fields(Recollection)}
_ID = re.compile(r"mem_[0-9a-f]{24}")


def export(memories: Sequence[Recollection]) -> str:
    return "".join(json.dumps(as_json(memory), ensure_ascii=False) + "\n" for memory in memories)


def restore(namespace: Namespace, lines: str) -> Report:
    """Every line is checked and embedded first. Then the facts are one transaction, and the turns another."""
    memories, report, ready = _parsed(lines, namespace.name), Report(), []
    for kind in KINDS:
        if own := [memory for memory in memories if memory.kind == kind]:
            store = namespace.store_for(kind)
            documents = namespace.documents(store, [(memory.speaker or "", memory.text) for memory in own])
            ready.append((store, own, {memory.id: d for memory, d in zip(own, documents, strict=True)}))
    for store, own, by_id in ready:
        with namespace.storage.memories.writing(store) as ledger:
            (_restore_facts if store.kind == "fact" else _restore_turns)(ledger, own, by_id, report)
    return report


def _restore_turns(
    ledger: Ledger, turns: list[Recollection], documents: dict[str, NewDocument], report: Report
) -> None:
    for turn in turns:
        if ledger.get([turn.id]) or ledger.latest("gist", turn_gist(turn)):
            report.unchanged += 1
        else:
            ledger.insert(turn, turn_gist(turn), documents[turn.id])
            report.added += 1


def _restore_facts(
    ledger: Ledger, given: list[Recollection], documents: dict[str, NewDocument], report: Report
) -> None:
    """A chain joins any that was there before with one of its ids or keys, or with its last text."""
    chains: dict[str | None, list[Recollection]] = {}
    for fact in given:
        chains.setdefault(fact.chain, []).append(fact)
    new_chains: set[str | None] = set()
    for versions in map(in_order, chains.values()):
        twins = [t for t in ledger.latest("gist", gist(versions[-1].text)) if t.chain not in new_chains]
        kin = [
            *ledger.get([fact.id for fact in versions]).values(),
            *ledger.chain(str(versions[0].chain))[:1],
        ]
        kin += [fact for key in {fact.key for fact in versions} if key for fact in ledger.latest("key", key)]
        kin = kin or [twin for twin in twins if not twin.until and not versions[-1].key][:1]
        stored = [fact for chain in dict.fromkeys(str(f.chain) for f in kin) for fact in ledger.chain(chain)]
        known = {(each, wording(fact.text)) for fact in stored for each in fact.confirmations}
        news = [_unknown_part(fact, known, {old.id for old in stored}, documents) for fact in versions]
        news = [fact for fact in news if fact.confirmations]
        timeline = facts.save(ledger, stored, [*stored, *news], documents) if news else stored
        added = min(len(versions), max(0, len(timeline) - len(stored)))
        report.added += added
        report.updated += max(0, len(news) - added)
        report.unchanged += len(versions) - max(added, len(news))
        new_chains |= set() if stored else {versions[0].chain}


def _unknown_part(
    fact: Recollection,
    known: set[tuple[Confirmation, str]],
    taken: set[str],
    documents: dict[str, NewDocument],
) -> Recollection:
    memory = new_id() if fact.id in taken else fact.id
    documents[memory] = documents[fact.id]
    unknown = tuple(each for each in fact.confirmations if (each, wording(fact.text)) not in known)
    return replace(fact, id=memory, confirmations=unknown)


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
    require_choice("kind", kind := given.get("kind", "turn" if given.get("speaker") else "fact"), KINDS)
    written = checks.time("written_at", given.get("written_at")) or datetime.now(UTC)
    memory = Recollection(
        id=_id(given.get("id")) or new_id(),
        kind=kind,
        namespace=namespace,
        text=checks.text("text", given.get("text"), checks.MAX_FACT if kind == "fact" else checks.MAX_TURN),
        at=checks.time("at", given.get("at")) or written,
        written_at=written,
        attributes=check_attributes(given.get("attributes") or {}),
        expires=checks.time("expires", given.get("expires")),
    )
    if kind == "fact":
        return _as_fact(memory, given)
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
        chain=_id(given.get("chain")) or fact.id,
        confirmations=tuple(confirmations),
        turns=tuple(checks.text("A turn's id", turn, checks.MAX_LABEL) for turn in _list(given, "turns")),
    )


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
