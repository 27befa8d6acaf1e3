"""Chat endpoints differ in what they accept. When one refuses a request, it is asked again more plainly."""

import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from bookwheel.errors import ModelError, RefusedError
from bookwheel.models.prompts import with_calls_as_text

Request = dict[str, Any]  # the messages and the options
Sent = TypeVar("Sent")
_REFUSALS = (400, 413, 422)
_TOO_LONG = re.compile(
    r"status 413|context.(length|size|window)|(input|prompt) is too long|maximum number of tokens", re.I
)
_SECONDS_REMEMBERED = 600  # so that a refusal which was only a passing fault does not cost features for good


@dataclass(frozen=True)
class Concession:
    cue: str  # a pattern for the refusals that point to it
    apply: Callable[[Request], Request]  # it leaves a request as it is if there is nothing to give up
    may_guess: bool = True  # whether to try it on a refusal that points to nothing


def _without(request: Request, *names: str) -> Request:
    return {name: value for name, value in request.items() if name not in names}


def _other_token_limit(request: Request) -> Request:
    return {"max_completion_tokens" if name == "max_tokens" else name: v for name, v in request.items()}


def _one_required_tool(request: Request) -> Request:
    if not isinstance(choice := request.get("tool_choice"), dict):
        return request
    tools = [tool for tool in request["tools"] if tool["function"]["name"] == choice["function"]["name"]]
    return request | {"tools": tools, "tool_choice": "required"}


def _calls_as_text(request: Request) -> Request:
    return request | {"messages": with_calls_as_text(request["messages"])}


def _any_json(request: Request) -> Request:
    return request | {"response_format": {"type": "json_object"}} if "response_format" in request else request


NO_USAGE = Concession("stream_options", lambda request: request | {"stream_options": None})
NO_TOOLS = Concession(
    "tool|function", lambda request: _without(request, "tools", "tool_choice", "parallel_tool_calls")
)
_CONCESSIONS = (
    NO_USAGE,
    # An endpoint that does not know the other name may ignore it, and then there would be no limit.
    Concession("max_(completion_)?tokens", _other_token_limit, may_guess=False),
    Concession("parallel_tool_calls", lambda request: _without(request, "parallel_tool_calls")),
    Concession("tool_choice", _one_required_tool),
    Concession("tool|call|messages|role|reasoning", _calls_as_text),
    NO_TOOLS,
    Concession("response_format|json|schema", _any_json),
    Concession("response_format|json|schema", lambda request: _without(request, "response_format")),
)


class Negotiator:
    """What worked is kept only for requests of that form, so one client's bad tool costs others nothing."""

    def __init__(self) -> None:
        self._worked: dict[int, list[Concession]] = {}
        self._since = time.monotonic()

    def send(
        self, request: Request, attempt: Callable[[Request], Sent], barred: Collection[Concession]
    ) -> tuple[Sent, list[Concession]]:
        """What `attempt` gave for the first request that was accepted, and the concessions that it took."""
        if time.monotonic() - self._since > _SECONDS_REMEMBERED:
            self._worked, self._since = {}, time.monotonic()
        form = hash((_form(request), frozenset(barred)))
        made = list(self._worked.get(form, ()))
        for concession in made:
            request = concession.apply(request)
        while True:
            try:
                sent = attempt(request)
            except ModelError as error:
                made.append(_next_concession(request, error, barred))
                request = made[-1].apply(request)
            else:
                self._worked |= {form: made} if made else {}
                return sent, made


def _next_concession(request: Request, error: ModelError, barred: Collection[Concession]) -> Concession:
    if error.status not in _REFUSALS:
        raise error
    is_too_long = bool(_TOO_LONG.search(str(error)))
    possible = [] if is_too_long else [each for each in _CONCESSIONS if each.apply(request) != request]
    cued = [each for each in possible if re.search(each.cue, str(error), re.I)]
    for concession in cued or [each for each in possible if each.may_guess]:
        if concession not in barred:
            return concession
    raise RefusedError(str(error), is_too_long) from error


def _form(request: Request) -> tuple[str, frozenset[tuple[str, ...]]]:
    """Its options, and which fields its messages and their calls have."""
    parts = (part for message in request["messages"] for part in (message, *message.get("tool_calls", ())))
    return repr(_without(request, "messages")), frozenset(map(tuple, parts))
