"""The hash chain over versions, tags and recorded decisions, and the check of a whole base."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import Connection, Table, func, select

from kb.storage import schema, sources
from kb.storage.database import Row, digest_of, insert_rows

_CHAINED = {"version": schema.versions, "tag": schema.tags, "record": schema.records}
_KINDS = {table.name: kind for kind, table in _CHAINED.items()}
_MAX_PROBLEMS = 100


@dataclass(frozen=True)
class Verification:
    """What `verify` found. Keep `head` elsewhere: it vouches for all that came before it."""

    problems: tuple[str, ...]
    head: str
    n_versions: int
    n_records: int

    @property
    def ok(self) -> bool:
        return not self.problems

    def to_json(self) -> dict[str, object]:
        counts = {"versions": self.n_versions, "records": self.n_records}
        return {"ok": self.ok, "problems": self.problems, "head": self.head, **counts}


def now() -> str:
    return written(datetime.now(UTC))


def written(moment: datetime) -> str:
    """Write a time as it is stored: in UTC, to the second, so that the texts sort by time."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def append(connection: Connection, table: Table, entries: Sequence[Row]) -> int:
    """Number entries, store them and link them to the chain. Return the first one's number."""
    first = (connection.scalar(select(func.max(table.c.number))) or 0) + 1
    rows = [(number, *entry) for number, entry in enumerate(entries, first)]
    n_links, head = _last_link(connection)
    kind, links = _KINDS[table.name], []
    for number, row in enumerate(rows, n_links + 1):
        head = _link(head, kind, row)
        links.append((number, kind, row[0], head))
    insert_rows(connection, table, rows)
    insert_rows(connection, schema.links, links)
    return first


def verify(connection: Connection, head: str | None = None) -> Verification:
    """Check the file, every hash, and that `head`, from an earlier check, is in the chain."""
    faults = connection.exec_driver_sql("PRAGMA integrity_check").scalars()
    problems = [f"the file is damaged: {fault}" for fault in faults if fault != "ok"]
    if not problems:
        problems += islice(_chain_problems(connection), _MAX_PROBLEMS)
        problems += islice(_content_problems(connection), _MAX_PROBLEMS)
    if head is not None and not connection.scalar(
        select(schema.links.c.number).filter_by(hash=head.strip().lower())
    ):
        problems.append(f"the head {head} is not in the chain: history was cut or rewritten")
    n_versions, n_records = (
        connection.scalar(select(func.count()).select_from(table)) or 0
        for table in (schema.versions, schema.records)
    )
    return Verification(tuple(problems), _last_link(connection)[1], n_versions, n_records)


def _last_link(connection: Connection) -> tuple[int, str]:
    links = schema.links.c
    last = connection.execute(
        select(links.number, links.hash).order_by(links.number.desc()).limit(1)
    ).first()
    return (last[0], str(last[1])) if last else (0, "")


def _link(before: str, kind: str, row: Row) -> str:
    return digest_of([before, kind, *row])


def _chain_problems(connection: Connection) -> Iterator[str]:
    entries = {
        kind: iter(connection.execute(select(table).order_by(table.c.number)))
        for kind, table in _CHAINED.items()
    }
    waiting = {kind: next(rows, None) for kind, rows in entries.items()}
    head, expected = "", 1
    for number, kind, entry, stored in connection.execute(
        select(schema.links).order_by(schema.links.c.number)
    ):
        if kind not in entries or not isinstance(entry, int):
            yield f"link {number} of the chain was changed"
            continue
        while (row := waiting[kind]) is not None and row[0] < entry:
            yield f"{kind} {row[0]} is not in the chain"
            waiting[kind] = next(entries[kind], None)
        if row is None or row[0] != entry:
            yield f"{kind} {entry} was deleted"
        else:
            waiting[kind] = next(entries[kind], None)
            if number != expected:
                yield f"the chain is broken before {kind} {entry}: something was deleted"
            elif _link(head, kind, row) != stored:
                yield f"{kind} {entry} was changed"
        head, expected = stored, number + 1
    yield from (f"{kind} {row[0]} is not in the chain" for kind, row in waiting.items() if row)


def _content_problems(connection: Connection) -> Iterator[str]:
    chunks = set()
    for digest, parquet in connection.execute(select(schema.chunks)):
        if isinstance(parquet, bytes) and hashlib.sha256(parquet).hexdigest() == digest:
            chunks.add(digest)
        else:
            yield f"the stored rows {str(digest)[:12]} were changed"
    faults: dict[str, str | None] = {}
    for number, digest, description in connection.execute(select(schema.sources)).all():
        parts = [sources.stored_rows(connection, part, number) for part in sources.PARTS]
        if digest_of([description, *parts]) != digest:
            faults[digest] = "rules were changed"
        else:
            needed = json.loads(description).get("table", {}).get("chunks", [])
            faults[digest] = None if chunks.issuperset(needed) else "table was changed or deleted"
    for number, contents in connection.execute(
        select(schema.versions.c.number, schema.versions.c.contents)
    ):
        try:
            for name, part in json.loads(contents)["sources"].items():
                if fault := faults.get(part["digest"], "rules were deleted"):
                    yield f"version {number}, {name}: its {fault}"
        except (ValueError, TypeError, LookupError, AttributeError):
            yield f"version {number} cannot be read"
