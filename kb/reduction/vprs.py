"""Ziarko's criterion: keep the number of objects in β-lower approximations.

A set can hold while a superset fails, so there are no clauses. Sets are tried size by size, and a
set is tried only when none of its subsets holds.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kb.errors import LimitError, OptionError
from kb.reduction.functions.base import Discernibility
from kb.reduction.functions.labelled import LabelledGranules
from kb.reduction.heuristics import GreedyStep
from kb.reduction.implicants import Bounds
from kb.reduction.reduct_list import Reducts
from kb.reduction.searching import Search
from kb.reduction.solving import ClauseSolver, Request
from kb.reduction.steps import granule_section, outcome
from kb.reduction.working import Section
from kb.runtime.bits import Codes, Flags, Ints, Words, as_keys, pack, unpack
from kb.runtime.jit import Kernel
from kb.runtime.options import option_text
from kb.runtime.text import counted
from kb.tables.packing import first_alike, hash_slots

# Sets of one size, as rows of ascending indices. Big-endian, so that rows sort as their bytes do.
Members = NDArray[np.uint32]
Share = tuple[float, float, float]
_INDEX = np.dtype(">u4")
_MAX_INDICES_KEPT = 100_000_000
_STEPS_A_BATCH = 30_000_000


class Levelwise:
    """The `vprs` reducts within `bounds` and among the attributes `within`, shortest first.

    `complete` is true after the last batch, unless time or memory ran out.
    """

    engine = "levelwise"

    def __init__(
        self,
        function: LabelledGranules,
        precision: Fraction,
        bounds: Bounds | None = None,
        within: Flags | None = None,
    ) -> None:
        granules, tally = function.granules, function.granules.tally
        self.function: Discernibility = function
        self._fields = granules.packed
        self.bounds = bounds or Bounds(pack(np.zeros(function.n_attributes, np.bool_)))
        self.complete = False
        self._indices = np.arange(function.n_attributes) if within is None else within.nonzero()[0]
        share = _bracket(precision, int(granules.weights.sum()))
        cells = (tally.granules, tally.classes, tally.weights)
        self._count = partial(_count, granules.packed.rows, cells, share)
        self._wanted = granules.weights[function.labels.of_granule < granules.n_classes].sum()
        self._steps_a_set = 8 * granules.packed.rows.size + 4 * function.n_attributes + 500

    def __iter__(self) -> Iterator[Words]:
        batches: Iterator[Members] = iter([np.zeros((1, 0), _INDEX)])
        size, n_found = 0, 0
        while self._allows(size):
            failed, n_kept = [np.zeros((0, size), _INDEX)], 0
            for members in batches:
                if not self._allows(size):
                    break
                if size and (self.function.budget.expired or n_kept > _MAX_INDICES_KEPT):
                    return
                self.function.budget.report(f"Trying sets of {size}", n_kept // max(size, 1))
                sets = self._packed(members)
                cheap = self.bounds.cost(sets) <= self.bounds.max_cost
                members, sets = members[cheap], sets[cheap]
                held = self._holds(sets)
                failed.append(members[~held])
                n_kept, n_found = n_kept + failed[-1].size, n_found + int(held.sum())
                yield self.bounds.select(sets[held])
            level = np.concatenate(failed, dtype=_INDEX)
            if not len(level):
                break
            batches, size = self._extended(level, sift=n_found > 0), size + 1
        self.complete = True

    def first_guess(self) -> Words:
        return self.function.clauses[:0]

    def _allows(self, size: int) -> bool:
        return self.bounds.max_size is None or size <= self.bounds.max_size

    def _extended(self, level: Members, *, sift: bool) -> Iterator[Members]:
        """Yield, in order, the sets one larger whose subsets are all in `level`."""
        lasts = level[:, -1].astype(np.int64) if level.shape[1] else np.array([-1])
        n_later = len(self._indices) - 1 - lasts
        ends = np.cumsum(n_later)
        step = max(2, _STEPS_A_BATCH // self._steps_a_set)
        for start in range(0, int(ends[-1]), step):
            numbers = np.arange(start, min(start + step, ends[-1]))
            parents = np.searchsorted(ends, numbers, side="right")
            added = len(self._indices) - (ends[parents] - numbers)
            members = np.column_stack([level[parents], added]).astype(_INDEX)
            for left_out in range(level.shape[1] if sift else 0):
                subsets, known = as_keys(np.delete(members, left_out, axis=1)), as_keys(level)
                at = np.searchsorted(known, subsets).clip(max=len(known) - 1)
                members = members[known[at] == subsets]
            yield members

    def _packed(self, members: Members) -> Words:
        flags = np.zeros((len(members), self.function.n_attributes), np.bool_)
        np.put_along_axis(flags, self._indices[members], True, axis=1)
        return pack(flags)

    def _holds(self, sets: Words) -> Flags:
        budget, masks = self.function.budget, self._fields.spread(sets)
        steps = len(sets) * self._steps_a_set
        counts = budget.map(self._count, np.array_split(masks, budget.n_parts(steps)), steps=steps)
        held: Flags = np.concatenate(counts) == self._wanted
        return held


class LevelwiseSolver(ClauseSolver):
    """Solves `vprs`, given the function of `vprs-lower`, which asks more."""

    function: LabelledGranules

    def __init__(self, function: LabelledGranules, empty: Reducts, precision: Fraction) -> None:
        super().__init__(function, empty, lambda: [granule_section(function.granules)])
        self._precision = precision

    def clauses_for(self, what: str) -> Discernibility:
        raise OptionError(f"criterion 'vprs' has no clauses, and so no {what}; use vprs-lower")

    def core_flags(self) -> Flags:
        """Only the core of `vprs-lower` is in question, so the search ends when none is left."""
        core, search = pack(self.function.core()), Levelwise(self.function, self._precision)
        for sets in search if core.any() else ():
            core &= np.bitwise_and.reduce(sets)
            if not core.any():
                break
        if core.any():
            _require_complete(search, "the search for the core of 'vprs'")
        return unpack(core, self.function.n_attributes)

    def greedy(self, strategy: str) -> tuple[Flags, list[GreedyStep]]:
        """Shrink a reduct of `vprs-lower` to its first smallest subset that holds."""
        chosen, steps = super().greedy(strategy)
        search = Levelwise(self.function, self._precision, within=chosen)
        found = next((sets[0] for sets in search if len(sets)), None)
        if found is None:
            _require_complete(search, "the search for one reduct of 'vprs'")
        kept = chosen if found is None else unpack(found, len(chosen))
        return kept, steps + [GreedyStep("shrink", int(i)) for i in np.flatnonzero(chosen & ~kept)]

    def search(self, request: Request, bounds: Bounds) -> Search:
        if request.engine != "auto":
            self.clauses_for("engine to choose")
        return Levelwise(self.function, self._precision, bounds)

    def search_sections(self, found: Reducts) -> list[Section]:
        granules = self.function.granules
        n_lower = int(granules.sizes[self.function.labels.of_granule < granules.n_classes].sum())
        lead = (
            f"At precision {float(self._precision):g}, the β-lower approximations hold "
            f"{counted(n_lower, 'object')}. A set can keep that number while a superset does not, "
            "so there is no matrix: sets are tried by size, leaving out those with a subset that "
            "holds."
        )
        return [Section("Subsets", [lead, *outcome(found)])]


def _require_complete(search: Levelwise, what: str) -> None:
    if not search.complete:
        raise LimitError(
            f"{what} was cut short: it must try every subset; allow more {option_text('seconds')}, "
            f"or use the much faster {option_text('criterion', 'vprs-lower')}"
        )


def _bracket(precision: Fraction, total: int) -> Share:
    """Return small (a, b, c) such that part / whole >= precision just when b·part − a·whole >= c.

    No share of a whole up to `total` lies between the precision and its nearest such fraction.
    """
    near = precision.limit_denominator(total)
    return float(near.numerator), float(near.denominator), float(near < precision)


def _count(rows: Words, cells: tuple[Ints, Ints, Ints], share: Share, masks: Words) -> Ints:
    count = _count_in_lower.sized(8 * len(masks) * rows.size)
    return count(rows, *cells, share, np.ascontiguousarray(masks), hash_slots(len(rows)))


@Kernel
def _count_in_lower(
    rows: Words,
    granules: Ints,
    classes: Ints,
    counts: Ints,
    share: Share,
    masks: Words,
    slots: Codes,
) -> Ints:
    totals, blocks = np.zeros(len(masks), np.int64), np.empty(len(rows), np.int64)
    leaders, leads = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    sizes, votes = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    for index in range(len(masks)):
        mask = masks[index]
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
            if share[1] * votes[block] - share[0] * sizes[block] >= share[2]:
                totals[index] += sizes[block]
    return totals
