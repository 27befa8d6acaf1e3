"""ChatGPT's export: a section for each conversation, as it was last shown."""

import re
from collections.abc import Iterator
from typing import Any

from bookwheel.readers.markdown import read_markdown
from bookwheel.readers.marks import spoken
from bookwheel.readers.nested import Compound
from bookwheel.readers.reading import Reading
from bookwheel.text.normalise import storable

_SPEAKERS = {"user": "User", "assistant": "ChatGPT", "system": None, "tool": None}
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201")  # the page draws a link in its place


def is_export(records: list[Any]) -> bool:
    return all(
        isinstance(record, dict) and isinstance(record.get("mapping"), dict) and "current_node" in record
        for record in records
    )


def read_conversations(conversations: list[dict[str, Any]]) -> Reading:
    whole = Compound()
    for conversation in conversations:
        whole.heading(conversation.get("title") or "(no title)", 1)
        for message in _last_branch(conversation):
            role = (message.get("author") or {}).get("role", "")
            speaker = _SPEAKERS.get(role, role)
            if speaker and _is_shown(message) and (text := "\n".join(_parts(message)).strip()):
                opening = spoken(speaker, message.get("create_time") or conversation.get("create_time"))
                whole.add(read_markdown(storable(f"{opening}\n{_CITATION.sub('', text)}")), deeper=1)
    return whole.finish()


def _last_branch(conversation: dict[str, Any]) -> list[dict[str, Any]]:
    """Messages form a tree. The other branches are edited questions, and answers that were made again."""
    nodes, messages = dict(conversation["mapping"]), []
    name = conversation["current_node"] or next(reversed(nodes), None)
    while node := nodes.pop(name, None):  # taken out, so that a circle ends
        messages.append(node.get("message") or {})
        name = node.get("parent")
    return messages[::-1]


def _is_shown(message: dict[str, Any]) -> bool:
    """A call of a tool has that tool as its recipient."""
    is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    return not is_hidden and message.get("recipient", "all") == "all"


def _parts(message: dict[str, Any]) -> Iterator[str]:
    content = message.get("content") or {}
    for part in content.get("parts") or [content.get("text") or ""]:
        if isinstance(part, str):
            yield part
        elif isinstance(part, dict):  # a picture, or a recording with its transcript
            yield part.get("text") or ("[picture]" if "image" in part.get("content_type", "") else "")
