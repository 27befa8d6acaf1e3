"""For whoever runs the server."""

from fastapi import APIRouter
from starlette.responses import PlainTextResponse

from bookwheel.api.state import Calling, Shared

router = APIRouter(tags=["Operations"])


@router.head("/health", include_in_schema=False)
@router.get("/health", openapi_extra={"security": []})
async def health() -> dict[str, str]:
    """It needs no key, and answers even under overload."""
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(caller: Calling, state: Shared) -> PlainTextResponse:
    """In Prometheus's format. They count everyone's requests, so the key must read all stores."""
    caller.require("read")
    return PlainTextResponse(state.metrics.text(), media_type="text/plain; version=0.0.4")
