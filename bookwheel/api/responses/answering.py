"""Making one response, and keeping it."""

import json
from collections.abc import Callable, Generator, Iterator

from pydantic import TypeAdapter

from bookwheel.agent import quoting
from bookwheel.agent.asking import searching
from bookwheel.agent.citations import Sources
from bookwheel.agent.definitions import DEFINITIONS, QUERY
from bookwheel.agent.documents import DocumentTools
from bookwheel.agent.loop import Ended, Event, Loop
from bookwheel.agent.toolbox import Toolbox
from bookwheel.api.errors import UnknownResponseError
from bookwheel.api.limits import BODY_BYTES
from bookwheel.api.responses import history
from bookwheel.api.responses.body import MOST_ITEMS, Item, NewResponse
from bookwheel.api.responses.output import Json, Output, new_id, visible_item
from bookwheel.errors import InputError, NotFoundError
from bookwheel.models.shelf import Shelf
from bookwheel.service.caller import Caller

_ITEMS = TypeAdapter(list[Item])
_FILE_SEARCH = DEFINITIONS[0]._replace(parameters=(QUERY,))  # a file_search_call has queries, and no more
_TOKENS_A_RESULT, _LEAST_BUDGET = 400, 4000
_NOTHING_TO_QUOTE = (
    "This server has no chat model, so it can only quote documents. Give it the file_search tool."
)


def respond(
    caller: Caller, shelf: Shelf, body: NewResponse, explain: Callable[[BaseException], str]
) -> Generator[Json, None, None]:
    """The events of its stream. What is wrong with the request is raised before the first."""
    earlier, sources = _earlier(caller, body.previous_response_id)
    given = earlier + [_kept(item) for item in body.input]
    if len(given) > MOST_ITEMS or len(json.dumps(given)) > BODY_BYTES:
        raise InputError(
            f"A conversation may have {MOST_ITEMS:,} items and {BODY_BYTES >> 20} MB. Begin anew."
        )
    items, toolbox = _ITEMS.validate_python(given), _toolbox(caller, body, explain)
    events = (_by_model if shelf.has_chat else _by_quoting)(shelf, toolbox, body, items)
    output = Output(body, shelf.chat().name if shelf.has_chat else quoting.MODEL)
    yield from map(output.whole, ("created", "in_progress"))
    try:
        for event in events:
            yield from output.add(event)
        if body.store:
            record = {"input": given, "response": output.response, "sources": sources}
            caller.keep_response(output.response["id"], record)
    except Exception as error:
        if not body.stream:
            raise
        output.fail(explain(error))
    yield output.whole(output.response["status"])


def _earlier(caller: Caller, response: str | None) -> tuple[list[Json], list[Json]]:
    """Its items and sources. A record has all of them, so deleting one does not break those after it."""
    if response is None:
        return [], []
    try:
        record = caller.response(response)
    except NotFoundError as error:
        raise UnknownResponseError(str(error)) from None
    output = [visible_item(item, []) for item in record["response"]["output"]]
    return record["input"] + output, record["sources"]


def _kept(item: Item) -> Json:
    kept = {"id": new_id("item"), "status": "completed", **item.model_dump()}
    if kept.get("role") == "assistant":
        kept["content"] = [part | {"type": "output_text", "annotations": []} for part in kept["content"]]
    return kept | {"summary": []} if item.type == "reasoning" else kept


def _toolbox(caller: Caller, body: NewResponse, explain: Callable[[BaseException], str]) -> Toolbox:
    documents = None
    if tool := body.file_search:
        stores, search = [store.id for store in caller.searchable(tool.vector_store_ids)], tool.search()
        budget = max(_LEAST_BUDGET, _TOKENS_A_RESULT * search.k)
        if body.tool_choice != "none":
            documents = DocumentTools(caller, stores, budget, search, least_share=0)
    return Toolbox(documents, None, read_only=True, among=[_FILE_SEARCH], explain=explain)


def _by_model(shelf: Shelf, toolbox: Toolbox, body: NewResponse, items: list[Item]) -> Iterator[Event]:
    messages, question = history.messages_of(items, body.instructions), history.question_of(items)
    loop = Loop(shelf.chat(), toolbox, messages, Sources(question), options=body.chat_options())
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


def _by_quoting(shelf: Shelf, toolbox: Toolbox, body: NewResponse, items: list[Item]) -> Iterator[Event]:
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
    if not (question := history.question_of(items)):
        raise InputError("input has no message of the user's. Give a question.")
    return quoting.quote(toolbox, [searching("file_search", question)], shelf)
