import io
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import kb


@pytest.fixture
def flu(data):
    return kb.read_table(data / "flu.csv")


@pytest.fixture
def base(folder, flu):
    with kb.KnowledgeBase("b.kb") as base:
        base.learn(flu, method="minimal", message="first survey", author="clinic")
        yield base


@pytest.fixture(scope="session")
def sql():
    """Run a statement on a base, as someone with a plain SQL client would."""

    def sql(path, statement):
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            return connection.execute(statement).fetchall()

    return sql


@pytest.fixture(scope="session")
def traces(sql):
    """Return those of some texts that are in the bytes of a base, or in its unpacked chunks."""

    def traces(path, *texts):
        chunks = sql(path, "SELECT parquet FROM chunks")
        cells = [pl.read_parquet(io.BytesIO(each)).write_json().encode() for (each,) in chunks]
        everything = b"".join([Path(path).read_bytes(), *cells])
        return [text for text in texts if text.encode() in everything]

    return traces
