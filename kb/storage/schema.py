"""The stored format, which docs/storage.md describes.

`format_N.sql` turns format N - 1 into format N, and a new base is made by running them all.
"""

import sqlite3
from contextlib import closing
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from sqlalchemy import Connection, TableClause, column, table

APPLICATION_ID = int.from_bytes(b"RSkb")
FORMAT = 2


def _table(name: str, columns: str) -> TableClause:
    return table(name, *map(column, columns.split()))


versions = _table("versions", "number created author message action details contents")
sources = _table("sources", "number digest description")
conditions = _table("conditions", "source number attribute op value level")
conclusions = _table("conclusions", "source number attribute choices scores priority otherwise")
rules = _table("rules", "source number id conditions conclusion because matched counts")
datasets = _table("datasets", "digest parent body")
chunks = _table("chunks", "digest parquet")
tags = _table("tags", "number name version created author")
records = _table("records", "number created version goal status given answer case_id salt")
erasures = _table("erasures", "number created author message details")
erased = _table("erased", "number erasure digest")
links = _table("links", "number kind entry hash")

_LIST_DEFINITIONS = (
    "SELECT type, name, sql FROM main.sqlite_master WHERE name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
)


class Difference(NamedTuple):
    """A table, index, view or trigger that was `added`, `changed` or `dropped`."""

    kind: str
    name: str
    change: str

    @property
    def affects_writing(self) -> bool:
        """Whether a write could now do something other than it says."""
        return self.kind == "trigger" or (self.kind == "table" and self.change != "added")

    def __str__(self) -> str:
        return f"the {self.kind} {self.name} was {self.change}"


def migrate(connection: Connection, found: int) -> None:
    """Bring a base of the format `found` up to date; 0 is an empty database."""
    for step in range(found + 1, FORMAT + 1):
        for statement in _statements(step):
            connection.exec_driver_sql(statement)
    connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT}")


def present_as_current(connection: Connection) -> None:
    """Let this connection read a base of format 1 as if it were migrated, and leave the file."""
    connection.exec_driver_sql(
        "CREATE TEMP VIEW records AS SELECT *, NULL AS case_id, NULL AS salt FROM main.records"
    )
    for empty in (datasets, erasures, erased):
        connection.exec_driver_sql(f"CREATE TEMP TABLE {empty.name} ({', '.join(empty.c.keys())})")


def differences(connection: Connection) -> list[Difference]:
    """Compare the definitions in a base with those of its format."""
    expected = _definitions(connection.exec_driver_sql("PRAGMA user_version").scalar_one())
    rows = connection.exec_driver_sql(_LIST_DEFINITIONS)
    found = {(kind, name): _without_spaces(sql) for kind, name, sql in rows}
    return [
        *(Difference(*each, "added") for each in found if each not in expected),
        *(
            Difference(*each, "changed" if each in found else "dropped")
            for each, sql in expected.items()
            if found.get(each) != sql
        ),
    ]


@cache
def _statements(step: int) -> list[str]:
    return files(__package__).joinpath(f"format_{step}.sql").read_text("utf-8").split(";")[:-1]


@cache
def _definitions(last_step: int) -> dict[tuple[str, str], str]:
    with closing(sqlite3.connect(":memory:")) as blank:
        for step in range(1, last_step + 1):
            for statement in _statements(step):
                blank.execute(statement)
        rows = blank.execute(_LIST_DEFINITIONS)
        return {(kind, name): _without_spaces(sql) for kind, name, sql in rows}


def _without_spaces(sql: object) -> str:
    return "".join(str(sql).split())
