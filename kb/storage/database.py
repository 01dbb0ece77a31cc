"""The SQLite file: transactions, and the check that it is a base that we can read."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from sqlalchemy import Connection, NullPool, StaticPool, TableClause, create_engine, insert
from sqlalchemy.exc import DBAPIError

from kb.errors import StorageError
from kb.runtime.files import PathLike
from kb.storage import schema

WAIT_SECONDS = 120

Row = Sequence[Any]

_SETTINGS = (
    "foreign_keys = ON",
    "trusted_schema = OFF",
    "cache_spill = OFF",
    "secure_delete = ON",
    # Only a new file takes this. A small change touches several tables, and each grows by pages.
    "page_size = 1024",
)


class DamageError(StorageError):
    """Something stored does not match its hash, or is gone."""

    def __init__(self, what: str) -> None:
        super().__init__(f"the base is damaged: {what}; 'kb verify' tells more")


class Database:
    """One file, with a connection for each transaction, so any thread may use it.

    The journal is SQLite's default, which leaves a single file that can be read from a read-only
    folder. A writer keeps its changes in memory, so readers wait only while it commits.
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
            found = self._format(connection)
            for difference in schema.differences(connection):
                if difference.affects_writing:
                    raise DamageError(f"{difference}, so nothing is written")
            if found < schema.FORMAT:
                schema.migrate(connection, found)
            yield connection

    def compact(self) -> None:
        """Write the file afresh, so that no free space holds what was deleted."""
        # The whole file is the change, and need not be held in memory.
        with self._transaction("rw", "PRAGMA cache_spill = ON") as connection:
            connection.exec_driver_sql("VACUUM")

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{sqlite_uri(self.path)}?mode={mode}"
        return sqlite3.connect(uri, timeout=WAIT_SECONDS, isolation_level=None, uri=True)

    @contextmanager
    def _transaction(self, mode: str, begin: str) -> Iterator[Connection]:
        try:
            with self._engines[mode].connect() as connection:
                for setting in _SETTINGS:
                    connection.exec_driver_sql(f"PRAGMA {setting}")
                connection.exec_driver_sql(begin)
                yield connection
                connection.commit()
        except DBAPIError as error:
            if getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise StorageError(f"{self.name}: not a knowledge base") from None
            if not self.path.parent.is_dir():
                cause = "its folder does not exist"
                raise StorageError(f"{self.name}: cannot be a knowledge base: {cause}") from None
            raise StorageError(f"{self.name}: {error.orig}; nothing was changed") from error

    def _format(self, connection: Connection) -> int:
        """Return the format of the base, or 0 if the database is blank."""
        application, found, n_changes = (
            int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())
            for name in ("application_id", "user_version", "schema_version")
        )
        # SQLite takes a file of one byte for an empty database.
        if not (application or found or n_changes) and self.path.stat().st_size == 0:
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


def sqlite_uri(path: PurePath) -> str:
    r"""Return the URI by which SQLite opens an absolute path.

    SQLite takes no host in a URI, so the server of a network share goes into the path.

    >>> from pathlib import PureWindowsPath
    >>> sqlite_uri(PureWindowsPath(r"\\files\team\b.kb")), sqlite_uri(PureWindowsPath(r"C:\a b.kb"))
    ('file:////files/team/b.kb', 'file:///C:/a%20b.kb')
    """
    rest = path.as_uri().removeprefix("file:")
    return f"file:{rest}" if rest.startswith("///") else f"file://{rest}"


def insert_rows(connection: Connection, table: TableClause, rows: Sequence[Row]) -> None:
    """Insert whole rows, as tuples: several times quicker than as mappings."""
    if rows:
        connection.exec_driver_sql(str(insert(table).compile(connection)), list(map(tuple, rows)))


to_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
# A cell that someone edited into a blob has no JSON, but must still give another hash.
_to_hashed = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=repr).encode


def digest_of(cells: Row) -> str:
    """Return the SHA-256 of cells written as compact JSON."""
    return sha256(_to_hashed(tuple(cells)).encode())


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
