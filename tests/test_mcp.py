"""MCP, with the SDK's own client on both transports."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
import yaml
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from bookwheel import Library
from helpers import notes

READING = ["file_search", "read_document", "list_sources", "recall"]


def over_stdio(*arguments, **settings):
    command = ["-m", "bookwheel", "mcp", *arguments]
    return Client(StdioServerParameters(command=sys.executable, args=command, env=os.environ | settings))


@asynccontextmanager
async def over_http(server, key, query="", mode="auto"):
    async with httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60
    ) as http:
        transport = streamable_http_client(f"{server.url}/mcp{query}", http_client=http)
        async with Client(transport, mode=mode) as client:
            yield client


def session(client, *calls):
    """The tools by name, and each call's result."""

    async def run():
        async with client as connected:
            tools = {tool.name: tool for tool in (await connected.list_tools()).tools}
            return tools, *[await connected.call_tool(name, arguments) for name, arguments in calls]

    return asyncio.run(run())


def test_over_stdio_it_searches_every_store_and_remembers(home):
    with Library(home) as library:
        library.store("birds").add(notes(herons="Herons nest by the weir."))
        library.store("mammals").add(notes(otters="Otters nest in holts by the river."))
    tools, found, kept, recalled, listed, read, wrong = session(
        over_stdio("--namespace", "ines"),
        ("file_search", {"query": "Where do herons and otters nest?"}),
        ("remember", {"text": "Ines saw a heron at the weir.", "at": "2026-03-14"}),
        ("recall", {"query": "Who saw a heron?"}),
        ("list_sources", {}),
        ("read_document", {"document": "otters"}),
        ("file_search", {}),
    )
    assert {passage["source"] for passage in found.structured_content["passages"]} == {"herons", "otters"}
    assert json.loads(found.content[0].text) == found.structured_content
    assert recalled.structured_content["memories"][0]["date"] == "2026-03-14"
    assert not any(result.is_error for result in (found, kept, listed, read))
    assert wrong.is_error and "query" in wrong.content[0].text
    assert [name for name, tool in tools.items() if tool.annotations.read_only_hint] == READING
    assert [name for name, tool in tools.items() if tool.annotations.destructive_hint] == ["forget"]
    assert tools["file_search"].input_schema["required"] == ["query"] and tools["recall"].output_schema


def test_the_handshake_needs_no_model_and_read_only_cannot_write(tmp_path):
    client = over_stdio("--read-only", BOOKWHEEL_EMBEDDER=str(tmp_path / "no-model"))
    tools, refused = session(client, ("remember", {"text": "A fact."}))
    assert list(tools) == READING and refused.is_error and "no tool 'remember'" in refused.content[0].text


@pytest.mark.parametrize("command", [["mcp"], ["ask", "Why?"]])
def test_a_repeated_namespace_option_is_refused(command):
    arguments = [sys.executable, "-m", "bookwheel", *command, "--namespace", "user/ines", "-n", "team"]
    result = subprocess.run(arguments, input="", capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and "more than once" in result.stderr


def test_the_skill_is_shipped():
    page = subprocess.check_output([sys.executable, "-m", "bookwheel", "mcp", "--skill"], text=True)
    assert yaml.safe_load(page.split("---")[1])["name"] == "bookwheel"
    assert all(f"`{name}`" in page for name in (*READING, "remember", "forget"))


@pytest.fixture(scope="module")
def keys(server):
    for city in ("Oslo", "Lima"):
        fact = {"text": f"Project Wren is based in {city}."}
        server.admin.call("POST", f"{server.admin.store(name=city)}/texts", {"name": "wren", **fact})
        server.admin.call("POST", "/memories", {"namespace": city, **fact})
    scopes = {need: ("--read", "Oslo", f"--{need}-memory", "Oslo") for need in ("read", "write")}
    return {need: server.command("keys", "create", need, *scope)["key"] for need, scope in scopes.items()}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_http_a_key_has_its_scopes(server, keys, mode):
    asked = {"query": "Where is Project Wren based?"}
    calls = [
        ("file_search", asked),
        ("recall", asked),
        ("list_sources", {}),
        ("remember", {"text": "Wren sings."}),
    ]
    for need in ("read", "write"):
        tools, *results, written = session(over_http(server, keys[need], mode=mode), *calls)
        assert all("Oslo" in result.content[0].text for result in results)
        assert "Lima" not in str([tools, results]) and written.is_error == (need == "read")


def test_the_url_narrows_what_a_key_allows(server, keys):
    client = over_http(server, server.key, "?store=Lima&namespace=Lima&read_only=true")
    tools, *results = session(
        client, *((name, {"query": "Project Wren"}) for name in ("file_search", "recall"))
    )
    assert list(tools) == READING and "Oslo" not in str([tools, results])
    assert all("Lima" in result.content[0].text for result in results)


def test_over_http_the_gate_holds(server, keys):
    ping, accept = (
        {"jsonrpc": "2.0", "id": 1, "method": "ping"},
        {"Accept": "application/json, text/event-stream"},
    )
    for key, query, headers, status in (
        (keys["read"], "", {}, 200),
        ("wrong", "", {}, 401),
        (keys["read"], "", {"Origin": "https://page.example"}, 403),
        (keys["read"], "?store=Lima", {}, 404),
        (keys["read"], "?namespace=Lima", {}, 404),
        (keys["write"], "?readonly=true", {}, 400),
        (server.key, "?namespace=user/ines&namespace=team", {}, 400),
        (server.key, "/?namespace=team&name%73pace=team", {}, 400),
        (server.key, "?read_only=true&read_only=false", {}, 400),
        (server.key, "?memory=false&memory=true", {}, 400),
        (server.key, "?budget=1000&budget=2000", {}, 400),
        (server.key, "?store=Lima&store=Lima&namespace=team", {}, 200),
    ):
        assert (
            server.client(key).post(f"/mcp{query}", json=ping, headers=accept | headers).status_code == status
        )
