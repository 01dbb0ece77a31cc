"""Neighbourhoods (Hu, Yu and Xie, 2008): objects are alike when they are within a radius."""

from collections.abc import Iterator
from dataclasses import dataclass

from kb.errors import OptionError
from kb.reduction.boxes import Boxes
from kb.reduction.decimals import whole_weights
from kb.reduction.distances import ROUNDING, Space
from kb.reduction.relations.base import SymmetricRelation, Target
from kb.runtime.bits import Ints
from kb.runtime.budget import Budget
from kb.runtime.options import option, option_text
from kb.tables.table import Table

DEFAULT_RADIUS = 0.1
RADIUS_HELP = "How far neighbours may differ, as a share of each attribute's range."


@dataclass(frozen=True)
class Near(SymmetricRelation):
    """Numbers within a radius of each other, with no cuts."""

    radius: float = option(DEFAULT_RADIUS, RADIUS_HELP, "δ")

    block = "neighbourhood"
    uses_cuts = False

    def __post_init__(self) -> None:
        if not 0 <= self.radius < 1:
            raise OptionError(
                f"{option_text('radius')} must be at least 0 and below 1, not {self.radius:g}"
            )

    def boxes(self, table: Table) -> Boxes:
        """Return each object's neighbourhood as a box."""
        return Space(table).boxes(self.radius + ROUNDING)

    def weigh(self, table: Table, target: Target, budget: Budget) -> tuple[Ints, Ints]:
        boxes, weights, inside = self.boxes(table), whole_weights(table), target.inside
        return boxes.weigh(inside, weights, budget), boxes.weigh(~inside, weights, budget)

    def related(self, table: Table, target: Target, rows: range) -> Iterator[Ints]:
        return map(self.boxes(table).members, rows)
