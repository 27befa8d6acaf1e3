"""Prepares an RTF file: what anydoc would drop or flatten is written into the text.

RTF is a stream of control words, such as \\super, whose effect lasts to the end of their {group}.
"""

import re
from dataclasses import dataclass, replace

from bookwheel.readers.marks import box
from bookwheel.readers.office import marks
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.prepared import Prepared
from bookwheel.readers.office.text import PAGE_FIELD, PAGE_NUMBER

# A run of text is one token. A Unicode letter is followed by a stand-in for older programs.
_TOKEN = re.compile(
    r"(?P<text>(?:[^\\{}]++|\\u-?\d+ ?|\\'..|\\[\\{}~_-])++)"
    r"|(?:\\\*\s*)?\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,10})? ?|\\?.",
    re.DOTALL,
)
_FONT = re.compile(r"\\f(\d+)(?:\\\w+ ?|\s|\{[^{}]*\})*+([^\\{};]+)")
_SWITCHES = {"v": Mark.HIDDEN, "striked": Mark.STRUCK, "super": Mark.RAISED, "sub": Mark.LOWERED}
_FONT_MARKS = {Mark.SYMBOL, Mark.WINGDINGS, Mark.WINGDINGS_2}
_ASIDES = (
    {"annotation": Mark.COMMENT}
    | {f"header{pages}": Mark.HEADER for pages in ("", "l", "r", "f")}
    | {f"footer{pages}": Mark.FOOTER for pages in ("", "l", "r", "f")}
)
# Groups whose contents are not text to be shown.
_DATA = {"fonttbl", "colortbl", "stylesheet", "info", "pict", "objdata", "listtext", "pntext", "fldinst"}
_DATA |= {"sn", "sv", "shprslt"}  # a shape's settings, and a copy of it for older programs
_SHOWN = {"shpinst", "footnote"}  # text, though they may start with the \* that means "skip if unknown"
_BREAKS = {"par", "line", "tab", "cell", "row"}
_KEPT_IN_ASIDES = {"f", "uc", "lquote", "rquote", "ldblquote", "rdblquote", "endash", "emdash", "bullet"}
_FORM_SETTING = re.compile(r"\\ff(type|res|defres)(\d+)")
_FORM_ENTRY = re.compile(r"\\ffl ([^{}]*)")
_UNSET = 25  # a form field's result if it has its default


@dataclass(frozen=True)
class _State:
    marks: frozenset[Mark] = frozenset()
    is_deleted: bool = False
    is_data: bool = False
    aside: Mark | None = None


def prepare(data: bytes) -> Prepared:
    return Prepared(_Rewriter(data.decode("latin-1")).rewritten().encode("latin-1"))


class _Rewriter:
    def __init__(self, source: str) -> None:
        self._source, self._written = source, list[str]()
        self._states = [_State()]
        self._fonts: dict[int, set[Mark]] = {}
        self._field = 0  # where the last field starts
        self._is_page_field = False

    def rewritten(self) -> str:
        at = 0
        while token := _TOKEN.match(self._source, at):
            at = token.end()
            if token["word"] == "bin":  # raw bytes, which may look like braces
                at += max(0, int(token["number"] or 0))
                self._written.append(
                    "" if self._states[-1].aside is not None else self._source[token.start() : at]
                )
            else:
                self._written.append(self._rewrite(token))
        return "".join(self._written)

    def _rewrite(self, token: re.Match[str]) -> str:
        state = self._states[-1]
        if token["text"]:
            return self._text(token[0], state)
        if token["word"]:
            return self._word(token, state)
        if token[0] == "{":
            self._states.append(state)
        elif token[0] == "}" and len(self._states) > 1:
            self._states.pop()
            if state.aside is not None and self._states[-1].aside is None:
                return _letters(state.aside.end) + "}"
        return token[0]

    def _text(self, text: str, state: _State) -> str:
        if state.is_data and state.aside is not None:
            is_page_field = bool(PAGE_FIELD.match(text))
            self._is_page_field |= is_page_field
            return _letters(PAGE_NUMBER) if is_page_field else ""
        if state.is_data or not text.strip():
            return text
        if state.is_deleted:
            return ""
        if not state.marks:
            return text
        return (
            _letters("".join(m.start for m in state.marks))
            + text
            + _letters("".join(m.end for m in state.marks))
        )

    def _word(self, token: re.Match[str], state: _State) -> str:
        word, number = token["word"], int(token["number"] or 1)
        if word in _ASIDES and not state.is_data and state.aside is None:
            self._states[-1] = _State(aside=_ASIDES[word])
            return _letters(_ASIDES[word].start)
        is_data = word in _DATA or (token[0].startswith("\\*") and word not in _SHOWN)
        self._states[-1] = replace(state, is_data=True) if is_data else self._changed(state, word, number)
        if word == "f" and state.is_data and number not in self._fonts:
            named = _FONT.match(self._source, token.start())
            self._fonts[number] = marks.of_font(named and named[2])
        elif word == "field":
            self._field, self._is_page_field = token.end(), False
        if state.aside is not None:  # an aside becomes one line of its paragraph
            return " " if word in _BREAKS else f"{token[0].rstrip()} " if word in _KEPT_IN_ASIDES else ""
        if word == "fldrslt":
            return f"{token[0].rstrip()} {_choice(self._source[self._field : token.start()])}"
        return token[0]

    def _changed(self, state: _State, word: str, number: int) -> _State:
        if word in _SWITCHES:
            mark = {_SWITCHES[word]}
            return replace(state, marks=state.marks | mark if number else state.marks - mark)
        if word == "nosupersub":
            return replace(state, marks=state.marks - {Mark.RAISED, Mark.LOWERED})
        if word == "f":
            return replace(state, marks=(state.marks - _FONT_MARKS) | self._fonts.get(number, set()))
        if word == "plain":
            return _State(is_data=state.is_data, aside=state.aside)
        if word == "fldrslt" and self._is_page_field:
            return replace(state, is_data=True)
        return replace(state, is_deleted=bool(number)) if word == "deleted" else state


def _choice(field: str) -> str:
    """What a form field shows. Its state is not part of the text."""
    if "FORMCHECKBOX" not in field and "FORMDROPDOWN" not in field:
        return ""
    settings = {name: int(number) for name, number in _FORM_SETTING.findall(field)}
    if not settings:
        return ""
    chosen = settings.get("res", _UNSET)
    chosen = settings.get("defres", 0) if chosen == _UNSET else chosen
    if "FORMCHECKBOX" in field:
        return _letters(box(bool(chosen)))
    return "".join(_FORM_ENTRY.findall(field)[chosen : chosen + 1])


def _letters(text: str) -> str:
    return "{\\uc0" + "".join(f"\\u{ord(letter)} " for letter in text) + "}"
