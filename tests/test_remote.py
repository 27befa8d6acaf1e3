import json
import shutil
import socket
import ssl
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from bookwheel import InputError, Library, ModelError, RemoteEmbedder
from bookwheel.models.interfaces import estimate_tokens
from helpers import WordEmbedder, names, notes
from servers import Endpoint


class _Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.path, self.server.headers = self.path, self.headers
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.reply).encode())


@pytest.fixture
def answering(endpoint):
    """It gives its `reply` to anything, and keeps the last request's `path` and `headers`."""
    endpoint.RequestHandlerClass = _Answering
    return endpoint


def test_a_store_works_through_the_environment_and_keeps_no_key(endpoint, monkeypatch, home):
    with monkeypatch.context() as remote:
        remote.setenv("BOOKWHEEL_EMBEDDER_URL", endpoint.url)
        remote.setenv("BOOKWHEEL_EMBEDDER", "their-model")
        remote.setenv("BOOKWHEEL_EMBEDDER_KEY", "sk-secret")
        with Library() as library:
            library.store().add(notes("red kettle", "green ladder", "blue door"))
            assert names(library.store().search("green ladder", mode="vector", rerank=False))[0] == "1"
    assert {(path, key, body["model"]) for path, key, body in endpoint.requests} == {
        ("/v1/embeddings", "Bearer sk-secret", "their-model")
    }
    assert b"sk-secret" not in (home / "catalogue.db").read_bytes()
    with Library() as library, pytest.raises(ModelError, match="their-model, but that is a remote"):
        library.store().search("door")


def test_texts_go_in_batches_and_come_back_in_order(endpoint):
    texts = [f"word{n}" for n in range(7)]
    vectors = RemoteEmbedder(endpoint.url, "m", batch_size=3).embed_documents(texts)
    assert vectors == [list(WordEmbedder().embed_query(text)) for text in texts]
    assert [len(body["input"]) for _, _, body in endpoint.requests] == [3, 3, 1]


def test_prefixes_batch_and_length_are_settings_and_a_store_keeps_its_prefixes(endpoint, monkeypatch):
    given = {"query_prefix": "query: ", "document_prefix": "passage: ", "batch": "5", "tokens": "40"}
    for name, value in (endpoint.settings | {f"embedder_{n}": v for n, v in given.items()}).items():
        monkeypatch.setenv(f"BOOKWHEEL_{name.upper()}", value)
    with Library() as library:
        library.store().add(notes(*(f"kettle {n} " * 30 for n in range(12))))
        library.store().search("kettle", rerank=False)
    *_, documents, query = (body for _, _, body in endpoint.requests)
    sent = [body["input"] for _, _, body in endpoint.requests]
    assert query["input"] == ["query: kettle"] and query["model"] == "words"
    assert all(text.startswith("passage: ") for text in documents["input"]) and max(map(len, sent)) == 5
    assert max(estimate_tokens(text) for batch in sent for text in batch) <= 40
    monkeypatch.setenv("BOOKWHEEL_EMBEDDER_QUERY_PREFIX", "question: ")
    with Library() as library:
        with pytest.raises(ModelError, match="indexed with words with the prefixes 'query: '"):
            library.store().search("kettle", rerank=False)
        assert library.store().reindex() and library.store().search("kettle", rerank=False)


def test_no_more_than_32_texts_go_at_once(endpoint):
    endpoint.decide = lambda texts: 422 if len(texts) > 32 else 200
    assert len(RemoteEmbedder(endpoint.url, "m").embed_documents(["text"] * 70)) == 70


@pytest.mark.parametrize(
    "rows",
    [
        [{"embedding": [1]}, {"embedding": [2], "index": 1}],
        [{"embedding": [2], "index": 1}, {"embedding": [1]}],
        [{"embedding": [1]}, {"embedding": [2]}],
    ],
)
def test_an_endpoint_may_leave_out_indexes(answering, rows):
    answering.reply = {"data": rows}
    assert RemoteEmbedder(answering.url, "m").embed_documents(["a", "b"]) == [[1], [2]]


@pytest.mark.parametrize("route", ["", "/", "/embeddings"])
def test_a_url_keeps_its_query(answering, route):
    answering.reply = {"data": [{"embedding": [1]}]}
    RemoteEmbedder(f"{answering.url}{route}?api-version=2024-10-21", "m", api_key="k").embed_query("a")
    assert (answering.path, answering.headers["api-key"]) == ("/v1/embeddings?api-version=2024-10-21", "k")


def test_passing_faults_are_retried(endpoint):
    endpoint.script = [429, 503, "hang"]
    assert len(RemoteEmbedder(endpoint.url, "m", timeout=1).embed_query("text")) == 64
    assert len(endpoint.requests) == 4


@pytest.mark.parametrize(
    ("script", "message"),
    [([500] * 3, "status 500"), ([401], "status 401"), (["short"], "one embedding for each")],
)
def test_lasting_faults_are_explained_without_the_key(endpoint, script, message):
    endpoint.script = list(script)
    with pytest.raises(ModelError, match=message) as caught:
        RemoteEmbedder(endpoint.url, "m", api_key="sk-secret", retries=2).embed_documents(["a", "b"])
    assert len(endpoint.requests) == len(script)
    assert "sk-secret" not in str(caught.value)


def test_the_wait_that_a_server_asks_for_is_kept(endpoint, monkeypatch):
    waits = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=waits.append))
    endpoint.script = [429, 503]
    RemoteEmbedder(endpoint.url, "m").embed_query("text")
    assert waits == [0, 0]


def test_a_url_needs_its_scheme():
    with pytest.raises(InputError, match="http://"):
        RemoteEmbedder("localhost:8080/v1", "m")


@pytest.fixture
def proxy(monkeypatch):
    for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with Endpoint() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        yield proxy


@pytest.mark.parametrize(
    "host",
    [
        "localhost",
        "LocalHost.",
        "llm.localhost",
        "127.0.0.1",
        "127.8.9.1",
        "127.1",
        "2130706433",
        "0.0.0.0",
        "[::1]",
        "[::]",
        "[::ffff:127.0.0.1]",
        "me:secret@localhost",
    ],
)
def test_text_for_this_machine_never_goes_to_a_proxy(endpoint, proxy, monkeypatch, host):
    resolve = socket.getaddrinfo  # not every system knows each spelling
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more))
    RemoteEmbedder(endpoint.url.replace("127.0.0.1", host), "m", retries=0).embed_query("private")
    assert (len(endpoint.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize("host", ["models.example", "localhost.example", "127.0.0.1.example"])
def test_another_machine_is_reached_through_the_proxy(proxy, host):
    RemoteEmbedder(f"http://{host}/v1", "m", retries=0).embed_query("text")
    assert [path for path, _, _ in proxy.requests] == [f"http://{host}/v1/embeddings"]


def test_a_socks_proxy_matters_only_for_another_machine(endpoint, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_port}")
    monkeypatch.setitem(sys.modules, "socksio", None)
    assert RemoteEmbedder(endpoint.url, "m").embed_query("text")
    with pytest.raises(InputError, match="pip install socksio"):
        RemoteEmbedder("http://models.example/v1", "m")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_a_local_endpoint_is_trusted_by_the_environments_certificates(proxy, tmp_path, monkeypatch):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
    subprocess.run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.removesuffix("/v1"))
    with Endpoint() as local:
        local.socket = context.wrap_socket(local.socket, server_side=True)
        url = local.url.replace("http:", "https:")
        with pytest.raises(ModelError, match="CERTIFICATE_VERIFY_FAILED"):
            RemoteEmbedder(url, "m", retries=0).embed_query("text")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert RemoteEmbedder(url, "m", retries=0).embed_query("text")
