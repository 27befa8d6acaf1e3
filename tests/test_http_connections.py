"""Whose connections a server without a key answers, and how long any server waits for headers."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from bookwheel.api.peers import is_own_account
from servers import Server, until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="is about Linux's sockets")
needs_second_account = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("curl"),
    reason="needs root and curl on Linux, to call as another account",
)
# The server's address, and the same as the client spells it.
ADDRESSES = [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")]


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyless"), "--allow-host", "kb.example", key="") as server:
        yield server


def curl(url, *options):
    return ["curl", "-qsg", "--noproxy", "*", "-w", "\n%{http_code}", *options, url]


def as_nobody(url, *options):
    output = subprocess.check_output(curl(url, *options), user="nobody", cwd="/", text=True, timeout=60)
    body, _, status = output.rpartition("\n")
    return int(status), body


def address_of(server):
    return "127.0.0.1", urlsplit(server.url).port


@pytest.mark.parametrize("token", ["", "anything"])
def test_without_a_key_the_owner_is_answered(keyless, token):
    assert keyless.client(token).get("/v1/vector_stores").status_code == 200


@needs_second_account
def test_without_a_key_another_account_is_told_to_make_one(keyless):
    for path in ("/v1/vector_stores", "/v1/memories", "/metrics", "/mcp", "/openapi.json"):
        for options in ([], ["-H", "Authorization: Bearer anything"]):
            assert keyless.admin.get("/v1/vector_stores").status_code == 200
            status, body = as_nobody(keyless.url + path, *options)
            assert status == 401 and "bookwheel keys create" in json.loads(body)["error"]["message"]
    assert [as_nobody(keyless.url + path)[0] for path in ("/health", "/")] == [200, 200]


@needs_second_account
@pytest.mark.slow
def test_a_key_lets_another_account_in_and_the_owner_needs_one_too(tmp_path):
    with Server(tmp_path, key="") as server:
        key = server.command("keys", "create", "guest", "--admin")["key"]
        assert as_nobody(f"{server.url}/v1/vector_stores", "-H", f"Authorization: Bearer {key}")[0] == 200
        assert server.admin.get("/v1/vector_stores").status_code == 401


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "Via", "X-Real-IP"])
def test_without_a_key_the_owners_proxy_lets_nobody_in(keyless, header):
    response = keyless.admin.get("/v1/vector_stores", headers={"Host": "kb.example", header: "192.0.2.7"})
    assert response.status_code == 401 and "proxy" in response.text


@pytest.fixture(params=["sock_diag", "proc", "psutil", "psutil without root"])
def each_way_to_ask(request, monkeypatch):
    if request.param == "proc":
        monkeypatch.setattr(socket, "AF_NETLINK", 255)  # no such family, as in some sandboxes
    elif request.param != "sock_diag":
        psutil = pytest.importorskip("psutil")
        monkeypatch.setattr(sys, "platform", "darwin")

        def refuse(kind):
            raise psutil.AccessDenied

        if request.param == "psutil without root":
            monkeypatch.setattr(psutil, "net_connections", refuse)


@contextmanager
def listening(host):
    try:
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        pytest.skip("needs IPv6")
    with listener:
        listener.settimeout(60)
        yield listener, listener.getsockname()[:2]


@on_linux
@pytest.mark.parametrize(("host", "spelled"), ADDRESSES)
def test_a_socket_is_the_owners_only_while_it_is_open(each_way_to_ask, host, spelled):
    """Linux shows a closed one as root's."""
    with listening("::1" if ":" in spelled else host), listening(host) as (listener, server):
        client = socket.create_connection((spelled, server[1]))
        accepted, peer = listener.accept()
        with client:
            assert is_own_account(peer[:2], server)
        assert not is_own_account(peer[:2], server)
        accepted.close()
        assert not is_own_account(peer[:2], server)


@on_linux
def test_a_listener_on_the_clients_port_is_not_the_client(each_way_to_ask):
    with listening("127.0.0.1") as (_, server), listening("127.0.0.1") as (_, other):
        assert not is_own_account(other, server)


@needs_second_account
@pytest.mark.parametrize(("host", "spelled"), ADDRESSES)
def test_another_accounts_socket_is_never_the_owners(each_way_to_ask, host, spelled):
    with listening("::1" if ":" in spelled else host), listening(host) as (listener, server):
        url = f"http://{f'[{spelled}]' if ':' in spelled else spelled}:{server[1]}"
        with subprocess.Popen(curl(url), user="nobody", cwd="/") as client:
            accepted, peer = listener.accept()
            while_open = is_own_account(peer[:2], server)
            client.kill()
        with accepted:
            assert not while_open and not is_own_account(peer[:2], server)


def is_let_go(line, trickle):
    """Sends `trickle` each second, for well over the time allowed."""
    with suppress(ConnectionError):
        for _ in range(60):
            line.sendall(trickle)
            if select.select([line], [], [], 1)[0] and not line.recv(4096):
                break
        else:
            return False
    return True


@pytest.mark.slow
def test_slow_headers_are_let_go_and_a_slow_answer_is_not(tmp_path, endpoint):
    begun = b"GET /health HTTP/1.1\r\nHost: localhost\r\nX-Slow: "
    refused = b"POST /v1/search HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n"
    with Server(tmp_path, **endpoint.settings) as server, ExitStack() as stack:
        store, released = server.admin.store(), threading.Event()
        server.admin.index(store, "a.txt", "Herons nest by the weir.")
        threads = stack.enter_context(ThreadPoolExecutor(10))
        stack.callback(released.set)

        def connect(is_used, sent=b""):
            connection = HTTPConnection(*address_of(server), timeout=60)
            stack.callback(connection.close)
            connection.connect()
            if is_used:
                connection.request("GET", "/health")
                connection.getresponse().read()
            connection.sock.sendall(sent)
            return connection

        endpoint.decide = lambda texts: released.wait(90) and 200
        slow_answer = threads.submit(server.admin.search, store, "Where do herons nest?")
        until(lambda: endpoint.times_seen("Where do herons"))
        idle = connect(is_used=True)
        stalled = [
            threads.submit(is_let_go, connect(is_used, sent).sock, trickle)
            for is_used, sent, trickle in (
                (False, b"", b""),
                (False, begun, b""),
                (False, begun, b"x"),
                (True, begun, b""),
                (True, begun, b"x"),
                (True, b"", b"\r\n"),
                (False, refused, b"x"),
            )
        ]
        assert [each.result() for each in stalled] == [True] * len(stalled)
        released.set()
        assert slow_answer.result()
        idle.request("GET", "/health")
        assert idle.getresponse().status == 200
