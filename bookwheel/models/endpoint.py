"""Calling an OpenAI-compatible endpoint, with timeouts and retries. Slow to import, so imported on use."""

import ipaddress
import socket
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from urllib.parse import urlsplit

import httpx2
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from bookwheel.errors import InputError, ModelError, describe

_LONGEST_WAIT = 30.0  # seconds between two tries, whatever the server asks for
_BACK_OFF = wait_random_exponential(multiplier=0.5, min=0.25)
_LONGEST_LINE = 2**22  # characters
_LOCAL_NAMES = "localhost localhost.localdomain localhost4 localhost6 ip6-localhost ip6-loopback"


def is_this_machine(host: str) -> bool:
    """Judged by the host's spelling alone, because a DNS lookup may hang behind a proxy."""
    name = host.lower().removesuffix(".")
    if name in (*_LOCAL_NAMES.split(), socket.gethostname().lower()) or name.endswith(".localhost"):
        return True
    with suppress(OSError, ValueError):
        name = socket.inet_ntoa(socket.inet_aton(name))  # 127.1 and 2130706433 are 127.0.0.1
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


class Endpoint:
    def __init__(self, what: str, url: str, route: str, api_key: str, timeout: float, retries: int) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError(f"The {what} endpoint's URL must start with http:// or https://.")
        if not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
            raise InputError(f"The {what} endpoint's key holds a line end or a stray character.")
        if retries < 0 or timeout <= 0:
            raise InputError("timeout must be above 0, and retries at least 0.")
        parts = urlsplit(url)
        self.host = parts.netloc.rpartition("@")[2]  # for messages: the URL may hold a password
        self._url = parts._replace(path=parts.path.rstrip("/").removesuffix(route) + route).geturl()
        self._what, self._api_key, self._timeout = what, api_key, timeout
        stop, retry = stop_after_attempt(retries + 1), retry_if_exception(_is_temporary)
        self._retrying = Retrying(stop=stop, retry=retry, wait=_wait, reraise=True)
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        if api_key and "api-version=" in parts.query:  # that style of URL takes its key in this header
            headers["api-key"] = api_key
        # A client with its own transport ignores the environment's proxies, and still uses its certificates.
        direct = httpx2.HTTPTransport() if is_this_machine(parts.hostname or "") else None
        try:
            self._client = httpx2.Client(headers=headers, timeout=timeout, transport=direct)
        except ImportError as error:
            raise InputError(
                f"The {what} endpoint is behind a SOCKS proxy. Run `pip install socksio`, or unset the proxy."
            ) from error

    def post(self, body: object) -> httpx2.Response:
        return self._send(body, stream=False)

    def lines(self, body: object) -> Iterator[str]:
        """A streamed answer, line by line. The timeout covers all of it, and once begun it is not retried."""
        with closing(self._send(body, stream=True)) as response:
            deadline, rest = time.monotonic() + self._timeout, ""
            try:
                for text in response.iter_text():
                    *lines, rest = (rest + text).split("\n")  # not at U+2028, which JSON leaves unescaped
                    yield from lines
                    if time.monotonic() > deadline or len(rest) > _LONGEST_LINE:
                        raise self.failure("its answer did not end")
            except httpx2.HTTPError as error:
                raise self.failure(describe(error)) from error
            yield rest

    def failure(self, problem: str, status: int | None = None) -> ModelError:
        shown = problem.replace(self._api_key, "***") if self._api_key else problem
        return ModelError(
            f"The {self._what} endpoint at {self.host} failed ({' '.join(shown.split())[:300]}). "
            "Check that it is running, and its URL, key and model name.",
            status,
        )

    def _send(self, body: object, stream: bool) -> httpx2.Response:
        try:
            return self._retrying(self._send_once, body, stream)
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            failure = self.failure(f"status {status}: {error.response.text}", status)
        except httpx2.TransportError as error:
            failure = self.failure(describe(error))
        raise failure  # not chained, because httpx2's error can show the URL's password

    def _send_once(self, body: object, stream: bool) -> httpx2.Response:
        response = self._client.send(self._client.build_request("POST", self._url, json=body), stream=stream)
        if not response.is_success:
            response.read()
        return response.raise_for_status()


def _is_temporary(error: BaseException) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.status_code in (408, 409, 429) or error.response.status_code >= 500
    return isinstance(error, httpx2.TransportError)


def _wait(state: RetryCallState) -> float:
    """The seconds that the server's Retry-After header asks for, or else exponential back-off."""
    error = state.outcome.exception() if state.outcome else None
    asked = error.response.headers.get("Retry-After", "") if isinstance(error, httpx2.HTTPStatusError) else ""
    return min(float(asked) if asked.isdecimal() else _BACK_OFF(state), _LONGEST_WAIT)
