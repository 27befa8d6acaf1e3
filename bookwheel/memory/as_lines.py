"""All of a namespace as JSON Lines: a memory on each line, with its history and its ids."""

import json
import re
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any

from bookwheel.errors import InputError
from bookwheel.filters import check_attributes
from bookwheel.ingest.writer import note
from bookwheel.memory import checks, facts
from bookwheel.memory.facts import Claim
from bookwheel.memory.namespace import Namespace, turn_gists
from bookwheel.memory.timeline import gist, in_order, new_id, wording
from bookwheel.recollections import KINDS, Confirmation, Recollection, as_json, check_time
from bookwheel.records import Report
from bookwheel.settings import require_choice
from bookwheel.storage.interface import NewDocument
from bookwheel.storage.remembering import Ledger

_FIELDS = {field.name for field in fields(Recollection)}
_ID = re.compile(r"mem_[0-9a-f]{24}")


def export(namespace: Namespace) -> str:
    return "".join(
        json.dumps(as_json(memory), ensure_ascii=False) + "\n" for memory in namespace.everything()
    )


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
    for turn, identity in zip(turns, turn_gists(turns), strict=True):
        if ledger.get([turn.id]) or ledger.latest("gist", identity):
            report.unchanged += 1
        else:
            ledger.insert(turn, identity, documents[turn.id])
            report.added += 1


def _restore_facts(
    ledger: Ledger, given: list[Recollection], documents: dict[str, NewDocument], report: Report
) -> None:
    chains: dict[str | None, list[Recollection]] = {}
    for fact in given:
        chains.setdefault(fact.chain, []).append(fact)
    typed = chains.pop(None, [])
    imported = set(chains)
    for versions in chains.values():
        _restore_chain(ledger, in_order(versions), imported, documents, report)
    for fact in typed:
        _write_typed(ledger, fact, documents[fact.id], report)


def _restore_chain(
    ledger: Ledger,
    versions: list[Recollection],
    imported: set[str | None],
    documents: dict[str, NewDocument],
    report: Report,
) -> None:
    """It joins any chain that has one of its ids or keys, or else one from elsewhere with its last text."""
    kin = [*ledger.get([fact.id for fact in versions]).values(), *ledger.chain(str(versions[0].chain))[:1]]
    kin += [fact for key in {fact.key for fact in versions} if key for fact in ledger.latest("key", key)]
    twins = [] if versions[-1].key else ledger.latest("gist", gist(versions[-1].text))
    kin = kin or [twin for twin in twins if not twin.until and twin.chain not in imported][:1]
    stored = [fact for chain in dict.fromkeys(str(f.chain) for f in kin) for fact in ledger.chain(chain)]
    news = [part for fact in versions if (part := _unknown_part(fact, stored, documents)).confirmations]
    before, after = ([fact for fact in part if not fact.aside] for part in (stored, [*stored, *news]))
    timeline = facts.save(ledger, before, after, documents) if after != before else before
    asides = [replace(fact, chain=(timeline or versions)[0].chain) for fact in news if fact.aside]
    for fact in asides:
        ledger.insert(fact, gist(fact.text), documents[fact.id])
    added = min(len(news), max(0, len(timeline) - len(before)) + len(asides))
    report.added += added
    report.updated += len(news) - added
    report.unchanged += len(versions) - len(news)


def _unknown_part(
    fact: Recollection, stored: list[Recollection], documents: dict[str, NewDocument]
) -> Recollection:
    """A write is known by when it was made, since a correction can have moved its date."""
    known = {
        each.written_at
        for old in stored
        if wording(old.text) == wording(fact.text)
        for each in old.confirmations
    }
    memory = new_id() if any(old.id == fact.id for old in stored) else fact.id
    documents[memory] = documents[fact.id]
    unknown = tuple(each for each in fact.confirmations if each.written_at not in known)
    return replace(fact, id=memory, confirmations=unknown)


def _write_typed(ledger: Ledger, fact: Recollection, document: NewDocument, report: Report) -> None:
    """A line with no id is a plain write, unless it has been made before."""
    at = None if fact.at == fact.written_at else fact.at
    twins = [twin for twin in ledger.latest("gist", gist(fact.text)) if fact.key in (None, twin.key)]
    versions = [
        old for twin in twins for old in ledger.chain(str(twin.chain)) if gist(old.text) == gist(fact.text)
    ]
    if any(at in (None, each.at) for old in versions for each in old.confirmations):
        report.unchanged += 1
        return
    details: dict[str, Any] = {
        "topic": fact.topic,
        "source": fact.confirmations[0].source,
        "pinned": fact.pinned or None,
    }
    claim = Claim(
        fact.text, fact.key, fact.supersedes, at, attributes=fact.attributes or None, expires=fact.expires
    )
    written = facts.write(ledger, fact.namespace, replace(claim, **details), document)
    note(report, "updated" if twins or written.supersedes else "added", [written.id])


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
        chain=_id(given.get("chain")) or given.get("id"),
        aside=bool(checks.flag("aside", given.get("aside")) and until),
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
