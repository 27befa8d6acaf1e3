"""A passage in the pieces that can be quoted alone."""

import re

_BLOCK_END = re.compile(r"\n(?=\s*\n|[ \t]*(?:[-*+•|#]|\d{1,3}[.)][ \t]))|(?<=\|)\n")
_HEADING_OR_RULE = re.compile(r"^(?:#{1,6} .*|[-|: =`~]{3,})$", re.MULTILINE)
_ABBREVIATIONS = r"\w", "Dr|Eq|Mr|Ms|No|St|al|cf|vs", "Art|Fig|Mrs|Sec", "Prof", "approx"  # by length
AFTER_STOP = "(?<=[.!?…؟।])" + "".join(rf"(?<!\b(?:{short})\.)" for short in _ABBREVIATIONS)
_SENTENCE_END = re.compile(rf"{AFTER_STOP}[ ](?![a-z\d])|(?<=[。！？])")
_LONGEST_CAPTION = 300


def sentences(text: str) -> list[str]:
    """Each on one line, without headings. A table's row has the caption and the header in front."""
    found: list[str] = []
    caption = header = ""
    for block in _BLOCK_END.split(_HEADING_OR_RULE.sub("", text)):
        line = " ".join(block.split())
        if not line.startswith("|"):
            found += filter(None, _SENTENCE_END.split(line))
            header = "" if line else header
            caption = f"{caption} {line}".lstrip() if line else ""  # the lines that touch the table
        elif header:
            found.append(f"{header}\n{line}")
        else:
            header, caption = f"{caption[-_LONGEST_CAPTION:]}\n{line}".lstrip(), ""
    return found
