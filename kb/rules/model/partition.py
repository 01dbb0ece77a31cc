"""The meaning of a condition. Matching, evidence and proofs all take it from here."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from kb.rules.model.rule import Condition
from kb.runtime.bits import Floats, Ints
from kb.runtime.numbers import LongNumber, exact_number, to_decimal
from kb.values.attribute import NUMERIC, ORDERED, Attribute, Value, write_value

Span = tuple[int, int]


class DomainPartition:
    """The values of one attribute, in cells that none of the given conditions divides.

    `points` are the values that the conditions name and the ends of a declared range, ascending.
    Cell 2i + 1 is point i, and cell 2i what lies between it and the point before. All other
    symbols share cell 0. The last cell, `missing`, is the missing value.

    >>> adult = Condition("age", ">=", 18.0)
    >>> ages = DomainPartition(Attribute("age", "number"), [adult])
    >>> [ages.cell(age) for age in (5.0, 18.0, 40.0, None)], ages.spans(adult)
    ([0, 1, 2, 3], [(1, 3)])
    """

    def __init__(self, attribute: Attribute, conditions: Iterable[Condition]) -> None:
        self.attribute = attribute
        self.ordered = attribute.kind in ORDERED
        named = {value for each in conditions if each.op != "~" for value in each.values}
        ends = {attribute.low, attribute.high} - {None}
        self.points: list[Any] = sorted(named | ends)
        self.missing = 2 * len(self.points) + 1
        self._cells: dict[Value | None, int] = {p: 2 * i + 1 for i, p in enumerate(self.points)}
        self._cells[None] = self.missing

    def cell(self, value: Any) -> int:
        """Return the cell that a value lies in."""
        cell = self._cells.get(value)
        if cell is not None:
            return cell
        if type(value) is LongNumber and float(value) not in self._nearest_floats:
            value = float(value)
        return 2 * bisect_left(self.points, value) if self.ordered else 0

    def cells(self, values: Sequence[Value | None] | Floats) -> Ints:
        """Return the cells of many values. In an array of numbers, NaN is missing."""
        if self.attribute.kind not in NUMERIC:
            return np.fromiter(map(self.cell, values), np.int64, len(values))
        numbers, points = np.asarray(values, np.float64), np.array([*self.points, np.inf])
        below = np.searchsorted(points[:-1], numbers)
        on_point = points[below] == numbers
        cells = np.where(np.isnan(numbers), self.missing, 2 * below + on_point)
        # Long numbers that differ may have the same nearest float.
        if not isinstance(values, np.ndarray):
            cells[on_point] = [
                self.cell(values[index]) for index in np.flatnonzero(on_point).tolist()
            ]
        elif any(isinstance(each, LongNumber) for each in self.points):
            cells[on_point] = [self.cell(each) for each in numbers[on_point].tolist()]
        return cells

    def spans(self, condition: Condition) -> list[Span]:
        """Return the cells that meet a condition, as ranges `(first, beyond the last)`.

        A missing value meets only `is missing`.
        """
        op, end = condition.op, self.missing
        if op == "missing":
            return [(end, end + 1)]
        if op == "~":  # all that cells can tell of similarity
            return [(0, end)]
        cells = sorted({self._cells[value] for value in condition.values})
        if op in ("=", "in", "holds"):
            return [(cell, cell + 1) for cell in cells]
        if op in ("!=", "not in"):
            return list(zip([0] + [cell + 1 for cell in cells], [*cells, end], strict=True))
        edge = cells[0] + (op in ("<=", ">"))
        return [(0, edge)] if op in ("<", "<=") else [(edge, end)]

    def examples(self) -> dict[int, Value | None]:
        """Return a value for each cell that a case can lie in, given what is declared."""
        low, high = self.attribute.low, self.attribute.high
        first = 0 if low is None else self.cell(low)
        last = self.missing if high is None else self.cell(high)
        examples = self._examples.items()
        return {cell: value for cell, value in examples if first <= cell <= last or value is None}

    def cells_in_use(self) -> list[int]:
        """Return the cells that some value of the attribute's kind lies in, but for `missing`."""
        return [cell for cell in self._examples if cell != self.missing]

    @cached_property
    def _nearest_floats(self) -> frozenset[float]:
        return frozenset(map(float, self.points))

    @cached_property
    def _examples(self) -> dict[int, Value | None]:
        attribute = self.attribute
        found: Iterable[Value | None]
        if attribute.kind == "boolean":
            found = ["false", "true"]
        elif attribute.kind == "symbol" and attribute.declared:
            found = attribute.values
        elif self.ordered:
            edges = zip([None, *self.points], [*self.points, None], strict=True)
            between = [value_between(low, high, attribute.kind) for low, high in edges]
            found = [*between, *self.points]
            if attribute.kind == "integer":
                found = [each for each in found if isinstance(each, float) and each.is_integer()]
        else:
            spare = (f"other{number or ''}" for number in range(len(self.points) + 1))
            others = (each for each in (*attribute.values, *spare) if each not in self._cells)
            found = [next(others), *self.points]
        examples = {self.cell(value): value for value in reversed([*found, None])}
        return dict(sorted(examples.items()))


def value_between(low: Any, high: Any, kind: str) -> Value | None:
    """Return a plain value strictly between two points, if there is one. None is an open end."""
    candidates = _numbers_near(low, high) if kind in NUMERIC else _moments_near(low, high, kind)
    inside = (c for c in candidates if (low is None or low < c) and (high is None or c < high))
    return next(inside, None)


def _numbers_near(low: float | None, high: float | None) -> Iterator[Any]:
    """Yield numbers past one end, or between both, those with fewer digits first."""
    if low is None or high is None:
        edge = to_decimal((low if high is None else high) or 0.0)
        yield exact_number(round(edge) + (1 if high is None else -1))
        return
    yield exact_number(math.floor(to_decimal(low)) + 1)
    middle = (Fraction(to_decimal(low)) + Fraction(to_decimal(high))) / 2
    for places in count(1):
        yield exact_number(f"{round(middle * 10**places)}e-{places}") or 0.0
        if (middle * 10**places).denominator == 1:
            return


def _moments_near(low: str | None, high: str | None, kind: str) -> Iterator[Any]:
    """Yield dates or times just past one end, the roundest first."""
    prefix = "2000-01-01T" if kind == "time" else ""
    edge = low or high or ("12:00:00" if prefix else "2000-01-01")
    yield edge if prefix else "2000-01-01"
    start = datetime.fromisoformat(prefix + edge)
    steps = timedelta(minutes=1) if prefix else timedelta(days=1), timedelta(seconds=1)
    for step in (*steps, timedelta(microseconds=1)):
        if datetime.min + step <= start <= datetime.max - step:
            moment = start + step if low else start - step
            yield write_value(moment.time() if prefix else moment)
