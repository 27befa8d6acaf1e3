"""Score Bookwheel on a labelled data set, through its public interface. The last line printed is JSON.

Usage: python benchmarks/score.py TASK FOLDER

ranking    nDCG@10 over documents
spans      evidence found in 4,000 characters
pages      the evidence page among the top 5 hits
documents  files read, chunked and cited correctly
dialogue   evidence turns among the top 10
updates    the newer of two conflicting facts comes first
"""

import argparse
import json
import math
import re
import statistics
import tempfile
import time
import unicodedata
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from beir import rows
from bookwheel import Document, Library, Turn

SPAN_BUDGET = 4000  # characters, about 1,000 tokens
LONGEST_HIT = 3000  # characters of one hit that count
ADVERSARIAL = 5  # the LoCoMo category whose questions have no answer


class Stopwatch:
    """Times the calls made through it, by label."""

    def __init__(self):
        self.seconds = defaultdict(list)

    def __call__(self, label, function, *args, **kwargs):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        self.seconds[label].append(time.perf_counter() - start)
        return result

    def summary(self):
        return {
            "ingest_s": sum(self.seconds["ingest"]),
            "query_p50_ms": 1000 * statistics.median(self.seconds["query"] or [0]),
        }


def judged_queries(args):
    """Pair each judged query with its {document id: grade}."""
    grades = defaultdict(dict)
    for line in (args.data / "qrels" / f"{args.split}.tsv").read_text().splitlines()[1:]:
        query, document, grade = line.split("\t")
        grades[query][document] = int(grade)
    queries = rows(args.data / "queries.jsonl")
    return [(query, grades[query["_id"]]) for query in queries if query["_id"] in grades]


def fold(text):
    """Ignore case, spacing, ligatures and Markdown emphasis."""
    return " ".join(re.sub(r"[*\\]", "", unicodedata.normalize("NFKC", text)).casefold().split())


def trigrams(text):
    words = re.findall(r"\w+", fold(text))
    return set(zip(words, words[1:], words[2:], strict=False))


def dcg(gains):
    return sum(gain / math.log2(rank + 2) for rank, gain in enumerate(gains[:10]))


def percent(values):
    return 100 * statistics.mean(values)


def open_store(library, args, name="check"):
    return library.store(name, preset=args.preset) if args.preset else library.store(name)


def ranking(library, args, timed):
    store = open_store(library, args)
    corpus = rows(args.data / "corpus.jsonl")
    documents = [Document(name=d["_id"], text=d["text"], title=d["title"]) for d in corpus]
    timed("ingest", store.add, [d for d in documents if d.text or d.title])
    timed("ingest", store.search, "first", k=1, **args.search)  # counts any work put off until now
    scores = []
    for query, grades in judged_queries(args)[: args.limit]:
        hits = timed("query", store.search, query["text"], k=30, **args.search)
        names = dict.fromkeys(hit.name for hit in hits)
        ideal = dcg(sorted(grades.values(), reverse=True))
        scores.append(dcg([grades.get(name, 0) for name in names]) / ideal)
    return {"score": percent(scores), "queries": len(scores)}


def spans(library, args, timed):
    store = open_store(library, args)
    timed("ingest", store.ingest, args.data / "docs")
    scores = []
    for question in rows(args.data / "questions.jsonl")[: args.limit]:
        wanted = set().union(*(trigrams(span["text"]) for span in question["spans"]))
        found, room = set(), SPAN_BUDGET
        for hit in timed("query", store.search, question["text"], k=20, **args.search):
            if room > 0 and Path(hit.name).name == question["doc"]:
                found |= trigrams(hit.text[:room])
            room -= len(hit.text)
        if wanted:
            scores.append(len(wanted & found) / len(wanted))
    return {"score": percent(scores), "queries": len(scores)}


def pages(library, args, timed):
    store = open_store(library, args)
    timed("ingest", store.ingest, args.data / "docs")
    scores = []
    for question in rows(args.data / "questions.jsonl")[: args.limit]:
        hits = timed("query", store.search, question["text"], k=5, **args.search)
        cited = {hit.page for hit in hits[:5] if Path(hit.name).name == question["doc"]}
        scores.append(bool(cited & set(question["pages"])))
    return {"score": percent(scores), "queries": len(scores)}


def document_fault(store, case, hits):
    """Name the first expectation that the file misses, or return None."""
    hits = [hit for hit in hits[:5] if Path(hit.name).name == case["file"]]
    if not hits:
        return "not among the top 5 for its query"
    extracted = store.text(hits[0].name)
    if not all(hit.start < hit.end and extracted[hit.start : hit.end] in hit.text for hit in hits):
        return "a hit's start and end do not point at its text"
    text = fold(extracted)
    if missing := [p for p in case["must_contain"] if fold(p) not in text]:
        return f"text lacks {missing[0]!r}"
    if extra := [p for p in case.get("must_not_contain", []) if fold(p) in text]:
        return f"text holds {extra[0]!r}"
    together = case.get("same_passage", [])
    hits = [hit for hit in hits if all(fold(p) in fold(hit.text[:LONGEST_HIT]) for p in together)]
    if not hits:
        return f"no top passage holds all of {together}"
    if "page" in case and case["page"] not in {hit.page for hit in hits}:
        return f"page {case['page']} is not cited"
    return None


def documents(library, args, timed):
    store = open_store(library, args)
    cases = rows(args.data / "expectations.jsonl")
    for case in cases:
        path = args.data / "docs" / case["file"]
        timed("ingest", store.ingest, path, password=case.get("password"))
    passed = 0
    for case in cases:
        hits = timed("query", store.search, case["query"], k=5, **args.search)
        if fault := document_fault(store, case, hits):
            print(f"{case['file']}: {fault}")
        else:
            passed += 1
    return {"score": 100 * passed / len(cases), "passed": passed, "files": len(cases)}


def spoken_turn(row, position):
    meta = row["metadata"]
    speaker = meta.get("speaker") or meta["role"]
    text = row["text"].removeprefix(f"{speaker}: ")
    if caption := meta.get("image_caption"):
        text += f" [photo: {caption}]"
    spelling = "%I:%M %p on %d %B, %Y" if " on " in meta["date"] else "%B-%d-%Y"
    began = datetime.strptime(meta["date"], spelling).replace(tzinfo=UTC)
    return Turn(speaker=speaker, text=text, at=began + timedelta(seconds=position), ref=row["_id"])


def dialogue(library, args, timed):
    sittings = defaultdict(list)
    for row in rows(args.data / "corpus.jsonl"):
        sittings[row["metadata"]["conversation"], row["metadata"]["session"]].append(row)
    queries = [q for q in judged_queries(args) if q[0]["metadata"].get("category") != ADVERSARIAL]
    queries = queries[: args.limit]
    asked = {query["metadata"]["conversation"] for query, _ in queries}
    for (namespace, thread), sitting in sittings.items():
        if namespace in asked and not library.memory(namespace).turns(str(thread)):
            turns = [spoken_turn(row, n) for n, row in enumerate(sitting)]
            timed("ingest", library.memory(namespace).record, turns, thread=str(thread))
    scores = []
    for query, grades in queries:
        memory = library.memory(query["metadata"]["conversation"])
        found = {m.ref for m in timed("query", memory.recall, query["text"], k=10, **args.search)[:10]}
        scores.append(len(found & grades.keys()) / len(grades))
    return {"score": percent(scores), "queries": len(scores)}


def updates(library, args, timed):
    memory, cases = library.memory("check"), rows(args.data / "mquake.jsonl")[: args.limit]
    for case in cases:
        timed("ingest", memory.remember, case["old"])
    flagged, newest = [], []
    for case in cases:
        related = timed("ingest", memory.remember, case["new"]).related[:5]
        flagged.append(case["old"] in [fact.text for fact in related])
    for case in cases:
        found = timed("query", memory.recall, case["question"], k=5)
        newest.append([fact.text for fact in found[:1]] == [case["new"]])
    return {"score": percent(newest), "related": percent(flagged), "queries": len(cases)}


def main():
    tasks = {task.__name__: task for task in (ranking, spans, pages, documents, dialogue, updates)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=Path)
    parser.add_argument("--preset")
    parser.add_argument("--split", default="test")
    parser.add_argument("--limit", type=int, help="ask only the first N queries")
    parser.add_argument("--search", type=json.loads, default={}, help='e.g. {"mode": "keyword"}')
    parser.add_argument("--home", help="an empty library to use, such as a postgresql:// URL")
    args = parser.parse_args()

    timed = Stopwatch()
    with tempfile.TemporaryDirectory() as home, Library(args.home or home) as library:
        warm = open_store(library, args, "warm-up")  # loads the models, so that no timing includes it
        warm.add([Document(name=f"{n}", text=f"Warm-up note {n}.") for n in range(3)])
        warm.search("note", k=2)
        result = tasks[args.task](library, args, timed) | timed.summary()
    figures = {key: round(value, 1) for key, value in result.items()}
    print(json.dumps({"task": args.task, "data": args.data.name} | figures))


if __name__ == "__main__":
    main()
