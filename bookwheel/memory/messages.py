"""Messages as chat APIs have them, as turns."""

from collections.abc import Mapping, Sequence
from typing import Any

from bookwheel.errors import InputError
from bookwheel.memory_records import Recollection, Turn

Message = Mapping[str, Any] | object  # a mapping, or the object that a client gives
_NOT_SAID = ("system", "developer", "tool", "function")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}  # LangChain's and Gemini's names
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal")
_SURELY_RESENT = 3  # turns in a row


def as_turn(given: Turn | Message, number: int) -> Turn | None:
    """None for instructions, and for the calls and results of tools."""
    if isinstance(given, Turn):
        return given
    role, kind = _field(given, "role"), _field(given, "type")
    if not isinstance(role or kind, str):
        raise InputError(f"Turn {number} must be a Turn, or a message with a role and content.")
    speaker = _ROLES.get(role or kind, role)
    if not speaker or speaker in _NOT_SAID:
        return None
    content = _field(given, "content") or _field(given, "parts") or ""
    if not isinstance(content, str | list | tuple):
        raise InputError(f"The content of turn {number} must be a string, or a list of parts.")
    text = content if isinstance(content, str) else "\n\n".join(filter(None, map(_text_of, content)))
    return Turn(_field(given, "name") or speaker, text, _field(given, "at"), _field(given, "ref"))


def resent(given: Sequence[Recollection], stored: Sequence[Recollection]) -> list[Recollection]:
    """The stored turns that the given ones begin with, since a chat program sends its whole history again.

    The thread may have others between them, such as an answer that was written anew. One or two turns may
    just have been said again, so they count only if they are how the thread ends.
    """
    found: list[Recollection] = []
    for turn in stored:
        if len(found) < len(given) and _is_same(given[len(found)], turn):
            found.append(turn)
    return found if len(found) >= _SURELY_RESENT or (found and _is_same(found[-1], stored[-1])) else []


def _is_same(new: Recollection, old: Recollection) -> bool:
    """Without a ref, the same words at two given times are two turns."""
    is_dated_apart = not new.ref and new.at != old.at and all(t.at != t.written_at for t in (new, old))
    return (new.speaker, new.text, new.ref) == (old.speaker, old.text, old.ref) and not is_dated_apart


def _text_of(part: object) -> str:
    if isinstance(part, str):
        return part
    text = _field(part, "text") or _field(part, "refusal")
    is_said = _field(part, "type") in _TEXT_PARTS and not _field(part, "thought")
    return text if is_said and isinstance(text, str) else ""


def _field(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
