"""The programs in examples/ run, against a real server or a scripted model."""

import json
import re
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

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


def test_a_session_gives_the_model_its_tool_calls_back_in_a_later_run(chat, monkeypatch, capsys):
    optional("agents", "frameworks")
    chat.script = [[call("remember", text="Dana lives in Berlin.")], "Noted.", "In Berlin."]
    chat.decide = lambda body: "I know."
    for printed in ("Noted.\nIn Berlin.\n", "I know.\nI know.\n"):
        assert run("session_for_agents_sdk.py", chat.url, "none", monkeypatch, capsys) == printed
    before, after = chat.requests[2]["messages"], chat.requests[3]["messages"]
    assert [message["role"] for message in before] == ["user", "assistant", "tool", "assistant", "user"]
    assert after[:5] == before and after[5]["content"] == "In Berlin."


def test_a_graph_searches_its_store(monkeypatch, capsys):
    optional("langgraph", "frameworks")
    assert run("store_for_langgraph.py", "", "none", monkeypatch, capsys) == "Dana is a vegetarian.\n"


class Claude(BaseHTTPRequestHandler):
    """It tries a file that is missing, then writes one."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        file = {"path": "/memories/user.md"}
        steps = [{"command": "view", **file}, {"command": "create", "file_text": "Lives in Berlin.", **file}]
        calls = [{"type": "tool_use", "id": "t", "name": "memory", "input": step} for step in steps]
        content = calls[len(self.server.requests) - 1 :][:1]
        reply = {"id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": content}
        reply |= {"stop_reason": "tool_use" if content else "end_turn"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply | {"usage": {"input_tokens": 1, "output_tokens": 1}}).encode())


def test_claude_keeps_a_file_that_recall_finds(monkeypatch, capsys, request):
    optional("anthropic", "frameworks")
    with HTTPServer(("127.0.0.1", 0), Claude) as claude:
        claude.requests = []
        threading.Thread(target=claude.serve_forever, args=[0.01]).start()
        request.addfinalizer(claude.shutdown)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{claude.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
        assert "Lives in Berlin." in run("memory_tool_for_anthropic.py", "", "none", monkeypatch, capsys)
    assert claude.requests[0]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    (result,) = claude.requests[1]["messages"][-1]["content"]
    assert result["is_error"] and "does not exist" in str(result["content"])
