"""For whoever runs the server: health, metrics and the console's files."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from starlette.responses import PlainTextResponse

from bookwheel.api.state import Scoped, Shared

router = APIRouter(tags=["Operations"])
_FOLDER = Path(__file__).parent.parent / "console"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
CONSOLE_FILES = {
    "/" if file.name == "index.html" else f"/console/{file.name}": file
    for file in _FOLDER.iterdir()
    if file.suffix in _TYPES
}


@router.head("/health", include_in_schema=False)
@router.get("/health", openapi_extra={"security": []})
async def health() -> dict[str, str]:
    """It needs no key, and answers even under overload."""
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(library: Scoped, state: Shared) -> PlainTextResponse:
    """In Prometheus's format. They count everyone's requests, so the key must read all stores."""
    library.scope.require("read")
    return PlainTextResponse(generate_latest(state.metrics), media_type="text/plain; version=0.0.4")


def _console_file(request: Request) -> Response:
    """These are the same for everyone, so they need no key."""
    file = CONSOLE_FILES[request.scope["path"]]
    return Response(file.read_bytes(), media_type=_TYPES[file.suffix])


for path in CONSOLE_FILES:
    router.add_api_route(path, _console_file, methods=["GET", "HEAD"], include_in_schema=False)
