"""Whole years, months and days between two dates, for engines that lack these functions."""

from kb.exchange.program.trees import ZERO
from kb.rules.model.expression import (
    FALSE,
    Arithmetic,
    Call,
    Compare,
    Expression,
    If,
    Operator,
    Path,
)
from kb.rules.policies.logic import any_of, number

# Where each part stands in ISO text, and its length.
_PARTS = {"year": (1, 4), "month": (6, 2), "day": (9, 2)}
_PARTS |= {"hour": (12, 2), "minute": (15, 2), "second": (18, 2)}
_DATE_LENGTH, _LENGTH_TO_SECONDS = 10, 19
_DAY = 86_400
# More seconds than any month has, so that they never add up to one.
_MONTH = 3_000_000


def date_part(day: Expression, part: str) -> Expression:
    """Return the year, month or day of a date that is held as ISO text."""
    return Call("digits", (day, *map(number, _PARTS[part])))


def whole_units(
    unit: str, start: Expression, end: Expression, *, feel: bool
) -> tuple[Expression, Expression]:
    """Return the years, months or days from one date to another, and when they cannot be told."""
    if feel:
        return _in_feel(unit, start, end), FALSE
    position = _seconds_by_days if unit == "days" else _seconds_by_months
    size = {"years": 12 * _MONTH, "months": _MONTH, "days": _DAY}[unit]
    units = _by("/", Arithmetic("-", position(end), position(start)), size)
    too_fine = any_of(_longer(each, _LENGTH_TO_SECONDS) for each in (start, end))
    return Call("round down", (units, ZERO)), too_fine


def _in_feel(unit: str, start: Expression, end: Expression) -> Expression:
    if unit == "days":
        return Path(Arithmetic("-", end, start), "days")
    span = Call("years and months duration", (start, end))
    years = Path(span, "years")
    return years if unit == "years" else Arithmetic("+", _by("*", years, 12), Path(span, "months"))


def _seconds_by_months(day: Expression) -> Expression:
    months = Arithmetic("+", _by("*", date_part(day, "year"), 12), date_part(day, "month"))
    within = _by("*", date_part(day, "day"), _DAY)
    return Call("sum", (_by("*", months, _MONTH), within, _clock(day)))


def _seconds_by_days(day: Expression) -> Expression:
    """Count in years that begin with March, so that a leap day comes last."""
    early = Compare("<=", date_part(day, "month"), number(2))
    year = Arithmetic("-", date_part(day, "year"), If(early, number(1), ZERO))
    month = Arithmetic("+", date_part(day, "month"), If(early, number(9), number(-3)))
    days = (
        _by("*", year, 365),
        _floor(year, 4),
        _by("*", _floor(year, 100), -1),
        _floor(year, 400),
        _floor(_by("+", _by("*", month, 153), 2), 5),
        date_part(day, "day"),
    )
    return Arithmetic("+", _by("*", Call("sum", days), _DAY), _clock(day))


def _clock(day: Expression) -> Expression:
    sizes = {"hour": 3600, "minute": 60, "second": 1}
    seconds = Call("sum", tuple(_by("*", date_part(day, part), n) for part, n in sizes.items()))
    return If(_longer(day, _DATE_LENGTH), seconds, ZERO)


def _longer(day: Expression, length: int) -> Expression:
    return Compare(">", Call("string length", (day,)), number(length))


def _floor(tree: Expression, divisor: int) -> Expression:
    return Call("floor", (_by("/", tree, divisor), ZERO))


def _by(op: Operator, tree: Expression, operand: int) -> Expression:
    return Arithmetic(op, tree, number(operand))
