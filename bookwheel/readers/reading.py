"""What every reader is given, and what it gives back."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from bookwheel.records import Block, Value

MAX_FILE_BYTES = 512 * 2**20
_MOST_UNPACKED, _ALWAYS_ALLOWED = 4 * 2**30, 64 * 2**20  # bytes
_MOST_EXPANSION = 500  # the most repetitive real sheets come to about 50
UNPACKING_LIMIT = f"the limit of {_MOST_UNPACKED >> 30} GB, or of {_MOST_EXPANSION} times"
_PARAGRAPH = re.compile(r"\S.*(?:\n[^\S\n]*+\S.*)*+")


@dataclass
class Unpacked:
    """The bytes taken out of a mail or an archive, at all depths together."""

    size: int = 0
    limit: int = 0  # set when the first are taken out


def most_unpacked(size: int) -> int:
    """The bytes that a zipped document, an archive or a mail of this size may unpack to."""
    return min(_MOST_UNPACKED, max(_ALWAYS_ALLOWED, _MOST_EXPANSION * size))


def _no_heartbeat() -> None:
    """Not a lambda, so that a File can be pickled."""


@dataclass(frozen=True)
class File:
    name: str
    data: bytes
    password: str | None = None
    depth: int = 0  # how many emails and archives it is inside
    # A reader calls this after each page or stretch of sound, to show that it has not hung.
    heartbeat: Callable[[], None] = _no_heartbeat
    people: Mapping[str, str] = field(default_factory=dict)  # names by id, from the export that it is part of
    unpacked: Unpacked = field(default_factory=Unpacked)  # shared with the files inside it


class NestedFile(NamedTuple):
    """An attachment or a file of an archive, and its span in the text."""

    name: str
    start: int
    end: int


@dataclass
class Reading:
    text: str
    blocks: list[Block]
    title: str = ""
    attributes: dict[str, Value] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # what had to be guessed
    unread: list[str] = field(default_factory=list)  # parts whose text is missing, and why
    files: list[NestedFile] = field(default_factory=list)
    canonical: str = ""  # the address that a web page gives as its own


@dataclass(frozen=True)
class Box:
    """In shares of a picture's width and height, from its top left corner."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Picture:
    png: bytes
    pages: int  # in its file
    highlights: list[Box]


def paragraphs(text: str, start: int = 0, end: int | None = None) -> list[Block]:
    """A block for each run of lines that are not blank."""
    found = _PARAGRAPH.finditer(text, start, len(text) if end is None else end)
    return [Block("paragraph", *match.span()) for match in found]


def with_paragraphs(text: str, blocks: list[Block]) -> list[Block]:
    """The blocks, and paragraphs for the text around them."""
    found, covered = [], 0
    for block in blocks:
        found += [*paragraphs(text, covered, block.start), block]
        covered = block.end
    return found + paragraphs(text, covered)
