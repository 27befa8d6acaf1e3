"""Where a hit's `url` comes from, and where it shows."""

import json

import pytest

from bookwheel import Document, Tools
from helpers import counts, write, write_pdf
from websites import Website

BASE = "https://help.example.org/v2"
CANONICAL = (
    '<html><head><link rel="canonical" href="https://example.org/p?id=3&token=abc"></head><body>{}</body>'
)


@pytest.mark.parametrize(
    ("name", "content", "base", "url"),
    [
        ("how to.md", "# Q&A: *More*\n\nx\n\n# Q&A: More\n\nRefunds", BASE, f"{BASE}/how%20to.md#qa-more-1"),
        ("a.md", "# Money {#back}\n\nRefunds", BASE, f"{BASE}/a.md#back"),
        ("a.md", "---\nurl: https://u:p@example.org/a\n---\nRefunds", BASE, "https://example.org/a"),
        ("a.md", "---\npermalink: /b/\n---\nRefunds", BASE, "https://help.example.org/b/"),
        ("a.md", "---\npermalink: /b/\n---\nRefunds", None, None),
        ("a.md", "---\nurl: 'javascript:alert(1)//https://x.org'\n---\nRefunds", None, None),
        ("a.html", CANONICAL.format('<h2 id="né">A</h2>Refunds'), None, "https://example.org/p?id=3#n%C3%A9"),
        (
            "a.html",
            CANONICAL.format('<section id="s"><h1>A</h1>x<h2>B</h2>Refunds'),
            BASE,
            f"{BASE}/a.html#s",
        ),
        ("a.html", '<html><link rel="canonical" href="data:text/html,x"><body>Refunds', None, None),
    ],
)
def test_a_files_link(store, tmp_path, name, content, base, url):
    store.ingest(write(tmp_path / "docs" / name, content).parent, base_url=base)
    assert next(hit for hit in store.search("refunds") if "Refunds" in hit.text).url == url


def test_a_pdfs_link_has_its_page_and_a_new_base_reads_nothing_again(store, tmp_path):
    write_pdf(file := tmp_path / "fares.pdf", ["Tickets cost ten euros."], ["Refunds take thirty days."])
    store.ingest(file, base_url=BASE)
    assert store.search("refunds")[0].url == f"{BASE}/fares.pdf#page=2"
    assert counts(store.ingest(file, base_url="")) == (0, 0, 1, 0, 0)
    assert store.search("refunds")[0].url is None


def test_tools_and_citations_have_the_link(library, store):
    store.add([Document("a", "Refunds take 30 days.", attributes={"url": BASE})])
    tools = Tools(library)
    calls = {
        "file_search": {"query": "refunds"},
        "grep": {"pattern": "Refunds"},
        "list_sources": {"store": "test"},
    }
    for name, arguments in (calls | {"read_document": {"document": "a"}}).items():
        call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments), "call_id": "1"}
        assert f'"url": "{BASE}"' in tools.respond(call)["output"], name
    assert tools.ask("How many days do refunds take?").citations[0].url == BASE


@pytest.mark.slow
def test_a_server_shows_links_and_fetches_none(server):
    with Website() as site:
        client, url = server.client(server.key), f"{site.origin}/refunds"
        store = client.store(name=url)
        client.index(store, url, b"Refunds take 30 days.", attributes={"url": url})
        assert client.search(store, "refunds")[0]["url"] == url
        tools = [{"type": "file_search", "vector_store_ids": [store.rpartition("/")[2]]}]
        body = {"input": "How many days do refunds take?", "tools": tools}
        response = client.call("POST", "/responses", body)
        assert response["output"][-1]["content"][0]["annotations"][0]["url"] == url
    assert site.requests == []
