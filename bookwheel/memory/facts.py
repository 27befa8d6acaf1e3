"""Writing facts: finding the chain that a write belongs to, and storing that chain's new timeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from bookwheel.errors import InputError, NotFoundError
from bookwheel.memory.timeline import arrange, gist, in_order, new_id, wording
from bookwheel.recollections import Confirmation, Recollection
from bookwheel.records import Value
from bookwheel.storage.interface import NewDocument
from bookwheel.storage.remembering import Ledger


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


def write(ledger: Ledger, namespace: str, claim: Claim, document: NewDocument) -> Recollection:
    now = datetime.now(UTC)  # inside the transaction, so that undated writes are in order
    named = _named(ledger, claim)
    at = claim.at or max([now, *(fact.at for fact in named if fact.id == claim.supersedes)])
    twins = _twin(ledger, claim, named) if claim.joins_twins else []
    if twins and not (claim.key or claim.supersedes):
        claim = replace(claim, text=twins[0].text)
    if twins and claim.turns:
        claim = replace(claim, expires=twins[0].expires)
    kin = twins + named if named and twins and _set_aside(ledger, named[0], twins[0], at) else named + twins
    chains = list(dict.fromkeys(str(fact.chain) for fact in kin))
    since = at.timestamp() if len(chains) == 1 else None  # a write cannot change what ended before it
    stored = [fact for chain in chains for fact in in_order(ledger.chain(chain, since)) if not fact.aside]
    known = [
        _overruled(fact, at) if fact.id == claim.supersedes and not claim.turns else fact for fact in stored
    ]
    new = _fact(claim, namespace, Confirmation(at, now, claim.source), kin, stored)
    timeline = save(ledger, stored, [*known, new], {new.id: document})
    same = [fact for fact in timeline if wording(fact.text) == wording(new.text) and fact.at <= at]
    return same[-1]


def save(
    ledger: Ledger,
    stored: Sequence[Recollection],
    facts: Sequence[Recollection],
    documents: Mapping[str, NewDocument],
) -> list[Recollection]:
    """Put the timeline of `facts` in the place of `stored`. `documents` has those that are not stored yet."""
    old, arranged = {fact.id: fact for fact in stored}, arrange(facts)
    for fact, origin in arranged:
        if fact.id not in old:
            ledger.insert(fact, gist(fact.text), documents.get(origin) or ledger.document(origin))
        elif repr(fact) != repr(old[fact.id]):  # in Python, an attribute of True equals one of 1
            ledger.update(fact)
    ledger.erase(list(old.keys() - {fact.id for fact, _ in arranged}))  # those that joined an equal one
    return [fact for fact, _ in arranged]


def missing(memory: str) -> NotFoundError:
    return NotFoundError(f"This namespace has no memory {memory[:80]!r}. Check its id, and the namespace.")


def _named(ledger: Ledger, claim: Claim) -> list[Recollection]:
    """The fact that the write supersedes, and the last of its key."""
    keyed = ledger.latest("key", claim.key) if claim.key else []
    if not claim.supersedes:
        return keyed
    if not (old := ledger.get([claim.supersedes]).get(claim.supersedes)):
        raise missing(claim.supersedes)
    if claim.key and old.key not in (None, claim.key):
        raise InputError(f"{old.id} has the key {old.key!r}, and so will its correction. Leave the key out.")
    return [old, *keyed]


def _twin(ledger: Ledger, claim: Claim, named: list[Recollection]) -> list[Recollection]:
    """The fact that the write repeats, if any. The text of another key is no repeat."""
    twins = ledger.latest("gist", gist(claim.text))
    living = [twin for twin in twins if twin.until is None]
    if not (claim.key or claim.supersedes):
        return living[:1] or twins * (len(twins) == 1)  # of several corrected ones, none is known to be meant
    key = claim.key or named[0].key
    return [twin for twin in living if twin.key in (None, key)][:1]


def _set_aside(ledger: Ledger, old: Recollection, twin: Recollection, at: datetime) -> bool:
    """One fact may correct two that held side by side, and that must not seem to correct each other."""
    versions = ledger.chain(str(old.chain)) if twin.supersedes and twin.chain != old.chain else []
    if not versions or any(fact.confirmations[-1].at > at for fact in versions):
        return False
    for fact in versions:
        ledger.update(replace(fact, chain=twin.chain, aside=True, until=fact.until or at))
    return True


def _overruled(fact: Recollection, at: datetime) -> Recollection:
    """An undated fact has the time of its writing, which must not outrank a dated correction of it."""
    if fact.at > at and all(each.at == each.written_at for each in fact.confirmations):
        return replace(fact, at=at, confirmations=tuple(replace(each, at=at) for each in fact.confirmations))
    return fact


def _fact(
    claim: Claim,
    namespace: str,
    confirmation: Confirmation,
    kin: list[Recollection],
    stored: list[Recollection],
) -> Recollection:
    memory = new_id()
    fact = Recollection(
        id=memory,
        kind="fact",
        namespace=namespace,
        text=claim.text,
        at=confirmation.at,
        written_at=confirmation.written_at,
        source=claim.source,
        expires=claim.expires,
        chain=kin[0].chain if kin else memory,
        confirmations=(confirmation,),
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
