"""Checking what users write to memory."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from bookwheel.errors import InputError, describe
from bookwheel.filters import check_attributes
from bookwheel.memory import messages
from bookwheel.memory.context import without_context
from bookwheel.memory_records import Recollection, Turn, check_time
from bookwheel.text.normalise import storable
from bookwheel.timeline import new_id

MAX_FACT, MAX_TURN, MAX_LABEL, MAX_SOURCE = 8000, 200_000, 256, 4096  # characters
MAX_TURNS = 10_000
_CUT = "\n\n[…]\n\n"
_log = logging.getLogger("bookwheel")


def text(what: str, given: object, most: int) -> str:
    if not isinstance(given, str) or not given.strip() or len(given) > most:
        raise InputError(f"{what} must be a string of 1 to {most:,} characters, and not blank.")
    return storable(given)


def label(what: str, given: object, most: int = MAX_LABEL) -> str | None:
    return None if given is None or given == "" else text(what, given, most)


def time(what: str, given: object) -> datetime | None:
    return None if given is None else check_time(what, given)


def as_of(given: object) -> datetime | None:
    """A day means all of it, so that what was noted on that day is there."""
    day = given
    with suppress(ValueError):
        day = date.fromisoformat(given) if isinstance(given, str) else given
    is_day = isinstance(day, date) and not isinstance(day, datetime)
    return time("as_of", f"{day}T23:59:59.999999" if is_day else given)


def expiry(given: object) -> datetime | None:
    now = datetime.now(UTC)
    moment = (
        now + given if isinstance(given, timedelta) and abs(given.days) < 365_000 else time("expires", given)
    )
    if moment and moment <= now:
        raise InputError("expires must be in the future. To erase a memory now, forget it.")
    return moment


def flag(what: str, given: object) -> bool | None:
    if given is None or isinstance(given, bool):
        return given
    raise InputError(f"{what} must be true or false.")


def count(what: str, given: object, least: int) -> int:
    if isinstance(given, bool) or not isinstance(given, int) or not least <= given < 2**63:
        raise InputError(f"{what} must be a whole number, {least} or more, not {given!r}.")
    return given


def payload(value: object) -> str:
    """In ASCII, so that any text in it can be stored."""
    try:
        return json.dumps(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"Only JSON values can be kept ({describe(error)}).") from error


def listed(given: Iterable[Turn | messages.Message]) -> list[Turn | messages.Message]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    if not is_list or len(found := list(given)) > MAX_TURNS:
        raise InputError(
            f'record takes a list of up to {MAX_TURNS:,} turns: [Turn(speaker="...", text="...")], '
            'or [{"role": "user", "content": "..."}].'
        )
    return found


def turns(
    given: Sequence[Turn | messages.Message], namespace: str, thread: object, expires: object
) -> list[Recollection]:
    """Without those that say nothing, such as a bare tool call."""
    now, in_thread, until = datetime.now(UTC), text("A thread", thread, MAX_LABEL), expiry(expires)
    return [
        Recollection(
            id=new_id(),
            kind="turn",
            namespace=namespace,
            text=said,
            at=time(f"The time of turn {n}", turn.at) or now,
            written_at=now,
            attributes=check_attributes(turn.attributes or {}),
            expires=until,
            speaker=text(f"The speaker of turn {n}", turn.speaker, MAX_LABEL),
            thread=in_thread,
            ref=label(f"The ref of turn {n}", turn.ref),
        )
        for n, each in enumerate(given, 1)
        if (turn := messages.as_turn(each, n)) and (said := _said(turn, n)).strip()
    ]


def _said(turn: Turn, number: int) -> str:
    """A text that is too long keeps both ends, since a question often follows what was pasted."""
    if not isinstance(turn.text, str):
        raise InputError(f"The text of turn {number} must be a string.")
    if len(said := without_context(turn.text)) > MAX_TURN and len(said := said.strip()) > MAX_TURN:
        _log.warning(
            "Turn %d is longer than %s characters, so its middle was cut out.", number, f"{MAX_TURN:,}"
        )
        half = (MAX_TURN - len(_CUT)) // 2
        said = said[:half] + _CUT + said[-half:]
    return storable(said)
