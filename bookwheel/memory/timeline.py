"""Which fact holds when. The result depends on the dates of the writes, not on the order in which they came.

Put all writes of a chain in order of time. Each run of writes with the same text is one fact, which holds
until the next run begins. So a correction dated between two confirmations parts their fact in two.
"""

import hashlib
import secrets
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from bookwheel.filters import check_attributes
from bookwheel.recollections import Confirmation, Recollection

Write = tuple[Confirmation, Recollection]


def new_id() -> str:
    return f"mem_{time.time_ns() // 1000:013x}{secrets.token_hex(6)[:11]}"


def wording(text: str) -> str:
    """Two facts with the same wording are one."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def gist(text: str) -> str:
    """This also ignores case and a final stop, which a plain repeat may differ in."""
    return hashlib.blake2b(wording(text).casefold().rstrip(".!。").encode(), digest_size=16).hexdigest()


def in_order(facts: Sequence[Recollection]) -> list[Recollection]:
    return sorted(facts, key=lambda fact: (fact.at, fact.confirmations[0].written_at))


def arrange(facts: Sequence[Recollection]) -> list[tuple[Recollection, str]]:
    """Each fact of the chain, with the id of a given one that has its text.

    Of those that become one, the first given keeps its id and the last decides the details.
    """
    writes = [(confirmation, fact) for fact in facts for confirmation in fact.confirmations]
    writes.sort(key=lambda write: (write[0].at, write[0].written_at))
    rank = {id(fact): n for n, fact in enumerate(facts)}
    unused = {fact.id for fact in facts}
    arranged: list[tuple[Recollection, str]] = []
    before = writes[0][1].supersedes
    for _, group in groupby(writes, key=lambda write: wording(write[1].text)):
        run = list(group)
        parts = [facts[n] for n in sorted({rank[id(fact)] for _, fact in run})]
        heir = next((part for part in parts if part.id in unused), None)
        fact = replace(
            _joined(run, heir or parts[0], parts), id=heir.id if heir else new_id(), supersedes=before
        )
        unused.discard(fact.id)
        if arranged:
            last, origin = arranged[-1]
            arranged[-1] = replace(last, until=min(last.until or fact.at, fact.at)), origin
        arranged.append((replace(fact, chain=facts[0].chain), (heir or parts[0]).id))
        before = fact.id
    return arranged


def _joined(run: list[Write], first: Recollection, parts: list[Recollection]) -> Recollection:
    dated: dict[object, Confirmation] = {}
    for confirmation, _ in run:  # a retried write adds nothing
        dated.setdefault((confirmation.at, confirmation.source), confirmation)
    confirmations, last = tuple(dated.values()), parts[-1]
    return replace(
        first,
        at=confirmations[0].at,
        written_at=min(confirmation.written_at for confirmation in confirmations),
        source=next((each.source for each in confirmations if each.source), None),
        confirmations=confirmations,
        until=run[-1][1].until,
        key=next((part.key for part in parts if part.key), None),
        topic=last.topic or first.topic,
        pinned=last.pinned,
        expires=run[-1][1].expires,
        attributes=check_attributes(
            {name: value for part in parts for name, value in part.attributes.items()}
        ),
        turns=tuple(dict.fromkeys(turn for part in parts for turn in part.turns)),
    )
