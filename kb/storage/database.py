"""The SQLite file: transactions, and the check that it is a base that we can read."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

from sqlalchemy import Connection, Executable, NullPool, StaticPool, TableClause, create_engine
from sqlalchemy.exc import DBAPIError

from kb.errors import StorageError
from kb.runtime.files import PathLike, sqlite_uri
from kb.storage import schema

WAIT_SECONDS = 120
KIB_OF_CHANGES_IN_MEMORY = 64 << 10
_ROWS_A_STATEMENT = 500

Row = Sequence[Any]

_NANOSECONDS_A_TICK = 20_000_000
_READ_HEADER = "SELECT * FROM pragma_application_id, pragma_user_version"
_SETTINGS = (
    "foreign_keys = ON",
    "trusted_schema = OFF",
    "secure_delete = ON",
    # Only a new file takes this. A small change grows several tables by a page each, so larger
    # pages waste space. Smaller ones make recording slow.
    "page_size = 2048",
)


class DamageError(StorageError):
    """Something stored does not match its hash, or is gone."""

    def __init__(self, what: str) -> None:
        super().__init__(f"the base is damaged: {what}; 'kb verify' tells more")


class Database:
    """One file, with a connection for each transaction, so any thread may use it.

    The journal is SQLite's default, which leaves a single file that can be read from a read-only
    folder. A writer keeps its changes in memory, so readers wait only while it commits. Changes
    that outgrow the memory allowed go to the file early, and readers wait from then on.
    """

    def __init__(self, path: PathLike) -> None:
        self.name, self.path = str(path), Path(path).absolute()
        self._engines = {
            mode: create_engine(
                "sqlite://", creator=partial(self._connect, mode), poolclass=NullPool
            )
            for mode in ("rw", "rwc")
        }

    @property
    def exists(self) -> bool:
        """Whether a base is there. An empty file, as an interrupted first write leaves, is none."""
        if not self.path.exists():
            return False
        with self._transaction("rw", "BEGIN") as connection:
            return self._format(connection) > 0

    def stamp(self) -> tuple[int, int, int] | None:
        """Return marks of the file that its next write will change, or None if that is unsure."""
        try:
            found = self.path.stat()
        except OSError:
            return None
        # Two writes within one tick of the file system's clock get the same time.
        is_settled = time.time_ns() - found.st_mtime_ns > _NANOSECONDS_A_TICK
        return (found.st_ino, found.st_mtime_ns, found.st_ctime_ns) if is_settled else None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """See the base as it is at one moment. The file is never changed."""
        if not self.path.exists():
            raise StorageError(f"{self.name}: no such knowledge base; make one with learn or add")
        with self._transaction("rw", "BEGIN") as connection:
            found = self._format(connection)
            if not found:
                raise StorageError(f"{self.name}: not a knowledge base: the file is empty")
            if found < schema.FORMAT:
                schema.present_as_current(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Hold the one write lock. The block lands whole or not at all.

        The base is created, or migrated, in the same transaction.
        """
        with self._transaction("rwc", "BEGIN IMMEDIATE") as connection:
            connection.exec_driver_sql(f"PRAGMA cache_size = -{KIB_OF_CHANGES_IN_MEMORY}")
            found = self._format(connection)
            for difference in schema.differences(connection):
                if difference.affects_writing:
                    raise DamageError(f"{difference}, so nothing is written")
            if found < schema.FORMAT:
                schema.migrate(connection, found)
            yield connection

    def compact(self) -> None:
        """Write the file afresh, so that no free space holds what was deleted."""
        with self._transaction("rw", "VACUUM"):
            pass

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{sqlite_uri(self.path)}?mode={mode}"
        connection = sqlite3.connect(uri, timeout=WAIT_SECONDS, isolation_level=None, uri=True)
        for setting in _SETTINGS:
            connection.execute(f"PRAGMA {setting}")
        return connection

    @contextmanager
    def _transaction(self, mode: str, begin: str) -> Iterator[Connection]:
        try:
            with self._engines[mode].connect() as connection:
                connection.exec_driver_sql(begin)
                yield connection
                connection.commit()
        except UnicodeEncodeError as error:
            found = ascii(error.object[error.start : error.end])
            raise StorageError(
                f"{self.name}: a base holds only valid Unicode, found {found}; nothing was changed"
            ) from None
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise StorageError(f"{self.name}: not a knowledge base") from None
            if not self.path.parent.is_dir():
                raise StorageError(
                    f"{self.name}: cannot be a knowledge base: its folder does not exist"
                ) from None
            raise StorageError(f"{self.name}: {cause}; nothing was changed") from error

    def _format(self, connection: Connection) -> int:
        """Return the format of the base, or 0 if the database is blank."""
        application, found = map(int, connection.exec_driver_sql(_READ_HEADER).one())
        # SQLite takes a file of one byte for an empty database, so the size must tell.
        if not application and self.path.stat().st_size == 0:
            return 0
        if application != schema.APPLICATION_ID or found < 1:
            raise StorageError(f"{self.name}: not a knowledge base, but another program's file")
        if found > schema.FORMAT:
            raise StorageError(
                f"{self.name}: stored in format {found} by a newer kb; this one reads up to "
                f"format {schema.FORMAT}"
            )
        return found


class MemoryDatabase:
    """A base that is in no file. Threads take turns at its one connection."""

    def __init__(self) -> None:
        self._sqlite = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._engine = create_engine(
            "sqlite://", creator=lambda: self._sqlite, poolclass=StaticPool
        )
        self._lock = threading.RLock()
        self.exists = True
        with self.writing() as connection:
            schema.migrate(connection, 0)

    def stamp(self) -> None:
        return None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._lock, self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.reading() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection
            connection.commit()

    def to_bytes(self) -> bytes:
        """Return the content of a file that holds this base."""
        return self._sqlite.serialize()


AnyDatabase = Database | MemoryDatabase


def insert_rows(connection: Connection, table: TableClause, rows: Sequence[Row]) -> None:
    """Insert whole rows, many to a statement: several times quicker than one by one."""
    start = f"INSERT INTO {table.name} VALUES "
    marks = f"({','.join('?' * len(table.c))})"
    for first in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[first : first + _ROWS_A_STATEMENT]
        cells = tuple(chain.from_iterable(some))
        connection.exec_driver_sql(start + ",".join([marks] * len(some)), cells)


def read_rows(connection: Connection, query: Executable) -> Iterator[Row]:
    """Return the rows of a query as plain tuples, which cost far less than SQLAlchemy's."""
    return cast(sqlite3.Cursor, connection.execute(query).cursor)
