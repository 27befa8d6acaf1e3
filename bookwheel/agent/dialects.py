"""The tools in the forms that models' APIs and agent frameworks take."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, get_type_hints

from bookwheel.agent.definitions import Tool
from bookwheel.agent.results import Excerpt, Result, as_text
from bookwheel.agent.toolbox import Toolbox
from bookwheel.errors import InputError
from bookwheel.records import RELEVANT

Dialect = Literal["chat", "responses", "anthropic"]
DIALECTS = ("chat", "responses", "anthropic")
_PARAGRAPH = re.compile(
    r"\s*+\S.*?(?:\n\n++|\Z)", re.DOTALL
)  # with its white space, so that code stays exact


def schema(tool: Tool, dialect: Dialect) -> dict[str, Any]:
    named = {"name": tool.name, "description": tool.description, "strict": True}
    if dialect == "anthropic":
        return named | {"input_schema": tool.schema()}
    function = named | {"parameters": tool.schema(all_required=True)}
    return {"type": "function"} | ({"function": function} if dialect == "chat" else function)


def suited(toolbox: Toolbox, dialect: Dialect) -> Toolbox:
    """In Chat Completions, a tool's result can only be text."""
    return replace(toolbox, takes_pictures=dialect != "chat")


def respond(toolbox: Toolbox, call: object) -> dict[str, Any]:
    """The API is known by the call's shape."""
    if _field(call, "type") == "tool_use":
        result = suited(toolbox, "anthropic").call(_field(call, "name"), _field(call, "input"))
        reply = {"type": "tool_result", "tool_use_id": _field(call, "id"), "content": _blocks(result)}
        return reply | {"is_error": bool(result.error)}
    if _field(call, "type") == "function_call":
        result = suited(toolbox, "responses").call(_field(call, "name"), _field(call, "arguments"))
        return {"type": "function_call_output", "call_id": _field(call, "call_id"), "output": _output(result)}
    if (function := _field(call, "function")) is not None:
        text = as_text(toolbox.call(_field(function, "name"), _field(function, "arguments")))
        return {"role": "tool", "tool_call_id": _field(call, "id"), "content": text}
    raise InputError("respond takes one entry of tool_calls, one function_call item or one tool_use block.")


def function(tool: Tool, toolbox: Toolbox) -> Callable[..., str]:
    """Frameworks read a tool from its function's name, signature, annotations and docstring."""

    def call(*positional: object, **named: object) -> str:
        return as_text(toolbox.call(tool.name, dict(zip(tool.parameters, positional, strict=False)) | named))

    types, own = get_type_hints(tool.method) | {"return": str}, inspect.signature(tool.method).parameters
    arguments = "".join(f"\n    {name}: {description}" for name, description in tool.parameters.items())
    call.__name__ = call.__qualname__ = tool.name
    call.__doc__, call.__annotations__ = f"{tool.description}\n\nArgs:{arguments}\n", types
    parameters = [own[name].replace(annotation=types[name]) for name in tool.parameters]
    vars(call)["__signature__"] = inspect.Signature(parameters, return_annotation=str)
    return call


def _field(holder: object, name: str) -> object:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _output(result: Result) -> str | list[dict[str, str]]:
    if not result.picture:
        return as_text(result)
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{result.picture}", "detail": "high"}
    return [{"type": "input_text", "text": as_text(result)}, image]


def _blocks(result: Result) -> list[dict[str, Any]]:
    """Search results may have no other block beside them, so what the model needs goes in their titles."""
    if not result.passages:
        source = {"type": "base64", "media_type": "image/png", "data": result.picture}
        images = [{"type": "image", "source": source}] if result.picture else []
        return [{"type": "text", "text": as_text(result)}, *images]
    return [
        {
            "type": "search_result",
            "source": passage.url or passage.source + f"#page={passage.page}" * bool(passage.page),
            "title": _title(passage),
            "content": [{"type": "text", "text": part} for part in _PARAGRAPH.findall(passage.text)],
            "citations": {"enabled": True},
        }
        for passage in result.passages
    ]


def _title(passage: Excerpt) -> str:
    details = {
        name: getattr(passage, name) for name in ("page", "line", "date", "document", "position", "next")
    }
    notes = [f"{name} {value}" for name, value in details.items() if value is not None]
    notes += ["from an outdated version of its file"] if passage.stale else []
    notes += ["a weak match"] if passage.score is not None and passage.score < RELEVANT else []
    return f"{passage.section or passage.source} ({', '.join(notes)})"
