"""POST /v1/responses, with OpenAI's client under strict validation, and with the Agents SDK."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection

import openai
import pytest
from pydantic import BaseModel

from chat_server import BREAK_OFF, TRICKLE, ChatServer, Refusal, Said, call
from helpers import SAMPLES, optional
from servers import Server, until

QUESTION = "What does a bicycle cost on the Holm route?"
SEARCH, ANSWER = [call("file_search", query=QUESTION)], "A bicycle to Holm costs 3.50 [S1]. Enjoy it [S99]."
WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}, "strict": False}
RESULTS = ["file_search_call.results"]


def connect(server, key=None):
    return openai.OpenAI(
        base_url=f"{server.url}/v1",
        api_key=key or server.key,
        max_retries=0,
        _strict_response_validation=True,
    )


def stock(server):
    """The file_search tool, for a new store."""
    store = server.admin.store()
    for name in ("fares-2026.pdf", "staff-handbook.md"):
        server.admin.index(store, name, (SAMPLES / name).read_bytes(), attributes={"kind": name[:5]})
    return {"type": "file_search", "vector_store_ids": [store.rpartition("/")[2]]}


def kinds(response):
    return [item.type for item in response.output]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with ChatServer() as chat, Server(tmp_path_factory.mktemp("chatting"), **chat.settings) as server:
        yield server, chat, stock(server)


@pytest.fixture
def chat(world):
    world[1].requests.clear()
    world[1].decide = lambda body: 400
    return world[1]


@pytest.fixture
def client(world):
    with connect(world[0]) as client:
        yield client


@pytest.fixture
def tool(world):
    return world[2]


def test_an_answer_has_its_search_and_checked_citations(client, chat, tool):
    chat.script = [SEARCH, ANSWER]
    response = client.responses.create(
        model="gpt", input=QUESTION, tools=[tool], include=RESULTS, instructions="Be brief.", temperature=0
    )
    search, message = response.output
    (cited,) = message.content[0].annotations
    assert response.output_text == "A bicycle to Holm costs 3.50. Enjoy it."
    assert (cited.filename, cited.page, cited.index) == (
        "fares-2026.pdf",
        2,
        len("A bicycle to Holm costs 3.50"),
    )
    assert search.queries == [QUESTION] and search.results[0].file_id == cited.file_id
    assert "| Holm |" in search.results[0].text and search.results[0].attributes == {"kind": "fares"}
    assert (response.model, response.status, response.usage.total_tokens) == ("scripted", "completed", 30)
    assert "Be brief." in chat.requests[0]["messages"][0]["content"] and chat.requests[0]["temperature"] == 0
    assert client.responses.retrieve(response.id, include=RESULTS) == response
    assert client.responses.retrieve(response.id).output[0].results is None


def test_a_stream_has_every_event_in_order(client, chat, tool):
    chat.script = [SEARCH, ANSWER]
    events = list(client.responses.create(model="gpt", input=QUESTION, tools=[tool], stream=True))
    assert " ".join(dict.fromkeys(event.type.removeprefix("response.") for event in events)) == (
        "created in_progress output_item.added file_search_call.in_progress file_search_call.searching "
        "file_search_call.completed output_item.done content_part.added output_text.delta "
        "output_text.annotation.added output_text.done content_part.done completed"
    )
    assert [event.sequence_number for event in events] == list(range(len(events)))
    deltas = [event.delta for event in events if event.type.endswith("delta")]
    assert len(deltas) > 5 and "".join(deltas) == events[-1].response.output_text
    chat.script = [SEARCH, ANSWER]
    with client.responses.stream(model="gpt", input=QUESTION, tools=[tool]) as stream:
        assert stream.get_final_response().output_text == "".join(deltas)


def test_the_tools_filters_and_limits_hold_whatever_the_model_asks(client, chat, tool):
    narrow = tool | {"filters": {"type": "eq", "key": "kind", "value": "staff"}, "max_num_results": 1}
    chat.script = [[call("file_search", query="Holm", where=["kind=fares"]), *SEARCH], "No."]
    response = client.responses.create(
        model="gpt",
        input="notice period",
        tools=[narrow],
        tool_choice={"type": "file_search"},
        include=RESULTS,
        max_tool_calls=2,
    )
    forced, refused, _ = response.output
    assert [result.filename for result in forced.results] == ["staff-handbook.md"]
    assert (
        refused.status == "failed" and "3.50" not in str(chat.requests) and "fares-" not in str(chat.requests)
    )
    assert chat.requests[-1]["tool_choice"] == "none"


@pytest.mark.parametrize("stored", [True, False])
def test_the_callers_function_is_handed_over_and_the_search_is_not_lost(client, chat, tool, stored):
    chat.script = [[*SEARCH, call("weather", place="Holm")], ANSWER]
    asked, tools = [{"role": "user", "content": QUESTION}], [tool, WEATHER]
    first = client.responses.create(model="gpt", input=asked, tools=tools, store=stored)
    assert kinds(first) == ["file_search_call", "function_call"]
    assert json.loads(first.output[1].arguments) == {"place": "Holm"}
    output = {
        "type": "function_call_output",
        "call_id": first.output[1].call_id,
        "output": '{"sky": "clear"}',
    }
    before = {"previous_response_id": first.id, "input": []} if stored else {"input": asked + first.output}
    with pytest.raises(openai.BadRequestError, match="no function_call_output"):
        client.responses.create(model="gpt", tools=tools, **before)
    second = client.responses.create(
        model="gpt", tools=tools, **before | {"input": [*before["input"], output]}
    )
    assert chat.results()[-1] == {"sky": "clear"}
    assert second.output[0].content[0].annotations[0].filename == "fares-2026.pdf"


def test_structured_output(client, chat, tool):
    class Fare(BaseModel):
        euros: float
        note: str

    chat.script = ['{"euros": 3.5, "note": "row [S1]"}', "Not JSON."]
    response = client.responses.parse(model="gpt", input=QUESTION, tools=[tool], text_format=Fare)
    assert response.output_parsed == Fare(euros=3.5, note="row [S1]")
    assert chat.requests[-1]["response_format"]["json_schema"]["schema"]["required"] == ["euros", "note"]
    assert "| Holm |" in str(chat.results())  # such a model often cannot call a tool
    with pytest.raises(openai.InternalServerError):
        client.responses.parse(model="gpt", input=QUESTION, tools=[tool], text_format=Fare)


def test_a_failing_model_is_an_error_or_a_failed_stream(world, client, chat, tool):
    chat.script = [429, 429, 429, BREAK_OFF]
    with pytest.raises(openai.InternalServerError, match="model is down") as raised:
        client.responses.create(model="gpt", input="zebra")
    last = list(client.responses.create(model="gpt", input="zebra", stream=True))[-1]
    assert (last.type, last.response.output[0].status) == ("response.failed", "incomplete")
    assert str(chat.server_port) not in f"{raised.value}{last}" and "zebra" not in world[0].log


def test_a_model_that_never_stops_makes_an_incomplete_response(client, chat, tool):
    chat.script = [SEARCH] * 6
    response = client.responses.create(model="gpt", input=QUESTION, tools=[tool])
    assert (response.status, response.incomplete_details, chat.script) == ("incomplete", None, [])


@pytest.mark.parametrize(("cause", "reason"), [("length", "max_output_tokens"), ("content_filter",) * 2])
def test_an_answer_that_was_cut_off_says_why(client, chat, cause, reason):
    chat.script = [Said("It costs", reason=cause)]
    response = client.responses.create(model="gpt", input=QUESTION)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", reason)


@pytest.mark.parametrize("stream", [True, False])
def test_reasoning_with_only_a_closing_tag_is_not_in_the_response(client, chat, tool, stream):
    chat.script = [SEARCH, f"Is it 9.00 [S1]? No.\n</think>\n\n{ANSWER}"]
    made = client.responses.create(model="gpt", input=QUESTION, tools=[tool], stream=stream)
    response = list(made)[-1].response if stream else made
    assert kinds(response) == ["file_search_call", "message"]
    assert response.output_text == "A bicycle to Holm costs 3.50. Enjoy it."
    assert len(response.output[1].content[0].annotations) == 1


def test_the_token_limit_goes_under_the_name_that_the_model_takes(client, chat):
    refusal = Refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens'.")
    chat.decide = lambda body: refusal if "max_tokens" in body else "Hello."
    for _ in range(2):
        assert client.responses.create(model="gpt", input="Hi", max_output_tokens=77).output_text == "Hello."
    assert [request.get("max_completion_tokens") for request in chat.requests] == [None, 77, 77]


def test_a_forced_function_where_tool_choice_must_be_a_string(client, chat):
    refusal = Refusal("Invalid tool_choice type: 'object'.")
    chat.decide = lambda body: refusal if isinstance(body["tool_choice"], dict) else [call("weather")]
    tools, forced = [WEATHER | {"name": "tides"}, WEATHER], {"type": "function", "name": "weather"}
    response = client.responses.create(model="gpt", input="Hi", tools=tools, tool_choice=forced)
    assert kinds(response) == ["function_call"] and chat.requests[-1]["tool_choice"] == "required"
    assert [each["function"]["name"] for each in chat.requests[-1]["tools"]] == ["weather"]


def test_a_model_without_tools_has_the_search_made_for_it_and_cannot_take_functions(
    world, client, chat, tool
):
    chat.decide = lambda body: Refusal("This model does not support tools") if "tools" in body else ANSWER
    asked = {"model": "gpt", "input": QUESTION, "temperature": 0.25, "parallel_tool_calls": False}
    response = client.responses.create(**asked, tools=[tool])
    assert kinds(response) == ["file_search_call", "message"] and "| Holm |" in str(chat.results())
    assert response.output[1].content[0].annotations[0].filename == "fares-2026.pdf"
    assert "parallel_tool_calls" not in chat.requests[-1] and world[0].events("chat endpoint refused tools")
    with pytest.raises(openai.BadRequestError, match="refused the request"):
        client.responses.create(**asked, tools=[tool, WEATHER])


@pytest.mark.parametrize("functions", [[], [WEATHER]])
def test_where_a_schema_and_tools_cannot_go_together(client, chat, tool, functions):
    refusal = Refusal("json mode cannot be combined with tool/function calling")
    fenced = '```json\n{"euros": 3.5}\n```'
    chat.decide = lambda body: refusal if {"tools", "response_format"} <= set(body) else fenced
    form = {"type": "json_schema", "name": "fare", "schema": {"type": "object", "required": ["euros"]}}
    response = client.responses.create(
        model="gpt", input=QUESTION, tools=[tool, *functions], text={"format": form}
    )
    assert (
        response.output_text == '{"euros": 3.5}'
        and '["euros"]' in chat.requests[-1]["messages"][0]["content"]
    )
    assert ("tools" in chat.requests[-1]) == bool(functions)


def test_a_functions_output_reaches_a_model_that_refuses_calls_without_its_signature(client, chat):
    refusal = Refusal("Function call is missing a thought_signature in functionCall parts.")
    chat.decide = lambda body: refusal if "tool_calls" in str(body["messages"]) else "It is clear."
    chat.script, asked = [[call("weather", place="Holm")]], {"model": "gpt", "tools": [WEATHER], "top_p": 0.5}
    first = client.responses.create(**asked, input="How is the sky?")
    output = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "clear"}
    assert re.fullmatch("[A-Za-z0-9]{9}", output["call_id"])
    second = client.responses.create(**asked, input=[output], previous_response_id=first.id)
    assert (second.output_text, chat.results()) == ("It is clear.", ["clear"]) and chat.requests[-1]["tools"]


def test_a_prompt_that_is_too_long_is_the_clients_to_mend(client, chat, tool):
    chat.decide = lambda body: Refusal("This model's maximum context length is 8192 tokens.")
    with pytest.raises(openai.BadRequestError, match="too long for the chat model") as raised:
        client.responses.create(model="gpt", input=QUESTION, tools=[tool])
    assert (raised.value.code, len(chat.requests)) == ("context_length_exceeded", 1)


def test_a_reference_stands_for_an_item_of_ones_own_and_is_erased_with_its_document(world, client, chat):
    server, store = world[0], world[0].admin.store()
    server.admin.call("POST", f"{store}/texts", {"name": "fares", "text": "A bicycle to Holm costs 3.50."})
    tools = [{"type": "file_search", "vector_store_ids": [store.rpartition("/")[2]]}]
    chat.script = [SEARCH, ANSWER, "Yes, 3.50."]
    first = client.responses.create(model="gpt", input=QUESTION, tools=tools)
    reference = {"type": "item_reference", "id": first.output[1].id}
    given = [{"role": "user", "content": QUESTION}, reference, {"role": "user", "content": "Sure?"}]
    second = client.responses.create(model="gpt", input=given)
    assert chat.requests[-1]["messages"][1] == {"role": "assistant", "content": first.output_text}
    file = server.admin.call("GET", f"{store}/files")["data"][0]["id"]
    with connect(server, server.command("keys", "create", "other", "--read", "*")["key"]) as stranger:
        for asker, item in [(stranger, reference), (client, {"id": f"{reference['id']}0"})]:
            with pytest.raises(openai.NotFoundError, match="has the item"):
                asker.responses.create(model="gpt", input=[item])
    server.admin.call("DELETE", f"{store}/files/{file}")
    kept = [client.responses.retrieve(second.id).output_text, *client.responses.input_items.list(second.id)]
    assert "costs 3.50" not in str(kept) and "Yes" not in str(kept) and "Sure?" in str(kept)


@pytest.mark.parametrize("stream", [True, False])
def test_the_model_is_stopped_when_the_client_leaves(world, chat, stream):
    chat.hung_up.clear()
    chat.script = [TRICKLE]
    headers = {"Authorization": f"Bearer {world[0].key}", "Content-Type": "application/json"}
    with closing(HTTPConnection(world[0].url.removeprefix("http://"))) as connection:
        connection.request(
            "POST", "/v1/responses", json.dumps({"input": "Go on.", "stream": stream}), headers
        )
        until(lambda: chat.requests)
    assert chat.hung_up.wait(30)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"input": [{"role": "user", "content": [{"type": "input_image", "image_url": "x"}]}]}, "input_text"),
        ({"input": []}, "no message"),
        ({"background": True}, "background"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"tool_choice": {"type": "file_search"}}, "not in tools"),
        ({"previous_response_id": "resp_1", "stream": True}, "no response"),
    ],
)
def test_what_cannot_be_done_is_refused(client, chat, fields, named):
    with pytest.raises(openai.BadRequestError, match=named):
        client.responses.create(**{"model": "gpt", "input": "Hi"} | fields)
    assert chat.requests == []


def test_rewrite_query_asks_the_chat_model(client, chat, tool):
    chat.script = [json.dumps({"queries": ["bicycle fare to Holm", "notice period"]})]
    page = client.vector_stores.search(tool["vector_store_ids"][0], query="both", rewrite_query=True)
    assert page.search_query == ["both", "bicycle fare to Holm", "notice period"]
    assert {hit.filename for hit in page.data if hit.score > 0.5} == {"fares-2026.pdf", "staff-handbook.md"}


def test_the_agents_sdk_with_its_file_search_tool(world, chat, tool):
    optional("agents", "frameworks")
    import asyncio

    from agents import Agent, FileSearchTool, OpenAIProvider, RunConfig, Runner, function_tool

    @function_tool
    def weather(place: str) -> str:
        return json.dumps({place: "clear"})

    async def run(streamed):
        provider = OpenAIProvider(
            openai_client=openai.AsyncOpenAI(base_url=f"{world[0].url}/v1", api_key=world[0].key)
        )
        config = RunConfig(model_provider=provider, tracing_disabled=True)
        agent = Agent("helper", tools=[FileSearchTool(tool["vector_store_ids"], 3, True), weather])
        if not streamed:
            return await Runner.run(agent, QUESTION, run_config=config)
        result = Runner.run_streamed(agent, QUESTION, run_config=config)
        assert len([event async for event in result.stream_events()]) > 10
        return result

    for streamed in (False, True):
        chat.script = [SEARCH, [call("weather", place="Holm")], ANSWER]
        result = asyncio.run(run(streamed))
        assert result.final_output.startswith("A bicycle to Holm costs 3.50.")
        assert {"Holm": "clear"} in chat.results() and "file_citation" in str(result.to_input_list())


@pytest.mark.slow
def test_with_no_model_it_quotes_and_a_conversation_resumes_for_its_own_key_after_a_restart(tmp_path):
    with Server(tmp_path) as server:
        tools, keys = (
            [stock(server)],
            [server.command("keys", "create", n, "--read", "*")["key"] for n in "ab"],
        )
        client = connect(server, keys[0])
        first = client.responses.create(
            model="gpt", input="What is the notice period if I resign?", tools=tools
        )
        assert first.model == "bookwheel-quotations" and "six weeks" in first.output_text
        assert first.output[1].content[0].annotations[0].filename == "staff-handbook.md"
        unkept = client.responses.create(model="gpt", input="How do I bake bread?", tools=tools, store=False)
        assert "no answer" in unkept.output_text
        with pytest.raises(openai.BadRequestError, match="need a chat model"):
            client.responses.create(
                model="gpt", input="a", tools=tools, text={"format": {"type": "json_object"}}
            )
    with Server(tmp_path) as server:
        own, other = (connect(server, key).responses for key in keys)
        further = {
            "model": "gpt",
            "input": "And on probation?",
            "tools": tools,
            "previous_response_id": first.id,
        }
        second = own.create(**further)
        assert second.output[0].queries == ["And on probation?"] and "one week" in second.output_text
        unrelated = own.create(**further | {"input": "Is it free to bring a bicycle?"})
        assert unrelated.output[0].queries == ["Is it free to bring a bicycle?"]
        items = own.input_items.list(second.id, order="asc", limit=3)
        assert [item.type for item in items] == ["message", "file_search_call", "message", "message"]
        with pytest.raises(openai.BadRequestError, match="no response") as raised:
            other.create(**further)
        assert raised.value.code == "previous_response_not_found"
        for absent in (other.retrieve, other.delete, other.input_items.list):
            with pytest.raises(openai.NotFoundError):
                absent(first.id)
        own.delete(first.id)
        for gone in (first, unkept):
            with pytest.raises(openai.NotFoundError):
                own.retrieve(gone.id)
