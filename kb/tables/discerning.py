"""Cuts that keep objects of different classes apart (Nguyen's greedy heuristic, 1997).

Each step takes the cut that separates most pairs still in conflict. Two departures keep the work
near linear: a step also cuts the other ranges of the same column where that gains at least half as
much, and a long table is solved on samples of its conflicts, each twice the last.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from kb.runtime.bits import Codes, Ints
from kb.runtime.budget import Budget
from kb.runtime.jit import Kernel
from kb.tables.cuts import Cuts
from kb.tables.packing import group
from kb.tables.table import MISSING, Column, Table

_WHAT = "cutting numbers into ranges"
_FIRST_SAMPLE = 20_000
# Counts of pairs stay within 64 bits.
_MAX_WEIGHT = 1_000
_PAIRS_A_CALL = 30_000_000


def discern(table: Table, cuts: Sequence[Cuts], budget: Budget) -> None:
    """Add to `cuts` until ranges separate all objects of different classes that values do."""
    cutting = {each.column.name for each in cuts}
    fixed = [column for column in table.conditions if column.name not in cutting]
    classes = table.require_decision().codes
    # A fixed shuffle, so that the first rows of a block are a fair sample of it.
    rows = np.random.RandomState(0).permutation(len(table)).astype(np.int64)
    blocks = _refined(np.zeros(len(table), np.int64), ((c.levels, c.n_levels) for c in fixed))[rows]
    size, weights = _FIRST_SAMPLE, np.ones(len(table), np.int64)
    if table.weights is not None:
        weights = np.ceil(np.minimum(table.weights, _MAX_WEIGHT)).astype(np.int64)
    while True:
        blocks = _refined(blocks, ((c.levels(c.column.codes[rows]), c.n_levels) for c in cuts))
        mixed = _mixed(blocks, classes[rows])
        rows, blocks = rows[mixed], blocks[mixed]
        budget.report("Cutting numbers", len(table) - len(rows), len(table))
        sample = np.argsort(blocks, kind="stable")[:size]
        codes = np.array([each.column.codes[rows[sample]] for each in cuts], np.int32)
        _separate(cuts, codes, blocks[sample], classes[rows[sample]], weights[rows[sample]], budget)
        if len(rows) <= size:
            break
        size *= 2
    if table.tolerant:
        _discern_tolerant(fixed, cuts, classes, budget)


def _refined(blocks: Ints, columns: Iterable[tuple[Codes, int]]) -> Ints:
    """Split blocks by the levels of some columns, each given with its number of levels."""
    span = int(blocks.max(initial=0)) + 1
    for levels, n_levels in columns:
        if span * n_levels >= 1 << 63:
            blocks, span = _numbered(blocks), len(blocks)
        blocks, span = blocks * n_levels + levels, span * n_levels
    return _numbered(blocks)


def _numbered(keys: Ints) -> Ints:
    return group(keys.view(np.uint64)[:, None])[0]


def _mixed(blocks: Ints, labels: Codes) -> Ints:
    """Return the indices of the rows whose block holds several labels."""
    some = np.zeros(blocks.max(initial=0) + 1, np.int32)
    some[blocks] = labels
    mixed = np.zeros(len(some), np.bool_)
    mixed[blocks[some[blocks] != labels]] = True
    return np.flatnonzero(mixed[blocks])


def _separate(
    cuts: Sequence[Cuts], codes: Codes, blocks: Ints, classes: Codes, weights: Ints, budget: Budget
) -> None:
    """Cut until no cut separates two classes in a block. `codes` has shape (n_cuts, n_rows)."""
    orders = np.argsort(codes, axis=1).astype(np.int32)
    blocks = _numbered(blocks)
    while len(blocks):
        budget.check(_WHAT)
        cells = _refined(blocks, [(classes, int(classes.max()) + 1)])
        gains = np.empty(len(blocks), np.int64)
        in_blocks, in_cells = (np.bincount(x, weights).astype(np.int64) for x in (blocks, cells))
        best = _sweep.sized(3 * codes.size)(
            codes, orders, blocks, cells, weights, in_blocks, in_cells, gains
        )
        if best < 0:
            return
        _cut_ranges(cuts[best], codes[best, orders[best]], gains)
        blocks = _refined(blocks, [(cuts[best].levels(codes[best]), cuts[best].n_levels)])
        kept = _mixed(blocks, classes)
        if len(kept) < len(blocks):
            indices = np.full(len(blocks), -1, np.int32)
            indices[kept] = np.arange(len(kept))
            orders = indices[orders]
            orders = orders[orders >= 0].reshape(len(codes), len(kept))
            codes, blocks, classes = codes.take(kept, axis=1), blocks[kept], classes[kept]
            weights = weights[kept]


def _cut_ranges(cuts: Cuts, ascending: Codes, gains: Ints) -> None:
    """Cut each range where it gains most, if that is at least half of the best gain."""
    good = np.flatnonzero(2 * gains >= gains.max())
    ranges = cuts.levels(ascending[good])
    order = np.lexsort((-gains[good], ranges))
    chosen = good[order[np.unique(ranges[order], return_index=True)[1]]]
    cuts.add(ascending[chosen], ascending[chosen + 1])


def _discern_tolerant(
    fixed: Sequence[Column], cuts: Sequence[Cuts], classes: Codes, budget: Budget
) -> None:
    """Separate the pairs that only a missing cell told apart. Takes O(n_rows²) time."""
    raw = np.stack([c.column.codes for c in cuts] + [c.levels for c in fixed], 1, dtype=np.int32)
    levels, classes = raw.copy(), np.require(classes, np.int32, ["C", "W"])
    gapped = np.flatnonzero((raw == MISSING).any(axis=1))
    step, stale = max(1, _PAIRS_A_CALL // len(raw)), True
    for start in range(0, len(gapped), step):
        budget.report("Cutting numbers", start, len(gapped))
        rows = gapped[start : start + step]
        rivals = np.zeros(len(rows), np.int64)
        while len(rows):
            budget.check(_WHAT)
            for index, each in enumerate(cuts if stale else ()):
                levels[:, index] = each.levels(each.column.codes)
            _advance.sized(2 * len(rows) * len(raw))(raw, levels, classes, rows, rivals)
            rows, rivals = rows[rivals < len(raw)], rivals[rivals < len(raw)]
            pairs = np.stack([raw[rows, : len(cuts)].T, raw[rivals, : len(cuts)].T], axis=1)
            pairs *= pairs.all(axis=1, keepdims=True)
            codes = np.ascontiguousarray(pairs).reshape(len(cuts), -1)
            sides = np.repeat(np.arange(2, dtype=np.int32), len(rows))
            blocks = np.tile(np.arange(len(rows)), 2)
            _separate(cuts, codes, blocks, sides, np.ones_like(blocks), budget)
            stale = len(rows) > 0


@Kernel
def _sweep(
    codes: Codes,
    orders: Codes,
    blocks: Ints,
    cells: Ints,
    weights: Ints,
    block_sizes: Ints,
    cell_sizes: Ints,
    gains: Ints,
) -> int:
    """Return the column with the best cut, or -1; `gains` gets what a cut after each row gains."""
    best, most = -1, 0
    trial = np.zeros_like(gains)
    for column in range(len(codes)):
        # How many more rows of each block, and of each of its classes, lie above than below.
        in_block, in_cell = block_sizes.copy(), cell_sizes.copy()
        gain = 0
        for index in range(len(blocks) - 1):
            row = orders[column, index]
            gain += weights[row] * (in_block[blocks[row]] - in_cell[cells[row]])
            in_block[blocks[row]] -= 2 * weights[row]
            in_cell[cells[row]] -= 2 * weights[row]
            apart = codes[column, row] != codes[column, orders[column, index + 1]]
            trial[index] = gain if apart else 0
            if trial[index] > most:
                best, most = column, trial[index]
        if best == column:
            for index in range(len(gains)):
                gains[index] = trial[index]
    return best


@Kernel
def _advance(raw: Codes, levels: Codes, classes: Codes, rows: Ints, rivals: Ints) -> None:
    """Move each row's rival on to the next of another class that only raw values tell from it."""
    for index in range(len(rows)):
        row, rival = rows[index], rivals[index]
        while rival < len(raw):
            differs = False
            for column in range(raw.shape[1] if classes[row] != classes[rival] else 0):
                if raw[row, column] != MISSING and raw[rival, column] != MISSING:
                    if levels[row, column] != levels[rival, column]:
                        differs = False
                        break
                    differs = differs or raw[row, column] != raw[rival, column]
            if differs:
                break
            rival += 1
        rivals[index] = rival
