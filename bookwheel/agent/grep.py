"""Finding every line that has a string or matches a regular expression."""

import json
import re
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from bookwheel.agent import sandbox
from bookwheel.agent.results import Match, cost
from bookwheel.errors import InputError
from bookwheel.ingest.lines import has_lines_of_file, may_keep_lines
from bookwheel.records import STALE
from bookwheel.storage.catalogue.documents import DocumentReader, DocumentText
from bookwheel.text.links import passage_link

_SECONDS = 30
_LONGEST_PATTERN = 1000
_LONGEST_LINE, _BEFORE = 240, 80  # characters of a line that are shown, and how many precede the match
_MOST_CHECKED = 1000  # documents of a store; looking at more would be slower than the search
_EXTRACTED = (
    " Only the extracted text was searched in {}, so markup and layout may not match, and there is no `line`."
)
_UNREAD, _STALE = " Parts of {} could not be read, and were not searched.", " Stale: {}. " + STALE
_UNCHECKED = (
    " Files such as JSON, HTML and PDF are searched as extracted text, with no `line`. Give `document` to"
    " learn which are, and which are stale or partly unread."
)

_Places = list[tuple[int, int]]  # lines' numbers, each with the offset of a match in it


def matching_lines(
    readers: Sequence[DocumentReader], pattern: str, wanted: range, *, regex: bool, ignore_case: bool
) -> tuple[list[Match], int]:
    """The matches whose numbers are `wanted`, and the count of them all."""
    if len(pattern) > _LONGEST_PATTERN or "\n" in pattern:
        raise InputError(f"A pattern must be one line of at most {_LONGEST_PATTERN:,} characters.")
    matches: list[Match] = []
    total, deadline = 0, time.monotonic() + _SECONDS
    for batch in (batch for reader in readers for batch in reader.texts("" if regex else pattern)):
        if time.monotonic() > deadline:
            raise InputError(f"That takes over {_SECONDS} seconds. Narrow it with `document` or `store`.")
        for document, places in _search(batch, pattern, regex, re.IGNORECASE if ignore_case else 0):
            if shown := places[max(0, wanted.start - total) : max(0, wanted.stop - total)]:
                matches += _matches(document, shown)
            total += len(places)
    return matches, total


def about_searched(readers: Sequence[DocumentReader], matches: list[Match]) -> str:
    """For the note: why the files may have matches that their stored text has not."""
    stores = [reader.flaws(_MOST_CHECKED) for reader in readers]
    if None in stores:
        return _UNCHECKED
    documents = [document for own in stores for document in own or ()]
    without_lines = {match.source for match in matches if not match.line}
    names = {
        _EXTRACTED: [name for name, _ in documents if name in without_lines or not may_keep_lines(name)],
        _UNREAD: [name for name, origin in documents if origin and origin.unread],
        _STALE: [name for name, origin in documents if origin and origin.is_stale],
    }
    return "".join(sentence.format(_first_of(own)) for sentence, own in names.items() if own)


def _first_of(names: list[str]) -> str:
    return json.dumps(min(names)[-40:], ensure_ascii=False) + (
        f" and {len(names) - 1:,} more" if names[1:] else ""
    )


def short_match(match: Match, room: int) -> Match:
    """For a small budget and a script that takes many tokens."""
    while cost(match) > room and len(match.text) + len(match.source) > 40:
        match = replace(
            match,
            text=match.text[: len(match.text) * 3 // 4],
            source=match.source[-30:],
            url=None,
            is_cut=True,
        )
    return match


def _search(
    batch: list[DocumentText], pattern: str, regex: bool, flags: int
) -> Iterable[tuple[DocumentText, _Places]]:
    """A literal cannot run away, so it needs no sandbox."""
    if not regex:
        literal = re.compile(re.escape(pattern), flags)
        batch = [document for document in batch if literal.search(document.text)]
        found = sandbox.find_lines(literal.pattern, flags, [document.text for document in batch])
    else:
        try:
            found = sandbox.run(sandbox.find_lines, pattern, flags, [document.text for document in batch])
        except sandbox.Refused as error:
            raise InputError(f"The pattern failed: {error}. Simplify it, or leave out `regex`.") from None
    return zip(batch, found, strict=True)


def _matches(document: DocumentText, places: _Places) -> Iterator[Match]:
    lines, blocks = document.text.split("\n", places[-1][0]), document.blocks()
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    origin, url = document.origin(), document.url()
    has_lines = has_lines_of_file(document.name, document.text, origin)
    for number, offset in places:
        block = bisect_right(blocks, starts[number - 1] + offset, key=lambda block: block.start)
        line = lines[number - 1]
        first = max(0, min(offset - _BEFORE, len(line) - _LONGEST_LINE))
        page = blocks[block - 1].page if block else None
        yield Match(
            source=document.name[-200:],
            url=passage_link(url, document.name, page),
            page=page,
            line=number if has_lines else None,
            position=None if has_lines else starts[number - 1] + first,
            stale=origin.is_stale or None,
            text=line[first : first + _LONGEST_LINE],
            is_cut=len(line) > _LONGEST_LINE or None,
        )
