"""Bookwheel's times beside those of peers or of an older checkout, in one run on one data set.

Usage: python benchmarks/speed.py FOLDER OTHER...

FOLDER is a data set for `bookwheel eval`. Each OTHER is lancedb, granite or textbook (see peers.py), or the
folder of another checkout.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import machine
from bookwheel.eval import datasets

QUERIES = 40
ROUNDS = 3  # taken in turns, so that a busy moment on the machine does not decide a ratio
DIALOGUES = 2
OURS = str(Path(__file__).parent.parent)

System = Callable[..., float]  # takes a method of timed.Timed and its arguments
Times = dict[str, dict[str, float]]  # seconds, by what was timed and by system


@contextmanager
def started(name: str) -> Iterator[System]:
    is_checkout = Path(name, "bookwheel").is_dir()
    command = [
        sys.executable,
        str(Path(__file__).with_name("timed.py")),
        "bookwheel" if is_checkout else name,
    ]
    environment = os.environ | {"PYTHONPATH": name if is_checkout else OURS}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
    ) as process:

        def ask(method: str, argument: object, **options: bool) -> float:
            print(json.dumps([method, argument, options]), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        ask("search", ["note"])  # so that it has started before another system is timed
        yield ask


def in_turns(calls: dict[str, Callable[[], float]]) -> dict[str, float]:
    rounds = [[call() for call in calls.values()] for _ in range(ROUNDS)]
    return dict(zip(calls, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def spread(items: list[object]) -> list[object]:
    return items[:: max(1, len(items) // QUERIES)][:QUERIES]


def of_documents(data: datasets.DataSet, systems: dict[str, System]) -> Times:
    texts = [{"name": each.name, "text": each.text, "title": each.title} for each in data.documents]
    content = str(data.folder) if data.folder else texts
    queries = spread([question.text for question in data.questions if question.has_answer])
    with started(OURS) as early:
        first = early("fill", content, wait=False)
    whole = {name: system("fill", content) for name, system in systems.items()}
    fusing = {name: system for name, system in systems.items() if name in ("lancedb", "granite")}
    reranking = {name: system for name, system in systems.items() if name not in fusing}
    plain = {name: partial(system, "search", queries) for name, system in fusing.items()}
    plain |= {name: partial(system, "search", queries, rerank=False) for name, system in reranking.items()}
    return {
        "to the first answer, with `wait=False`": whole | {OURS: first},
        "a whole ingest": whole,
        "a query with no reranking": in_turns(plain),
        "a reranked query": in_turns(
            {n: partial(system, "search", queries) for n, system in reranking.items()}
        ),
    }


def of_dialogues(data: datasets.DataSet, systems: dict[str, System]) -> Times:
    chosen = list(dict.fromkeys(namespace for namespace, _ in data.dialogues))[:DIALOGUES]
    threads = [
        (*place, [(turn.speaker, turn.text, turn.at.isoformat()) for turn in turns])
        for place, turns in data.dialogues.items()
        if place[0] in chosen
    ]
    queries = spread([(each.namespace, each.text) for each in data.questions if each.namespace in chosen])
    return {
        "recording": {name: system("record", threads) for name, system in systems.items()},
        "a recall": in_turns({name: partial(system, "recall", queries) for name, system in systems.items()}),
    }


def main(folder: str, *others: str) -> None:
    data = datasets.load(Path(folder))
    with ExitStack() as stack:
        systems = {name: stack.enter_context(started(name)) for name in (OURS, *others)}
        times = (of_dialogues if data.dialogues else of_documents)(data, systems)
    print(f"{data.name}, on {machine.describe()}\n\n| what | beside | Bookwheel, ms | other, ms | ratio |")
    for what, own in times.items():
        for name in (name for name in others if name in own):
            ours, theirs = 1000 * own[OURS], 1000 * own[name]
            print(f"| {what} | {name} | {ours:,.1f} | {theirs:,.1f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
