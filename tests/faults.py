"""Killing writers at random moments, while other processes read and write. benchmarks/faults.py uses it too.

A writer prints each step before it begins it, and again once it has returned.
"""

import json
import random
import re
import subprocess
import threading
import time
from functools import partial
from itertools import count
from pathlib import Path

from bookwheel import Document, Library, NotFoundError, Turn
from helpers import WordEmbedder, WordReranker, python, write

NAMES, PARTS = [f"doc{n}" for n in range(8)], 12
VICTIMS = ("add", "remember", "ingest", "reindex", "embed")


def open_library(home):
    return Library(home, embedder=WordEmbedder(), reranker=WordReranker())


def version(number):
    """Of many passages, each of which says which version it is from."""
    return "\n\n".join(f"## Part {n}\n\nmarker version{number} " + "word " * 60 for n in range(PARTS))


def write_forever(home, role, seed):
    library, draw, folder = open_library(home), random.Random(seed), Path(home).parent / "files"
    store, memory = library.store("shared"), library.memory("shared")
    if role == "embed":
        with library.indexer().turn():  # as a worker starts, so that it need not wait out a lease
            pass

    def step(slot, value, work, *arguments):
        print(json.dumps(["begun", slot, value]), flush=True)
        report = work(*arguments)
        assert not getattr(report, "failed", None), report
        print(json.dumps(["done", slot, value]), flush=True)

    for number in count(seed * 10**6):
        name = f"{role}-{draw.choice(NAMES)}"
        if role == "reindex":
            step("", None, store.reindex, None, draw.choice([50, 100, 200]))
        elif role == "remember":
            step(f"fact {name}", number, memory.remember, f"{name} is {number}", name)
            step(
                f"turns {number}",
                3,
                memory.record,
                [Turn("Ines", f"turn {n}") for n in range(3)],
                str(number),
            )
        elif role == "ingest":
            step(name, number, store.ingest, write(folder / f"{name}.md", version(number)))
        elif role == "embed":
            step(name, number, partial(store.add, wait=False), [Document(name, version(number))])
            step("", None, store.wait)
        elif draw.random() < 0.2 and any(document.name == name for document in store.documents()):
            step(name, None, store.remove, name)
        else:
            step(name, number, store.add, [Document(name, version(number))])
        time.sleep(0.15 * (role == "bystander"))  # re-indexing ends only when it has caught up


def read_forever(home):
    library = open_library(home)
    library.leave_jobs_to_workers()  # so that it is the victims who embed
    print("reading", flush=True)
    while True:
        versions = {}
        for hit in library.search("marker", k=1000, rerank=False):
            versions.setdefault(hit.name, set()).update(re.findall(r"version\d+", hit.text))
        assert all(len(seen) <= 1 for seen in versions.values()), versions
        library.memory("shared").recall("doc1 is")
        time.sleep(0.05)


class Writer:
    """`possible` has, for each slot, the last value that was acknowledged and any that was begun since."""

    def __init__(self, home, role, seed, possible):
        code = "import sys, faults; faults.write_forever(sys.argv[1], sys.argv[2], int(sys.argv[3]))"
        self.process = python(code, home, role, seed, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.possible, self.acknowledged, self.has_begun = possible, 0, threading.Event()
        self._listener = threading.Thread(target=self._listen)
        self._listener.start()

    def _listen(self):
        for line in self.process.stdout:
            stage, slot, value = json.loads(line)
            self.possible[slot] = {value} if stage == "done" else self.possible.get(slot, {None}) | {value}
            self.acknowledged += stage == "done"
            if stage == "done":
                self.has_begun.set()
        self.has_begun.set()

    def kill(self):
        """Gives the number of writes that it had acknowledged."""
        was_alive = self.process.poll() is None
        self.process.kill()
        self._listener.join()
        errors = self.process.communicate()[1]
        assert was_alive, errors
        return self.acknowledged


def stored(library, slot):
    if slot.startswith("fact "):
        facts = [fact for fact in library.memory("shared").facts() if fact.key == slot.split()[1]]
        assert len(facts) <= 1
        return int(facts[0].text.split()[-1]) if facts else None
    if slot.startswith("turns "):
        return len(library.memory("shared").turns(slot.split()[1])) or None
    try:
        text = library.store("shared").text(slot + ".md" * slot.startswith("ingest"))
    except NotFoundError:
        return None
    number = int(re.search(r"version(\d+)", text)[1])
    assert text.split() == version(number).split()
    return number


def verify(library, possible):
    for slot, values in list(possible.items()):
        if slot:
            value = stored(library, slot)
            assert value in values, (slot, value, values)
            possible[slot] = {value}
        if slot.startswith("turns "):
            del possible[slot]


def kill_writers(folder, kills, seed):
    """It raises at the first fault. Gives the number of acknowledged writes."""
    home, draw, acknowledged = Path(folder) / "library", random.Random(seed), 0
    possible = {role: {} for role in (*VICTIMS, "bystander")}
    with open_library(home) as library:
        library.store("shared").add([Document("first", "The first note.")])
        reader = python("import sys, faults; faults.read_forever(sys.argv[1])", home, stdout=subprocess.PIPE)
        bystander = Writer(home, "bystander", 0, possible["bystander"])
        try:
            reader.stdout.readline()
            for round in range(kills):
                role = VICTIMS[round % len(VICTIMS)]
                victim = Writer(home, role, round + 1, possible[role])
                assert victim.has_begun.wait(120)
                time.sleep(draw.uniform(0, 0.3))
                acknowledged += victim.kill()
                verify(library, possible[role])
                assert vars(library.check(repair=False)) == {"problems": [], "repaired": []}
                assert reader.poll() is None, "The reader has failed."
        finally:
            reader.kill()
            reader.communicate()
            acknowledged += bystander.kill()
        for own in possible.values():
            verify(library, own)
        store = library.store("shared")
        store.wait()
        hits = library.search("marker", k=1000, mode="keyword", rerank=False)
        assert {hit.name for hit in hits} == {d.name for d in store.documents()} - {"first"}
        assert (
            len(store.search("marker", k=1000, mode="vector", rerank=False)) == library.stores()[0].passages
        )
        assert library.stores()[0].pending == 0
    return acknowledged
