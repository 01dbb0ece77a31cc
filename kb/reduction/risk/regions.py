"""The risk of a set of attributes, and the three regions into which it puts the objects."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from kb.reduction.losses import ACTIONS, Losses
from kb.reduction.risk.problem import GivenLosses, RiskProblem
from kb.reduction.risk.working import rounded, thresholds
from kb.reduction.working import Block, Displayed, Grid, braces
from kb.runtime.budget import Budget
from kb.runtime.results import json_fields
from kb.tables.coercion import as_table
from kb.tables.table import Table

_MAX_SHOWN = 40


@json_fields(
    *("attributes", "similarity", "losses", "risk", "significance", "regions", "alone"),
    *("alpha", "beta", "gamma"),
    renamed={"losses": "loss_numbers"},
    schema="risk/risk",
)
@dataclass(frozen=True)
class Risk(Displayed):
    """What it costs to decide by `attributes`. `regions` holds the objects of each action.

    `alone` counts the objects that are similar to no other. Each is certain of its own class, so
    where they are many, a low risk says little about new cases.
    """

    attributes: tuple[str, ...]
    similarity: float
    losses: Losses
    risk: float
    significance: float
    regions: dict[str, list[int | str]]
    alone: int

    @property
    def loss_numbers(self) -> tuple[float, ...]:
        """PP, BP, NP, PN, BN, NN."""
        return self.losses.numbers

    @property
    def alpha(self) -> float:
        """The share from which accepting is no dearer than deferring."""
        return float(self.losses.alpha)

    @property
    def beta(self) -> float:
        """The share up to which rejecting is no dearer than deferring."""
        return float(self.losses.beta)

    @property
    def gamma(self) -> float:
        """The share from which accepting is no dearer than rejecting."""
        return float(self.losses.gamma)

    def blocks(self) -> list[Block]:
        rows = [
            (action, f"{len(objects):,}", braces(objects, most=_MAX_SHOWN))
            for action, objects in self.regions.items()
        ]
        total = f"Risk {rounded(self.risk)}, significance {rounded(self.significance)}."
        return [*thresholds(self.losses), Grid(("action", "size", "objects"), rows), total]


def risk(
    table: Table,
    *,
    losses: GivenLosses,
    similarity: float | None = None,
    attributes: Iterable[str] | None = None,
) -> Risk:
    """Sum, over all objects, the expected loss of the cheapest action given the similar objects.

    >>> from kb.tables.reading import read_table
    >>> table = read_table({"load": ["[2,6]", "[3,5]", "[7,9]"], "state": ["ok", "worn", "worn"]})
    >>> found = risk(table, similarity=0.5, losses="0,2,6,8,3,0")
    >>> found.risk, found.regions
    (5.0, {'accept': [3], 'defer': [1, 2], 'reject': []})

    Args:
        table: A table, or anything that `read_table` takes.
        losses: PP, BP, NP, PN, BN, NN.
        similarity: How similar intervals must be. Default: equal.
        attributes: The attributes to decide by. Default: all.

    Returns:
        The risk, and the objects of each action.

    Raises:
        OptionError: The losses, the level or a name is bad, or the rows have weights.
        TableError: There is no decision or no condition.
    """
    table = as_table(table)
    problem = RiskProblem.noted(table, similarity, losses, Budget())
    return assess(problem, table.names if attributes is None else attributes)


def assess(problem: RiskProblem, attributes: Iterable[str]) -> Risk:
    table = problem.table
    indices = table.positions(attributes)
    relation = problem.root.refine_by(indices)
    tops, sizes = relation.each_share()
    shares, which = np.unique(tops << 32 | sizes, return_inverse=True)
    ps = (Fraction(*divmod(share, 1 << 32)) for share in shares.tolist())
    actions = np.array([problem.losses.action(p) for p in ps])[which]
    return Risk(
        problem.names(indices),
        problem.level,
        problem.losses,
        float(problem.risk(relation)),
        float(problem.significance(relation)),
        {each: table.objects(np.flatnonzero(actions == each).tolist()) for each in ACTIONS},
        int((relation.count(np.ones(len(table), np.bool_)) == 1).sum()),
    )
