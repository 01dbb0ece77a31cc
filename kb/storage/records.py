"""Recorded decisions: the case, the answer, and the version that gave it."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import islice, repeat
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict
from unicodedata import normalize
from uuid import UUID

import numpy as np
from sqlalchemy import ColumnElement, Connection, Text, cast, func, or_, select

from kb.errors import OptionError, unknown_name
from kb.storage import chain, schema
from kb.storage.database import AnyDatabase, DamageError, Row, read_rows
from kb.storage.encoding import decode, encode
from kb.storage.texts import quick_json, quick_loads, to_text
from kb.values.attribute import write_value
from kb.values.structured import to_json_value

if TYPE_CHECKING:
    from kb.rules.inference.batch import Answers

MAX_KEY_LENGTH = 1_000
PAGE_SIZE = 2_000
_SALT_BYTES, _SALT_LETTERS = 12, 16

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
        case = {name: to_json_value(value) for name, value in self.case.items()}
        own = {"record": self.record, "created": self.created, "case": case}
        key = {} if self.case_id is None else {"case_id": self.case_id}
        return {**own, **key, **self.answer}


class NewRecord(NamedTuple):
    """A decision to store: the case as JSON text, the JSON of its answer, and the caller's key."""

    given: str
    answer: Mapping[str, Any]
    case_id: object = None

    @classmethod
    def of(
        cls, case: Mapping[str, object], answer: Mapping[str, Any], case_id: object = None
    ) -> "NewRecord":
        """Make the record of a case whose values have been read."""
        return cls(to_text({name: encode(value) for name, value in case.items()}), answer, case_id)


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


def keys_for(n_answers: int, case_ids: Sequence[object] | None) -> Sequence[object]:
    """Return a key or None for each answer. Raises OptionError if there are more or fewer."""
    if case_ids is not None and len(case_ids) != n_answers:
        raise OptionError(f"expected a key for each of {n_answers} answers, found {len(case_ids)}")
    return [None] * n_answers if case_ids is None else case_ids


def of_batch(answers: "Answers", case_ids: Sequence[object] | None) -> Iterator[NewRecord]:
    """Yield a record for each case of a batch that is not invalid."""
    keys = keys_for(len(answers), case_ids)
    for given, answer, key in zip(_case_texts(answers), answers.documents(), keys, strict=True):
        if answer["status"] != "invalid":
            yield NewRecord(given, answer, key)


def _case_texts(answers: "Answers") -> Iterator[str]:
    """Write each case of a batch as `NewRecord.of` would, but each distinct value only once."""
    from kb.rules.inference.columns import listed_values

    columns = []
    for name, cells in answers.columns.items():
        key = to_text(name)
        members = [f"{key}:{quick_json(encode(each)).decode()}" for each in listed_values(cells)]
        column = np.array(members, object)[cells.codes]
        if cells.unknown is not None:
            column[cells.unknown] = ""
        columns.append(column)
    rows = zip(*columns, strict=True) if columns else repeat((), len(answers))
    return (f"{{{','.join(filter(None, members))}}}" for members in rows)


def add(connection: Connection, new: Iterable[NewRecord]) -> range:
    """Store records, and return their numbers."""
    created, numbers, remaining = chain.now(), range(0), iter(new)
    while page := list(islice(remaining, PAGE_SIZE)):
        if any(each.answer["version"] is None for each in page):
            raise OptionError("only the answers of a stored version can be recorded")
        entries = [
            (
                created,
                answer["version"],
                answer["goal"],
                answer["status"],
                given,
                quick_json(answer).decode(),
                None if case_id is None else key_text(case_id),
                salt,
            )
            for (given, answer, case_id), salt in zip(page, _salts(len(page)), strict=True)
        ]
        first = chain.append(connection, "record", entries)
        numbers = range(numbers.start or first, first + len(page))
    return numbers


def _salts(n_salts: int) -> list[str]:
    letters = secrets.token_urlsafe(n_salts * _SALT_BYTES)
    return [letters[at : at + _SALT_LETTERS] for at in range(0, len(letters), _SALT_LETTERS)]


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
                rows = list(read_rows(connection, page))
            yield from map(_record, rows)
            if len(rows) < size:
                return
            last = rows[-1][0]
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
        case = quick_loads(given)
        if dict in map(type, case.values()):
            case = {name: decode(v) if type(v) is dict else v for name, v in case.items()}
        return Record(number, created, version, case, quick_loads(answer), case_id)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise DamageError(f"record {number} was changed") from None
