"""The tools of memory."""

from dataclasses import replace
from datetime import UTC, datetime

from bookwheel.agent.results import IS_DATA, Remembered, Result, cost, fitting
from bookwheel.memory.memory import Memory
from bookwheel.recollections import Recollection
from bookwheel.records import RELEVANT

NOTHING = "Nothing relevant is remembered."
_WEAK = "Nothing clearly relevant is remembered. These are only the nearest memories."
_CLOSE = "`memories` has close facts. If it makes one untrue, call again with that one's id as `supersedes`."
_OUTRANKED = (
    "Remembered as history: a version with a later date still holds. To replace that, leave out `at`."
)
_UNDO = "For a week, a person can undo this with `bookwheel memory unhide`. Then it is erased."
_LEAST_CUT = 100  # characters
_LEAST_SCORE = 0.05  # lower than for documents: a symptom often shares little with the note of its cause


class MemoryTools:
    def __init__(self, memory: Memory, budget: int) -> None:
        self.memory, self._budget = memory, budget

    def remember(
        self, text: str, supersedes: str | None = None, at: str | None = None, source: str | None = None
    ) -> Result:
        fact = self.memory.remember(text, supersedes=supersedes, at=at, source=source)
        note = _OUTRANKED if fact.until and fact.until <= datetime.now(UTC) else "Remembered."
        result = Result(note=note, memory=_cut_to(_remembered(fact), self._budget // 2))
        if not fact.related:
            return result
        return self._with(replace(result, note=f"{note} {_CLOSE} {IS_DATA}"), list(fact.related))

    def recall(self, query: str, as_of: str | None = None) -> Result:
        if not (found := self.memory.recall(query, as_of=as_of, min_score=_LEAST_SCORE)):
            return Result(note=NOTHING, memories=[])
        is_weak = (found[0].score or 0) < RELEVANT
        return self._with(Result(note=f"{_WEAK} {IS_DATA}" if is_weak else IS_DATA), found)

    def forget(self, id: str) -> Result:
        """It only hides, because a model may have been told to call this by a document."""
        hidden = self.memory.hide(id)
        return Result(note=f"Forgotten. Versions: {len(hidden)}. {_UNDO}")

    def _with(self, result: Result, memories: list[Recollection]) -> Result:
        room = self._budget - cost(replace(result, memories=[]))
        short = (_cut_to(_remembered(memory), room // min(2, len(memories))) for memory in memories)
        return replace(result, memories=fitting(short, room))


def _remembered(memory: Recollection) -> Remembered:
    last = _day(memory.confirmations[-1].at if memory.confirmations else memory.at)
    return Remembered(
        id=memory.id,
        date=_day(memory.at),
        confirmed=last if last != _day(memory.at) else None,
        speaker=memory.speaker,
        source=memory.source,
        score=None if memory.score is None else round(memory.score, 2),
        text=memory.text,
    )


def _cut_to(memory: Remembered, room: int) -> Remembered:
    while cost(memory) > room and len(memory.text) + len(memory.source or "") > _LEAST_CUT:
        text, source = (
            _shorter(part) if len(part) > _LEAST_CUT // 2 else part
            for part in (memory.text, memory.source or "")
        )
        memory = replace(memory, text=text, source=source or None)
    return memory


def _shorter(text: str) -> str:
    return text[: len(text) * 4 // 5] + "…"


def _day(moment: datetime) -> str:
    return str(moment.astimezone().date())
