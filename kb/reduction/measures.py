"""Measures of how well blocks determine the decision, and how one attribute changes them.

Every measure comes from a few sums over blocks, so a change needs only the blocks that change.
"""

from collections.abc import Iterator

import numpy as np

from kb.reduction.granules import Granules, Tally
from kb.runtime.bits import Codes, Floats, Ints, pack
from kb.tables.packing import group
from kb.tables.table import Column

Measures = dict[str, float]

# The sign of each measure's change as attributes are added.
DIRECTIONS = {
    "dependency": 1,
    "shannon": -1,
    "liang": -1,
    "granulation": -1,
    "certainty": 1,
    "metric": -1,
    "consistency": 1,
    "support": -1,
    "entropy": 1,
    "information": 1,
}
_DIGITS = 12


class Gauge:
    """The measures of all the conditions of some granules, and of sets one attribute away.

    A table with no decision has only `entropy`. Significance is signed so that it is never below 0.
    """

    def __init__(self, granules: Granules) -> None:
        self.granules = granules
        self.n_objects = len(granules.table)
        decision = granules.table.decision
        if decision is None:
            self._classes, self.n_classes = np.zeros(self.n_objects, np.int64), 1
            places = np.arange(len(granules))
            self._tally = Tally(places, np.zeros_like(places), granules.sizes)
        else:
            self._classes, self.n_classes = decision.codes.astype(np.int64) - 1, granules.n_classes
            self._tally = granules.tally
        self._of_none = self._sums(np.zeros_like(self._classes), self._classes)
        self._of_all = self._sums(self._tally.granules, self._tally.classes, self._tally.counts)

    @property
    def measures(self) -> Measures:
        return {name: _rounded(value) for name, value in self._measured(self._of_all).items()}

    def alone(self, column: Column) -> Measures:
        """Return the significance of a column when it is added to the empty set."""
        return self._gain(self._of_none, self._sums(column.levels, self._classes))

    def outer(self, column: Column) -> Measures:
        """Return the significance of a further column when it is added to the conditions."""
        blocks = self.granules.of_row * column.n_levels + column.levels
        return self._gain(self._of_all, self._sums(blocks, self._classes))

    def inner(self) -> list[Measures]:
        """Return the significance of each condition when it is removed."""
        granules, tally = self.granules, self._tally
        losses = np.zeros((granules.n_attributes, len(self._of_all)))
        everything = np.arange(granules.n_attributes), np.arange(len(granules))
        for place, members, blocks in self._merges(*everything):
            granules.budget.report("Measuring attributes", place, granules.n_attributes)
            block_of = np.full(len(granules), -1)
            block_of[members] = blocks
            cells = np.flatnonzero(block_of[tally.granules] >= 0)
            apart, objects = tally.granules[cells], (tally.classes[cells], tally.counts[cells])
            losses[place] = self._sums(block_of[apart], *objects) - self._sums(apart, *objects)
        return [self._gain(self._of_all + loss, self._of_all) for loss in losses]

    def _merges(self, places: Ints, members: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """For each of these attributes, yield the granules that merge without it, and their blocks.

        A granule that stands alone without a whole group of attributes stands alone without any
        one of them, so splitting groups soon leaves few granules.
        """
        self.granules.budget.check("measuring attributes")
        packed = self.granules.packed
        kept = np.ones(self.granules.n_attributes, np.bool_)
        kept[places] = False
        blocks, firsts = group(packed.rows[members] & packed.spread(pack(kept)))
        if len(firsts) == len(members):
            return
        merged = np.bincount(blocks)[blocks] > 1
        if len(places) == 1:
            yield int(places[0]), members[merged], blocks[merged]
            return
        for part in np.array_split(places, min(4, len(places))):
            yield from self._merges(part, members[merged])

    def _sums(self, blocks: Ints | Codes, classes: Ints, counts: Ints | None = None) -> Floats:
        """Add up, over blocks, what the measures are made of. Blocks may have any numbers."""
        cells = blocks.astype(np.int64) * self.n_classes + classes
        if cells.max() < 4 * len(cells):
            totals = np.bincount(cells, counts)
            cells = np.flatnonzero(totals)
            in_cell = totals[cells].astype(np.float64)
        else:
            cells, places = np.unique(cells, return_inverse=True)
            in_cell = np.bincount(places, counts).astype(np.float64)
        starts = np.flatnonzero(np.diff(cells // self.n_classes, prepend=-1))
        sizes, squares = np.add.reduceat(in_cell, starts), np.add.reduceat(in_cell**2, starts)
        terms = (
            sizes[squares == sizes**2],
            sizes * np.log2(sizes),
            in_cell * np.log2(in_cell),
            sizes**2,
            squares,
            squares / sizes,
        )
        return np.array([term.sum() for term in terms])

    def _measured(self, sums: Floats) -> Measures:
        pure, block_logs, cell_logs, block_squares, cell_squares, shares = sums.tolist()
        n, k = self.n_objects, self.n_classes
        entropy = float(self._of_none[1] - block_logs) / n
        if self.granules.table.decision is None:
            return {"entropy": entropy}
        shannon, certainty = (block_logs - cell_logs) / n, shares / n
        return {
            "dependency": pure / n,
            "shannon": shannon,
            "liang": (block_squares - cell_squares) / n**2,
            "granulation": (block_squares - cell_squares) / n**2,
            "certainty": certainty,
            "metric": 1 - certainty,
            "consistency": (k * certainty - 1) / (k - 1) if k > 1 else 1.0,
            "support": cell_squares / n**2,
            "entropy": entropy,
            "information": float(self._of_none[1] - self._of_none[2]) / n - shannon,
        }

    def _gain(self, fewer: Floats, more: Floats) -> Measures:
        before, after = self._measured(fewer), self._measured(more)
        return {name: _rounded(DIRECTIONS[name] * (after[name] - before[name])) for name in after}


def _rounded(value: float) -> float:
    """Drop the noise of summing floats, which can leave an exact 0 just below it."""
    return max(0.0, round(value, _DIGITS))
