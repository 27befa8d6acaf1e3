"""Lines into running text, with the words that were broken at a line's end made whole."""

import re
from collections.abc import Iterable

from bookwheel.readers.layout.segments import RIGHT_TO_LEFT
from bookwheel.readers.layout.stacks import Stack

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN = re.compile(r"([^\W\d_]+(?:-[^\W\d_]+)*)[-\u2010]$")
_HYPHENS = ("-", "\u00ad", "\u2010")
_SUSPENDED = re.compile(r"(?:and|or) \w+-|(?:und|oder) ")  # pre- and post-war
_ADDRESS = re.compile(r"@|://|www\.")
_LIST_ITEM = re.compile(
    r"(?:[•●○▪■◦‣*–-]|\(?\d{1,3}[.)]|\([a-z]\)|\([ivx]+\))\s|[A-Z][\w ]{1,20}: "
)  # or a field's name
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")


class Wording:
    """The document's own words say whether a hyphen at a line's end belongs to the word."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words: set[str] = set()
        is_rest = False
        for line in lines:
            words, is_broken = _WORD.findall(line.lower()), line.endswith(_HYPHENS)
            self._words.update(words[is_rest : len(words) - is_broken])
            is_rest = is_broken

    def text(self, stack: Stack) -> str:
        """A line that ends early, or comes before a list item, keeps its line end."""
        parts = [stack.lines[0].text]
        for before, line in zip(stack.lines, stack.lines[1:], strict=False):
            spare = (
                before.left - stack.left if RIGHT_TO_LEFT.search(before.text) else stack.right - before.right
            )
            first_word = 1 if _UNSPACED.match(line.text) else len(line.text.partition(" ")[0])
            ends_early = spare > (first_word * 0.6 + 1) * line.size
            parts[-1:] = self.join(
                parts[-1], line.text, "\n" if ends_early or _LIST_ITEM.match(line.text) else " "
            )
        return "".join(parts)

    def join(self, before: str, after: str, gap: str) -> list[str]:
        if before.endswith(_HYPHENS) and before[-2:-1].isalnum():
            return [self._mend(before, after), after]
        is_unspaced = gap == " " and _UNSPACED.match(before[-1:]) and _UNSPACED.match(after)
        return [before if is_unspaced else before + gap, after]

    def _mend(self, before: str, after: str) -> str:
        """`before` ends in a hyphen."""
        if before[-1] == "\u00ad":
            return before[:-1]
        if _SUSPENDED.match(after):
            return before + " "
        head, tail = _BROKEN.search(before[-60:]), _WORD.match(after)
        is_address = _ADDRESS.search(before[-100:].rpartition(" ")[2] + after.partition(" ")[0])
        return (
            before[:-1]
            if head and tail and not is_address and self._is_one_word(head[1], tail[0])
            else before
        )

    def _is_one_word(self, head: str, tail: str) -> bool:
        if tail[0].isupper() != (len(head) > 1 and head.isupper()):
            return (head + tail).lower() in self._words  # non-English, DL-based
        head, tail = head.lower(), tail.lower()
        if head + tail in self._words or f"{head}-{tail}" in self._words:
            return head + tail in self._words
        are_words = min(len(head), len(tail)) > 3 and head in self._words and tail in self._words
        return not (are_words or "-" in head or "-" in tail)
