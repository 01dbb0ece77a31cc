"""The result of an SQL query as a table."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy import URL, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import SQLAlchemyError

from kb.errors import OptionError, TableError
from kb.runtime.options import option_text
from kb.tables.formats import memory
from kb.tables.raw import Raw, check_size

_ROWS_A_FETCH = 10_000


def read_query(database: object, query: str) -> Raw:
    """Run a query on an engine, a SQLAlchemy URL or a SQLite file. Nothing is committed."""
    url = database.url if isinstance(database, Engine) else _url(database)
    # The name is kept in a base, and a URL may hold secrets in its user and its parameters.
    name = URL.create(
        url.drivername, None, None, url.host, url.port, url.database
    ).render_as_string()
    if url.get_backend_name() == "sqlite":
        name = url.database or name
    try:
        engine = database if isinstance(database, Engine) else _engine(url)
        with engine.connect() as connection:
            result = connection.execution_options(
                no_parameters=True, postgresql_readonly=True
            ).exec_driver_sql(query)
            names = list(result.keys())
            columns: list[list[object]] = [[] for _ in names]
            for rows in result.partitions(_ROWS_A_FETCH):
                for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
                    column += cells
                check_size(name, len(names), len(columns[0]))
    except ImportError as error:
        raise TableError(f"{name}: this database needs the Python package {error.name}") from None
    except SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise TableError(f"{name}: the query failed: {cause}") from None
    return memory.from_columns(list(zip(names, columns, strict=True)), name)


def _url(database: object) -> URL:
    if isinstance(database, URL):
        return database
    if not isinstance(database, str | os.PathLike):
        raise OptionError(
            f"{option_text('query')} needs a URL or a SQLite file, found {type(database).__name__}"
        )
    if "://" not in (text := os.fspath(database)):
        return URL.create("sqlite", database=text)
    try:
        return make_url(text)
    except (SQLAlchemyError, ValueError):
        raise OptionError("expected a URL such as postgresql://user@host/database") from None


def _engine(url: URL) -> Engine:
    if url.get_backend_name() != "sqlite" or not url.database:
        return create_engine(url, poolclass=NullPool)
    path = Path(url.database)
    if not path.is_file():
        raise TableError(f"{path}: no such file")

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(path)
        connection.execute("PRAGMA query_only = ON")
        return connection

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)
