"""A table, a level of similarity and losses: all that the risk of a set of attributes rests on."""

from collections.abc import Iterable, Sequence

from kb.errors import OptionError, TableError
from kb.reduction.losses import NAMES, Losses
from kb.reduction.risk.totals import Price, Total
from kb.reduction.similarity.classes import prepared, read_level, unrefined
from kb.reduction.similarity.relation import Relation
from kb.runtime.budget import Budget
from kb.tables.table import Table

GivenLosses = Losses | str | Sequence[float] | None


class RiskProblem:
    """`table` is prepared for tolerance, and `root` is its relation of no attributes."""

    def __init__(
        self,
        table: Table,
        similarity: float | None,
        losses: GivenLosses,
        budget: Budget | None = None,
    ) -> None:
        if losses is None:
            raise OptionError(f"risk needs --losses {','.join(NAMES)}, such as 0,2,6,8,3,0")
        self.losses, self.level = Losses.of(losses), read_level(similarity)
        self.n_classes = len(table.require_decision().values)
        if not table.conditions:
            raise TableError(f"{table.source}: risk needs at least one condition")
        self.table, self.budget = prepared(table), budget or Budget()
        self.root = unrefined(self.table, self.level)
        self.price = Price.of(self.losses, len(table))
        self.share = Price.of_share(len(table))

    def risk(self, relation: Relation) -> Total:
        return Total(self.price, relation.shares)

    def significance(self, relation: Relation) -> Total:
        return Total(self.share, relation.shares)

    def names(self, attributes: Iterable[int]) -> tuple[str, ...]:
        """Name attributes, in column order."""
        return tuple(self.table.conditions[attribute].name for attribute in sorted(attributes))
