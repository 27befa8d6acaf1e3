"""Writing facts: finding the chain that a write belongs to, and its place in that chain's timeline."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time

from bookwheel.errors import InputError, NotFoundError
from bookwheel.memory_records import Confirmation, Recollection
from bookwheel.records import NewDocument, Value
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.timeline import new_id, text_hash, wording

MAX_CONFIRMATIONS = 50  # so that a repeat costs the same, however many came before it


@dataclass(frozen=True)
class Claim:
    """A checked write. What is None is taken from the fact that it repeats or corrects."""

    text: str
    key: str | None = None
    supersedes: str | None = None
    at: datetime | None = None
    topic: str | None = None
    attributes: dict[str, Value] | None = None
    source: str | None = None
    expires: datetime | None = None
    pinned: bool | None = None
    turns: tuple[str, ...] = ()  # only a chat model's claim has these
    joins_twins: bool = True

    @property
    def overrules(self) -> bool:
        """A chat model's claim does not: it may be drawn from turns that are older than the fact it names."""
        return bool(self.supersedes and not self.turns)


def write(table: MemoryTable, namespace: str, claim: Claim, document: NewDocument) -> Recollection:
    now = datetime.now(UTC)  # inside the transaction, so that undated writes are in order
    named = _named(table, claim)
    twins = _twin(table, claim, named) if claim.joins_twins else []
    if twins and not (claim.key or claim.supersedes):
        claim = replace(claim, text=twins[0].text)
    if twins and not claim.expires and (not claim.at or not twins[0].expires or claim.at < twins[0].expires):
        claim = replace(claim, expires=twins[0].expires)
    at = _time(table, claim, named + twins, now)
    kin = twins + named if named and twins and _set_aside(table, named[0], twins[0], at) else named + twins
    stored = _affected(table, claim, kin, at)
    known, wins_at = _overruled(stored, claim, at, now) if claim.overrules else (stored, at)
    confirmations = [_confirmation(claim, known, moment, now) for moment in sorted({at, wins_at})]
    new = _fact(claim, namespace, tuple(confirmations), kin, stored)
    known = [_with_room(fact) if wording(fact.text) == wording(new.text) else fact for fact in known]
    timeline = table.save(stored, [*known, new], {new.id: document})
    return [fact for fact in timeline if wording(fact.text) == wording(new.text) and fact.at <= wins_at][-1]


def missing(memory: str) -> NotFoundError:
    return NotFoundError(f"This namespace has no memory {memory[:80]!r}. Check its id, and the namespace.")


def _named(table: MemoryTable, claim: Claim) -> list[Recollection]:
    """The fact that the write supersedes, and one with its key."""
    keyed = table.with_key(claim.key) if claim.key else []
    if not claim.supersedes:
        return keyed
    if not (old := table.get([claim.supersedes]).get(claim.supersedes)):
        raise missing(claim.supersedes)
    if claim.key and old.key not in (None, claim.key):
        raise InputError(f"{old.id} has the key {old.key!r}, and so will its correction. Leave the key out.")
    return [old, *keyed]


def _twin(table: MemoryTable, claim: Claim, named: list[Recollection]) -> list[Recollection]:
    """The fact that the write repeats, if any. The text of another key is no repeat."""
    if claim.key or claim.supersedes:
        return table.open_twin(text_hash(claim.text), claim.key or named[0].key or "")
    if living := table.open_twin(text_hash(claim.text), None):
        return living
    corrected = table.latest(text_hash(claim.text))
    return corrected if len(corrected) == 1 else []  # of several, none is known to be meant


def _time(table: MemoryTable, claim: Claim, kin: list[Recollection], now: datetime) -> datetime:
    """When the write takes effect.

    A bare date is the first moment of its day. So that it does not lose to what was written earlier on that
    day, a write dated just "today", or a correction by id, comes after that.
    """
    if claim.at is None:
        return max([now, *(fact.at for fact in kin if fact.id == claim.supersedes)])
    if not (claim.overrules or claim.at == _on_day_of(now, time.min)):
        return claim.at
    end = _on_day_of(claim.at, time.max)
    end = min(end, now) if claim.at <= now else end
    near = [fact for chain in _chains(kin) for fact in table.around(chain, end.timestamp())]
    return max([claim.at, *(each.at for fact in near for each in fact.confirmations if each.at <= end)])


def _on_day_of(moment: datetime, clock: time) -> datetime:
    return datetime.combine(moment.astimezone().date(), clock).astimezone(UTC)


def _chains(facts: list[Recollection]) -> list[str]:
    return list(dict.fromkeys(str(fact.chain) for fact in facts))


def _affected(table: MemoryTable, claim: Claim, kin: list[Recollection], at: datetime) -> list[Recollection]:
    """The versions that the write can change. Reading no others keeps a long history cheap to add to."""
    chains = _chains(kin)
    if len(chains) == 1 and claim.overrules:
        found = table.chain(chains[0], since=at.timestamp())
    elif len(chains) == 1:
        found = table.around(chains[0], at.timestamp())
    if len(chains) != 1 or any(fact.aside for fact in found):
        found = [fact for chain in chains for fact in table.chain(chain)]
    return [fact for fact in found if not fact.aside]


def _set_aside(table: MemoryTable, old: Recollection, twin: Recollection, at: datetime) -> bool:
    """One fact may correct two that held side by side, and that must not seem to correct each other."""
    is_correction = twin.supersedes and twin.at <= at and twin.chain != old.chain
    versions = table.chain(str(old.chain)) if is_correction else []
    if not versions or any(fact.confirmations[-1].at > at for fact in versions):
        return False
    for fact in versions:
        table.update(replace(fact, chain=twin.chain, aside=True, until=fact.until or at))
    return True


def _overruled(
    stored: list[Recollection], claim: Claim, at: datetime, now: datetime
) -> tuple[list[Recollection], datetime]:
    """The versions once they have given way to a correction by id, and the time from which that holds.

    An undated write has the time of its writing, which must not outrank a dated correction. So such writes
    of the target, and of the versions that it corrected, move back. So does a target dated ahead, if the
    correction is for today. Other dates stand.
    """
    is_for_today = at.astimezone().date() == now.astimezone().date()

    def stands(fact: Recollection, write: Confirmation) -> bool:
        return write.at != write.written_at and not (is_for_today and fact.id == claim.supersedes)

    count = next((n for n, fact in enumerate(stored, 1) if fact.id == claim.supersedes), 0)
    dates = [(fact, c.at) for fact in stored[:count] for c in fact.confirmations if stands(fact, c)]
    if any(fact.id == claim.supersedes and date > at for fact, date in dates):
        return stored, at
    floor = max([at, *(date for _, date in dates if date <= now)])

    def moved(fact: Recollection) -> Recollection:
        writes = [c if stands(fact, c) else replace(c, at=min(c.at, floor)) for c in fact.confirmations]
        return replace(fact, confirmations=tuple(writes))

    return [*map(moved, stored[:count]), *stored[count:]], floor


def _confirmation(claim: Claim, known: list[Recollection], at: datetime, now: datetime) -> Confirmation:
    """A write that is retried gives the confirmation that it made the first time, and so adds nothing."""
    writes = [(each, fact) for fact in known for each in fact.confirmations if each.at == at]
    for each, fact in sorted(writes, key=lambda write: write[0].written_at, reverse=True):
        if wording(fact.text) != wording(claim.text):
            break
        if each.source == claim.source:
            return each
    return Confirmation(at, now, claim.source)


def _with_room(fact: Recollection) -> Recollection:
    """At the limit, one confirmation goes: the nearest in time to its neighbours, but no source's last."""
    writes = fact.confirmations
    if len(writes) < MAX_CONFIRMATIONS:
        return fact
    sources = Counter(each.source for each in writes)
    n = min(
        range(1, len(writes) - 1),
        key=lambda n: (sources[writes[n].source] == 1, writes[n + 1].at - writes[n - 1].at),
    )
    return replace(fact, confirmations=writes[:n] + writes[n + 1 :])


def _fact(
    claim: Claim,
    namespace: str,
    confirmations: tuple[Confirmation, ...],
    kin: list[Recollection],
    stored: list[Recollection],
) -> Recollection:
    memory = new_id()
    fact = Recollection(
        id=memory,
        kind="fact",
        namespace=namespace,
        text=claim.text,
        at=confirmations[0].at,
        written_at=confirmations[0].written_at,
        source=claim.source,
        expires=claim.expires,
        chain=kin[0].chain if kin else memory,
        confirmations=confirmations,
        turns=claim.turns,
    )
    current = [old for old in stored if old.until is None]
    models = [old for old in current if wording(old.text) == wording(claim.text)] + current + [fact]
    return replace(
        fact,
        key=claim.key or next((old.key for old in kin if old.key), None),
        topic=claim.topic or next((old.topic for old in models if old.topic), None),
        attributes=next((old.attributes for old in models if old.attributes), {})
        if claim.attributes is None
        else claim.attributes,
        pinned=any(old.pinned for old in models) if claim.pinned is None else claim.pinned,
    )
