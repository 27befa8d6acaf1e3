"""The tools that one host offers, and calling them by name."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bookwheel.agent.definitions import Tool
from bookwheel.agent.documents import DocumentTools
from bookwheel.agent.memories import MemoryTools
from bookwheel.agent.results import Result, cost
from bookwheel.errors import BookwheelError, ForbiddenError, InputError, NotFoundError, describe
from bookwheel.retrieval.query import History

TOOLS = [
    each for kind in (DocumentTools, MemoryTools) for each in vars(kind).values() if isinstance(each, Tool)
]


@dataclass(frozen=True)
class Toolbox:
    documents: DocumentTools | None
    memory: MemoryTools | None
    among: Sequence[Tool]
    explain: Callable[[BaseException], str] = describe  # a fault that is not the call's
    takes_pictures: bool = False  # whether a result can carry one to the model
    is_fixed: bool = False  # whether to list a tool even if no document suits it yet
    notice: Callable[[], str] = str  # what the host has to say about the documents, with each result on them
    on_call: Callable[[str], object] = str  # told the name of each tool that is called

    def following(self, history: History, question: str) -> "Toolbox":
        return replace(self, documents=self.documents and self.documents.following(history, question))

    def offered(self) -> list[Tool]:
        return [
            tool
            for tool in self.among
            if (hasattr(self.documents, tool.name) or hasattr(self.memory, tool.name))
            and (self.takes_pictures or "picture" not in tool.gives)
        ]

    def described(self) -> list[Tool]:
        """With the stores as they are now."""
        overview, tools = "", self.offered()
        with suppress(BookwheelError):  # a call will say what is wrong
            if self.documents:
                overview = f" {self.documents.overview()}"
                tools = [tool for tool in tools if self.is_fixed or self.documents.can_use(tool)]
        return [
            replace(tool, description=tool.description + overview) if tool.name == "file_search" else tool
            for tool in tools
        ]

    def call(self, name: object, arguments: object) -> Result:
        """It never raises."""
        notice, toolbox = "", self
        try:
            if self.documents and hasattr(self.documents, str(name)) and (notice := self.notice()):
                toolbox = replace(self, documents=self.documents.sparing(cost(notice)))
            result = toolbox.call_or_raise(name, arguments)
        except (InputError, NotFoundError, ForbiddenError) as error:
            result = Result(error=str(error))
        except Exception as error:
            result = Result(error=f"The call was right, but could not be carried out. {self.explain(error)}")
        return replace(result, note=f"{notice} {result.note or ''}".strip()) if notice else result

    def call_or_raise(self, name: object, arguments: object) -> Result:
        for tool in self.offered():
            if tool.name == name:
                self.on_call(tool.name)
                holder = self.documents if hasattr(self.documents, tool.name) else self.memory
                return tool.method(holder, **tool.checked(arguments))
        names = ", ".join(tool.name for tool in self.offered()) or "none"
        raise InputError(f"There is no tool {str(name)[:80]!r}. The tools are: {names}.")
