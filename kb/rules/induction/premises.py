"""The search for the premise of the next scored rule: the one that gains most for its terms."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from kb.rules.induction._boosting import (
    ABOVE,
    EQUAL,
    NO_TEST,
    OTHER,
    UP_TO,
    add_up,
    newton_gain,
    rate_rows,
    rate_tests,
    take_best_test,
)
from kb.rules.induction.bins import Bins, Premise, PremiseKey, Sample, bin_flags, key, span
from kb.runtime.bits import Flags, Floats, Ints
from kb.tables.table import MISSING

_MAX_TESTS = 8
_MAX_TRIES = 20
# A premise stops growing when its gain for each term falls below this share of the best so far.
_GIVE_UP = 0.7
# The best of n tests gains by luck about this times log n: of bounds, and of values.
_LUCK_OF_BOUNDS = 0.1
_LUCK_OF_VALUES = 0.5
# A test and its opposite often gain the same. This much luck for passing all rows makes the rarer
# win, where rounding errors would choose otherwise on each machine.
_LUCK_OF_BREADTH = 1e-4
# A rule names no value that fewer objects have, unless that is a fiftieth of the table.
_LEAST_OBJECTS = 5


class Settings(NamedTuple):
    """What rules may be, and what they cost. Gains are in units of the gain of pure noise.

    A premise is worth its gain, less `price` for each term after the first, divided by its terms
    to the `power`. A bound goes in the middle of those whose gain is within about `softness` of the
    best. Scores are penalised by `lasso`, by `least_ridge`, and by `ridge` times the share of the
    errors that remain. Of two classes, the ridges fade for scores past `large_score`, so that a
    strong rule needs no copies. Past the first rules, a search looks at a random `share` of the
    attributes.
    """

    power: float
    price: float
    softness: float
    least_ridge: float
    ridge: float
    lasso: float
    share: float = 1.0
    large_score: float = np.inf
    max_length: int = 6
    min_support: float = 0.0


class Gradient(NamedTuple):
    """The loss around the present scores, on some `rows` and for some `classes`.

    `stats` has a row for each row of the sample: the slope for each class, then the curvatures.
    `curves` are the summed curvatures, and `noise` is what a test gains by chance.
    """

    rows: Ints
    classes: Ints
    stats: Floats
    curves: Floats
    noise: float

    def gain(self, totals: Floats) -> Floats:
        """Return twice the fall in loss that a Newton step promises, from summed `stats`."""
        slopes, curves = totals[..., : len(self.curves)], totals[..., len(self.curves) :]
        gains: Floats = newton_gain(slopes, curves, self.curves).sum(axis=-1)
        return gains


class Candidate(NamedTuple):
    """A premise, the rows of the gradient that it matches, and its worth for each term."""

    premise: Premise
    rows: Ints
    terms: int = 0
    gain: float = 0.0
    merit: float = 0.0


class Tests:
    """The tests that rules may make on a sample. Arrays have shape (n_bins, 4): a bin, a test.

    The bins of attribute a begin at `starts[a]`. `luck` is infinite for a test that is barred.
    `trends` is 1 or -1 where a direction binds a rule's scores to ascend or descend.
    """

    def __init__(self, sample: Sample) -> None:
        self.starts = np.cumsum([0, *(column.top + 1 for column in sample.columns)])
        self.owners = np.repeat(np.arange(len(sample.columns)), np.diff(self.starts))
        self.luck = np.full((len(self.owners), 4), np.inf)
        self.trends = np.zeros(self.luck.shape)
        counts = np.zeros(len(self.owners))
        for index, column in enumerate(sample.columns):
            own = slice(self.starts[index], self.starts[index + 1])
            counts[own] = np.bincount(sample.bins[:, index], sample.weights, column.top + 1)
            _allow_tests(self.luck[own], column, counts[own], gaps=sample.gaps)
            self.trends[own, UP_TO], self.trends[own, ABOVE] = -column.direction, column.direction
        self.luck += _LUCK_OF_BREADTH * self.by_test(counts) / sample.weights.sum()
        self.directed = bool(self.trends.any())

    def by_test(self, by_bin: Floats) -> Floats:
        """Add up a figure of each bin over the bins that pass each test."""
        starts, owners = self.starts, self.owners
        running = by_bin.cumsum()
        up_to = running - running[starts[:-1]][owners]
        known = up_to[starts[1:] - 1][owners]
        others = known - by_bin
        others[starts[:-1]] = known[starts[:-1]]
        return np.column_stack([up_to, known - up_to, by_bin, others])


class Search(NamedTuple):
    """The search for one premise of at most `max_terms` that is not `taken`."""

    sample: Sample
    tests: Tests
    settings: Settings
    gradient: Gradient
    max_terms: int
    taken: Container[PremiseKey]

    def best(self, attributes: Ints) -> Candidate | None:
        """Grow a premise test by test, and return its best stage, if any gains."""
        best, stage = None, Candidate({}, self.gradient.rows)
        for _ in range(_MAX_TESTS):
            full = len(stage.premise) >= self.settings.max_length
            usable = np.array(sorted(stage.premise), np.int64) if full else attributes
            grown = self._extended(stage, usable) if stage.terms < self.max_terms else None
            if grown is None or grown.gain <= stage.gain:
                break
            stage = grown
            if best is None or stage.merit > best.merit:
                best = stage
            elif stage.gain / stage.terms**self.settings.power < _GIVE_UP * best.merit:
                break
        return best and self._reconsidered(best)

    def _reconsidered(self, found: Candidate) -> Candidate:
        """Change or drop each earlier test, now that the later ones are known."""
        for attribute in list(found.premise)[:-1]:
            others = {a: bins for a, bins in found.premise.items() if a != attribute}
            rest = self._rated(others, self.sample.matches(others, self.gradient.rows))
            for each in (rest, self._extended(rest, np.array([attribute]))):
                if each and each.merit > found.merit and key(each.premise) not in self.taken:
                    found = each
        return found

    def _extended(self, stage: Candidate, attributes: Ints) -> Candidate | None:
        """Return a premise with the best further test on one of `attributes`."""
        sums, gains = self._gains(stage, attributes)
        starts, softness = self.tests.starts, self.gradient.noise * self.settings.softness
        for _ in range(_MAX_TRIES):
            found = take_best_test.sized(len(gains))(gains, attributes, starts, softness)
            attribute, chosen, test = map(int, found)
            if test == NO_TEST:
                break
            column = self.sample.columns[attribute]
            allowed = _passing(column, chosen, test)
            if test == EQUAL and chosen != MISSING and stage.premise and not column.ordered:
                own = slice(starts[attribute], starts[attribute + 1])
                allowed = self._with_more_values(stage, chosen, sums[own], self.tests.luck[own])
            allowed &= stage.premise.get(attribute, allowed)
            premise = {**stage.premise, attribute: allowed}
            if allowed and premise != stage.premise and self._is_permitted(premise):
                return self._rated(premise, self.sample.matches({attribute: allowed}, stage.rows))
        return None

    def _gains(self, stage: Candidate, attributes: Ints) -> tuple[Floats, Floats]:
        """Return the summed `stats` in each bin, and what each test gains beyond luck."""
        tests, gradient, width = self.tests, self.gradient, self.gradient.stats.shape[1]
        sums, gains = np.zeros((len(tests.owners), width)), np.zeros(tests.luck.shape)
        add_up.sized(len(stage.rows) * len(attributes) * width)(
            self.sample.bins, gradient.stats, stage.rows, attributes, tests.starts, sums
        )
        running = np.empty((2, width))
        rate_tests.sized(2 * sums.size)(
            sums, attributes, tests.starts, tests.luck, gradient.noise, gradient.curves, running,
            gains,
        )  # fmt: skip
        if tests.directed:
            gains[self._against_directions(stage.premise, sums)] = 0
        if self.settings.min_support:
            counts = np.zeros((len(tests.owners), 1))
            weights = self.sample.weights[:, None]
            rows = self.sample.matches(stage.premise, np.arange(len(self.sample)))
            add_up.sized(len(rows) * len(attributes))(
                self.sample.bins, weights, rows, attributes, tests.starts, counts
            )
            gains[tests.by_test(counts[:, 0]) < self.settings.min_support - 1e-6] = 0
        return sums, gains

    def _against_directions(self, premise: Premise, sums: Floats) -> Flags:
        """Flag the tests after which the best scores would go against a direction."""
        classes, bound = self.gradient.classes, trend(self.sample, premise)
        ranks = classes - (len(self.sample.labels) - 1) / 2
        pulls = self.tests.by_test(sums[:, : len(classes)] @ ranks)
        trends = self.tests.trends
        flags: Flags = (trends * bound < 0) | ((trends + bound) * pulls < 0)
        return flags

    def _with_more_values(self, stage: Candidate, chosen: int, sums: Floats, luck: Floats) -> int:
        """Widen the test for one value to a set, while each further value is worth its term."""
        luck = self.gradient.noise * luck[:, EQUAL]
        luck[MISSING] = np.inf
        allowed, total, merit = 0, np.zeros(sums.shape[1]), -np.inf
        for terms in range(stage.terms + 1, self.max_terms + 1):
            gains = self.gradient.gain(total + sums) - luck
            chosen = int(gains.argmax()) if allowed else chosen
            if not self._merit(gains[chosen], terms) > merit:
                break
            allowed, total = allowed | 1 << chosen, total + sums[chosen]
            merit, luck[chosen] = self._merit(gains[chosen], terms), np.inf
        return allowed

    def _is_permitted(self, premise: Premise) -> bool:
        return key(premise) not in self.taken and self.sample.terms(premise) <= self.max_terms

    def _rated(self, premise: Premise, rows: Ints) -> Candidate:
        stats, totals = self.gradient.stats, np.zeros(self.gradient.stats.shape[1])
        gain = rate_rows.sized(len(rows) * len(totals))(stats, rows, self.gradient.curves, totals)
        terms = self.sample.terms(premise)
        return Candidate(premise, rows, terms, gain, self._merit(gain, terms))

    def _merit(self, gain: float, terms: int) -> float:
        price = self.gradient.noise * self.settings.price * (terms - 1)
        return float((gain - price) / terms**self.settings.power)


def trend(sample: Sample, premise: Premise) -> int:
    """Return 1 or -1 if a direction binds a premise's scores to ascend or descend, and else 0."""
    return max(trends(sample, premise), default=0)


def trends(sample: Sample, premise: Premise) -> set[int]:
    """Return the trends that a premise's tests call for. With both, no scores can keep to them."""
    found = set()
    for attribute, allowed in premise.items():
        column = sample.columns[attribute]
        if column.direction:
            flags = bin_flags(allowed)[1 : column.top + 1].astype(np.int8)
            found |= set((column.direction * np.diff(flags)).tolist())
    return found - {0}


def _allow_tests(luck: Floats, column: Bins, counts: Floats, *, gaps: bool) -> None:
    """Give a finite `luck` to the tests that may be made of a column with these `counts`."""
    choices = np.log(max(1, column.top - 1))
    if gaps and counts[MISSING] and counts[1:].any():
        luck[MISSING, [EQUAL, OTHER]] = 0
    if column.ordered:
        luck[1:-1, [UP_TO, ABOVE]] = _LUCK_OF_BOUNDS * choices
    if column.values and not column.direction and (column.top > 2 or not column.ordered):
        common = counts[1 : len(column.values) + 1] >= min(_LEAST_OBJECTS, counts.sum() / 50)
        luck[1 + np.flatnonzero(common)[:, None], [EQUAL, OTHER]] = _LUCK_OF_VALUES * choices


def _passing(column: Bins, at: int, test: int) -> int:
    """Return the bins that pass a test at a bin."""
    inside = span(1, at) if test in (UP_TO, ABOVE) else 1 << at
    return inside if test in (UP_TO, EQUAL) else column.known & ~inside
