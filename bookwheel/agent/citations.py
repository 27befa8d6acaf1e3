"""Checking an answer's citations against what was retrieved, while the answer is being written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bookwheel.agent.contradiction import contradicts
from bookwheel.agent.results import Excerpt, Result, Source
from bookwheel.models.chat import Retracted
from bookwheel.retrieval.query import content_words
from bookwheel.text.analysis import stems
from bookwheel.text.sentences import sentences

_REFS = r"(?:ref:? ?)?(S\d{1,4}(?:(?:[,;–-] ?| and )S?\d{1,4}){0,7})(?:†[\w -]{0,20})?"
_MARK = re.compile(rf" ?[\[【] ?{_REFS} ?[\]】]", re.IGNORECASE)
_MARK_BEGUN = re.compile(r" ?(?:[\[【][\w,;:† –-]{0,80})?\Z")
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER = re.compile(r"\d+")
_LEAST_SHARED, _NEARLY_ALL = 0.4, 0.7  # of a sentence's words
_LONGEST_INFERRED = 5000  # characters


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
        self.question = question
        self._by_ref: dict[str, Source] = {}
        self._refs: dict[tuple[object, ...], str] = {}

    def labelled(self, result: Result) -> Result:
        passages = result.passages and [replace(each, ref=self._ref(each)) for each in result.passages]
        memories = result.memories and [replace(each, ref=self._ref(each)) for each in result.memories]
        return replace(result, passages=passages, memories=memories)

    def checked(self, pieces: Iterator[str | Retracted]) -> Iterator[str | Retracted | Cited | Dropped]:
        """The text without its marks. What may be the start of one is held back until that is clear."""
        held = written = ""
        for piece in pieces:
            if isinstance(piece, Retracted):
                held = written = ""
                yield piece
                continue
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

    def inferred(self, answer: str) -> Iterator[Cited]:
        """For a model that gives no marks: the sources that have nearly all the words of a sentence."""
        found: dict[Source, Cited] = {}
        sources = {ref: stems(_all_of(source)) for ref, source in self._by_ref.items()}
        for claim in [] if _MARK.search(answer) or not sources else sentences(answer[:_LONGEST_INFERRED]):
            said = stems(" ".join(content_words(claim)))
            shared, ref = max(
                ((len(said & has), ref) for ref, has in sources.items()), key=lambda pair: pair[0]
            )
            if shared >= max(3, _NEARLY_ALL * len(said)):
                cited = (each for each in self._cited([ref], claim) if isinstance(each, Cited))
                found |= {each.source: each for each in cited if each.is_supported}
        return iter(found.values())

    def _ref(self, source: Source) -> str:
        identity = (
            (source.document, source.position, source.end) if isinstance(source, Excerpt) else (source.id,)
        )
        ref = self._refs.setdefault(identity, f"S{len(self._refs) + 1}")
        self._by_ref[ref] = source
        return ref

    def _cited(self, refs: list[str], written: str) -> Iterator[Cited | Dropped]:
        claim = "".join(sentences(written[-1000:])[-1:])
        together = [self._by_ref[ref] for ref in dict.fromkeys(refs) if ref in self._by_ref]
        known = _numbers(" ".join([self.question, *map(_all_of, together)]))
        for date in (source.date or "" for source in together):
            known |= _numbers(date) if date[:4] in claim else set()  # a day or a month alone proves nothing
        yield from (_compared(source, claim, _numbers(claim, spelled=False) <= known) for source in together)
        yield from (Dropped(ref) for ref in refs if ref not in self._by_ref)


def _compared(source: Source, claim: str, has_numbers: bool) -> Cited:
    """By words alone. Of joined passages, the one that has all the shared words is cited."""
    said = stems(" ".join(content_words(claim)))
    shared = said & stems(_all_of(source))
    parts = source.parts if isinstance(source, Excerpt) and shared else ()
    narrowest = next((part for part in parts if shared <= stems(_all_of(part))), source)
    has_words = len(shared) >= max(1, _LEAST_SHARED * len(said))
    heading = source.section if isinstance(source, Excerpt) else None
    return Cited(narrowest, has_numbers and has_words and not contradicts(claim, source.text, heading or ""))


def _all_of(source: Source) -> str:
    place = (source.page, source.section) if isinstance(source, Excerpt) else (source.speaker,)
    return " ".join(str(part) for part in (source.text, source.source, *place) if part)


def _numbers(text: str, spelled: bool = True) -> set[str]:
    words = set(re.findall("[a-z]+", text.lower())) if spelled else set()
    numbers = [*_NUMBER.findall(text), *(str(n) for n, word in enumerate(_NUMBER_WORDS) if word in words)]
    return {number.lstrip("0") for number in numbers} - {""}
