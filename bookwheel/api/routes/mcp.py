"""MCP over streamable HTTP. The host narrows what its key allows in the URL."""

from dataclasses import replace
from importlib import import_module
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.types import Receive, Scope, Send

from bookwheel.agent import BUDGET, LEAST_BUDGET, MOST_BUDGET
from bookwheel.agent.toolbox import Toolbox
from bookwheel.agent.tools import Tools
from bookwheel.api.bodies import Body, Name
from bookwheel.api.errors import message_of
from bookwheel.api.limits import ModelQueue
from bookwheel.api.state import Scoped, Shared
from bookwheel.errors import InputError

router = APIRouter()


class Offer(Body):
    store: list[Name] = Field(default_factory=list, max_length=100)
    tool: list[Name] = Field(default_factory=list, max_length=100)
    namespace: Name | None = None
    also: list[Name] = Field(default_factory=list, max_length=100)
    memory: bool = True
    read_only: bool = False
    budget: int = Field(BUDGET, ge=LEAST_BUDGET, le=MOST_BUDGET)


class _Exchange(Response):
    """The SDK reads the body and writes the answer."""

    def __init__(self, toolbox: Toolbox, queue: ModelQueue) -> None:
        super().__init__()
        self._toolbox, self._queue = toolbox, queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from bookwheel.api.mcp_server import serve_request

        await serve_request(self._toolbox, self._queue.run, scope, receive, send)


def _refuse_repeats(request: Request) -> None:
    """FastAPI would take the last value, and a private fact could land in a shared namespace."""
    for name in Offer.model_fields:
        if name not in ("store", "tool", "also") and len(request.query_params.getlist(name)) > 1:
            raise InputError(f"The URL gives {name} more than once. Only store, tool and also may repeat.")


@router.post("/mcp", include_in_schema=False)
@router.post("/mcp/", include_in_schema=False)
def mcp(request: Request, state: Shared, library: Scoped, offer: Annotated[Offer, Query()]) -> Response:
    _refuse_repeats(request)
    import_module("bookwheel.api.mcp_server")  # it is slow, so neither at start nor on the event loop
    scope, stores = library.scope, [store.id for store in library.searchable(offer.store)] or None
    namespace = (offer.namespace or scope.own_namespace()) if offer.memory else None
    read_only = offer.read_only or not scope.allows("write", "memory", namespace or "")
    tools = Tools(
        library,
        [] if scope.stores("read") == [] else stores,
        namespace,
        also=offer.also,
        read_only=read_only,
        budget=offer.budget,
        only=offer.tool or None,
    )
    toolbox = replace(
        tools.toolbox,
        explain=lambda error: message_of(error, request.state.request_id),
        on_call=state.count_call,
    )
    return _Exchange(toolbox, state.searches)
