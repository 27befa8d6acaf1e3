"""Making one response, and keeping it."""

import logging
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

from pydantic import TypeAdapter

from bookwheel import events as log
from bookwheel.agent import quoting
from bookwheel.agent.asking import searching
from bookwheel.agent.citations import Sources
from bookwheel.agent.documents import DocumentTools
from bookwheel.agent.loop import Ended, Event, Loop
from bookwheel.agent.toolbox import Toolbox
from bookwheel.api.responses import history
from bookwheel.api.responses.body import Item, NewResponse
from bookwheel.api.responses.conversation import Conversation
from bookwheel.api.responses.output import Json, Output
from bookwheel.errors import InputError, RefusedError
from bookwheel.library import Library
from bookwheel.models.cache import ModelCache
from bookwheel.models.chat import Call

_ITEMS = TypeAdapter(list[Item])
# A file_search_call has queries, and no other arguments.
_FILE_SEARCH = replace(
    DocumentTools.file_search, parameters={"query": DocumentTools.file_search.parameters["query"]}
)
_TOKENS_A_RESULT, _LEAST_BUDGET = 400, 4000
_NOTHING_TO_QUOTE = (
    "This server has no chat model, so it can only quote documents. Give it the file_search tool."
)


def respond(
    library: Library,
    body: NewResponse,
    explain: Callable[[BaseException], str],
    on_call: Callable[[str], object],
) -> Generator[Json, None, None]:
    """The events of its stream. What is wrong with the request is raised before the first."""
    given = Conversation(library, body)
    items, models = _ITEMS.validate_python(given.items), library.models
    toolbox = replace(_toolbox(library, body, explain), on_call=on_call)
    conversation, question = history.question_of(items)
    toolbox = toolbox.following(conversation, question)
    events = (_by_model if models.has_chat else _by_quoting)(models, toolbox, body, items, question)
    output = Output(body, models.chat().name if models.has_chat else quoting.MODEL)
    yield from map(output.whole, ("created", "in_progress"))
    try:
        for event in events:
            yield from output.add(event)
            if isinstance(event, Ended) and event.lacked_tools:
                log.note("chat endpoint refused tools", logging.WARNING, response=output.response["id"])
        if body.store:
            record = {"input": given.items, "response": output.response, "sources": given.sources}
            library.responses().add(output.response["id"], record)
    except Exception as error:
        if not body.stream:
            raise
        output.fail(explain(error))
    yield output.whole(output.response["status"])


def _toolbox(library: Library, body: NewResponse, explain: Callable[[BaseException], str]) -> Toolbox:
    documents = None
    if tool := body.file_search:
        stores, search = [store.id for store in library.searchable(tool.vector_store_ids)], tool.search()
        budget = max(_LEAST_BUDGET, _TOKENS_A_RESULT * search.k)
        if body.tool_choice != "none":
            documents = DocumentTools(library, stores, budget, search, least_share=0)
    return Toolbox(documents, None, [_FILE_SEARCH], explain)


def _by_model(
    models: ModelCache, toolbox: Toolbox, body: NewResponse, items: list[Item], question: str
) -> Iterator[Event]:
    messages = history.messages_of(items, body.instructions)
    loop = Loop(models.chat(), toolbox, messages, Sources(question), options=body.chat_options())
    if body.tool_choice != "none":
        functions = (tool.model_dump(exclude={"type"}, exclude_none=True) for tool in body.functions)
        loop.hosts_tools = [{"type": "function", "function": function} for function in functions]
    if searched := history.open_searches(items) if toolbox.documents else []:
        loop.repeat([searching("file_search", query) for query in searched])
    loop.most_calls = body.max_tool_calls or loop.most_calls
    loop.may_call_several = body.parallel_tool_calls
    search = searching("file_search", question) if toolbox.documents and question else None
    # Many endpoints hold a model to a schema from its first token, so that it cannot call a tool.
    cannot_search = "response_format" in loop.options and not searched and not body.forced
    if search and (body.forced == "file_search" or cannot_search):
        return loop.run([search])
    if body.tool_choice not in ("auto", "none"):
        loop.first_choice = (
            {"type": "function", "function": {"name": body.forced}} if body.forced else "required"
        )
    return _searching_if_refused(loop, search) if search and not loop.hosts_tools else loop.run()


def _searching_if_refused(loop: Loop, search: Call) -> Iterator[Event]:
    """A model that takes no tools can still answer, once the search has been made for it."""
    try:
        yield from loop.run()
    except RefusedError as error:
        if loop.has_results or error.is_too_long:
            raise
        yield from loop.run([search])


def _by_quoting(
    models: ModelCache, toolbox: Toolbox, body: NewResponse, items: list[Item], question: str
) -> Iterator[Event]:
    history.messages_of(items, body.instructions)  # refuses what a server with a chat model would
    must_call = body.forced or body.tool_choice == "required"
    if (
        "response_format" in body.chat_options()
        or (must_call and not toolbox.documents)
        or (body.forced not in (None, "file_search"))
    ):
        raise InputError("Structured output and function calls need a chat model, and this server has none.")
    if not toolbox.documents:
        return iter([_NOTHING_TO_QUOTE, Ended("answered")])
    if not question:
        raise InputError("input has no message of the user's. Give a question.")
    return quoting.quote(toolbox, [searching("file_search", question)], models)
