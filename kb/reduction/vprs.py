"""Ziarko's criterion: keep the number of objects in β-lower approximations.

A set can hold while a superset fails, so there are no clauses. Sets are tried size by size, and a
set is tried only when none of its subsets holds.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kb.errors import LimitError
from kb.reduction.clauses import Discernibility
from kb.reduction.heuristics import Step
from kb.reduction.implicants import Bounds
from kb.reduction.precision import least_counts
from kb.runtime.bits import Codes, Flags, Ints, Words, pack, unpack
from kb.runtime.jit import Kernel
from kb.tables.packing import first_alike, hash_slots

# Sets of one size, as rows of ascending places. Big-endian, so that rows sort as their bytes do.
Members = NDArray[np.uint32]
_PLACE = np.dtype(">u4")
_MAX_PLACES_KEPT = 100_000_000
_STEPS_A_BATCH = 30_000_000


class Levelwise:
    """The `vprs` reducts within `bounds` and among the attributes `within`, shortest first.

    `complete` is true after the last batch, unless time or memory ran out.
    """

    engine = "levelwise"

    def __init__(
        self, function: Discernibility, bounds: Bounds | None = None, within: Flags | None = None
    ) -> None:
        granules, tally = function.granules, function.granules.tally
        self.function = function
        self.bounds = bounds or Bounds(pack(np.zeros(function.n_attributes, np.bool_)))
        self.complete = False
        self._places = np.arange(function.n_attributes) if within is None else within.nonzero()[0]
        least = least_counts(function.precision, np.arange(len(granules.table) + 1))
        cells = (tally.granules, tally.classes, tally.counts)
        self._count = partial(_count, granules.packed.rows, cells, least)
        self._wanted = granules.sizes[function.labels.of_granule < granules.n_classes].sum()
        self._steps_a_set = 8 * granules.packed.rows.size + 4 * function.n_attributes + 500

    def __iter__(self) -> Iterator[Words]:
        batches: Iterator[Members] = iter([np.zeros((1, 0), _PLACE)])
        size, n_found = 0, 0
        while self._allows(size):
            failed, n_kept = [np.zeros((0, size), _PLACE)], 0
            for members in batches:
                if not self._allows(size):
                    break
                if size and (self.function.budget.expired or n_kept > _MAX_PLACES_KEPT):
                    return
                self.function.budget.report(f"Trying sets of {size}", n_kept // max(size, 1))
                sets = self._packed(members)
                cheap = self.bounds.cost(sets) <= self.bounds.max_cost
                members, sets = members[cheap], sets[cheap]
                held = self._holds(sets)
                failed.append(members[~held])
                n_kept, n_found = n_kept + failed[-1].size, n_found + int(held.sum())
                yield self.bounds.select(sets[held])
            level = np.concatenate(failed, dtype=_PLACE)
            if not len(level):
                break
            batches, size = self._extended(level, sift=n_found > 0), size + 1
        self.complete = True

    def _allows(self, size: int) -> bool:
        return self.bounds.max_size is None or size <= self.bounds.max_size

    def _extended(self, level: Members, *, sift: bool) -> Iterator[Members]:
        """Yield, in order, the sets one larger whose subsets are all in `level`."""
        lasts = level[:, -1].astype(np.int64) if level.shape[1] else np.array([-1])
        n_later = len(self._places) - 1 - lasts
        ends = np.cumsum(n_later)
        step = max(2, _STEPS_A_BATCH // self._steps_a_set)
        for start in range(0, int(ends[-1]), step):
            numbers = np.arange(start, min(start + step, ends[-1]))
            parents = np.searchsorted(ends, numbers, side="right")
            added = len(self._places) - (ends[parents] - numbers)
            members = np.column_stack([level[parents], added]).astype(_PLACE)
            for left_out in range(level.shape[1] if sift else 0):
                subsets, known = _keys(np.delete(members, left_out, axis=1)), _keys(level)
                at = np.searchsorted(known, subsets).clip(max=len(known) - 1)
                members = members[known[at] == subsets]
            yield members

    def _packed(self, members: Members) -> Words:
        flags = np.zeros((len(members), self.function.n_attributes), np.bool_)
        np.put_along_axis(flags, self._places[members], True, axis=1)
        return pack(flags)

    def _holds(self, sets: Words) -> Flags:
        budget, masks = self.function.budget, self.function.granules.packed.spread(sets)
        parts = np.array_split(masks, budget.jobs)
        counts = budget.map(self._count, parts, steps=len(sets) * self._steps_a_set)
        held: Flags = np.concatenate(counts) == self._wanted
        return held


def vprs_core(function: Discernibility) -> Flags:
    """Flag the attributes that are in every `vprs` reduct, or raise LimitError.

    A set that keeps each β-lower approximation keeps their size, so only the core of
    `vprs-lower` is in question, and the search ends once none of that is left.
    """
    core, search = pack(function.core()), Levelwise(function)
    for sets in search if core.any() else ():
        core &= np.bitwise_and.reduce(sets)
        if not core.any():
            break
    if core.any():
        _require_complete(search, "the search for the core of 'vprs'")
    return unpack(core, function.n_attributes)


def smallest_subset(function: Discernibility, chosen: Flags) -> tuple[Flags, list[Step]]:
    """Turn a reduct of `vprs-lower` into one of `vprs`: the first smallest subset that holds."""
    search = Levelwise(function, within=chosen)
    found = next((sets[0] for sets in search if len(sets)), None)
    if found is None:
        _require_complete(search, "the search for one reduct of 'vprs'")
    kept = chosen if found is None else unpack(found, function.n_attributes)
    return kept, [Step("shrink", int(place)) for place in np.flatnonzero(chosen & ~kept)]


def _require_complete(search: Levelwise, what: str) -> None:
    if not search.complete:
        raise LimitError(
            f"{what} was cut short: it must try every subset; "
            "allow more --seconds, or use the much faster --criterion vprs-lower"
        )


def _keys(members: Members) -> NDArray[np.void]:
    rows = np.ascontiguousarray(members, _PLACE)
    return rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()


def _count(rows: Words, cells: tuple[Ints, Ints, Ints], least: Ints, masks: Words) -> Ints:
    count = _count_in_lower.sized(8 * len(masks) * rows.size)
    return count(rows, *cells, least, np.ascontiguousarray(masks), hash_slots(len(rows)))


@Kernel
def _count_in_lower(
    rows: Words,
    granules: Ints,
    classes: Ints,
    counts: Ints,
    least: Ints,
    masks: Words,
    slots: Codes,
) -> Ints:
    totals, blocks = np.zeros(len(masks), np.int64), np.empty(len(rows), np.int64)
    leaders, leads = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    sizes, votes = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    for place in range(len(masks)):
        mask = masks[place]
        slots[:] = -1
        for row in range(len(rows)):
            blocks[row] = first_alike(rows, mask, row, slots)
            leads[row], sizes[row], votes[row] = 0, 0, 0
        # Only a class with over half of a block can count, and a majority vote finds that one.
        for cell in range(len(granules)):
            block = blocks[granules[cell]]
            sizes[block] += counts[cell]
            leads[block] += counts[cell] if leaders[block] == classes[cell] else -counts[cell]
            if leads[block] < 0:
                leaders[block], leads[block] = classes[cell], -leads[block]
        for cell in range(len(granules)):
            block = blocks[granules[cell]]
            if leaders[block] == classes[cell]:
                votes[block] += counts[cell]
        for block in range(len(rows)):
            if votes[block] >= least[sizes[block]]:
                totals[place] += sizes[block]
    return totals
