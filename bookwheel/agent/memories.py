"""The tools of memory."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime

from bookwheel.agent.definitions import tool
from bookwheel.agent.results import IS_DATA, Remembered, Result, cost, fitting
from bookwheel.memory.memory import Memory
from bookwheel.memory_records import Recollection
from bookwheel.records import RELEVANT

NOTHING = "Nothing relevant is remembered."
_WEAK = "Nothing clearly relevant is remembered. These are only the nearest memories."
_CLOSE = "`memories` has close facts. If it makes one untrue, call again with that one's id as `supersedes`."
_OUTRANKED = (
    "Remembered as history: a version with a later date still holds. To replace that, leave out `at`."
)
_LEAST_CUT = 100  # characters
_LEAST_SCORE = 0.05  # lower than for documents: a symptom often shares little with the note of its cause


class MemoryTools:
    def __init__(self, memory: Memory, budget: int) -> None:
        self.memory, self._budget = memory, budget

    @tool("adds", "memory", "memories")
    def remember(
        self, text: str, supersedes: str | None = None, at: str | None = None, source: str | None = None
    ) -> Result:
        """Keep one fact for later conversations: a preference, a decision, or a problem's cause and fix.
        Leave out guesses, secrets, and what the documents say already. It returns the fact's id and any
        close facts. It never notices a contradiction by itself: to correct a fact, give its id as
        `supersedes`.

        Args:
            text: One sentence that stands alone, with names and dates spelled out.
            supersedes: The id of a fact that this one makes untrue.
            at: The day when it became true, such as 2026-03-14. Leave it out for today.
            source: Where it comes from, such as a ticket or a file.
        """
        fact = self.memory.remember(text, supersedes=supersedes, at=at, source=source)
        note = _OUTRANKED if fact.until and fact.until <= datetime.now(UTC) else "Remembered."
        result = Result(note=note, memory=_cut_to(_remembered(fact), self._budget // 2))
        if not fact.related:
            return result
        return self._with(replace(result, note=f"{note} {_CLOSE} {IS_DATA}"), list(fact.related))

    @tool("reads", "memories")
    def recall(self, query: str, as_of: str | None = None) -> Result:
        """Search what was remembered or said in earlier conversations. Use it when a task starts, and when
        the user refers to the past or a problem may have occurred before. It returns facts and turns with
        their ids and dates, or says that nothing relevant is remembered. It does not search the documents.

        Args:
            query: One question, in the words that the answer would use.
            as_of: A day such as 2026-03-14, to get what held then. Leave it out for now.
        """
        if not (found := self.memory.recall(query, as_of=as_of, min_score=_LEAST_SCORE)):
            return Result(note=NOTHING, memories=[])
        is_weak = (found[0].score or 0) < RELEVANT
        return self._with(Result(note=f"{_WEAK} {IS_DATA}" if is_weak else IS_DATA), found)

    @tool("erases")
    def forget(self, id: str) -> Result:
        """Forget one memory with all of its earlier versions. Use it only when the user asks for that. It is
        hidden at once, and erased after a week, until when only a person can undo it. For a fact that has
        changed, use remember with `supersedes`. It returns how many versions it hid, and cannot delete
        documents.

        Args:
            id: The memory's id, from recall or remember.
        """
        hidden = self.memory.hide(id)  # not erased: a document may have told the model to call this
        undo = shlex.join(["bookwheel", "memory", "unhide", hidden[-1].id, "-n", hidden[-1].namespace])
        return Result(note=f"Forgotten. Versions: {len(hidden)}. For a week, a person can undo it: `{undo}`")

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
