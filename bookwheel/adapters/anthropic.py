"""Anthropic's memory tool. Each file is an entry in one namespace, and a folder is the files under it."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bookwheel.errors import InputError, MissingExtraError
from bookwheel.memory.checks import MAX_TURN
from bookwheel.memory.memory import Memory
from bookwheel.memory_records import Recollection
from bookwheel.text.normalise import storable

try:
    from anthropic.lib.tools import BetaAbstractMemoryTool, ToolError
    from anthropic.types import beta
except ImportError as error:
    raise MissingExtraError("This adapter needs Anthropic's client", "frameworks") from error

_ROOT = "/memories"
_LISTED_LEVELS = 2
_COMMAND: TypeAdapter[Any] = TypeAdapter(beta.BetaMemoryTool20250818Command)


class BookwheelMemoryTool(BetaAbstractMemoryTool):
    """Give it to `client.beta.messages.tool_runner`. `recall` finds what the files say."""

    def __init__(
        self, memory: Memory, *, cache_control: beta.BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._entries = memory.entries()

    def call(self, input: object) -> Any:
        """The client checks no command, and tells the model only of a ToolError without a traceback."""
        try:
            return self.execute(_COMMAND.validate_python(input))
        except ValidationError:
            raise ToolError("That is no command of the memory tool, or it lacks an argument.") from None
        except InputError as error:
            raise ToolError(str(error)) from None

    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        path = _normal(command.path)
        if not (file := self._entries.get(path)):
            return self._listing(path)
        lines = storable(_text(file)).split("\n")
        first, last = [*(command.view_range or [1]), -1][:2]
        shown = list(enumerate(lines, 1))[max(first, 1) - 1 : None if last < 0 else last]
        return "\n".join([f"The content of {path}, with line numbers:", *(f"{n:6}\t{s}" for n, s in shown)])

    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        path = self._vacant(_normal(command.path))
        self._write(path, None, command.file_text)
        return f"Created {path}."

    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        def edit(text: str) -> str:
            if (count := text.count(command.old_str)) != 1:
                raise InputError(f"Nothing was replaced: old_str must occur once, and occurs {count} times.")
            return text.replace(command.old_str, command.new_str)

        return self._edit(command.path, edit)

    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        def edit(text: str) -> str:
            lines = text.removesuffix("\n").split("\n") if text else []
            if not 0 <= command.insert_line <= len(lines):
                raise InputError(f"insert_line must be from 0 to {len(lines)}.")
            lines.insert(command.insert_line, command.insert_text.removesuffix("\n"))
            return "\n".join(lines) + "\n"

        return self._edit(command.path, edit)

    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        """The files are only hidden, as by the tool `forget`: a document may have asked for this."""
        if (path := _normal(command.path)) == _ROOT:
            raise InputError(f"{_ROOT} itself cannot be deleted.")
        self._entries.remove([str(file.key) for file in self._files(path)], hide=True)
        return f"Deleted {path}."

    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        old, new = _normal(command.old_path), self._vacant(_normal(command.new_path))
        if new.startswith(f"{old}/"):
            raise InputError(f"{old} cannot be moved into itself.")
        self._entries.move({str(f.key): new + str(f.key).removeprefix(old) for f in self._files(old)})
        return f"Renamed {old} to {new}."

    def clear_all_memory(self) -> str:
        """Erase the files, and nothing else in the namespace. The model cannot call this."""
        self._entries.remove([str(file.key) for file in self._files(_ROOT)])
        return "Erased every file."

    def _files(self, path: str) -> list[Recollection]:
        """The file, or those in the folder."""
        file = self._entries.get(path)
        if not (files := [file] if file else self._entries.under(f"{path}/")) and path != _ROOT:
            raise InputError(f"The path {path} does not exist. View {_ROOT} for those that do.")
        return files

    def _listing(self, folder: str) -> str:
        sizes = Counter({folder: 0})
        for file in self._files(folder):
            names = str(file.key).removeprefix(f"{folder}/").split("/")
            for level in range(min(len(names), _LISTED_LEVELS) + 1):
                ending = "/" if 0 < level < len(names) else ""
                sizes["/".join([folder, *names[:level]]) + ending] += len(_text(file))
        rows = (f"{size}\t{path}" for path, size in sorted(sizes.items()))
        return "\n".join([f"What is in {folder}, {_LISTED_LEVELS} levels deep, with its characters:", *rows])

    def _vacant(self, path: str) -> str:
        if path == _ROOT or self._entries.get(path) or self._entries.under(f"{path}/"):
            raise InputError(f"{path} exists already. Edit it, or choose another path.")
        if file := next(filter(self._entries.get, map(str, PurePosixPath(path).parents)), None):
            raise InputError(f"{file} is a file, and cannot have others in it.")
        return path

    def _edit(self, given: str, edit: Callable[[str], str]) -> str:
        if not (file := self._entries.get(path := _normal(given))):
            raise InputError(f"The file {path} does not exist. View {_ROOT} for those that do.")
        self._write(path, _text(file), edit(_text(file)))
        return f"Edited {path}."

    def _write(self, path: str, before: str | None, text: str) -> None:
        def unless_changed(now: Recollection | None) -> str:
            if (now and _text(now)) != before:
                raise InputError(f"{path} has just been changed by someone else. View it, and try again.")
            return text

        if len(text) > MAX_TURN:
            raise InputError(f"A file may have {MAX_TURN:,} characters. Split it.")
        self._entries.put(path, text, unless_changed)


def _normal(path: str) -> str:
    parsed = PurePosixPath(path)
    if not parsed.is_relative_to(_ROOT) or ".." in parsed.parts or storable(path) != path:
        raise InputError(f"A path must be in {_ROOT}, such as {_ROOT}/notes.md.")
    return str(parsed)


def _text(file: Recollection) -> str:
    """A file that was corrected as a fact has only that text."""
    return str(json.loads(file.payload)) if file.payload else file.text
