"""A full disk, few descriptors, and stores that go while they are searched."""

import subprocess
import sys

import pytest

from helpers import names, notes, python, system_file

OPENING = """import resource, sys, bookwheel, faults, helpers
library = faults.open_library(sys.argv[1])
"""


@pytest.mark.embedded
@pytest.mark.parametrize("limit", ["RLIMIT_FSIZE, (0", "RLIMIT_FSIZE, (150", "RLIMIT_NOFILE, (9"])
def test_a_shortage_never_costs_the_keyword_index(store, home, limit):
    store.add(notes(*(f"pelican number{n}" for n in range(200))))
    store.add(notes(new="heron"))
    files = set(home.glob("indexes/*/*.term"))
    code = f"""{OPENING}library.store("test").documents()
resource.setrlimit(resource.{limit}, 1024))
try:
    library.search("pelican", mode="keyword", rerank=False)
except bookwheel.StorageError:
    print("refused")"""
    assert python(code, home, stdout=subprocess.PIPE).communicate()[0] == "refused\n"
    assert files and all(file.exists() for file in files)
    assert names(store.search("heron", mode="keyword")) == ["new"]


@pytest.mark.embedded
def test_searching_many_stores_needs_no_descriptors_for_each(library, home):
    for n in range(40):
        library.store(f"s{n}").add(notes(a=f"pelican {n}"))
    code = f"""{OPENING}resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
assert [len(library.search("pelican", k=99)) for _ in range(2)] == [40, 40]"""
    assert python(code, home).wait() == 0


def test_searching_all_stores_outlives_the_deletion_of_one(library, embedder):
    library.store("kept").add(notes(a="pelican"))
    library.store("scratch").add(notes(b="heron"))
    usual, waiting = embedder.embed_query, [library.store("scratch").delete]
    embedder.embed_query = lambda text: (waiting and "pelican" in text and waiting.pop()()) or usual(text)
    assert names(library.search("pelican")) == ["a"] and not waiting


@pytest.mark.embedded
def test_compacting_leaves_nothing_of_a_deleted_store(library, store, home):
    store.add(notes(*(f"pelican number{n}" for n in range(100))))
    store.delete()
    library.compact()
    assert list(home.glob("indexes/*")) == []


def test_output_to_a_full_disk_gives_a_message():
    with open(system_file("/dev/full", "Linux"), "w") as full:  # noqa: PTH123
        command = [sys.executable, "-m", "bookwheel", "stores", "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and done.stderr.startswith("Error: ") and done.stderr.count("\n") == 1
