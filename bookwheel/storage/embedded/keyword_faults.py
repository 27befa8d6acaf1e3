"""Checking a keyword index thoroughly, which opening it does not."""

import json
import os
from pathlib import Path

import numpy as np
import tantivy

from bookwheel.storage.embedded.change_log import ChangeLog, Keys
from bookwheel.storage.embedded.keyword_index import is_damage, usable_mark
from bookwheel.storage.embedded.partitions import checksum

_PARTS = ("idx", "pos", "term", "store", "fast", "fieldnorm")


def keyword_faults(folder: Path, log: ChangeLog) -> list[str]:
    """The caller holds the folder's lock. An index that is absent or out of date has none."""
    try:
        if (mark := usable_mark(folder, log)) is None:
            return []
        if faults := [fault for file in _files(folder) if (fault := _fault(file))]:
            return faults
        if not log.agrees_with(_passages(folder), mark):
            return ["The keyword index does not have the catalogue's passages."]
    except BaseException as error:
        if not is_damage(error):
            raise
        return ["The keyword index cannot be read."]
    return []


def _files(folder: Path) -> list[Path]:
    files = []
    for segment in json.loads((folder / "meta.json").read_bytes())["segments"]:
        deletions = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
        files += [folder / f"{segment['segment_id'].replace('-', '')}.{end}" for end in (*_PARTS, *deletions)]
    return files


def _fault(file: Path) -> str | None:
    """tantivy ends each file with JSON that has a CRC-32, the length of that JSON, and four fixed bytes."""
    try:
        with file.open("rb") as stream:
            end = stream.seek(-8, os.SEEK_END)
            start = stream.seek(end - int.from_bytes(stream.read(4), "little"))
            if json.loads(stream.read(end - start))["crc"] == checksum(stream, start):
                return None
    except FileNotFoundError:
        return f"The keyword index's file {file.name} is missing."
    except (OSError, ValueError, LookupError, TypeError):
        return f"The keyword index's file {file.name} is cut short or cannot be read."
    return f"The keyword index's file {file.name} does not match its checksum."


def _passages(folder: Path) -> Keys:
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    searcher = index.searcher()
    hits = searcher.search(tantivy.Query.all_query(), max(1, searcher.num_docs), count=False).hits
    return np.array(searcher.fast_field_values("passage", [address for _, address in hits]), np.int64)
