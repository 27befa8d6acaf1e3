"""Writing facts: finding the chain that a write belongs to, and storing that chain's new timeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from bookwheel.errors import NotFoundError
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
    turns: tuple[str, ...] = ()


def write(ledger: Ledger, namespace: str, claim: Claim, document: NewDocument) -> Recollection:
    now = datetime.now(UTC)  # inside the transaction, so that undated writes are in order
    at, kin = claim.at or now, _kin(ledger, claim)
    if kin and not (claim.key or claim.supersedes):
        claim = replace(claim, text=kin[0].text)
    chains = list(dict.fromkeys(str(fact.chain) for fact in kin))
    since = at.timestamp() if len(chains) == 1 else None  # a write cannot change what ended before it
    stored = [fact for chain in chains for fact in in_order(ledger.chain(chain, since))]
    known = [
        _overruled(fact, at) if fact.id == claim.supersedes and not claim.turns else fact for fact in stored
    ]
    new = _fact(claim, namespace, Confirmation(at, now, claim.source), kin, stored)
    timeline = save(ledger, stored, [*known, new], {new.id: document}) if stored else [new]
    if not stored:
        ledger.insert(new, gist(new.text), document)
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


def _kin(ledger: Ledger, claim: Claim) -> list[Recollection]:
    """A fact from each chain that the write names or repeats. The text of another key is no repeat."""
    named = ledger.latest("key", claim.key) if claim.key else []
    if claim.supersedes:
        named = [*ledger.get([claim.supersedes]).values(), *named]
        if not named or named[0].id != claim.supersedes:
            raise missing(claim.supersedes)
    key = claim.key or next((fact.key for fact in named if fact.key), None)
    twins = sorted(ledger.latest("gist", gist(claim.text)), key=lambda twin: twin.until is not None)
    if not (claim.key or claim.supersedes):
        return twins[:1]
    # A closed twin was corrected in a chain of its own, which this write says nothing about.
    free = [twin for twin in twins if twin.key in (None, key) and twin.until is None]
    return named + [twin for twin in free if wording(twin.text) == wording(claim.text)][:1]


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
