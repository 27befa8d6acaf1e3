"""Checking an answer's citations against what was retrieved, while the answer is being written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bookwheel.agent.results import Excerpt, Result, Source
from bookwheel.retrieval.rewriting import content_words
from bookwheel.text.analysis import terms
from bookwheel.text.sentences import sentences

_MARK = re.compile(r" ?[\[【] ?(S\d{1,4}(?:(?:[,;] ?| and )S?\d{1,4}){0,7}) ?[\]】]")
_MARK_BEGUN = re.compile(r" ?(?:[\[【][S\d,; and]{0,80})?\Z")
_NUMBER = re.compile(r"\d+")
_LEAST_SHARED = 0.4  # of a sentence's words


@dataclass(frozen=True)
class Cited:
    source: Source
    is_supported: bool


@dataclass(frozen=True)
class Dropped:
    """A citation of something that was never retrieved."""

    ref: str


class Sources:
    """All that the model has been shown, by the refs that it may cite."""

    def __init__(self, question: str) -> None:
        self._question = question
        self._by_ref: dict[str, Source] = {}
        self._refs: dict[tuple[object, ...], str] = {}

    def labelled(self, result: Result) -> Result:
        passages = result.passages and [replace(each, ref=self._ref(each)) for each in result.passages]
        memories = result.memories and [replace(each, ref=self._ref(each)) for each in result.memories]
        return replace(result, passages=passages, memories=memories)

    def checked(self, pieces: Iterator[str]) -> Iterator[str | Cited | Dropped]:
        """The text without its marks. What may be the start of one is held back until that is clear."""
        held = written = ""
        for piece in pieces:
            *parts, rest = _MARK.split(held + piece)
            for text, refs in zip(parts[::2], parts[1::2], strict=True):
                written += text
                yield from filter(None, [text])
                yield from self._cited([f"S{number}" for number in _NUMBER.findall(refs)], written)
            text = _MARK_BEGUN.sub("", rest)
            held = rest[len(text) :]
            written += text
            yield from filter(None, [text])
        yield from filter(None, [held])

    def _ref(self, source: Source) -> str:
        identity = (
            (source.document, source.start, source.end) if isinstance(source, Excerpt) else (source.id,)
        )
        ref = self._refs.setdefault(identity, f"S{len(self._refs) + 1}")
        self._by_ref[ref] = source
        return ref

    def _cited(self, refs: list[str], written: str) -> Iterator[Cited | Dropped]:
        claim = "".join(sentences(written[-1000:])[-1:])
        for ref in dict.fromkeys(refs):
            yield self._compared(self._by_ref[ref], claim) if ref in self._by_ref else Dropped(ref)

    def _compared(self, source: Source, claim: str) -> Cited:
        """By words alone: it has some of the claim's, whose numbers were retrieved or in the question."""
        said = _stems(" ".join(content_words(claim)))
        shared = said & _stems(_all_of(source))
        shown = " ".join([self._question, *map(_all_of, self._by_ref.values())])
        is_supported = len(shared) >= _LEAST_SHARED * len(said) and _numbers(claim) <= _numbers(shown)
        parts = source.parts if isinstance(source, Excerpt) and shared else ()
        narrowest = next((part for part in parts if shared <= _stems(_all_of(part))), source)
        return Cited(narrowest, is_supported)


def _all_of(source: Source) -> str:
    place = (source.page, source.section) if isinstance(source, Excerpt) else (source.speaker,)
    return " ".join(str(part) for part in (source.text, source.source, source.date, *place) if part)


def _stems(text: str) -> set[str]:
    return set(terms(text, "en"))


def _numbers(text: str) -> set[str]:
    return {number.lstrip("0") for number in _NUMBER.findall(text)} - {""}
