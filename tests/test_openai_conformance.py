"""Black-box conformance tests for the OpenAI Files and Vector Stores API.

Every response is validated against the official client's own models.

A docstring that starts with "Convention:" marks a test that goes beyond the published API
reference and fixes one reading of a point the reference leaves open. Two more conventions hold
throughout: objects created within the same second list in creation order, and a search without
`score_threshold` returns every chunk that shares a term with the query, up to the result limit.
"""

import contextlib
import itertools
import time
import uuid

import openai
import pytest

from servers import Server

WAIT_SECONDS = 120
POLL_MS = 50
DAY = 86_400

TOPICS = {
    "bees.txt": "Honey bees gather nectar from flowers and store honey in the wax combs of the hive.",
    "bread.txt": "Sourdough bread rises because wild yeast ferments the dough before it is baked.",
    "lava.txt": "A volcano erupts when magma reaches the surface and pours out as molten lava.",
    "taxes.txt": "Freelancers pay income tax every quarter and deduct their business expenses.",
    "violin.txt": "A violin has four strings, tuned in fifths, and is played with a horsehair bow.",
}
BEES = "honey bees nectar hive"
LAVA = "volcano magma lava"

REPORTS = {
    "a": {"region": "eu", "year": 2021, "rating": 1.5, "public": True, "pages": 9},
    "b": {"region": "eu", "year": 2022, "rating": 2.5, "public": False, "pages": 10},
    "c": {"region": "us", "year": 2023, "rating": 3.5, "public": True, "pages": 100},
    "d": {"region": "us", "year": 2024, "rating": 4.5, "public": False, "pages": 2},
    "e": {"region": "apac", "year": 2025, "rating": -1.0, "public": True, "pages": 30, "note": "x"},
}
REPORT_QUERY = "annual solar panel report"

BROKEN_PDF = ("broken.pdf", b"%PDF-1.7\n" + bytes(range(256)) * 8)


def connect(base_url, api_key):
    return openai.OpenAI(
        base_url=base_url,
        api_key=api_key,
        max_retries=0,
        timeout=WAIT_SECONDS,
        _strict_response_validation=True,
    )


def wait_for(fetch, accept):
    """Return the first fetched value that is accepted; indexing and removal are asynchronous."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not accept(value := fetch()):
        assert time.monotonic() < deadline, f"timed out; last value: {value!r}"
        time.sleep(POLL_MS / 1000)
    return value


@contextlib.contextmanager
def api_error(exception=openai.BadRequestError):
    """Expect the given client exception, carried by the standard error body."""
    with pytest.raises(exception) as caught:
        yield caught
    error = caught.value.response.json()["error"]
    assert {"message", "type", "param", "code"} <= error.keys()
    assert isinstance(error["message"], str) and error["message"]
    assert isinstance(error["type"], str) and error["type"]
    assert all(error[key] is None or isinstance(error[key], str) for key in ("param", "code"))


def ids(page):
    return [item.id for item in page.data]


def auto_paged_ids(page, at_most=50):
    return [item.id for item in itertools.islice(page, at_most)]


def names(page):
    return [hit.filename for hit in page.data]


def text_of(hit):
    return "".join(part.text for part in hit.content)


def counts(owner):
    """The non-zero entries of `file_counts`."""
    return {status: n for status, n in owner.file_counts.model_dump().items() if n}


def static(size, overlap):
    return {"type": "static", "static": {"max_chunk_size_tokens": size, "chunk_overlap_tokens": overlap}}


def where(key, operator, value):
    return {"type": operator, "key": key, "value": value}


def all_of(*filters):
    return {"type": "and", "filters": list(filters)}


def any_of(*filters):
    return {"type": "or", "filters": list(filters)}


class Workspace:
    """Creates files and vector stores, and deletes them on exit."""

    def __init__(self, client):
        self.client = client
        self.file_ids = []
        self.store_ids = []

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        with contextlib.ExitStack() as stack:
            for file_id in self.file_ids:
                stack.callback(self._delete, self.client.files, file_id)
            for store_id in self.store_ids:
                stack.callback(self._delete, self.client.vector_stores, store_id)

    @staticmethod
    def _delete(resource, object_id):
        with contextlib.suppress(openai.NotFoundError):
            resource.with_raw_response.delete(object_id)

    def file(self, name="note.txt", body="A short note about nothing.", purpose="assistants", **params):
        data = body.encode() if isinstance(body, str) else body
        raw = self.client.files.with_raw_response.create(file=(name, data), purpose=purpose, **params)
        self.file_ids.append(raw.http_response.json()["id"])
        return raw.parse()

    def topic(self, name):
        return self.file(name, TOPICS[name])

    def store(self, **params):
        raw = self.client.vector_stores.with_raw_response.create(**params)
        self.store_ids.append(raw.http_response.json()["id"])
        return raw.parse()

    def adopt(self, store):
        """Take ownership of every file in a store."""
        self.file_ids += ids(self.client.vector_stores.files.list(store.id, limit=100))

    def attach(self, store, file, **params):
        files = self.client.vector_stores.files
        files.create(store.id, file_id=file.id, **params)
        return wait_for(
            lambda: files.retrieve(file.id, vector_store_id=store.id), lambda f: f.status != "in_progress"
        )

    def batch(self, store, **params):
        batches = self.client.vector_stores.file_batches
        batch = batches.create(store.id, **params)
        return wait_for(
            lambda: batches.retrieve(batch.id, vector_store_id=store.id),
            lambda b: b.file_counts.in_progress == 0,
        )

    def settled(self, store):
        return wait_for(
            lambda: self.client.vector_stores.retrieve(store.id), lambda s: s.file_counts.in_progress == 0
        )


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        Server(tmp_path_factory.mktemp("conformance")) as server,
        connect(server.url + "/v1", server.key) as client,
    ):
        yield client


@pytest.fixture
def ws(client):
    with Workspace(client) as workspace:
        yield workspace


@pytest.fixture(scope="module")
def topics(client):
    """A read-only store of five one-chunk files on unrelated subjects."""
    with Workspace(client) as workspace:
        store = workspace.store(name="topics")
        files = [{"file_id": workspace.topic(name).id, "attributes": {"topic": name}} for name in TOPICS]
        assert counts(workspace.batch(store, files=files)) == {"completed": 5, "total": 5}
        yield store


@pytest.fixture(scope="module")
def matching(client):
    """Map a filter to the labels of the reports it lets through; all five match the query."""
    with Workspace(client) as workspace:
        store = workspace.store(name="reports")
        for label, attributes in REPORTS.items():
            file = workspace.file(f"{label}.txt", f"The annual solar panel report, edition {label}.")
            assert workspace.attach(store, file, attributes=attributes).status == "completed"

        def labels(filters):
            page = client.vector_stores.search(store.id, query=REPORT_QUERY, filters=filters)
            return "".join(sorted(name[0] for name in names(page)))

        yield labels


@pytest.fixture(scope="module")
def crowd(client):
    """A read-only store: 60 files that match BEES closely, and amid them one that barely does."""
    with Workspace(client) as workspace:
        store = workspace.store(name="crowd")
        files = []
        for n in range(60):
            file = workspace.file(f"close-{n}.txt", f"Honey bees carry nectar to hive {n}. Bees make honey.")
            files.append({"file_id": file.id, "attributes": {"tenant": "common", "n": n}})
        rare = workspace.file(
            "rare.txt",
            "The warehouse inventory lists forklifts, pallets, printer paper, ladders, extension "
            "cables, safety helmets, paint, light bulbs, door hinges and one jar of honey.",
        )
        files.insert(30, {"file_id": rare.id, "attributes": {"tenant": "rare", "n": 1000}})
        assert counts(workspace.batch(store, files=files)) == {"completed": 61, "total": 61}
        yield store


# Files


def test_file_create_and_retrieve(client, ws):
    """A file reports its name, purpose and size in bytes, and its creation time in seconds."""
    body = "Grüße aus 東京\n".encode()
    created = ws.file("résumé 1.txt", body, purpose="user_data")
    for file in (created, client.files.retrieve(created.id)):
        assert (file.id, file.filename, file.purpose) == (created.id, "résumé 1.txt", "user_data")
        assert file.bytes == len(body)
        assert abs(file.created_at - time.time()) < 600
        assert file.expires_at is None
    assert ws.file("résumé 1.txt", body, purpose="user_data").id != created.id
    wait_for(lambda: client.files.retrieve(created.id).status, lambda status: status == "processed")


def test_file_content(client, ws):
    """Convention: a file of any purpose can be downloaded, byte for byte."""
    body = b"\xef\xbb\xbfone\r\ntwo\n\x00\xff trailing space "
    for purpose in ("assistants", "user_data"):
        assert client.files.content(ws.file("raw.txt", body, purpose=purpose).id).read() == body


def test_file_expires_after(ws):
    """`expires_after.seconds` counts from creation and lies between one hour and 30 days."""
    for seconds in (3600, 30 * DAY):
        file = ws.file(expires_after={"anchor": "created_at", "seconds": seconds})
        assert file.expires_at == file.created_at + seconds
    for seconds in (3599, 30 * DAY + 1):
        with api_error():
            ws.file(expires_after={"anchor": "created_at", "seconds": seconds})


def test_file_list(client, ws):
    """Files list newest first and honour `purpose`, `order`, `after` and `limit`."""
    a, b, c, d = (ws.file(purpose=p).id for p in ("assistants", "user_data", "assistants", "user_data"))
    assert ids(client.files.list())[:4] == [d, c, b, a]
    assert ids(client.files.list(limit=10_000))[:4] == [d, c, b, a]
    assert ids(client.files.list(limit=2, after=d)) == [c, b]
    assert auto_paged_ids(client.files.list(order="asc", after=a, limit=1)) == [b, c, d]
    only = client.files.list(purpose="user_data")
    assert ids(only)[:2] == [d, b]
    assert {file.purpose for file in only.data} == {"user_data"}


def test_file_delete(client, ws):
    """A deleted file cannot be listed, retrieved, downloaded or deleted again."""
    file = ws.file()
    result = client.files.delete(file.id)
    assert (result.id, result.deleted) == (file.id, True)
    assert file.id not in ids(client.files.list())
    for call in (client.files.retrieve, client.files.content, client.files.delete):
        with api_error(openai.NotFoundError):
            call(file.id)


# Vector stores


def test_store_create_and_retrieve(client, ws):
    """A new store is ready and empty; every parameter is optional, yet `name` is always a string."""
    created = ws.store(name="Handbook", description="Staff rules", metadata={"team": "ops"})
    for store in (created, client.vector_stores.retrieve(created.id)):
        assert (store.id, store.name, store.metadata) == (created.id, "Handbook", {"team": "ops"})
        assert (store.status, store.usage_bytes, counts(store)) == ("completed", 0, {})
        assert store.expires_after is None and store.expires_at is None
        assert abs(store.created_at - time.time()) < 600
    bare = ws.store()
    assert isinstance(bare.name, str) and not bare.metadata
    assert client.vector_stores.search(bare.id, query=BEES).data == []


def test_store_update(client, ws):
    """An update changes the fields it names and leaves the others alone."""
    policy = {"anchor": "last_active_at", "days": 3}
    store = ws.store(name="before", metadata={"stage": "draft"}, expires_after=policy)
    renamed = client.vector_stores.update(store.id, name="after")
    assert (renamed.name, renamed.metadata) == ("after", {"stage": "draft"})
    client.vector_stores.update(store.id, metadata={"stage": "live", "owner": "kim"})
    now = client.vector_stores.retrieve(store.id)
    assert (now.name, now.metadata) == ("after", {"stage": "live", "owner": "kim"})
    assert (now.expires_after.days, now.created_at) == (3, store.created_at)


def test_store_metadata_limits(client, ws):
    """Metadata holds 16 pairs, with keys of up to 64 characters and values of up to 512."""
    full = {f"{n:02}".ljust(64, "k"): "é" * 512 for n in range(16)}
    store = ws.store(metadata=full)
    for bad in ({f"k{n}": "v" for n in range(17)}, {"k" * 65: "v"}, {"k": "v" * 513}):
        with api_error():
            ws.store(metadata=bad)
        with api_error():
            client.vector_stores.update(store.id, metadata=bad)
    assert client.vector_stores.retrieve(store.id).metadata == full


def test_store_expires_after(client, ws):
    """A store expires 1 to 365 days after it was last active; null removes the policy."""
    store = ws.store(expires_after={"anchor": "last_active_at", "days": 1})
    assert (store.expires_after.days, store.expires_at) == (1, store.last_active_at + DAY)
    store = client.vector_stores.update(store.id, expires_after={"anchor": "last_active_at", "days": 365})
    assert (store.expires_after.days, store.expires_at) == (365, store.last_active_at + 365 * DAY)
    store = client.vector_stores.update(store.id, expires_after=None)
    assert store.expires_after is None and store.expires_at is None
    for anchor, days in (("last_active_at", 0), ("last_active_at", 366), ("created_at", 1)):
        with api_error():
            ws.store(expires_after={"anchor": anchor, "days": days})


def test_store_delete(client, ws):
    """Deleting a store keeps its files, and keeps them searchable in other stores."""
    file = ws.topic("bees.txt")
    doomed, other = (ws.settled(ws.store(file_ids=[file.id])) for _ in range(2))
    result = client.vector_stores.delete(doomed.id)
    assert (result.id, result.deleted) == (doomed.id, True)
    assert doomed.id not in ids(client.vector_stores.list())
    with api_error(openai.NotFoundError):
        client.vector_stores.retrieve(doomed.id)
    with api_error(openai.NotFoundError):
        client.vector_stores.search(doomed.id, query=BEES)
    assert client.files.retrieve(file.id).id == file.id
    assert names(client.vector_stores.search(other.id, query=BEES)) == ["bees.txt"]


def test_store_file_counts_and_usage_bytes(client, ws):
    """`file_ids` are indexed on creation; counts and usage follow the files that are attached."""
    bees, lava = ws.topic("bees.txt"), ws.topic("lava.txt")
    store = ws.store(file_ids=[bees.id, lava.id], chunking_strategy=static(300, 30))
    assert store.file_counts.total == 2
    store = ws.settled(store)
    assert (store.status, counts(store)) == ("completed", {"completed": 2, "total": 2})
    members = client.vector_stores.files.list(store.id).data
    assert [m.chunking_strategy.model_dump() for m in members] == [static(300, 30)] * 2
    usage = {m.id: m.usage_bytes for m in members}
    assert min(usage.values()) > 0 and store.usage_bytes == sum(usage.values())
    client.vector_stores.files.delete(bees.id, vector_store_id=store.id)
    store = wait_for(lambda: client.vector_stores.retrieve(store.id), lambda s: s.file_counts.total == 1)
    assert (counts(store), store.usage_bytes) == ({"completed": 1, "total": 1}, usage[lava.id])


# Pagination


def test_store_list_after_order_and_limit(client, ws):
    """Stores list newest first and honour `order`, `after` and `limit`."""
    a, b, c, d, e = (ws.store().id for _ in range(5))
    stores = client.vector_stores
    assert ids(stores.list(limit=2)) == [e, d]
    assert ids(stores.list(limit=2, after=d)) == [c, b]
    assert ids(stores.list(order="asc", after=b)) == [c, d, e]
    assert auto_paged_ids(stores.list(limit=2), at_most=5) == [e, d, c, b, a]
    assert auto_paged_ids(stores.list(order="asc", after=a, limit=3)) == [b, c, d, e]


def test_list_before(client, ws):
    """`before` gives the page that ends just ahead of the cursor, in the requested order."""
    a, b, c, d, e = (ws.store().id for _ in range(5))
    assert ids(client.vector_stores.list(before=a, limit=2)) == [c, b]
    assert ids(client.vector_stores.list(before=c)) == [e, d]
    assert ids(client.vector_stores.list(before=e, limit=2, order="asc")) == [c, d]
    assert ids(client.vector_stores.list(before=e)) == []


def test_list_envelope(client, topics):
    """A page carries `first_id`, `last_id` and a `has_more` that is false on a full last page."""
    files = client.vector_stores.files
    for limit, has_more in ((4, True), (5, False)):
        body = files.with_raw_response.list(topics.id, limit=limit).http_response.json()
        assert (body["object"], len(body["data"]), body["has_more"]) == ("list", limit, has_more)
        assert (body["first_id"], body["last_id"]) == (body["data"][0]["id"], body["data"][-1]["id"])
    beyond = files.list(topics.id, after=body["last_id"])
    assert (beyond.data, beyond.has_more) == ([], False)


def test_store_file_list_pagination(client, crowd):
    """Pages hold 20 files by default and 100 at most; auto-paging visits each file once."""
    files = client.vector_stores.files
    everything = ids(files.list(crowd.id, limit=100))
    assert len(set(everything)) == len(everything) == 61
    assert ids(files.list(crowd.id)) == everything[:20]
    assert auto_paged_ids(files.list(crowd.id, limit=7), at_most=100) == everything
    assert auto_paged_ids(files.list(crowd.id, order="asc"), at_most=100) == everything[::-1]
    assert ids(files.list(crowd.id, before=everything[40], limit=10)) == everything[30:40]
    for bad in ({"limit": 0}, {"limit": 101}, {"order": "sideways"}, {"filter": "unheard_of"}):
        with api_error():
            files.list(crowd.id, **bad)


def test_auto_paging_while_deleting(client, ws):
    """Convention: an `after` cursor stays valid once the object it names is deleted."""
    start = ws.file()
    made = [ws.file(f"{n}.txt").id for n in range(5)]
    store = ws.settled(ws.store(file_ids=made))
    for member in itertools.islice(client.vector_stores.files.list(store.id, limit=2), 10):
        client.vector_stores.files.delete(member.id, vector_store_id=store.id)
    wait_for(lambda: ids(client.vector_stores.files.list(store.id)), lambda left: left == [])
    deleted = []
    for file in itertools.islice(client.files.list(order="asc", after=start.id, limit=2), 10):
        assert file.id in made
        deleted.append(client.files.delete(file.id).id)
    assert deleted == made


# Vector store files


def test_upload_and_poll(client, ws):
    """A store file has the id of its file, and is searchable as soon as it is `completed`."""
    store = ws.store()
    try:
        member = client.vector_stores.files.upload_and_poll(
            vector_store_id=store.id,
            file=("bees.md", TOPICS["bees.txt"].encode()),
            attributes={"lang": "en"},
            max_wait_seconds=WAIT_SECONDS,
        )
        hits = client.vector_stores.search(store.id, query=BEES)
    finally:
        ws.adopt(store)
    assert (member.status, member.last_error, member.vector_store_id) == ("completed", None, store.id)
    assert member.attributes == {"lang": "en"}
    assert member.chunking_strategy.type == "static"
    assert client.files.retrieve(member.id).filename == "bees.md"
    assert [hit.file_id for hit in hits.data] == [member.id]


def test_store_file_content(client, ws):
    """Parsed content is a page of text parts holding the text once, without chunk overlap."""
    lines = [f"MemoryTable entry E{n:03}X records a routine delivery of office supplies." for n in range(40)]
    store, file = ws.store(), ws.file("ledger.txt", "\n".join(lines))
    ws.attach(store, file, chunking_strategy=static(100, 50))
    page = client.vector_stores.files.content(file.id, vector_store_id=store.id)
    assert page.object == "vector_store.file_content.page"
    assert {part.type for part in page.data} == {"text"}
    assert "".join("".join(part.text for part in page.data).split()) == "".join("".join(lines).split())


def test_attributes_keep_their_types_and_limits(client, ws):
    """Attributes are up to 16 strings, numbers or booleans; keys 64 characters, strings 512."""
    store, file = ws.store(), ws.topic("bees.txt")
    good = {"text": "7", "whole": 1, "real": 0.25, "flag": True, "k" * 64: "é" * 512}
    good |= {f"pad{n}": n for n in range(11)}
    member = ws.attach(store, file, attributes=good)
    (hit,) = client.vector_stores.search(store.id, query=BEES).data
    for seen in (member.attributes, hit.attributes):
        assert seen == good
        assert seen["flag"] is True and not isinstance(seen["whole"], bool)
    spare = ws.file()
    for bad in (good | {"extra": 1}, {"k" * 65: 1}, {"k": "v" * 513}, {"k": ["a"]}, {"k": {"a": 1}}):
        with api_error():
            client.vector_stores.files.create(store.id, file_id=spare.id, attributes=bad)
        with api_error():
            client.vector_stores.files.update(file.id, vector_store_id=store.id, attributes=bad)
    assert ids(client.vector_stores.files.list(store.id)) == [file.id]


def test_attributes_update(client, ws):
    """Convention: an update replaces the whole map. It affects filters, in that store only."""
    stores, file = client.vector_stores, ws.topic("bees.txt")
    store, other = ws.store(), ws.store()
    old, new = {"state": "draft", "stale": True}, {"state": "final"}
    ws.attach(store, file, attributes=old)
    ws.attach(other, file, attributes=old)

    def found(target, state):
        page = stores.search(target.id, query=BEES, filters=where("state", "eq", state))
        return [hit.attributes for hit in page.data]

    assert found(store, "draft") == [old]
    assert stores.files.update(file.id, vector_store_id=store.id, attributes=new).attributes == new
    assert stores.files.retrieve(file.id, vector_store_id=store.id).attributes == new
    wait_for(lambda: found(store, "final"), lambda seen: seen == [new])
    assert found(store, "draft") == []
    assert (found(other, "draft"), found(other, "final")) == ([old], [])


def test_static_chunking(client, ws):
    """Chunk size and overlap shape the results, per store, and no text is lost."""
    marks = [f"M{n:02}X" for n in range(60)]
    body = " ".join(f"The harbour log says that ship {mark} came in with the tide." for mark in marks)
    file = ws.file("log.txt", body)

    def chunks(size, overlap):
        store = ws.store()
        member = ws.attach(store, file, chunking_strategy=static(size, overlap))
        assert (member.status, member.chunking_strategy.model_dump()) == ("completed", static(size, overlap))
        page = client.vector_stores.search(store.id, query="harbour log ship tide", max_num_results=50)
        return [text_of(hit) for hit in page.data]

    whole, small, overlapping = chunks(4096, 0), chunks(100, 0), chunks(100, 50)
    assert len(whole) == 1 and len(small) >= 6
    assert all(len(chunk.split()) <= 110 for chunk in small + overlapping)
    assert sum(map(len, overlapping)) > 1.2 * sum(map(len, small))
    for texts in (whole, overlapping):
        assert all(any(mark in chunk for chunk in texts) for mark in marks)


def test_static_chunking_bounds(client, ws):
    """Chunks hold 100 to 4096 tokens, and overlap by no more than half of that."""
    store, file = ws.store(), ws.file()
    for bad in (static(99, 0), static(4097, 0), static(100, 51), static(100, -1), {"type": "static"}):
        with api_error():
            client.vector_stores.files.create(store.id, file_id=file.id, chunking_strategy=bad)
        with api_error():
            client.vector_stores.file_batches.create(store.id, file_ids=[file.id], chunking_strategy=bad)
        with api_error():
            ws.store(file_ids=[file.id], chunking_strategy=bad)
    assert counts(client.vector_stores.retrieve(store.id)) == {}
    assert ws.attach(store, file, chunking_strategy=static(4096, 2048)).status == "completed"
    auto = ws.attach(store, ws.file(), chunking_strategy={"type": "auto"})
    assert (auto.status, auto.chunking_strategy.type) == ("completed", "static")


def test_detaching_a_file(client, ws):
    """Detaching affects one store only, keeps the file, and can be undone."""
    stores, file = client.vector_stores, ws.topic("bees.txt")
    store, other = (ws.settled(ws.store(file_ids=[file.id])) for _ in range(2))
    assert names(stores.search(store.id, query=BEES)) == ["bees.txt"]
    result = stores.files.delete(file.id, vector_store_id=store.id)
    assert (result.id, result.deleted) == (file.id, True)
    wait_for(lambda: names(stores.search(store.id, query=BEES)), lambda left: left == [])
    with api_error(openai.NotFoundError):
        stores.files.retrieve(file.id, vector_store_id=store.id)
    assert names(stores.search(other.id, query=BEES)) == ["bees.txt"]
    assert ws.attach(store, file).status == "completed"
    assert names(stores.search(store.id, query=BEES)) == ["bees.txt"]


def test_attaching_twice(client, ws):
    """Convention: attaching a file again succeeds and duplicates nothing, so retries are safe."""
    store, file = ws.store(), ws.topic("bees.txt")
    assert [ws.attach(store, file).status for _ in range(2)] == ["completed"] * 2
    assert counts(ws.settled(store)) == {"completed": 1, "total": 1}
    assert names(client.vector_stores.search(store.id, query=BEES)) == ["bees.txt"]


def test_deleting_a_file_removes_it_from_every_store(client, ws):
    """A deleted file leaves the results, listing and counts of every store that held it."""
    stores = client.vector_stores
    gone, kept = ws.topic("bees.txt"), ws.file("kept.txt", "Bees fly home to the hive with nectar.")
    holders = [ws.settled(ws.store(file_ids=[gone.id, kept.id])).id for _ in range(3)]
    for store_id in holders:
        assert sorted(names(stores.search(store_id, query=BEES))) == ["bees.txt", "kept.txt"]
    client.files.delete(gone.id)
    for store_id in holders:
        wait_for(lambda s=store_id: names(stores.search(s, query=BEES)), lambda left: left == ["kept.txt"])
        wait_for(lambda s=store_id: ids(stores.files.list(s)), lambda left: left == [kept.id])
        assert counts(stores.retrieve(store_id)) == {"completed": 1, "total": 1}


def test_unreadable_file_fails(client, ws):
    """A corrupt document is accepted, then ends `failed` with `last_error`; the store stays usable."""
    stores, store = client.vector_stores, ws.store()
    bad = ws.attach(store, ws.file(*BROKEN_PDF))
    assert (bad.status, bad.usage_bytes) == ("failed", 0)
    assert bad.last_error.code in ("invalid_file", "unsupported_file") and bad.last_error.message
    good = ws.attach(store, ws.topic("bees.txt"))
    store = ws.settled(store)
    assert (store.status, counts(store)) == ("completed", {"completed": 1, "failed": 1, "total": 2})
    assert ids(stores.files.list(store.id, filter="failed")) == [bad.id]
    assert ids(stores.files.list(store.id, filter="completed")) == [good.id]
    assert names(stores.search(store.id, query=BEES)) == ["bees.txt"]


# File batches


def test_batch_with_file_ids(client, ws):
    """With `file_ids`, the batch's attributes and chunking apply to every file."""
    batches, store = client.vector_stores.file_batches, ws.store()
    file_ids = [ws.topic(name).id for name in TOPICS]
    batch = ws.batch(store, file_ids=file_ids, attributes={"wave": 1}, chunking_strategy=static(200, 20))
    assert (batch.status, batch.vector_store_id) == ("completed", store.id)
    assert counts(batch) == {"completed": 5, "total": 5}
    members = batches.list_files(batch.id, vector_store_id=store.id).data
    assert sorted(m.id for m in members) == sorted(file_ids)
    for member in members:
        assert (member.attributes, member.chunking_strategy.model_dump()) == ({"wave": 1}, static(200, 20))


def test_batch_with_per_file_settings(client, ws):
    """With `files`, each entry has its own settings and the batch-wide ones are ignored."""
    store, (a, b, c) = ws.store(), (ws.file().id for _ in range(3))
    files = [
        {"file_id": a, "attributes": {"n": 1}, "chunking_strategy": static(150, 10)},
        {"file_id": b, "attributes": {"n": 2}, "chunking_strategy": static(250, 0)},
        {"file_id": c},
    ]
    batch = ws.batch(store, files=files, attributes={"shared": True}, chunking_strategy=static(333, 33))
    assert counts(batch) == {"completed": 3, "total": 3}
    got = {m.id: m for m in client.vector_stores.files.list(store.id).data}
    assert (got[a].attributes, got[a].chunking_strategy.model_dump()) == ({"n": 1}, static(150, 10))
    assert (got[b].attributes, got[b].chunking_strategy.model_dump()) == ({"n": 2}, static(250, 0))
    assert not got[c].attributes and got[c].chunking_strategy.model_dump() != static(333, 33)


def test_batch_listing(client, ws):
    """A batch lists its own files only, by page and by status; one failure spares the rest."""
    batches, store = client.vector_stores.file_batches, ws.store()
    ws.batch(store, file_ids=[ws.file().id])
    good, bad = [ws.topic(name).id for name in TOPICS], ws.file(*BROKEN_PDF).id
    batch = ws.batch(store, file_ids=[bad, *good])
    assert batch.status != "in_progress"
    assert counts(batch) == {"completed": 5, "failed": 1, "total": 6}

    def listed(**params):
        return batches.list_files(batch.id, vector_store_id=store.id, **params)

    everything = ids(listed())
    assert sorted(everything) == sorted([bad, *good])
    assert ids(listed(limit=2)) == everything[:2]
    assert auto_paged_ids(listed(limit=2, order="asc")) == everything[::-1]
    assert ids(listed(filter="failed")) == [bad]
    assert sorted(auto_paged_ids(listed(filter="completed", limit=2))) == sorted(good)


def test_batch_upload_and_poll(client, ws):
    """Concurrent uploads join an existing file in one batch, searchable once polling returns."""
    store, earlier = ws.store(), ws.file()
    try:
        batch = client.vector_stores.file_batches.upload_and_poll(
            store.id, files=[(name, text.encode()) for name, text in TOPICS.items()], file_ids=[earlier.id]
        )
        hits = client.vector_stores.search(store.id, query=LAVA)
    finally:
        ws.adopt(store)
    assert (batch.status, counts(batch)) == ("completed", {"completed": 6, "total": 6})
    assert names(hits)[0] == "lava.txt"


def test_batch_cancel(client, ws):
    """Convention: cancelling succeeds even if it comes too late. No file is left in progress."""
    batches, store = client.vector_stores.file_batches, ws.store()
    batch = batches.create(store.id, file_ids=[ws.topic(name).id for name in TOPICS])
    assert batches.cancel(batch.id, vector_store_id=store.id).id == batch.id
    batch = wait_for(
        lambda: batches.retrieve(batch.id, vector_store_id=store.id), lambda b: b.status != "in_progress"
    )
    tally = batch.file_counts
    assert tally.cancelled + tally.completed == tally.total == 5
    assert batch.status in (("cancelled",) if tally.cancelled else ("cancelled", "completed"))
    done = ids(batches.list_files(batch.id, vector_store_id=store.id, filter="completed"))
    assert len(done) == tally.completed
    assert {hit.file_id for hit in client.vector_stores.search(store.id, query=BEES).data} <= set(done)


# Search


def test_search_with_a_string(client, topics):
    """The best chunk comes first, with its file's id, name, attributes and text."""
    for query, name in ((BEES, "bees.txt"), ('Why does a volcano erupt ("magma" -> lava)?', "lava.txt")):
        page = client.vector_stores.search(topics.id, query=query)
        best = page.data[0]
        assert (best.filename, best.attributes) == (name, {"topic": name})
        assert TOPICS[name] in text_of(best)
        assert client.files.retrieve(best.file_id).filename == name
    body = client.vector_stores.with_raw_response.search(topics.id, query=BEES).http_response.json()
    assert (body["object"], body["search_query"]) == ("vector_store.search_results.page", [BEES])
    assert (body["has_more"], body["next_page"]) == (False, None)


def test_search_with_a_list(client, topics):
    """Every query in a list contributes, and no chunk is returned twice."""

    def scores(query):
        hits = client.vector_stores.search(topics.id, query=query).data
        assert len({hit.file_id for hit in hits}) == len(hits)
        return {hit.filename: hit.score for hit in hits}

    for queries in ([BEES, LAVA], [LAVA, BEES]):
        together = scores(queries)
        assert together["lava.txt"] > scores(BEES).get("lava.txt", 0)
        assert together["bees.txt"] > scores(LAVA).get("bees.txt", 0)
    assert next(iter(scores([BEES, "bees and honey"]))) == "bees.txt"
    assert len(client.vector_stores.search(topics.id, query=[BEES, LAVA], max_num_results=1).data) == 1


def test_search_max_num_results(client, crowd):
    """A search returns 10 results by default, and from 1 to 50 on request."""
    assert len(client.vector_stores.search(crowd.id, query=BEES).data) == 10
    for n in (1, 23, 50):
        page = client.vector_stores.search(crowd.id, query=BEES, max_num_results=n)
        assert len(set(names(page))) == len(page.data) == n
    for n in (0, 51):
        with api_error():
            client.vector_stores.search(crowd.id, query=BEES, max_num_results=n)


def test_search_rankers_and_scores(client, topics):
    """Under every ranker, `none` included, scores lie in [0, 1] and descend."""
    variants = [{"ranking_options": {"ranker": r}} for r in ("none", "auto", "default-2024-11-15")]
    for params in ({}, {"rewrite_query": True}, *variants):
        for query in (f"{BEES} and bread", [BEES, "bees and bread"]):
            page = client.vector_stores.search(topics.id, query=query, **params)
            scores = [hit.score for hit in page.data]
            assert len(scores) >= 2 and names(page)[0] in ("bees.txt", "bread.txt"), params
            assert scores == sorted(scores, reverse=True), params
            assert scores[-1] >= 0 and 0 < scores[0] <= 1, params


def test_search_score_threshold(client, topics):
    """`score_threshold` drops exactly the results whose reported score is below it."""

    def search(threshold):
        options = {"score_threshold": threshold}
        return client.vector_stores.search(topics.id, query=f"{BEES} and bread", ranking_options=options)

    everything = search(0)
    high, low = everything.data[0].score, everything.data[1].score
    assert high > low
    assert names(search((high + low) / 2)) == ["bees.txt"]
    assert names(search(low * 0.99))[:2] == names(everything)[:2]
    assert all(hit.score == 1 for hit in search(1).data)


# Filters


def test_filter_eq_and_ne(matching):
    """`eq` and `ne` compare whole strings, numbers and booleans."""
    assert matching(where("region", "eq", "eu")) == "ab"
    assert matching(where("region", "eq", "e")) == ""
    assert matching(where("year", "eq", 2023)) == matching(where("year", "eq", 2023.0)) == "c"
    assert matching(where("public", "eq", False)) == "bd"
    assert matching(where("note", "eq", "x")) == "e"
    assert matching(where("absent", "eq", "x")) == ""
    assert matching(where("region", "ne", "eu")) == "cde"
    assert matching(where("year", "ne", 2023)) == "abde"
    assert matching(where("public", "ne", False)) == "ace"


def test_filter_ranges(matching):
    """`gt`, `gte`, `lt` and `lte` compare numbers by value."""
    assert matching(where("year", "gt", 2023)) == "de"
    assert matching(where("year", "gte", 2023)) == "cde"
    assert matching(where("year", "lt", 2023)) == "ab"
    assert matching(where("year", "lte", 2023)) == "abc"
    assert matching(where("pages", "gt", 9)) == "bce"
    assert matching(where("rating", "gt", 2.25)) == "bcd"
    assert matching(where("rating", "lt", 0)) == "e"
    assert matching(where("absent", "lt", 1)) == ""


def test_filter_in_and_nin(matching):
    """`in` and `nin` test membership in a list of strings or numbers."""
    assert matching(where("region", "in", ["eu", "apac", "mars"])) == "abe"
    assert matching(where("year", "in", [2021, 2024])) == "ad"
    assert matching(where("region", "in", ["mars"])) == ""
    assert matching(where("region", "nin", ["eu", "apac"])) == "cd"
    assert matching(where("year", "nin", [2021, 2024])) == "bce"


def test_filter_and_or_nested(matching):
    """`and` and `or` combine filters and nest inside each other."""
    eu, us, public = where("region", "eq", "eu"), where("region", "eq", "us"), where("public", "eq", True)
    assert matching(all_of(eu, public)) == "a"
    assert matching(all_of(eu, us)) == ""
    assert matching(any_of(eu, public)) == "abce"
    assert matching(all_of(any_of(eu, us), public)) == "ac"
    recent = any_of(where("year", "gte", 2025), where("pages", "in", [100]))
    assert matching(any_of(all_of(public, recent), all_of(eu, where("year", "nin", [2021])))) == "bce"


def test_selective_filter_applies_before_the_result_limit(client, crowd):
    """A filter finds its one match although 60 other files fit the query better."""
    stores = client.vector_stores
    unfiltered = names(stores.search(crowd.id, query=BEES, max_num_results=50))
    assert len(unfiltered) == 50 and "rare.txt" not in unfiltered
    for filters in (where("tenant", "eq", "rare"), where("tenant", "nin", ["common"]), where("n", "gt", 59)):
        for ranker in ("auto", "none"):
            page = stores.search(
                crowd.id, query=BEES, filters=filters, max_num_results=1, ranking_options={"ranker": ranker}
            )
            assert names(page) == ["rare.txt"], (filters, ranker)


# Errors


def test_not_found(client, ws):
    """Convention: every unknown id, and every file or batch of another store, is a 404."""
    stores, files, batches = (
        client.vector_stores,
        client.vector_stores.files,
        client.vector_stores.file_batches,
    )
    home, elsewhere, file = ws.store(), ws.store().id, ws.file()
    batch = ws.batch(home, file_ids=[file.id])
    no_store, no_file = f"vs_{uuid.uuid4().hex}", f"file-{uuid.uuid4().hex}"
    for call in (
        lambda: client.files.retrieve(no_file),
        lambda: stores.retrieve(no_store),
        lambda: stores.update(no_store, name="x"),
        lambda: stores.delete(no_store),
        lambda: stores.search(no_store, query="x"),
        lambda: files.list(no_store),
        lambda: files.create(no_store, file_id=file.id),
        lambda: files.create(home.id, file_id=no_file),
        lambda: files.retrieve(file.id, vector_store_id=elsewhere),
        lambda: files.content(file.id, vector_store_id=elsewhere),
        lambda: files.update(file.id, vector_store_id=elsewhere, attributes={"a": 1}),
        lambda: files.delete(file.id, vector_store_id=elsewhere),
        lambda: batches.create(no_store, file_ids=[file.id]),
        lambda: batches.retrieve(batch.id, vector_store_id=elsewhere),
        lambda: batches.list_files(batch.id, vector_store_id=elsewhere),
        lambda: batches.cancel(batch.id, vector_store_id=elsewhere),
    ):
        with api_error(openai.NotFoundError):
            call()


def test_bad_request(client, ws):
    """An invalid request is a 400 of type `invalid_request_error`, never a 422, and changes nothing."""
    stores, batches = client.vector_stores, client.vector_stores.file_batches
    store, file = ws.store().id, ws.file().id
    for call in (
        lambda: ws.file(purpose="unheard_of"),
        lambda: stores.search(store, query=openai.omit),
        lambda: stores.search(store, query="x", ranking_options={"ranker": "unheard_of"}),
        lambda: stores.search(store, query="x", ranking_options={"score_threshold": 1.1}),
        lambda: stores.search(store, query="x", ranking_options={"score_threshold": -0.1}),
        lambda: stores.search(store, query="x", filters=where("k", "unheard_of", 1)),
        lambda: stores.search(store, query="x", filters=all_of({"type": "eq", "key": "k"})),
        lambda: stores.search(store, query="x", filters={"type": "or"}),
        lambda: stores.files.create(store, file_id=openai.omit),
        lambda: batches.create(store),
        lambda: batches.create(store, file_ids=[]),
        lambda: batches.create(store, file_ids=[file], files=[{"file_id": file}]),
    ):
        with api_error() as caught:
            call()
        assert caught.value.type == "invalid_request_error"
    assert counts(stores.retrieve(store)) == {}


def test_wrong_key(client, ws):
    """A wrong key is a 401 with code `invalid_api_key`, for reads and writes alike."""
    store, file = ws.store(), ws.file()
    with connect(client.base_url, f"wrong-{uuid.uuid4().hex}") as stranger:
        for call in (
            lambda: stranger.files.list(),
            lambda: stranger.files.content(file.id),
            lambda: stranger.files.delete(file.id),
            lambda: stranger.vector_stores.list(),
            lambda: stranger.vector_stores.search(store.id, query="x"),
            lambda: stranger.vector_stores.files.create(store.id, file_id=file.id),
            lambda: stranger.vector_stores.file_batches.create(store.id, file_ids=[file.id]),
            lambda: stranger.vector_stores.delete(store.id),
        ):
            with api_error(openai.AuthenticationError) as caught:
                call()
            assert caught.value.code == "invalid_api_key"
    assert client.files.retrieve(file.id).id == file.id
    assert counts(client.vector_stores.retrieve(store.id)) == {}
