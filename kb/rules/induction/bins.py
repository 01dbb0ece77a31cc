"""A table's columns as bins that fit in a byte, and sets of bins as conditions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kb.rules.model.rule import Condition
from kb.runtime.bits import Flags, Ints
from kb.tables.table import MISSING, Column
from kb.values.attribute import Value

MAX_BINS = 250
Octets = NDArray[np.uint8]


@dataclass(frozen=True)
class Bins:
    """Bin 0 holds the missing cells, and `of_row` gives each row's bin.

    The bins of an ordered column lie between its `marks`. Those of another hold one mark each, and
    if `pooled` a last one holds all the rarer values.
    """

    column: Column
    marks: tuple[Value, ...]
    pooled: bool
    of_row: Octets

    @classmethod
    def of(cls, column: Column, rows: Ints) -> Self:
        """Bin the given rows of a column, which has its cuts if it is ordered."""
        levels = column.levels[rows]
        if column.cuts is not None:
            step = len(column.cuts) // MAX_BINS + 1
            bins = (levels + step - 1) // step
            return cls(column, column.cuts[step - 1 :: step], False, bins.astype(np.uint8))
        counts = np.bincount(levels, minlength=column.n_levels)[1:]
        common = np.sort(np.argsort(-counts, kind="stable")[:MAX_BINS])
        bin_of = np.full(column.n_levels, len(common) + 1, np.uint8)
        bin_of[MISSING], bin_of[common + 1] = MISSING, np.arange(1, len(common) + 1)
        marks = tuple(column.values[place] for place in common.tolist())
        return cls(column, marks, len(common) < len(counts), bin_of[levels])

    @property
    def ordered(self) -> bool:
        return self.column.cuts is not None

    @property
    def top(self) -> int:
        """The highest bin."""
        return len(self.marks) + (self.ordered or self.pooled)

    def conditions(self, allowed: Flags) -> list[Condition]:
        """Return the conditions that hold in just the allowed bins."""
        name, bins = self.column.name, np.flatnonzero(allowed[: self.top + 1]).tolist()
        if allowed[MISSING]:
            return [Condition(name, "missing")] if len(bins) == 1 and self.top else []
        if self.ordered:
            above = [Condition(name, ">=", self.marks[bins[0] - 2])] if bins[0] > 1 else []
            below = [Condition(name, "<", self.marks[bins[-1] - 1])] if bins[-1] < self.top else []
            return above + below
        inside = tuple(mark for place, mark in enumerate(self.marks, 1) if allowed[place])
        outside = tuple(mark for place, mark in enumerate(self.marks, 1) if not allowed[place])
        if allowed[self.top] if self.pooled else 0 < len(outside) < len(inside):
            if len(outside) > 1:
                return [Condition(name, "not in", outside)]
            return [Condition(name, "!=", outside[0])]
        if len(inside) > 1:
            return [Condition(name, "in", inside)]
        return [Condition(name, "=", inside[0])]
