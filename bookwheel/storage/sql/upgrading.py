"""What changes in the rows of a catalogue from an older format. The caller holds the transaction."""

from bookwheel import timeline
from bookwheel.storage.sql import responses
from bookwheel.storage.sql.engine import Connection
from bookwheel.storage.sql.ledger import SqlLedger

_CORRECTED = """SELECT DISTINCT store, name, chain FROM memories CROSS JOIN stores ON stores.key = store
    WHERE until NOTNULL"""


def from_format_1(db: Connection) -> None:
    for store, namespace, chain in db.execute(_CORRECTED).fetchall():
        ledger = SqlLedger(db, store, namespace)
        try:
            stored = [fact for fact in ledger.chain(chain) if not fact.aside]
        except (ValueError, LookupError, TypeError):  # a damaged row must not keep the library shut
            continue
        if (mended := timeline.mended(stored)) != stored:
            ledger.save(stored, mended, {})
    responses.trace_sources(db)
