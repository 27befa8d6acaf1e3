"""BM25 with tantivy, over terms that text analysis has already made.

tantivy keeps a deleted passage's terms until it merges segments, so it is given only their hashes.
"""

import errno
import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import tantivy
from tantivy import Occur, Query

from bookwheel.atomic import write_atomically
from bookwheel.storage.catalogue.selection import Selection
from bookwheel.storage.embedded.change_log import START, ChangeLog, Keys, Mark
from bookwheel.storage.embedded.partitions import checksum
from bookwheel.storage.engine import POSITION_BITS, Scores
from bookwheel.text import analysis

_REMEMBERED_TERMS = 10_000
_SYSTEM_ERROR = re.compile(r"(?:os error|Os \{ code:) (\d+)")  # as Rust words one
_SHORTAGES = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EROFS}
_SPARE_BYTES = 32 * 2**20
_STATE = "bookwheel.json"
_VERSION = f"2, analysis {analysis.VERSION}"
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_integer_field("passage", indexed=True, fast=True)
    .add_integer_field("document", indexed=True)
    .add_text_field("language", tokenizer_name="raw", index_option="basic")
    .add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    .build()
)
_PARTS = ("idx", "pos", "term", "store", "fast", "fieldnorm")


class KeywordIndex:
    """The index as it was when opened. Later writes, by any process, do not show in it."""

    def __init__(self, folder: Path, log: ChangeLog) -> None:
        """Bring the folder up to the log's head, and open it. The caller holds the folder's lock."""
        try:
            if (mark := usable_mark(folder, log)) is not None:
                self._open(_catch_up(tantivy.Index.open(str(folder)), folder, log, mark), folder)
                if self._searcher.num_docs == log.passage_count():
                    return
        except BaseException as error:  # whatever is wrong with it, rebuild it
            if not is_damage(error) or not _has_room(folder):
                raise
        remove_keyword_index(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._open(_catch_up(tantivy.Index(_SCHEMA, str(folder), reuse=False), folder, log, START), folder)

    def search(
        self, terms: Sequence[analysis.Term], limit: int, field: str, among: Selection | None
    ) -> Scores:
        """`among` keeps to those keys in `field`, which is "document" or "passage"."""
        query = Query.boolean_query([(Occur.Should, self._any_spelling(term)) for term in terms])
        if among is not None:
            listed = Query.const_score_query(Query.term_set_query(_SCHEMA, field, list(among.keys)), 0.0)
            query = Query.boolean_query(
                [(Occur.Must, query), (Occur.MustNot if among.inverted else Occur.Must, listed)]
            )
        hits = self._searcher.search(query, limit, count=False).hits
        keys = cast(list[int], self._searcher.fast_field_values("passage", [address for _, address in hits]))
        return sorted(zip(keys, (score for score, _ in hits), strict=True), key=lambda hit: (-hit[1], hit[0]))

    def has(self, term: analysis.Term) -> bool:
        return any(self._searcher.doc_freq("terms", _hashed(spelling)) for spelling in term)

    def full_score(self, terms: Sequence[analysis.Term]) -> float:
        return sum(analysis.idf(self._frequency(term), self._searcher.num_docs) for term in terms)

    def _open(self, searcher: tantivy.Searcher, folder: Path) -> None:
        self._searcher = searcher
        self._frequencies: dict[analysis.Term, int] = {}
        segments = json.loads((folder / "meta.json").read_bytes())["segments"]
        self._with_deleted = sum(segment["max_doc"] for segment in segments)
        counts = {
            language: self._count("language", language)
            for language, _ in searcher.terms_with_prefix("language", "")
        }
        self.languages = sorted(filter(counts.get, counts), key=lambda language: -counts[language]) or ["en"]

    def _any_spelling(self, term: analysis.Term) -> Query:
        """Each spelling weighs as the term does among living passages.

        tantivy's own weight counts deleted passages until it merges them away, and would let a stem that
        is rare only because it is another language's outweigh the usual one.
        """
        wanted = analysis.idf(self._frequency(term), self._searcher.num_docs)
        queries = [
            Query.boost_query(
                Query.term_query(_SCHEMA, "terms", spelling, index_option="freq"),
                wanted / analysis.idf(self._searcher.doc_freq("terms", spelling), self._with_deleted),
            )
            for spelling in map(_hashed, term)
        ]
        return queries[0] if len(queries) == 1 else Query.disjunction_max_query(queries)

    def _frequency(self, term: analysis.Term) -> int:
        """An unknown term counts as the rarest that could be known."""
        if len(self._frequencies) > _REMEMBERED_TERMS:
            self._frequencies = {}
        if not (frequency := self._frequencies.get(term)):
            frequency = self._frequencies[term] = max(
                1, *(self._count("terms", _hashed(spelling)) for spelling in term)
            )
        return frequency

    def _count(self, field: str, value: str) -> int:
        """Living passages. They are counted only where over a twentieth could be deleted ones."""
        listed = self._searcher.doc_freq(field, value)
        if listed >= 20 * (self._with_deleted - self._searcher.num_docs):
            return listed
        found = self._searcher.search(Query.term_query(_SCHEMA, field, value, index_option="basic"), 1)
        return int(cast(Any, found).count)


def usable_mark(folder: Path, log: ChangeLog) -> Mark | None:
    """The point that the index has reached, if it can catch up from there."""
    try:
        state = json.loads((folder / _STATE).read_bytes())
    except FileNotFoundError:
        return None
    mark = Mark(*state["mark"])
    return mark if state["version"] == _VERSION and log.has(mark) else None


def remove_keyword_index(folder: Path) -> None:
    """Its state goes first, so that what a crash leaves counts as no index. The vectors' files stay."""
    for file in (folder / _STATE, *folder.glob("*")):
        if file.stem != "vectors":
            with suppress(OSError):
                file.unlink()


def is_damage(error: BaseException) -> bool:
    """Not when the system is out of room, descriptors or memory: the index itself is then still good."""
    codes = {getattr(error, "errno", None), *map(int, _SYSTEM_ERROR.findall(str(error)))}
    is_known = isinstance(error, OSError | ValueError | LookupError | TypeError) or is_panic(error)
    return is_known and not codes & _SHORTAGES


def _has_room(folder: Path) -> bool:
    """A failure in one of tantivy's own threads does not tell its cause."""
    return shutil.disk_usage(folder).free > _SPARE_BYTES


def is_panic(error: BaseException) -> bool:
    """tantivy can panic on a damaged file. That is no Exception, and its class cannot be imported."""
    return type(error).__name__ == "PanicException"


def _catch_up(index: tantivy.Index, folder: Path, log: ChangeLog, since: Mark) -> tantivy.Searcher:
    index.config_reader("manual")
    rewritten = [] if since == START else log.rewritten_documents(since)
    if rewritten or since == START != log.head:
        # Delete, then add: so it does no harm to repeat this after a crash before the state was written.
        writer = index.writer(heap_size=64_000_000, num_threads=1)
        try:
            for document in rewritten:
                writer.delete_documents_by_term("document", document)
            for key, language, text in log.texts(since):
                writer.add_document(_entry(key, language, text))
            writer.commit()
        finally:
            writer.wait_merging_threads()  # this also gives up tantivy's own lock
        index.reload()
    if since != log.head:
        write_atomically(folder / _STATE, json.dumps({"version": _VERSION, "mark": log.head}).encode())
    return index.searcher()


@lru_cache(1 << 16)
def _hashed(term: str) -> str:
    return f"{analysis.term_hash(term):x}"


def _entry(key: int, language: str, text: str) -> tantivy.Document:
    entry = tantivy.Document()
    entry.add_integer("passage", key)
    entry.add_integer("document", key >> POSITION_BITS)
    entry.add_text("language", language)
    entry.add_text("terms", " ".join(map(_hashed, analysis.terms(text, language))))
    return entry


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
