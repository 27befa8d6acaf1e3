"""The optional chat model."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from bookwheel.errors import InputError, ModelError, describe
from bookwheel.text.normalise import storable

Messages = list[dict[str, Any]]
_LONGEST_REPLY = 200_000  # characters, with those of its calls


class Chat(Protocol):
    """Messages, options and the assistant's message that it gives are as in OpenAI's Chat Completions.

    It may also have `stream`, which takes the same and yields that API's chunks.
    """

    def complete(self, messages: Messages, **options: Any) -> Mapping[str, Any]: ...


class RemoteChat:
    """Chats through `url`, such as http://localhost:11434/v1, with the model that it calls `model`."""

    def __init__(
        self, url: str, model: str, *, api_key: str = "", timeout: float = 300.0, retries: int = 2
    ) -> None:
        from bookwheel.models.endpoint import Endpoint

        self.name = model
        self._endpoint = Endpoint("chat", url, "/chat/completions", api_key, timeout, retries)
        self._usage = {"stream_options": {"include_usage": True}}

    def complete(self, messages: Messages, **options: Any) -> Mapping[str, Any]:
        answer = self._endpoint.post({"model": self.name, "messages": messages, **options}).text
        return dict(self._whole(answer)["choices"][0]["message"])

    def stream(self, messages: Messages, **options: Any) -> Iterator[Mapping[str, Any]]:
        body = {"model": self.name, "messages": messages, "stream": True, **options}
        try:
            yield from self._chunks(body | self._usage)
        except ModelError as error:
            if "stream_options" not in str(error):  # which some endpoints refuse
                raise
            self._usage = {}
            yield from self._chunks(body)

    def _chunks(self, body: object) -> Iterator[Mapping[str, Any]]:
        others, has_begun, has_ended = [], False, False
        for line in self._endpoint.lines(body):
            if not line.startswith("data:"):
                if not has_begun and not line.startswith(":"):  # a colon starts a comment
                    others.append(line)
            elif line[5:].strip() == "[DONE]":
                return
            else:
                chunk, has_begun = self._parsed(line[5:]), True
                has_ended |= any(choice.get("finish_reason") for choice in chunk.get("choices") or ())
                yield chunk
        if not has_begun:  # the endpoint cannot stream, and sent the whole answer
            yield self._whole("\n".join(others))
        elif not has_ended:
            raise self._endpoint.failure("its answer broke off")

    def _parsed(self, text: str) -> dict[str, Any]:
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            raise self._endpoint.failure("it did not answer with a message")
        if parsed.get("error"):
            raise self._endpoint.failure(str(parsed["error"]))
        return parsed

    def _whole(self, text: str) -> dict[str, Any]:
        match parsed := self._parsed(text):
            case {"choices": [{"message": dict()}, *_]}:
                return parsed
        raise self._endpoint.failure("it did not answer with a message")


@dataclass
class Call:
    name: str = ""
    arguments: str = ""  # JSON, unless the model wrote it badly
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(12)}")


@dataclass
class Reply:
    """An assistant's message, put together from its chunks."""

    text: str = ""
    calls: list[Call] = field(default_factory=list)
    is_cut: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    _reasoning: str = ""
    _open: dict[object, Call] = field(default_factory=dict)

    def add(self, chunk: Mapping[str, Any]) -> str:
        """Add a chunk, and return its text."""
        if usage := chunk.get("usage"):
            self.input_tokens = int(usage.get("prompt_tokens") or 0)
            self.output_tokens = int(usage.get("completion_tokens") or 0)
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or choice.get("message") or {}
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        text = delta.get("content") or delta.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        self.text += (text := self._without_reasoning(storable(text)))
        self.is_cut |= choice.get("finish_reason") == "length" or self.is_too_long
        return text

    @property
    def is_too_long(self) -> bool:
        in_calls = sum(len(call.arguments) + 1000 for call in self.calls)
        return len(self.text) + len(self._reasoning) + in_calls > _LONGEST_REPLY

    def _without_reasoning(self, text: str) -> str:
        """Some endpoints leave a model's reasoning at the start of its text."""
        if self.text:
            return text
        self._reasoning += text
        begun = self._reasoning.lstrip()
        if "<think>".startswith(begun[: len("<think>")]):
            return begun.partition("</think>")[2].lstrip()
        return self._reasoning

    def _add_to_call(self, piece: Mapping[str, Any]) -> None:
        """Some endpoints give every call the same index, or none. A call's id is ours, so it is unique."""
        function, index = piece.get("function") or {}, piece.get("index")
        name, arguments = storable(str(function.get("name") or "")), function.get("arguments") or ""
        call = self._open.get(index)
        if call is None or (name and call.name and (name != call.name or is_json(call.arguments))):
            self.calls.append(call := Call())
            self._open[index] = call
        call.name = call.name or name
        call.arguments += storable(arguments if isinstance(arguments, str) else json.dumps(arguments))


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def without_fence(text: str) -> str:
    return text.strip().removeprefix("```json").strip("`")


def object_schema(**properties: object) -> dict[str, Any]:
    """A JSON schema for OpenAI's strict mode, in which every property is required."""
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def calling(text: str, calls: list[Call]) -> dict[str, Any]:
    """The assistant's message. Endpoints refuse a history with broken arguments, even their own."""
    listed = []
    for call in calls:
        arguments = call.arguments if call.arguments.startswith("{") and is_json(call.arguments) else "{}"
        function = {"name": call.name or "unnamed", "arguments": arguments}
        listed.append({"id": call.id, "type": "function", "function": function})
    return {"role": "assistant", "content": text, **({"tool_calls": listed} if calls else {})}


class CheckedChat:
    def __init__(self, model: Chat) -> None:
        if not callable(getattr(model, "complete", None)):
            raise InputError("A chat model must be a RemoteChat, or an object with complete.")
        self._model, self.name = model, str(getattr(model, "name", None) or type(model).__name__)

    def structured(self, instructions: str, turns: Sequence[str], schema: Mapping[str, Any]) -> object:
        """Its reply as parsed JSON, or None. The turns are the user's, with examples between them."""
        messages = [{"role": "system", "content": instructions}]
        messages += [{"role": "assistant" if n % 2 else "user", "content": t} for n, t in enumerate(turns)]
        form = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        with _as_model_errors():
            message = self._model.complete(messages, response_format=form)
            text = Reply().add({"choices": [{"message": message}]})
        return json.loads(bare) if is_json(bare := without_fence(text)) else None

    def stream(self, messages: Messages, reply: Reply, **options: Any) -> Iterator[str]:
        """Fill `reply`, and yield its text as it comes."""
        with _as_model_errors():
            if stream := getattr(self._model, "stream", None):
                chunks = stream(list(messages), **options)
            else:
                chunks = [{"choices": [{"message": self._model.complete(list(messages), **options)}]}]
            for chunk in chunks:
                if text := reply.add(chunk):
                    yield text
                if reply.is_too_long:
                    return


@contextmanager
def _as_model_errors() -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"The chat model failed ({describe(error)}).") from error
