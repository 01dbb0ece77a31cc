"""Exact numbers.

A float stands for the shortest decimal that gives it back, so nearly every number that people
write is an ordinary float. One with more digits than that is a `LongNumber`.
"""

import math
from collections.abc import Iterable
from decimal import Context, Decimal
from typing import Self

# Up to this many significant digits, every decimal is the shortest one of its float.
_SAFE_DIGITS = 15
# The shortest decimal of a float never has more digits than this.
_SHORTEST = Context(prec=17)


class LongNumber(float):
    """A number that no float stands for. It compares and prints as its exact value.

    In arithmetic and in a numpy array it is only the nearest float: use `to_decimal` for the
    first, and keep it out of the second.
    """

    __slots__ = ("exact",)
    exact: Decimal

    def __new__(cls, exact: Decimal) -> Self:
        number = super().__new__(cls, exact)
        number.exact = exact
        return number

    def __reduce__(self) -> tuple[type[Self], tuple[Decimal]]:
        return type(self), (self.exact,)

    def __repr__(self) -> str:
        text = format(self.exact, "f")
        return text.rstrip("0").rstrip(".") if "." in text else text

    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | float | Decimal) and self._compared(other) == 0

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: float) -> bool:
        return self._compared(other) < 0

    def __le__(self, other: float) -> bool:
        return self._compared(other) <= 0

    def __gt__(self, other: float) -> bool:
        return self._compared(other) > 0

    def __ge__(self, other: float) -> bool:
        return self._compared(other) >= 0

    def _compared(self, other: float | Decimal) -> float:
        """Return a number with the sign of the difference. The nearest floats mostly tell it."""
        if isinstance(other, float) and (difference := float.__sub__(self, other)):
            return difference
        return float(self.exact.compare(to_decimal(other)))

    def is_integer(self) -> bool:
        return self.exact == self.exact.to_integral_value()


def exact_number(written: str | int | Decimal) -> float | None:
    """Return a number with all its digits, or None if it is beyond the range of floats.

    Text must be a plain number, such as `-1.5e3`.

    >>> exact_number("19.90"), exact_number(612345678901234567), exact_number("1e999")
    (19.9, 612345678901234567, None)
    >>> exact_number("0.10000000000000000001") > 0.1
    True
    """
    text = str(Decimal(written) if isinstance(written, int) else written)
    nearest = float(text) + 0.0
    if not math.isfinite(nearest):
        return None
    if len(text) <= _SAFE_DIGITS and abs(nearest) > 1e-300:
        return nearest
    if nearest == 0:
        return None if text.lower().partition("e")[0].strip("+-0.") else nearest
    exact = written if isinstance(written, Decimal) else Decimal(text)
    if _SHORTEST.plus(exact) != exact:
        return LongNumber(exact)
    return nearest if Decimal(repr(nearest)) == exact else LongNumber(exact)


def to_decimal(number: float | Decimal) -> Decimal:
    """Return the decimal that a number stands for.

    >>> to_decimal(0.1) + to_decimal(0.2) == to_decimal(0.3)
    True
    """
    if type(number) is float:
        whole = number.is_integer() and -1e15 < number < 1e15
        return Decimal(int(number) if whole else repr(number))
    if isinstance(number, LongNumber):
        return number.exact
    return to_decimal(float(number)) if isinstance(number, float) else Decimal(number)


def json_number(number: float) -> int | float:
    """Return a number as JSON shows it: 65 rather than 65.0, and an integer with all its digits."""
    if not number.is_integer():
        return float(number)
    return int(number) if abs(number) < 2**53 else int(to_decimal(number))


def nan_as_none(numbers: Iterable[float]) -> list[float | None]:
    """Return numbers as a list, with None for each NaN."""
    return [None if math.isnan(number) else number for number in numbers]
