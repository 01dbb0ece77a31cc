"""A table, a level of similarity and losses: all that the risk of a set of attributes rests on."""

from collections.abc import Iterable, Sequence
from typing import Self

from kb.errors import OptionError, TableError
from kb.reduction.losses import NAMES, Losses
from kb.reduction.relations.base import log
from kb.reduction.similarity.classes import (
    has_intervals,
    prepared,
    read_level,
    refuse_weights,
    unrefined,
)
from kb.reduction.similarity.relation import Similar
from kb.reduction.similarity.tolerance_classes import ToleranceClasses
from kb.reduction.similarity.totals import Price, Total
from kb.runtime.budget import Budget
from kb.runtime.options import option_text
from kb.tables.table import Table

GivenLosses = Losses | str | Sequence[float] | None


class RiskProblem:
    """`table` is prepared for tolerance, and `root` is its relation of no attributes."""

    def __init__(
        self,
        table: Table,
        similarity: float | str | None,
        losses: GivenLosses,
        budget: Budget | None = None,
    ) -> None:
        if losses is None:
            raise OptionError(
                f"risk needs {option_text('losses', ','.join(NAMES))}, such as 0,2,6,8,3,0"
            )
        self.losses, self.level = Losses.of(losses), read_level(similarity)
        self.n_classes = len(table.require_decision().values)
        if not table.conditions:
            raise TableError(f"{table.source}: risk needs at least one condition")
        refuse_weights(table)
        self.table, self.budget = prepared(table), budget or Budget()
        self.root = unrefined(self.table, self.level)
        self.price = Price.of(self.losses, len(table))
        self.share = Price.of_share(len(table))

    @classmethod
    def noted(
        cls, table: Table, similarity: float | str | None, losses: GivenLosses, budget: Budget
    ) -> Self:
        """Make the problem, and log how numbers and intervals are compared."""
        if similarity is None and has_intervals(table):
            hint = option_text("similarity", 0.5)
            log.info(f"only equal intervals count as similar; {hint} asks for less")
        return cls(Similar().prepare(table, budget), similarity, losses, budget)

    def risk(self, relation: ToleranceClasses) -> Total:
        return Total(self.price, relation.shares)

    def significance(self, relation: ToleranceClasses) -> Total:
        return Total(self.share, relation.shares)

    def names(self, attributes: Iterable[int]) -> tuple[str, ...]:
        """Name attributes, in column order."""
        return tuple(self.table.conditions[attribute].name for attribute in sorted(attributes))
