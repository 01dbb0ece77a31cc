"""Criteria of variable precision (Ziarko, 1993)."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from kb.errors import OptionError
from kb.reduction.criteria.granular import LabelEntropy
from kb.reduction.functions.labelled import Labels
from kb.reduction.granules import Granules
from kb.reduction.precision import PRECISION_HELP, Precision, least_counts, read_precision
from kb.reduction.solving import Solver
from kb.reduction.vprs import LevelwiseSolver
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.options import option, option_text
from kb.tables.table import Table


@dataclass(frozen=True)
class VprsLower(LabelEntropy):
    """Each class's lower approximation, at a precision."""

    precision: Precision | None = option(None, PRECISION_HELP, "β")

    name, measure_name = "vprs-lower", "entropy of the β-lower approximations"
    implied_by = frozenset({"precision"})
    allows_overlap = False

    @property
    def share(self) -> Fraction:
        if self.precision is None:
            raise OptionError(f"criterion {self.name!r} needs {option_text('precision', 0.8)}, say")
        return read_precision(self.precision)

    def settings(self) -> dict[str, float | None]:
        return {**super().settings(), "precision": float(self.share)}

    def label(self, granules: Granules) -> Labels:
        """Label a granule with the class that holds enough of it, if any.

        A class's share of a block is a mean of its shares of the granules, so a block of one
        label has that label too.
        """
        tally = granules.tally
        enough = tally.weights >= least_counts(self.share, granules.weights)[tally.granules]
        labels = np.full(len(granules), granules.n_classes)
        labels[tally.granules[enough]] = tally.classes[enough]
        return Labels(labels)


@dataclass(frozen=True)
class Vprs(VprsLower):
    """Only the total size of the lower approximations, at a precision."""

    name = "vprs"
    implied_by = frozenset()
    seconds_for_core = seconds_for_one = DEFAULT_SECONDS

    def demand(self, granules: Granules) -> bytes:
        return self.name.encode()

    def solver(self, table: Table, budget: Budget) -> Solver:
        if self.tolerance:
            raise OptionError("criterion 'vprs' has no monotone measure, and so no tolerance")
        if self.share == 1:
            return super().solver(table, budget)
        function = self.function(self.granules(table, budget))
        return LevelwiseSolver(function, self.empty(table), self.share)
