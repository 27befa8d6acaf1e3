"""MCP, with the SDK's own client on both transports."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import httpx2
import pytest
import yaml
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from PIL import Image

from bookwheel import Library
from helpers import ROOT, notes, write

READING = ["file_search", "grep", "read_document", "outline", "list_sources", "recall"]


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


def test_the_handshake_needs_no_model_and_an_empty_library_says_where_it_is(tmp_path, home):
    options = ("--read-only", "--tool", "remember", "--tool", "file_search")
    tools, refused, found = session(
        over_stdio(*options, BOOKWHEEL_EMBEDDER=str(tmp_path / "no-model")),
        ("remember", {"text": "A fact."}),
        ("file_search", {"query": "herons"}),
    )
    assert (
        list(tools) == ["file_search"]
        and refused.is_error
        and "no tool 'remember'" in refused.content[0].text
    )
    note = found.structured_content["note"]
    assert "BOOKWHEEL_HOME" in note and ("PostgreSQL" if "://" in str(home) else str(home)) in note


@pytest.mark.slow
def test_the_manuals_three_jobs(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/mcp-jobs.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert Image.open("page.png").height > 1000


@pytest.mark.slow
def test_a_folder_is_followed_and_is_all_that_the_tools_see(home, tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("work") / "a.md", "Herons nest here.").parent
    with Library(home) as library:
        library.store().add(notes("Herons nest elsewhere."))

    async def totals():
        async with over_stdio(str(folder)) as client:
            first = last = (await client.call_tool("grep", {"pattern": "nest"})).structured_content["total"]
            write(folder / "b.md", "Otters nest too.")
            deadline = time.monotonic() + 60
            while last == first and time.monotonic() < deadline:
                await asyncio.sleep(0.5)
                last = (await client.call_tool("grep", {"pattern": "nest"})).structured_content["total"]
            return first, last

    assert asyncio.run(totals()) == (1, 2)


@pytest.mark.slow
def test_a_folder_that_cannot_be_ingested_is_told_of_after_the_handshake(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("work") / "a.md", "Herons nest here.").parent
    client = over_stdio(str(folder), BOOKWHEEL_EMBEDDER=str(folder / "no-model"))
    tools, found = session(client, ("grep", {"pattern": "nest"}))
    assert "view_page" in tools and found.is_error and "no-model" in found.structured_content["note"]


@pytest.mark.parametrize("command", [["mcp"], ["ask", "Why?"]])
def test_a_repeated_namespace_option_is_refused(command):
    arguments = [sys.executable, "-m", "bookwheel", *command, "--namespace", "user/ines", "-n", "team"]
    result = subprocess.run(arguments, input="", capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and "more than once" in result.stderr


def test_an_entry_has_the_folders_full_path(tmp_path):
    (tmp_path / "notes").mkdir()
    command = [
        sys.executable,
        "-m",
        "bookwheel",
        "mcp",
        "--store",
        "notes",
        "--entry",
        "--read-only",
        "notes/",
    ]
    entry = json.loads(subprocess.check_output(command, cwd=tmp_path))["mcpServers"]["bookwheel"]
    assert entry["args"][-4:] == ["--store", "notes", "--read-only", str(tmp_path / "notes")]


def test_the_skill_is_shipped():
    page = subprocess.check_output([sys.executable, "-m", "bookwheel", "mcp", "--skill"], text=True)
    assert yaml.safe_load(page.split("---")[1])["name"] == "bookwheel"
    assert all(f"`{name}`" in page for name in (*READING, "query_table", "view_page", "remember", "forget"))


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


def test_over_http_a_subset_is_offered_and_no_path_is_told(server):
    server.admin.store(name="bare")
    client = over_http(server, server.key, "?store=bare&tool=file_search&tool=view_page")
    tools, found = session(client, ("file_search", {"query": "herons"}))
    assert list(tools) == ["file_search", "view_page"]
    assert found.structured_content["note"].startswith("Nothing") and os.sep not in found.content[0].text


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
        (server.key, "?tool=search", {}, 400),
        (server.key, "?store=Lima&store=Lima&namespace=team", {}, 200),
    ):
        assert (
            server.client(key).post(f"/mcp{query}", json=ping, headers=accept | headers).status_code == status
        )
