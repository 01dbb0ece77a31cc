"""The default for tables of measurements: leave out noise, and keep nearly all that the rest tell.

Exact reducts mislead there, since any column of random numbers tells all objects apart.
"""

from dataclasses import dataclass, replace

import numpy as np

from kb.reduction.criteria.base import MeasuredCriterion
from kb.reduction.criteria.granular import Shannon
from kb.reduction.functions.approximate import WithinTolerance
from kb.reduction.functions.base import Measure
from kb.reduction.functions.fuzzy import FuzzyDependency
from kb.reduction.granules import Granules
from kb.reduction.relations.base import log
from kb.reduction.relevance import Relevance, has_measurements, midranks, screen
from kb.reduction.solving import ClauseSolver, Solver
from kb.reduction.working import Grid, Section
from kb.runtime.bits import Flags, Floats
from kb.runtime.budget import Budget
from kb.runtime.options import option_text
from kb.tables.table import Column, Table

DEFAULT_TOLERANCE = 0.04
# Fuzzy dependency compares all pairs, so a longer table is sampled for it.
MAX_ROWS_COMPARED = 2_000
_NO_GAIN = 1e-9


@dataclass(frozen=True)
class Relevant(MeasuredCriterion):
    """Nearly all that the attributes tell beyond chance."""

    name = "relevant"
    exact = False

    @classmethod
    def is_default_for(cls, table: Table) -> bool:
        return has_measurements(table)

    @property
    def allowed(self) -> float:
        """The tolerance in force."""
        return DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance

    def settings(self) -> dict[str, float | None]:
        return {"tolerance": self.allowed}

    def solver(self, table: Table, budget: Budget) -> Solver:
        found = screen(table, budget)
        if note := found.note:
            log.info(f"{note}; {option_text('criterion', 'generalized')} gives the exact reducts")
        if table.directions:
            log.info(f"directions count only under {option_text('criterion', 'dominance')}")
        kept = replace(found.table.select(found.names), missing="value")
        entropy = Shannon().measure(Granules(kept, budget))
        parts = [entropy, _margin(kept, _strengths(entropy, len(kept.conditions)), budget)]
        function = WithinTolerance(table, budget, _Blend(parts, found.relevant), self.allowed)
        return ClauseSolver(function, self.empty(table), lambda: [_introduction(found)])


class _Blend(Measure):
    """The mean share that several measures of the `relevant` attributes have yet to gain."""

    name = "entropy and fuzzy dependency"
    linear = True

    def __init__(self, parts: list[Measure], relevant: Flags) -> None:
        everything = np.ones(np.count_nonzero(relevant), np.bool_)
        gains = [part.loss(~everything) - part.loss(everything) for part in parts]
        self._parts = [each for each in zip(parts, gains, strict=True) if each[1] > _NO_GAIN]
        self._relevant, self.steps = relevant, sum(part.steps for part in parts)

    def loss(self, chosen: Flags) -> float:
        return sum(part.loss(chosen[self._relevant]) / gain for part, gain in self._parts)

    def gains(self, chosen: Flags) -> Floats:
        gains = np.zeros(len(chosen))
        for part, gain in self._parts:
            gains[self._relevant] += part.gains(chosen[self._relevant]) / gain
        return gains

    def loss_without(self, chosen: Flags, attribute: int) -> float:
        if not self._relevant[attribute]:
            return self.loss(chosen)
        kept, index = chosen[self._relevant], int(np.count_nonzero(self._relevant[:attribute]))
        return sum(part.loss_without(kept, index) / gain for part, gain in self._parts)


def _strengths(entropy: Measure, n_attributes: int) -> Floats:
    """Return what each attribute tells, alone or as the last one, as a share of the most."""
    everything = np.ones(n_attributes, np.bool_)
    without = [entropy.loss_without(everything, index) for index in range(n_attributes)]
    told = np.maximum(entropy.gains(~everything), np.array(without) - entropy.loss(everything))
    strengths: Floats = told.clip(min=0) / told.max(initial=_NO_GAIN)
    return strengths


def _margin(table: Table, strengths: Floats, budget: Budget) -> Measure:
    """Return the fuzzy dependency on ranks, which outliers and skew do not sway.

    Weak attributes are shrunk. They are the least like the others, and so would seem to add most.
    """
    if len(table) > MAX_ROWS_COMPARED:
        table = table.take(np.random.default_rng(0).permutation(len(table))[:MAX_ROWS_COMPARED])
    classes = table.require_decision().codes
    usual = classes == np.bincount(classes).argmax()
    ranks = np.array([_ranks(column, usual) for column in table.conditions]).reshape(-1, len(table))
    return FuzzyDependency(table, budget, ranks * np.sqrt(strengths)[:, None])


def _ranks(column: Column, usual: Flags) -> Floats:
    """Rank the rows from 0 to 1. Symbols go by their rate of the `usual` class."""
    codes = column.codes
    if not column.ordered:
        rates = np.bincount(codes, usual) / np.bincount(codes).clip(min=1)
        codes = np.argsort(np.argsort(rates, kind="stable")).astype(np.int32)[codes]
    return midranks(codes) / len(codes)


def _introduction(found: Relevance) -> Section:
    rows = [
        (column.name, "kept" if kept else "left out", "" if not kept else str(column.n_levels - 1))
        for column, kept in zip(found.table.conditions, found.relevant, strict=True)
    ]
    lead = (
        "An attribute is left out unless a test shows that it bears on the decision. The others "
        "are measured by the entropy of the decision over their ranges, and by the fuzzy "
        "dependency of their ranks, in equal parts."
    )
    return Section("Tests", [lead, Grid(("attribute", "result", "values or ranges"), rows)])
