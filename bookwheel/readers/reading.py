"""What every reader is given, and what it gives back."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from bookwheel.records import Block, Value

_PARAGRAPH = re.compile(r"\S.*(?:\n[^\S\n]*+\S.*)*+")


@dataclass(frozen=True)
class File:
    name: str
    data: bytes
    password: str | None = None
    depth: int = 0  # how many emails it is inside
    # A reader calls this after each page or stretch of sound, to show that it has not hung.
    heartbeat: Callable[[], None] = lambda: None


@dataclass
class Reading:
    text: str
    blocks: list[Block]
    title: str = ""
    attributes: dict[str, Value] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # what had to be guessed
    unread: list[str] = field(default_factory=list)  # parts whose text is missing, and why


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
