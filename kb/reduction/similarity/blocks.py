"""Tolerance where it is equality: a partition, refined in time linear in the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from kb.reduction.similarity.tolerance_classes import ToleranceClasses
from kb.reduction.similarity.totals import Shares
from kb.runtime.bits import Codes, Flags, Ints
from kb.runtime.jit import Kernel
from kb.tables.packing import Packed, group
from kb.tables.table import Table


class _Cells:
    """The groups of objects that are equal in conditions and class, ordered by class."""

    def __init__(self, table: Table, classes: Codes) -> None:
        self.packed = Packed.of(table.conditions, len(table))
        of_row, firsts = group(np.column_stack([self.packed.rows, classes.astype(np.uint64)]))
        order = np.argsort(classes[firsts], kind="stable")
        self.of_row, firsts = np.argsort(order)[of_row], firsts[order]
        self.counts, self.classes = np.bincount(self.of_row), classes[firsts].astype(np.int64)
        self.levels = [column.levels[firsts] for column in table.conditions]


@dataclass(frozen=True, eq=False)
class Blocks(ToleranceClasses):
    """A partition. A block of one class stays so, and only the `mixed` cells are followed.

    `labels` are their blocks. `shares` has an entry for each block, and a last one for all the
    objects that were dropped on the way.
    """

    cells: _Cells
    attributes: tuple[int, ...]
    mixed: Ints
    labels: Ints
    shares: Shares

    @classmethod
    def of(cls, table: Table, classes: Codes) -> Self:
        """Return the relation of no attributes."""
        cells = _Cells(table, classes)
        every = np.arange(len(cells.counts))
        return cls._tallied(cells, (), every, np.zeros_like(every), 1)

    @classmethod
    def _tallied(
        cls, cells: _Cells, attributes: tuple[int, ...], live: Ints, labels: Ints, n_blocks: int
    ) -> Self:
        tops, sizes = np.zeros((2, n_blocks + 1), np.int64)
        mixed = np.empty_like(live)
        n_mixed = _tally.sized(4 * len(live))(
            cells.classes, cells.counts, live, labels, tops, sizes, mixed
        )
        weights = sizes.copy()
        weights[-1], tops[-1], sizes[-1] = len(cells.of_row) - sizes.sum(), 1, 1
        shares = Shares(tops, sizes, weights)
        return cls(cells, attributes, mixed[:n_mixed], labels[:n_mixed], shares)

    def refine(self, attribute: int) -> Self:
        keys = self.labels << 32 | self.cells.levels[attribute][self.mixed]
        labels, firsts = group(keys.view(np.uint64)[:, None])
        attributes = (*self.attributes, attribute)
        return self._tallied(self.cells, attributes, self.mixed, labels, len(firsts))

    @property
    def steps(self) -> int:
        return 8 * len(self.mixed)

    def splits(self, coarser: Self) -> bool:
        n_mixed = np.count_nonzero(coarser.shares.tops < coarser.shares.sizes)
        return bool(len(self.shares.sizes) - 1 > n_mixed)

    def ceiling(self, finer: Self) -> Shares:
        # A falling, concave price of the largest share never sums to less when blocks merge.
        return finer.shares

    def n_distinct(self) -> int:
        return int(self._of_row().max()) + 1

    def each_share(self) -> tuple[Ints, Ints]:
        blocks = np.full(len(self.cells.counts), -1)
        blocks[self.mixed] = self.labels
        blocks = blocks[self.cells.of_row]
        return self.shares.tops[blocks], self.shares.sizes[blocks]

    def count(self, objects: Flags) -> Ints:
        blocks = self._of_row()
        return np.bincount(blocks[objects], minlength=len(blocks))[blocks]

    def classes(self) -> Iterator[Ints]:
        blocks = self._of_row()
        rows = np.split(np.argsort(blocks, kind="stable"), np.cumsum(np.bincount(blocks)))
        return map(rows.__getitem__, blocks.tolist())

    def _of_row(self) -> Ints:
        flags = np.isin(np.arange(len(self.cells.levels)), self.attributes)
        return self.cells.packed.blocks(flags)[0]


@Kernel
def _tally(
    classes: Ints, counts: Ints, live: Ints, labels: Ints, tops: Ints, sizes: Ints, mixed: Ints
) -> int:
    """Fill `tops` and `sizes`; keep the cells of mixed blocks, and their labels, and count them."""
    latest, run = np.full(len(tops), -1), np.zeros(len(tops), np.int64)
    for index in range(len(live)):
        cell, block = live[index], labels[index]
        run[block] = counts[cell] + run[block] * (latest[block] == classes[cell])
        latest[block] = classes[cell]
        tops[block] = max(tops[block], run[block])
        sizes[block] += counts[cell]
    n_mixed = 0
    for index in range(len(live)):
        block = labels[index]
        mixed[n_mixed], labels[n_mixed] = live[index], block
        n_mixed += int(tops[block] < sizes[block])
    return n_mixed
