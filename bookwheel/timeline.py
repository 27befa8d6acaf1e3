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
from datetime import datetime
from itertools import zip_longest

from bookwheel.filters import check_attributes
from bookwheel.memory_records import Confirmation, Recollection

Write = tuple[Confirmation, Recollection]


def new_id() -> str:
    return f"mem_{time.time_ns() // 1000:013x}{secrets.token_hex(6)[:11]}"


def wording(text: str) -> str:
    """Two facts with the same wording are one."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def text_hash(text: str) -> str:
    """This also ignores case and a final stop, which a plain repeat may differ in."""
    return hashlib.blake2b(wording(text).casefold().rstrip(".!。").encode(), digest_size=16).hexdigest()


def in_order(facts: Sequence[Recollection]) -> list[Recollection]:
    return sorted(facts, key=lambda fact: (fact.at, (fact.confirmations or (fact,))[0].written_at))


def arrange(facts: Sequence[Recollection]) -> list[tuple[Recollection, str]]:
    """Each fact of the chain, with the id of a given one that has its text.

    Of those that become one, the first given keeps its id and the last decides the details.
    """
    facts = reopened(facts)
    rank, given = {id(fact): n for n, fact in enumerate(facts)}, {fact.id for fact in facts}
    unused = set(given)
    arranged: list[tuple[Recollection, str]] = []
    for run in _runs(facts):
        parts = [facts[n] for n in sorted({rank[id(fact)] for _, fact in run})]
        heir = next((part for part in parts if part.id in unused), None)
        fact = _joined(run, heir or parts[0], parts)
        before = run[0][1].supersedes if run[0][1].supersedes not in given else None
        if arranged and not _has_ended(arranged[-1][0], fact.at):
            last, origin = arranged[-1]
            arranged[-1], before = (replace(last, until=fact.at), origin), last.id
        fact = replace(fact, id=heir.id if heir else new_id(), supersedes=before, chain=facts[0].chain)
        unused.discard(fact.id)
        arranged.append((fact, (heir or parts[0]).id))
    return arranged


def reopened(facts: Sequence[Recollection]) -> list[Recollection]:
    """Without the ends that their dates decide anew.

    A fact keeps its end only if the one that corrected it is not among them, as when that has expired.
    """
    corrected = {fact.supersedes for fact in facts}
    return [replace(f, until=None) if f.id in corrected and not f.aside else f for f in facts]


def mended(versions: Sequence[Recollection]) -> list[Recollection]:
    """Versions in order, from format 1, in which a correction with an earlier date could leave none to hold.

    It moved its undated target back, past a version that stayed closed from the time when the target was
    written. The correction is confirmed for that time.
    """
    result = list(versions)
    writes = [(c.written_at, m) for m, fact in enumerate(versions) for c in fact.confirmations]
    for n, (fact, following) in enumerate(zip_longest(versions, versions[1:])):
        if not fact.until or (following and following.at <= fact.until):
            continue
        was_moved_past = any(written == fact.until and m < n for written, m in writes)
        # If its target had the date and text of another write, the two became one, and only the end is left.
        has_no_expired_successor = not following or following.supersedes == fact.id
        has_lost_its_cause = has_no_expired_successor and min(writes)[0] < fact.until <= max(writes)[0]
        if was_moved_past or has_lost_its_cause:
            m = max(m for written, m in writes if written >= fact.until and (m < n or not was_moved_past))
            result[n] = replace(result[n], until=None)
            confirmations = (*result[m].confirmations, Confirmation(fact.until, fact.until))
            result[m] = replace(result[m], confirmations=confirmations)
    return result


def _runs(facts: Sequence[Recollection]) -> list[list[Write]]:
    writes = [(confirmation, fact) for fact in facts for confirmation in fact.confirmations]
    runs: list[list[Write]] = []
    ends: list[datetime] = []  # of the facts in the last run
    for write, fact in sorted(writes, key=lambda each: (each[0].at, each[0].written_at)):
        last = runs[-1][-1][1] if runs else None
        is_repeat = last and wording(last.text) == wording(fact.text) and (not ends or write.at < max(ends))
        if last is not fact and not is_repeat:
            runs.append([])
            ends = []
        runs[-1].append((write, fact))
        ends += [fact.until] if fact.until else []
    return runs


def _has_ended(fact: Recollection, moment: datetime) -> bool:
    return fact.until is not None and fact.until <= moment


def _joined(run: list[Write], first: Recollection, parts: list[Recollection]) -> Recollection:
    confirmations, last = tuple(dict.fromkeys(confirmation for confirmation, _ in run)), parts[-1]
    return replace(
        first,
        at=confirmations[0].at,
        written_at=min(confirmation.written_at for confirmation in confirmations),
        source=next((each.source for each in confirmations if each.source), None),
        confirmations=confirmations,
        until=max((part.until for part in parts if part.until), default=None),
        key=next((part.key for part in parts if part.key), None),
        topic=last.topic or first.topic,
        pinned=last.pinned,
        expires=next((part.expires for part in reversed(parts) if part.expires), None),
        attributes=check_attributes(
            {name: value for part in parts for name, value in part.attributes.items()}
        ),
        turns=tuple(dict.fromkeys(turn for part in parts for turn in part.turns)),
    )
