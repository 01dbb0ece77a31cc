"""What a criterion must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from kb.errors import OptionError
from kb.reduction.functions.approximate import WithinTolerance
from kb.reduction.functions.base import Discernibility, Measure
from kb.reduction.reduct_list import Reducts, packed
from kb.reduction.solving import ClauseSolver, Solver
from kb.reduction.working import Section
from kb.runtime.budget import Budget
from kb.runtime.options import option, option_text
from kb.tables.table import Table


@dataclass(frozen=True)
class Criterion(ABC):
    """What a reduct must keep. The first line of a subclass's docstring is its help.

    Attributes:
        name: Its name in `CRITERIA`.
        implied_by: The options that select it when no criterion is named.
        exact: Whether it has no tolerance unless one is given.
        uses_cuts: Whether it compares numbers by their ranges.
        seconds_for_core: The default time for the core, where that is a search.
        seconds_for_one: The same for one reduct.
    """

    name: ClassVar[str]
    implied_by: ClassVar[frozenset[str]] = frozenset()
    exact: ClassVar[bool] = True
    uses_cuts: ClassVar[bool] = True
    seconds_for_core: ClassVar[float | None] = None
    seconds_for_one: ClassVar[float | None] = None

    @classmethod
    def is_default_for(cls, table: Table) -> bool:
        """Tell whether the criterion suits a table for which none is named."""
        return False

    @abstractmethod
    def solver(self, table: Table, budget: Budget) -> Solver:
        """Prepare to find the reducts of a table."""

    def settings(self) -> dict[str, float | None]:
        """Return the options that a result shows."""
        return {}

    def empty(self, table: Table) -> Reducts:
        """Return the result that has no reducts."""
        none = packed([], len(table.conditions))
        return Reducts(table.names, none, criterion=self.name, **self.settings())  # type: ignore[arg-type]


@dataclass(frozen=True)
class MeasuredCriterion(Criterion):
    """A criterion with a monotone measure, and so with approximate reducts."""

    tolerance: float | None = option(
        None, "Give approximate reducts, which may lose this share of the measure's gain.", "ε"
    )

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance < 1:
            raise OptionError(
                f"{option_text('tolerance')} must be at least 0 and below 1, not {self.tolerance:g}"
            )

    def settings(self) -> dict[str, float | None]:
        return {"tolerance": self.tolerance}

    def solver_of(
        self,
        table: Table,
        budget: Budget,
        *,
        function: Callable[[], Discernibility],
        measure: Callable[[], Measure],
        introduce: Callable[[], list[Section]],
    ) -> Solver:
        """Solve the exact `function` or, under a tolerance, keep enough of the `measure`."""
        if self.tolerance:
            solved: Discernibility = WithinTolerance(table, budget, measure(), self.tolerance)
        else:
            solved = function()
        return ClauseSolver(solved, self.empty(table), introduce)
