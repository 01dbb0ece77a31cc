"""The values that only formulas make: durations, ranges, functions, lists and records.

A duration of days and time is a `timedelta`, a list a `list` and a record a `dict`.
"""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from unicodedata import normalize
from zoneinfo import ZoneInfo

from kb.errors import CaseError, LimitError
from kb.runtime.numbers import to_decimal

MAX_NESTING = 100

_DATE = re.compile(r"(-?(?:[1-9]\d{4,8}|\d{4}))-(\d\d)-(\d\d)", re.ASCII)
_TIME = re.compile(
    r"(\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?(?:([Zz])|([+-]\d\d:\d\d(?::\d\d)?)|@([\w/+-]+))?",
    re.ASCII,
)
_MONTHS = re.compile(r"(-?)P(?=\d)(?:(\d{1,18})Y)?(?:(\d{1,18})M)?", re.ASCII)
_DAYS = re.compile(
    r"(-?)P(?=.)(?:(\d{1,18})D)?"
    r"(?:T(?=\d)(?:(\d{1,18})H)?(?:(\d{1,18})M)?(?:(\d{1,18})(?:\.(\d*))?S)?)?",
    re.ASCII,
)
_MAX_OFFSET = timedelta(hours=18)


@dataclass(frozen=True, order=True)
class Months:
    """A duration of years and months."""

    count: int

    def __str__(self) -> str:
        years, months = divmod(abs(self.count), 12)
        text = (f"{years}Y" if years else "") + (f"{months}M" if months or not years else "")
        return f"-P{text}" if self.count < 0 else f"P{text}"


@dataclass(frozen=True)
class Range:
    """The values from `start` to `end`. One made by a test such as `< 10` has that `op`."""

    start: Any
    end: Any
    start_included: bool = True
    end_included: bool = True
    op: str = ""


@dataclass(frozen=True, eq=False)
class Function:
    """A function that a formula defines. `call` takes a value for each of the `parameters`."""

    parameters: tuple[str, ...]
    call: Callable[[Sequence[object]], object]


def read_iso_date(text: str) -> date | None:
    """Read `2024-01-31`. Raises LimitError for a year that Python's dates lack."""
    if not (match := _DATE.fullmatch(text)):
        return None
    return make_date(*map(int, match.groups()))


def make_date(year: int, month: int, day: int) -> date | None:
    """Return a date if there is one. Raises LimitError for a year that Python's dates lack."""
    try:
        # The calendar repeats after 400 years.
        valid = date(2000 + year % 400, month, day)
    except (ValueError, OverflowError):
        return None
    if not 1 <= year <= 9999:
        raise LimitError(f"a year must be from 1 to 9999, found {year}")
    return valid.replace(year=year)


def read_iso_time(text: str) -> time | None:
    """Read `10:30:00`, perhaps with `Z`, an offset such as `+01:00`, or `@Europe/Paris`."""
    if not (match := _TIME.fullmatch(text)):
        return None
    hour, minute, second, fraction, utc, offset, zone_name = match.groups("")
    clock = int(hour), int(minute), int(second or 0), _microseconds(fraction)
    try:
        zone = ZoneInfo(zone_name) if zone_name else _offset_zone("+00:00" if utc else offset)
        return time(tzinfo=zone) if clock == (24, 0, 0, 0) else time(*clock, tzinfo=zone)
    except (ValueError, KeyError, OSError):
        return None


def _offset_zone(text: str) -> tzinfo | None:
    if not text:
        return None
    clock = time.fromisoformat(text[1:])
    offset = timedelta(hours=clock.hour, minutes=clock.minute, seconds=clock.second)
    if offset > _MAX_OFFSET:
        raise ValueError(text)
    return timezone(-offset if text[0] == "-" else offset)


def _microseconds(fraction: str) -> int:
    if fraction[6:].strip("0"):
        raise LimitError(f"seconds may have at most 6 decimal places, found .{fraction[:20]}")
    return int(fraction[:6].ljust(6, "0"))


def read_iso_datetime(text: str) -> datetime | None:
    """Read `2024-01-31T10:30:00`, with a zone as a time may have it. A date alone is midnight."""
    day_text, separator, time_text = text.partition("T")
    clock = read_iso_time(time_text) if separator else time()
    if clock is None or (day := read_iso_date(day_text)) is None:
        return None
    if time_text.startswith("24") and day < date.max:
        day += timedelta(days=1)
    return datetime.combine(day, clock)


def read_duration(text: str) -> Months | timedelta | None:
    """Read an ISO duration, either of years and months or of days and time.

    >>> print(read_duration("P14M"), read_duration("PT36H"), read_duration("P1Y2D"), sep="; ")
    P1Y2M; 1 day, 12:00:00; None
    """
    if match := _MONTHS.fullmatch(text):
        count = 12 * int(match[2] or 0) + int(match[3] or 0)
        return Months(-count if match[1] else count)
    if not (match := _DAYS.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups()[1:5])
    seconds += 60 * minutes + 3600 * hours
    try:
        span = timedelta(days, seconds, _microseconds(match[6] or ""))
        return -span if match[1] else span
    except OverflowError:
        raise LimitError(f"a duration may have at most {timedelta.max.days:,} days") from None


def read_temporal(text: str) -> date | time | timedelta | Months | None:
    """Read ISO text as whichever of a date, a date and time, a time or a duration it is."""
    if text.startswith(("P", "-P")):
        return read_duration(text)
    if "T" in text[:16] and ":" not in text[:3]:
        return read_iso_datetime(text)
    return read_iso_time(text) if ":" in text else read_iso_date(text)


def temporal_text(value: date | time | timedelta | Months) -> str:
    """Write a date, a time or a duration as ISO text, with `@` before the name of a zone."""
    if isinstance(value, timedelta):
        return _days_text(value)
    if not isinstance(value, datetime | time):
        return str(value)
    text = value.replace(tzinfo=None).isoformat()
    if value.microsecond:
        text = text.rstrip("0")
    if isinstance(value.tzinfo, ZoneInfo):
        return f"{text}@{value.tzinfo.key}"
    if (offset := value.utcoffset()) is None:
        return text
    return text + (time(tzinfo=timezone(offset)).isoformat()[8:] if offset else "Z")


def _days_text(span: timedelta) -> str:
    size = abs(span)
    hours, minutes, seconds = size.seconds // 3600, size.seconds // 60 % 60, size.seconds % 60
    exact_seconds = f"{seconds}.{size.microseconds:06}".rstrip("0").rstrip(".")
    parts = zip((str(hours), str(minutes), exact_seconds), "HMS", strict=True)
    clock = "".join(count + unit for count, unit in parts if count != "0")
    text = (f"{size.days}D" if size.days else "") + (f"T{clock}" if clock else "")
    return f"{'-' if span < timedelta() else ''}P{text or 'T0S'}"


def number_text(number: Decimal) -> str:
    """Write a number without needless zeros, and with an exponent only if it is very long.

    >>> number_text(Decimal("19.90")), number_text(Decimal("1E+3")), number_text(Decimal("1E-60"))
    ('19.9', '1000', '1e-60')
    """
    if not number:
        return "0"
    text = format(number, "f" if abs(number.adjusted()) < 50 else "e")
    digits, mark, exponent = text.partition("e")
    return (digits.rstrip("0").rstrip(".") if "." in digits else digits) + mark + exponent


def feel_text(value: object) -> str:
    """Write a value as a FEEL expression that gives it.

    >>> print(feel_text({"a": [Decimal("1.50"), "x", None], "on": date(2024, 1, 31)}))
    {"a": [1.5, "x", null], "on": @"2024-01-31"}
    """
    match value:
        case None | bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case Decimal():
            return number_text(value)
        case date() | time() | timedelta() | Months():
            return f'@"{temporal_text(value)}"'
        case list():
            return f"[{', '.join(map(feel_text, value))}]"
        case dict():
            entries = (f"{feel_text(key)}: {feel_text(item)}" for key, item in value.items())
            return f"{{{', '.join(entries)}}}"
        case Range(start, end, _, _, op) if op:
            return f"({op} {feel_text(end if start is None else start)})"
        case Range(start, end, start_included, end_included):
            opening, closing = "[" if start_included else "(", "]" if end_included else ")"
            return f"{opening}{feel_text(start)}..{feel_text(end)}{closing}"
        case Function(parameters):
            # Values are told apart by their text, and two functions may hold different inputs.
            return f"function({', '.join(parameters)}) at {id(value):#x}"
    return str(value)


def plain_text(value: object) -> str:
    """Write a value for people: as `feel_text` does, but text, dates and durations bare."""
    if isinstance(value, date | time | timedelta | Months):
        return temporal_text(value)
    return value if isinstance(value, str) else feel_text(value)


def to_json_value(value: object) -> object:
    """Return the nearest thing in JSON to a value, with dates and durations as ISO text."""
    match value:
        case None | bool() | str() | int() | float():
            return value
        case Decimal():
            if value == value.to_integral_value() and value.adjusted() < 400:
                return int(value)
            return float(value) if math.isfinite(value) else number_text(value)
        case list() | tuple():
            return [to_json_value(item) for item in value]
        case dict():
            return {key: to_json_value(item) for key, item in value.items()}
    return plain_text(value)


def to_feel_value(given: object, depth: int = 0) -> object:
    """Return the value that a Python object stands for in a formula. Raises CaseError.

    >>> to_feel_value({"sizes": (1, 0.1, float("nan"))})
    {'sizes': [Decimal('1'), Decimal('0.1'), None]}
    """
    if depth > MAX_NESTING:
        raise CaseError(f"lists and records may be nested at most {MAX_NESTING} deep")
    match given:
        case str():
            return normalize("NFC", str(given))
        case None | bool() | date() | time() | timedelta() | Months() | Range() | Function():
            return given
        case Mapping():
            return {str(key): to_feel_value(item, depth + 1) for key, item in given.items()}
        case list() | tuple():
            return [to_feel_value(item, depth + 1) for item in given]
        case Integral():
            return Decimal(int(given))
        case Decimal() | Real():
            # By way of text, so that a narrow float's 0.1 is 0.1.
            exact = isinstance(given, float | Decimal)
            number = to_decimal(given if exact else float(str(given)))  # type: ignore[arg-type]
            if number.is_infinite():
                raise CaseError(f"expected a finite number, found {given}")
            return None if number.is_nan() else number
    if hasattr(given, "tolist"):
        return to_feel_value(given.tolist(), depth + 1)
    raise CaseError(f"a formula cannot use a value of the type {type(given).__name__}")
