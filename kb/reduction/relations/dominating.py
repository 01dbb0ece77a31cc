"""Dominance (Greco, Matarazzo and Słowiński, 2001): one object is at least as good as another.

It is at least as high on each increasing attribute, at most as high on each decreasing one, and
equal on the others. A missing cell passes any comparison.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from kb.errors import OptionError, TableError
from kb.reduction.boxes import Boxes
from kb.reduction.decimals import whole_weights
from kb.reduction.relations.base import Regions, Relation, Target, log
from kb.runtime.bits import Codes, Flags, Ints
from kb.runtime.budget import Budget
from kb.runtime.options import option, option_text
from kb.runtime.text import listed
from kb.tables.table import MISSING, Column, Table

CONSISTENCY_HELP = "The share of the objects outside a union that a cone may hold."
_ABOVE_ALL = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Dominating(Relation):
    """At least as good on every attribute, by its direction."""

    consistency: float = option(0.0, CONSISTENCY_HELP, "ε")

    block = "cone"
    uses_cuts = False

    def __post_init__(self) -> None:
        if not 0 <= self.consistency <= 1:
            raise OptionError(
                f"{option_text('consistency')} must be from 0 to 1, not {self.consistency:g}"
            )

    def prepare(self, table: Table, budget: Budget) -> Table:
        if not table.directions:
            log.info(
                "no attribute has a direction, so only equal objects dominate each other; "
                f"give {option_text('increasing')} or {option_text('decreasing')}"
            )
        return table

    def cones(self, table: Table, direction: int) -> Boxes:
        """Return, as boxes, those that dominate each object; for -1, those that it dominates."""
        levels, lows, highs = np.empty((3, len(table.conditions), len(table)), np.int32)
        for index, column in enumerate(table.conditions):
            levels[index] = own = ranked(column)[column.codes]
            towards = direction * column.attribute.direction
            lows[index] = MISSING if towards < 0 else own
            highs[index] = _ABOVE_ALL if towards > 0 else np.where(own == MISSING, _ABOVE_ALL, own)
        return Boxes.of(levels, lows, highs, MISSING)

    def related(self, table: Table, target: Target, rows: range) -> Iterator[Ints]:
        return map(self.cones(table, target.direction).members, rows)

    def most_outside(self, table: Table, target: Target) -> int:
        """Return how much weight from outside a union its cones and rules may hold."""
        outside = int(whole_weights(table)[~target.inside].sum())
        return int(Fraction(repr(self.consistency)) * outside)

    def lower(self, table: Table, target: Target, budget: Budget) -> Flags:
        """Flag the lower approximation of a union."""
        cones = self.cones(table, target.direction).take(np.flatnonzero(target.inside))
        outside = cones.weigh(~target.inside, whole_weights(table), budget)
        lower = target.inside.copy()
        lower[target.inside] = outside <= self.most_outside(table, target)
        return lower

    def approximate(
        self, table: Table, target: Target, precision: Fraction, budget: Budget
    ) -> Regions:
        if not target.direction:
            raise OptionError(
                "dominance approximates a union of classes; "
                f"give {option_text('at_least')} or {option_text('at_most')}"
            )
        if precision < 1:
            raise OptionError(f"dominance takes no precision; use {option_text('consistency')}")
        opposite = self.cones(table, -target.direction)
        within = opposite.weigh(target.inside, whole_weights(table), budget)
        return Regions(self.lower(table, target, budget), within > 0)

    def definition(self, target: Target, precision: Fraction) -> str:
        cone, reach = "that dominate it", "dominates"
        if target.direction < 0:
            cone, reach = "that it dominates", "is dominated by"
        share = f"at most the share {self.consistency:g}" if self.consistency else "none"
        return (
            f"An object's cone holds the objects {cone}. A member of the union is in the lower "
            f"approximation when its cone holds {share} of the objects outside the union. An "
            f"object is in the upper one when it {reach} some member."
        )


def ranked(column: Column) -> Codes:
    """Return the level of each code: its rank where the column has a direction."""
    if not column.attribute.direction:
        return np.arange(len(column.values) + 1, dtype=np.int32)
    return _ranks(column, f"{column.name} has a direction, but its values have no order")


def class_ranks(table: Table) -> Codes:
    """Return the rank of each code of the decision, from 1.

    Raises:
        TableError: There is no decision, or its classes have no order.
    """
    decision = table.require_decision()
    return _ranks(decision, f"{table.source}: the classes of {decision.name} have no order")


def union(table: Table, rank: int, direction: int) -> Target:
    """Return the rows whose class has at least this rank; for the direction -1, at most."""
    ranks = class_ranks(table)[table.require_decision().codes]
    return Target(direction * ranks >= direction * rank, direction)


def _ranks(column: Column, complaint: str) -> Codes:
    if column.ranks is None:
        example = option_text("order", {column.name: "LOWEST,...,HIGHEST"})
        values = listed(column.values, most=5)
        raise TableError(f"{complaint}; put {values} in order with {example}")
    return column.ranks
