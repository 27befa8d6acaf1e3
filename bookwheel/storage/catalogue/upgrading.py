"""What changes in the rows of a catalogue from an older format. The caller holds the transaction."""

from bookwheel import timeline
from bookwheel.storage.catalogue import responses
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.storage.engine import Connection

_CORRECTED = """SELECT DISTINCT store, name, chain FROM memories CROSS JOIN stores ON stores.key = store
    WHERE until NOTNULL"""


def from_format_1(db: Connection) -> None:
    for store, namespace, chain in db.execute(_CORRECTED).fetchall():
        table = MemoryTable(db, store, namespace)
        try:
            stored = [fact for fact in table.chain(chain) if not fact.aside]
        except (ValueError, LookupError, TypeError):  # a damaged row must not keep the library shut
            continue
        if (mended := timeline.mended(stored)) != stored:
            table.save(stored, mended, {})
    responses.trace_sources(db)
