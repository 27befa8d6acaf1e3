"""The programs in examples/ run, against a real server or a scripted model."""

import re
import runpy

import pytest

from chat_server import call
from helpers import ROOT, optional

ANSWER = "six weeks of written notice"


def run(name, url, key, monkeypatch, capsys):
    for variable, value in {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": key, "MODEL": "scripted"}.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.chdir(ROOT)
    runpy.run_path(str(ROOT / "examples" / name))
    return capsys.readouterr().out


def search_and_repeat(body):
    """A model that knows nothing but what the tool gives it."""
    if not (found := re.search(r"must give ([\w ]+)", str(body["messages"]))):
        return [call("file_search", query="notice when resigning")]
    must_call = "final_answer" in str(body["tools"])
    return [call("final_answer", answer=found[1])] if must_call else found[1]


def test_the_hosted_style_program(server, monkeypatch, capsys):
    assert ANSWER in run("hosted_style.py", f"{server.url}/v1", server.key, monkeypatch, capsys)


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("own_loop.py", "openai"),
        ("with_agents_sdk.py", "agents"),
        ("with_langchain.py", "langchain_openai"),
        ("with_smolagents.py", "smolagents"),
    ],
)
def test_an_agent_finds_the_answer(name, needs, chat, monkeypatch, capsys):
    optional(needs, "frameworks")
    chat.decide = search_and_repeat
    assert ANSWER in run(name, chat.url, "none", monkeypatch, capsys)
    offered = {tool["function"]["name"]: tool["function"] for tool in chat.requests[0]["tools"]}
    assert {"file_search", "read_document", "list_sources", "remember", "recall", "forget"} <= set(offered)
    assert '"handbook"' in offered["file_search"]["description"] and "year>=2025" in str(
        offered["file_search"]
    )
