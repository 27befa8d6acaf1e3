"""Bookwheel beside two peers, in one run on one BEIR data set. Exits with 1 if a ratio misses its target.

Usage: python benchmarks/speed.py FOLDER
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import peers
from bookwheel import Document, Library, Store
from bookwheel.eval import datasets

K = 30
EVERY = 6  # of the queries; the textbook stack takes seconds over each
ROUNDS = 3  # taken in turns, so that a busy moment on the machine does not decide a ratio
WARM_UP = [Document(str(n), f"Warm-up note {n}.") for n in range(3)]


def seconds(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def ingest_seconds(system: Any, documents: list[Document]) -> float:
    """With the first search, to count any work that was put off until then."""
    return seconds(lambda: (system.add(documents), system.search("first", k=1)))


def query_seconds(search: Callable[..., Any], queries: list[str]) -> float:
    return statistics.median(seconds(partial(search, query, k=K)) for query in queries)


def process_seconds(*arguments: str) -> float:
    run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    return statistics.median(seconds(run) for _ in range(ROUNDS))


def warm_store(home: Path, precision: str) -> Store:
    """An empty store whose models are loaded, so that no timing includes that."""
    os.environ.update(BOOKWHEEL_HOME=str(home / precision), BOOKWHEEL_PRECISION=precision)
    library = Library()
    library.store("warm-up").add(WARM_UP)
    library.store("warm-up").search("note")
    return library.store()


def print_stages(store: Store, queries: list[str]) -> None:
    explained = [store.search(query, k=K, explain=True)[0].explanation for query in queries]
    times = [explanation.milliseconds for explanation in explained if explanation]
    medians = (f"{stage} {statistics.median(spent[stage] for spent in times):.2f}" for stage in times[0])
    print("\nMedian ms in each stage of a query:", ", ".join(medians))


def main(data: Path, home: Path) -> int:
    documents, queries = (
        datasets.load(data).documents,
        [question.text for question in datasets.load(data).questions][::EVERY],
    )
    textbook = peers.Textbook()
    for peer in (peers.Lance(home / "warm-up"), textbook):
        ingest_seconds(peer, WARM_UP)

    rounds = []
    for folder in (home / str(n) for n in range(ROUNDS)):
        exact, store, lance = (
            warm_store(folder, "fp32"),
            warm_store(folder, "int8"),
            peers.Lance(folder / "lance"),
        )
        rounds.append([ingest_seconds(system, documents) for system in (exact, store, lance)])
        print("Ingest in fp32, int8 and LanceDB, s:", *(f"{spent:.1f}" for spent in rounds[-1]), flush=True)
    fp32_ingest, ingest, lance_ingest = map(statistics.median, zip(*rounds, strict=True))
    textbook.add(documents)
    comparisons = [  # what, our seconds, their seconds, the least ratio
        ("ingest, against LanceDB", ingest, lance_ingest, 4),
        ("ingest, against the fp32 engine", ingest, fp32_ingest, 1.5),
        (
            "reranked query, against the textbook stack",
            query_seconds(store.search, queries),
            query_seconds(textbook.search, queries),
            6,
        ),
        (
            "query with no reranking, against LanceDB",
            query_seconds(partial(store.search, rerank=False), queries),
            query_seconds(lance.search, queries),
            3,
        ),
        (
            "`bookwheel search`, against `import sentence_transformers`",
            process_seconds("-m", "bookwheel", "search", queries[0]),
            process_seconds("-c", "import sentence_transformers"),
            4,
        ),
    ]
    print("| | Bookwheel, ms | other, ms | ratio | target |\n| --- | --- | --- | --- | --- |")
    for what, ours, theirs, target in comparisons:
        print(f"| {what} | {1000 * ours:,.1f} | {1000 * theirs:,.1f} | {theirs / ours:.1f} | {target} |")
    print_stages(store, queries)
    return any(theirs / ours < target for _, ours, theirs, target in comparisons)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1]), Path(scratch)))
