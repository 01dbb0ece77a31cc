"""Fuzzy-rough reducts (Jensen and Shen, 2009; Tsang and others, 2008)."""

from dataclasses import dataclass

import numpy as np

from kb.reduction.criteria.base import MeasuredCriterion
from kb.reduction.criteria.boxed import object_cells
from kb.reduction.distances import ROUNDING, Space
from kb.reduction.functions.boxed import BoxedObjects, Territories
from kb.reduction.functions.fuzzy import FuzzyDependency
from kb.reduction.solving import Solver
from kb.reduction.working import Grid, Section, first_shown, shown_rows
from kb.runtime.budget import Budget
from kb.tables.table import Table

_LEGEND = "An entry lists where the second is at least the first one's degree away."


@dataclass(frozen=True)
class Fuzzy(MeasuredCriterion):
    """Each object's distance to the nearest other class."""

    name = "fuzzy"
    uses_cuts = False

    def solver(self, table: Table, budget: Budget) -> Solver:
        space = Space(table)
        measure = FuzzyDependency(table, budget, space.points())

        def function() -> BoxedObjects:
            """An object's box holds all that is nearer than its degree."""
            classes = table.require_decision().codes.astype(np.int64)
            boxes = space.boxes(np.maximum(measure.degrees - ROUNDING, 0))
            kept = Territories.of(classes, [(boxes, "other")]).of_rows(measure.degrees > ROUNDING)
            return BoxedObjects(table, budget, kept, measure, legend=_LEGEND, symmetric=False)

        return self.solver_of(
            table,
            budget,
            function=function,
            measure=lambda: measure,
            introduce=lambda: [_degrees(table, measure)],
        )


def _degrees(table: Table, measure: FuzzyDependency) -> Section:
    shown = shown_rows(table)
    rows = [[*object_cells(table, row), f"{measure.degrees[row]:.6f}"] for row in shown]
    dependency = 1 - measure.loss(np.ones(len(table.conditions), np.bool_))
    lead = (
        "The distance of two objects is their largest difference, as a share of an attribute's "
        "range. An object's degree is its distance to the nearest object of another class. The "
        f"dependency is the mean degree, {dependency:.6f}."
    )
    lead += first_shown(len(shown), len(table), "object")
    return Section("Degrees", [lead, Grid(("object", "class", "degree"), rows)])
