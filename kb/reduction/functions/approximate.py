"""Approximate reducts (Ślęzak, 2002): sets that keep most of what all attributes gain.

No pair of objects gives a clause here. But the measure is monotone, so a largest set that fails
gives one: the attributes outside it.
"""

import numpy as np

from kb.reduction.functions.base import Discernibility, Failures, Measure
from kb.runtime.bits import Flags, Words, pack, unpack
from kb.runtime.budget import Budget
from kb.tables.table import Table

# A set exactly at the limit holds, whatever the rounding of floats.
_ROUNDING = 1e-12
# A shorter loss is mostly Python, which threads cannot share.
_STEPS_A_TASK = 100_000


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
        flags, steps = unpack(sets, self.n_attributes), len(sets) * self.steps_a_test
        return np.array(self.budget.map(self.measure.loss, flags, steps=steps)) <= self._limit

    def core(self) -> Flags:
        core = np.zeros(self.n_attributes, np.bool_)
        for index in range(self.n_attributes):
            if not self.linear:
                self.budget.check("the search for the core")
            core[index] = self.needs(self._everything, index)
        return core

    def test(self, sets: Words, n_clauses: int) -> Failures:
        """Stop once a set fails, and count those not yet tested as failed too.

        Its clause takes many losses to find, and is likely to rule out its neighbours anyway. The
        longer sets keep holding, the more of them are tested side by side.
        """
        failed, done = np.ones(len(sets), np.bool_), 0
        while done < len(sets):
            size = 1 + done // 4 if self.steps_a_test >= _STEPS_A_TASK else 1
            held = self.holds(sets[done : done + size])
            failed[done : done + size], done = ~held, done + len(held)
            if not held.all():
                clause = self._clause(unpack(sets[failed.argmax()], self.n_attributes))
                return Failures(failed, clause, (done + self.n_attributes) * self.steps_a_test)
        return Failures(failed, sets[:0], done * self.steps_a_test)

    def _clause(self, failing: Flags) -> Words:
        """Add attributes while a set still fails, and return those outside it.

        When time is up the clause is longer than need be, but still true.
        """
        chosen, untried = failing.copy(), ~failing
        while untried.any() and not self.budget.expired:
            gains = self.measure.gains(chosen)
            room = self.measure.loss(chosen) - self._limit
            # What completes this set completes every larger one.
            untried &= gains < room
            weakest = np.flatnonzero(untried)[np.argsort(gains[untried], kind="stable")]
            # Attributes may gain more together than apart, so a guess at several must be checked.
            added = weakest[np.cumsum(gains[weakest]) < room]
            while len(added) and self.suffices(chosen | np.isin(np.arange(len(chosen)), added)):
                untried[added[0]] &= len(added) > 1
                added = added[: len(added) // 2]
            chosen[added], untried[added] = True, False
        return pack(~chosen[None])
