"""Pawlak's indiscernibility (1982): objects are alike when they are equal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kb.reduction.boxes import NO_WILDCARD, Boxes
from kb.reduction.decimals import sums_by, whole_weights
from kb.reduction.grouping import ClassSets, Grouping
from kb.reduction.relations.base import SymmetricRelation, Target
from kb.runtime.bits import Ints, Words, pack
from kb.runtime.budget import Budget
from kb.tables.table import MISSING, Table


@dataclass(frozen=True)
class Equal(SymmetricRelation):
    """The same value, or range of numbers, on every attribute."""

    overlapping: ClassVar[bool] = False

    def prepare(self, table: Table, budget: Budget) -> Table:
        if table.tolerant != self.overlapping:
            table = replace(table, missing="any" if self.overlapping else "value")
        return super().prepare(table, budget)

    def weigh(self, table: Table, target: Target, budget: Budget) -> tuple[Ints, Ints]:
        granules, weights = Grouping(table, budget), whole_weights(table)
        own = [sums_by(granules.of_row, weights * side) for side in (target.inside, ~target.inside)]
        totals = self.block_totals(granules, np.column_stack(own))
        within, without = totals[granules.of_row].T
        return within, without

    def related(self, table: Table, target: Target, rows: range) -> Iterator[Ints]:
        return map(self.boxes(table).members, rows)

    def boxes(self, table: Table) -> Boxes:
        """Return each object's block as a box."""
        levels = np.array([c.levels for c in table.conditions], np.int32).reshape(-1, len(table))
        wildcard = MISSING if self.overlapping else NO_WILDCARD
        highs = np.where(levels == wildcard, np.iinfo(np.int32).max, levels)
        return Boxes.of(levels, levels, highs, wildcard)

    def known(self, granules: Grouping) -> Words:
        """For each granule, return the top bit of each field that can tell it from another."""
        everything = pack(np.ones(granules.n_attributes, np.bool_))
        return np.tile(granules.packed.spread(everything, granules.packed.tops), (len(granules), 1))

    def generalized(self, granules: Grouping, own: ClassSets) -> ClassSets:
        """Return the classes in each granule's block, given those of the granules."""
        return own

    def block_totals(self, granules: Grouping, amounts: Ints) -> Ints:
        """Add up `amounts`, a row for each granule, over each granule's block."""
        return amounts
