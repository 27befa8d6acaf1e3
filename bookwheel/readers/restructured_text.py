"""reStructuredText's headings, code and tables, as spans of the text itself.

docutils is not used: it drops what stands in the directives of Sphinx, and gives no offsets.
"""

import re

from bookwheel.readers.marks import COMMENT, marked, raised, without_data
from bookwheel.readers.reading import File, Reading, with_paragraphs
from bookwheel.records import Block
from bookwheel.text.decoding import decode

_INDENTED = r"(?:\n(?:[ \t]*+\n)*+[ \t]++\S.*+)"
_STRUCTURE = re.compile(
    rf"""(?P<code>^\.\.[ ](?:code|code-block|sourcecode)::.*+{_INDENTED}*+)
      | (?P<table>^(?P<header>\+-[-+]++\n(?:[|+](?!=).*+\n){{1,8}}+\+=[=+]++\n)(?:[|+].*+\n?)++)
      | (?P<columns>^(?P<names>(?P<rule>=++(?:[ ]++=++)++)[ ]*+\n(?:[^=\n].*+\n){{1,4}}+(?P=rule)[ ]*+\n)
          (?:[^=\n].*+\n)++(?P=rule))
      | (?<![^\n]\n)^(?P<over>[^\w\s]{{3,}}+[ \t]*+\n[ \t]*+)?(?P<title>(?=.*\w)\S.{{0,299}}+)\n
          (?P<under>(?P<sign>[^\w\s])(?P=sign){{2,}}+)[ \t]*+$
    """,
    re.MULTILINE | re.VERBOSE,
)
# Two dots start a comment, unless a directive, a target, a footnote or a substitution follows.
_COMMENT = re.compile(rf"^\.\. (?![\w:.+-]++(?<=::)|[\w:.+-]+ ::|[_\[|])(.++{_INDENTED}*+)", re.MULTILINE)
_RAISED = re.compile(r"(?:\\ )?:sup(?:erscript)?:`([^`\n]+)`(?:\\ )?")


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    text = _COMMENT.sub(lambda comment: marked(COMMENT, comment[1]), without_data(text))
    text = _RAISED.sub(lambda role: raised(role[1], role.string[role.end() : role.end() + 1]), text)
    levels: dict[tuple[str, bool], int] = {}
    blocks = [_block(found, levels) for found in _STRUCTURE.finditer(text)]
    return Reading(text, with_paragraphs(text, blocks), warnings=warnings)


def _block(found: re.Match[str], levels: dict[tuple[str, bool], int]) -> Block:
    """Each way to underline a heading gets the next level when it is first used."""
    if found["code"]:
        return Block("code", *found.span())
    if not found["title"]:
        return Block("table", *found.span(), label=found["header"] or found["names"])
    level = levels.setdefault((found["sign"], bool(found["over"])), len(levels) + 1)
    return Block(
        "heading", *found.span(), level=level, label=re.sub(r":\w+:(?=`)|[`*]", "", found["title"]).strip()
    )
