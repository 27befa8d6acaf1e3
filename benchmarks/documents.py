"""How many files are read, chunked and cited correctly.

Usage: python benchmarks/documents.py FOLDER

The folder has docs/ and expectations.jsonl, with a query and the expected text for each file.
"""

import re
import sys
import tempfile
import unicodedata
from pathlib import Path

from bookwheel import Library
from bookwheel.eval.tables import rows

LONGEST_HIT = 3000  # characters of one hit that count


def fold(text):
    """Ignore case, spacing, ligatures and Markdown emphasis."""
    return " ".join(re.sub(r"[*\\]", "", unicodedata.normalize("NFKC", text)).casefold().split())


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


def main(store, data):
    cases, passed = [row.fields for row in rows(data / "expectations.jsonl")], 0
    for case in cases:
        store.ingest(data / "docs" / case["file"], password=case.get("password"))
    for case in cases:
        if fault := document_fault(store, case, store.search(case["query"], k=5)):
            print(f"{case['file']}: {fault}")
        else:
            passed += 1
    print(f"{passed} of {len(cases)} files pass")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Library(home) as library:
        main(library.store(), Path(sys.argv[1]))
