"""LanceDB with a library's passages and vectors, and with its own vector and full-text indexes."""

import os
import re
from pathlib import Path
from typing import Any

os.environ.setdefault("LANCEDB_LOG", "error")  # or it warns at every search

import lancedb
import pyarrow as pa

from bookwheel.records import Vectors
from recombined import stored_batches

PARTITIONS_TRIED = (10, 15, 20, 30, 40, 60, 80, 120, 160, 240, 320, 480, 1000)
REFINED = 2  # times as many candidates as hits are scored again in full precision


class LargeLance:
    def __init__(self, folder: Path, home: Path) -> None:
        if not (folder / "built").exists():
            _build(folder, home)
        self.table = lancedb.connect(folder).open_table("passages")
        self.partitions = PARTITIONS_TRIED[0]

    def nearest(self, vector: Vectors, k: int) -> list[int]:
        return list(self._limited(self.table.search(vector), k).to_arrow()["key"].to_pylist())

    def hybrid(self, query: str, vector: Vectors, k: int) -> Any:
        words = " ".join(re.findall(r"\w+", query.lower()))
        return self._limited(self.table.search(query_type="hybrid").vector(vector).text(words), k).to_arrow()

    def _limited(self, search: Any, k: int) -> Any:
        return search.nprobes(self.partitions).refine_factor(REFINED).select(["key", "text"]).limit(k)


def _build(folder: Path, home: Path) -> None:
    tables = (
        pa.table(
            {"key": keys, "text": texts, "vector": pa.FixedSizeListArray.from_arrays(v.ravel(), len(v[0]))}
        )
        for keys, _, texts, v in stored_batches(home)
    )
    whole = pa.concat_tables(tables)
    table = lancedb.connect(folder).create_table("passages", whole, mode="overwrite")
    table.create_index(index_type="IVF_SQ", num_partitions=round(len(whole) ** 0.5))
    table.create_fts_index("text")
    (folder / "built").touch()
