"""Calls to a server, and its errors as the library's. Every command imports this, so it imports late."""

import json
from collections.abc import Mapping, Set
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

from bookwheel import errors
from bookwheel.errors import BookwheelError, BusyError, InputError, ModelError, StorageError, describe
from bookwheel.text.normalise import storable

if TYPE_CHECKING:
    import httpx2
    from pydantic import TypeAdapter

Record = TypeVar("Record")
_CONNECT_SECONDS = 10
_BY_STATUS: dict[int, type[BookwheelError]] = {
    400: InputError,
    401: errors.UnknownKeyError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    413: InputError,
}


class Connection:
    def __init__(self, url: str, key: str, timeout: float) -> None:
        import httpx2

        from bookwheel.models.endpoint import is_this_machine

        if not (isinstance(key, str) and key.isascii() and key.isprintable() and key == key.strip()):
            raise InputError("The key must be a string, with no line end or stray character.")
        address = _address(url)
        self._host = address.netloc.decode()  # for messages: the URL may hold a password
        # A client with its own transport ignores the environment's proxies, and still uses its certificates.
        direct = httpx2.HTTPTransport() if is_this_machine(address.host) else None
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        try:
            self._http = httpx2.Client(
                base_url=address.copy_with(path=address.path.rstrip("/").removesuffix("/v1") + "/v1/"),
                headers=headers,
                timeout=httpx2.Timeout(timeout, connect=_CONNECT_SECONDS),
                transport=direct,
            )
        except ImportError as error:
            raise InputError(
                "The server is behind a SOCKS proxy. Run `pip install socksio`, or unset the proxy."
            ) from error

    def call(self, route: str, body: object = None) -> Any:
        """With no body, it is a GET. It is never tried again, since a write may have been done."""
        import httpx2

        if self._http.is_closed:
            raise StorageError("The client is closed. Open a new Client to go on.")
        method, content = ("GET", None) if body is None else ("POST", as_json(body))
        try:
            response = self._http.request(method, route, content=content)
        except httpx2.HTTPError as error:
            raise self._unusable(describe(error)) from None
        try:
            if response.is_success:
                return response.json()
            failure = _error_of(response)
        except (ValueError, LookupError, TypeError):
            failure = self._unusable(f"status {response.status_code}, and no reply of Bookwheel's")
        raise failure

    def close(self) -> None:
        self._http.close()

    def _unusable(self, cause: str) -> StorageError:
        return StorageError(
            f"Could not use the server at {self._host} ({cause}). Check its URL, and that it is running."
        )


def as_json(value: object) -> bytes:
    try:
        return storable(json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False)).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"An argument cannot be sent to a server ({describe(error)}).") from error


def record_of(kind: type[Record], value: object) -> Record:
    """By the record's own annotations. A field that only a newer server knows is left out."""
    return cast(Record, _adapter(cast(Any, kind)).validate_python(value))


@cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _plain(value: object) -> object:
    if not isinstance(value, Mapping | Set):
        raise TypeError(f"JSON has no {type(value).__name__}")
    return dict(value) if isinstance(value, Mapping) else list(value)


def _address(url: object) -> "httpx2.URL":
    import httpx2

    with suppress(httpx2.InvalidURL):
        if isinstance(url, str) and (parsed := httpx2.URL(url)).scheme in ("http", "https") and parsed.host:
            return parsed
    raise InputError("The server's URL must be such as http://127.0.0.1:8000.")


def _error_of(response: "httpx2.Response") -> BookwheelError:
    error, wait = response.json()["error"], response.headers.get("Retry-After", "")
    if error["message"] == "Not Found":  # the route, and not a store or a memory
        raise LookupError
    if response.status_code == 429:
        return BusyError(error["message"], int(wait) if wait.isdecimal() else 1)
    if error["code"] in ("model_error", "context_length_exceeded"):
        return ModelError(error["message"])
    return _BY_STATUS.get(response.status_code, StorageError)(error["message"])
