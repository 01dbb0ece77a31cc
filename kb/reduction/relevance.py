"""Which attributes of a table of measurements tell more about the decision than chance would.

Each attribute is tested against the decision alone, then within the groups of each other attribute,
and then within those of each pair, so that attributes which matter only together are found.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, compress

import numpy as np

from kb.reduction.independence import ChiSquared, association, trend
from kb.runtime.bits import Codes, Flags, Floats, Ints
from kb.runtime.budget import Budget
from kb.runtime.text import listed
from kb.tables.cuts import with_cuts
from kb.tables.discretize import discretize, is_graded
from kb.tables.table import MISSING, Column, Table
from kb.values.attribute import Attribute

# A shorter table is taken for a textbook's, where every row is meant.
MIN_ROWS = 100
# The chance that noise passes: for the tests of single attributes, and again for all joint tests.
FALSE_ALARMS = 0.002
# Where no attribute is strong, weak ones add up. One passes at this false discovery rate if it has
# at least this share of the evidence for the strongest, alone or beside the best.
FALSE_DISCOVERIES = 0.05
MIN_SHARE_OF_STRONGEST = 1 / 8

# The tests of one ordered attribute, by their number of bins, and their shares of the chance. The
# rest goes to a test of ranks.
_SINGLE_TESTS = {4: 1 / 4, 8: 1 / 8, 32: 1 / 8}
# A round of joint tests: how many other attributes divide the objects, and the bins of each.
_ROUNDS = ((1, 2), (1, 3), (1, 4), (1, 8), (2, 2))
_MAX_SYMBOLS = 32
_MIN_ROWS_A_CELL = 5
_MAX_CELLS_A_ROUND = 100_000_000
_CELLS_A_CONTEXT = 20_000
_MIN_ROWS_SAMPLED = 1_000
_TOGETHER = {1: "alone", 2: "alone or in pairs", 3: "alone, in pairs or in threes"}

# The table with its uncut columns cut into so many bins of equal frequency.
Binned = Callable[[int], Table]


@dataclass(frozen=True)
class Relevance:
    """The conditions that are `relevant`, and the `table` with the cuts that the tests bear out.

    `most_together` is the largest number of attributes that were tested jointly.
    """

    table: Table
    relevant: Flags
    most_together: int

    @property
    def names(self) -> list[str]:
        """The names of the relevant conditions."""
        return list(compress(self.table.names, self.relevant))

    @property
    def silenced(self) -> Table:
        """The table in which each condition that is not relevant has one value."""
        same = np.ones(len(self.table), np.int32)
        columns = (
            column if relevant else Column(Attribute(column.name), ("",), same)
            for column, relevant in zip(self.table.conditions, self.relevant, strict=True)
        )
        return replace(self.table, conditions=tuple(columns))

    @property
    def note(self) -> str | None:
        """Say which conditions are taken for noise, if any."""
        if self.relevant.all():
            return None
        noise = listed(compress(self.table.names, ~self.relevant), most=5)
        return f"{noise}: not shown to beat chance, {_TOGETHER[self.most_together]}"


def has_measurements(table: Table) -> bool:
    """Tell whether a table is long, and has a decision and uncut numbers that are not grades."""
    uncut = (column for column in table.conditions if column.ordered and column.cuts is None)
    return len(table) >= MIN_ROWS and table.decision is not None and not all(map(is_graded, uncut))


def screen(table: Table, budget: Budget) -> Relevance:
    """Test which conditions are related to the decision, and cut those that are.

    They get the cuts that pay for themselves in description length, or else the bins at which
    they passed.
    """
    binned = cache(lambda n_bins: discretize(table, method="frequency", bins=n_bins))
    classes = _pooled(table.require_decision().codes)
    passed_at = np.where(_alone(table, binned, classes, budget), min(_SINGLE_TESTS), 0)
    most_together = _together(table, binned, classes, passed_at, budget)
    columns = list(discretize(table, method="mdl", budget=budget).conditions)
    for index, (column, n_bins) in enumerate(
        zip(table.conditions, passed_at.tolist(), strict=True)
    ):
        if column.ordered and column.cuts is None:
            if not n_bins:
                columns[index] = with_cuts(column, ())
            elif columns[index].cuts == with_cuts(column, ()).cuts:
                columns[index] = binned(n_bins).conditions[index]
    return Relevance(replace(table, conditions=tuple(columns)), passed_at > 0, most_together)


def midranks(codes: Codes) -> Floats:
    """Return for each row the number of rows with a lower code, and half of those with its own."""
    counts = np.bincount(codes)
    ranks: Floats = (np.cumsum(counts) - counts / 2)[codes]
    return ranks


def _alone(table: Table, binned: Binned, classes: Codes, budget: Budget) -> Flags:
    """Flag the attributes that pass on their own (Bonferroni; Benjamini and Hochberg)."""
    n_attributes = len(table.conditions)
    chances, strengths = np.empty((2, n_attributes))
    for index in range(n_attributes):
        budget.check("testing which attributes matter")
        budget.report("Testing attributes", index, n_attributes)
        tests = list(_single_tests(table, binned, index, classes))
        chances[index] = min(each.chance[0] / share for each, share in tests)
        strengths[index] = max(each.statistic[0] - each.freedom[0] for each, _ in tests)
    sure: Flags = chances * n_attributes < FALSE_ALARMS
    if not sure.any():
        return sure
    ascending = np.sort(chances)
    within = ascending <= FALSE_DISCOVERIES * np.arange(1, n_attributes + 1) / n_attributes
    likely = chances <= ascending[within].max()
    bins = [_pooled(c.levels) for c in compress(binned(min(_SINGLE_TESTS)).conditions, sure)]
    joint = association(np.array(bins), bins[strengths[sure].argmax()], classes, table.weights)
    strongest = max(strengths.max(), (joint.statistic - joint.freedom).max())
    weak: Flags = likely & (strengths >= MIN_SHARE_OF_STRONGEST * strongest)
    return sure | weak


def _single_tests(
    table: Table, binned: Binned, index: int, classes: Codes
) -> Iterator[tuple[ChiSquared, float]]:
    """Yield the tests of one attribute, each with its share of the chance of a false alarm."""
    column, weights, one_group = table.conditions[index], table.weights, np.zeros_like(classes)
    ordered = column.ordered and len(column.values) > 2
    for n_bins, share in _SINGLE_TESTS.items() if ordered else [(min(_SINGLE_TESTS), 1.0)]:
        bins = _pooled(binned(n_bins).conditions[index].levels)
        yield association(bins[None], one_group, classes, weights), share
    if ordered:
        rows = column.codes != MISSING
        ranks = midranks(column.codes[rows])
        evidence = trend(ranks, classes[rows], None if weights is None else weights[rows])
        yield evidence, 1 - sum(_SINGLE_TESTS.values())


def _together(table: Table, binned: Binned, classes: Codes, passed_at: Ints, budget: Budget) -> int:
    """Test the attributes that have not passed within the groups of others, and note their bins.

    A round that is too much work even on a sample ends the tests. Return how many attributes were
    tested jointly.
    """
    n_attributes, most_together = len(table.conditions), 1
    shuffled = np.random.default_rng(0).permutation(len(table))
    for n_others, n_bins in _ROUNDS:
        waiting, n_contexts = np.flatnonzero(passed_at == 0), math.comb(n_attributes, n_others)
        if not len(waiting) or n_attributes <= n_others:
            break
        n_rows = (_MAX_CELLS_A_ROUND // n_contexts - _CELLS_A_CONTEXT) // len(waiting)
        n_rows = min(n_rows, len(table))
        if n_rows < min(len(table), _MIN_ROWS_SAMPLED):
            break
        if n_rows < _MIN_ROWS_A_CELL * n_bins ** (n_others + 1):
            continue
        most_together, rows = n_others + 1, shuffled[:n_rows]
        bins = np.array([_pooled(column.levels[rows]) for column in binned(n_bins).conditions])
        weights = None if table.weights is None else table.weights[rows]
        level = FALSE_ALARMS / len(_ROUNDS) / (n_contexts * len(waiting))
        for done, groups in enumerate(_contexts(bins, n_others)):
            budget.check("testing which attributes matter")
            budget.report("Testing attributes together", done, n_contexts)
            found = association(bins[waiting], groups, classes[rows], weights).chance < level
            passed_at[waiting[found]] = n_bins
            if not len(waiting := waiting[~found]):
                break
    return most_together


def _contexts(bins: Codes, n_others: int) -> Iterator[Codes]:
    """Yield the groups into which each set of so many attributes divides the objects."""
    for others in combinations(bins, n_others):
        groups = np.zeros(bins.shape[1], np.int32)
        for each in others:
            groups = groups * (int(each.max()) + 1) + each
        yield groups


def _pooled(codes: Codes) -> Codes:
    """Number codes by falling frequency, with one number for all the rarest."""
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return ranks.clip(max=_MAX_SYMBOLS - 1).astype(np.int32)[codes]
