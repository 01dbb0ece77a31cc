"""The risk of a set of attributes, and the three regions into which it puts the objects."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from kb.reduction.losses import ACTIONS, Losses
from kb.reduction.risk.problem import GivenLosses, RiskProblem
from kb.tables.table import Table


@dataclass(frozen=True)
class Risk:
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

    def to_json(self) -> dict[str, object]:
        losses = self.losses
        return {
            **vars(self),
            "losses": losses.numbers,
            "alpha": float(losses.alpha),
            "beta": float(losses.beta),
            "gamma": float(losses.gamma),
        }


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
    """
    problem = RiskProblem(table, similarity, losses)
    return assess(problem, table.names if attributes is None else attributes)


def assess(problem: RiskProblem, attributes: Iterable[str]) -> Risk:
    table = problem.table
    places = table.positions(attributes)
    relation = problem.root.refine_by(places)
    tops, sizes = relation.each_share()
    shares, which = np.unique(tops << 32 | sizes, return_inverse=True)
    ps = (Fraction(*divmod(share, 1 << 32)) for share in shares.tolist())
    actions = np.array([problem.losses.action(p) for p in ps])[which]
    return Risk(
        problem.names(places),
        problem.level,
        problem.losses,
        float(problem.risk(relation)),
        float(problem.significance(relation)),
        {each: table.objects(np.flatnonzero(actions == each).tolist()) for each in ACTIONS},
        int((relation.count(np.ones(len(table), np.bool_)) == 1).sum()),
    )
