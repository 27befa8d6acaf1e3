"""Checking what users write to memory."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from bookwheel.errors import InputError
from bookwheel.filters import check_attributes
from bookwheel.memory_records import Recollection, Turn, check_time
from bookwheel.text.normalise import storable
from bookwheel.timeline import new_id

MAX_FACT, MAX_TURN, MAX_LABEL, MAX_SOURCE = 8000, 200_000, 256, 4096  # characters
MAX_TURNS = 10_000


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


def turns(given: Iterable[Turn], namespace: str, thread: object, expires: object) -> list[Recollection]:
    listed: list[object] = list(given) if isinstance(given, Iterable) else [None]
    checked = [turn for turn in listed if isinstance(turn, Turn)]
    if len(checked) < len(listed) or len(listed) > MAX_TURNS:
        raise InputError(
            f'record takes a list of up to {MAX_TURNS:,} turns: [Turn(speaker="...", text="...")].'
        )
    now, in_thread, until = datetime.now(UTC), text("A thread", thread, MAX_LABEL), expiry(expires)
    return [
        Recollection(
            id=new_id(),
            kind="turn",
            namespace=namespace,
            text=text(f"The text of turn {n}", turn.text, MAX_TURN),
            at=time(f"The time of turn {n}", turn.at) or now,
            written_at=now,
            attributes=check_attributes(turn.attributes or {}),
            expires=until,
            speaker=text(f"The speaker of turn {n}", turn.speaker, MAX_LABEL),
            thread=in_thread,
            ref=label(f"The ref of turn {n}", turn.ref),
        )
        for n, turn in enumerate(checked, 1)
        if not (isinstance(turn.text, str) and not turn.text.strip())  # such as a bare tool call
    ]
