"""Which documents may hold a string, so that a search for a rare one need not read them all.

The keyword index cannot tell. It has hashes of stems, so it does not know that "scanstring" is part of
"py_scanstrings". This index has each word as it is spelled, and looks for the string inside the words. It is
kept in memory, so no deleted text stays in a file. It may name too many documents, but never too few.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from bookwheel.storage.engine import Connection

WITH_TEXT = "documents d CROSS JOIN texts t ON t.store = d.store AND document = key"
_SMALL_STORE = 1000  # passages; it is read in a few milliseconds, and needs no index
_MOST_DOCUMENTS = 1000  # that are listed for a word; a commoner word is of no use
_MOST_WORDS = 1_000_000  # about 250 MB; any further documents stay outside the index
_SECONDS = 5.0  # that one call spends on adding documents
_SHORTEST = 3  # bytes; a shorter string is inside too many words
_LONG_WORD, _ANY_PAIR = 24, b""  # a longer word, as in Chinese, is listed once and always looked through
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))


def look_up(db: Connection, database: object, store: int, string: str) -> tuple[set[int], int]:
    """The keys of documents that may hold it, and the last key that was looked up. Later ones may too."""
    if not string or passage_count(db, store) < _SMALL_STORE:
        return set(), 0
    with (index := _index_of(database, store)).lock:
        index.add(_texts_after(db, store, index.last))
        keys = index.candidates(string)
        return (set(), 0) if keys is None else (keys, index.last)


def passage_count(db: Connection, store: int) -> int:
    return int(db.execute("SELECT passages FROM stores WHERE key = ?", (store,)).fetchone()[0])


def words_of(text: str) -> list[bytes]:
    """Each character is folded by itself, so the words of a string lie inside those of a text that has it.

    Letters that are equal under `re.IGNORECASE` are folded alike. That includes Turkish's four kinds of i.
    """
    folded = text.casefold().replace("ı", "i").replace("\u0307", "")
    return folded.encode().translate(_SPACED).split()


class WordIndex:
    """Of one store's documents up to the key `last`. A new version of a document has a new, higher key."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.last = 0
        self._documents: dict[bytes, list[int]] = {}
        # Under each pair of bytes, the words that have it. As one string, they are much faster to search.
        self._words: defaultdict[bytes, bytearray] = defaultdict(lambda: bytearray(b" "))

    def add(self, documents: Iterable[tuple[int, str]]) -> None:
        """Keys and texts in order, for as long as there is time and room."""
        deadline = time.monotonic() + _SECONDS
        for key, text in documents if len(self._documents) < _MOST_WORDS else ():
            for word in set(words_of(text)):
                if (keys := self._documents.get(word)) is None:
                    self._documents[word] = [key]
                    for pair in _pairs(word) if len(word) <= _LONG_WORD else [_ANY_PAIR]:
                        self._words[pair] += word + b" "
                elif len(keys) <= _MOST_DOCUMENTS:
                    keys.append(key)
            self.last = key
            if time.monotonic() > deadline or len(self._documents) >= _MOST_WORDS:
                return

    def candidates(self, string: str) -> set[int] | None:
        """The keys of those that may hold it, or None if any may."""
        parts = sorted({part for part in words_of(string) if len(part) >= _SHORTEST}, key=len, reverse=True)
        narrowed = [keys for keys in map(self._holding, parts[:4]) if keys is not None]
        return set.intersection(*narrowed) if narrowed else None

    def _holding(self, part: bytes) -> set[int] | None:
        keys: set[int] = set()
        for word in self._words_around(part):
            keys.update(self._documents[word])
            if len(keys) > _MOST_DOCUMENTS:
                return None
        return keys

    def _words_around(self, part: bytes) -> Iterator[bytes]:
        fewest = min((self._words[pair] for pair in _pairs(part)), key=len)
        for words in (fewest, self._words[_ANY_PAIR]):
            end = 0
            while (at := words.find(part, end)) >= 0:
                end = words.index(b" ", at)
                yield bytes(words[words.rindex(b" ", 0, at) + 1 : end])


def _pairs(word: bytes) -> set[bytes]:
    return {word[at : at + 2] for at in range(len(word) - 1)}


@lru_cache(32)
def _index_of(database: object, store: int) -> WordIndex:
    return WordIndex()


def _texts_after(db: Connection, store: int, key: int) -> Iterator[tuple[int, str]]:
    """In small queries, since PostgreSQL's driver fetches a whole result."""
    query = f"SELECT key, text FROM {WITH_TEXT} WHERE d.store = ? AND key > ? ORDER BY key LIMIT 100"
    while rows := db.execute(query, (store, key)).fetchall():
        yield from rows
        key = rows[-1][0]
