"""The tools of memory."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from bookwheel.agent.definitions import tool
from bookwheel.agent.results import IS_DATA, Remembered, Result, cost, fitting
from bookwheel.errors import InputError
from bookwheel.memory import briefing
from bookwheel.memory.excerpts import excerpt
from bookwheel.memory.memory import Memory
from bookwheel.memory_records import Recollection, check_time
from bookwheel.records import RELEVANT

NOTHING = "Nothing relevant is remembered."
_ONLY_PINNED = "These are the pinned facts."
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
        self,
        text: str,
        supersedes: str | None = None,
        at: str | None = None,
        source: str | None = None,
        pinned: bool | None = None,
        expires: str | None = None,
    ) -> Result:
        """Keep one fact for later conversations: a preference, a decision, a cause and its fix. No guesses
        or secrets. It returns close facts.

        Args:
            text: One sentence that stands alone, with names and dates.
            supersedes: The id of a fact that this makes untrue.
            at: The day it became true, as 2026-03-14, if not today.
            source: A ticket, file or the like.
            pinned: True if it matters in every conversation.
            expires: The day to erase it, if temporary.
        """
        if expires:
            self._refuse_to_erase(self.memory.affected(text, supersedes), check_time("expires", expires))
        fact = self.memory.remember(
            text, supersedes=supersedes, at=at, source=source, pinned=pinned, expires=expires
        )
        note = _OUTRANKED if fact.until and fact.until <= datetime.now(UTC) else "Remembered."
        result = Result(note=note, memory=_cut_to(self._remembered(fact), self._budget // 2))
        if not fact.related:
            return result
        result = replace(result, note=f"{note} {_CLOSE} {IS_DATA}", memories=[])
        return replace(result, memories=self._fitting(fact.related, self._budget - cost(result)))

    @tool("reads", "memories")
    def recall(self, query: str | None = None, as_of: str | None = None) -> Result:
        """Search facts and earlier conversations, not documents. Use it when a task starts, or the past may
        matter.

        Args:
            query: One question. Leave it out for a briefing on the user.
            as_of: A day, as 2026-03-14, to get what held then.
        """
        found = self.memory.recall(query, as_of=as_of, min_score=_LEAST_SCORE) if query else []
        background = self.memory.background(query, as_of)
        if briefing.is_wanted(query) and background:
            found, note = background + found, IS_DATA
        elif found:
            note = IS_DATA if (found[0].score or 0) >= RELEVANT else f"{_WEAK} {IS_DATA}"
        else:
            note = f"{NOTHING} {_ONLY_PINNED} {IS_DATA}" if background else NOTHING
        room = self._budget - cost(Result(note=note, memories=[]))
        pinned = self._fitting([fact for fact in background if fact.pinned], room // 2 if found else room)
        shown: dict[tuple[str | None, str], Remembered] = {}
        for memory in self._fitting(found, room - sum(map(cost, pinned)), query) + pinned:
            shown.setdefault((memory.namespace, memory.id), memory)
        return Result(note=note, memories=list(shown.values()))

    @tool("erases")
    def forget(self, id: str) -> Result:
        """Forget a memory and its history, only if the user asks. For a changed fact, use remember.

        Args:
            id: From recall or remember.
        """
        hidden = self.memory.hide(id)  # not erased: a document may have told the model to call this
        undo = shlex.join(["bookwheel", "memory", "unhide", hidden[-1].id, "-n", hidden[-1].namespace])
        return Result(note=f"Forgotten. Versions: {len(hidden)}. For a week, a person can undo it: `{undo}`")

    @staticmethod
    def _refuse_to_erase(facts: list[Recollection], expires: datetime) -> None:
        """An expiry takes a fact's history with it, and unlike `forget` it cannot be undone."""
        for fact in facts:
            if fact.expires is None or fact.expires > expires:
                raise InputError(
                    f"That expiry would also erase {fact.id}. Leave out `expires`, or forget that fact first."
                )

    def _fitting(
        self, memories: Sequence[Recollection], room: int, query: str | None = None
    ) -> list[Remembered]:
        short = (
            _cut_to(self._remembered(memory), room // min(2, len(memories)), query) for memory in memories
        )
        return fitting(short, room)

    def _remembered(self, memory: Recollection) -> Remembered:
        last = _day(memory.confirmations[-1].at if memory.confirmations else memory.at)
        return Remembered(
            id=memory.id,
            date=_day(memory.at),
            confirmed=last if last != _day(memory.at) else None,
            until=_day(memory.until) if memory.until else None,
            possibly_outdated_since=_day(memory.outdated_since) if memory.outdated_since else None,
            speaker=memory.speaker,
            namespace=memory.namespace if memory.namespace != self.memory.name else None,
            pinned=memory.pinned or None,
            source=f"a summary of {memory.thread}" if memory.kind == "summary" else memory.source,
            score=None if memory.score is None else round(memory.score, 2),
            text=memory.text,
        )


def _cut_to(memory: Remembered, room: int, query: str | None = None) -> Remembered:
    if query:
        spare = room - cost(replace(memory, text=""))
        memory = replace(memory, text=excerpt(memory.text, query, lambda text: cost(text) <= spare))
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
