"""`best`: the one value to act on when a case is not decided.

The rules that fired vote: with their scores under a policy that has them, else a learned rule
with its objects and a written one with 1. If none fired, the nearest learned rules vote: those
with the fewest attributes that the case does not meet. A tie goes to the class that is more
frequent in the table, and then to the first in sorted order.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from kb.rules.inference.decision import Decision
from kb.rules.model.ruleset import NO_EVIDENCE
from kb.runtime.bits import Codes, Flags, Ints, Words, pack, unpack
from kb.runtime.ragged import Ragged

NO_VALUE = -1
_CELLS_A_STEP = 1 << 21


class Ballots:
    """What each rule of a decision votes for. Values are numbered as in `decision.values`."""

    def __init__(self, decision: Decision) -> None:
        self.decision, rules = decision, decision.rules
        pairs = decision.scores
        ranks = Ragged.of([[decision.ranks[value] for value, _ in each] for each in pairs])
        places = ranks.places(rules.concludes)
        self.values = Ragged(places.starts, ranks.items[places.items])
        scores = np.array([score for each in pairs for _, score in each], np.float64)
        self.weights = scores[places.items] if decision.scored else rules.counts.by_value.items
        # Under `risk`, similarity has already said which objects are near.
        self.learned = pack(
            (rules.counts.matched != NO_EVIDENCE) & (decision.policy.name != "risk")
        )
        self.among = cache(self._among)

    def __reduce__(self) -> tuple[type, tuple[Decision]]:
        return Ballots, (self.decision,)

    def leaders(self, voters: Ragged, among: Flags | None = None) -> Flags:
        """Flag for each case the values with most votes from its `voters`, of those `among`."""
        n_values = len(self.decision.values)
        leaders = np.zeros((voters.n_lists, n_values), np.bool_)
        size = max(1, _CELLS_A_STEP // max(1, n_values))
        for start in range(0, voters.n_lists, size):
            cases = np.arange(start, min(start + size, voters.n_lists))
            some = voters if len(cases) == voters.n_lists else voters.take(cases)
            ballots = self.values.places(some.items)
            cells = (
                np.repeat(some.owners * n_values, ballots.lengths)
                + self.values.items[ballots.items]
            )
            sums = np.bincount(cells, self.weights[ballots.items], len(cases) * n_values)
            named = np.zeros(len(sums), np.bool_)
            named[cells] = True
            named = named.reshape(len(cases), n_values) & (True if among is None else among[cases])
            votes = np.where(named, sums.reshape(named.shape), -np.inf)
            leaders[cases] = named & (votes == votes.max(axis=1, keepdims=True, initial=-np.inf))
        return leaders

    def winners(self, voters: Ragged, among: Flags | None = None) -> Ints:
        """Return each case's best value by the votes of its `voters`, or NO_VALUE."""
        leaders = self.leaders(voters, among)
        if not leaders.size:
            return np.full(voters.n_lists, NO_VALUE)
        return np.where(leaders.any(axis=1), leaders.argmax(axis=1), NO_VALUE)

    def once(self, fired: Ragged) -> Ragged:
        """Keep one of the alternatives that share an id. Each list must be ascending."""
        first_alternative = Ragged(fired.starts, self.decision.first_alternative[fired.items])
        if np.array_equal(first_alternative.items, fired.items):
            return fired
        keys = first_alternative.owners * len(self.decision.rules) + first_alternative.items
        return first_alternative.where(np.append(True, keys[1:] != keys[:-1]))

    def by_nearest(self, masks: Words, picks: Codes) -> Ints:
        """Return each case's best value by the nearest learned rules, or NO_VALUE."""
        best = np.full(picks.shape[1], NO_VALUE)
        size = max(1, _CELLS_A_STEP // (64 * masks.shape[1]))
        for start in range(0, len(best) if self.learned.any() else 0, size):
            nearest = _nearest(masks, picks[:, start : start + size], self.learned)
            cases, words = np.nonzero(nearest)
            places, bits = np.nonzero(unpack(nearest[cases, words][:, None], 64))
            lengths = np.bincount(cases[places], minlength=len(nearest))
            best[start : start + size] = self.winners(
                Ragged.sized(lengths, 64 * words[places] + bits)
            )
        return best

    def _among(self, values: Sequence[str]) -> Flags:
        """Flag `values`; every value, if there are none."""
        return np.array([not values or each in values for each in self.decision.values], np.bool_)


def _nearest(masks: Words, picks: Codes, rules: Words) -> Words:
    """Return for each case those of `rules` that the fewest of its attributes disallow."""
    nearest = np.zeros((picks.shape[1], len(rules)), np.uint64)
    cases, most = np.arange(picks.shape[1]), 2
    while len(cases):
        # within[k] holds the rules that at most k of the attributes so far disallow.
        within = np.tile(rules, (most + 1, len(cases), 1))
        for pick in picks[:, cases]:
            spared = within[:-1].copy()
            within &= masks[pick]
            within[1:] |= spared
        reached = np.asarray(within.any(axis=2))
        nearest[cases] = within[reached.argmax(axis=0), np.arange(len(cases))]
        cases, most = cases[~reached[-1]], 2 * most
    return nearest
