"""Indexing as durable jobs, with an embedder that can be made slow or broken."""

import os
import signal
import subprocess
import threading

import pytest

from servers import Server, until

WORDS = ["alder", "birch", "cedar", "damson", "elder"]


@pytest.fixture
def server(tmp_path, endpoint):
    """Not yet started."""
    return Server(tmp_path, **endpoint.settings)


def hold(endpoint, *words):
    """Texts with these words wait for the event that is returned."""
    released = threading.Event()

    def decide(texts):
        if any(word in text for word in words for text in texts):
            until(lambda: released.is_set() or endpoint.finished.is_set(), seconds=300)
        return 200

    endpoint.decide = decide
    return released


def found(api, store):
    return sorted(hit["filename"] for hit in api.search(store, "tree", mode="keyword"))


def kill_worker(server):
    started = server.events("worker started")
    os.kill(started[-1]["pid"], signal.SIGKILL)
    return len(started)


@pytest.mark.slow
def test_jobs_outlive_a_cancelled_one_and_a_killed_server(server, endpoint):
    """Field case 23."""
    released = hold(endpoint, *WORDS)
    with server:
        store = server.admin.store()
        files = [server.admin.upload(word, f"The {word} tree.") for word in WORDS]
        first, _ = (
            server.admin.call("POST", f"{store}/file_batches", {"file_ids": part})
            for part in (files[:1], files[1:])
        )
        until(lambda: endpoint.times_seen("alder") and endpoint.times_seen("birch"))
        assert (
            server.admin.call("POST", f"{store}/file_batches/{first['id']}/cancel")["status"] == "cancelled"
        )
        server.process.kill()
        kill_worker(server)
    released.set()
    with server:
        statuses = [server.admin.settled(store, file)["status"] for file in files]
        assert statuses == ["cancelled"] + ["completed"] * 4
        assert found(server.admin, store) == WORDS[1:]


@pytest.mark.slow
def test_what_happens_to_a_file_while_it_is_embedded_counts(server, endpoint):
    released = hold(endpoint, "alder", "birch")
    with server:
        api, store = server.admin, server.admin.store()
        gone, changed, last = (
            api.attach(store, word, f"The {word} tree.", attributes={"v": 1}) for word in WORDS[:3]
        )
        until(lambda: endpoint.times_seen("alder") and endpoint.times_seen("birch"))
        polled = api.get(f"/v1{store}/files/{gone}")
        assert (polled.json()["status"], polled.headers["openai-poll-after-ms"]) == ("in_progress", "100")
        api.call("DELETE", f"/files/{gone}")
        api.call("POST", f"{store}/files/{changed}", {"attributes": {"v": 2}})
        released.set()
        assert [api.settled(store, file)["status"] for file in (changed, last)] == ["completed"] * 2
        hits = api.search(store, "tree")
        assert {hit["filename"]: hit["attributes"] for hit in hits} == {"birch": {"v": 2}, "cedar": {"v": 1}}


@pytest.mark.slow
def test_a_failing_embedder_is_retried_a_bounded_number_of_times(server, endpoint):
    def decide(texts):
        is_refused = "alder" in texts[0] or ("birch" in texts[0] and endpoint.times_seen("birch") == 1)
        return 400 if is_refused else 200

    with server:
        api, store, endpoint.decide = server.admin, server.admin.store(), decide
        never, second_time = (api.attach(store, word, f"The {word} tree.") for word in WORDS[:2])
        assert api.settled(store, second_time)["status"] == "completed"
        assert api.settled(store, never)["last_error"]["code"] == "server_error"
        assert endpoint.times_seen("alder") == 4
        assert api.post(f"/v1{store}/search", json={"query": "alder tree"}).status_code == 503
        assert "status 400" in server.log and "alder" not in server.log
        endpoint.decide = lambda texts: 200
        api.call("POST", f"{store}/files", {"file_id": never})
        assert api.settled(store, never)["last_error"] is None and found(api, store) == WORDS[:2]


@pytest.mark.embedded
@pytest.mark.slow
def test_a_file_that_kills_the_worker_each_time_fails_alone(server, endpoint):
    hold(endpoint, "alder", "birch")
    with server:
        api, store = server.admin, server.admin.store()
        deadly, beside = (api.attach(store, word, f"The {word} tree.") for word in WORDS[:2])
        for attempt in range(1, 5):
            until(
                lambda n=attempt: (
                    (endpoint.times_seen("alder"), endpoint.times_seen("birch")) == (n, min(n, 2))
                )
            )
            if attempt == 4:
                hold(endpoint, "alder")
            kill_worker(server)
        assert "killed" in api.settled(store, deadly)["last_error"]["message"]
        assert api.settled(store, beside)["status"] == "completed"


def test_cancelling_a_new_chunking_leaves_the_file_and_its_first_batch_as_they_were(server, endpoint):
    sizes = {"type": "static", "static": {"max_chunk_size_tokens": 100, "chunk_overlap_tokens": 0}}
    with server:
        api, store = server.admin, server.admin.store()
        body = {"file_ids": [api.upload("a", "The alder is a tree. " * 100)]}
        first = f"{store}/file_batches/{api.call('POST', f'{store}/file_batches', body)['id']}"
        before = api.settled(store, *body["file_ids"])
        hold(endpoint, "alder")
        second = api.call("POST", f"{store}/file_batches", body | {"chunking_strategy": sizes})
        assert api.call("POST", f"{first}/cancel")["status"] == "completed"
        assert api.call("GET", store)["status"] == "in_progress"
        assert api.call("POST", f"{store}/file_batches/{second['id']}/cancel")["status"] == "cancelled"
        assert api.settled(store, before["id"]) == before


@pytest.mark.embedded
def test_an_index_that_cannot_be_written_stops_no_job(server):
    with server:
        api, broken, sound = server.admin, server.admin.store(), server.admin.store()
        (server.home / "indexes" / f"{broken.rpartition('/')[2]}.lock").mkdir(parents=True)
        assert [api.index(store, "a", "A tree.")["status"] for store in (broken, sound)] == ["completed"] * 2
        assert server.events("indexes not written") and len(server.events("worker started")) == 1


@pytest.mark.slow
def test_one_stores_long_queue_does_not_hold_up_another(server, endpoint):
    released = hold(endpoint, "tree")
    with server:
        api, busy, other = server.admin, server.admin.store(), server.admin.store()
        files = [api.attach(busy, f"{n}.txt", f"Birch tree {n}.") for n in range(20)]
        api.attach(other, "cedar.txt", "The cedar tree.")
        released.set()
        api.settled(busy, files[-1])
    order = [body["input"][0] for _, _, body in endpoint.requests if "tree" in body["input"][0]]
    assert next(n for n, text in enumerate(order) if "cedar" in text) < 10


@pytest.mark.slow
def test_stopping_answers_the_requests_in_hand_and_keeps_the_jobs(server, endpoint):
    released, answers = threading.Event(), []
    endpoint.decide = lambda texts: (
        "hang" if "alder" in texts[0] else ("a question" not in texts or released.wait(60)) and 200
    )
    with server:
        api, store = server.admin, server.admin.store()
        file = api.attach(store, "alder", "The alder tree.")
        asking = threading.Thread(target=lambda: answers.append(api.search(store, "a question")))
        asking.start()
        until(lambda: endpoint.times_seen("alder") and endpoint.times_seen("a question"))
        server.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(0.5)
        released.set()
        asking.join()
        assert server.process.wait(60) == 0 and len(answers) == 1 and server.events("stopped")
    endpoint.decide = lambda texts: 200
    with server:
        assert (
            server.admin.settled(store, file)["status"] == "completed" and endpoint.times_seen("alder") == 2
        )
