"""Calling an OpenAI-compatible endpoint, with timeouts and retries."""

import random
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from bookwheel.errors import InputError, ModelError, describe

if TYPE_CHECKING:
    import httpx2

_LONGEST_WAIT = 30.0  # seconds between two tries, whatever the server asks for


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
        self._what, self._api_key, self._retries = what, api_key, retries
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._client = httpx2.Client(headers=headers, timeout=timeout)

    def post(self, body: object) -> "httpx2.Response":
        import httpx2

        for attempt in range(self._retries + 1):
            asked_wait = ""
            try:
                response = self._client.post(self._url, json=body)
            except httpx2.TransportError as error:
                problem = describe(error)
            else:
                if response.is_success:
                    return response
                problem, asked_wait = self._explain(response), response.headers.get("Retry-After", "")
                if response.status_code not in (408, 409, 429) and response.status_code < 500:
                    break
            if attempt < self._retries:
                backoff = 2**attempt * random.uniform(0.25, 0.5)
                time.sleep(min(float(asked_wait) if asked_wait.isdecimal() else backoff, _LONGEST_WAIT))
        raise ModelError(
            f"The {self._what} endpoint at {self.host} failed ({problem}). "
            "Check that it is running, and its URL, key and model name."
        )

    def _explain(self, response: "httpx2.Response") -> str:
        text = response.text.replace(self._api_key, "***") if self._api_key else response.text
        return f"status {response.status_code}: {' '.join(text.split())[:300]}"
