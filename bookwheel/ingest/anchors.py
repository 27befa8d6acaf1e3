"""The anchor that a link to each passage ends with."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bookwheel.readers.formats import claimed_kind
from bookwheel.records import Block, Passage

_GIVEN_ID = re.compile(r"\{ ?#([\w:.-]+) ?\}$")  # as in "## Refunds {#money-back}"


def with_anchors(passages: list[Passage], name: str, blocks: Sequence[Block]) -> list[Passage]:
    """That of the last heading before the passage's end. A web page's headings bring their own."""
    headings = [block for block in blocks if block.kind == "heading"]
    anchors = _slugs(headings) if claimed_kind(name) == "markdown" else (block.anchor for block in headings)
    found = [(block.start, anchor) for block, anchor in zip(headings, anchors, strict=True) if anchor]
    above = [bisect_right(found, passage.end - 1, key=lambda pair: pair[0]) for passage in passages]
    return [replace(p, anchor=found[n - 1][1]) if n else p for p, n in zip(passages, above, strict=True)]


def _slugs(headings: list[Block]) -> Iterator[str]:
    """As GitHub and most site generators make them: a repeated one gets a number."""
    seen: Counter[str] = Counter()
    for heading in headings:
        given = _GIVEN_ID.search(heading.label)
        slug = given[1] if given else re.sub(r"[^\w -]", "", heading.label.lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if slug and seen[slug] else slug
        seen[slug] += 1
