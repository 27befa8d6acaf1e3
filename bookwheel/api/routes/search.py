"""Search."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from bookwheel.api.bodies import SearchBody, WideSearchBody
from bookwheel.api.objects import SearchResult, SearchResults
from bookwheel.api.routes import StoreId
from bookwheel.api.state import with_models
from bookwheel.service.caller import Caller

router = APIRouter(prefix="/v1", tags=["Search"])


class _Direct(APIRoute):
    """Hands a valid body straight to the route, which saves a fifth of what HTTP adds to a search."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                body = SearchBody.model_validate_json(await request.body())
            except ValidationError:
                return await usual(request)  # which words the error as on every other route
            results = await search_store(request, request.path_params["store"], body)
            return Response(results.model_dump_json(), media_type="application/json")

        return handle


async def search_store(request: Request, store: StoreId, body: SearchBody) -> SearchResults:
    return await _in_turn(request, [store], body)


router.add_api_route(
    "/vector_stores/{store}/search", search_store, methods=["POST"], route_class_override=_Direct
)


@router.post("/search")
async def search_stores(request: Request, body: WideSearchBody) -> SearchResults:
    """Several stores, ranked as one list."""
    return await _in_turn(request, body.vector_store_ids, body)


async def _in_turn(request: Request, stores: Sequence[str] | None, body: SearchBody) -> SearchResults:
    return await with_models(
        request, lambda caller: _search(caller, stores, body), chats=bool(body.rewrite_query)
    )


def _search(caller: Caller, stores: Sequence[str] | None, body: SearchBody) -> SearchResults:
    if body.rewrite_query:
        queries, hits = caller.search_in_parts(stores, body.request(), with_chat=True)
    else:
        queries, hits = body.query, caller.search(stores, body.request())
    results = [
        SearchResult.of(hit, caller.neighbours(hit, body.neighbours) if body.neighbours else None)
        for hit in hits
    ]
    return SearchResults(search_query=queries, data=results)
