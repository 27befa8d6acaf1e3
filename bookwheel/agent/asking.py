"""From one question to an answer with numbered citations."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from bookwheel.agent import quoting
from bookwheel.agent.citations import Cited, Dropped, Sources
from bookwheel.agent.loop import Ended, Event, Finished, Loop
from bookwheel.agent.results import Remembered, Source, as_text
from bookwheel.agent.toolbox import Toolbox
from bookwheel.memory.checks import MAX_TURN
from bookwheel.memory_records import Turn
from bookwheel.models.cache import ModelCache
from bookwheel.models.chat import Call, Retracted
from bookwheel.models.prompts import Messages
from bookwheel.records import STALE, Answer, Citation
from bookwheel.retrieval.query import History, check_history

_UNFINISHED = {
    "length": "The answer was cut off, because it grew too long.",
    "content_filter": "The answer was cut off by the chat endpoint's content filter.",
    "steps": "The model was still calling tools at the limit of steps, and gave no answer.",
}
_LACKED_TOOLS = "The chat endpoint refused tools, so the model could not search or read any further."
_BARE = re.compile(r"(?<= )\[\d{1,2}\]")


def searching(tool: str, query: str) -> Call:
    return Call(tool, json.dumps({"query": query}, ensure_ascii=False))


def answering(
    models: ModelCache, toolbox: Toolbox, question: str, history: History, steps: int
) -> tuple[str, Iterator[Event]]:
    """The model's name, and the events. The first searches are not left to it: a small one would guess."""
    earlier = check_history(history)
    toolbox = toolbox.following(history, question)
    offered = [tool.name for tool in toolbox.offered()]
    # Recall comes first: a small model that last read "nothing is remembered" says that it found nothing.
    opening = [searching(name, question) for name in ("recall", "file_search") if name in offered]
    if not models.has_chat:
        return quoting.MODEL, quoting.quote(toolbox, opening, models)
    messages: Messages = [
        {"role": role, "content": text} for role, text in (*earlier.turns, ("user", question))
    ]
    return models.chat().name, Loop(models.chat(), toolbox, messages, Sources(question), steps).run(opening)


def turns(question: str, answer: Answer) -> list[Turn]:
    """A quotation is not kept: it would outlive its document, and come back as if it were news."""
    text = answer.text
    for citation in answer.citations:
        text = text.replace(f" [{citation.number}]", f" ({citation.name})")
    return [
        Turn("user", question),
        Turn("assistant", "" if answer.model == quoting.MODEL else text[:MAX_TURN]),
    ]


@dataclass
class Transcript:
    on_text: Callable[[str], object] | None
    on_call: Callable[[str, str, str], object] | None
    _text: str = ""
    _raw: str = ""  # without our marks
    _gap: str = ""
    _numbers: dict[Source, int] = field(default_factory=dict)
    _doubted: set[Source] = field(default_factory=set)
    _warnings: list[str] = field(default_factory=list)
    _lacked_tools: bool = False

    def add(self, event: Event) -> None:
        match event:
            case str():
                self._raw += event
                self._write(event)
            case Retracted():
                if self.on_text and self._text:
                    self.on_text("\n\n")
                self._text = self._raw = self._gap = ""
                self._numbers, self._doubted, self._warnings = {}, set(), []
            case Cited(source, is_supported):
                self._write(f" [{self._numbers.setdefault(source, len(self._numbers) + 1)}]")
                self._doubted |= set() if is_supported else {source}
            case Dropped(ref):
                self._warnings.append(f"The model cited {ref}, which was never retrieved. That is left out.")
            case Finished(call, result):
                self._gap = "\n\n"  # after what the model said before its call
                if self.on_call:
                    self.on_call(call.name, call.arguments, as_text(result))
            case Ended(reason):
                self._warnings += [_UNFINISHED[reason]] if reason in _UNFINISHED else []
                self._lacked_tools = event.lacked_tools

    def answer(self, model: str) -> Answer:
        citations = [_citation(n, source, source not in self._doubted) for source, n in self._numbers.items()]
        bare = [] if model == quoting.MODEL else _BARE.findall(self._raw)
        doubts = [f"[{c.number}] may not say what it is cited for." for c in citations if not c.supported]
        doubts += [f"[{c.number}]: {STALE}" for c in citations if c.stale]
        doubts += [f"{mark} in the text is the model's own, and is no citation." for mark in bare]
        if not citations and model != quoting.MODEL and not self._warnings:
            doubts.append("The answer cites nothing.")
        warnings = tuple(dict.fromkeys(self._warnings + doubts + [_LACKED_TOOLS] * self._lacked_tools))
        return Answer(text=self._text, citations=tuple(citations), model=model, warnings=warnings)

    def _write(self, text: str) -> None:
        if text := self._gap + text if self._text else text.lstrip():
            self._text, self._gap = self._text + text, ""
            if self.on_text:
                self.on_text(text)


def _citation(number: int, source: Source, supported: bool) -> Citation:
    if isinstance(source, Remembered):
        name, text, date = source.source or source.speaker or "memory", source.text, source.date
        return Citation(
            number=number, name=name, text=text, date=date, supported=supported, memory_id=source.id
        )
    return Citation(
        number=number,
        name=source.source,
        text=source.text,
        date=source.date,
        supported=supported,
        stale=bool(source.stale),
        store_id=source.store_id,
        document_id=source.document,
        page=source.page,
        start=source.position,
        end=source.end,
        url=source.url,
    )
