"""What searching for a question's parts adds: python benchmarks/rewriting.py MULTI_HOP_FOLDER OTHER_FOLDER

Both are in the BEIR layout. The second's questions are asked alone, and joined in pairs.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from bookwheel import Library
from bookwheel.eval import datasets
from bookwheel.eval.questions import answerable

QUESTIONS, HITS = 100, 5


def found(store, question, rewrite):
    return {hit.name for hit in store.search(question, k=HITS, rewrite=rewrite)}


def report(what, store, cases):
    """Each case is a question, and sets of documents of which one each must be found."""
    for rewrite in (False, True):
        shares = []
        for question, wanted in cases:
            names = found(store, question, rewrite)
            shares.append(statistics.mean(bool(names & each) for each in wanted))
        whole = statistics.mean(share == 1 for share in shares)
        print(f"{what}, rewrite={rewrite}: {statistics.mean(shares):.1%} of parts, all parts in {whole:.1%}")


def load(library, folder):
    store = library.store(folder.name)
    data = datasets.load(folder)
    store.add(data.documents)
    return store, [
        (q.text, {label.document for label in q.labels}) for q in answerable(data.questions)[:QUESTIONS]
    ]


def main(multi_hop, other):
    with tempfile.TemporaryDirectory() as home, Library(home) as library:
        store, questions = load(library, multi_hop)
        report("multi-hop", store, [(text, [{name} for name in names]) for text, names in questions])
        store, questions = load(library, other)
        report("single", store, [(text, [names]) for text, names in questions])
        half = len(questions) // 2
        pairs = zip(questions[:half], questions[half:], strict=False)
        report("in pairs", store, [(f"{a.rstrip(' .?')}? {b}", [one, two]) for (a, one), (b, two) in pairs])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
