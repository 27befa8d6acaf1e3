"""What all requests to a server share, and how a route gets at it."""

from collections.abc import Callable
from typing import Annotated, cast

from fastapi import Depends, Request

from bookwheel.api import limits
from bookwheel.api.metrics import Metrics
from bookwheel.library import Library, parts
from bookwheel.service.caller import Caller
from bookwheel.service.keys import Keyring
from bookwheel.service.supervisor import Supervisor


class State:
    def __init__(self, library: Library, preset: str, worker: Supervisor | None) -> None:
        self.parts, self.keys, self.preset, self.worker = parts(library), Keyring(library), preset, worker
        self.upload_bytes = int(self.parts.settings.upload_megabytes) << 20
        self.requests = limits.Slots(limits.REQUESTS_AT_ONCE, "requests")
        self.models = limits.ModelQueue(max(4, self.parts.settings.thread_count), "searches")
        self.chats = limits.ModelQueue(
            limits.CHATS_AT_ONCE, "answers"
        )  # a chat model must not hold up searches
        self.metrics = Metrics(
            self.parts.storage.jobs.count,
            lambda: self.requests.taken,
            lambda: bool(worker and worker.is_running),
        )


# FastAPI would send a plain function to a thread and back.
async def _state(request: Request) -> State:
    return cast(State, request.app.state.shared)


async def _caller(request: Request) -> Caller:
    return cast(Caller, request.state.caller)


async def with_models(
    request: Request, work: Callable[[Caller], limits.Result], *, chats: bool = False
) -> limits.Result:
    state = await _state(request)
    queue = state.chats if chats and state.parts.shelf.has_chat else state.models
    return await queue.run(lambda: work(request.state.caller))


Shared = Annotated[State, Depends(_state)]
Calling = Annotated[Caller, Depends(_caller)]
