"""Search."""

from collections.abc import Sequence

from fastapi import APIRouter, Request

from bookwheel.api.bodies import SearchBody, WideSearchBody
from bookwheel.api.objects import SearchResult, SearchResults
from bookwheel.api.routes import StoreId
from bookwheel.api.state import with_models
from bookwheel.service.caller import Caller

router = APIRouter(prefix="/v1", tags=["Search"])


@router.post("/vector_stores/{store}/search")
async def search_store(request: Request, store: StoreId, body: SearchBody) -> SearchResults:
    return await with_models(request, lambda caller: _search(caller, [store], body))


@router.post("/search")
async def search_stores(request: Request, body: WideSearchBody) -> SearchResults:
    """Several stores, ranked as one list."""
    return await with_models(request, lambda caller: _search(caller, body.vector_store_ids, body))


def _search(caller: Caller, stores: Sequence[str] | None, body: SearchBody) -> SearchResults:
    results = [
        SearchResult.of(hit, caller.neighbours(hit, body.neighbours) if body.neighbours else None)
        for hit in caller.search(stores, body.request())
    ]
    return SearchResults(search_query=body.query, data=results)
