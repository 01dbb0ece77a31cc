"""Neighbourhood reducts (Hu, Yu and Xie, 2008)."""

from dataclasses import dataclass

import numpy as np

from kb.reduction.criteria.boxed import BoxedCriterion, object_cells
from kb.reduction.functions.boxed import Territories
from kb.reduction.relations.near import DEFAULT_RADIUS, RADIUS_HELP, Near
from kb.reduction.working import Grid, Section, first_shown, object_set, shown_rows
from kb.runtime.bits import Flags
from kb.runtime.budget import Budget
from kb.runtime.options import option
from kb.tables.table import Table


@dataclass(frozen=True)
class Neighbourhood(BoxedCriterion):
    """The objects that have no other class within a radius."""

    radius: float = option(DEFAULT_RADIUS, RADIUS_HELP, "δ")

    name, measure_name = "neighbourhood", "dependency"
    legend = "An entry lists where the two are further apart than the radius."
    implied_by = frozenset({"radius"})

    def settings(self) -> dict[str, float | None]:
        return {**super().settings(), "radius": self.radius}

    def territories(self, table: Table, budget: Budget) -> Territories:
        classes = table.require_decision().codes.astype(np.int64)
        return Territories.of(classes, [(Near(self.radius).boxes(table), "other")])

    def introduction(self, table: Table, consistent: Flags) -> Section:
        boxes, shown = Near(self.radius).boxes(table), shown_rows(table)
        rows = [
            [
                *object_cells(table, row),
                object_set(table, boxes.members(row)),
                "yes" if consistent[row] else "no",
            ]
            for row in shown
        ]
        lead = (
            f"An object's neighbours differ from it by at most {self.radius:g} of each attribute's "
            "range. It is in the positive region when all have its class, as "
            f"{int(consistent.sum()):,} of {len(table):,} do."
        )
        lead += first_shown(len(shown), len(table), "object")
        grid = Grid(("object", "class", "neighbours", "positive"), rows)
        return Section("Neighbourhoods", [lead, grid])
