"""Criteria that keep the objects whose boxes hold no rival."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from kb.reduction.criteria.base import MeasuredCriterion
from kb.reduction.functions.boxed import BoxedObjects, Dependency, Territories
from kb.reduction.solving import Solver
from kb.reduction.working import Section, object_name
from kb.runtime.bits import Flags
from kb.runtime.budget import Budget
from kb.tables.table import Table


@dataclass(frozen=True)
class BoxedCriterion(MeasuredCriterion):
    """A criterion that keeps its consistent objects so. Its measure is their share.

    Attributes:
        measure_name: The name of that measure.
        legend: What an entry of its matrix lists, in words.
    """

    measure_name: ClassVar[str]
    legend: ClassVar[str]
    uses_cuts = False

    @abstractmethod
    def territories(self, table: Table, budget: Budget) -> Territories:
        """Return the boxes of all objects, with their rivals."""

    @abstractmethod
    def introduction(self, table: Table, consistent: Flags) -> Section:
        """Show the boxes of the first objects."""

    def solver(self, table: Table, budget: Budget) -> Solver:
        kept = self.territories(table, budget).consistent(budget)
        measure = Dependency(self.measure_name, table, budget, kept)
        return self.solver_of(
            table,
            budget,
            function=lambda: BoxedObjects(
                table, budget, kept, measure, legend=self.legend, symmetric=True
            ),
            measure=lambda: measure,
            introduce=lambda: [self.introduction(table, kept.owning)],
        )


def object_cells(table: Table, row: int) -> list[str]:
    """Write the name and the class of an object."""
    return [object_name(table, row), str(table.require_decision().value(row))]
