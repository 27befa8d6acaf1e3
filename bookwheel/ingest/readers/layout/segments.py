"""Text at places on a page, as a PDF or OCR gives it. The page is upright, and y grows downwards."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


class Word(NamedTuple):
    text: str
    left: float
    right: float
    top: float
    bottom: float
    first: int = 0  # the index of its first character, in the PDF's page
    last: int = 0


@dataclass(slots=True, eq=False)
class Segment:
    """Words on one line with no wide gap between them: a line of a paragraph, or of a table's cell."""

    text: str
    left: float
    right: float
    top: float
    bottom: float
    size: float
    bold: bool = False
    words: Sequence[Word] = ()

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def beside(self, other: "Segment") -> bool:
        """On the same line."""
        return abs(self.middle - other.middle) < 0.5 * max(self.size, other.size)


@dataclass
class Page:
    segments: list[Segment]  # in the order in which they were drawn
    height: float
    sideways: list[str] = field(default_factory=list)

    @property
    def is_right_to_left(self) -> bool:
        return sum(bool(RIGHT_TO_LEFT.search(s.text)) for s in self.segments) > len(self.segments) / 2


def rows_of(segments: Sequence[Segment]) -> list[list[Segment]]:
    """From top to bottom, and each from left to right."""
    rows: list[list[Segment]] = []
    for segment in sorted(segments, key=lambda segment: segment.middle):
        if rows and segment.beside(rows[-1][0]):
            rows[-1].append(segment)
        else:
            rows.append([segment])
    return [sorted(row, key=lambda segment: segment.left) for row in rows]


def in_rows(segments: Sequence[Segment]) -> list[Segment]:
    return [segment for row in rows_of(segments) for segment in row]
