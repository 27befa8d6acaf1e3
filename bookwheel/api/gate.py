"""What every request passes, before its body is read: host, origin, key and limits. It is logged here too."""

import base64
import ipaddress
import re
import secrets
import time
from asyncio import CancelledError, to_thread
from collections.abc import Collection
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bookwheel import access, events
from bookwheel.api import limits
from bookwheel.api.errors import response_to
from bookwheel.api.routes import operations
from bookwheel.api.state import State
from bookwheel.errors import ForbiddenError, UnknownKeyError

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_DOCS = re.compile(r"/docs(/static/[\w.-]+)?|/openapi\.json")
_METHODS = ("GET", "POST", "DELETE")
_SAFE_HEADERS = (
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
)
_DATA_POLICY = b"default-src 'none'; frame-ancestors 'none'; sandbox"
_PAGE_POLICIES = {
    "/docs": b"default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'",
    # With Trusted Types and no policy for them, the browser refuses to parse any string as markup.
    "/": b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'; trusted-types 'none'",
}
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
_OPEN = {"/health", *operations.CONSOLE_FILES}


def _is_from_owner(scope: Scope, headers: Headers) -> bool:
    """A proxy may run as the owner or as root, but it passes on anyone's requests."""
    return scope["state"].get("is_own_account", False) and not any(name in headers for name in _PROXY_HEADERS)


class Gate:
    def __init__(self, app: ASGIApp, state: State, hosts: Collection[str], any_host: bool) -> None:
        self._app, self._state, self._hosts, self._any_host = app, state, hosts, any_host
        self._rate = limits.RateLimit(int(state.library.settings.requests_per_second))
        self._uploads = limits.Slots(limits.UPLOADS_AT_ONCE, "uploads")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, headers, status = time.perf_counter(), Headers(scope=scope), 0
        given = headers.get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else f"req_{secrets.token_hex(12)}"
        scope.setdefault("state", {})["request_id"] = request_id

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                policy = _PAGE_POLICIES.get(scope["path"], _DATA_POLICY)
                own = (b"x-request-id", request_id.encode()), (b"content-security-policy", policy)
                message["headers"] = [*message["headers"], *_SAFE_HEADERS, *own]
            await send(message)

        try:
            with ExitStack() as slots:
                await self._app(scope, await self._admit(scope, headers, receive, slots), send_with_headers)
        except (Exception, CancelledError) as error:
            if status:
                raise
            await response_to(error, request_id)(scope, receive, send_with_headers)
        finally:
            self._record(scope, status, time.perf_counter() - start)

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, slots: ExitStack) -> Receive:
        if not self._any_host:
            _check_host(headers, self._hosts)
        _check_origin(headers, self._hosts)
        call, limit = (scope["method"], scope["path"]), limits.BODY_BYTES
        if scope["method"] in ("GET", "HEAD") and scope["path"] in _OPEN:
            return receive
        slots.enter_context(self._state.requests.one())
        is_docs = bool(_DOCS.fullmatch(scope["path"]))
        caller = await self._identify(headers, is_docs, _is_from_owner(scope, headers))
        scope["state"].update(library=self._state.library.scoped(caller), key=caller.id)
        self._rate.take(caller.id)
        if call == ("POST", "/v1/files"):
            caller.require_uploads()
            slots.enter_context(self._uploads.one())
            limit = self._state.upload_bytes + limits.FORM_BYTES
        return limits.bounded(receive, headers.get("content-length", ""), limit)

    async def _identify(self, headers: Headers, is_docs: bool, is_owner: bool) -> access.Scope:
        """A browser gives a key as a password. It then sends that unasked, so it opens only the docs."""
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        secret = credentials.strip() if scheme.lower() == "bearer" else ""
        if is_docs and scheme.lower() == "basic":
            with suppress(ValueError):
                secret = base64.b64decode(credentials).decode().partition(":")[2]
        try:
            keys = self._state.keys
            return (
                access.Scope() if keys.is_admin(secret) else await to_thread(keys.identify, secret, is_owner)
            )
        except UnknownKeyError as error:
            self._rate.take("")
            if is_docs:
                raise HTTPException(401, str(error), {"WWW-Authenticate": 'Basic realm="key"'}) from error
            raise

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """By the route's pattern: the path itself is the client's text."""
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._state.answered.labels(method, route, status).inc()
        self._state.seconds.labels(method, route).observe(seconds)
        if route not in _OPEN:
            fields = {name: scope["state"].get(name) for name in ("request_id", "key")}
            events.note(
                "request", method=method, route=route, status=status, ms=round(1000 * seconds, 1), **fields
            )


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


def _check_host(headers: Headers, allowed: Collection[str]) -> None:
    """A page can make its own name point at this machine, and is then of the same origin."""
    name = host_name(headers.get("host", ""))
    if not (is_loopback(name) or name in allowed):
        raise ForbiddenError(
            f"This server does not answer to {name[:80]!r}. Start it with --allow-host NAME."
        )


def _check_origin(headers: Headers, allowed: Collection[str]) -> None:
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
