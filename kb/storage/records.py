"""Recorded decisions: the case, the answer, and the version that gave it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from sqlalchemy import Connection, func, select

from kb.errors import OptionError, StorageError
from kb.rules.inference.decision import Values
from kb.rules.model.rule import json_value
from kb.storage import chain, schema
from kb.storage.database import to_text


@dataclass(frozen=True)
class Record:
    """One decision as it was made. `case` holds the values as read, and `answer` its JSON."""

    record: int
    created: str
    version: int
    case: dict[str, Any]
    answer: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return {"record": self.record, "created": self.created, "case": self.case, **self.answer}


def add(connection: Connection, decisions: Iterable[tuple[Values, Mapping[str, Any]]]) -> range:
    """Store cases with the JSON of their answers, and return their numbers."""
    created, numbers = chain.now(), range(0)
    entries = (
        (
            created,
            answer["version"],
            answer["goal"],
            answer["status"],
            to_text(
                {
                    name: value if type(value) is str else json_value(value)
                    for name, value in case.items()
                }
            ),
            to_text(answer),
        )
        for case, answer in decisions
    )
    while some := list(islice(entries, 20_000)):
        first = chain.append(connection, schema.records, some)
        numbers = range(numbers.start or first, first + len(some))
    return numbers


def find(
    connection: Connection,
    *,
    after: int = 0,
    before: int | None = None,
    newest_first: bool = False,
    version: int | None = None,
    goal: str | None = None,
    status: str | None = None,
    decision: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Iterator[Record]:
    """Yield the records between `after` and `before` that pass all the given filters.

    `since` and `until` are ISO times, in UTC unless they say otherwise; a date counts whole.
    """
    columns = schema.records.c
    equal = {"version": version, "goal": goal, "status": status}
    query = select(schema.records).filter_by(**{k: v for k, v in equal.items() if v is not None})
    if decision is not None:
        decided = func.json_each(columns.answer, "$.decisions").table_valued("value")
        query = query.where(select(decided).where(decided.c.value == decision).exists())
    if before is not None:
        query = query.where(columns.number < before)
    if since:
        query = query.where(columns.created >= _moment(since, "00:00:00"))
    if until:
        query = query.where(columns.created <= _moment(until, "23:59:59"))
    order = columns.number.desc() if newest_first else columns.number
    for row in connection.execute(query.where(columns.number > after).order_by(order)):
        try:
            yield Record(
                row.number, row.created, row.version, json.loads(row.given), json.loads(row.answer)
            )
        except ValueError:
            raise StorageError(f"record {row.number} is damaged; 'kb verify' tells more") from None


def _moment(text: str, time_of_a_date: str) -> str:
    try:
        moment = datetime.fromisoformat(text if len(text) > 10 else f"{text}T{time_of_a_date}")
    except ValueError:
        raise OptionError(
            f"expected a date such as 2027-03-31, or a time, found {text!r}"
        ) from None
    return chain.written(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
