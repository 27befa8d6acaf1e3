"""A website on loopback, whose answers a test sets."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


def page(text, *links, head=""):
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    return f"<html><head>{head}</head><body><main><p>{text}</p>{anchors}</main></body></html>"


class Reply(NamedTuple):
    status: int = 200
    body: str | bytes = ""
    headers: dict | None = None


def redirect(target, status=301):
    return Reply(status, headers={"Location": target})


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        site, path = self.server, self.path.partition("?")[0]
        site.requests.append((self.path, self.headers.get("Authorization")))
        reply = site.pages.get(path, Reply(404))
        reply = site.instead(path) or reply if path != "/robots.txt" else reply
        status, body, headers = reply if isinstance(reply, Reply) else Reply(200, reply)
        body = body if isinstance(body, bytes) else body.encode()
        tag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        if status == 200 and self.headers.get("If-None-Match") == tag:
            status, body = 304, b""
        site.sent += [path] * (status == 200)
        kind = "text/html" if body.startswith(b"<html") else "text/plain"
        self.send_response(status)
        for pair in (
            {"ETag": tag, "Content-Type": kind, "Content-Length": len(body)} | (headers or {})
        ).items():
            self.send_header(*pair)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Website(ThreadingHTTPServer):
    """`pages` has a text or a Reply for each path. `instead` may give another, for any but robots.txt."""

    def __init__(self, pages=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.instead = dict(pages), lambda path: None
        self.requests, self.sent = [], []  # the second has the paths whose bodies were sent
        self.origin = f"http://127.0.0.1:{self.server_port}"

    def paths(self):
        return {path.partition("?")[0] for path, _ in self.requests}

    def handle_error(self, *_):
        """A client may hang up in the middle of an answer."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
