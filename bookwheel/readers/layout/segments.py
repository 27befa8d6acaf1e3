"""Text at places on a page, as a PDF or OCR gives it. The page is upright, and y grows downwards."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

SLACK = 2.0  # points by which rules may miss each other
_MOST_RULES = 600  # more is a chart
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


class Word(NamedTuple):
    text: str
    left: float
    right: float
    top: float
    bottom: float
    first: int = 0  # the index of its first character, in the PDF's page
    last: int = 0
    is_uneven: bool = False  # whether some of its characters stand higher than others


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

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    def beside(self, other: "Segment") -> bool:
        """Whether the two are on the same line."""
        return abs(self.middle - other.middle) < 0.5 * max(self.size, other.size)


class Extent(Protocol):
    @property
    def left(self) -> float: ...
    @property
    def right(self) -> float: ...


def overlaps(one: Extent, other: Extent) -> bool:
    """Whether the two share some of the page's width."""
    return one.left < other.right and one.right > other.left


class Rule(NamedTuple):
    """A straight line across the page or down it."""

    at: float
    start: float
    end: float

    def spans(self, place: float) -> bool:
        return self.start - SLACK <= place <= self.end + SLACK


class Ruling(NamedTuple):
    across: Sequence[Rule] = ()
    down: Sequence[Rule] = ()

    @classmethod
    def of(cls, across: list[Rule], down: list[Rule]) -> "Ruling":
        ruling = cls(_joined(across), _joined(down))
        return ruling if max(map(len, ruling)) <= _MOST_RULES else cls()


def _joined(pieces: list[Rule]) -> list[Rule]:
    """A rule is often drawn in a piece for each cell."""
    rules: list[Rule] = []
    for piece in sorted(pieces, key=lambda piece: (round(piece.at), piece.start)):
        if rules and round(piece.at) == round(rules[-1].at) and rules[-1].spans(piece.start):
            rules[-1] = rules[-1]._replace(end=max(rules[-1].end, piece.end))
        else:
            rules.append(piece)
    return rules


@dataclass
class Page:
    segments: list[Segment]  # in the order in which they were drawn
    height: float
    sideways: list[Segment] = field(default_factory=list)
    ruling: Ruling = field(default_factory=Ruling)
    comments: list[Segment] = field(default_factory=list)
    pictures: list["Page"] = field(default_factory=list)  # the text in each, at its place on this page
    # Text that may repeat from page to page, and is written once.
    header: list[str] = field(default_factory=list)
    footer: list[str] = field(default_factory=list)
    stamps: list[str] = field(default_factory=list)

    @property
    def is_right_to_left(self) -> bool:
        return sum(bool(RIGHT_TO_LEFT.search(s.text)) for s in self.segments) > len(self.segments) / 2


def rows_of(segments: Sequence[Segment]) -> list[list[Segment]]:
    """From top to bottom, and each from left to right."""
    rows: list[list[Segment]] = []
    for segment in sorted(segments, key=lambda segment: segment.middle):
        if rows and segment.beside(rows[-1][len(rows[-1]) // 2]):
            rows[-1].append(segment)
        else:
            rows.append([segment])
    return [sorted(row, key=lambda segment: segment.left) for row in rows]


def in_rows(segments: Sequence[Segment]) -> list[Segment]:
    return [segment for row in rows_of(segments) for segment in row]
