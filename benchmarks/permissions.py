"""What a key's filter on a list adds to a query. Exits with 1 if one costs over twice what no filter does.

Usage: python benchmarks/permissions.py FOLDER DATA_SET [--library URL] [--passages 100000]

The data set is in the BEIR layout. What is built stays in FOLDER, so that a second run is quick.
`--library` puts the store in PostgreSQL. Queries are not reranked, which would add the same time to each.
"""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import machine
from bookwheel import Library
from bookwheel.access import Grant
from bookwheel.eval import datasets
from bookwheel.records import NewDocument, Scalar
from recombined import Seeds

GROUPS, QUERIES, MOST = 300, 100, 2.0


def on_groups(kind: str, value: object) -> dict[str, Any]:
    return {"type": kind, "key": "groups", "value": value}


FILTERS = {
    "no filter": None,
    "one group": on_groups("eq", "g0"),
    "10 groups": on_groups("in", [f"g{n}" for n in range(10)]),
    "50 groups": on_groups("in", [f"g{n}" for n in range(50)]),
    "10 groups, or staff": on_groups("in", ["staff", *(f"g{n}" for n in range(10))]),
    "all but one group": on_groups("ne", "g0"),
}


def with_groups(document: NewDocument) -> NewDocument:
    """Each has three groups, and nine in ten are also for all staff."""
    chance = random.Random(document.name)
    groups: list[Scalar] = [f"g{n}" for n in chance.sample(range(GROUPS), 3)]
    return replace(document, attributes={"groups": [*groups, "staff"] if chance.random() < 0.9 else groups})


def fill(library: Library, seeds: Seeds, passages: int) -> None:
    storage = library._storage
    record = storage.stores.ensure("default", "fast", seeds.embedder)
    if storage.stores.info(record).passages != passages:
        for batch in seeds.batches(passages):
            storage.documents(record.id).write(record, list(map(with_groups, batch)))
    storage.indexes(record.id).settle()


def searcher(library: Library, where: dict[str, Any] | None) -> tuple[Callable[[str], object], float]:
    """A search as the server makes it, from the key's secret on, and the share of passages that it sees."""
    keys = library.keys()
    _, secret = keys.create("benchmark", [Grant("store", "read", "default")], where)
    share = library.scoped(keys.identify(secret)).stores()[0].passages / library.stores()[0].passages
    return lambda query: library.scoped(keys.identify(secret)).store().search(query, rerank=False), share


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--library")
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--cpu", action="store_true", help="time this process's CPU, on a busy machine")
    given = parser.parse_args()
    clock = time.process_time if given.cpu else time.perf_counter
    queries = [question.text for question in datasets.load(given.data).questions][:QUERIES]
    times: dict[str, list[float]] = {name: [] for name in FILTERS}
    with Library(given.library or given.folder / str(given.passages)) as library:
        fill(library, Seeds.of(given.folder / "seeds", [given.data]), given.passages)
        searchers = {name: searcher(library, where) for name, where in FILTERS.items()}
        for number, query in enumerate(queries):
            # In a new order each time, since the first search for a query fills caches for the rest.
            for name in random.Random(number).sample(list(FILTERS), len(FILTERS)):
                start = clock()
                hits = searchers[name][0](query)
                times[name].append(1000 * (clock() - start))
                assert hits
    medians = {name: statistics.median(own) for name, own in times.items()}
    print(f"{given.passages:,} passages, the median of {len(queries)} queries, on {machine.describe()}\n")
    print("| the key's filter | passages that pass | ms | against no filter |\n| --- | --- | --- | --- |")
    for name, median in medians.items():
        print(f"| {name} | {searchers[name][1]:.0%} | {median:.1f} | {median / medians['no filter']:.2f} |")
    return int(max(medians.values()) > MOST * medians["no filter"])


if __name__ == "__main__":
    sys.exit(main())
