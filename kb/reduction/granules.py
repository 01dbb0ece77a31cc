"""Granules: the groups of objects that all conditions together cannot tell apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kb.reduction.decimals import sums_by, whole_weights
from kb.reduction.grouping import ClassSets, Grouping
from kb.reduction.relations import indiscernibility
from kb.runtime.bits import Codes, Flags, Ints, Words
from kb.runtime.budget import Budget
from kb.tables.discretize import discretize
from kb.tables.table import Table


@dataclass(frozen=True)
class Tally:
    """The rows of each class in each granule, by granule and then class; no zeros.

    `counts` are their numbers, and `weights` their weights as `whole_weights` gives them.
    """

    granules: Ints
    classes: Ints
    counts: Ints
    weights: Ints

    @classmethod
    def of(cls, blocks: Ints | Codes, classes: Ints, n_classes: int, weights: Ints | None) -> Self:
        """Tally rows, with `blocks` in the place of granules. Blocks may have any numbers."""
        cell_of_row = np.multiply(blocks, n_classes, dtype=np.int64)
        cell_of_row += classes
        if cell_of_row.max() < 4 * len(cell_of_row):
            counts = np.bincount(cell_of_row)
            cells = np.flatnonzero(counts)
            counts = counts[cells]
            totals = counts if weights is None else sums_by(cell_of_row, weights)[cells]
        else:
            cells, counts = np.unique(cell_of_row, return_counts=True)
            totals = (
                counts if weights is None else sums_by(cells.searchsorted(cell_of_row), weights)
            )
        return cls(cells // n_classes, cells % n_classes, counts, totals)


class Granules(Grouping):
    """The granules of a table, with the classes that they hold.

    `table` is the table with its numbers cut into ranges. `relation` tells granules apart: by
    equality, or by tolerance where a missing cell matches anything.
    """

    def __init__(self, table: Table, budget: Budget | None = None) -> None:
        budget = budget or Budget()
        super().__init__(discretize(table, budget=budget), budget)
        self.relation = indiscernibility(self.table)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_row)

    @cached_property
    def weights(self) -> Ints:
        """The weight of each granule, as `whole_weights` gives it; `sizes` if rows have none."""
        return self.sizes if self._row_weights is None else sums_by(self.of_row, self._row_weights)

    @cached_property
    def tally(self) -> Tally:
        """The classes in each granule. A table with no decision has one class."""
        classes = self._row_classes
        first = classes if len(self) == len(classes) else classes[self.firsts]
        if first is classes or np.array_equal(first[self.of_row], classes):
            return self.tally_by(first)
        return self.tally_rows(self.of_row)

    def tally_rows(self, blocks: Ints | Codes) -> Tally:
        """Return the classes in other blocks than the granules, given each row's block."""
        n_classes = self.n_classes if self.table.decision else 1
        return Tally.of(blocks, self._row_classes, n_classes, self._row_weights)

    def tally_by(self, labels: Ints) -> Tally:
        """Return the tally in which all objects of a granule have its label as their class."""
        return Tally(self._indices, labels, self.sizes, self.weights)

    @cached_property
    def own(self) -> ClassSets:
        """The classes of each granule's own objects."""
        singles: list[tuple[int, ...]] = [(each,) for each in range(self.n_classes)]
        labels, examples = self.label_alike(self.tally.classes[:, None])
        mixed = [tuple(example[:, 0].tolist()) for example in examples]
        return ClassSets(labels, singles + mixed)

    @cached_property
    def generalized(self) -> ClassSets:
        """The generalized decision ∂: the classes of all that a granule cannot be told from."""
        return self.relation.generalized(self, self.own)

    @property
    def consistent(self) -> Flags:
        """Whether each granule's ∂ is a single class."""
        return self.generalized.labels < self.n_classes

    @cached_property
    def known(self) -> Words:
        """For each granule, the top bit of each field that can tell it from another granule."""
        return self.relation.known(self)

    def label_alike(self, entries: Ints) -> tuple[Ints, list[Ints]]:
        """Label granules, given a row of `entries` for each cell of the tally.

        A granule of one class gets that class. The others get labels from k up, equal where their
        entries are equal. Also return the entries of each of those labels.
        """
        tally = self.tally
        if len(tally.granules) == len(self):
            return tally.classes, []
        starts = np.searchsorted(tally.granules, np.arange(len(self) + 1))
        labels = tally.classes[starts[:-1]]
        mixed = np.flatnonzero(np.diff(starts) > 1)
        octets, size = entries.tobytes(), entries[0].nbytes
        spans = zip(
            (starts[mixed] * size).tolist(), (starts[mixed + 1] * size).tolist(), strict=True
        )
        seen: dict[bytes, int] = {}
        labels[mixed] = [seen.setdefault(octets[low:high], len(seen)) for low, high in spans]
        labels[mixed] += self.n_classes
        return labels, [np.frombuffer(key, np.int64).reshape(-1, entries.shape[1]) for key in seen]

    @cached_property
    def _indices(self) -> Ints:
        return np.arange(len(self))

    @cached_property
    def _row_classes(self) -> Ints:
        if self.table.decision is None:
            return np.zeros(len(self.table), np.int64)
        return np.subtract(self.table.decision.codes, 1, dtype=np.int64)

    @cached_property
    def _row_weights(self) -> Ints | None:
        return None if self.table.weights is None else whole_weights(self.table)
