"""The meaning of a condition. Matching, evidence and proofs all take it from here."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from kb.rules.model.rule import Condition
from kb.runtime.bits import Floats, Ints
from kb.values.attribute import NUMERIC, ORDERED, Attribute, Value, write_value

Span = tuple[int, int]


class DomainPartition:
    """The values of one attribute, in cells that none of the given conditions divides.

    `points` are the values that the conditions name, ascending. Cell 2i + 1 is point i, and cell
    2i what lies between it and the point before. All other symbols share cell 0. The last cell,
    `missing`, is the missing value.

    >>> adult = Condition("age", ">=", 18.0)
    >>> scale = DomainPartition(Attribute("age", "number"), [adult])
    >>> [scale.cell(age) for age in (5.0, 18.0, 40.0, None)], scale.spans(adult)
    ([0, 1, 2, 3], [(1, 3)])
    """

    def __init__(self, attribute: Attribute, conditions: Iterable[Condition]) -> None:
        self.attribute = attribute
        self.ordered = attribute.kind in ORDERED
        named = {value for each in conditions if each.op != "~" for value in each.values}
        self.points: list[Any] = sorted(named)
        self.missing = 2 * len(self.points) + 1
        self._cells: dict[Value | None, int] = {p: 2 * i + 1 for i, p in enumerate(self.points)}
        self._cells[None] = self.missing

    def cell(self, value: Any) -> int:
        """Return the cell that a value lies in."""
        cell = self._cells.get(value)
        if cell is None:
            return 2 * bisect_left(self.points, value) if self.ordered else 0
        return cell

    def cells(self, values: Sequence[Value | None] | Floats) -> Ints:
        """Return the cells of many values. In an array of numbers, NaN is missing."""
        if self.attribute.kind not in NUMERIC:
            return np.fromiter(map(self.cell, values), np.int64, len(values))
        numbers, points = np.asarray(values, np.float64), np.array([*self.points, np.inf])
        below = np.searchsorted(points[:-1], numbers)
        return np.where(np.isnan(numbers), self.missing, 2 * below + (points[below] == numbers))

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
        attribute = self.attribute
        found: Iterable[Value | None]
        if attribute.kind == "symbol" and attribute.declared:
            found = attribute.values
        elif self.ordered:
            edges = zip([None, *self.points], [*self.points, None], strict=True)
            between = [_between(low, high, attribute.kind) for low, high in edges]
            found = [*between, *self.points]
            if attribute.kind == "integer":
                found = [each for each in found if isinstance(each, float) and each.is_integer()]
        else:
            spare = (f"other{number or ''}" for number in range(len(self.points) + 1))
            others = (each for each in (*attribute.values, *spare) if each not in self._cells)
            found = [next(others), *self.points]
        examples = {self.cell(value): value for value in reversed([*found, None])}
        return dict(sorted(examples.items()))


def _between(low: Any, high: Any, kind: str) -> Value | None:
    """Return a plain value strictly between two points, if there is one. None is an open end."""
    candidates: list[Any]
    if kind == "date":
        candidates = [date(2000, 1, 1).isoformat()]
        for step in (timedelta(days=1), timedelta(seconds=1), timedelta(microseconds=1)):
            start = datetime.fromisoformat(low or high or candidates[0])
            if datetime.min + step <= start <= datetime.max - step:
                candidates.append(write_value(start + step if low else start - step))
    elif low is None or high is None:
        edge, sign = (low, 1) if high is None else (high, -1)
        edge = edge or 0.0
        candidates = [float(round(edge) + sign), edge + sign * abs(edge) / 8]
    else:
        middle = low / 2 + high / 2
        candidates = [float(math.floor(low) + 1), *(round(middle, d) for d in range(1, 17)), middle]
    inside = (c for c in candidates if (low is None or low < c) and (high is None or c < high))
    return next(inside, None)
