"""Responses."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from bookwheel.api.errors import message_of
from bookwheel.api.objects import Deleted
from bookwheel.api.responses.answering import respond
from bookwheel.api.responses.body import NewResponse
from bookwheel.api.responses.output import Json, visible
from bookwheel.api.routes import Paged
from bookwheel.api.state import Scoped, Shared
from bookwheel.errors import InputError

router = APIRouter(prefix="/v1/responses", tags=["Responses"])
_CLIENT_LEFT = 499  # for the log alone


async def _until_sent() -> AsyncIterator[AsyncExitStack]:
    async with AsyncExitStack() as stack:
        yield stack


@router.post("")
async def create_response(
    request: Request,
    state: Shared,
    library: Scoped,
    body: NewResponse,
    cleanup: Annotated[AsyncExitStack, Depends(_until_sent)],
) -> Response:
    """An answer with citations. With no chat model, it is made of quotations."""
    made = respond(library, body, lambda error: message_of(error, request.state.request_id), state.count_call)
    events = state.chats.stream(made)
    cleanup.push_async_callback(events.aclose)  # so that the model stops if the client has left
    last = await anext(events)  # before a status is sent, so that a bad request gets its own
    if body.stream:
        return StreamingResponse(_as_sse(last, events), media_type="text/event-stream")
    async for event in events:
        if await request.is_disconnected():
            return Response(status_code=_CLIENT_LEFT)
        last = event
    return _json(last["response"])


@router.get("/{response_id}")
def retrieve_response(
    library: Scoped,
    response_id: str,
    include: Annotated[list[str] | None, Query(alias="include[]")] = None,
    stream: bool = False,
) -> Response:
    if stream:
        raise InputError("A finished response is not streamed again. Leave out stream.")
    return _json(visible(library.responses().get(response_id)["response"], include or []))


@router.delete("/{response_id}")
def delete_response(library: Scoped, response_id: str) -> Deleted:
    library.responses().delete(response_id)
    return Deleted(id=response_id, object="response")


@router.get("/{response_id}/input_items")
def list_input_items(library: Scoped, response_id: str, paging: Paged) -> Response:
    """With those of the responses that it follows."""
    items = library.responses().get(response_id)["input"][:: 1 if paging.ascending else -1]
    ids = [item["id"] for item in items]
    if paging.before or paging.after not in (None, *ids):
        raise InputError("This list is paged with `after`, which takes the id of one of its items.")
    rest = items[ids.index(paging.after) + 1 :] if paging.after else items
    page = rest[: paging.limit]
    ends = {"first_id": page[0]["id"] if page else "", "last_id": page[-1]["id"] if page else ""}
    return _json({"object": "list", "data": page, **ends, "has_more": len(rest) > len(page)})


def _json(value: Json) -> Response:
    """In ASCII, because a client's schema may hold half of a surrogate pair."""
    return Response(json.dumps(value), media_type="application/json")


async def _as_sse(first: Json, later: AsyncIterator[Json]) -> AsyncIterator[str]:
    event: Json | None = first
    while event:
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
        event = await anext(later, None)
