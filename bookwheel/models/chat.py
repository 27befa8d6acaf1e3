"""The optional chat model."""

import json
import re
import secrets
import string
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Literal, Protocol

from bookwheel.errors import InputError, ModelError, describe
from bookwheel.models.concessions import NO_TOOLS, NO_USAGE, Negotiator, Request
from bookwheel.models.prompts import Messages, instructed, quoted
from bookwheel.text.normalise import storable

_LONGEST_REPLY = 200_000  # characters, with those of its calls
_OPENING, _CLOSING = "<think>", "</think>"
_END_OF_REASONING = re.compile(f"(?<![ `'\"]){_CLOSING}")  # after a space or a quote, it is only mentioned
_MESSAGE_FIELDS = {"role", "content", "refusal", "tool_calls"}
_CALL_FIELDS = {"index", "id", "type", "function"}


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

    def complete(self, messages: Messages, **options: Any) -> Mapping[str, Any]:
        answer = self._endpoint.post({"model": self.name, "messages": messages, **options}).text
        return dict(self._whole(answer)["choices"][0]["message"])

    def stream(self, messages: Messages, **options: Any) -> Iterator[Mapping[str, Any]]:
        """It asks for the usage, unless `stream_options` is None."""
        usage = {"stream_options": {"include_usage": True}}
        body = {"model": self.name, "messages": messages, "stream": True, **usage, **options}
        return self._chunks({name: value for name, value in body.items() if value is not None})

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
        if error := parsed.get("error"):
            code = error.get("code") if isinstance(error, dict) else None  # a stream's status was sent before
            raise self._endpoint.failure(str(error), code if isinstance(code, int) else None)
        return parsed

    def _whole(self, text: str) -> dict[str, Any]:
        match parsed := self._parsed(text):
            case {"choices": [{"message": dict()}, *_]}:
                return parsed
        raise self._endpoint.failure("it did not answer with a message")


def new_call_id() -> str:
    """Nine letters or digits, which the strictest chat templates insist on."""
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))


@dataclass
class Call:
    name: str = ""
    arguments: str = ""  # JSON, unless the model wrote it badly
    id: str = field(default_factory=new_call_id)
    extras: dict[str, Any] = field(default_factory=dict)  # the endpoint's own fields, such as a signature


class Retracted:
    """The reply's text so far turned out not to be its answer."""


@dataclass
class Reply:
    """An assistant's message, put together from its chunks."""

    text: str = ""
    calls: list[Call] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)  # the endpoint's own fields, such as its reasoning
    cut_by: Literal["length", "content_filter"] | None = None
    lacked_tools: bool = False  # because the endpoint refused them
    input_tokens: int = 0
    output_tokens: int = 0
    _reasoning: str = ""
    _open: dict[object, Call] = field(default_factory=dict)

    def add(self, chunk: Mapping[str, Any]) -> list[str | Retracted]:
        """Add a chunk, and return what it does to the text."""
        if usage := chunk.get("usage"):
            self.input_tokens = int(usage.get("prompt_tokens") or 0)
            self.output_tokens = int(usage.get("completion_tokens") or 0)
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or choice.get("message") or {}
        _gather(self.extras, delta, _MESSAGE_FIELDS)
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        text = delta.get("content") or delta.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        changes = self._add_to_text(storable(text))
        reason: Any = "length" if self.is_too_long else choice.get("finish_reason")
        self.cut_by = reason if reason in ("length", "content_filter") else self.cut_by
        return changes

    @property
    def is_too_long(self) -> bool:
        in_calls = sum(len(call.arguments) + 1000 for call in self.calls)
        return len(self.text) + len(self._reasoning) + in_calls > _LONGEST_REPLY

    def _add_to_text(self, piece: str) -> list[str | Retracted]:
        """Some models begin to reason with no opening tag, which shows only when the closing one comes."""
        shown = len(self.text)
        self.text += (piece := self._without_reasoning(piece))
        end = _END_OF_REASONING.search(self.text, max(0, shown - len(_CLOSING)))
        if not end or _OPENING in self._reasoning + self.text or self.text.lstrip().startswith("{"):
            return [piece] if piece else []
        answer, self.text, self._reasoning = self.text[end.end() :], "", _OPENING + _CLOSING
        return [*([Retracted()] if shown else []), *self._add_to_text(answer)]

    def _without_reasoning(self, text: str) -> str:
        """Some endpoints leave a model's reasoning at the start of its text."""
        if self.text:
            return text
        self._reasoning += text
        begun = self._reasoning.lstrip()
        if _OPENING.startswith(begun[: len(_OPENING)]):
            return begun.partition(_CLOSING)[2].lstrip()
        text, self._reasoning = self._reasoning, ""
        return text

    def _add_to_call(self, piece: Mapping[str, Any]) -> None:
        """Some endpoints give every call the same index or id, or none."""
        function, index = piece.get("function") or {}, piece.get("index")
        name, arguments = storable(str(function.get("name") or "")), function.get("arguments") or ""
        call = self._open.get(index)
        if call is None or (name and call.name and (name != call.name or is_json(call.arguments))):
            self.calls.append(call := Call())
            self._open[index] = call
        if (own := storable(str(piece.get("id") or ""))) and all(own != each.id for each in self.calls):
            call.id = own
        call.name = call.name or name
        call.arguments += storable(arguments if isinstance(arguments, str) else json.dumps(arguments))
        _gather(call.extras, piece, _CALL_FIELDS)


def _gather(extras: dict[str, Any], piece: Mapping[str, Any], known: set[str]) -> None:
    """Add the fields that are not `known`. A stream sends a text or a list in parts."""
    for name, value in piece.items():
        if name not in known and value not in (None, []):
            part = storable(value) if isinstance(value, str) else value
            goes_on = isinstance(part, str | list) and isinstance(extras.get(name), type(part))
            extras[name] = extras[name] + part if goes_on else part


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
        listed.append({"id": call.id, "type": "function", "function": function, **call.extras})
    return {"role": "assistant", "content": text, **({"tool_calls": listed} if calls else {})}


class CheckedChat:
    def __init__(self, model: Chat) -> None:
        if not callable(getattr(model, "complete", None)):
            raise InputError("A chat model must be a RemoteChat, or an object with complete.")
        self._model, self.name = model, str(getattr(model, "name", None) or type(model).__name__)
        self._negotiator = Negotiator()

    def structured(self, instructions: str, turns: Sequence[str], schema: Mapping[str, Any]) -> object:
        """Its reply as parsed JSON, or None. The turns are the user's, with examples between them."""
        messages = [{"role": "system", "content": instructions}]
        messages += [{"role": "assistant" if n % 2 else "user", "content": t} for n, t in enumerate(turns)]
        form = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        request, reply = _request(messages, {"response_format": form}), Reply()
        with _as_model_errors():
            whole, _ = self._negotiator.send(request, self._whole, barred=[NO_USAGE])
            reply.add(whole)
        return json.loads(bare) if is_json(bare := without_fence(reply.text)) else None

    def stream(
        self, messages: Messages, reply: Reply, needs_tools: bool, **options: Any
    ) -> Iterator[str | Retracted]:
        """Fill `reply`, and yield its text as it comes."""
        request, barred = _request(messages, options), [NO_TOOLS] if needs_tools else []
        with _as_model_errors():
            chunks, concessions = self._negotiator.send(request, self._begun, barred)
            reply.lacked_tools = NO_TOOLS in concessions
            for chunk in chunks:
                yield from reply.add(chunk)
                if reply.is_too_long:
                    return

    def _whole(self, request: Request) -> Mapping[str, Any]:
        options = dict(request)
        return {"choices": [{"message": self._model.complete(list(options.pop("messages")), **options)}]}

    def _begun(self, request: Request) -> Iterator[Mapping[str, Any]]:
        """A stream is known to be accepted only once its first chunk has come."""
        if not (stream := getattr(self._model, "stream", None)):
            return iter([self._whole(request)])
        options = dict(request)
        chunks = iter(stream(list(options.pop("messages")), **options))
        return chain(list(islice(chunks, 1)), chunks)


def _request(messages: Messages, options: Mapping[str, Any]) -> Request:
    """The prompt has the schema too, because an endpoint may refuse `response_format`, or ignore it."""
    if form := options.get("response_format"):
        schema = form.get("json_schema", {}).get("schema", {"type": "object"})
        wish = f"Give your answer as JSON alone, with no code fence, in this schema: {quoted(schema)}"
        messages = instructed(messages, wish)
    return {"messages": messages, **options}


@contextmanager
def _as_model_errors() -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"The chat model failed ({describe(error)}).") from error
