"""What is done before the catalogue is rewritten, so that nothing deleted is left in it."""

from bookwheel.storage.sql import catalogue, writes
from bookwheel.storage.sql.engine import Database
from bookwheel.storage.sql.successors import drop_stale


def prune(database: Database) -> None:
    with database.writing() as db:
        # An index that is behind what is left of the log is rebuilt. This comes first, because
        # PostgreSQL's indexes have yet to see the changes that follow.
        db.execute(
            "DELETE FROM changes WHERE sequence NOT IN (SELECT max(sequence) FROM changes GROUP BY store)"
        )
        for (store,) in db.execute(
            f"SELECT key FROM stores WHERE kind IN ('fact', 'turn') AND {catalogue.IS_EMPTY}"
        ).fetchall():
            writes.delete_store(db, store)  # a namespace's name can be personal too
        for (successor,) in db.execute("SELECT key FROM stores WHERE kind = 'successor'").fetchall():
            drop_stale(db, successor)
        db.execute("DELETE FROM embedders WHERE key NOT IN (SELECT embedder FROM stores)")
