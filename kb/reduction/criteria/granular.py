"""Criteria on granules. Each is only a way to label them: equal labels may merge."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kb.errors import LimitError, OptionError, TableError
from kb.reduction.criteria.base import MeasuredCriterion
from kb.reduction.functions.base import Measure
from kb.reduction.functions.block_measure import ENTROPY, METRIC, OUTSIDE, PAIRS, BlockMeasure
from kb.reduction.functions.boxed import Dependency, Territories
from kb.reduction.functions.labelled import (
    DisjointGranules,
    LabelledGranules,
    Labels,
    OverlappingGranules,
)
from kb.reduction.granules import Granules, Tally
from kb.reduction.relations.base import cut
from kb.reduction.solving import Solver
from kb.reduction.steps import granule_section
from kb.runtime.bits import Flags, Ints
from kb.runtime.budget import Budget
from kb.runtime.options import option_text
from kb.tables.table import Table

MAX_TOLERANT_LABELS = 20_000


@dataclass(frozen=True)
class GranularCriterion(MeasuredCriterion):
    """A criterion that labels granules.

    Attributes:
        impurity: The loss of a block, by which attributes are ranked.
        measure_name: The name of that measure.
        allows_overlap: Whether it is defined where a missing cell matches anything.
        cuts_by_class: Whether the decision chooses where numbers are cut.
    """

    impurity: ClassVar[int]
    measure_name: ClassVar[str]
    allows_overlap: ClassVar[bool] = True
    cuts_by_class: ClassVar[bool] = True

    @abstractmethod
    def label(self, granules: Granules) -> Labels:
        """Label the granules."""

    def tally(self, granules: Granules, labels: Labels) -> Tally:
        """Return the classes whose mixing the measure weighs."""
        return granules.tally

    @classmethod
    def applies_to(cls, granules: Granules) -> bool:
        """Tell whether the criterion is defined for a table."""
        overlaps = granules.relation.overlapping
        return granules.table.decision is not None and (cls.allows_overlap or not overlaps)

    def solver(self, table: Table, budget: Budget) -> Solver:
        granules = self.granules(table, budget)
        return self.solver_of(
            granules.table,
            budget,
            function=lambda: self.function(granules),
            measure=lambda: self.measure(granules),
            introduce=lambda: [granule_section(granules)],
        )

    def granules(self, table: Table, budget: Budget) -> Granules:
        """Return the granules of a table to which the criterion applies."""
        if self.cuts_by_class:
            table = cut(table, budget)
        else:
            table = replace(cut(replace(table, decision=None), budget), decision=table.decision)
        granules = Granules(table, budget)
        self.check(granules)
        return granules

    def demand(self, granules: Granules) -> bytes:
        """Return a key that is equal for criteria that have the same reducts on this table."""
        labels = self.label(granules)
        return labels.of_granule.tobytes() if labels.apart is None else self.name.encode()

    def check(self, granules: Granules) -> None:
        """Raise TableError or OptionError unless the criterion applies."""
        if self.applies_to(granules):
            return
        if granules.table.decision is None:
            raise TableError(
                f"{granules.table.source}: criterion {self.name!r} needs a decision column; "
                "a table without one takes only 'absolute'"
            )
        raise OptionError(
            f"criterion {self.name!r} needs blocks that do not overlap, so it cannot be used with "
            f"{option_text('missing', 'any')}; "
            "use generalized, positive, discernibility or absolute"
        )

    def function(self, granules: Granules) -> LabelledGranules:
        """Return the exact discernibility function."""
        labels = self.label(granules)
        if granules.relation.overlapping:
            return OverlappingGranules(granules, labels)
        return DisjointGranules(granules, labels, self._block_measure(granules, labels))

    def measure(self, granules: Granules) -> Measure:
        """Return the measure that an approximate reduct keeps most of."""
        if granules.relation.overlapping:
            raise OptionError(
                f"with {option_text('missing', 'any')} the only measure is dependency, so a "
                f"tolerance needs {option_text('criterion', 'positive')}"
            )
        return self._block_measure(granules, self.label(granules))

    def _block_measure(self, granules: Granules, labels: Labels) -> BlockMeasure:
        tally = self.tally(granules, labels)
        return BlockMeasure(self.measure_name, self.impurity, granules, tally, labels.of_granule)


@dataclass(frozen=True)
class LabelEntropy(GranularCriterion):
    """A criterion whose measure weighs the mixing of its own labels, not of the classes."""

    impurity = ENTROPY

    def tally(self, granules: Granules, labels: Labels) -> Tally:
        return granules.tally_by(labels.of_granule)


@dataclass(frozen=True)
class Absolute(LabelEntropy):
    """Every granule."""

    name, impurity, measure_name = "absolute", PAIRS, "granulation"
    # The decision plays no part, so cuts that it chose would merge what must stay apart.
    cuts_by_class = False

    @classmethod
    def is_default_for(cls, table: Table) -> bool:
        return True

    @classmethod
    def applies_to(cls, granules: Granules) -> bool:
        return True

    def demand(self, granules: Granules) -> bytes:
        return self.name.encode()

    def label(self, granules: Granules) -> Labels:
        return Labels(np.arange(len(granules)))


@dataclass(frozen=True)
class AllPairs(GranularCriterion):
    """All pairs of different classes."""

    name, impurity, measure_name = "discernibility", PAIRS, "liang"

    def label(self, granules: Granules) -> Labels:
        own, k = granules.own.labels, granules.n_classes
        return Labels(np.where(own < k, own, k + np.arange(len(granules))))


@dataclass(frozen=True)
class Liang(AllPairs):
    """Liang's entropy."""

    name = "liang"


@dataclass(frozen=True)
class Granulation(AllPairs):
    """Knowledge granulation."""

    name = measure_name = "granulation"


@dataclass(frozen=True)
class Shannon(GranularCriterion):
    """The conditional entropy."""

    name, impurity, measure_name, allows_overlap = "shannon", ENTROPY, "shannon", False

    def label(self, granules: Granules) -> Labels:
        tally = granules.tally
        starts = np.searchsorted(tally.granules, np.arange(len(granules)))
        divisors = np.gcd.reduceat(tally.weights, starts)
        proportions = np.column_stack([tally.classes, tally.weights // divisors[tally.granules]])
        return Labels(granules.label_alike(proportions)[0])


@dataclass(frozen=True)
class Metric(Shannon):
    """The certainty."""

    name, impurity, measure_name = "metric", METRIC, "metric"


@dataclass(frozen=True)
class Generalized(LabelEntropy):
    """Each object's possible classes."""

    name, measure_name = "generalized", "entropy of the generalized decision"

    @classmethod
    def is_default_for(cls, table: Table) -> bool:
        return table.decision is not None

    def label(self, granules: Granules) -> Labels:
        if granules.relation.overlapping:
            return _label_overlapping(granules, np.ones(len(granules.generalized.sets), np.bool_))
        return Labels(granules.own.labels)


@dataclass(frozen=True)
class Positive(GranularCriterion):
    """The positive region."""

    name, impurity, measure_name = "positive", OUTSIDE, "dependency"

    def label(self, granules: Granules) -> Labels:
        if granules.relation.overlapping:
            single = np.arange(len(granules.generalized.sets)) < granules.n_classes
            return _label_overlapping(granules, single)
        return Labels(np.minimum(granules.own.labels, granules.n_classes))

    def measure(self, granules: Granules) -> Measure:
        if not granules.relation.overlapping:
            return super().measure(granules)
        table, budget = granules.table, granules.budget
        classes: Ints = table.require_decision().codes.astype(np.int64)
        blocks = Territories.of(classes, [(granules.relation.boxes(table), "other")])
        return Dependency(self.measure_name, table, budget, blocks.consistent(budget))


def _label_overlapping(granules: Granules, guarded: Flags) -> Labels:
    """Keep y from x when ∂(x) is `guarded` and y has a class outside it (Kryszkiewicz, 1998)."""
    own, generalized, k = granules.own, granules.generalized, granules.n_classes
    kinds, labels = np.unique(
        own.labels * len(generalized.sets) + generalized.labels, return_inverse=True
    )
    if len(kinds) > MAX_TOLERANT_LABELS:
        raise LimitError(
            f"{option_text('missing', 'any')} gives {len(kinds):,} different generalized decisions "
            f"here; the limit is {MAX_TOLERANT_LABELS:,}"
        )
    has, may_have = np.divmod(kinds, len(generalized.sets))
    outside = ~generalized.flags(k)[may_have] & guarded[may_have, None]
    spoils = outside.astype(np.float32) @ own.flags(k)[has].T.astype(np.float32) > 0
    return Labels(labels, spoils | spoils.T)
