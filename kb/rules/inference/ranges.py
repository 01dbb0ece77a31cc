"""The numbers that an open attribute may become, and arithmetic on them."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal
from itertools import product

from kb.rules.inference.node import Unresolved
from kb.runtime.numbers import exact_number, to_decimal
from kb.values.attribute import Value

INFINITY = Decimal("Infinity")
# As in formulas, so that the bounds of a result are the results of the bounds.
ARITHMETIC = Context(prec=34, traps=[])
MAX_LISTED = 256


@dataclass(frozen=True)
class NumberRange:
    """Numbers from `low` to `high`, or a missing value if `optional`.

    While there are few, `listed` has them all. With `low` above `high` there is no number.

    >>> points = NumberRange.exactly(Decimal(0), Decimal(3))
    >>> sorted(map(int, (points + points).listed))
    [0, 3, 6]
    """

    low: Decimal = -INFINITY
    high: Decimal = INFINITY
    optional: bool = False
    listed: frozenset[Decimal] | None = None

    @staticmethod
    def exactly(*numbers: Decimal, optional: bool = False) -> "NumberRange":
        low, high = min(numbers, default=INFINITY), max(numbers, default=-INFINITY)
        listed = frozenset(numbers)
        return NumberRange(low, high, optional, listed if len(listed) <= MAX_LISTED else None)

    @staticmethod
    def of(numeric: Unresolved) -> "NumberRange":
        if numeric.candidates is not None:
            numbers = (to_decimal(each) for each in numeric.candidates if isinstance(each, float))
            return NumberRange.exactly(*numbers, optional=None in numeric.candidates)
        low, high = _end(numeric.low, -INFINITY), _end(numeric.high, INFINITY)
        return NumberRange(low, high, numeric.optional)

    @property
    def empty(self) -> bool:
        return self.low > self.high

    def unresolved(self, needs: frozenset[str]) -> Unresolved:
        if self.listed is not None:
            candidates: set[Value | None] = {exact_number(each) for each in self.listed}
            return Unresolved(
                needs, frozenset(candidates | {None} if self.optional else candidates)
            )
        low, high = (
            exact_number(end) if end.is_finite() else None for end in (self.low, self.high)
        )
        return Unresolved(needs, low=low, high=high, optional=self.optional)

    def union(self, other: "NumberRange") -> "NumberRange":
        optional = self.optional or other.optional
        if self.listed is not None and other.listed is not None:
            return NumberRange.exactly(*self.listed, *other.listed, optional=optional)
        return NumberRange(min(self.low, other.low), max(self.high, other.high), optional)

    def apply(
        self, operation: Callable[[Decimal, Decimal], Decimal], other: "NumberRange"
    ) -> "NumberRange":
        """Return the results of an operation that is monotonic in each operand, on this range."""
        optional = self.optional or other.optional
        if self.empty or other.empty:
            return NumberRange.exactly(optional=optional)
        if self.listed is not None and other.listed is not None:
            results = (operation(*pair) for pair in product(self.listed, other.listed))
            return NumberRange.exactly(*results, optional=optional)
        corners = [operation(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        # Infinity less infinity, or times 0, lies between the other corners.
        corners = [each for each in corners if not each.is_nan()] or [Decimal(0)]
        return NumberRange(min(corners), max(corners), optional)

    def __add__(self, other: "NumberRange") -> "NumberRange":
        return self.apply(ARITHMETIC.add, other)


ANY_NUMBER = NumberRange(optional=True)


def _end(bound: Value | None, default: Decimal) -> Decimal:
    return to_decimal(bound) if isinstance(bound, float) else default
