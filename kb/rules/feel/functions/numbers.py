"""Functions of numbers (DMN 1.5, section 10.3.4.5), and our own `round`."""

import decimal
import re
from datetime import timedelta
from decimal import Decimal

from kb.rules.feel.errors import Fault
from kb.rules.feel.functions.registry import builtin
from kb.rules.feel.operators import DECIMAL
from kb.values.structured import Months

_MIN_SCALE, _MAX_SCALE = -6111, 6176
# Wide enough for the whole part of any quotient.
_EXACT = decimal.Context(prec=13_000)
_NUMBER = re.compile(r"-?(\d+(\.\d+)?|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)


def _rounded(number: Decimal, scale: int, rounding: str) -> Decimal:
    if not _MIN_SCALE <= scale <= _MAX_SCALE:
        raise Fault(f"a number is rounded to between {_MIN_SCALE} and {_MAX_SCALE} places")
    return DECIMAL.plus(number.quantize(Decimal((0, (1,), -scale)), rounding, _EXACT))


@builtin("round")
def round_(n: Decimal, places: int = 0) -> Decimal:
    return _rounded(n, places, decimal.ROUND_HALF_UP)


@builtin()
def decimal_(n: Decimal, scale: int) -> Decimal:
    return _rounded(n, scale, decimal.ROUND_HALF_EVEN)


@builtin()
def floor(n: Decimal, scale: int = 0) -> Decimal:
    return _rounded(n, scale, decimal.ROUND_FLOOR)


@builtin()
def ceiling(n: Decimal, scale: int = 0) -> Decimal:
    return _rounded(n, scale, decimal.ROUND_CEILING)


@builtin()
def round_up(n: Decimal, scale: int = 0) -> Decimal:
    return _rounded(n, scale, decimal.ROUND_UP)


@builtin()
def round_down(n: Decimal, scale: int = 0) -> Decimal:
    return _rounded(n, scale, decimal.ROUND_DOWN)


@builtin()
def round_half_up(n: Decimal, scale: int = 0) -> Decimal:
    return _rounded(n, scale, decimal.ROUND_HALF_UP)


@builtin()
def round_half_down(n: Decimal, scale: int = 0) -> Decimal:
    return _rounded(n, scale, decimal.ROUND_HALF_DOWN)


@builtin()
def abs_(n: Decimal | timedelta | Months) -> Decimal | timedelta | Months:
    if isinstance(n, Months):
        return Months(abs(n.count))
    return n.copy_abs() if isinstance(n, Decimal) else abs(n)


@builtin()
def modulo(dividend: Decimal, divisor: Decimal) -> Decimal:
    """The remainder has the sign of the divisor."""
    if not divisor:
        raise Fault("division by zero")
    remainder = _EXACT.remainder(dividend, divisor)
    wrong_sign = remainder and (remainder < 0) != (divisor < 0)
    return DECIMAL.add(remainder, divisor if wrong_sign else 0)


@builtin()
def sqrt(number: Decimal) -> Decimal:
    if number < 0:
        raise Fault("the square root of a negative number")
    return DECIMAL.sqrt(number)


@builtin()
def log(number: Decimal) -> Decimal:
    if number <= 0:
        raise Fault("the logarithm of a number that is not positive")
    return DECIMAL.ln(number)


@builtin()
def exp(number: Decimal) -> Decimal:
    return DECIMAL.exp(number)


@builtin()
def odd(number: Decimal) -> bool:
    return modulo(number, Decimal(2)) == 1


@builtin()
def even(number: Decimal) -> bool:
    return modulo(number, Decimal(2)) == 0


@builtin()
def number(
    from_: str, grouping_separator: str | None = None, decimal_separator: str | None = None
) -> Decimal:
    if grouping_separator not in (None, " ", ",", ".") or decimal_separator not in (None, ",", "."):
        raise Fault("digits are grouped by a space, a comma or a point, and end in one of those")
    if grouping_separator and grouping_separator == decimal_separator:
        raise Fault("the two separators of a number must differ")
    text = from_.replace(grouping_separator or "", "").replace(decimal_separator or ".", ".")
    if not _NUMBER.fullmatch(text):
        raise Fault(f"expected a number, found {from_[:30]!r}")
    return DECIMAL.create_decimal(text)
