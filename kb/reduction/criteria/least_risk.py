"""The criterion of least risk (Xu, 2017)."""

from dataclasses import dataclass

from kb.reduction.criteria.base import Criterion
from kb.reduction.losses import LOSSES_HELP, NAMES
from kb.reduction.risk.problem import GivenLosses, RiskProblem
from kb.reduction.risk.reducts import RiskSolver
from kb.reduction.solving import Solver
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.options import option
from kb.tables.table import Table


@dataclass(frozen=True)
class LeastRisk(Criterion):
    """The least expected loss."""

    losses: GivenLosses = option(None, LOSSES_HELP, ",".join(NAMES))
    similarity: float | str | None = option(
        None,
        "How similar intervals must be, up to 1 (equal). For reducts, several levels make a sweep.",
        "λ[,λ…]",
    )

    name = "risk"
    implied_by = frozenset({"losses", "similarity"})
    seconds_for_core = DEFAULT_SECONDS

    def solver(self, table: Table, budget: Budget) -> Solver:
        return RiskSolver(RiskProblem.noted(table, self.similarity, self.losses, budget))
