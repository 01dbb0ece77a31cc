"""Granules: the groups of objects that all conditions together cannot tell apart."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from kb.runtime.bits import ZERO, Flags, Ints, Words, pack, unpack
from kb.runtime.budget import Budget
from kb.runtime.jit import Kernel
from kb.tables.discretize import discretize
from kb.tables.packing import Packed, group
from kb.tables.table import MISSING, Table

_STEPS_A_TASK = 30_000_000


@dataclass(frozen=True)
class Tally:
    """How many objects of each class each granule holds, by granule and then class; no zeros."""

    granules: Ints
    classes: Ints
    counts: Ints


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


class Granules:
    """The granules of a table, numbered in order of their first object.

    `table` is the table with its numbers cut into ranges. `of_row` gives each row's granule,
    `firsts` each granule's first row, and `packed` its values.
    """

    def __init__(self, table: Table, budget: Budget | None = None) -> None:
        self.budget = budget or Budget()
        self.table = discretize(table, budget=self.budget)
        packed = Packed.of(self.table.conditions, len(table))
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

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_row)

    @cached_property
    def tally(self) -> Tally:
        classes = self.table.require_decision().codes.astype(np.int64) - 1
        first = classes if len(self) == len(classes) else classes[self.firsts]
        if first is classes or np.array_equal(first[self.of_row], classes):
            return Tally(np.arange(len(self)), first, self.sizes)
        cells, counts = np.unique(self.of_row * self.n_classes + classes, return_counts=True)
        return Tally(cells // self.n_classes, cells % self.n_classes, counts)

    @cached_property
    def own(self) -> ClassSets:
        """The classes of each granule's own objects."""
        labels, examples = self.label_alike(self.tally.classes[:, None])
        mixed = [tuple(example[:, 0].tolist()) for example in examples]
        return ClassSets(labels, [(each,) for each in range(self.n_classes)] + mixed)

    @cached_property
    def generalized(self) -> ClassSets:
        """The generalized decision ∂: the classes of all that a granule cannot be told from."""
        return self._tolerant_classes() if self.table.tolerant else self.own

    @property
    def consistent(self) -> Flags:
        """Whether each granule's ∂ is a single class."""
        return self.generalized.labels < self.n_classes

    @cached_property
    def known(self) -> Words:
        """For each granule, the top bit of each field that can tell it from another granule."""
        flags = np.ones((len(self), self.n_attributes), np.bool_)
        if self.table.tolerant:
            for place, column in enumerate(self.table.conditions):
                flags[:, place] = column.codes[self.firsts] != MISSING
        return self.packed.spread(pack(flags), self.packed.tops)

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

    def block_totals(self, amounts: Ints) -> Ints:
        """Add up `amounts`, a row for each granule, over all that a granule cannot be told from."""
        if not self.table.tolerant:
            return amounts
        return self._reach(amounts.astype(np.uint64), adding=True).astype(np.int64)

    @property
    def n_tolerant_steps(self) -> int:
        """About how many steps it takes to find the granules that each cannot be told from."""
        return 2 * len(self._gapped) * self.packed.rows.size

    @cached_property
    def _gapped(self) -> Ints:
        everything = pack(np.ones(self.n_attributes, np.bool_))
        whole = self.packed.spread(everything, self.packed.tops)
        return np.flatnonzero((self.known != whole).any(axis=1))

    def _tolerant_classes(self) -> ClassSets:
        """Compute ∂ under Kryszkiewicz's tolerance relation."""
        own = pack(self.own.flags(self.n_classes))[self.own.labels]
        single = pack(np.eye(self.n_classes, dtype=np.bool_))
        reached = np.concatenate([single, self._reach(own, adding=False)])
        labels, firsts = group(reached)
        sets = [tuple(np.flatnonzero(s).tolist()) for s in unpack(reached[firsts], self.n_classes)]
        return ClassSets(labels[self.n_classes :], sets)

    def _reach(self, own: Words, *, adding: bool) -> Words:
        """Unite or add the rows of `own` over each tolerance class.

        Two granules with no missing value differ, so this takes O(n_granules * n_with_gaps) time.
        """
        fields = np.ascontiguousarray(self.packed.spread(self.packed.gather(self.known)))
        rows, own = np.ascontiguousarray(self.packed.rows), np.ascontiguousarray(own)
        has_gap = np.zeros(len(self), np.bool_)
        has_gap[self._gapped] = True
        steps = np.cumsum(np.where(has_gap, len(self), len(self._gapped))) * self.packed.width
        ends = np.flatnonzero(np.diff(steps // _STEPS_A_TASK)) + 1
        spans = list(pairwise([0, *ends.tolist(), len(self)]))
        reach = partial(_reached, rows, fields, own, has_gap, adding)
        parts: list[Words] = []
        for done in range(0, len(spans), self.budget.jobs):
            if done:
                self.budget.check("comparing objects with missing values")
            self.budget.report("Comparing objects", spans[done][0], len(self))
            parts += self.budget.map(reach, spans[done : done + self.budget.jobs], steps=steps[-1])
        return np.concatenate(parts)


def _reached(
    rows: Words, fields: Words, own: Words, has_gap: Flags, adding: bool, span: tuple[int, int]
) -> Words:
    low, high = span
    reached = own[low:high].copy()
    _reach.sized((high - low) * rows.size)(rows, fields, own, has_gap, adding, low, reached)
    return reached


@Kernel
def _reach(
    rows: Words, fields: Words, own: Words, has_gap: Flags, adding: bool, low: int, reached: Words
) -> None:
    everyone, gapped = np.arange(len(rows)), np.flatnonzero(has_gap)
    for place in range(len(reached)):
        one = low + place
        for other in everyone if has_gap[one] else gapped:
            differs = ZERO
            for word in range(rows.shape[1]):
                known = fields[one, word] & fields[other, word]
                differs |= (rows[one, word] ^ rows[other, word]) & known
            if differs == ZERO and other != one:
                for word in range(own.shape[1]):
                    if adding:
                        reached[place, word] += own[other, word]
                    else:
                        reached[place, word] |= own[other, word]
