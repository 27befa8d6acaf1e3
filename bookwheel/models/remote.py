"""Embedding through an OpenAI-compatible embeddings endpoint."""

from bookwheel.errors import InputError, ModelError
from bookwheel.models.interfaces import estimate_tokens


class RemoteEmbedder:
    """Embeds through `url`, such as http://localhost:11434/v1, with the model that it calls `model`.

    The prefixes go before each text, for a model that was trained with them.
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        api_key: str = "",
        query_prefix: str = "",
        document_prefix: str = "",
        max_tokens: int = 512,
        batch_size: int = 32,
        timeout: float = 60.0,
        retries: int = 4,
    ) -> None:
        from bookwheel.models.endpoint import Endpoint

        if batch_size < 1:
            raise InputError("batch_size must be above 0.")
        self.name = self._model = model
        if query_prefix or document_prefix:  # a store keeps the name, so it refuses other prefixes
            self.name += f" with the prefixes {query_prefix!r} and {document_prefix!r}"
        self.max_tokens = max_tokens - max(map(estimate_tokens, (query_prefix, document_prefix)))
        self._query_prefix, self._document_prefix = query_prefix, document_prefix
        self._batch_size = batch_size
        self._endpoint = Endpoint("embeddings", url, "/embeddings", api_key, timeout, retries)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        texts = [self._document_prefix + text for text in texts]
        batches = (texts[n : n + self._batch_size] for n in range(0, len(texts), self._batch_size))
        return [vector for batch in batches for vector in self._embed(batch)]

    def embed_query(self, text: str) -> list[float]:
        return self._embed([self._query_prefix + text])[0]

    def _embed(self, texts: list[str]) -> list[list[float]]:
        response = self._endpoint.post({"model": self._model, "input": texts, "encoding_format": "float"})
        try:
            rows = response.json()["data"]
            # Some endpoints leave out an index that is 0, wherever that row stands, and some every index.
            has_indexes = any("index" in row for row in rows)
            vectors = {
                row.get("index", 0) if has_indexes else n: row["embedding"] for n, row in enumerate(rows)
            }
            return [vectors[n] for n in range(len(texts))]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(
                f"{self._endpoint.host} did not answer with one embedding for each text. Check its URL."
            ) from error
