"""A PDF's lines, joined into headings and paragraphs."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from bookwheel.errors import InputError, describe
from bookwheel.ingest.readers.pdf_lines import Line, Pages, read_pages
from bookwheel.ingest.readers.reading import Reading, assemble
from bookwheel.records import Block

_LONGEST_HEADING = 150  # characters
_LARGER = 1.15  # times the body's type size, from which a line stands out
_PARAGRAPH_GAP = 1.6  # times the type size, from one baseline to the next
_NOT_A_LETTER = re.compile(r"[\W\d_]+")


@dataclass
class _Extras:
    outline: dict[int, dict[str, int]] = field(default_factory=dict)
    form_values: dict[int, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def read_pdf(data: bytes, password: str | None) -> Reading:
    pages = read_pages(data, password)
    extras = _read_extras(data, password, pages)
    runs = [(page, run) for page, lines in enumerate(pages.lines, 1) for run in _runs(lines)]
    levels = _outline_levels(runs, extras.outline) or _type_levels(runs)
    pieces = [_piece(page, run, levels.get(n, 0)) for n, (page, run) in enumerate(runs)]
    pieces += [("\n".join(v), Block("paragraph", 0, 0, page)) for page, v in extras.form_values.items() if v]
    if pages.unread and not pieces:
        raise InputError("It has no text, only pictures. Run it through OCR, then ingest it again.")
    if pages.unread:
        numbers = ", ".join(map(str, pages.unread))
        extras.warnings.append(
            f"No text on page{'s' * (len(pages.unread) > 1)} {numbers}. A scan needs OCR first."
        )
    return assemble(sorted(pieces, key=lambda piece: piece[1].page or 0), extras.warnings)


def _read_extras(data: bytes, password: str | None, pages: Pages) -> _Extras:
    found = _Extras()
    if pages.has_outline or pages.has_form:
        from bookwheel.ingest.readers.pdf_extras import Extras

        try:
            extras = Extras(data, password)
            found.form_values = extras.form_values() if pages.has_form else {}
            found.outline = extras.outline()
        except Exception as error:  # the pages' text is still worth having
            found.warnings.append(f"Its bookmarks or form fields could not be read ({describe(error)}).")
    return found


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Lines that follow each other closely, in the same type."""
    run: list[Line] = []
    for line in lines:
        if run:
            last = run[-1]
            restyled = abs(line.size - last.size) > 1 or line.bold != last.bold
            if restyled or abs(last.bottom - line.top) > _PARAGRAPH_GAP * line.size:
                yield run
                run = []
        run.append(line)
    if run:
        yield run


def _piece(page: int, run: list[Line], level: int) -> tuple[str, Block]:
    if level:
        return _label(run), Block("heading", 0, 0, page, level, _label(run))
    return "\n".join(line.text for line in run), Block("paragraph", 0, 0, page)


def _label(run: list[Line]) -> str:
    return " ".join(word for line in run for word in line.text.split())


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text).casefold()


def _outline_levels(runs: list[tuple[int, list[Line]]], outline: dict[int, dict[str, int]]) -> dict[int, int]:
    """The level of each run that a bookmark names. Nothing, if the bookmarks are mostly not headings."""
    titles = {
        (page, _letters(t)): level for page in outline for t, level in outline[page].items() if _letters(t)
    }
    expected, levels = len(titles), {}
    for n, (page, run) in enumerate(runs):
        if page in outline and len(run) <= 3 and (level := titles.pop((page, _letters(_label(run))), 0)):
            levels[n] = level
    return levels if len(levels) >= max(2, expected / 2) else {}


def _type_levels(runs: list[tuple[int, list[Line]]]) -> dict[int, int]:
    """The level of each run that is set like a heading: larger type is higher, and then bold."""
    usage: Counter[tuple[float, bool]] = Counter()
    for _, run in runs:
        usage[run[0].size, run[0].bold] += sum(len(line.text) for line in run)
    body_size, body_bold = max(usage, key=usage.__getitem__, default=(0.0, False))
    styles = {
        n: (run[0].size, run[0].bold)
        for n, (_, run) in enumerate(runs)
        if (run[0].size >= body_size * _LARGER or (run[0].bold > body_bold and run[0].size >= body_size))
        and _reads_like_heading(_label(run))
    }
    ranked = sorted(set(styles.values()), reverse=True)
    return {n: ranked.index(style) + 1 for n, style in styles.items()}


def _reads_like_heading(text: str) -> bool:
    """Not a bold sentence, and not a table's row of totals."""
    mostly_letters = len(_letters(text)) >= max(2, 0.65 * len(text.replace(" ", "")))
    return len(text) <= _LONGEST_HEADING and mostly_letters and not text.endswith((",", ";"))
