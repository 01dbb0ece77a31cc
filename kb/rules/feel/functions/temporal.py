"""Functions of dates, times and durations (DMN 1.5, sections 10.3.4.1 and 10.3.4.8).

`years`, `months` and `days` are our own.
"""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any, TypeVar

from kb.rules.feel.errors import Fault
from kb.rules.feel.functions.registry import builtin
from kb.rules.feel.operators import DECIMAL, comparable, same
from kb.values import structured
from kb.values.structured import Months

T = TypeVar("T")

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def _valid(value: T | None, expected: str, found: object) -> T:
    if value is None:
        raise Fault(f"expected {expected}, found {str(found)[:40]!r}")
    return value


@builtin("date")
def date_from(from_: str | date | datetime) -> date:
    if isinstance(from_, str):
        return _valid(structured.read_iso_date(from_), "a date such as 2024-01-31", from_)
    return from_.date() if isinstance(from_, datetime) else from_


@builtin("date")
def date_of(year: int, month: int, day: int) -> date:
    if max(map(abs, (year, month, day))) >= 10**9:
        raise Fault("there is no such date")
    return _valid(structured.make_date(year, month, day), "a date", f"{year}-{month}-{day}")


@builtin("time")
def time_from(from_: str | time | date | datetime) -> time:
    if isinstance(from_, str):
        return _valid(structured.read_iso_time(from_), "a time such as 08:30:00", from_)
    if isinstance(from_, datetime):
        return from_.timetz()
    return from_ if isinstance(from_, time) else time(tzinfo=UTC)


@builtin("time")
def time_of(hour: int, minute: int, second: Decimal, offset: timedelta | None = None) -> time:
    whole, microseconds = divmod(int(DECIMAL.scaleb(second, 6)), 10**6)
    try:
        return time(hour, minute, whole, microseconds, None if offset is None else timezone(offset))
    except (ValueError, OverflowError):
        raise Fault("there is no such time of day") from None


@builtin("date and time")
def datetime_from(from_: str) -> datetime:
    expected = "a date and time such as 2024-01-31T08:30:00"
    return _valid(structured.read_iso_datetime(from_), expected, from_)


@builtin("date and time")
def datetime_of(date_: date | datetime, time_: time) -> datetime:
    return datetime.combine(date_, time_)


@builtin()
def duration(from_: str) -> timedelta | Months:
    return _valid(structured.read_duration(from_), "a duration such as P1Y6M or P2DT12H", from_)


@builtin()
def years_and_months_duration(from_: date | datetime, to: date | datetime) -> Months:
    return Months(months(date_from(from_), date_from(to)))


@builtin()
def months(from_: date | datetime, to: date | datetime) -> int:
    """The whole months from one date to another; negative if the second is earlier."""
    start, end = comparable(from_, to)
    if end < start:
        return -months(to, from_)
    if isinstance(start, datetime) and start.tzinfo:
        end = end.astimezone(start.tzinfo)
    count = 12 * (end.year - start.year) + end.month - start.month
    incomplete = _within_month(end) < _within_month(start)
    return int(count - 1 if incomplete else count)


def _within_month(moment: date) -> tuple[int, time]:
    return moment.day, moment.time() if isinstance(moment, datetime) else time()


@builtin()
def years(from_: date | datetime, to: date | datetime) -> int:
    return int(months(from_, to) / 12)


@builtin()
def days(from_: date | datetime, to: date | datetime) -> int:
    start, end = comparable(from_, to)
    return int((end - start).days if start <= end else -(start - end).days)


@builtin()
def day_of_year(date_: date | datetime) -> int:
    return date_.timetuple().tm_yday


@builtin()
def day_of_week(date_: date | datetime) -> str:
    return _WEEKDAYS[date_.weekday()]


@builtin()
def month_of_year(date_: date | datetime) -> str:
    return _MONTHS[date_.month - 1]


@builtin()
def week_of_year(date_: date | datetime) -> int:
    return date_.isocalendar().week


@builtin()
def is_(value1: Any = None, value2: Any = None) -> bool:
    """Whether two values are the same element, which for times includes their zone."""
    if type(value1) is not type(value2):
        return False
    if isinstance(value1, time | datetime):
        return structured.temporal_text(value1) == structured.temporal_text(value2)
    return same(value1, value2)


# The evaluator answers these two from the clock of the case, where that has one.
@builtin()
def now() -> datetime:
    return datetime.now().astimezone()


@builtin()
def today() -> date:
    return now().date()
