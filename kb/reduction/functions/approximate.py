"""Approximate reducts (Ślęzak, 2002): sets that keep most of what all attributes gain.

No pair of objects gives a clause here. But the measure is monotone, so a largest set that fails
gives one: the attributes outside it.
"""

from functools import cached_property

import numpy as np

from kb.reduction.clauses import meet_all
from kb.reduction.functions.base import Discernibility, Failures, Measure, with_member
from kb.runtime.bits import Flags, Ints, Words, pack, unpack
from kb.runtime.budget import Budget
from kb.tables.table import Table

# A set exactly at the limit holds, whatever the rounding of floats.
_ROUNDING = 1e-12


class WithinTolerance(Discernibility):
    """A set holds when it loses at most the share `tolerance` of the gain of all attributes."""

    def __init__(self, table: Table, budget: Budget, measure: Measure, tolerance: float) -> None:
        super().__init__(table, budget)
        self.measure, self.tolerance, self.linear = measure, tolerance, measure.linear
        self.steps_a_test = measure.steps
        self._everything = np.ones(self.n_attributes, np.bool_)
        self._worst, self._best = measure.loss(~self._everything), measure.loss(self._everything)
        self._limit = self._best + tolerance * (self._worst - self._best) + _ROUNDING

    def share_kept(self, chosen: Flags) -> float:
        """Return how much of the gain of all attributes a set keeps; 1 if they gain nothing."""
        gain = self._worst - self._best
        return (self._worst - self.measure.loss(chosen)) / gain if gain > _ROUNDING else 1.0

    def suffices(self, chosen: Flags) -> bool:
        return bool(chosen.all()) or self.measure.loss(chosen) <= self._limit

    def needs(self, chosen: Flags, attribute: int) -> bool:
        return self.measure.loss_without(chosen, attribute) > self._limit

    def holds(self, sets: Words) -> Flags:
        return np.array([self.suffices(each) for each in unpack(sets, self.n_attributes)], np.bool_)

    def core(self) -> Flags:
        core = np.zeros(self.n_attributes, np.bool_)
        for index in range(self.n_attributes):
            if not self.linear:
                self.budget.check("the search for the core")
            core[index] = self.needs(self._everything, index)
        return core

    def test(self, sets: Words, n_clauses: int) -> Failures:
        failed, clauses, n_losses = np.zeros(len(sets), np.bool_), self.clauses[:0], 0
        for index, chosen in enumerate(unpack(sets, self.n_attributes)):
            if not meet_all(sets[[index]], clauses)[0]:
                failed[index] = True
                continue
            n_losses += 1
            if not self.suffices(chosen):
                failed[index] = True
                n_losses += self.n_attributes - int(chosen.sum())
                clauses = np.concatenate([clauses, pack(~self._largest_failing(chosen)[None])])
        return Failures(failed, clauses, n_losses * self.steps_a_test)

    def _largest_failing(self, chosen: Flags) -> Flags:
        """Add attributes while the set still fails. One cut short gives a weaker, true clause."""
        for index in self._weakest_first[~chosen[self._weakest_first]]:
            if self.budget.expired:
                break
            if not self.suffices(larger := with_member(chosen, index)):
                chosen = larger
        return chosen

    @cached_property
    def _weakest_first(self) -> Ints:
        return np.argsort(self.measure.gains(~self._everything), kind="stable")
