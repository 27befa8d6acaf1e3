"""Keeping web pages away from a local server."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from bookwheel.errors import ForbiddenError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def host_name(authority: str) -> str:
    """Without its port or brackets, and empty if it is more than a host and a port."""
    try:
        parts = urlsplit(f"//{authority}")
        return (parts.hostname or "") if parts.netloc == authority and "@" not in authority else ""
    except ValueError:
        return ""


def check_host(headers: Headers, allowed: Collection[str]) -> None:
    """A page can make its own name point at this machine, and is then of the same origin."""
    name = host_name(headers.get("host", ""))
    if not (is_loopback(name) or name in allowed):
        raise ForbiddenError(
            f"This server does not answer to {name[:80]!r}. Start it with --allow-host NAME."
        )


def check_origin(headers: Headers, allowed: Collection[str]) -> None:
    """Another port of this machine is another origin. A page of an allowed host comes through a proxy."""
    if origin := headers.get("origin"):
        authority = origin.partition("://")[2].lower()
        name = host_name(authority)
        is_own = authority == headers.get("host", "").lower() or (name in allowed and not is_loopback(name))
    else:  # a browser sends no Origin for a picture or a script
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_own = not is_foreign or headers.get("sec-fetch-dest") == "document"
    if not is_own:
        raise ForbiddenError("Pages from other origins may not call this server. Call it from your backend.")
