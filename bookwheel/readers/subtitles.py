"""WebVTT and SubRip subtitles, as running speech that is cited by its time."""

import html
import io
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import webvtt
from webvtt.errors import MalformedFileError

from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import File, Reading, paragraphs
from bookwheel.text.decoding import decode

_STRETCH = 30  # seconds, after which the next end of a sentence ends a passage
_SENTENCE_ENDS = (".", "?", "!", "。", "？", "！")
_CUE = re.compile(r"^[\d:., ]++-->.*+\n.*\S", re.MULTILINE)
_BEFORE_VOICE = re.compile(r"(?=<v[ .])")
_POSITION = re.compile(r"\{\\[^{}]*\}")  # such as {\an8}


class _Line(NamedTuple):
    seconds: int
    speaker: str
    words: str


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    text, builder = text.lstrip(), Builder(warnings)
    kind = "vtt" if text.startswith("WEBVTT") else "srt"
    if kind == "srt":  # in WebVTT, a line of spaces does not end a caption
        text = "\n".join(line.rstrip() for line in text.split("\n"))
    try:
        captions = webvtt.from_buffer(io.StringIO(text), kind).captions
    except MalformedFileError:  # its first caption is damaged, which is no reason to lose the rest
        warning = "Its first subtitle is damaged, so it was read as plain text."
        return Reading(text, paragraphs(text), warnings=[*warnings, warning])
    if (lost := len(_CUE.findall(text)) - len(captions)) > 0:
        builder.unread.append(f"Subtitles with a bad number or time were not read ({lost}). Correct them.")
    for stretch in _stretches(_lines(captions)):
        builder.seconds = stretch[0].seconds
        for speaker, lines in groupby(stretch, key=lambda line: line.speaker):
            words = " ".join(line.words for line in lines)
            builder.paragraph(f"{speaker}: {words}" if speaker else words)
    return builder.finish()


def _lines(captions: list[webvtt.Caption]) -> Iterator[_Line]:
    """Captions that scroll show each line again in the next one, and it is taken once."""
    shown, shown_until = list[str](), 0
    for caption in captions:
        turns = [(part.voice or "", _rows(part)) for part in _by_speaker(caption)]
        lines = [_Line(caption.start_in_seconds, voice, words) for voice, rows in turns for words in rows]
        words = [line.words for line in lines]
        is_said_again = len(lines) == 1 and caption.start_in_seconds > shown_until  # alone, after a pause
        yield from lines[1:] if words[:1] == shown[-1:] and not is_said_again else lines
        shown, shown_until = words, caption.end_in_seconds


def _by_speaker(caption: webvtt.Caption) -> list[webvtt.Caption]:
    return [webvtt.Caption(text=part) for part in _BEFORE_VOICE.split(caption.raw_text) if part]


def _rows(caption: webvtt.Caption) -> list[str]:
    rows = html.unescape(_POSITION.sub("", caption.text)).split("\n")
    return [" ".join(row.split()) for row in rows if row.strip()]


def _stretches(lines: Iterator[_Line]) -> Iterator[list[_Line]]:
    stretch: list[_Line] = []
    for line in lines:
        longest = _STRETCH if stretch and stretch[-1].words.endswith(_SENTENCE_ENDS) else 2 * _STRETCH
        if stretch and line.seconds - stretch[0].seconds >= longest:
            yield stretch
            stretch = []
        stretch.append(line)
    if stretch:
        yield stretch
