"""The entry that makes an MCP client start this installation, on this library."""

import os
import sys
from pathlib import Path

from bookwheel.settings import Settings


def mcp_entry(arguments: list[str]) -> dict[str, object]:
    """A client may start it in any folder, with its own PATH and few other variables. Keys are left out."""
    settings = Settings.from_environment()
    own = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("BOOKWHEEL_") and not name.endswith(("_KEY", "_PASSWORD"))
    }
    home = settings.home_location
    own["BOOKWHEEL_HOME"] = home if "://" in home else _full(home)
    own["BOOKWHEEL_CACHE"] = _full(settings.cache_folder)
    for name, model in {
        "BOOKWHEEL_EMBEDDER": settings.embedder,
        "BOOKWHEEL_RERANKER": settings.reranker,
    }.items():
        own |= {name: _full(model)} if model and Path(model).is_dir() else {}
    server = {"command": sys.executable, "args": ["-P", "-m", "bookwheel", *arguments], "env": own}
    return {"mcpServers": {"bookwheel": server}}


def _full(path: str | Path) -> str:
    return str(Path(path).expanduser().absolute())
