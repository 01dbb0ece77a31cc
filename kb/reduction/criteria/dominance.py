"""Dominance reducts (Greco, Matarazzo and Słowiński, 2001)."""

from dataclasses import dataclass

from kb.reduction.criteria.boxed import BoxedCriterion, object_cells
from kb.reduction.functions.boxed import Territories
from kb.reduction.ordering import cone_territories
from kb.reduction.relations.dominating import Dominating
from kb.reduction.relevance import has_measurements
from kb.reduction.working import Grid, Section, first_shown, object_set, shown_rows
from kb.runtime.bits import Flags
from kb.runtime.budget import Budget
from kb.tables.table import Table


@dataclass(frozen=True)
class Dominance(BoxedCriterion):
    """The objects that respect the order of the classes."""

    name, measure_name = "dominance", "quality"
    legend = "An entry lists where the one of the lower class fails to be at least as good."

    @classmethod
    def is_default_for(cls, table: Table) -> bool:
        """Measurements without a direction must be equal, so any noise would be a reduct."""
        if table.decision is None or not table.directions:
            return False
        undirected = [name for name in table.names if name not in table.directions]
        return not has_measurements(table.select(undirected))

    def territories(self, table: Table, budget: Budget) -> Territories:
        return cone_territories(Dominating().prepare(table, budget))

    def introduction(self, table: Table, consistent: Flags) -> Section:
        cones, shown = [Dominating().cones(table, way) for way in (1, -1)], shown_rows(table)
        rows = [
            [
                *object_cells(table, row),
                *(object_set(table, each.members(row)) for each in cones),
                "yes" if consistent[row] else "no",
            ]
            for row in shown
        ]
        lead = (
            "An object is consistent when no lower class dominates it, and it dominates no higher "
            f"one. Here {int(consistent.sum()):,} of {len(table):,} are."
        )
        lead += first_shown(len(shown), len(table), "object")
        grid = Grid(("object", "class", "dominated by", "dominates", "consistent"), rows)
        return Section("Cones", [lead, grid])
