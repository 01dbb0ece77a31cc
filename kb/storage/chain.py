"""The hash chain over versions, tags, recorded decisions and erasures."""

import getpass
import os
from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, TableClause, func, literal_column, select

from kb.storage import schema
from kb.storage.database import DamageError, Row, insert_rows
from kb.storage.texts import digest_of, quick_digest_of, sha256

TABLES = {
    "version": schema.versions,
    "tag": schema.tags,
    "record": schema.records,
    "erasure": schema.erasures,
}


def now() -> str:
    return time_text(datetime.now(UTC))


def time_text(moment: datetime) -> str:
    """Write a time as it is stored: in UTC, to the second, so that the texts sort by time."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def user() -> str:
    """Return the author of an entry that names none."""
    try:
        return os.environ.get("KB_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def last_number(connection: Connection, table: TableClause) -> int:
    """Return the highest number in a table; 0 if it is empty."""
    return connection.scalar(select(func.max(table.c.number))) or 0


def last_entry(connection: Connection, kind: str) -> int:
    """Return the highest number that an entry of a kind ever had, even if it was erased."""
    last = last_number(connection, TABLES[kind])
    return max(last, last_number(connection, schema.erased)) if kind == "record" else last


def head(connection: Connection) -> str:
    """Return the hash of the last link."""
    return hash_at(connection, last_number(connection, schema.links))


def hash_at(connection: Connection, link: int) -> str:
    """Return the hash of a link. That before the first is empty."""
    return str(connection.scalar(select(schema.links.c.hash).filter_by(number=link)) or "")


def append(connection: Connection, kind: str, entries: Sequence[Row]) -> int:
    """Number entries, store them and link them to the chain. Return the first one's number."""
    last = last_entry(connection, kind)
    rows = [(number, *entry) for number, entry in enumerate(entries, last + 1)]
    n_links, links = last_number(connection, schema.links), []
    latest = hash_at(connection, n_links)
    for number, row in enumerate(rows, n_links + 1):
        latest = link_hash(latest, kind, row)
        links.append((number, kind, row[0], latest))
    insert_rows(connection, TABLES[kind], rows)
    insert_rows(connection, schema.links, links)
    return last + 1


def link_hash(before: str, kind: str, row: Row) -> str:
    """Return the hash of the link that follows the hash `before` with this entry."""
    if kind != "record":
        return digest_of([before, kind, *row])
    if row[-1] is None and row[-2] is None:  # with neither salt nor key, as format 1 linked it
        return quick_digest_of([before, kind, *row[:-2]])
    return _record_link_hash(before, quick_digest_of(row))


def remainder(before: str, record: Row) -> str:
    """Return the digest that stands for a record once it is erased.

    The salt goes with the record, so that the digest cannot confirm a guess at the case. A record
    of format 1 has no digest of its own: its remainder only ties its link to the one before.
    """
    if record[-1] is None:
        return digest_of([before, link_hash(before, "record", record)])
    return quick_digest_of(record)


def remainder_fits(before: str, digest: str, stored_hash: str) -> bool:
    """Tell whether a link is that of the erased record which left this `remainder`."""
    salted = stored_hash == _record_link_hash(before, digest)
    return salted or digest == digest_of([before, stored_hash])


def _record_link_hash(before: str, digest: str) -> str:
    return sha256(f"{before}{digest}".encode())


def checked(connection: Connection, kind: str, number: int) -> Row:
    """Return an entry that matches its link. Raises DamageError if it does not, or is gone."""
    found = all_checked(connection, kind, TABLES[kind].c.number == number)
    if not found:
        raise DamageError(f"{kind} {number} was deleted")
    return found[0]


def all_checked(connection: Connection, kind: str, *tests: ColumnElement[bool]) -> list[Row]:
    """Return the entries that pass some tests, in order.

    Raises:
        DamageError: One of them does not match its link.
    """
    entries = TABLES[kind]
    rows = connection.execute(select(entries).where(*tests).order_by(entries.c.number)).all()
    if not rows:
        return []
    link, previous = schema.links, schema.links.alias()
    # An index holds the few links that are no records. A record's lies just past its number.
    first = rows[0].number
    near = link.c.number >= first if kind == "record" else link.c.kind != literal_column("'record'")
    links = connection.execute(
        select(link.c.entry, previous.c.hash, link.c.hash)
        .outerjoin_from(link, previous, previous.c.number == link.c.number - 1)
        .where(near, link.c.kind == kind, link.c.entry.between(first, rows[-1].number))
        .limit(rows[-1].number - first + 1)
    )
    hashes = {number: (before or "", own) for number, before, own in links}
    for row in rows:
        before, own = hashes.get(row.number, ("", None))
        if link_hash(before, kind, row) != own:
            raise DamageError(f"{kind} {row.number} was changed")
    return list(rows)
