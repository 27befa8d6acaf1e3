"""Ingest on a real Ray cluster of two nodes, on loopback."""

import json
import secrets
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

from bookwheel import InputError, Library, ModelError
from helpers import ROOT, SAMPLES, WordEmbedder, counts, optional, write


@pytest.fixture(scope="module")
def nodes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps every port on loopback
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.setenv("PYTHONPATH", str(ROOT / "tests"))
        ray = optional("ray", "ray")
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 2**28}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            cluster.add_node(**node)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


@pytest.fixture
def address(nodes):
    return nodes.address


def contents(library):
    (store,) = library.stores()
    reader, table = library.store(store.id).reader(), library._storage.documents(store.id)
    documents = reader.all()
    passages = [
        (d.name, d.title, d.language, d.attributes, reader.passages(d.id, 0, 10**6)) for d in documents
    ]
    return passages, np.vstack([rows for d in documents for _, rows in table.whole(d.id).vectors])


def test_it_gives_what_a_local_ingest_gives(address, home, tmp_path):
    docs = shutil.copytree(SAMPLES, tmp_path / "docs")
    write(docs / "broken.pdf", b"%PDF-1.7 and no more")
    command = [sys.executable, "-m", "bookwheel", "ingest", docs, "--ray", address, "--attr", "n=1", "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    with Library(home) as on_ray, Library(tmp_path / "local") as local:
        report = local.store().ingest(docs, attributes={"n": 1})
        assert finished.returncode == 1 and "Traceback" not in finished.stderr, finished.stderr
        assert json.loads(finished.stdout)["failed"] == [list(pair) for pair in report.failed] != []
        (passages, vectors), (own_passages, own_vectors) = contents(on_ray), contents(local)
        assert passages == own_passages and len(passages) == report.added > 5
        assert np.sum(vectors * own_vectors, axis=1).min() > 0.995
        assert on_ray.store().ingest(docs).unchanged == report.added


def test_an_interrupted_ingest_goes_on_and_embeds_only_on_the_nodes(address, store, embedder, tmp_path):
    def interrupt(done, total, name):
        if done >= 10:
            raise KeyboardInterrupt

    for n in range(60):
        write(tmp_path / f"docs/{n}.txt", f"Heron number {n}.")
    with pytest.raises(KeyboardInterrupt):
        store.ingest(tmp_path / "docs", ray=address, progress=interrupt)
    kept = len(store.documents())
    assert 0 < kept < 60 and counts(store.ingest(tmp_path / "docs", ray=address)) == (
        60 - kept,
        0,
        kept,
        0,
        0,
    )
    assert len(store.search("heron", k=100)) == 60 and not any("Heron" in text for text in embedder.seen)


def test_a_gpu_gets_the_embedder_on_pytorch(nodes, home, tmp_path, monkeypatch):
    """Ray is only told of the GPU, so PyTorch falls back on the CPU. It shows in fp32's vectors."""
    optional("sentence_transformers", "torch")
    file = SAMPLES / "refund-policy.md"
    node = nodes.add_node(num_cpus=0, num_gpus=1, node_ip_address="127.0.0.1", object_store_memory=2**28)
    with Library(home) as on_ray:
        on_ray.store().ingest(file, ray=nodes.address)
        nodes.remove_node(node)
        monkeypatch.setenv("BOOKWHEEL_PRECISION", "fp32")
        with Library(tmp_path / "local") as local:
            local.store().ingest(file)
            assert np.allclose(contents(on_ray)[1], contents(local)[1], atol=5e-4)


class OtherOnTheNodes(WordEmbedder):
    def __reduce__(self):
        return WordEmbedder, (64, 1)


def test_a_node_with_another_model_stops_it(address, home, tmp_path):
    with Library(home, embedder=OtherOnTheNodes()) as library, pytest.raises(ModelError, match="A node"):
        library.store().ingest(write(tmp_path / "a.txt", "Herons."), ray=address)


def test_a_wrong_address_is_refused_before_anything_is_written(library, store, tmp_path):
    optional("ray", "ray")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for wrong in ("", "ray://127.0.0.1:10001", 6379, f"127.0.0.1:{unused.getsockname()[1]}"):
            with pytest.raises(InputError, match=r"HOST:PORT|No Ray cluster"):
                store.ingest(tmp_path, ray=wrong)
    assert library.stores() == []


def test_the_missing_extra_is_named(store, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray.data", None)
    with pytest.raises(InputError, match=r"pip install '.\[ray\]'"):
        store.ingest(tmp_path, ray="auto")
