"""FEEL's operators and functions on quantities.

Each takes quantities that are not null, and returns None for types that it does not follow.
"""

import math
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce

from kb.rules.model.expression import Comparison
from kb.rules.proofs.algebra import Polynomial, add, constant, constant_value, scale, subtract
from kb.rules.proofs.dates import DAY
from kb.rules.proofs.decimals import Number, Rounding, number_of
from kb.rules.proofs.symbolic import FAILURE, Quantity, Symbolic, Symbols, always, truth
from kb.rules.proofs.terms import Prop
from kb.values.structured import Months

Operation = Callable[..., Symbolic | None]

_MAX_POWER, _MAX_PLACES = 12, 34
# No two dates are more days apart than this.
_MAX_DAYS = 4e6
_MOMENTS = (date, datetime)


def _number(number: Number) -> Symbolic:
    return always(Quantity(Decimal, number))


def _whole(value: Polynomial) -> Symbolic:
    return _number(Number(value, _MAX_DAYS, 0))


def _unless(symbols: Symbols, fault: Prop, number: Number) -> Symbolic:
    return symbols.union([(FAILURE, fault), (Quantity(Decimal, number), -fault)])


def _on_numbers(operation: Operation) -> Operation:
    def checked(symbols: Symbols, *operands: Quantity) -> Symbolic | None:
        if any(each.type is not Decimal for each in operands):
            return None
        return operation(symbols, *(each.number for each in operands))

    return checked


def _small_integer(number: Number, most: int) -> int | None:
    fixed = constant_value(number.value)
    return int(fixed) if fixed is not None and fixed in range(-most, most + 1) else None


def _is_zero(symbols: Symbols, number: Number) -> Prop:
    return symbols.decimals.compare("=", number, number_of(0))


def _add(symbols: Symbols, left: Quantity, right: Quantity) -> Symbolic | None:
    if right.type in _MOMENTS:
        left, right = right, left
    start, step = left.number.value, right.number.value
    if left.type is Decimal is right.type:
        return _number(symbols.decimals.total([left.number, right.number]))
    if left.type is date and right.type is timedelta:
        value = add(start, scale(symbols.calendar.day_number(step), DAY))
    elif left.type in _MOMENTS and right.type is Months:
        value = symbols.calendar.add_months(start, step)
    elif (left.type, right.type) in (
        (datetime, timedelta),
        (timedelta, timedelta),
        (Months, Months),
    ):
        value = add(start, step)
    else:
        return None
    return always(Quantity(left.type, Number(value)))


def _negated(symbols: Symbols, quantity: Quantity) -> Quantity:
    return Quantity(quantity.type, symbols.decimals.negate(quantity.number))


def _negate(symbols: Symbols, operand: Quantity) -> Symbolic | None:
    signed = operand.type in (Decimal, timedelta, Months)
    return always(_negated(symbols, operand)) if signed else None


def _subtract(symbols: Symbols, left: Quantity, right: Quantity) -> Symbolic | None:
    if right.type in (Decimal, timedelta, Months):
        return _add(symbols, left, _negated(symbols, right))
    if left.type is right.type or (left.type in _MOMENTS and right.type in _MOMENTS):
        elapsed = subtract(left.number.value, right.number.value)
        return always(Quantity(timedelta, Number(elapsed)))
    return None


def _multiply(symbols: Symbols, left: Quantity, right: Quantity) -> Symbolic | None:
    if left.type is Decimal:
        left, right = right, left
    if left.type is Decimal is right.type:
        return _number(symbols.decimals.multiply(left.number, right.number))
    if left.type in (timedelta, Months) and right.type is Decimal and right.number.places == 0:
        product = symbols.algebra.multiply(left.number.value, right.number.value)
        return always(Quantity(left.type, Number(product)))
    return None


@_on_numbers
def _divide(symbols: Symbols, dividend: Number, divisor: Number) -> Symbolic:
    return _unless(symbols, _is_zero(symbols, divisor), symbols.decimals.divide(dividend, divisor))


@_on_numbers
def _power(symbols: Symbols, base: Number, exponent: Number) -> Symbolic | None:
    if (times := _small_integer(exponent, _MAX_POWER)) is None:
        return None
    power = symbols.decimals.power(base, times)
    return _number(power) if times >= 0 else _unless(symbols, _is_zero(symbols, base), power)


@_on_numbers
def _sum(symbols: Symbols, *numbers: Number) -> Symbolic:
    return _number(symbols.decimals.total(numbers))


@_on_numbers
def _mean(symbols: Symbols, *numbers: Number) -> Symbolic:
    decimals = symbols.decimals
    return _number(decimals.divide(decimals.total(numbers), number_of(len(numbers))))


@_on_numbers
def _product(symbols: Symbols, *numbers: Number) -> Symbolic:
    return _number(reduce(symbols.decimals.multiply, numbers))


def _extreme(op: Comparison, symbols: Symbols, *operands: Quantity) -> Symbolic | None:
    if len(operands) == 2 and (beats := symbols.order(op, operands[1], operands[0])) is not None:
        return symbols.union([(operands[1], beats), (operands[0], -beats)])
    if len({each.type for each in operands}) > 1:
        return None
    best = operands[0].number
    for each in operands[1:]:
        beats = symbols.decimals.compare(op, each.number, best)
        best = symbols.decimals.select([(beats, each.number), (-beats, best)])
    return always(Quantity(operands[0].type, best))


def _abs(symbols: Symbols, operand: Quantity) -> Symbolic | None:
    if operand.type not in (Decimal, timedelta, Months):
        return None
    below = symbols.decimals.compare("<", operand.number, number_of(0))
    return symbols.union([(_negated(symbols, operand), below), (operand, -below)])


def _rounding(mode: Rounding) -> Operation:
    @_on_numbers
    def rounded(symbols: Symbols, number: Number, places: Number | None = None) -> Symbolic | None:
        fixed = 0 if places is None else _small_integer(places, _MAX_PLACES)
        return None if fixed is None else _number(symbols.decimals.round(number, fixed, mode))

    return rounded


@_on_numbers
def _modulo(symbols: Symbols, dividend: Number, divisor: Number) -> Symbolic | None:
    algebra, places = symbols.algebra, max(dividend.places, divisor.places)
    if math.isinf(places):
        return None
    times = algebra.floor(algebra.divide(dividend.value, divisor.value))
    remainder = subtract(dividend.value, algebra.multiply(times, divisor.value))
    return _unless(symbols, _is_zero(symbols, divisor), Number(remainder, divisor.size, places))


def _parity(remainder: int) -> Operation:
    @_on_numbers
    def test(symbols: Symbols, number: Number) -> Symbolic:
        half = scale(subtract(number.value, constant(remainder)), Fraction(1, 2))
        return truth(symbols.algebra.is_whole(half))

    return test


@_on_numbers
def _sqrt(symbols: Symbols, number: Number) -> Symbolic:
    negative = symbols.decimals.compare("<", number, number_of(0))
    return _unless(symbols, negative, symbols.decimals.square_root(number))


def _truncated(symbols: Symbols, value: Polynomial) -> Symbolic:
    return _whole(symbols.decimals.round(Number(value), 0, "down").value)


def _days(symbols: Symbols, start: Quantity, end: Quantity) -> Symbolic | None:
    if start.type not in _MOMENTS or end.type not in _MOMENTS:
        return None
    elapsed = subtract(end.number.value, start.number.value)
    return _truncated(symbols, scale(elapsed, Fraction(1, DAY)))


def _periods(months: int, symbols: Symbols, start: Quantity, end: Quantity) -> Symbolic | None:
    if start.type not in _MOMENTS or end.type not in _MOMENTS:
        return None
    elapsed = symbols.calendar.months_between(start.number.value, end.number.value)
    return _truncated(symbols, scale(elapsed, Fraction(1, months)))


def _date(symbols: Symbols, *operands: Quantity) -> Symbolic | None:
    if len(operands) > 1 or operands[0].type not in _MOMENTS:
        return None
    midnight = scale(symbols.calendar.day_number(operands[0].number.value), DAY)
    return always(Quantity(date, Number(midnight)))


def _part(key: str, symbols: Symbols, operand: Quantity) -> Symbolic | None:
    algebra, value = symbols.algebra, operand.number.value
    if operand.type in _MOMENTS and key in ("year", "month", "day"):
        return _whole(getattr(symbols.calendar.civil(value), key))
    if operand.type in _MOMENTS and key == "weekday":
        since_monday = subtract(symbols.calendar.day_number(value), constant(1))
        weeks = algebra.floor(scale(since_monday, Fraction(1, 7)))
        return _whole(add(since_monday, scale(weeks, -7), constant(1)))
    if (operand.type, key) == (timedelta, "days"):
        return _truncated(symbols, scale(value, Fraction(1, DAY)))
    return None


# By the operator, the name of the function, or a dot and the name of the part.
OPERATIONS: dict[str, Operation] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "**": _power,
    "negate": _negate,
    "sum": _sum,
    "mean": _mean,
    "product": _product,
    "min": partial(_extreme, "<"),
    "max": partial(_extreme, ">"),
    "abs": _abs,
    "floor": _rounding("floor"),
    "ceiling": _rounding("ceiling"),
    "round": _rounding("half up"),
    "decimal": _rounding("half even"),
    "round up": _rounding("up"),
    "round down": _rounding("down"),
    "round half up": _rounding("half up"),
    "round half down": _rounding("half down"),
    "modulo": _modulo,
    "odd": _parity(1),
    "even": _parity(0),
    "sqrt": _sqrt,
    "days": _days,
    "months": partial(_periods, 1),
    "years": partial(_periods, 12),
    "date": _date,
    **{f".{key}": partial(_part, key) for key in ("year", "month", "day", "weekday", "days")},
}
