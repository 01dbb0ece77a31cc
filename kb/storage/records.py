"""Recorded decisions: the case, the answer, and the version that gave it."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, TypedDict
from unicodedata import normalize
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, Text, cast, func, or_, select

from kb.errors import OptionError, unknown_name
from kb.storage import chain, schema
from kb.storage.database import AnyDatabase, DamageError, Row, to_text
from kb.storage.encoding import decode, encode
from kb.values.attribute import write_value
from kb.values.structured import to_json_value

MAX_KEY_LENGTH = 1_000
PAGE_SIZE = 5_000
_SALT_BYTES = 12

CaseId = str | int | UUID


@dataclass(frozen=True)
class Record:
    """One decision as it was made.

    `case` holds the values as they were read, `answer` the JSON of the answer that was given, and
    `case_id` the caller's own key for the case.
    """

    record: int
    created: str
    version: int
    case: dict[str, Any]
    answer: dict[str, Any]
    case_id: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the answer as it was given, with the record's own fields."""
        own = {"record": self.record, "created": self.created, "case": case_json(self.case)}
        key = {} if self.case_id is None else {"case_id": self.case_id}
        return {**own, **key, **self.answer}


class NewRecord(NamedTuple):
    case: Mapping[str, object]
    answer: Mapping[str, Any]
    case_id: object = None


class RecordFilters(TypedDict, total=False):
    """What chooses records. None is no filter.

    `since` and `until` are ISO times, in UTC unless they say otherwise; a date counts whole.
    `after` and `before` are numbers of records. `decision` is a value that the answer gave.
    """

    case_id: CaseId | None
    goal: str | None
    status: str | None
    decision: str | None
    since: str | date | None
    until: str | date | None
    after: int | None
    before: int | None


def case_json(case: Mapping[str, Any]) -> dict[str, Any]:
    return {name: to_json_value(value) for name, value in case.items()}


def key_text(case_id: object) -> str:
    """Return a case's key as it is stored, so that 17 finds "17".

    Raises:
        OptionError: It is blank, too long, or neither text, a whole number nor a UUID.
    """
    whole = isinstance(case_id, Integral) or (isinstance(case_id, float) and case_id.is_integer())
    if not (whole or isinstance(case_id, str | UUID)):
        raise OptionError(f"the key of a case is text or a whole number, found {case_id!r}")
    text = normalize("NFC", write_value(case_id).strip())
    if not 0 < len(text) <= MAX_KEY_LENGTH:
        raise OptionError(
            f"the key of a case has 1 to {MAX_KEY_LENGTH:,} characters, found {len(text):,}"
        )
    return text


def add(connection: Connection, new: Iterable[NewRecord]) -> range:
    """Store records, and return their numbers."""
    created, numbers = chain.now(), range(0)
    entries = (
        (
            created,
            answer["version"],
            answer["goal"],
            answer["status"],
            to_text({name: v if type(v) is str else encode(v) for name, v in case.items()}),
            to_text(answer),
            None if case_id is None else key_text(case_id),
            secrets.token_urlsafe(_SALT_BYTES),
        )
        for case, answer, case_id in new
    )
    while some := list(islice(entries, PAGE_SIZE)):
        first = chain.append(connection, "record", some)
        numbers = range(numbers.start or first, first + len(some))
    return numbers


def get(connection: Connection, number: int) -> Record:
    """Return a record that matches its link.

    Raises:
        OptionError: There is no such record, or it was erased.
        DamageError: It was changed.
    """
    if 0 < number < 1 << 63:
        if erasure := connection.scalar(select(schema.erased.c.erasure).filter_by(number=number)):
            raise OptionError(f"record {number} is gone, by erasure {erasure}")
        if connection.scalar(select(schema.records.c.number).filter_by(number=number)):
            return _record(chain.checked(connection, "record", number))
    raise OptionError(f"there is no record {number}")


def find(
    database: AnyDatabase,
    filters: RecordFilters,
    *,
    case: Mapping[str, object],
    version: int | None,
    newest_first: bool,
    limit: int | None,
) -> Iterator[Record]:
    """Yield the records that pass the filters, have the values of `case`, and are of `version`.

    They are read page by page, so that neither memory nor a waiting writer depends on their number.
    """
    number = schema.records.c.number
    query = select(schema.records).where(*_tests(filters), *map(_has_value, case.items()))
    if version is not None:
        query = query.filter_by(version=version)
    size = min(limit or PAGE_SIZE, PAGE_SIZE)
    query = query.order_by(number.desc() if newest_first else number).limit(size)

    def pages() -> Iterator[Record]:
        page = query
        while True:
            with database.reading() as connection:
                rows = connection.execute(page).all()
            yield from map(_record, rows)
            if len(rows) < size:
                return
            last = rows[-1].number
            page = query.where(number < last if newest_first else number > last)

    return islice(pages(), limit)


def moment(given: str | date, time_of_a_date: str = "00:00:00") -> str:
    """Return a date or time as times are stored."""
    text = given.isoformat() if isinstance(given, date) else given
    try:
        found = datetime.fromisoformat(text if len(text) > 10 else f"{text}T{time_of_a_date}")
        return chain.time_text(found if found.tzinfo else found.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        raise OptionError(
            f"expected a date such as 2027-03-31, or a time, found {text!r}"
        ) from None


def _tests(filters: RecordFilters) -> Iterator[ColumnElement[bool]]:
    columns = schema.records.c
    for name in filters.keys() - RecordFilters.__optional_keys__:
        raise OptionError(unknown_name("filter", name, RecordFilters.__annotations__))
    if (case_id := filters.get("case_id")) is not None:
        yield columns.case_id == key_text(case_id)
    if (goal := filters.get("goal")) is not None:
        yield columns.goal == goal
    if (status := filters.get("status")) is not None:
        yield columns.status == status
    if (decision := filters.get("decision")) is not None:
        decided = func.json_each(columns.answer, "$.decisions").table_valued("value")
        yield select(decided).where(decided.c.value == decision).exists()
    if since := filters.get("since"):
        yield columns.created >= moment(since)
    if until := filters.get("until"):
        yield columns.created <= moment(until, "23:59:59")
    if (after := filters.get("after")) is not None:
        yield columns.number > after
    if (before := filters.get("before")) is not None:
        yield columns.number < before


def _has_value(item: tuple[str, object]) -> ColumnElement[bool]:
    name, value = item
    given = func.json_each(schema.records.c.given).table_valued("key", "value")
    same = given.c.value.is_(func.json_extract(to_text(encode(value)), "$"))
    # An attribute may have held symbols in one version, and numbers in another.
    spelt_alike = cast(given.c.value, Text) == write_value(value)
    return select(given).where(given.c.key == name, or_(same, spelt_alike)).exists()


def _record(row: Row) -> Record:
    number, created, version, _, _, given, answer, case_id, _ = row
    try:
        case = {
            name: decode(value) if type(value) is dict else value
            for name, value in json.loads(given).items()
        }
        return Record(number, created, version, case, json.loads(answer), case_id)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise DamageError(f"record {number} was changed") from None
