"""Two servers and two workers on one PostgreSQL, which are killed and restarted in the middle of a batch."""

import os
import signal
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from databases import Cluster
from servers import Endpoint, Server, Worker, until

FILES = 40
NOTE_EVERY_WRITE = """CREATE TABLE written (id TEXT);
    CREATE RULE noted AS ON INSERT TO documents DO ALSO INSERT INTO written VALUES (new.id)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:
        cluster, endpoint = stack.enter_context(Cluster()), stack.enter_context(Endpoint())
        url = cluster.database()
        settings = {"home": url, **endpoint.settings}
        servers = [stack.enter_context(Server(folder / name, "--no-worker", **settings)) for name in "ab"]
        workers = [stack.enter_context(Worker(folder / name, **settings)) for name in "cd"]
        cluster.sql(url, NOTE_EVERY_WRITE)
        yield SimpleNamespace(cluster=cluster, url=url, endpoint=endpoint, servers=servers, workers=workers)


def test_what_one_server_writes_the_other_has(site):
    one, other = (server.admin for server in site.servers)
    store = one.store(name="birds")
    file = one.upload("a.txt", "Herons nest by the weir.")
    other.call("POST", f"{store}/files", {"file_id": file})
    assert one.settled(store, file)["status"] == "completed"
    assert [hit["file_id"] for hit in other.search(store, "herons")] == [file]
    assert other.get(f"/v1/files/{file}/content").text == "Herons nest by the weir."
    fact = one.call("POST", "/memories", {"namespace": "n", "text": "Stand-up is at nine."})
    assert (
        other.call("POST", "/memories/search", {"namespace": "n", "query": "stand-up"})["data"][0]["id"]
        == fact["id"]
    )
    response = one.call("POST", "/responses", {"input": "Hello"})
    assert other.call("GET", f"/responses/{response['id']}") == response
    key = site.servers[0].command("keys", "create", "reader", "--read", "birds")["key"]
    assert site.servers[1].client(key).search(store, "herons")
    other.call("DELETE", f"/files/{file}")
    assert one.search(store, "herons") == [] and not any(s.events("worker started") for s in site.servers)


def pid_of(worker):
    return worker.events("worker started")[-1]["pid"]


def kill_a_worker(site, released, is_done):
    os.kill(pid_of(site.workers[0]), signal.SIGKILL)
    released.set()


def freeze_a_worker_past_its_lease(site, released, is_done):
    """It wakes up with documents that are ready to be stored, but are no longer its own."""
    until(lambda: site.cluster.sql(site.url, "SELECT count(*) FROM jobs") == [(FILES // 2,)])
    os.kill(pid := pid_of(site.workers[0]), signal.SIGSTOP)
    try:
        released.set()
        until(is_done, seconds=180)  # each write that it had begun holds up the others for 30 s
    finally:
        os.kill(pid, signal.SIGCONT)


def restart_postgres(site, released, is_done):
    site.cluster.crash()
    released.set()
    site.cluster.start()


@pytest.mark.parametrize("mishap", [restart_postgres, kill_a_worker, freeze_a_worker_past_its_lease])
def test_a_mishap_in_mid_batch_loses_and_repeats_nothing(site, mishap):
    one, other = (server.admin for server in site.servers)
    released, held = threading.Event(), []

    def decide(texts):
        if any(f"Tree {n}." in texts[0] for n in range(FILES // 2, FILES)):
            held.append(texts)
            released.wait(120)
        return 200

    def is_done():
        return other.call("GET", f"{store}/file_batches/{batch}")["status"] != "in_progress"

    site.cluster.sql(site.url, "TRUNCATE written")
    site.endpoint.decide, store = decide, one.store()
    files = [one.upload(f"{n}.txt", f"Tree {n}.") for n in range(FILES)]
    batch = one.call("POST", f"{store}/file_batches", {"file_ids": files})["id"]
    until(lambda: len(held) == 4)  # each worker is in the middle of two files
    mishap(site, released, is_done)
    until(is_done)
    assert one.call("GET", store)["file_counts"]["completed"] == FILES
    for api, mode in ((one, "keyword"), (other, "vector")):
        hits = api.search(store, "tree", mode=mode, max_num_results=50)
        assert sorted(hit["file_id"] for hit in hits) == files
    assert site.servers[0].command("check", "--dry-run")["problems"] == []
    assert site.cluster.sql(site.url, "SELECT count(*), count(DISTINCT id) FROM written") == [(FILES, FILES)]
