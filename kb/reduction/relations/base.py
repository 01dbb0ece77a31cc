"""What a relation must do."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, NamedTuple

from kb.reduction.precision import least_counts
from kb.runtime.bits import Flags, Ints
from kb.runtime.budget import Budget
from kb.tables.discretize import discretize
from kb.tables.table import Table

log = logging.getLogger("kb")


class Target(NamedTuple):
    """The rows of a set. `direction` is 1 for a union "at least" a class, -1 for "at most"."""

    inside: Flags
    direction: int = 0


class Regions(NamedTuple):
    """The rows of the two approximations."""

    lower: Flags
    upper: Flags


@dataclass(frozen=True)
class Relation(ABC):
    """A relation gives each object a block, for which `block` is the word.

    `uses_cuts` says whether it compares numbers by their ranges.
    """

    block: ClassVar[str] = "block"
    uses_cuts: ClassVar[bool] = True

    def prepare(self, table: Table, budget: Budget) -> Table:
        """Return the table as this relation compares it."""
        return cut(table, budget) if self.uses_cuts else table

    @abstractmethod
    def approximate(
        self, table: Table, target: Target, precision: Fraction, budget: Budget
    ) -> Regions:
        """Approximate a set over all conditions of a prepared table."""

    @abstractmethod
    def related(self, table: Table, target: Target, rows: range) -> Iterator[Ints]:
        """Yield the block of each of a few rows, for the working."""

    @abstractmethod
    def definition(self, target: Target, precision: Fraction) -> str:
        """Say in words when an object is in each approximation."""


@dataclass(frozen=True)
class SymmetricRelation(Relation):
    """A relation that holds both ways, so that one block serves both approximations."""

    @abstractmethod
    def weigh(self, table: Table, target: Target, budget: Budget) -> tuple[Ints, Ints]:
        """Return, for each row, the weight of its block within the target, and that outside it."""

    def approximate(
        self, table: Table, target: Target, precision: Fraction, budget: Budget
    ) -> Regions:
        within, outside = self.weigh(table, target, budget)
        enough = least_counts(precision, within + outside)
        return Regions(within >= enough, outside < enough)

    def definition(self, target: Target, precision: Fraction) -> str:
        lower, upper = "lies in the set", "meets it"
        if precision < 1:
            lower = f"has at least the share {precision} in the set"
            upper = f"has more than {1 - precision} there"
        return (
            f"An object is in the lower approximation when its {self.block} {lower}, "
            f"and in the upper one when it {upper}."
        )


def cut(table: Table, budget: Budget) -> Table:
    """Cut the numbers that have no cuts yet, and log how."""
    done = discretize(table, budget=budget)
    for note in done.notes[len(table.notes) :]:
        log.info(note)
    return done
