"""Limits, bad requests, logs, metrics, traces and the OpenAPI document."""

import json
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from browsers import chromium, tab
from helpers import optional
from servers import Server, until

JSON = {"Content-Type": "application/json"}


def nested(depth):
    return '{"type": "and", "filters": [' * depth + "]}" * depth


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ("{", 400, "not valid JSON"),
        ("[]", 400, "JSON object"),
        (b"\xff\xfe\xfd", 400, "body"),
        ('{"query": "a", "filter": {}}', 400, "filter: There is no such parameter"),
        ('{"query": "a", "filters": {"year": 2026}}', 400, "filters: A filter has either"),
        ('{"query": "a", "filters": {"type": "gt", "key": "n", "value": NaN}}', 400, "finite"),
        ('{"query": "a", "\\ud800": 1}', 400, "error"),
        (f'{{"query": "a", "filters": {nested(17)}}}', 400, "16 deep"),
        (f'{{"query": "a", "filters": {nested(50_000)}}}', 400, "body"),
        (json.dumps({"query": "a" * 16_001}), 400, "16,000"),
        (json.dumps({"query": ["a"] * 33}), 400, "32"),
        (json.dumps({"query": "a" * 2**23}), 413, "8 MB"),
        ('{"query": "\\ud800 \\u0000"}', 200, "search_query"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_search_names_its_cause(server, body, status, named):
    response = server.admin.post("/v1/search", content=body, headers=JSON)
    assert response.status_code == status and named in response.text


def test_unknown_routes_and_cursors_get_the_error_body(server):
    for method, path, status in (
        ("GET", "/v1/models", 404),
        ("PUT", "/v1/files", 405),
        ("GET", "/v1/files?after=x", 400),
    ):
        response = server.admin.request(method, path)
        assert (response.status_code, response.json()["error"]["type"]) == (status, "invalid_request_error")


def test_a_huge_upload_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=20) as line:
        head = f"Host: localhost\r\nAuthorization: Bearer {server.key}\r\nContent-Length: {2**40}"
        line.sendall(f"POST /v1/files HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert line.recv(12) == b"HTTP/1.1 413"


def test_endless_headers_are_refused(server):
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=20) as line:
        line.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nX-Long: " + b"x" * 65_536)
        assert line.recv(12) == b"HTTP/1.1 400"


def test_limits_on_uploads_the_queue_and_searches(tmp_path, endpoint):
    with Server(tmp_path, upload_megabytes=1, queue_length=2, threads=1, **endpoint.settings) as server:
        api, store = server.admin, server.admin.store()
        api.upload("fits.txt", b"x" * 2**20)
        form = {"files": {"file": ("big.txt", b"x" * (2**20 + 1))}, "data": {"purpose": "assistants"}}
        assert api.post("/v1/files", **form).status_code == 413
        undeclared = api.post("/v1/search", content=(b" " * 2**20 for _ in range(9)), headers=JSON)
        assert undeclared.status_code == 413

        released = threading.Event()
        endpoint.decide = lambda texts: released.wait(60) and 200
        files = [api.upload(f"{n}.txt", "Text.") for n in range(3)]
        assert api.post("/v1/vector_stores", json={"file_ids": files}).status_code == 400
        api.call("POST", f"{store}/file_batches", {"file_ids": files[:2]})
        full = api.post(f"/v1{store}/files", json={"file_id": files[2]})
        assert (full.status_code, full.headers["retry-after"]) == (429, "5")
        assert [s["file_counts"]["total"] for s in api.call("GET", "/vector_stores")["data"]] == [2]

        with ThreadPoolExecutor(69) as pool:  # four run, and 64 wait
            calls = [pool.submit(api.post, f"/v1{store}/search", json={"query": "text"}) for _ in range(69)]
            refused = next(as_completed(calls)).result()
            assert api.get("/health").status_code == api.get("/v1/files").status_code == 200
            released.set()
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert sum(call.result().status_code == 200 for call in calls) == 68


def test_each_key_has_its_own_rate(tmp_path):
    with Server(tmp_path, requests_per_second=1) as server:
        other = server.scoped("--read", "*")
        refused = until(lambda: (response := server.admin.get("/v1/files")).status_code == 429 and response)
        assert refused.headers["retry-after"] == "1" and other.get("/v1/files").status_code == 200


def test_logs_and_metrics_count_requests_and_hold_no_text(server):
    api, store = server.admin, server.admin.store(name="zebra")
    api.index(store, "zebra.txt", "A zebra crossing.")
    api.index(store, "zebra.json", '{"zebra": ' * 500)
    api.get("/zebra")
    api.post("/v1/files", content="zebra", headers={"Content-Type": "multipart/form-data; boundary=b"})
    reply = api.post(
        "/v1/vector_stores/zebra/search", json={"query": "zebra"}, headers={"X-Request-Id": "job-7"}
    )
    (line,) = until(lambda: [event for event in server.events("request") if event["request_id"] == "job-7"])
    assert (reply.headers["x-request-id"], line["status"], line["key"]) == ("job-7", 200, "admin")
    metrics = api.get("/metrics").text
    assert (
        'requests_total{method="POST",route="/v1/vector_stores/{store}/search",status="200"} 1.0' in metrics
    )
    assert "bookwheel_jobs 0.0" in metrics and "bookwheel_worker_up 1.0" in metrics
    assert not re.search(f"zebra|{server.key}", server.log + metrics)


def test_each_stage_of_a_search_is_a_span_of_its_request(tmp_path):
    optional("opentelemetry.exporter.otlp.proto.http", "tracing")
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    spans, trace = [], "5b" * 16

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            export = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["Content-Length"]))
            )
            spans.extend(
                s for resource in export.resource_spans for scope in resource.scope_spans for s in scope.spans
            )
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=[0.01], daemon=True).start()
        with Server(
            tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{collector.server_port}"
        ) as server:
            store = server.admin.store()
            server.admin.call("POST", f"{store}/texts", {"name": "a", "text": "A zebra crossing."})
            parent = {"traceparent": f"00-{trace}-{'7c' * 8}-01"}
            server.admin.call("POST", f"{store}/search", {"query": "zebra"}, headers=parent)
        collector.shutdown()
    stages = {span.name for span in spans if span.trace_id.hex() == trace}
    assert stages >= {
        f"search.{stage}" for stage in ("embed", "keyword", "vector", "fuse", "rerank", "score")
    }
    assert "zebra" not in str(spans)


def test_the_docs_page_works_in_a_browser_with_no_network(tmp_path):
    with chromium() as browser, Server(tmp_path, key="") as server, tab(browser) as page:
        page.goto(f"{server.url}/docs")
        page.locator('[data-path="/v1/vector_stores/{store}/search"]').wait_for()
        assert page.get_by_role("button", name="Authorize", exact=True).is_visible()


def test_schemathesis_finds_no_server_error(tmp_path):
    optional("schemathesis", "oracles")
    with Server(tmp_path) as server:
        store = server.admin.store(name="known")
        server.admin.index(store, "a.txt", "Some text.")
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--seed=1"]
        command += ["--checks=not_a_server_error,response_schema_conformance", "--max-examples=25"]
        command += [f"--header=Authorization: Bearer {server.key}", "--generation-database=none"]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    statuses = [event["status"] for event in server.events("request")]
    assert statuses.count(200) > 100 and max(statuses) < 500
