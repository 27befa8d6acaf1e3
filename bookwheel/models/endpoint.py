"""Calling an OpenAI-compatible endpoint, with timeouts and retries."""

import ipaddress
import random
import socket
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from bookwheel.errors import InputError, ModelError, describe

if TYPE_CHECKING:
    import httpx2

_LONGEST_WAIT = 30.0  # seconds between two tries, whatever the server asks for
_LONGEST_LINE = 2**22  # characters
_LOCAL_NAMES = (
    "localhost",
    "localhost.localdomain",
    "localhost4",
    "localhost6",
    "ip6-localhost",
    "ip6-loopback",
)


def _is_this_machine(host: str) -> bool:
    """By its spelling alone: behind a proxy, a lookup in the DNS may hang."""
    name = host.lower().removesuffix(".")
    if name in (*_LOCAL_NAMES, socket.gethostname().lower()) or name.endswith(".localhost"):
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
        import httpx2

        if not url.startswith(("http://", "https://")):
            raise InputError(f"The {what} endpoint's URL must start with http:// or https://.")
        if not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
            raise InputError(f"The {what} endpoint's key holds a line end or a stray character.")
        if retries < 0 or timeout <= 0:
            raise InputError("timeout must be above 0, and retries at least 0.")
        self.host = urlsplit(url).netloc.rpartition("@")[2]  # for messages: the URL may hold a password
        self._url = url.rstrip("/").removesuffix(route) + route
        self._what, self._api_key, self._retries, self._timeout = what, api_key, retries, timeout
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        # A client with its own transport ignores the environment's proxies, and still uses its certificates.
        direct = httpx2.HTTPTransport() if _is_this_machine(urlsplit(url).hostname or "") else None
        try:
            self._client = httpx2.Client(headers=headers, timeout=timeout, transport=direct)
        except ImportError as error:
            raise InputError(
                f"The {what} endpoint is behind a SOCKS proxy. Run `pip install socksio`, or unset the proxy."
            ) from error

    def post(self, body: object) -> "httpx2.Response":
        return self._send(body, stream=False)

    def lines(self, body: object) -> Iterator[str]:
        """The answer as it comes. The timeout holds for all of it, which once begun is not retried."""
        import httpx2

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

    def failure(self, problem: str) -> ModelError:
        shown = problem.replace(self._api_key, "***") if self._api_key else problem
        return ModelError(
            f"The {self._what} endpoint at {self.host} failed ({' '.join(shown.split())[:300]}). "
            "Check that it is running, and its URL, key and model name."
        )

    def _send(self, body: object, stream: bool) -> "httpx2.Response":
        import httpx2

        for attempt in range(self._retries + 1):
            asked_wait = ""
            try:
                request = self._client.build_request("POST", self._url, json=body)
                response = self._client.send(request, stream=stream)
                if response.is_success:
                    return response
                response.read()
            except httpx2.TransportError as error:
                problem = describe(error)
            else:
                problem = f"status {response.status_code}: {response.text}"
                asked_wait = response.headers.get("Retry-After", "")
                if response.status_code not in (408, 409, 429) and response.status_code < 500:
                    break
            if attempt < self._retries:
                backoff = 2**attempt * random.uniform(0.25, 0.5)
                time.sleep(min(float(asked_wait) if asked_wait.isdecimal() else backoff, _LONGEST_WAIT))
        raise self.failure(problem)
