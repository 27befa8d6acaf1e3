"""The console's own files. They are the same for everyone, so they need no key."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

_FOLDER = Path(__file__).parent.parent / "console"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
FILES = {
    "/" if file.name == "index.html" else f"/console/{file.name}": file
    for file in _FOLDER.iterdir()
    if file.suffix in _TYPES
}
router = APIRouter(include_in_schema=False)


async def _console_file(request: Request) -> Response:
    file = FILES[request.scope["path"]]
    return Response(_content(file), media_type=_TYPES[file.suffix])


@cache
def _content(file: Path) -> bytes:
    return file.read_bytes()


for path in FILES:
    router.add_api_route(path, _console_file, methods=["GET", "HEAD"])
