import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bookwheel import InputError, Library, ModelError, RemoteEmbedder
from helpers import WordEmbedder, names, notes


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        step = self.server.script.pop(0) if self.server.script else 200
        if step == "hang":
            self.server.finished.wait()
            return
        rows = [
            {"index": n, "embedding": list(WordEmbedder().embed_query(t))}
            for n, t in enumerate(body["input"])
        ]
        replies = {200: {"data": rows[::-1]}, "short": {"data": rows[1:]}}
        self.send_response(200 if step in replies else step)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(
            json.dumps(replies.get(step, {"error": f"no: {self.headers['Authorization']}"})).encode()
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests, server.script, server.finished = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.finished.set()
        server.shutdown()


def test_a_store_works_through_the_environment_and_keeps_no_key(server, monkeypatch, home):
    with monkeypatch.context() as remote:
        remote.setenv("BOOKWHEEL_EMBEDDER_URL", server.url)
        remote.setenv("BOOKWHEEL_EMBEDDER", "their-model")
        remote.setenv("BOOKWHEEL_EMBEDDER_KEY", "sk-secret")
        with Library() as library:
            library.store().add(notes("red kettle", "green ladder", "blue door"))
            assert names(library.store().search("green ladder", mode="vector", rerank=False))[0] == "1"
    assert {(path, key, body["model"]) for path, key, body in server.requests} == {
        ("/v1/embeddings", "Bearer sk-secret", "their-model")
    }
    assert b"sk-secret" not in (home / "catalogue.db").read_bytes()
    with Library() as library, pytest.raises(ModelError, match="their-model, but that is a remote"):
        library.store().search("door")


def test_texts_go_in_batches_and_come_back_in_order(server):
    texts = [f"word{n}" for n in range(7)]
    vectors = RemoteEmbedder(server.url, "m", batch_size=3).embed_documents(texts)
    assert vectors == [list(WordEmbedder().embed_query(text)) for text in texts]
    assert [len(body["input"]) for _, _, body in server.requests] == [3, 3, 1]


def test_passing_faults_are_retried(server):
    server.script = [429, 503, "hang"]
    assert len(RemoteEmbedder(server.url, "m", timeout=1).embed_query("text")) == 64
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("script", "message"),
    [([500] * 3, "status 500"), ([401], "status 401"), (["short"], "one embedding for each")],
)
def test_lasting_faults_are_explained_without_the_key(server, script, message):
    server.script = list(script)
    with pytest.raises(ModelError, match=message) as caught:
        RemoteEmbedder(server.url, "m", api_key="sk-secret", retries=2).embed_documents(["a", "b"])
    assert len(server.requests) == len(script)
    assert "sk-secret" not in str(caught.value)


def test_a_url_needs_its_scheme():
    with pytest.raises(InputError, match="http://"):
        RemoteEmbedder("localhost:8080/v1", "m")
