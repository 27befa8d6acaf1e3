"""Tools: what users hand to an agent. Every command imports this module, so it imports pydantic late."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from bookwheel.agent import BUDGET, LEAST_BUDGET, MOST_BUDGET, MOST_STEPS, STEPS
from bookwheel.errors import InputError
from bookwheel.library import Library, Paths, document_filter
from bookwheel.records import Answer, check_name
from bookwheel.retrieval.query import History, check_question
from bookwheel.settings import require_choice


class Tools:
    """Search and memory for a model. It gets these `stores` (all, for None), and this `namespace` (or none).

    It may read the namespaces of `also`, and never write them.
    `where` and `within` narrow the documents as in a search. A result has at most `budget` tokens.
    `only` names the tools to offer.
    """

    def __init__(
        self,
        library: Library,
        stores: Sequence[str] | None = None,
        namespace: str | None = "default",
        *,
        also: Sequence[str] = (),
        where: Mapping[str, Any] | None = None,
        within: Paths | None = None,
        read_only: bool = False,
        budget: int = BUDGET,
        only: Sequence[str] | None = None,
    ) -> None:
        from bookwheel.agent.documents import DocumentTools
        from bookwheel.agent.memories import MemoryTools
        from bookwheel.agent.toolbox import TOOLS, Toolbox

        _require_between("The budget", budget, LEAST_BUDGET, MOST_BUDGET)
        listed = [stores] if isinstance(stores, str) else stores
        names = None if listed is None else [check_name("A store's name", name) for name in listed]
        documents = DocumentTools(library.scoped(where=document_filter(where, within)), names, budget)
        memory = None if namespace is None else MemoryTools(library.memory(namespace, also=also), budget)
        known = tuple(tool.name for tool in TOOLS)
        chosen = known if only is None else [only] if isinstance(only, str) else list(only)
        for name in chosen:
            require_choice("A tool", name, known)
        allowed = [
            tool for tool in TOOLS if tool.name in chosen and (tool.effect == "reads" or not read_only)
        ]
        self._models, self._read_only = library.models, read_only
        self.toolbox = Toolbox(None if names == [] else documents, memory, allowed, is_fixed=only is not None)

    def schemas(self, api: Literal["chat", "responses", "anthropic"] = "chat") -> list[dict[str, Any]]:
        """For `tools` in OpenAI's Chat Completions or Responses, or in Anthropic's Messages."""
        from bookwheel.agent import dialects

        require_choice("The API", api, dialects.DIALECTS)
        return [dialects.schema(tool, api) for tool in dialects.suited(self.toolbox, api).described()]

    def respond(self, call: object) -> dict[str, Any]:
        """Carry out a call as any of those APIs gave it. Gives the message, item or block to send back."""
        from bookwheel.agent import dialects

        return dialects.respond(self.toolbox, call)

    def call(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> str:
        """The result, as JSON. A bad call gives {"error": ...}, and never raises."""
        from bookwheel.agent.results import as_text

        return as_text(self.toolbox.call(name, arguments))

    def functions(self) -> list[Callable[..., str]]:
        """Plain typed functions with docstrings, for an agent framework."""
        from bookwheel.agent import dialects

        return [dialects.function(tool, self.toolbox) for tool in self.toolbox.described()]

    def ask(
        self,
        question: str,
        *,
        history: History = (),
        steps: int = STEPS,
        remember: bool = False,
        on_text: Callable[[str], object] | None = None,
        on_call: Callable[[str, str, str], object] | None = None,
    ) -> Answer:
        """Answer with citations, asking the chat model at most `steps` times. Without one, it quotes.

        `history` has the messages before the question.
        With `remember`, the exchange is recorded, and the model may note facts.
        """
        from bookwheel.agent.asking import Transcript, answering, turns

        _require_between("steps", steps, 1, MOST_STEPS)
        question, memory = check_question(question), self.toolbox.memory
        if remember and (memory is None or self._read_only):
            raise InputError("To remember, the tools need a namespace, and must not be read-only.")
        effects = ("reads", "adds") if remember else ("reads",)
        toolbox = replace(self.toolbox, among=[t for t in self.toolbox.among if t.effect in effects])
        model, events = answering(self._models, toolbox, question, history, steps)
        transcript = Transcript(on_text, on_call)
        for event in events:
            transcript.add(event)
        answer = transcript.answer(model)
        if remember and memory:
            memory.memory.record(turns(question, answer), thread="ask")
        return answer


def _require_between(what: str, given: object, least: int, most: int) -> None:
    if type(given) is not int or not least <= given <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {given!r}.")
