"""Equal rows taken as one, and the sets of classes that such groups have."""

from dataclasses import dataclass

import numpy as np

from kb.runtime.bits import Flags, Ints
from kb.runtime.budget import Budget
from kb.tables.packing import Packed
from kb.tables.table import Table


@dataclass(frozen=True)
class ClassSets:
    """A set of classes for each granule: `sets[labels[granule]]`.

    With k classes, the first k sets are the single classes. Classes count from 0.
    """

    labels: Ints
    sets: list[tuple[int, ...]]

    def flags(self, n_classes: int) -> Flags:
        """Return the sets as a matrix of shape (n_sets, n_classes)."""
        flags = np.zeros((len(self.sets), n_classes), np.bool_)
        for label, classes in enumerate(self.sets):
            flags[label, classes] = True
        return flags


class Grouping:
    """The groups of equal rows of a table that has its cuts, numbered in order of their first row.

    `of_row` gives each row's group, `firsts` each group's first row, and `packed` its values.
    """

    def __init__(self, table: Table, budget: Budget) -> None:
        self.table, self.budget = table, budget
        packed = Packed.of(table.conditions, len(table))
        self.of_row, self.firsts = packed.blocks()
        self.packed = packed if len(self.firsts) == len(table) else packed.take(self.firsts)

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def n_attributes(self) -> int:
        return len(self.table.conditions)

    @property
    def n_classes(self) -> int:
        return len(self.table.require_decision().values)
