"""Slack's export: a folder for each channel, with a file of messages for each day.

Messages name people by their ids. users.json, beside the channels' folders, says who they are.
"""

import html
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any, TypeVar

from bookwheel.errors import InputError
from bookwheel.readers.builder import Builder
from bookwheel.readers.marks import STRUCK_OUT, linked, marked, spoken
from bookwheel.readers.reading import File, Reading
from bookwheel.text.decoding import decode

AnyPath = TypeVar("AnyPath", bound=PurePath)

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NOTICES = {"channel_join", "channel_leave", "group_join", "group_leave", "tombstone"}
_REFERENCE = re.compile(r"<(?P<kind>[@#!]?)(?P<target>[^<>|]+)(?:\|(?P<label>[^<>]*))?>")
_STRUCK_OR_CODE = re.compile(r"```[^`]*```|`[^`\n]*`|(?<!\S)~(?!\s)(?P<struck>[^~\n]+)(?<!\s)~(?![\w/])")


def users_file(path: AnyPath) -> AnyPath | None:
    """Where the people are listed, if `path` is named as a day of an export is."""
    is_day = path.suffix == ".json" and _DAY.fullmatch(path.stem)
    return path.parent.parent / "users.json" if is_day else None


def people_in(users: bytes) -> dict[str, str]:
    """Names by id. Empty if it is some other users.json."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError, InputError):
        listed = json.loads(decode(users)[0])
        return {user["id"]: name for user in listed if (name := _name(user.get("profile")) or _name(user))}
    return {}


def is_export(records: list[Any]) -> bool:
    return all(
        isinstance(record, dict)
        and record.get("type") == "message"
        and re.fullmatch(r"\d{9,10}\.\d+", str(record.get("ts")))
        for record in records
    )


def read_day(messages: list[dict[str, Any]], file: File) -> Reading:
    """A thread's replies follow its first message."""
    own = {m["user"]: name for m in messages if "user" in m and (name := _name(m.get("user_profile")))}
    people, path, builder = own | dict(file.people), PurePath(file.name), Builder()
    said = [message for message in messages if message.get("subtype") not in _NOTICES]
    for message in sorted(said, key=lambda m: (float(m.get("thread_ts") or m["ts"]), float(m["ts"]))):
        if text := "\n".join(_plain(part, people) for part in _parts(message) if part):
            builder.paragraph(f"{spoken(_speaker(message, people), message['ts'])} {text}")
    if any(_speaker(message, people) == message.get("user") for message in said):
        builder.warnings.append("Some people are named by their ids. Ingest the export with its users.json.")
    reading = builder.finish()
    if _DAY.fullmatch(path.stem):
        about = {"date": path.stem, "channel": path.parent.name}
        reading.attributes = {key: value for key, value in about.items() if value}
    return reading


def _name(profile: dict[str, Any] | None) -> str:
    return str(next(filter(None, map((profile or {}).get, ("real_name", "display_name", "name"))), ""))


def _speaker(message: dict[str, Any], people: Mapping[str, str]) -> str:
    user, bot = message.get("user", ""), message.get("username") or _name(message.get("bot_profile"))
    return str(people.get(user) or bot or user or "Slack")


def _parts(message: dict[str, Any]) -> Iterator[str | None]:
    """An export has only the names of files. What an app posts is often in blocks or attachments alone."""
    yield message.get("text") or "\n".join(_texts_in(message.get("blocks")))
    for attachment in message.get("attachments") or ():
        yield attachment.get("title")
        yield attachment.get("text") or (None if attachment.get("title") else attachment.get("fallback"))
    yield from (f"[file: {file['name']}]" for file in message.get("files") or () if file.get("name"))


def _texts_in(value: Any) -> Iterator[str]:
    """The values of "text", at any depth of a message's layout."""
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        yield value["text"]
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def _plain(text: str, people: Mapping[str, str]) -> str:
    def shown(reference: re.Match[str]) -> str:
        kind, target, label = reference.groups()
        if kind == "#":
            return f"#{label or target}"
        if kind:
            return f"@{(people.get(target) or label or target).removeprefix('@')}"
        return linked(label or target, target)

    text = _STRUCK_OR_CODE.sub(lambda m: marked(STRUCK_OUT, m["struck"]) if m["struck"] else m[0], text)
    return html.unescape(_REFERENCE.sub(shown, text))
