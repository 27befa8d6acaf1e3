"""Source code, cut at its definitions.

Definitions are known by how their first line looks. Unlike a parser, that serves many languages, and code
that does not compile.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from bookwheel.readers.marks import without_data
from bookwheel.readers.reading import File, Reading
from bookwheel.records import Block
from bookwheel.text.decoding import decode

_MODIFIERS = (
    r"(?:(?:export|default|public|private|protected|internal|static|final|abstract|sealed|open|override|async"
    r"|unsafe|local|data|partial|suspend|typedef|pub(?:\(\w+\))?) +)*"
)
_NOT_A_STATEMENT = (
    r"(?!(?:if|else|for|foreach|while|switch|catch|return|do|new|throw|with|using|lock|await|match)\b)"
)
_DEFINITIONS = [
    re.compile(pattern)
    for pattern in (
        rf"{_MODIFIERS}(?:def|defp|defmodule|class|fn|fun|func|function\*?|sub|struct|enum|interface|trait|module"
        r"|namespace|object|protocol|record|impl(?:<[^>]*>)?|type) +(?:\([^)]*\) *)?(?P<name>[\w$.-]+)"
        r"(?= *(?:$|[(:{<\[=?!]|(?:extends|implements|for|do|struct|interface|where)\b))",
        rf"{_MODIFIERS}(?:const|let|var) +(?P<name>[\w$]+)[^=]*= *(?:async +)?"
        r"(?:function\b|\([^)]*\)[^=]*=>|\w+ *=>)",
        r"(?i:create +(?:or +replace +)?(?:table|view|function|procedure|trigger) +"
        r"(?:if +not +exists +)?)(?P<name>[\w.]+)",
        r"(?P<name>[\w.]+) *<- *function\b",
        # C, Java and their kin: a name and its parameters, then a brace on this line or the next.
        rf"{_NOT_A_STATEMENT}(?:[\w:<>\[\],*&@?]++ ++){{0,8}}[*&]*(?P<name>[\w:~$]+) *"
        r"\([^;{}'\"]*\)[\w :<>\[\],.]*\{ *$",
    )
]
# Comments and decorators, which belong to the definition below them.
_PREAMBLE = ("#", "//", "/*", "*", "@", "[", "--", "template")
_PYTHON_STRING = re.compile(  # or a comment, in which a quotation mark opens none
    r"""#.*|(?P<long>"{3}|'{3})(?s:\\.|.)*?(?:(?P=long)|\Z)|"(?:\\.|[^"\n])*+"?|'(?:\\.|[^'\n])*+'?"""
)
_LONGEST_LINE = 300
_DEEPEST_INDENT = 8


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    text = without_data(text)
    headings = list(_definitions(_without_long_strings(text) if file.name.endswith(".py") else text))
    edges = [0, *(edge for heading in headings for edge in (heading.start, heading.end)), len(text)]
    between = list(pairwise(edges))[::2]
    # A level on code tells the chunker that it may share a passage with the next definition.
    bodies = [Block("code", start, end, level=1) for start, end in between if text[start:end].strip()]
    return Reading(text, sorted(headings + bodies, key=lambda block: block.start), warnings=warnings)


def _without_long_strings(python: str) -> str:
    """With spaces in their place, since an example in a docstring defines nothing."""
    return _PYTHON_STRING.sub(lambda found: re.sub(".", " ", found[0]) if found["long"] else found[0], python)


def _definitions(text: str) -> Iterator[Block]:
    """A heading for each definition: its comments, decorators and first line. Indentation gives the level."""
    lines, offset = text.split("\n"), 0
    preamble: int | None = None
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        code = line.strip()
        indent = len(line[: len(line) - len(line.lstrip())].expandtabs(4))
        if code.startswith(_PREAMBLE):
            preamble = offset if preamble is None else preamble
        else:
            name = _defined_name(f"{code} {{" if following.strip() == "{" else code)
            if name and indent <= _DEEPEST_INDENT:
                start = offset if preamble is None else preamble
                yield Block("heading", start, offset + len(line), level=indent + 1, label=name)
            preamble = None
        offset += len(line) + 1


def _defined_name(code: str) -> str | None:
    if not code or len(code) > _LONGEST_LINE:
        return None
    return next((found["name"] for pattern in _DEFINITIONS if (found := pattern.match(code))), None)
