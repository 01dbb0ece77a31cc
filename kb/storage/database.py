"""The SQLite file: transactions, and the check that it is a base that we can read."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, Table, create_engine, insert
from sqlalchemy.exc import DBAPIError

from kb.errors import StorageError
from kb.runtime.files import PathLike
from kb.storage import schema

WAIT_SECONDS = 120

Row = Sequence[Any]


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
            return self._format(connection) is not None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if not self.path.exists():
            raise StorageError(f"{self.name}: no such knowledge base; make one with learn or add")
        with self._transaction("rw", "BEGIN") as connection:
            found = self._format(connection)
            if found is None:
                raise StorageError(f"{self.name}: not a knowledge base: the file is empty")
            if found == schema.FORMAT:
                yield connection
                return
        with self.writing() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Hold the one write lock, creating the base if need be. The block lands whole or not."""
        with self._transaction("rwc", "BEGIN IMMEDIATE") as connection:
            found = self._format(connection)
            if found is None:
                schema.create(connection)
            elif found < schema.FORMAT:
                schema.migrate(connection, found)
            yield connection

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, timeout=WAIT_SECONDS, isolation_level=None, uri=True)

    @contextmanager
    def _transaction(self, mode: str, begin: str) -> Iterator[Connection]:
        try:
            with self._engines[mode].connect() as connection:
                for setting in ("foreign_keys = ON", "trusted_schema = OFF", "cache_spill = OFF"):
                    connection.exec_driver_sql(f"PRAGMA {setting}")
                connection.exec_driver_sql(begin)
                yield connection
                connection.commit()
        except DBAPIError as error:
            if getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise StorageError(f"{self.name}: not a knowledge base") from None
            if self.path.is_dir() or not self.path.parent.is_dir():
                cause = "it is a folder" if self.path.is_dir() else "its folder does not exist"
                raise StorageError(f"{self.name}: cannot be a knowledge base: {cause}") from None
            raise StorageError(f"{self.name}: {error.orig}; nothing was changed") from error

    def _format(self, connection: Connection) -> int | None:
        """Return the format of the base, or None if the database is blank."""
        application, found, n_changes = (
            int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())
            for name in ("application_id", "user_version", "schema_version")
        )
        # SQLite takes a file of one byte for an empty database.
        if not (application or found or n_changes) and self.path.stat().st_size == 0:
            return None
        if application != schema.APPLICATION_ID or found < 1:
            raise StorageError(f"{self.name}: not a knowledge base, but another program's file")
        if found > schema.FORMAT:
            raise StorageError(
                f"{self.name}: stored in format {found} by a newer kb; this one reads up to "
                f"format {schema.FORMAT}"
            )
        return found


def insert_rows(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Insert whole rows, as tuples: several times quicker than as mappings."""
    if rows:
        connection.exec_driver_sql(str(insert(table).compile(connection)), list(map(tuple, rows)))


to_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
# A cell that someone edited into a blob has no JSON, but must still give another hash.
_to_hashed = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=repr).encode


def digest_of(cells: Row) -> str:
    """Return the SHA-256 of cells written as compact JSON."""
    return hashlib.sha256(_to_hashed(cells).encode()).hexdigest()
