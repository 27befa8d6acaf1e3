"""What every reader gives back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bookwheel.records import Block

_PARAGRAPH = re.compile(r"\S.*(?:\n[^\S\n]*+\S.*)*+")


@dataclass(frozen=True)
class Reading:
    text: str
    blocks: list[Block]
    warnings: list[str] = field(default_factory=list)  # what could not be read, or had to be guessed


def paragraphs(text: str, start: int = 0, end: int | None = None) -> list[Block]:
    """A block for each run of lines that are not blank."""
    found = _PARAGRAPH.finditer(text, start, len(text) if end is None else end)
    return [Block("paragraph", *match.span()) for match in found]


def assemble(pieces: Iterable[tuple[str, Block]], warnings: list[str]) -> Reading:
    """For formats with no text of their own to point into: join the pieces, and give each block its span."""
    texts, blocks, offset = [], [], 0
    for text, block in pieces:
        texts.append(text)
        blocks.append(replace(block, start=offset, end=offset + len(text)))
        offset += len(text) + 2
    return Reading("\n\n".join(texts), blocks, warnings)
