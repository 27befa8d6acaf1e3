"""A search opens several views of a store. Its filter is worked out once, unless the catalogue changes."""

import sqlite3
import threading

from bookwheel.filters import Filter
from bookwheel.storage.catalogue.selection import Selection


class LastSelection(threading.local):
    """Each thread has its own."""

    _where: Filter | None = None
    _moment: object = None
    _selection: Selection | None = None

    def of(self, db: sqlite3.Connection, store: int, where: Filter) -> Selection | None:
        # The version moves when another connection commits, and the total when this one writes.
        moment = (db, store, db.execute("PRAGMA data_version").fetchone(), db.total_changes)
        if where is not self._where or moment != self._moment:  # by identity, since True == 1
            self._selection = Selection.of(db, store, where)
            self._where, self._moment = where, moment
        return self._selection
