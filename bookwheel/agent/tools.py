"""Tools: what users hand to an agent. Every command loads this, so its parts load late."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from bookwheel.agent.answers import Answer
from bookwheel.agent.limits import BUDGET, LEAST_BUDGET, MOST_BUDGET, MOST_STEPS, STEPS
from bookwheel.errors import InputError
from bookwheel.library import Library, PathLike, parts, scope_of
from bookwheel.records import check_name
from bookwheel.retrieval.request import check_question
from bookwheel.settings import require_choice

if TYPE_CHECKING:
    from bookwheel.agent.toolbox import Toolbox


class Tools:
    """Search and memory for a model. It gets these `stores` (all, for None), and this `namespace` (or none).

    `where` and `within` narrow the documents as in a search. A result has at most `budget` tokens.
    """

    def __init__(
        self,
        library: Library,
        stores: Sequence[str] | None = None,
        namespace: str | None = "default",
        *,
        where: Mapping[str, Any] | None = None,
        within: PathLike | Sequence[PathLike] | None = None,
        read_only: bool = False,
        budget: int = BUDGET,
    ) -> None:
        from bookwheel.access import ADMIN
        from bookwheel.agent.documents import USUAL_SEARCH, DocumentTools
        from bookwheel.agent.memories import MemoryTools
        from bookwheel.agent.toolbox import Toolbox
        from bookwheel.models.shelf import DEFAULT_PRESET
        from bookwheel.service.caller import Caller

        _require_between("The budget", budget, LEAST_BUDGET, MOST_BUDGET)
        listed = [stores] if isinstance(stores, str) else stores
        names = None if listed is None else [check_name("A store's name", name) for name in listed]
        caller, search = Caller(parts(library), ADMIN, DEFAULT_PRESET), scope_of(where, within)
        documents = DocumentTools(caller, names, budget, replace(USUAL_SEARCH, where=search))
        memory = None if namespace is None else MemoryTools(library.memory(namespace), budget)
        self._shelf = parts(library).shelf
        self._toolbox = Toolbox(None if names == [] else documents, memory, read_only)

    def schemas(self, api: Literal["chat", "responses", "anthropic"] = "chat") -> list[dict[str, Any]]:
        """For `tools` in OpenAI's Chat Completions or Responses, or in Anthropic's Messages."""
        from bookwheel.agent import dialects

        require_choice("The API", api, dialects.DIALECTS)
        return [dialects.schema(tool, api) for tool in self._toolbox.described()]

    def respond(self, call: object) -> dict[str, Any]:
        """Carry out a call as any of those APIs gave it. Gives the message, item or block to send back."""
        from bookwheel.agent import dialects

        return dialects.respond(self._toolbox, call)

    def call(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> str:
        """The result, as JSON. A bad call gives {"error": ...}, and never raises."""
        from bookwheel.agent.results import as_text

        return as_text(self._toolbox.call(name, arguments))

    def functions(self) -> list[Callable[..., str]]:
        """Plain typed functions with docstrings, for an agent framework."""
        from bookwheel.agent import dialects

        return [dialects.function(tool, self._toolbox) for tool in self._toolbox.described()]

    def ask(
        self,
        question: str,
        *,
        steps: int = STEPS,
        remember: bool = False,
        on_text: Callable[[str], object] | None = None,
        on_call: Callable[[str, str, str], object] | None = None,
    ) -> Answer:
        """Answer with citations, asking the chat model at most `steps` times. Without one, it quotes.

        With `remember`, the exchange is recorded, and the model may note facts.
        """
        from bookwheel.agent.asking import Transcript, answering, turns

        _require_between("steps", steps, 1, MOST_STEPS)
        question, memory = check_question(question), self._toolbox.memory
        if remember and (memory is None or self._toolbox.read_only):
            raise InputError("To remember, the tools need a namespace, and must not be read-only.")
        effects = ("reads", "adds") if remember else ("reads",)
        toolbox = replace(self._toolbox, among=[t for t in self._toolbox.among if t.effect in effects])
        model, events = answering(self._shelf, toolbox, question, steps)
        transcript = Transcript(on_text, on_call)
        for event in events:
            transcript.add(event)
        answer = transcript.answer(model)
        if remember and memory:
            memory.memory.record(turns(question, answer), thread="ask")
        return answer


def toolbox_of(tools: Tools) -> "Toolbox":
    """For the layers above."""
    return tools._toolbox


def _require_between(what: str, given: object, least: int, most: int) -> None:
    if type(given) is not int or not least <= given <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {given!r}.")
