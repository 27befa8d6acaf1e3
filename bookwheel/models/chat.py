"""The optional chat model."""

from collections.abc import Mapping
from typing import Any, Protocol

from bookwheel.errors import InputError, ModelError, describe
from bookwheel.models.endpoint import Endpoint

Messages = list[dict[str, Any]]


class Chat(Protocol):
    """Messages, options and the assistant's message that it gives are as in OpenAI's Chat Completions."""

    def complete(self, messages: Messages, **options: Any) -> Mapping[str, Any]: ...


class RemoteChat:
    """Chats through `url`, such as http://localhost:11434/v1, with the model that it calls `model`."""

    def __init__(
        self, url: str, model: str, *, api_key: str = "", timeout: float = 300.0, retries: int = 2
    ) -> None:
        self._model, self._endpoint = (
            model,
            Endpoint("chat", url, "/chat/completions", api_key, timeout, retries),
        )

    def complete(self, messages: Messages, **options: Any) -> Mapping[str, Any]:
        response = self._endpoint.post({"model": self._model, "messages": messages, **options})
        try:
            return dict(response.json()["choices"][0]["message"])
        except (ValueError, LookupError, TypeError) as error:
            raise ModelError(
                f"{self._endpoint.host} did not answer with a message. Check the endpoint's URL."
            ) from error


class CheckedChat:
    def __init__(self, model: Chat) -> None:
        if not callable(getattr(model, "complete", None)):
            raise InputError("A chat model must be a RemoteChat, or an object with complete.")
        self._model = model

    def text(self, messages: Messages, **options: Any) -> str:
        try:
            return str(self._model.complete(messages, **options).get("content") or "")
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"The chat model failed ({describe(error)}).") from error
