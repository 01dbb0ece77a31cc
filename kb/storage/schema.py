"""The stored format. docs/storage.md describes it; a change here needs a migration below."""

from collections.abc import Callable

from sqlalchemy import (
    Column,
    Connection,
    Float,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)
from sqlalchemy.schema import SchemaItem

APPLICATION_ID = int.from_bytes(b"RSkb")
FORMAT = 1
# MIGRATIONS[n] turns format n into format n + 1, inside the caller's transaction.
MIGRATIONS: dict[int, Callable[[Connection], None]] = {}

metadata = MetaData()


def _text(name: str) -> Column[str]:
    return Column(name, Text, nullable=False)


def _part_of_source(name: str, *columns: SchemaItem) -> Table:
    source = Column("source", Integer, ForeignKey("sources.number"), primary_key=True)
    number = Column("number", Integer, primary_key=True)
    return Table(name, metadata, source, number, *columns, sqlite_with_rowid=False)


versions = Table(
    "versions",
    metadata,
    Column("number", Integer, primary_key=True),
    *map(_text, ("created", "author", "message", "action", "details", "contents")),
)
sources = Table(
    "sources",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    _text("description"),
)
conditions = _part_of_source(
    "conditions", _text("attribute"), _text("op"), _text("value"), Column("level", Float)
)
conclusions = _part_of_source(
    "conclusions",
    _text("attribute"),
    _text("choices"),
    Column("scores", Text),
    Column("priority", Integer, nullable=False),
    Column("otherwise", Integer, nullable=False),
)
rules = _part_of_source(
    "rules",
    _text("id"),
    _text("conditions"),
    Column("conclusion", Integer, nullable=False),
    Column("because", Text),
    Column("matched", Integer),
    Column("counts", Text),
)
chunks = Table(
    "chunks",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("parquet", LargeBinary, nullable=False),
)
tags = Table(
    "tags",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("version", ForeignKey("versions.number"), nullable=False),
    *map(_text, ("created", "author")),
)
records = Table(
    "records",
    metadata,
    Column("number", Integer, primary_key=True),
    _text("created"),
    Column("version", ForeignKey("versions.number"), nullable=False),
    *map(_text, ("goal", "status", "given", "answer")),
)
links = Table(
    "links",
    metadata,
    Column("number", Integer, primary_key=True),
    _text("kind"),
    Column("entry", Integer, nullable=False),
    _text("hash"),
)

# For people with a plain SQL client. `kb` itself never reads it.
_RULE_TEXTS = """
CREATE VIEW rule_texts AS
SELECT v.number AS version, part.key AS source, r.id,
    (SELECT group_concat(c.attribute || ' ' || c.op || ' ' || c.value, ' and ')
     FROM json_each(r.conditions) AS item
     JOIN conditions AS c ON c.source = r.source AND c.number = item.value) AS conditions,
    k.attribute, k.choices, k.scores, k.priority, k.otherwise, r.because, r.matched, r.counts
FROM versions AS v, json_each(v.contents, '$.sources') AS part
JOIN sources AS s ON s.digest = json_extract(part.value, '$.digest')
JOIN rules AS r ON r.source = s.number
JOIN conclusions AS k ON k.source = r.source AND k.number = r.conclusion
WHERE r.id NOT IN (SELECT value FROM json_each(part.value, '$.removed'))
"""


def create(connection: Connection) -> None:
    """Make an empty database a base."""
    metadata.create_all(connection)
    connection.exec_driver_sql(_RULE_TEXTS)
    connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT}")


def migrate(connection: Connection, found: int) -> None:
    """Bring a base of an older format up to date."""
    for step in range(found, FORMAT):
        MIGRATIONS[step](connection)
    connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT}")
