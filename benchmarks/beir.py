"""Reading a data set in the BEIR layout: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from bookwheel import Document


def rows(file: Path) -> list[dict[str, Any]]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def documents(folder: Path) -> list[Document]:
    corpus = rows(folder / "corpus.jsonl")
    return [Document(row["_id"], row["text"], row["title"]) for row in corpus if row["text"] or row["title"]]


def judged_queries(folder: Path, split: str = "test") -> list[tuple[str, dict[str, int]]]:
    """Each judged query's text, with the grade of each document judged for it."""
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    for line in (folder / "qrels" / f"{split}.tsv").read_text().splitlines()[1:]:
        query, document, grade = line.split("\t")
        grades[query][document] = int(grade)
    return [
        (row["text"], grades[row["_id"]]) for row in rows(folder / "queries.jsonl") if row["_id"] in grades
    ]
