"""Making one response, and keeping it."""

import json
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

from pydantic import TypeAdapter

from bookwheel.agent import quoting
from bookwheel.agent.asking import searching
from bookwheel.agent.citations import Sources
from bookwheel.agent.documents import DocumentTools
from bookwheel.agent.loop import Ended, Event, Loop
from bookwheel.agent.toolbox import Toolbox
from bookwheel.api.errors import UnknownResponseError
from bookwheel.api.limits import BODY_BYTES
from bookwheel.api.responses import history
from bookwheel.api.responses.body import MOST_ITEMS, Item, NewResponse
from bookwheel.api.responses.output import Json, Output, new_id, visible_item
from bookwheel.errors import InputError, NotFoundError
from bookwheel.library import Library
from bookwheel.models.cache import ModelCache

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
    library: Library, body: NewResponse, explain: Callable[[BaseException], str]
) -> Generator[Json, None, None]:
    """The events of its stream. What is wrong with the request is raised before the first."""
    earlier, sources = _earlier(library, body.previous_response_id)
    given = earlier + [_kept(item) for item in body.input]
    if len(given) > MOST_ITEMS or len(json.dumps(given)) > BODY_BYTES:
        raise InputError(
            f"A conversation may have {MOST_ITEMS:,} items and {BODY_BYTES >> 20} MB. Begin anew."
        )
    items, models, toolbox = _ITEMS.validate_python(given), library.models, _toolbox(library, body, explain)
    conversation, question = history.question_of(items)
    toolbox = toolbox.following(conversation, question)
    events = (_by_model if models.has_chat else _by_quoting)(models, toolbox, body, items, question)
    output = Output(body, models.chat().name if models.has_chat else quoting.MODEL)
    yield from map(output.whole, ("created", "in_progress"))
    try:
        for event in events:
            yield from output.add(event)
        if body.store:
            record = {"input": given, "response": output.response, "sources": sources}
            library.responses().add(output.response["id"], record)
    except Exception as error:
        if not body.stream:
            raise
        output.fail(explain(error))
    yield output.whole(output.response["status"])


def _earlier(library: Library, response: str | None) -> tuple[list[Json], list[Json]]:
    """Its items and sources. A record has all of them, so deleting one does not break those after it."""
    if response is None:
        return [], []
    try:
        record = library.responses().get(response)
    except NotFoundError as error:
        raise UnknownResponseError(str(error)) from None
    output = [visible_item(item, []) for item in record["response"]["output"]]
    return record["input"] + output, record["sources"]


def _kept(item: Item) -> Json:
    kept = {"id": new_id("item"), "status": "completed", **item.model_dump()}
    if kept.get("role") == "assistant":
        kept["content"] = [part | {"type": "output_text", "annotations": []} for part in kept["content"]]
    return kept | {"summary": []} if item.type == "reasoning" else kept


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
    # Many endpoints hold a model to a schema from its first token, so that it cannot call a tool.
    cannot_search = "response_format" in loop.options and not searched and not body.forced
    if toolbox.documents and question and (body.forced == "file_search" or cannot_search):
        return loop.run([searching("file_search", question)])
    if body.tool_choice not in ("auto", "none"):
        loop.first_choice = (
            {"type": "function", "function": {"name": body.forced}} if body.forced else "required"
        )
    return loop.run()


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
