"""A server's memory. Each method takes its signature from `Memory`, so the two cannot drift apart."""

import inspect
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast, get_origin, get_type_hints

from bookwheel.client.connection import Connection, record_of
from bookwheel.memory import checks, messages
from bookwheel.memory.memory import Memory
from bookwheel.memory_records import Turn

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
# Times are settled here, because one without a zone is in the caller's zone and not in the server's.
_TIMES: dict[str, Callable[[Any], datetime | None]] = {
    "as_of": checks.as_of,
    "expires": checks.expiry,
    **{name: partial(checks.time, name) for name in ("at", "since", "before")},
}
_ENVELOPES = {list: "data", str: "text", int: "erased"}  # the field of a reply that has such a result


def _remote(
    method: Callable[Concatenate[Memory, Arguments], Result], route: str, *, shared: bool = False
) -> Callable[Concatenate["RemoteMemory", Arguments], Result]:
    """With `shared`, it also reads the namespaces of `also`."""

    @wraps(method)
    def call(memory: "RemoteMemory", /, *positional: Any, **named: Any) -> Result:
        _, *given = inspect.signature(method).bind(memory, *positional, **named).arguments.items()
        body = {name: _sendable(name, value) for name, value in given} | {"namespace": memory.name}
        reply = memory._connection.call(f"memories{route}", body | ({"also": memory._also} if shared else {}))
        kind = get_type_hints(method)["return"]
        field = _ENVELOPES.get(get_origin(kind) or kind)
        return cast(Result, record_of(kind, reply[field] if field else reply))

    return call


def _sendable(name: str, value: Any) -> object:
    if name == "turns":
        return [_turn(turn, number) for number, turn in enumerate(checks.listed(value), 1)]
    if name in _TIMES and (moment := _TIMES[name](value)):
        return moment.isoformat()
    return value


def _turn(given: Turn | messages.Message, number: int) -> dict[str, Any]:
    """A message stays a message, since those may repeat their thread. Only what is kept of it is sent."""
    if not (turn := messages.as_turn(given, number)):
        return {"role": "system"}
    when = {"at": _sendable("at", turn.at), "ref": turn.ref}
    if isinstance(given, Turn):
        return vars(turn) | when | {"attributes": turn.attributes or {}}
    return {"role": "user", "name": turn.speaker, "content": turn.text} | when


class RemoteMemory:
    """Get one from `Client.memory`."""

    def __init__(self, connection: Connection, name: str, also: Sequence[str]) -> None:
        self._connection, self.name, self._also = connection, name, also

    remember = _remote(Memory.remember, "")
    record = _remote(Memory.record, "/record")
    recall = _remote(Memory.recall, "/search", shared=True)
    context = _remote(Memory.context, "/context", shared=True)
    facts = _remote(Memory.facts, "/facts")
    turns = _remote(Memory.turns, "/turns")
    summaries = _remote(Memory.summaries, "/summaries")
    history = _remote(Memory.history, "/history")
    forget = _remote(Memory.forget, "/forget")
    hide = _remote(Memory.hide, "/hide")
    hidden = _remote(Memory.hidden, "/hidden")
    unhide = _remote(Memory.unhide, "/unhide")
    clear = _remote(Memory.clear, "/clear")
    reflect = _remote(Memory.reflect, "/reflect")
    export = _remote(Memory.export, "/export")
    import_ = _remote(Memory.import_, "/import")
