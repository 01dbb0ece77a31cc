"""Granules: the groups of objects that all conditions together cannot tell apart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kb.reduction.decimals import sums_by, whole_weights
from kb.reduction.grouping import ClassSets, Grouping
from kb.reduction.relations import indiscernibility
from kb.runtime.bits import Flags, Ints, Words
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
        if self.table.weights is None:
            return self.sizes
        return sums_by(self.of_row, whole_weights(self.table))

    @cached_property
    def tally(self) -> Tally:
        classes = self.table.require_decision().codes.astype(np.int64) - 1
        first = classes if len(self) == len(classes) else classes[self.firsts]
        if first is classes or np.array_equal(first[self.of_row], classes):
            return Tally(np.arange(len(self)), first, self.sizes, self.weights)
        cell_of_row = self.of_row * self.n_classes + classes
        cells, counts = np.unique(cell_of_row, return_counts=True)
        weights = counts
        if self.table.weights is not None:
            weights = sums_by(np.searchsorted(cells, cell_of_row), whole_weights(self.table))
        return Tally(cells // self.n_classes, cells % self.n_classes, counts, weights)

    def tally_by(self, labels: Ints) -> Tally:
        """Return the tally in which all objects of a granule have its label as their class."""
        return Tally(np.arange(len(self)), labels, self.sizes, self.weights)

    @cached_property
    def own(self) -> ClassSets:
        """The classes of each granule's own objects."""
        labels, examples = self.label_alike(self.tally.classes[:, None])
        mixed = [tuple(example[:, 0].tolist()) for example in examples]
        return ClassSets(labels, [(each,) for each in range(self.n_classes)] + mixed)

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
