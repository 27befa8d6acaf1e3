"""PostgreSQL beside the embedded backend, at 10,000 and 100,000 passages.

Usage: python benchmarks/postgres.py [--quick] FOLDER DATA_SET...

The data sets are in the BEIR layout. It starts a PostgreSQL of its own, so `initdb` must be on the PATH.
The passages are those of scale.py, whose seeds stay in FOLDER.

With --quick it runs no model, and times only keyword search and the deletion of a store. Its libraries stay
in FOLDER, so that a second run need not fill them.
"""

import argparse
import os
import shutil
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import machine
from bookwheel import Document, Library
from bookwheel.eval import datasets
from bookwheel.library import document_filter
from databases import Cluster
from helpers import WordEmbedder
from recombined import Seeds
from scale import DEPTH, EVERY, FILTERS, WRITES, K, exact_nearest, medians, recall

SIZES = (10_000, 100_000)
SETTINGS = {"shared_buffers": "2GB", "maintenance_work_mem": "1GB", "max_wal_size": "4GB"}


class KeptCluster(Cluster):
    """Its databases stay in a folder, which the user `nobody` must be able to reach if this is root."""

    def __init__(self, folder: Path) -> None:
        super().__init__(**SETTINGS)
        self._kept = folder.resolve()

    def __enter__(self) -> "KeptCluster":
        if not self._kept.exists():
            super().__enter__().crash()
            shutil.move(self.folder, self._kept)
            if self._user:
                for path in (self._kept, *self._kept.rglob("*")):
                    shutil.chown(path, self._user)
        self.folder, self._password = self._kept, (self._kept / "password").read_text()
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options=-p {self.port}")
        return self

    def __exit__(self, *error: object) -> None:
        self._run("pg_ctl", "stop")

    def kept_database(self, name: str) -> str:
        if not self.sql(self.url("postgres"), f"SELECT 1 FROM pg_database WHERE datname = '{name}'"):
            self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


def fill(library: Library, size: int, seeds: Seeds) -> dict[str, float]:
    storage = library._storage
    record, writing = storage.stores.ensure("default", "fast", seeds.embedder), 0.0
    for batch in seeds.batches(size):
        start = time.perf_counter()
        storage.documents(record.id).write(record, batch)
        writing += time.perf_counter() - start
    start = time.perf_counter()
    storage.indexes(record.id).settle()
    return {"writing, s": writing, "building indexes, s": time.perf_counter() - start}


def recalls(library: Library, embedded: Path, queries: list[str]) -> dict[str, float]:
    """Both backends number their passages alike."""
    record = library.store().record()
    vectors = library.models.embedder(record).embed_queries(queries)
    exact, figures = exact_nearest(embedded, vectors), {}
    for name, (_, where) in FILTERS.items():
        with library._storage.indexes(record.id).view(record, document_filter(where)) as view:
            found = [[key for key, _ in view.vector(vector, DEPTH)[:K]] for vector in vectors]
        figures[f"recall, {name}"] = recall(found, exact[name])
    return figures


def searches(library: Library) -> dict:
    search = partial(library.store().search, k=K, rerank=False)
    by_filter = {f"query, {name}, ms": partial(search, where=where) for name, (_, where) in FILTERS.items()}
    return by_filter | {f"{mode} query, ms": partial(search, mode=mode) for mode in ("keyword", "vector")}


def compare(folder: Path, cluster: Cluster, size: int, seeds: Seeds, queries: list[str]) -> list[dict]:
    with ExitStack() as stack:
        home, url = Path(stack.enter_context(TemporaryDirectory(dir=folder))), cluster.database()
        libraries = [stack.enter_context(Library(location)) for location in (home, url)]
        stages = [[fill(library, size, seeds) for library in libraries]]
        ((in_database,),) = cluster.sql(url, "SELECT pg_database_size(current_database())")
        in_folder = sum(file.stat().st_size for file in home.rglob("*"))
        stages.append([{"on disk, MB": size / 1e6} for size in (in_folder, in_database)])
        stages.append([recalls(library, home, queries) for library in libraries])
        stages.append(medians(list(map(searches, libraries)), queries))
        reranked = [{"query with reranking, ms": library.store().search} for library in libraries]
        stages.append(medians(reranked, queries[::4]))
        adding = [{"adding a document, ms": partial(add, library)} for library in libraries]
        stages.append(medians(adding, queries[:WRITES]))
    return [{name: x for stage in own for name, x in stage.items()} for own in zip(*stages, strict=True)]


def add(library: Library, text: str) -> None:
    library.store().add([Document(text[:80], text)])


def kept_library(location: Path | str, size: int, seeds: Seeds) -> Library:
    library = Library(location, embedder=WordEmbedder())
    if [store.passages for store in library.stores()] != [size]:
        for store in library.stores():  # what an interrupted run has left
            library.store(store.id).delete()
        print(f"Filled {size:,} passages:", fill(library, size, seeds), file=sys.stderr)
    return library


def keyword_searches(library: Library) -> dict:
    search = partial(library.store().search, k=K, mode="keyword", rerank=False)
    return {f"keyword, {name}, ms": partial(search, where=where) for name, (_, where) in FILTERS.items()}


def delete_store(location: Path | str) -> float:
    with Library(location, embedder=WordEmbedder()) as library:
        start = time.perf_counter()
        library.store().delete()
        return time.perf_counter() - start


def writes_beside_deletion(location: Path | str) -> dict[str, float]:
    """Another process deletes the store, while this one adds to a second store 20 times a second."""
    with Library(location, embedder=WordEmbedder()) as library:

        def write() -> float:
            time.sleep(0.05)
            start = time.perf_counter()
            library.store("other").add([Document(str(start), "Herons nest by the weir.")])
            return 1000 * (time.perf_counter() - start)

        alone, beside = [write() for _ in range(WRITES)], []
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            deletion = pool.submit(delete_store, location)
            while not deletion.done():
                beside.append(write())
    return {
        "deleting the store, s": deletion.result(),
        "a write to another store before that, ms": statistics.median(alone),
        "meanwhile, ms": statistics.median(beside),
        "the slowest meanwhile, ms": max(beside),
    }


def delete_copies(folder: Path, cluster: KeptCluster, size: int) -> list[dict]:
    with TemporaryDirectory(dir=folder) as copy:
        shutil.copytree(folder / f"passages_{size}", copy, dirs_exist_ok=True)
        in_folder = writes_beside_deletion(copy)
    url = cluster.database(f"TEMPLATE passages_{size} STRATEGY FILE_COPY")
    try:
        return [in_folder, writes_beside_deletion(url)]
    finally:
        cluster.sql(cluster.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} (FORCE)")


def quick(folder: Path, seeds: Seeds, queries: list[str]) -> list[dict]:
    with KeptCluster(folder / "postgres") as cluster:
        with ExitStack() as stack:
            groups = [
                keyword_searches(stack.enter_context(kept_library(location, size, seeds)))
                for size in SIZES
                for location in (folder / f"passages_{size}", cluster.kept_database(f"passages_{size}"))
            ]
            medians(groups, queries)  # to warm every cache
            searched = medians(groups, queries)
        deleted = [column for size in SIZES for column in delete_copies(folder, cluster, size)]
    return [first | second for first, second in zip(searched, deleted, strict=True)]


def full(folder: Path, seeds: Seeds, queries: list[str]) -> list[dict]:
    with Cluster(**SETTINGS) as cluster:
        return [column for size in SIZES for column in compare(folder, cluster, size, seeds, queries)]


def main(folder: Path, data_sets: list[Path], is_quick: bool) -> None:
    if is_quick:
        seeds = Seeds.of(folder / "word-seeds", data_sets, WordEmbedder())
    else:
        seeds = Seeds.of(folder / "seeds", data_sets)
    queries = [question.text for data in data_sets for question in datasets.load(data).questions][::EVERY]
    columns = (quick if is_quick else full)(folder, seeds, queries)
    print(f"{machine.describe()}, load {os.getloadavg()[1]:.1f}")
    print(f"{len(seeds.words):,} real passages, {len(queries)} queries")
    titles = [f"{backend}, {size:,}" for size in SIZES for backend in ("embedded", "PostgreSQL")]
    print("| |", " | ".join(titles), "|\n|" + " --- |" * (1 + len(titles)))
    for name in columns[0]:
        digits = 3 if "recall" in name else 1
        print(f"| {name} |", " | ".join(f"{column[name]:,.{digits}f}" for column in columns), "|")
    keyword = next(name for name in columns[0] if name.startswith("keyword"))
    print(f"PostgreSQL's keyword search takes {columns[3][keyword] / columns[1][keyword]:.2f} times as long.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("folder", type=Path)
    parser.add_argument("data_sets", type=Path, nargs="+")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.data_sets, arguments.quick)
