"""Erasure: rows and records leave the base for good, and the chain says that they did."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, delete, func, or_, select

from kb.errors import OptionError
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted, listed
from kb.storage import chain, history, records, schema
from kb.storage.database import Database, insert_rows
from kb.storage.texts import digest_of, to_text


class Replacement(NamedTuple):
    """The digest of a stored table before an erasure, and after it."""

    old: str
    new: str


@json_fields(optional=["rules", "notes"], schema="history/erasure")
@dataclass(frozen=True)
class Erasure(Result):
    """What `kb erase` took out: how many `rows` and `records`, and which `columns` of names.

    `rules` rest on an erased row, and `notes` tell what is left. The base keeps neither.
    `erasure` is its number, or None if no record was old enough.
    """

    erasure: int | None
    created: str
    author: str
    message: str
    rows: int
    records: int
    columns: Sequence[str]
    replaced: Sequence[Replacement]
    rules: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def summary(self) -> str:
        parts = [f"the column {name}" for name in self.columns]
        if self.rows:
            parts.append(counted(self.rows, "row"))
        if self.records:
            parts.append(counted(self.records, "recorded decision"))
        return listed(parts) or "nothing"


class Request(NamedTuple):
    """What to erase. The fields are the arguments of `KnowledgeBase.erase`."""

    object: str | None = None
    case_id: str | None = None
    before: str | date | None = None
    ids: bool = False
    goal: str | None = None
    version: int | str | None = None


def erase(database: Database, request: Request, message: str, author: str | None) -> Erasure:
    """Erase in one transaction, and then clear the file's free space.

    Raises:
        OptionError: A key matches nothing, or the message names the key.
    """
    # A mere number may stand in any text, and tells of nobody there.
    keys = [key for key in (request.object, request.case_id) if key and not key.isdigit()]
    if any(_mentions(text, key) for key in keys for text in (message, author or "")):
        raise OptionError("the message and author are kept for good, so they must not name the key")
    try:
        with database.writing() as connection:
            return _erase(connection, request, keys, message, author or chain.user())
    finally:
        # Also when nothing matches: an earlier erasure may have been stopped just before this.
        database.compact()


def log(connection: Connection) -> list[Erasure]:
    """Return all erasures, oldest first. Raises DamageError if one was changed."""
    rows = chain.all_checked(connection, "erasure")
    return [Erasure(*cells, **_shown(json.loads(details))) for *cells, details in rows]


def unaccounted(connection: Connection) -> Iterator[str]:
    """Tell where the remainders of records are not those that the erasures left."""
    digests = _digests_of_remainders(connection)
    for number, *_, details in connection.execute(select(schema.erasures)):
        if digests.pop(number, "") != json.loads(details)["remainders"]:
            yield f"erasure {number} does not match the records that are marked as erased"
    if digests:
        yield "a record is marked as erased, but no erasure took it"


def _erase(
    connection: Connection, request: Request, keys: Sequence[str], message: str, author: str
) -> Erasure:
    number = chain.last_number(connection, schema.erasures) + 1
    details: dict[str, Any] = {
        "version": history.newest(connection),
        "rows": 0,
        "columns": [],
        "sources": {},
        "datasets": {},
    }
    rules: Sequence[str] = ()
    notes: list[str] = []
    if request.object is not None or request.ids:
        from kb.storage.erasing_rows import TableEraser

        eraser = TableEraser(connection, request.goal)
        if request.object is not None:
            details["rows"], rules, notes = eraser.find(request.object, request.version)
        details["columns"] = eraser.find_ids() if request.ids else []
        details["sources"], details["datasets"] = eraser.rewrite()
    details["records"] = _erase_records(connection, request, number)
    if not (details["records"] or details["datasets"]):
        if request.object is None and request.case_id is None and not request.ids:
            return Erasure(None, chain.now(), author, message, **_shown(details))
        raise OptionError("no row, record or column matches, so nothing was erased")
    own = _digests_of_remainders(connection, schema.erased.c.erasure == number)
    details["remainders"] = own.get(number, "")
    entry = (chain.now(), author, message)
    chain.append(connection, "erasure", [(*entry, to_text(details))])
    for key in keys:
        if places := list(_places_naming(connection, key)):
            notes.append(f"{key} still stands in {listed(places, most=8)}")
    return Erasure(number, *entry, **_shown(details), rules=rules, notes=notes)


def _shown(details: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of an `Erasure` that its stored details hold."""
    replaced = [Replacement(*each) for each in details["datasets"].items()]
    return {"replaced": replaced, **{key: details[key] for key in ("rows", "records", "columns")}}


def _erase_records(connection: Connection, request: Request, erasure: int) -> int:
    stored, link, previous = schema.records, schema.links, schema.links.alias()
    tests: list[ColumnElement[bool]] = []
    if request.case_id is not None:
        tests.append(stored.c.case_id == request.case_id)
    if request.before is not None:
        tests.append(stored.c.created < records.moment(request.before))
    if not tests:
        return 0
    if request.goal is not None:
        tests.append(stored.c.goal == request.goal)
    chosen = connection.execute(
        select(previous.c.hash, stored)
        .select_from(link)
        .join(stored, and_(link.c.kind == "record", link.c.entry == stored.c.number))
        .join(previous, previous.c.number == link.c.number - 1)
        .where(*tests)
    )
    for page in chosen.partitions(records.PAGE_SIZE):
        remainders = [(row[0], erasure, chain.remainder(before, row)) for before, *row in page]
        insert_rows(connection, schema.erased, remainders)
    return connection.execute(delete(stored).where(*tests)).rowcount


def _digests_of_remainders(connection: Connection, *tests: ColumnElement[bool]) -> dict[int, str]:
    """Return for each erasure one digest of all that is left of its records."""
    digests: dict[int, str] = {}
    for row in connection.execute(select(schema.erased).where(*tests).order_by("number")):
        digests[row.erasure] = digest_of([digests.get(row.erasure, ""), *row])
    return digests


def _mentions(text: str, key: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(key)}(?!\w)", text) is not None


def _places_naming(connection: Connection, key: str) -> Iterator[str]:
    """Yield what people wrote, or a rule or case holds, that still has a key."""
    places = {
        "the log": (schema.versions, "message details"),
        "a tag": (schema.tags, "name"),
        "a rule's condition": (schema.conditions, "value"),
        "a file of rules": (schema.sources, "description"),
        "another column or a list of values": (schema.datasets, "body"),
        "a recorded decision": (schema.records, "given case_id"),
    }
    for place, (table, names) in places.items():
        columns = [table.c[name] for name in names.split()]
        rows = connection.execute(
            select(*columns).where(or_(*(func.instr(each, key) > 0 for each in columns)))
        )
        with rows:
            if any(_mentions(text or "", key) for row in rows for text in row):
                yield place
