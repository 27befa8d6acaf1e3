"""The third engine: an OpenAI-compatible embeddings endpoint."""

import random
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from bookwheel.errors import InputError, ModelError, describe

if TYPE_CHECKING:
    import httpx2

_LONGEST_WAIT = 30.0  # seconds between two tries, whatever the server asks for


class RemoteEmbedder:
    """Embeds through `url`, such as http://localhost:11434/v1, with the model that it calls `model`."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        api_key: str = "",
        max_tokens: int = 512,
        batch_size: int = 64,
        timeout: float = 60.0,
        retries: int = 4,
    ) -> None:
        import httpx2

        if not url.startswith(("http://", "https://")):
            raise InputError("The embeddings endpoint's URL must start with http:// or https://.")
        if not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
            raise InputError("The embeddings endpoint's key holds a line end or a stray character.")
        if batch_size < 1 or retries < 0 or timeout <= 0:
            raise InputError("batch_size and timeout must be above 0, and retries at least 0.")
        self.name, self.max_tokens = model, max_tokens
        self._url = url.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._host = urlsplit(url).netloc.rpartition("@")[2]  # for messages: the URL may hold a password
        self._api_key, self._batch_size, self._retries = api_key, batch_size, retries
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._client = httpx2.Client(headers=headers, timeout=timeout)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        batches = (texts[n : n + self._batch_size] for n in range(0, len(texts), self._batch_size))
        return [vector for batch in batches for vector in self._embed(batch)]

    def embed_query(self, text: str) -> list[float]:
        return self._embed([text])[0]

    def _embed(self, texts: list[str]) -> list[list[float]]:
        response = self._post(texts)
        try:
            vectors = {row["index"]: row["embedding"] for row in response.json()["data"]}
            return [vectors[n] for n in range(len(texts))]
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{self._host} did not answer with one embedding for each text. Check the endpoint's URL."
            ) from error

    def _post(self, texts: list[str]) -> "httpx2.Response":
        import httpx2

        body = {"model": self.name, "input": texts, "encoding_format": "float"}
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
            f"The embeddings endpoint at {self._host} failed ({problem}). "
            "Check that it is running, and its URL, key and model name."
        )

    def _explain(self, response: "httpx2.Response") -> str:
        text = response.text.replace(self._api_key, "***") if self._api_key else response.text
        return f"status {response.status_code}: {' '.join(text.split())[:300]}"
