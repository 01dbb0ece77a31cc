"""Decimal arithmetic with 34 digits, for every case at once.

Each number has a bound on its size and on its decimal places. Where these show that a result fits
in 34 digits, it is the exact one. Any other result is a variable, of which the solver knows only
what is true of all rounding: it is very near the exact result, and never passes another number.
"""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from typing import Literal, NamedTuple

from kb.rules.model.expression import Comparison
from kb.rules.proofs.algebra import (
    Algebra,
    Polynomial,
    add,
    constant,
    constant_value,
    of_term,
    scale,
    subtract,
)
from kb.rules.proofs.terms import Prop, Term

# Rounding is worked out for inputs of this size and these decimal places, unless rules name more.
INPUT_SIZE, INPUT_PLACES = 1e12, 8

_DIGITS = 34
_ERROR = Fraction(1, 10 ** (_DIGITS - 1))
_MAX_ROUNDINGS_ORDERED = 12

Rounding = Literal["floor", "ceiling", "up", "down", "half up", "half down", "half even"]


class Number(NamedTuple):
    """A number that is at most `size` in magnitude, and has at most `places` decimal places.

    A quotient that was rounded keeps its `dividend` and `divisor`.
    """

    value: Polynomial
    size: float = math.inf
    places: float = math.inf
    operands: tuple["Number", "Number"] | None = None


def number_of(value: Decimal | int) -> Number:
    exact = Fraction(value)
    return Number(constant(exact), float(abs(Decimal(value))), _places(exact))


class Decimals:
    """The operations on numbers. Where `exact` holds, none of them rounds."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra, self._terms = algebra, algebra.terms
        self.exact = self._terms.variable("Bool", "nothing is rounded")
        self._unrounded: dict[Term, Polynomial] = {}

    def select(self, options: Sequence[tuple[Prop, Number]]) -> Number:
        """Return the number whose proposition holds. At most one does; without one, any number."""
        if len(options) == 1:
            return options[0][1]
        if all(constant_value(number.value) is not None for _, number in options):
            value = add(*(self.algebra.where(prop, number.value) for prop, number in options))
        else:
            value = options[-1][1].value
            for prop, number in reversed(options[:-1]):
                value = self.algebra.choose(prop, number.value, value)
        return Number(value, max(n.size for _, n in options), max(n.places for _, n in options))

    def total(self, numbers: Sequence[Number]) -> Number:
        """Add numbers from the left."""
        size = sum(each.size for each in numbers)
        places = max((each.places for each in numbers), default=0)
        if _fits(size, places) or len(numbers) <= 2:
            return self._rounded(Number(add(*(each.value for each in numbers)), size, places))
        result = numbers[0]
        for number in numbers[1:]:
            result = self.total([result, number])
        return result

    def negate(self, number: Number) -> Number:
        return Number(scale(number.value, -1), number.size, number.places)

    def multiply(self, one: Number, other: Number) -> Number:
        return self._rounded(self._product(one, other))

    def power(self, base: Number, exponent: int) -> Number:
        result = number_of(1)
        for _ in range(abs(exponent)):
            result = self._product(result, base)
        return self._rounded(result) if exponent >= 0 else self.divide(number_of(1), result)

    def divide(self, dividend: Number, divisor: Number) -> Number:
        """Return the quotient, which may be anything where the divisor is 0."""
        value = self.algebra.divide(dividend.value, divisor.value)
        if fixed := constant_value(divisor.value):
            size, places = dividend.size / abs(fixed), dividend.places + _places(1 / fixed)
        else:
            size, places = _times(dividend.size, 10.0 ** min(divisor.places, 300)), math.inf
        quotient = self._rounded(Number(value, size, places))
        operands = dividend._replace(operands=None), divisor._replace(operands=None)
        return quotient if quotient.value == value else quotient._replace(operands=operands)

    def square_root(self, number: Number) -> Number:
        """Return the root, which may be anything where the number is negative."""
        algebra, variable = self.algebra, self._terms.variable("Real", ("root", number.value))
        root = of_term(variable)
        squared = algebra.compare("=", algebra.multiply(root, root), number.value)
        self._terms.constrain(variable, algebra.at_most((), root))
        self._terms.constrain(
            variable, self._terms.any([-algebra.at_most((), number.value), squared])
        )
        return self._rounded(Number(root, math.sqrt(number.size)))

    def round(self, number: Number, places: int, mode: Rounding) -> Number:
        """Round to some decimal places. `up` and `down` are away from and towards zero."""
        if number.places <= places:
            return number
        algebra, unit = self.algebra, Fraction(10) ** -places
        units = scale(self._as_compared(number, places + 1), 1 / unit)
        half = constant(Fraction(1, 2))
        lower, upper = algebra.floor(units), scale(algebra.floor(scale(units, -1)), -1)
        if mode.startswith("half"):
            # These differ only on a tie.
            lower = scale(algebra.floor(subtract(half, units)), -1)
            upper = algebra.floor(add(units, half))
        if mode in ("floor", "ceiling"):
            whole = lower if mode == "floor" else upper
        elif mode == "half even":
            whole = algebra.choose(algebra.is_whole(scale(upper, Fraction(1, 2))), upper, lower)
        else:
            positive = algebra.at_most((), units)
            whole = algebra.choose(positive if mode.endswith("up") else -positive, upper, lower)
        return Number(scale(whole, unit), number.size + float(unit), max(places, 0))

    def compare(self, op: Comparison, left: Number, right: Number) -> Prop:
        sides = self._as_compared(left, right.places), self._as_compared(right, left.places)
        for side, other, number in (*sides, right), (*sides[::-1], left):
            variable = self._rounding_in(side)
            if variable and (_fits(number.size, number.places) or self._rounding_in(other)):
                self._terms.constrain(variable, self._never_passes(variable, other))
                self._terms.constrain(variable, self._never_passes(variable, other, sign=-1))
        return self.algebra.compare(op, *sides)

    def facts_of_rounding(self, terms: Iterable[Term]) -> list[Prop] | None:
        """State that the roundings among these terms keep the order; None if nothing is rounded."""
        if not (variables := sorted(self._unrounded.keys() & terms)):
            return None
        if len(variables) > _MAX_ROUNDINGS_ORDERED:
            return []
        roundings = [(self._unrounded[each], of_term(each)) for each in variables]
        return [self.algebra.keeps_order(*pair) for pair in combinations(roundings, 2)]

    def _product(self, one: Number, other: Number) -> Number:
        value = self.algebra.multiply(one.value, other.value)
        return Number(value, _times(one.size, other.size), one.places + other.places)

    def _rounded(self, exact: Number) -> Number:
        if _fits(exact.size, exact.places) or self._rounding_in(exact.value):
            return exact
        algebra, terms = self.algebra, self._terms
        variable = terms.variable("Real", ("rounded", exact.value))
        value = of_term(variable)
        if variable not in self._unrounded:
            self._unrounded[variable] = exact.value
            ends = scale(exact.value, 1 - _ERROR), scale(exact.value, 1 + _ERROR)
            near = terms.any(algebra.between(low, value, high) for low, high in (ends, ends[::-1]))
            same = terms.apply("(= {} {})", variable, algebra.term(exact.value))
            terms.constrain(variable, terms.choose(self.exact, same, near))
        return Number(value, exact.size * 1.001, exact.places)

    def _rounding_in(self, value: Polynomial) -> Term | None:
        """Return the variable, if a polynomial is just one result of rounding."""
        factors = value[0][0][1] if len(value) == 1 else ()
        if factors and factors[0] in self._unrounded and value == of_term(factors[0]):
            return factors[0]
        return None

    def _never_passes(self, variable: Term, other: Polynomial, sign: int = 1) -> Prop:
        exact, rounded = self._unrounded[variable], of_term(variable)
        before, after = (
            self.algebra.at_most(scale(each, sign), scale(other, sign)) for each in (exact, rounded)
        )
        return self._terms.any([-before, after])

    def _as_compared(self, number: Number, places: float) -> Polynomial:
        """Return a value that compares as this number does with any that has so many places.

        The exact quotient n/d either equals such a number c, or is |n - cd| / |d| away from it.
        That is more than rounding moves it, if n and cd together have few enough digits.
        """
        if number.operands:
            dividend, divisor = number.operands
            if _fits(dividend.size * 10, max(dividend.places, divisor.places + places)):
                return self.algebra.divide(dividend.value, divisor.value)
        return number.value


def _fits(size: float, places: float) -> bool:
    return size == 0 or math.log10(size) + places < _DIGITS - 0.01


def _times(one: float, other: float) -> float:
    return one * other if one and other else 0.0


def _places(value: Fraction) -> float:
    """Return how many decimal places a fraction has."""
    denominator = value.denominator
    enough = (n for n in range(denominator.bit_length()) if not 10**n % denominator)
    return next(enough, math.inf)
