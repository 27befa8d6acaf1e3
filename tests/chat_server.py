"""A scripted stand-in for an OpenAI-compatible chat endpoint, on loopback."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, BABBLE, TRICKLE, BREAK_OFF = (object() for _ in range(4))


def call(name, arguments=None, **named):
    return {"name": name, "arguments": json.dumps(named) if arguments is None else arguments}


@dataclass
class Refusal:
    message: str
    status: int = 400


@dataclass
class Said:
    """A text or a list of calls, with more `fields` in its message, or another reason to finish."""

    content: str | list
    fields: dict = field(default_factory=dict)
    reason: str | None = None


class ChatServer(ThreadingHTTPServer):
    """`script`, then `decide(body)`, give each reply: a text, calls, a Said, a status or a way to fail."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Completions)
        self.requests, self.script, self.finished = [], [], threading.Event()
        self.decide = lambda body: 400
        self.can_stream, self.hung_up = True, threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.settings = {"chat_url": self.url, "chat": "scripted"}
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *error):
        self.finished.set()
        self.shutdown()
        self.server_close()

    def results(self, request=-1):
        """Those of the tools, as the model got them: in a user's message, or in their own."""
        found = []
        for message in self.requests[request]["messages"]:
            if message["role"] == "tool":
                found.append(json.loads(message["content"].split("\n")[0]))
            elif message["role"] == "user":
                blocks = re.findall("<results>\n(.*?)\n</results>", message["content"], re.DOTALL)
                found += [json.loads(line)["result"] for block in blocks for line in block.splitlines()]
        return found


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        step = self.server.script.pop(0) if self.server.script else self.server.decide(body)
        step = step if self.path == "/v1/chat/completions" and _is_well_formed(body["messages"]) else 400
        if step is HANG:
            self.server.finished.wait()
            return
        step = Refusal(f"status {step}", step) if isinstance(step, int) else step
        said = step if isinstance(step, Said) else Said(step)
        with suppress(ConnectionError):
            if isinstance(step, Refusal):
                self._begin(step.status, "application/json")
                self.wfile.write(json.dumps({"error": {"message": step.message}}).encode())
            elif body.get("stream") and self.server.can_stream:
                self._stream(said.content, said.fields, said.reason)
            else:
                self._begin(200, "application/json")
                self.wfile.write(json.dumps(_whole(said.content, said.fields, said.reason)).encode())
            return
        self.server.hung_up.set()

    def _begin(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Retry-After", "0")
        self.end_headers()

    def _stream(self, step, fields, reason):
        self._begin(200, "text/event-stream")
        while step in (BABBLE, TRICKLE) and not self.server.finished.wait(0.02 * (step is TRICKLE)):
            self._send({"content": "and so on " * (100 if step is BABBLE else 1)})
        if step is BREAK_OFF:
            self._send({"content": "The answer is"})
            return
        for name, text in fields.items():
            for piece in _pieces(text):
                self._send({name: piece})
        for piece in _pieces(step) if isinstance(step, str) else ():
            self._send({"content": piece})
        for index, each in enumerate(step if isinstance(step, list) else ()):
            first = {"index": index, "id": "same", "type": "function", "function": {"name": each["name"]}}
            self._send({"tool_calls": [first | each.get("fields", {})]})
            for piece in _pieces(each["arguments"]):
                self._send({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        self._send({}, reason or ("tool_calls" if isinstance(step, list) else "stop"))
        self.wfile.write(f"data: {json.dumps({'choices': [], 'usage': _USAGE})}\n\ndata: [DONE]\n\n".encode())

    def _send(self, delta, reason=None):
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        self.wfile.write(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode())

    def log_message(self, *arguments):
        pass


_USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


def _pieces(text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


def _whole(step, fields, reason):
    message = {"role": "assistant", "content": step if isinstance(step, str) else None, **fields}
    for n, each in enumerate(step if isinstance(step, list) else ()):
        function = {"name": each["name"], "arguments": each["arguments"]}
        whole = {"id": f"call_{n}", "type": "function", "function": function, **each.get("fields", {})}
        message.setdefault("tool_calls", []).append(whole)
    choice = {"index": 0, "message": message, "finish_reason": reason or "stop"}
    return {"id": "1", "object": "chat.completion", "created": 0, "model": "scripted"} | {
        "choices": [choice],
        "usage": _USAGE,
    }


def _is_well_formed(messages):
    """As real endpoints insist: calls have JSON arguments, and each is followed by its result."""
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            if waiting[:1] != [message["tool_call_id"]]:
                return False
            waiting.pop(0)
        elif waiting:
            return False
        for each in message.get("tool_calls") or ():
            json.loads(each["function"]["arguments"])
            waiting.append(each["id"])
    return not waiting
