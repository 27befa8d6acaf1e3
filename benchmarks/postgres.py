"""PostgreSQL beside the embedded backend, at 10,000 and 100,000 passages.

Usage: python benchmarks/postgres.py FOLDER DATA_SET...

The data sets are in the BEIR layout. It starts a PostgreSQL of its own, so `initdb` must be on the PATH.
The passages are those of scale.py, whose seeds stay in FOLDER.
"""

import os
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from bookwheel import Document, Library
from bookwheel.eval import datasets
from bookwheel.library import document_filter
from databases import Cluster
from recombined import Seeds
from scale import DEPTH, EVERY, FILTERS, WRITES, K, exact_nearest, medians, recall

SIZES = (10_000, 100_000)
SETTINGS = {"shared_buffers": "2GB", "maintenance_work_mem": "1GB", "max_wal_size": "4GB"}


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


def main(folder: Path, data_sets: list[Path]) -> None:
    seeds = Seeds.of(folder / "seeds", data_sets)
    queries = [question.text for data in data_sets for question in datasets.load(data).questions][::EVERY]
    with Cluster(**SETTINGS) as cluster:
        columns = [column for size in SIZES for column in compare(folder, cluster, size, seeds, queries)]
    print(f"{len(seeds.words):,} real passages, {len(queries)} queries, load {os.getloadavg()[1]:.1f}")
    titles = [f"{backend}, {size:,}" for size in SIZES for backend in ("embedded", "PostgreSQL")]
    print("| |", " | ".join(titles), "|\n|" + " --- |" * (1 + len(titles)))
    for name in columns[0]:
        digits = 3 if "recall" in name else 1
        print(f"| {name} |", " | ".join(f"{column[name]:,.{digits}f}" for column in columns), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]])
