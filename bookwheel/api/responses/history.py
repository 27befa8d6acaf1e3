"""A conversation's items, as a chat model's messages."""

from collections.abc import Sequence
from typing import TypeGuard

from bookwheel.api.responses.body import FunctionCall, FunctionOutput, Item, Message, SearchCall, text_of
from bookwheel.errors import InputError
from bookwheel.models.chat import Call, calling
from bookwheel.models.prompts import Messages
from bookwheel.retrieval.query import MAX_QUERY_LENGTH, History
from bookwheel.text.normalise import storable


def messages_of(items: Sequence[Item], instructions: str | None) -> Messages:
    """Earlier searches are left out: their documents may have changed, and their answers are there."""
    outputs = _outputs(items)
    system = [instructions] if instructions else []
    messages: Messages = []
    for item in items:
        if isinstance(item, Message) and item.role in ("system", "developer"):
            system.append(text_of(item.content))
        elif isinstance(item, Message):
            messages.append({"role": item.role, "content": text_of(item.content)})
        elif isinstance(item, FunctionCall):
            said = messages.pop()["content"] if messages and messages[-1]["role"] == "assistant" else ""
            messages.append(calling(said, [Call(item.name, item.arguments, item.call_id)]))
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": outputs[item.call_id]})
    if not (messages or system):
        raise InputError("input has no message. Give a question.")
    return [{"role": "system", "content": "\n\n".join(system)}] * bool(system) + messages


def question_of(items: Sequence[Item]) -> tuple[History, str]:
    """The messages before the user's last, and that one as a query."""
    said = [
        {"role": item.role, "content": text_of(item.content)} for item in items if isinstance(item, Message)
    ]
    for n in reversed(range(len(said))):
        if said[n]["role"] == "user":
            return said[:n], storable(said[n]["content"][-MAX_QUERY_LENGTH // 4 :]).strip()
    return [], ""


def open_searches(items: Sequence[Item]) -> list[str]:
    """The queries since the user last spoke. A function's turn has come between them and the answer."""
    queries: list[str] = []
    for item in items:
        queries = (
            [] if _is_users(item) else queries + (item.queries[:1] if isinstance(item, SearchCall) else [])
        )
    return list(dict.fromkeys(queries))


def _is_users(item: Item) -> TypeGuard[Message]:
    return isinstance(item, Message) and item.role == "user"


def _outputs(items: Sequence[Item]) -> dict[str, str]:
    calls = {item.call_id for item in items if isinstance(item, FunctionCall)}
    outputs = {item.call_id: text_of(item.output) for item in items if isinstance(item, FunctionOutput)}
    for call in sorted(calls ^ set(outputs)):
        missing = "function_call_output" if call in calls else "function_call"
        raise InputError(f"input has no {missing} for the call {call[:80]!r}. Each needs the other.")
    return outputs
