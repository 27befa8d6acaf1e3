"""What a second sync of an unchanged website downloads.

Usage: python benchmarks/website.py [PAGES]

The site is Python's own file server on loopback, which answers conditional requests by Last-Modified.
The limit on the rate is lifted, and embedding is left out, so the times are those of crawling and reading.
"""

import os
import sys
import tempfile
import threading
import time
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import machine
from bookwheel import Library

LINKS = 10  # on each page
statuses = Counter()


class Counting(SimpleHTTPRequestHandler):
    def send_response(self, code, message=None):
        statuses[int(code)] += 1
        super().send_response(code, message)

    def log_message(self, *_):
        pass


def write_page(folder, number, pages, version, age):
    def name(n):
        return f"page-{n}.html" if n else "index.html"

    children = range(number * LINKS + 1, min(pages, (number + 1) * LINKS + 1))
    links = "".join(f'<a href="{name(n)}">Route {n}</a> ' for n in (0, *children))
    text = f"<p>Version {version} of the timetable for route {number}, with its fares and stops.</p>" * 20
    (file := folder / name(number)).write_text(
        f"<html><body><h1>Route {number}</h1>{text}{links}</body></html>"
    )
    os.utime(file, (time.time() - age,) * 2)


def sync(label, store, url):
    statuses.clear()
    start = time.perf_counter()
    report = store.ingest(url, wait=False)
    seconds = time.perf_counter() - start
    print(
        f"{label}: {statuses[200]} bodies, {statuses[304]} not modified, {seconds:.1f} s; "
        f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged"
    )
    assert not report.failed, report.failed
    return statuses[200]


def main(pages, folder):
    (site := folder / "site").mkdir()
    for number in range(pages):
        write_page(site, number, pages, 1, age=3600)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Counting, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ |= {"BOOKWHEEL_CRAWL_RATE": "1000000", "BOOKWHEEL_CRAWL_PAGES": str(2 * pages)}
    with Library(folder / "library") as library:
        library.leave_jobs_to_workers()
        store, url = library.store(), f"http://127.0.0.1:{server.server_port}/"
        sync("first", store, url)
        bodies = sync("unchanged", store, url)
        write_page(site, pages - 1, pages, 2, age=60)
        sync("one page changed", store, url)
    return bodies


if __name__ == "__main__":
    print(machine.describe())
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000, Path(scratch)) > 0)
