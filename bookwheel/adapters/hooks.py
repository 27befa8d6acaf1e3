"""The hooks of coding agents: Claude Code, Codex and Gemini CLI. Each sends an event, and reads JSON back."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from bookwheel.errors import InputError
from bookwheel.ingest.secrets import mask_secrets
from bookwheel.memory.checks import MAX_TURNS
from bookwheel.memory.memory import Memory
from bookwheel.memory.messages import as_turn
from bookwheel.memory_records import Turn
from bookwheel.readers.reading import Reading

_PROMPTS = ("UserPromptSubmit", "BeforeAgent")
_ENDS = ("Stop", "AfterAgent", "PreCompact", "SessionEnd")
_NOT_SAID = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
# What the agent's own program puts into the user's messages: reminders, instructions, a command's output.
_INSERTED = re.compile(
    r"\A(?:\s*(?:# AGENTS\.md [^\n]*\s+)?<([a-z]+[-_][\w-]+|INSTRUCTIONS)>.*?</\1>)+"
    r"|<system-reminder>.*?(?:</system-reminder>|\Z)|\A\[Request interrupted[^\n]*",
    re.DOTALL,
)
_QUERY_LENGTH = 1000  # characters


def answer(memory: Memory, sent: str, budget: int, min_score: float) -> dict[str, Any]:
    """Context at a session's start and for each prompt. When the agent has answered, it is recorded."""
    event = _object(sent)
    if not isinstance(name := event.get("hook_event_name"), str):
        raise InputError("A hook's input must be a JSON object with hook_event_name.")
    thread, text = _string(event, "session_id") or "default", ""
    if name == "SessionStart":
        text = memory.context(None, budget)
    elif name in _PROMPTS:
        text = memory.context(
            _query(_string(event, "prompt")), budget, min_score=min_score, except_thread=thread
        )
    elif name in _ENDS:
        memory.record(list(map(_message, _conversation(event)[-MAX_TURNS:])), thread)
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}} if text else {}


def _query(prompt: str) -> str:
    """In a long prompt, the request stands before or after what was pasted."""
    half = _QUERY_LENGTH // 2
    return prompt if len(prompt) <= _QUERY_LENGTH else f"{prompt[:half]}\n{prompt[-half:]}"


def _conversation(event: dict[str, Any]) -> list[Turn]:
    """The user's prompts, and the last message of each answer. Those before it only announce tool calls."""
    if "prompt_response" in event:  # Gemini CLI sends the exchange itself
        return [Turn("user", _string(event, "prompt")), Turn("assistant", _string(event, "prompt_response"))]
    turns = _transcript(Path(path)) if (path := _string(event, "transcript_path")) else []
    last = _string(event, "last_assistant_message").strip()
    if last and not (turns and turns[-1].text == last):  # the file is written a little later
        turns.append(Turn("assistant", last, turns[-1].at if turns else None))
    followed = pairwise([*turns, Turn("user", "")])
    kept = [turn for turn, following in followed if "user" in (turn.speaker, following.speaker)]
    return [replace(turn, ref=str(number)) for number, turn in enumerate(kept, 1)]


def _transcript(file: Path) -> list[Turn]:
    """An empty session has no file."""
    with suppress(FileNotFoundError), file.open(encoding="utf-8", errors="replace") as lines:
        return [turn for line in lines if (turn := _turn(_object(line))) and turn.text]
    return []


def _turn(line: dict[str, Any]) -> Turn | None:
    """Claude Code has a line's message in `message`, and Codex in `payload`. Most lines have none."""
    with suppress(InputError):
        turn = as_turn(line.get("message") or line.get("payload"), 0)
        if turn and not any(map(line.get, _NOT_SAID)):
            text = _INSERTED.sub("", turn.text) if turn.speaker == "user" else turn.text
            return Turn(turn.speaker, text.strip(), line.get("timestamp"))
    return None


def _message(turn: Turn) -> dict[str, object]:
    """Nobody chose to keep these words, so a key that was pasted is masked."""
    text = mask_secrets("", Reading(turn.text, [])).text
    return {"role": turn.speaker, "content": text, "at": turn.at, "ref": turn.ref}


def _object(text: str) -> dict[str, Any]:
    """Empty if it is no JSON object, as is a line that is still being written."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict):
            return parsed
    return {}


def _string(event: dict[str, Any], name: str) -> str:
    return value if isinstance(value := event.get(name), str) else ""
