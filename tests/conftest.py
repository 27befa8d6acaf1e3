import os
import sys
import uuid
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

from bookwheel import Library
from bookwheel.readers.pool import ReaderPool
from bookwheel.settings import Settings
from chat_server import ChatServer
from databases import Cluster, homes
from helpers import SAMPLES, WordEmbedder, WordReranker, write
from servers import Endpoint, Server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests must never touch a real library or endpoint. They do share the cache of models.
for variable in [name for name in os.environ if name.startswith("BOOKWHEEL_") and name != "BOOKWHEEL_CACHE"]:
    del os.environ[variable]


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Keep each test's library in PostgreSQL.")
    parser.addoption(
        "--list-skipped", metavar="FILE", help="Write the skipped tests there, for `pytest @FILE`."
    )


def pytest_terminal_summary(terminalreporter, config):
    if file := config.option.list_skipped:
        skipped = {report.nodeid.partition("[")[0] for report in terminalreporter.stats.get("skipped", ())}
        Path(file).write_text("".join(f"{test}\n" for test in sorted(skipped)))


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("REQUIRE_EXTRAS"):
        pytest.skip("is slow: set REQUIRE_EXTRAS=1")
    if item.config.option.postgres and item.get_closest_marker("embedded"):
        pytest.skip("is about the embedded backend's files")


@pytest.fixture(scope="session")
def cluster():
    with Cluster(fsync="off") as cluster:
        yield cluster


@pytest.fixture(scope="session", autouse=True)
def backend(request):
    if request.config.option.postgres:
        homes.cluster = request.getfixturevalue("cluster")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOKWHEEL_HOME", str(homes.of(tmp_path)))
    return homes.of(tmp_path)


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture(scope="session")
def readers():
    """Starting a reading process takes longer than most tests do."""
    with closing(ReaderPool(Settings())) as pool:
        yield pool


@pytest.fixture
def library(home, embedder, readers):
    with (
        Library(home, embedder=embedder, reranker=WordReranker()) as library,
        patch.object(library, "_readers", readers),
    ):
        yield library


@pytest.fixture
def store(library):
    """An empty store with stand-in models."""
    return library.store("test")


@pytest.fixture
def memory(library):
    return library.memory("user/ines")


@pytest.fixture
def real_memory(real_library):
    return real_library.memory(uuid.uuid4().hex)


@pytest.fixture(scope="session")
def real_library(tmp_path_factory):
    with Library(homes.of(tmp_path_factory.mktemp("real"))) as library:
        yield library


@pytest.fixture
def real_store(real_library):
    """An empty store with the default models."""
    return real_library.store(uuid.uuid4().hex)


@pytest.fixture(scope="session")
def samples(real_library):
    store = real_library.store("samples")
    assert not store.ingest(SAMPLES).failed
    return store


@pytest.fixture
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def chat():
    with ChatServer() as chat:
        yield chat


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With the default models and an admin key."""
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def without_extras(tmp_path, monkeypatch, readers, request):
    """As if the extras were not installed, also in reading processes. Call it to have them back."""
    blocked = ("rapidocr", "av")
    write(tmp_path / "blocker/sitecustomize.py", f"import sys; sys.modules.update(dict.fromkeys({blocked}))")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path / "blocker")
        readers.close()  # a process keeps the extras that it started with
        request.addfinalizer(readers.close)
        for module in blocked:
            patch.setitem(sys.modules, module, None)
        yield patch.undo
