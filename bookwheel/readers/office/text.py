"""How slides' titles, and page headers and footers, are written, in every office format."""

import re

from bookwheel.readers.builder import Builder
from bookwheel.readers.marks import FOOTER, HEADER, marked
from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.reading import Reading

PROTECTED = "It is protected by a password. Save a copy without one."
PAGE_NUMBER = "\ufdef"  # stands for a field with the page's number, or the count of pages
PAGE_FIELD = re.compile(r"\s*(?:PAGE|NUMPAGES|SECTIONPAGES)\b", re.IGNORECASE)  # its instruction, in Word
_PAGE_WORD = r"\b(?:page|seite|página|pagina|slide|p\.) ?"
# Such as "Page 2 of 9" and "- 2 -".
_PAGE_LABEL = re.compile(rf"(?:{_PAGE_WORD})?(?:- ?)?{PAGE_NUMBER}(?: ?\S{{1,3}} ?{PAGE_NUMBER}| ?-)?", re.I)


class Margins:
    """Collects page headers and footers, so that each is written once."""

    def __init__(self) -> None:
        self._found: dict[Mark, dict[str, None]] = {Mark.HEADER: {}, Mark.FOOTER: {}}

    def take_from(self, text: str) -> str:
        for mark, found in self._found.items():
            if mark.start in text:
                text, taken = marks.take(_PAGE_LABEL.sub("", text), mark)
                found |= dict.fromkeys(line for line in taken if any(map(str.isalnum, line)))
        return text

    def around(self, body: Reading) -> Reading:
        if not any(self._found.values()):
            return body
        builder = Builder()
        builder.paragraph(marked(HEADER, "\n".join(self._found[Mark.HEADER])))
        builder.include(body)
        builder.paragraph(marked(FOOTER, "\n".join(self._found[Mark.FOOTER])))
        return builder.finish()


def slide_title(title: str, number: int, is_hidden: bool) -> str:
    """Every slide gets a heading, or its text would fall under the last slide's."""
    return (title.strip() or f"Slide {number}") + (" [hidden slide]" if is_hidden else "")
