"""Similarity of intervals: their overlap is at least some share of their hull."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from kb.reduction.decimals import whole_weights
from kb.reduction.relations.base import SymmetricRelation, Target
from kb.reduction.similarity.classes import has_intervals, tolerance
from kb.reduction.similarity.intervals import check_level
from kb.runtime.bits import Ints
from kb.runtime.budget import Budget
from kb.runtime.options import option
from kb.tables.table import Table


@dataclass(frozen=True)
class Similar(SymmetricRelation):
    """Intervals that overlap enough."""

    similarity: float = option(1.0, "How similar intervals must be: above 0, up to 1.", "λ")

    block = "tolerance class"

    def __post_init__(self) -> None:
        check_level(self.similarity)

    def prepare(self, table: Table, budget: Budget) -> Table:
        """Beside intervals, numbers stay points."""
        return table if has_intervals(table) else super().prepare(table, budget)

    def weigh(self, table: Table, target: Target, budget: Budget) -> tuple[Ints, Ints]:
        classes, weights = tolerance(table, self.similarity), whole_weights(table)
        within, without = np.zeros((2, len(table)), np.int64)
        # Tolerance classes count objects, so weights are added one binary digit at a time.
        for digit in range(int(weights.max()).bit_length()):
            has_digit = (weights >> digit) & 1 == 1
            within += classes.count(has_digit & target.inside) << digit
            without += classes.count(has_digit & ~target.inside) << digit
        return within, without

    def related(self, table: Table, target: Target, rows: range) -> Iterator[Ints]:
        return islice(tolerance(table, self.similarity).classes(), rows.start, rows.stop)
