"""A pool of connections, and transactions on them."""

import json
import logging
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from bookwheel.errors import InputError, StorageError, describe
from bookwheel.storage.postgres.connection import ADAPTERS, Connection, Raw
from bookwheel.storage.postgres.schema import BY_STORE

# The first halves of advisory locks.
WRITING, WRITING_STORE, BUILDING = (int.from_bytes(b"Bkw%d" % n) for n in range(3))
_CONNECTIONS, _WRITERS = 16, 4  # writers that wait for their turn must leave connections to readers
_CLOSED = "The library is closed. Open a new Library to go on."
_PATIENCE = 15.0  # seconds for a database that is restarting
_DEFAULTS = {  # a machine that has vanished is noticed within a minute
    "application_name": "bookwheel",
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_SESSION = """
    SELECT set_config('search_path', concat_ws(',', 'bookwheel',
        (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector')), false);
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    -- Each statement is written for an index. Its plan is made once, and suits a store of any size.
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET random_page_cost = 1.1;
    SET jit = off; SET max_parallel_workers_per_gather = 0; SET work_mem = '32MB';
    SET hnsw.iterative_scan = relaxed_order; SET hnsw.ef_search = 200"""
# A writer that freezes must not keep the others waiting for ever.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'"

logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())  # its troubles are raised as errors


class _Pool:
    """One process's connections."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.connections: ConnectionPool[Raw] = ConnectionPool(
            kwargs=options,
            min_size=1,
            max_size=_CONNECTIONS,
            configure=_configure,
            reconnect_timeout=1,
            num_workers=2,
            open=True,
        )
        self.snapshots, self.writers = threading.local(), threading.Semaphore(_WRITERS)
        self.close = weakref.finalize(self, _close_in, os.getpid(), self.connections)


def _close_in(process: int, connections: ConnectionPool[Raw]) -> None:
    if os.getpid() == process:
        connections.close()


class Database:
    def __init__(self, url: str, before_commit: Callable[[Connection], None]) -> None:
        self._before_commit = before_commit
        self._options: dict[str, Any] = _DEFAULTS | _parsed(url) | {"client_encoding": "UTF8"}
        self._options |= {"autocommit": True, "context": ADAPTERS, "prepare_threshold": 1}
        self._pools: dict[int, _Pool] = {}
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        if pool := self._pools.get(os.getpid()):
            pool.close()

    @property
    def _pool(self) -> _Pool:
        """A forked process must neither use nor close its parent's connections."""
        if self._is_closed:
            raise StorageError(_CLOSED)
        return self._pools.get(os.getpid()) or self._pools.setdefault(os.getpid(), _Pool(self._options))

    @contextmanager
    def alone(self) -> Iterator[Connection]:
        """Outside the pool, and in no transaction. Its locks and settings end with it."""
        with self._explained(), psycopg.connect(**self._options) as raw:
            _configure(raw)
            raw.prepare_threshold = None
            yield Connection(raw)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One inside another shares its snapshot, so that a search of many stores needs one connection."""
        pool = self._pool
        if (outer := getattr(pool.snapshots, "db", None)) is not None:
            with self._explained():
                yield outer
            return
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as db:
            pool.snapshots.db = db
            try:
                yield db
            finally:
                pool.snapshots.db = None

    @contextmanager
    def writing(self, only_store: str | None = None) -> Iterator[Connection]:
        share = "_shared" * (only_store is not None)
        begin = f"{_BEGIN_WRITING}; SELECT pg_advisory_xact_lock{share}({WRITING}, 0)"
        with self._pool.writers, self._transaction(begin) as db:
            if only_store is not None:
                db.execute(f"SELECT pg_advisory_xact_lock({WRITING_STORE}, hashtext(?))", (only_store,))
            yield db
            self._before_commit(db)

    @contextmanager
    def beside_writers(self) -> Iterator[Connection]:
        """A transaction that takes no turn, for rows that no writer depends on."""
        with self._transaction(_BEGIN_WRITING) as db:
            yield db

    def now(self, db: Connection) -> float:
        return float(db.execute("SELECT date_part('epoch', clock_timestamp())").fetchone()[0])

    def expect_bulk(self, db: Connection) -> None:
        """Autovacuum cannot see these rows yet, and a plan for an empty table would read all of them."""
        db.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        db.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(BY_STORE)}, stores, members, files")

    def faults(self, db: Connection) -> list[str]:
        return []  # PostgreSQL enforces its constraints, and checks each page as it reads it

    def is_about_values(self, error: Exception) -> bool:
        wrong = psycopg.DataError, psycopg.IntegrityError, psycopg.errors.DatatypeMismatch
        return isinstance(error, wrong) or (type(error) is psycopg.ProgrammingError)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._explained():
            raw = self._begun(pool := self._pool, begin)
            try:
                yield Connection(raw)
                raw.commit()
            except BaseException:
                with suppress(psycopg.Error):
                    raw.rollback()
                raise
            finally:
                pool.connections.putconn(raw)

    def _begun(self, pool: _Pool, begin: str) -> Raw:
        """After a restart, the pool's connections are all dead, and new ones may take a while."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            raw = None
            try:
                raw = pool.connections.getconn(timeout=1)
                raw.execute(begin.encode(), prepare=False)
                return raw
            except BaseException as error:
                if raw:
                    raw.close()
                    pool.connections.putconn(raw)
                if isinstance(error, PoolClosed) or not isinstance(error, psycopg.OperationalError):
                    raise
                if time.monotonic() > deadline:
                    psycopg.connect(**self._options).close()  # for the cause, which the pool does not tell
                    raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except PoolClosed as error:
            raise StorageError(_CLOSED) from error
        except (psycopg.Error, json.JSONDecodeError) as error:
            raise _storage_error(error) from error


def _parsed(url: str) -> dict[str, Any]:
    """libpq's own messages may quote the password, or take a part of it for the host or port."""
    with suppress(psycopg.Error, ValueError):
        given = conninfo_to_dict(url)
        is_misread = "@" in f"{given.get('host')}{given.get('dbname')}"
        if not is_misread and re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            return given
    raise InputError(
        "The library's URL cannot be read. Write postgresql://user:password@host:5432/database, "
        "with special characters percent-encoded."
    )


def _configure(raw: Raw) -> None:
    raw.execute(_SESSION, prepare=False)


def _storage_error(error: Exception) -> StorageError:
    """With only the first part of the server's message: its details quote rows."""
    cause = describe(error)
    if isinstance(error, psycopg.Error):
        cause = error.diag.message_primary or " ".join(str(error).split())
    if isinstance(error, PoolTimeout):
        fix = "It is overloaded. Try again."
    elif isinstance(error, json.JSONDecodeError):
        fix = "A row of its catalogue is damaged: `bookwheel check` names it."
    elif isinstance(error, psycopg.errors.InsufficientPrivilege):
        fix = "Connect as the database's owner."
    elif isinstance(
        error, psycopg.errors.DuplicatePreparedStatement | psycopg.errors.InvalidSqlStatementName
    ):
        fix = "If a pooler such as PgBouncer is in between, put it in session mode."
    else:
        fix = "Check the URL, that the database exists and is running, and that its disk has room."
    return StorageError(f"Could not use the library in PostgreSQL ({cause}). {fix}")
