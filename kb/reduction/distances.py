"""Distances between objects, with no cuts.

On a number, date or time it is the difference over the attribute's range. On any other value, and
between a missing cell and a value, it is 0 or 1. On a set of attributes it is the largest.
"""

from decimal import Decimal

import numpy as np

from kb.reduction.boxes import NO_WILDCARD, Boxes
from kb.reduction.decimals import as_integers
from kb.runtime.bits import Floats
from kb.tables.table import MISSING, Column, Table
from kb.values.attribute import NUMERIC, write_value

# Positions are within 1.2e-16 of the truth, so distances that are closer than this are equal.
ROUNDING = 1e-15
# More than 1 away from every value.
_MISSING_POSITION = -2.0


class Space:
    """A position for each level of each attribute. Their difference, up to 1, is the distance."""

    def __init__(self, table: Table) -> None:
        self._columns, self._n_rows = table.conditions, len(table)
        self._positions = [np.append(_MISSING_POSITION, _positions(c)) for c in self._columns]
        self._wildcard = MISSING if table.missing == "any" else NO_WILDCARD

    def points(self) -> Floats:
        """Return the positions of all objects, with shape (n_attributes, n_objects).

        A cell that matches anything is NaN.
        """
        points = np.empty((len(self._columns), self._n_rows))
        for row, column, positions in zip(points, self._columns, self._positions, strict=True):
            row[:] = np.where(column.codes == self._wildcard, np.nan, positions[column.codes])
        return points

    def boxes(self, radii: Floats | float) -> Boxes:
        """Give each object the box of all that is within its radius, which is below 1."""
        levels, lows, highs = np.empty((3, len(self._columns), self._n_rows), np.int32)
        for index, positions in enumerate(self._positions):
            levels[index] = self._columns[index].codes
            own = positions[levels[index]]
            reach = np.where(levels[index] == self._wildcard, np.inf, radii)
            lows[index] = np.searchsorted(positions, own - reach, "left")
            highs[index] = np.searchsorted(positions, own + reach, "right") - 1
        return Boxes.of(levels, lows, highs, self._wildcard)


def _positions(column: Column) -> Floats:
    if not column.ordered or len(column.values) < 2:
        # Two apart, so that rounding never brings one within a radius just below 1.
        return np.arange(0, 2 * len(column.values), 2, dtype=np.float64)
    numbers = _numbers(column)
    whole = as_integers(numbers)
    # Halves cannot overflow.
    offsets = numbers / 2 - numbers[0] / 2 if whole is None else whole - whole[0]
    positions: Floats = offsets / offsets[-1]
    return positions


def _numbers(column: Column) -> Floats:
    if column.has_long_numbers:
        exact = [Decimal(write_value(value)) for value in column.values]
        return np.array([float(each - exact[0]) for each in exact])
    if column.attribute.kind in NUMERIC:
        return np.asarray(column.values, dtype=np.float64)
    day = "1970-01-01T" if column.attribute.kind == "time" else ""
    moments = np.array([f"{day}{value}" for value in column.values], "datetime64[us]")
    ticks = (moments - moments[0]).astype(np.int64)
    numbers: Floats = (ticks // np.gcd.reduce(ticks)).astype(np.float64)
    return numbers
