"""How far a table respects the order of its classes."""

from dataclasses import dataclass

import numpy as np

from kb.reduction.decimals import whole_weights
from kb.reduction.functions.boxed import Territories
from kb.reduction.relations.dominating import Dominating, class_ranks
from kb.runtime.budget import Budget
from kb.tables.table import Table

MAX_PAIRS_LISTED = 1_000


@dataclass(frozen=True)
class Ordering:
    """The `quality` of a table: the share of its objects that are `consistent` with dominance.

    `violations` counts the pairs in which an object dominates one of a higher class. `pairs` lists
    the first 1,000, each with the dominating object first.
    """

    quality: float
    consistent: int
    violations: int
    pairs: list[tuple[int | str, int | str]]


def cone_territories(table: Table) -> Territories:
    """Return both cones of each object, with the classes that must stay out of them."""
    ranks = class_ranks(table)[table.require_decision().codes].astype(np.int64)
    above, below = (Dominating().cones(table, direction) for direction in (1, -1))
    return Territories.of(ranks, [(above, "lower"), (below, "higher")])


def ordering(table: Table, budget: Budget) -> Ordering:
    """Find the objects, and the pairs of them, that break the order of the classes."""
    ranks = class_ranks(table)[table.require_decision().codes]
    consistent = cone_territories(table).consistent(budget).owning
    below, ones = Dominating().cones(table, -1), np.ones(len(table), np.int64)
    n_higher = np.zeros(len(table), np.int64)
    for rank in np.unique(ranks[~consistent]):
        rows = np.flatnonzero(~consistent & (ranks == rank))
        n_higher[rows] = below.take(rows).weigh(~consistent & (ranks > rank), ones, budget)
    pairs: list[tuple[int | str, int | str]] = []
    for row in np.flatnonzero(n_higher).tolist():
        if len(pairs) >= MAX_PAIRS_LISTED:
            break
        dominated = below.members(row)
        better, *worse = table.objects([row, *dominated[ranks[dominated] > ranks[row]]])
        pairs += [(better, each) for each in worse]
    weights = whole_weights(table)
    quality = int(weights[consistent].sum()) / int(weights.sum())
    return Ordering(quality, int(consistent.sum()), int(n_higher.sum()), pairs[:MAX_PAIRS_LISTED])
