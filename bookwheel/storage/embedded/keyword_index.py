"""BM25 with tantivy, over terms that text analysis has already made."""

import json
import math
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

import tantivy
from tantivy import Occur, Query

from bookwheel.atomic import write_atomically
from bookwheel.storage.embedded.change_log import START, ChangeLog, Mark
from bookwheel.storage.embedded.schema import POSITION_BITS
from bookwheel.storage.interface import Scores
from bookwheel.text import analysis

_STATE = "bookwheel.json"
_VERSION = f"1, analysis {analysis.VERSION}"
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_integer_field("passage", indexed=True, fast=True)
    .add_integer_field("document", indexed=True)
    .add_text_field("language", tokenizer_name="raw", index_option="basic")
    .add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    .build()
)


class KeywordIndex:
    """The index as it was when opened. Later writes, by any process, do not show in it."""

    def __init__(self, folder: Path, log: ChangeLog) -> None:
        """Bring the folder up to the log's head, and open it. The caller holds the folder's lock."""
        searcher = None
        with suppress(OSError, ValueError, LookupError, TypeError):  # whatever is wrong with it, rebuild it
            state = json.loads((folder / _STATE).read_bytes())
            mark = Mark(*state["mark"])
            if state["version"] == _VERSION and log.has(mark):
                searcher = _catch_up(tantivy.Index.open(str(folder)), folder, log, mark)
        if searcher is None or searcher.num_docs != log.passage_count():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            searcher = _catch_up(tantivy.Index(_SCHEMA, str(folder), reuse=False), folder, log, START)
        self._searcher = searcher
        counts = searcher.terms_with_prefix("language", "")
        self.languages = [language for language, _ in sorted(counts, key=lambda pair: -pair[1])] or ["en"]

    def search(
        self, terms: Sequence[analysis.Term], limit: int, field: str, among: Collection[int] | None
    ) -> Scores:
        """`among` keeps to those keys in `field`, which is "document" or "passage"."""
        query = Query.boolean_query([(Occur.Should, _any_spelling(term)) for term in terms])
        if among is not None:
            allowed = Query.const_score_query(Query.term_set_query(_SCHEMA, field, list(among)), 0.0)
            query = Query.boolean_query([(Occur.Must, query), (Occur.Must, allowed)])
        hits = self._searcher.search(query, limit, count=False).hits
        keys = cast(list[int], self._searcher.fast_field_values("passage", [address for _, address in hits]))
        return sorted(zip(keys, (score for score, _ in hits), strict=True), key=lambda hit: (-hit[1], hit[0]))

    def full_score(self, terms: Sequence[analysis.Term]) -> float:
        """The sum of the terms' IDFs. An unknown term counts as the rarest that could be known."""
        counts = [
            max(1, *(self._searcher.doc_freq("terms", spelling) for spelling in term)) for term in terms
        ]
        total = self._searcher.num_docs
        return sum(math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5)) for count in counts)


def _any_spelling(term: analysis.Term) -> Query:
    queries = [Query.term_query(_SCHEMA, "terms", spelling, index_option="freq") for spelling in term]
    return queries[0] if len(queries) == 1 else Query.disjunction_max_query(queries)


def _catch_up(index: tantivy.Index, folder: Path, log: ChangeLog, since: Mark) -> tantivy.Searcher:
    index.config_reader("manual")
    if since != log.head:
        # Delete, then add: so it does no harm to repeat this after a crash before the state was written.
        writer = index.writer(heap_size=64_000_000, num_threads=1)
        try:
            for document in log.changed_documents(since) if since != START else ():
                writer.delete_documents_by_term("document", document)
            for key, language, text in log.texts(since):
                writer.add_document(_entry(key, language, text))
            writer.commit()
        finally:
            writer.wait_merging_threads()  # this also gives up tantivy's own lock
        write_atomically(folder / _STATE, json.dumps({"version": _VERSION, "mark": log.head}).encode())
        index.reload()
    return index.searcher()


def _entry(key: int, language: str, text: str) -> tantivy.Document:
    entry = tantivy.Document()
    entry.add_integer("passage", key)
    entry.add_integer("document", key >> POSITION_BITS)
    entry.add_text("language", language)
    entry.add_text("terms", " ".join(analysis.terms(text, language)))
    return entry
