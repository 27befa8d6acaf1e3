"""Embedding through an OpenAI-compatible embeddings endpoint."""

from bookwheel.errors import InputError, ModelError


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
        from bookwheel.models.endpoint import Endpoint

        if batch_size < 1:
            raise InputError("batch_size must be above 0.")
        self.name, self.max_tokens, self._batch_size = model, max_tokens, batch_size
        self._endpoint = Endpoint("embeddings", url, "/embeddings", api_key, timeout, retries)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        batches = (texts[n : n + self._batch_size] for n in range(0, len(texts), self._batch_size))
        return [vector for batch in batches for vector in self._embed(batch)]

    def embed_query(self, text: str) -> list[float]:
        return self._embed([text])[0]

    def _embed(self, texts: list[str]) -> list[list[float]]:
        response = self._endpoint.post({"model": self.name, "input": texts, "encoding_format": "float"})
        try:
            vectors = {row["index"]: row["embedding"] for row in response.json()["data"]}
            return [vectors[n] for n in range(len(texts))]
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{self._endpoint.host} did not answer with one embedding for each text. Check its URL."
            ) from error
