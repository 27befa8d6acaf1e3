"""Passages as excerpts, with neighbours joined."""

from collections.abc import Iterable
from dataclasses import replace

from bookwheel.agent.results import Excerpt, cost, cut_to
from bookwheel.records import DocumentInfo, Hit, Passage


def date_of(document: DocumentInfo) -> str:
    """Its own, if it has one, or else the day when it was last indexed."""
    return str(document.attributes.get("date") or document.updated_at.astimezone().date())[:40]


def excerpt_of(passage: Hit | Passage, position: int, store: str, document: DocumentInfo) -> Excerpt:
    hit = passage if isinstance(passage, Hit) else None
    return Excerpt(
        source=document.name,
        page=passage.page,
        seconds=passage.seconds,
        section=" > ".join(passage.headings) or None,
        date=date_of(document),
        score=hit.score if hit else None,
        text=passage.text,
        document=document.id,
        position=position,
        next=position + 1 if position + 1 < document.passages else None,
        attributes=(document.attributes or None) if hit else None,
        store_id=store,
        start=passage.start,
        end=passage.end,
        query=hit.explanation.query if hit and hit.explanation else "",
    )


def packed(wanted: Iterable[Excerpt], room: int) -> list[Excerpt]:
    """The first that fit, with neighbours joined. Each joined run stands where its first-wanted part did."""
    kept: list[Excerpt] = []
    for excerpt in wanted:
        if not kept:
            excerpt = cut_to(excerpt, room)
        beside = [n for n, other in enumerate(kept) if _follows(other, excerpt) or _follows(excerpt, other)]
        first, *later = sorted([excerpt, *(kept[n] for n in beside)], key=lambda part: part.position)
        for part in later:
            first = _joined(first, part)
        if (room := room + sum(cost(kept[n]) for n in beside) - cost(first)) < 0:
            break
        place = beside[0] if beside else len(kept)
        kept = [*kept[:place], first, *(e for n, e in enumerate(kept) if n > place and n not in beside)]
    return kept


def parts_of(excerpt: Excerpt) -> tuple[Excerpt, ...]:
    return excerpt.parts or (excerpt,)


def _follows(first: Excerpt, second: Excerpt) -> bool:
    """Not across pages, so that a citation's page stays exact."""
    return (first.store_id, first.document, first.page, first.next) == (
        (second.store_id, second.document, second.page, second.position)
    )


def _joined(first: Excerpt, second: Excerpt) -> Excerpt:
    """Without the table header that the second repeats, or the overlap that it shares with the first."""
    new = second.text[len(second.text) - (second.end - max(second.start, first.end)) :].lstrip()
    gap = "\n" * min(2, max(1, second.start - first.end))
    return replace(
        first,
        text=first.text + gap + new,
        next=second.next,
        end=second.end,
        score=max(first, second, key=lambda part: part.score or 0).score,
        parts=(*parts_of(first), *parts_of(second)),
    )
