"""Kryszkiewicz's tolerance (1998): a missing cell matches any value, so blocks overlap."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from kb.reduction.grouping import ClassSets, Grouping
from kb.reduction.relations.equal import Equal
from kb.runtime.bits import ZERO, Flags, Ints, Words, pack, unpack
from kb.runtime.jit import Kernel
from kb.tables.packing import group
from kb.tables.table import MISSING

_STEPS_A_TASK = 30_000_000


@dataclass(frozen=True)
class Tolerant(Equal):
    """Equal, but a missing cell matches any value."""

    overlapping = True

    def known(self, granules: Grouping) -> Words:
        return granules.packed.spread(pack(_present(granules)), granules.packed.tops)

    def generalized(self, granules: Grouping, own: ClassSets) -> ClassSets:
        k = granules.n_classes
        classes = pack(own.flags(k))[own.labels]
        single = pack(np.eye(k, dtype=np.bool_))
        reached = np.concatenate([single, _over_blocks(granules, classes, adding=False)])
        labels, firsts = group(reached)
        sets = [tuple(np.flatnonzero(each).tolist()) for each in unpack(reached[firsts], k)]
        return ClassSets(labels[k:], sets)

    def block_totals(self, granules: Grouping, amounts: Ints) -> Ints:
        return _over_blocks(granules, amounts.astype(np.uint64), adding=True).astype(np.int64)


def steps_to_relate(granules: Grouping) -> int:
    """Estimate the steps of finding the granules that each cannot be told from."""
    return 2 * int((~_present(granules).all(axis=1)).sum()) * granules.packed.rows.size


def _present(granules: Grouping) -> Flags:
    flags = np.ones((len(granules), granules.n_attributes), np.bool_)
    for index, column in enumerate(granules.table.conditions):
        flags[:, index] = column.codes[granules.firsts] != MISSING
    return flags


def _over_blocks(granules: Grouping, own: Words, *, adding: bool) -> Words:
    """Unite or add the rows of `own` over each granule's block.

    Two granules with no missing value differ, so this takes O(n_granules * n_with_gaps) time.
    """
    packed, budget, present = granules.packed, granules.budget, _present(granules)
    fields = np.ascontiguousarray(packed.spread(pack(present)))
    rows, own = np.ascontiguousarray(packed.rows), np.ascontiguousarray(own)
    has_gap: Flags = np.asarray(~present.all(axis=1))
    steps = np.cumsum(np.where(has_gap, len(granules), has_gap.sum())) * packed.width
    ends = np.flatnonzero(np.diff(steps // _STEPS_A_TASK)) + 1
    spans = list(pairwise([0, *ends.tolist(), len(granules)]))
    reach = partial(_reached, rows, fields, own, has_gap, adding)
    parts: list[Words] = []
    for done in range(0, len(spans), budget.jobs):
        if done:
            budget.check("comparing objects with missing values")
        budget.report("Comparing objects", spans[done][0], len(granules))
        parts += budget.map(reach, spans[done : done + budget.jobs], steps=steps[-1])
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
    for index in range(len(reached)):
        one = low + index
        for other in everyone if has_gap[one] else gapped:
            differs = ZERO
            for word in range(rows.shape[1]):
                known = fields[one, word] & fields[other, word]
                differs |= (rows[one, word] ^ rows[other, word]) & known
            if differs == ZERO and other != one:
                for word in range(own.shape[1]):
                    if adding:
                        reached[index, word] += own[other, word]
                    else:
                        reached[index, word] |= own[other, word]
