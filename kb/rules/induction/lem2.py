"""LEM2 (Grzymała-Busse, 1992), and for numbers MLEM2: bounds lie midway between values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from kb.errors import OptionError
from kb.reduction.decimals import sums_by
from kb.reduction.granules import Granules
from kb.reduction.relations import indiscernibility
from kb.reduction.working import Section
from kb.rules.induction.filters import ExactLearner
from kb.rules.induction.literals import range_conditions
from kb.rules.induction.local_covering import Goal, LocalCovering, Span
from kb.rules.induction.methods import Job
from kb.rules.model.rule import Conclusion, Condition, Policy
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Codes, Flags, Ints
from kb.runtime.jit import Kernel, helper
from kb.runtime.options import option, option_text
from kb.tables.cuts import with_cuts
from kb.tables.table import MISSING, Column, Table
from kb.values.attribute import NUMERIC, Value

_HOW = (
    "A rule takes the new condition that matches most of the uncovered objects that it still "
    "matches, until it matches only objects of the set. Ties go to the condition that matches "
    "fewest objects in all, and then by column order. Conditions that are not needed are dropped, "
    "and at the end the rules that are not."
)


@dataclass(frozen=True)
class Lem2(ExactLearner):
    """LEM2, and MLEM2 for numbers, as courses teach them."""

    approximation: Literal["lower", "upper"] = option(
        "lower", "What lem2 covers: lower for certain rules, upper for possible ones."
    )

    def learn(self, job: Job) -> RuleSet:
        self.check(job.table)
        table = job.cut() if job.cutting else _cut_midway(job.table)
        rules = _Lem2Covering(table).rules(self._goals(Granules(table, job.budget)), job.budget)
        policy = Policy("agree" if self.approximation == "lower" else "unite")
        return self.filtered(job.finish(rules, table, policy))

    def working(self, table: Table) -> list[Section]:
        how = f"The sets are the {self.approximation} approximations of the classes. {_HOW}"
        return _Lem2Covering(table).sections(self._goals(Granules(table)), how)

    def _goals(self, granules: Granules) -> list[Goal]:
        decision = granules.table.require_decision()
        if self.approximation == "upper" and granules.relation.overlapping:
            raise OptionError(
                "no rule can keep to an upper approximation where blocks overlap; "
                f"leave out {option_text('missing', 'any')}"
            )
        labels, goals = granules.generalized.labels[granules.of_row], []
        may_have = granules.generalized.flags(granules.n_classes)
        for index, value in enumerate(decision.values):
            # Where blocks overlap, a certain rule may meet any object of its class.
            positives, negatives = labels == index, decision.codes != index + 1
            if self.approximation == "upper":
                positives = may_have[labels, index]
                negatives = ~positives
            goals.append(Goal(Conclusion(decision.name, (str(value),)), positives, negatives))
        return goals


def _cut_midway(table: Table) -> Table:
    """Cut each ordered column that has no cuts between every two neighbouring values."""
    columns = (
        with_cuts(column, _midpoints(column)) if column.ordered and column.cuts is None else column
        for column in table.conditions
    )
    return replace(table, conditions=tuple(columns))


def _midpoints(column: Column) -> tuple[Value, ...]:
    """Dates, times and numbers too long or too close for a midpoint are cut at the upper value."""
    if column.attribute.kind not in NUMERIC or column.has_long_numbers:
        return tuple(column.values[1:])
    cuts = []
    for low, high in pairwise(column.numbers()[1:].tolist()):
        middle = float(f"{low / 2 + high / 2:.15g}")
        cuts.append(middle if low < middle <= high else high)
    return tuple(cuts)


class _Lem2Covering(LocalCovering):
    """The levels of all attributes are numbered in one run: attribute a's start at `offsets[a]`."""

    def __init__(self, table: Table) -> None:
        columns = table.conditions
        levels = np.array([column.levels for column in columns], np.int32).reshape(-1, len(table))
        super().__init__(table, levels, gaps_pass=indiscernibility(table).overlapping)
        self._offsets = np.cumsum([0, *(column.n_levels for column in columns)])
        self._ordered = np.array([column.cuts is not None for column in columns], np.bool_)
        self._cells = np.ascontiguousarray((levels + self._offsets[:-1, None]).T, np.int32)
        cells, n_levels = self._cells.ravel(), int(self._offsets[-1])
        self._rows = np.argsort(cells, kind="stable") // max(1, len(columns))
        self._row_starts = np.append(0, np.cumsum(np.bincount(cells, minlength=n_levels)))
        sizes = sums_by(cells, np.repeat(self.weights, len(columns)), n_levels)
        self._weight_before = np.append(0, np.cumsum(sizes))

    def grow(self, goal: Goal, uncovered: Flags) -> list[Span]:
        steps = np.empty((len(self._weight_before) + len(self._ordered), 3), np.int64)
        n_steps = _grow.sized(4 * self._cells.size)(
            self._cells,
            self.weights,
            (self._offsets, self._ordered, self._weight_before),
            (self._rows, self._row_starts),
            self.gaps_pass,
            uncovered.copy(),
            goal.negatives.copy(),
            steps,
        )
        return [Span(*step) for step in steps[:n_steps].tolist()]

    def simplify(self, goal: Goal, spans: Sequence[Span]) -> list[Span]:
        """A bound that a later one tightens would be dropped first, and need not be tried."""
        latest: dict[tuple[int, bool], Span] = {}
        for span in spans:
            side = span.attribute, span.low > MISSING + 1
            latest.pop(side, None)
            latest[side] = span
        return super().simplify(goal, list(latest.values()))

    def conditions(self, span: Span) -> list[Condition]:
        return range_conditions(self.table.conditions[span.attribute], span.low, span.high)


@helper
def _offer(
    best: Ints, attribute: int, low: int, high: int, covered: int, weight_before: Ints
) -> None:
    """Keep the better of two conditions in `best`: attribute, low, high, covered, matched."""
    matched = weight_before[high + 1] - weight_before[low]
    if covered > best[3] or (0 < covered == best[3] and matched < best[4]):
        best[0], best[1], best[2], best[3], best[4] = attribute, low, high, covered, matched


@helper
def _offer_bounds(
    best: Ints,
    attribute: int,
    first: int,
    top: int,
    bounds: Ints,
    left: Ints,
    covered: int,
    weight_before: Ints,
) -> None:
    """Offer the best new bound on each side of an ordered attribute.

    That is the tightest one that loses no uncovered object or, if the rule has it, only the
    outermost level of them. `bounds` are the rule's low and high, and the outermost such levels.
    """
    while left[bounds[2]] == 0:
        bounds[2] += 1
    while left[bounds[3]] == 0:
        bounds[3] -= 1
    low, high, least, most = bounds[0], bounds[1], bounds[2], bounds[3]
    if most < high:
        _offer(best, attribute, first, most, covered, weight_before)
    elif least < most:
        level = most - 1
        while left[level] == 0:
            level -= 1
        _offer(best, attribute, first, level, covered - left[most], weight_before)
    if least > low:
        _offer(best, attribute, least, top, covered, weight_before)
    elif least < most:
        level = least + 1
        while left[level] == 0:
            level += 1
        _offer(best, attribute, level, top, covered - left[least], weight_before)


@Kernel
def _grow(
    cells: Codes,
    weights: Ints,
    attributes: tuple[Ints, Flags, Ints],
    rows_by_level: tuple[Ints, Ints],
    gaps_pass: bool,
    uncovered: Flags,
    negatives: Flags,
    steps: Ints,
) -> int:
    """Put the spans of one rule into `steps`, and return their number.

    `left` has the weight, at each level, of the uncovered rows that the rule still matches. Each
    row leaves these counts once, so a rule takes time in proportion to the cells.
    """
    (offsets, ordered, weight_before), (rows, row_starts) = attributes, rows_by_level
    left, n_left, n_negatives = np.zeros(offsets[-1], np.int64), 0, 0
    for row in range(len(cells)):
        n_negatives += int(negatives[row])
        if uncovered[row]:
            n_left += weights[row]
            for cell in cells[row]:
                left[cell] += weights[row]
    bounds, tested = np.empty((len(ordered), 4), np.int64), np.zeros(len(ordered), np.bool_)
    for attribute in range(len(ordered)):
        bounds[attribute, 0] = bounds[attribute, 2] = offsets[attribute] + 1
        bounds[attribute, 1] = bounds[attribute, 3] = offsets[attribute + 1] - 1
    best, n_steps = np.zeros(5, np.int64), 0
    while n_negatives:
        best[:] = 0
        for attribute in range(len(ordered)):
            gap, top = offsets[attribute], offsets[attribute + 1] - 1
            if not tested[attribute]:
                for level in range(gap + int(gaps_pass), (gap if ordered[attribute] else top) + 1):
                    _offer(best, attribute, level, level, left[level], weight_before)
            if ordered[attribute] and n_left > left[gap]:
                covered = n_left - left[gap]
                _offer_bounds(
                    best, attribute, gap + 1, top, bounds[attribute], left, covered, weight_before
                )
        attribute, low, high = best[0], best[1], best[2]
        gap = offsets[attribute]
        steps[n_steps, 0], steps[n_steps, 1], steps[n_steps, 2] = attribute, low - gap, high - gap
        n_steps += 1
        before = bounds[attribute, 0] if tested[attribute] else gap
        for start, end in ((before, low), (high + 1, bounds[attribute, 1] + 1)):
            for row in rows[row_starts[start] : row_starts[end]]:
                if negatives[row] and not (gaps_pass and cells[row, attribute] == gap):
                    negatives[row], n_negatives = False, n_negatives - 1
                if uncovered[row]:
                    uncovered[row], n_left = False, n_left - weights[row]
                    for cell in cells[row]:
                        left[cell] -= weights[row]
        tested[attribute] = True
        bounds[attribute, 0] = max(low, bounds[attribute, 0])
        bounds[attribute, 1] = min(high, bounds[attribute, 1])
    return n_steps
