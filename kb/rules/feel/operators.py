"""What FEEL's operators mean for each type of value (DMN 1.5, section 10.3.2).

An operator gives null for a null operand, and raises Fault for values that it does not take.
"""

import calendar
import decimal
import operator
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from kb.errors import LimitError
from kb.rules.feel.errors import Fault
from kb.rules.feel.limits import ITEMS_PER_STEP, check_text_length, spend
from kb.rules.model.expression import FeelType
from kb.values.structured import Function, Months, Range, make_date

# IEEE 754 decimal128, which FEEL prescribes.
DECIMAL = decimal.Context(prec=34, rounding=decimal.ROUND_HALF_EVEN, Emin=-6143, Emax=6144)
ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
TYPE_NAMES: dict[type, str] = {
    Decimal: "number",
    str: "string",
    bool: "boolean",
    date: "date",
    time: "time",
    datetime: "date and time",
    timedelta: "days and time duration",
    Months: "years and months duration",
    list: "list",
    dict: "context",
    Range: "range",
    Function: "function",
    type(None): "Null",
}
_MICROSECOND = timedelta(microseconds=1)
_MAX_MONTHS = 10**18
_SOME_DAY = date(2000, 1, 2)


def described(value: object) -> str:
    """Name the type of a value for a message."""
    return f"a {TYPE_NAMES.get(type(value), 'value')}"


def truth(value: object) -> bool | None:
    """Return a value that must be true, false or null. Raises Fault."""
    if value is None or isinstance(value, bool):
        return value
    raise Fault(f"expected true or false, found {described(value)}")


def _power(base: Decimal, exponent: Decimal) -> Decimal:
    if not base and exponent <= 0:
        return DECIMAL.divide(1, base if exponent else 1)
    return DECIMAL.power(base, exponent)


NUMBER_OPERATIONS: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "+": DECIMAL.add,
    "-": DECIMAL.subtract,
    "*": DECIMAL.multiply,
    "/": DECIMAL.divide,
    "**": _power,
}


def calculate(op: str, left: Any, right: Any) -> object:
    """Apply an operator of arithmetic to values of any type."""
    if left is None or right is None:
        return None
    operation = _OPERATIONS.get((type(left), op, type(right)))
    if operation is None:
        raise Fault(f"'{op}' does not take {described(left)} and {described(right)}")
    if op == "/" and right in (0, timedelta(), Months(0)):
        raise Fault("division by zero")
    try:
        return operation(left, right)
    except decimal.DecimalException as error:
        raise number_fault(error) from None
    except OverflowError:
        raise LimitError(
            "a date must lie in the years 1 to 9999, and a duration fit them"
        ) from None


def number_fault(error: ArithmeticError) -> Fault:
    """Return the fault for an error of `decimal`."""
    if isinstance(error, ZeroDivisionError):
        return Fault("division by zero")
    if isinstance(error, decimal.Overflow | OverflowError):
        return Fault("the result is too large")
    return Fault("the result is not a real number")


def negate(value: object) -> object:
    """Return minus a number or a duration."""
    if isinstance(value, Decimal):
        return DECIMAL.minus(value)
    if isinstance(value, timedelta | Months):
        return calculate("*", value, Decimal(-1))
    if value is None:
        return None
    raise Fault(f"'-' does not take {described(value)}")


def _add_months(moment: date, count: int) -> date:
    """Move by whole months, to the last day of the month where that is too short."""
    year, month = divmod(12 * moment.year + moment.month - 1 + count, 12)
    make_date(year, 1, 1)
    day = min(moment.day, calendar.monthrange(year, month + 1)[1])
    return moment.replace(year=year, month=month + 1, day=day)


def _concatenate(left: str, right: str) -> str:
    check_text_length(len(left) + len(right))
    spend((len(left) + len(right)) // ITEMS_PER_STEP)
    return left + right


def _shift(moment: date | time, span: timedelta) -> date | time:
    if isinstance(moment, time):
        return (datetime.combine(_SOME_DAY, moment) + span % timedelta(days=1)).timetz()
    if not isinstance(moment, datetime):
        return moment + timedelta(days=span.days)
    if moment.tzinfo is None:
        return moment + span
    return (moment.astimezone(UTC) + span).astimezone(moment.tzinfo)


def _elapsed(end: date | time, start: date | time) -> timedelta:
    # A date is midnight in UTC, but beside a local time the standard gives it no difference.
    first, second = (_instant(each, UTC) for each in (start, end))
    if (first.tzinfo is None) != (second.tzinfo is None):
        raise Fault("only one of two times has a zone")
    return second - first


def _instant(moment: date | time, zone_of_dates: Any) -> datetime:
    """Return a point in time with a fixed offset, or none, so that Python compares it rightly."""
    if isinstance(moment, time):
        moment = datetime.combine(_SOME_DAY, moment)
    elif not isinstance(moment, datetime):
        return datetime.combine(moment, time(), zone_of_dates)
    if not isinstance(moment.tzinfo, ZoneInfo):
        return moment
    return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()))


def _months(count: Decimal | int) -> Months:
    if not -_MAX_MONTHS < count < _MAX_MONTHS:
        raise OverflowError
    return Months(int(count))


def _span(microseconds: Decimal) -> timedelta:
    return timedelta(microseconds=int(microseconds))


def _operations() -> dict[tuple[type, str, type], Callable[[Any, Any], object]]:
    multiply, divide = DECIMAL.multiply, DECIMAL.divide
    table: dict[tuple[type, str, type], Callable[[Any, Any], object]] = {
        (str, "+", str): _concatenate,
        (timedelta, "+", timedelta): operator.add,
        (timedelta, "-", timedelta): operator.sub,
        (timedelta, "*", Decimal): lambda a, b: _span(multiply(a // _MICROSECOND, b)),
        (timedelta, "/", Decimal): lambda a, b: _span(divide(a // _MICROSECOND, b)),
        (timedelta, "/", timedelta): lambda a, b: divide(a // _MICROSECOND, b // _MICROSECOND),
        (Months, "+", Months): lambda a, b: _months(a.count + b.count),
        (Months, "-", Months): lambda a, b: _months(a.count - b.count),
        (Months, "*", Decimal): lambda a, b: _months(multiply(a.count, b)),
        (Months, "/", Decimal): lambda a, b: _months(divide(a.count, b)),
        (Months, "/", Months): lambda a, b: divide(a.count, b.count),
        (time, "-", time): _elapsed,
    }
    for op, operation in NUMBER_OPERATIONS.items():
        table[Decimal, op, Decimal] = operation
    for kind in (date, datetime, time):
        table[kind, "+", timedelta] = _shift
        table[kind, "-", timedelta] = lambda a, b: _shift(a, -b)
    for kind in (date, datetime):
        table[kind, "+", Months] = lambda a, b: _add_months(a, b.count)
        table[kind, "-", Months] = lambda a, b: _add_months(a, -b.count)
        table[kind, "-", date] = table[kind, "-", datetime] = _elapsed
    for (left, op, right), each in list(table.items()):
        if op in ("+", "*") and left is not right:
            table[right, op, left] = _swapped(each)
    return table


def _swapped(operation: Callable[[Any, Any], object]) -> Callable[[Any, Any], object]:
    return lambda left, right: operation(right, left)


_OPERATIONS = _operations()


def comparable(left: Any, right: Any) -> tuple[Any, Any]:
    """Return two values as Python can order them. Raises Fault if they have no order."""
    kind = type(left)
    if kind is type(right) and kind in (Decimal, str, date, timedelta, Months):
        return left, right
    if (kind is time is type(right)) or (isinstance(left, date) and isinstance(right, date)):
        zone = UTC if getattr(left, "tzinfo", None) or getattr(right, "tzinfo", None) else None
        left, right = _instant(left, zone), _instant(right, zone)
        if (left.tzinfo is None) == (right.tzinfo is None):
            return left, right
        raise Fault("only one of two times has a zone")
    raise Fault(f"cannot compare {described(left)} with {described(right)}")


def compare(op: str, left: object, right: object) -> bool | None:
    """Apply a comparison. Null equals only null, and has no order."""
    if op in ORDERS:
        return None if left is None or right is None else ORDERS[op](*comparable(left, right))
    return equal(left, right) == (op == "=")


def equal(left: Any, right: Any) -> bool:
    """Return whether two values are equal. Raises Fault if they are of different types."""
    if left is None or right is None:
        return left is right
    kind = type(left)
    if kind is type(right):
        if kind is list:
            spend(len(left))
            return len(left) == len(right) and all(map(same, left, right))
        if kind is dict:
            spend(len(left))
            return left.keys() == right.keys() and all(equal(left[k], right[k]) for k in left)
        if kind is Range:
            ends = same(left.start, right.start) and same(left.end, right.end)
            return ends and _range_form(left) == _range_form(right)
        if kind in (bool, Function):
            return left is right
    left, right = comparable(left, right)
    return bool(left == right)


def _range_form(span: Range) -> tuple[bool, bool, str]:
    return span.start_included, span.end_included, span.op


def same(left: object, right: object) -> bool:
    """As `equal`, but values of different types are simply not equal."""
    try:
        return equal(left, right)
    except Fault:
        return False


def make_range(start: object, end: object, start_included: bool, end_included: bool) -> Range:
    """Return the range between two values. Raises Fault if they have no order."""
    if start is not None and end is not None:
        comparable(start, end)
    return Range(start, end, start_included, end_included)


def open_range(op: str, limit: object) -> Range:
    """Return the range that a test such as `< 10` stands for."""
    if op in ("<", "<="):
        return Range(None, limit, False, op == "<=", op)
    if op in (">", ">="):
        return Range(limit, None, op == ">=", False, op)
    return Range(limit, limit, op == "=", op == "=", op)


def passes(value: object, test: object) -> bool | None:
    """Return whether a value lies in a range, is in a list, or equals another value."""
    if isinstance(value, list) and len(value) == 1 and not isinstance(test, list):
        value = value[0]
    if isinstance(test, Range):
        if test.op:
            return compare(test.op, value, test.end if test.start is None else test.start)
        above = compare(">=" if test.start_included else ">", value, test.start)
        below = compare("<=" if test.end_included else "<", value, test.end)
        return None if above is None or below is None else above and below
    if isinstance(test, list):
        spend(len(test))
        return same(value, test) or any(_is_or_lies_in(value, item) for item in test)
    return equal(value, test)


def _is_or_lies_in(value: object, item: object) -> bool | None:
    if isinstance(item, Range) and not isinstance(value, Range):
        return passes(value, item)
    return same(value, item)


def conforms(value: Any, feel_type: FeelType) -> bool:
    """Return whether a value is of a type. Null is of every type."""
    if value is None or feel_type.name == "Any":
        return True
    if TYPE_NAMES.get(type(value)) != feel_type.name:
        return False
    if not feel_type.parts:
        return True
    if isinstance(value, dict):
        fields = zip(feel_type.keys, feel_type.parts, strict=True)
        return all(key in value and conforms(value[key], part) for key, part in fields)
    items = value if isinstance(value, list) else [value.start, value.end]
    spend(len(items))
    return all(conforms(item, feel_type.parts[0]) for item in items)


def coerce(value: Any, feel_type: FeelType) -> object:
    """Convert a value to a type as FEEL does unasked (section 10.3.2.9.4). Raises Fault."""
    if conforms(value, feel_type):
        return value
    if feel_type.name == "list" and conforms([value], feel_type):
        return [value]
    if isinstance(value, list) and len(value) == 1 and conforms(value[0], feel_type):
        return value[0]
    if type(value) is date and feel_type.name == "date and time":
        return datetime.combine(value, time(), UTC)
    raise Fault(f"expected a {feel_type.name}, found {described(value)}")


_DATE_PARTS: dict[str, Callable[[Any], object]] = {
    **{part: operator.attrgetter(part) for part in ("year", "month", "day")},
    "weekday": date.isoweekday,
}
_TIME_PARTS: dict[str, Callable[[Any], object]] = {
    **{part: operator.attrgetter(part) for part in ("hour", "minute")},
    "second": lambda moment: _seconds(moment.second, moment.microsecond),
    "time offset": lambda moment: moment.utcoffset(),
    "timezone": lambda moment: getattr(moment.tzinfo, "key", None),
}
PROPERTIES: dict[type, dict[str, Callable[[Any], object]]] = {
    date: _DATE_PARTS,
    time: _TIME_PARTS,
    datetime: _DATE_PARTS | _TIME_PARTS,
    Months: {
        "years": lambda span: _signed(span.count < 0, abs(span.count) // 12),
        "months": lambda span: _signed(span.count < 0, abs(span.count) % 12),
    },
    timedelta: {
        "days": lambda span: _signed(span.days < 0, abs(span).days),
        "hours": lambda span: _signed(span.days < 0, abs(span).seconds // 3600),
        "minutes": lambda span: _signed(span.days < 0, abs(span).seconds // 60 % 60),
        "seconds": lambda span: _signed(
            span.days < 0, _seconds(abs(span).seconds % 60, abs(span).microseconds)
        ),
    },
    Range: {
        key: operator.attrgetter(key.replace(" ", "_"))
        for key in ("start", "end", "start included", "end included")
    },
}


def _seconds(whole: int, microseconds: int) -> Decimal:
    return DECIMAL.divide(whole * 10**6 + microseconds, 10**6)


def _signed(negative: bool, size: Decimal | int) -> Decimal | int:
    return DECIMAL.minus(size) if negative else size


def select(value: object, key: str, *, lenient: bool) -> object:
    """Return `value.key`: a field of a record, of each item of a list, or a part of a date.

    A field that a record lacks is null if `lenient`, and otherwise a fault.
    """
    if isinstance(value, dict):
        if key not in value and not lenient:
            raise Fault(f"a record has no field {key!r}")
        return value.get(key)
    if isinstance(value, list):
        spend(len(value))
        return [select(item, key, lenient=lenient) for item in value]
    if value is None:
        return None
    if (getter := PROPERTIES.get(type(value), {}).get(key)) is None:
        raise Fault(f"{described(value)} has no part {key!r}")
    part = getter(value)
    return Decimal(part) if type(part) is int else part
