"""Measures of how well blocks determine the decision, and how one attribute changes them.

Every measure comes from a few sums over blocks, so a change needs only the blocks that change.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kb.reduction.granules import Granules, Tally
from kb.reduction.relations import indiscernibility
from kb.reduction.relations.tolerant import steps_to_relate
from kb.runtime.bits import Floats, Ints, pack
from kb.runtime.options import option_text
from kb.tables.packing import group
from kb.tables.table import Column, Table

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
# Where blocks overlap, each attribute's significance costs a comparison of all pairs.
_MAX_OVERLAP_STEPS = 3_000_000_000
_STEPS_A_COLUMN = 20_000


def choose_meter(granules: Granules, table: Table) -> "BlockMeter | OverlapMeter":
    """Return what measures the granules of some of a table's conditions."""
    if indiscernibility(table).overlapping:
        return OverlapMeter(granules, table)
    return BlockMeter(granules)


class BlockMeter:
    """The measures of all the conditions of some granules, and of sets one attribute away.

    A table with no decision has only `entropy`. Significance is signed so that it is never below 0.
    """

    notes: tuple[str, ...] = ()

    def __init__(self, granules: Granules) -> None:
        self.granules, self._total = granules, float(granules.weights.sum())
        self.n_classes = granules.n_classes if granules.table.decision else 1
        self._of_none = _sums(granules.tally_rows(np.zeros(len(granules.table), np.int64)))
        self._of_all = _sums(granules.tally)

    @property
    def measures(self) -> Measures:
        return {name: _rounded(value) for name, value in self._measured(self._of_all).items()}

    def alone(self, column: Column, by_level: Tally) -> Measures:
        """Return the significance of a column, given its tally, when it joins the empty set."""
        return self._gain(self._of_none, _sums(by_level))

    def outer(self, column: Column) -> Measures:
        """Return the significance of a further column when it is added to the conditions."""
        blocks = self.granules.of_row * column.n_levels + column.levels
        return self._gain(self._of_all, _sums(self.granules.tally_rows(blocks)))

    def inner(self) -> list[Measures]:
        """Return the significance of each condition when it is removed."""
        granules, tally = self.granules, self.granules.tally
        losses = np.zeros((granules.n_attributes, len(self._of_all)))
        everything = np.arange(granules.n_attributes), np.arange(len(granules))
        for index, members, blocks in self._merges(*everything):
            granules.budget.report("Measuring attributes", index, granules.n_attributes)
            block_of = np.full(len(granules), -1)
            block_of[members] = blocks
            cells = np.flatnonzero(block_of[tally.granules] >= 0)
            apart, objects = (
                tally.granules[cells],
                (tally.classes[cells], self.n_classes, tally.weights[cells]),
            )
            losses[index] = _sums(Tally.of(block_of[apart], *objects)) - _sums(
                Tally.of(apart, *objects)
            )
        return [self._gain(self._of_all + loss, self._of_all) for loss in losses]

    def _merges(self, indices: Ints, members: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """For each of these attributes, yield the granules that merge without it, and their blocks.

        A granule that stands alone without a whole group of attributes stands alone without any
        one of them, so splitting groups soon leaves few granules.
        """
        packed = self.granules.packed
        rows = packed.rows[members]
        for part in np.array_split(indices, max(1, min(4, len(indices)))):
            self.granules.budget.check("measuring attributes")
            kept = np.ones(self.granules.n_attributes, np.bool_)
            kept[part] = False
            blocks, firsts = group(rows & packed.spread(pack(kept)))
            if len(firsts) == len(members):
                continue
            merged = np.bincount(blocks)[blocks] > 1
            if len(part) == 1:
                yield int(part[0]), members[merged], blocks[merged]
            else:
                yield from self._merges(part, members[merged])

    def _measured(self, sums: Floats) -> Measures:
        pure, block_logs, cell_logs, block_squares, cell_squares, shares = sums.tolist()
        n, k = self._total, self.n_classes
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


class OverlapMeter:
    """Stands in for `BlockMeter` where blocks overlap, and only dependency is defined."""

    def __init__(self, granules: Granules, table: Table) -> None:
        self.table, self.budget, self.names = table, granules.budget, granules.table.names
        self.measures = {"dependency": _dependency(granules)} if table.decision else {}
        n_columns = len(table.conditions)
        steps = n_columns * (steps_to_relate(granules) + _STEPS_A_COLUMN * n_columns)
        self.affordable = bool(self.measures) and steps <= _MAX_OVERLAP_STEPS
        self.notes: tuple[str, ...] = (
            f"with {option_text('missing', 'any')} blocks overlap, "
            "so dependency is the only measure"
            + ("" if self.affordable else "; significance is left out"),
        )

    def alone(self, column: Column, by_level: Tally) -> Measures | None:
        return self._gain([], [column.name])

    def outer(self, column: Column) -> Measures | None:
        return self._gain(self.names, [*self.names, column.name])

    def inner(self) -> list[Measures | None]:
        names = self.names
        return [self._gain(names[:at] + names[at + 1 :], names) for at in range(len(names))]

    def _gain(self, fewer: Sequence[str], more: Sequence[str]) -> Measures | None:
        if not self.affordable:
            return None
        before, after = (
            self.measures["dependency"]
            if names == self.names
            else _dependency(Granules(self.table.select(names), self.budget))
            for names in (fewer, more)
        )
        return {"dependency": after - before}


def _sums(tally: Tally) -> Floats:
    """Add up, over the blocks of a tally, what the measures are made of."""
    in_cell = tally.weights.astype(np.float64)
    starts = np.flatnonzero(np.diff(tally.granules, prepend=-1))
    sizes, squares = np.add.reduceat(in_cell, starts), np.add.reduceat(in_cell**2, starts)
    terms = (
        sizes[np.diff(starts, append=len(in_cell)) == 1],
        sizes * np.log2(sizes),
        in_cell * np.log2(in_cell),
        sizes**2,
        squares,
        squares / sizes,
    )
    return np.array([term.sum() for term in terms])


def _dependency(granules: Granules) -> float:
    return int(granules.weights[granules.consistent].sum()) / int(granules.weights.sum())


def _rounded(value: float) -> float:
    """Drop the noise of summing floats, which can leave an exact 0 just below it."""
    return max(0.0, round(value, _DIGITS))
