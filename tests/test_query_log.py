"""What was asked is kept only on request, for a time, and never at a search's cost."""

import json
import threading
import time

import pytest
from typer.testing import CliRunner

from bookwheel import InputError, Library, NotFoundError, StorageError, Tools
from bookwheel.access import Grant, Scope
from bookwheel.cli.commands import app
from bookwheel.errors import ForbiddenError
from bookwheel.eval.questions import questions_of
from bookwheel.eval.tables import Row
from bookwheel.storage.catalogue.queries import QueryTable
from helpers import notes
from servers import Server, until

BINS, TOUR = "bins go out on Monday", "Who won the Tour de France?"


@pytest.fixture
def store(store):
    store.add(notes(bins="Bins go out on Monday.", boiler="The boiler is serviced in March."))
    return store


def asked(library, **options):
    return [(each.query, each.times, each.unanswered) for each in library.queries(**options)]


def test_nothing_is_logged_unless_that_is_asked_for(library, store):
    store.search(BINS)
    assert library.queries() == []


def test_frequent_queries_come_first_and_an_answer_takes_one_off_the_unanswered(library, store):
    library.log_queries(30)
    store.search(BINS), store.search("who  won the tour de france"), library.search(TOUR)
    assert asked(library) == [(TOUR, 2, 2), (BINS, 1, 0)]
    assert asked(library, unanswered=True) == asked(library, limit=1) == [(TOUR, 2, 2)]
    store.add(notes(tour="Who won the Tour de France? Anquetil."))
    best = store.search(TOUR)[0]
    top = library.queries()[0]
    assert (top.times, top.unanswered, top.score, top.hits[0]) == (3, 2, best.score, "tour")
    assert library.queries(unanswered=True) == []
    store.remove("tour")
    assert "tour" not in library.queries()[0].hits


def test_queries_are_told_apart_by_key_and_store_and_only_the_owner_reads_them(library, store):
    library.log_queries(1)
    key, _ = library.keys().create("bot", [Grant("store", "read", "test")])
    bot = library.scoped(Scope(key.id, key.grants))
    library.store("other").add(notes("Tea."))
    Tools(bot, namespace=None).call("file_search", {"query": BINS}), library.store("other").search("tea")
    assert [(each.query, each.keys) for each in library.queries(key="bot")] == [(BINS, (key.id,))]
    assert asked(library, store="other") == asked(library, key="admin") == [("tea", 1, 0)]
    with pytest.raises(ForbiddenError):
        bot.queries()
    with pytest.raises(NotFoundError):
        library.queries(key="nobody")


@pytest.mark.parametrize("days", [0, -1, 1.5, True, "30", 10**6])
def test_the_days_must_be_a_number_of_days(library, days):
    with pytest.raises(InputError, match="days"):
        library.log_queries(days)


def test_secrets_are_masked_and_closing_writes_what_waits(library, store, home):
    library.log_queries(1)
    store.search("why is postgresql://app:Zx81kq0Lm3@db/shop refused")
    library.close()
    with Library(home) as again:
        (logged,) = again.queries()
    assert "Zx81" not in logged.query and logged.query.endswith("@db/shop refused")


def test_queries_expire(library, store, monkeypatch):
    library.log_queries(2)
    store.search(BINS)
    now, _ = time.time(), library.queries()
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: now + 46 * 3600)
        library.expire()
        assert library.queries()
        later.setattr(time, "time", lambda: now + 48 * 3600)
        assert library.queries() == []
        library.expire()
    assert library.queries() == []


def test_a_search_neither_waits_for_a_writer_nor_fails_with_the_log(library, store, monkeypatch, caplog):
    library.log_queries(1)
    store.search(TOUR), library.queries()
    found = []
    with library._storage.queries._database.writing():
        searching = threading.Thread(target=lambda: found.extend(store.search(BINS) for _ in range(3)))
        searching.start()
        searching.join(30)
        assert len(found) == 3
    assert asked(library)[0] == (BINS, 3, 0)

    def full(*arguments):
        raise StorageError("The disk is full.")

    with monkeypatch.context() as broken:
        broken.setattr(QueryTable, "add", full)
        assert store.search(BINS) and asked(library)[0] == (BINS, 3, 0)
    assert store.search(BINS) and asked(library)[0] == (BINS, 4, 0)
    assert "queries not logged" in caplog.text


def test_the_command_prints_questions_that_eval_reads(library, store):
    library.log_queries(1)
    store.search(BINS), store.search(TOUR), library.queries()
    lines = CliRunner().invoke(app, ["queries", "--questions"]).stdout.splitlines()
    tour, bins = questions_of([Row("", json.loads(line)) for line in lines])
    assert (tour.text, tour.has_answer, bins.text, bins.labels[0].document) == (TOUR, False, BINS, "bins")
    table = CliRunner().invoke(app, ["queries", "--unanswered"]).stdout
    assert TOUR in table and BINS not in table


@pytest.mark.slow
def test_a_server_logs_and_counts_every_way_of_asking(tmp_path, endpoint):
    with Server(tmp_path, "--log-queries", 7, **endpoint.settings) as server:
        path = server.admin.store(name="wiki")
        server.admin.call("POST", f"{path}/texts", {"name": "bins", "text": "Bins go out on Monday."})
        server.admin.search(path, TOUR)
        tools = [{"type": "file_search", "vector_store_ids": ["wiki"]}]
        server.admin.call("POST", "/responses", {"input": BINS, "tools": tools})
        for name, arguments in (
            ("file_search", {"query": BINS}),
            ("grep", {"pattern": "x"}),
            ("made_up", {}),
        ):
            call = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
            server.admin.post(
                "/mcp",
                json={"jsonrpc": "2.0", "id": 1} | call,
                headers={"Accept": "application/json, text/event-stream"},
            ).raise_for_status()
        until(lambda: [(q["query"], q["times"]) for q in server.command("queries")] == [(BINS, 2), (TOUR, 1)])
        metrics = server.admin.get("/metrics").text
    assert "made_up" not in metrics and TOUR not in server.log
    assert set(metrics.splitlines()) >= {
        "bookwheel_searches_total 3.0",
        "bookwheel_searches_unanswered_total 1.0",
        'bookwheel_tool_calls_total{tool="file_search"} 2.0',
        'bookwheel_tool_calls_total{tool="grep"} 1.0',
    }
