"""Tolerance where it is not transitive: one bit a pair, and no word that is all zeros.

No pair is ever compared. Each inequality of similarity holds for a prefix of the objects in some
order, so one growing bitset, swept over the rows, applies it to 64 pairs at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kb.errors import LimitError
from kb.reduction.relations import indiscernibility
from kb.reduction.similarity.intervals import ranked_sides
from kb.reduction.similarity.tolerance_classes import ToleranceClasses
from kb.reduction.similarity.totals import Shares
from kb.runtime.bits import ZERO, Codes, Flags, Ints, Words, bit, pack, unpack
from kb.runtime.jit import Kernel, popcount
from kb.tables.packing import Packed
from kb.tables.table import MISSING, Column, Table

Indices = NDArray[np.uint32]

# About 60,000 objects that all differ.
MAX_PAIRS = 3_700_000_000


class _Sweeps(NamedTuple):
    """For each inequality s: granule `granules[s, i]` meets it with `slots[s, :ends[s, i]]`."""

    granules: Codes
    slots: Codes
    ends: Codes


class _Layout:
    """A row of bits for each granule, and a slot for each object. A word holds one class only."""

    def __init__(self, table: Table, classes: Codes, level: float) -> None:
        self.of_row, self._firsts = Packed.of(table.conditions, len(table)).blocks()
        self.weights = np.bincount(self.of_row)
        counts = np.bincount(classes)
        n_words = (counts + 63) // 64
        if len(self.weights) * 64 * int(n_words.sum()) > MAX_PAIRS:
            raise LimitError(
                f"{table.source}: {len(table):,} objects are too many to relate in pairs; the "
                "limit is about 60,000 (fewer with many classes); use a sample, or larger windows"
            )
        self.class_of_word = np.repeat(np.arange(len(counts)), n_words)
        padding = np.repeat(np.cumsum(-counts % 64) - (-counts % 64), counts)
        self.slots = np.empty(len(table), np.int32)
        self.slots[np.argsort(classes, kind="stable")] = np.arange(len(table)) + padding
        self._table, self._level = table, level
        self._gaps_match = indiscernibility(table).overlapping
        self._sweeps: dict[int, _Sweeps] = {}

    def pack(self, objects: Flags) -> Words:
        flags = np.zeros(64 * len(self.class_of_word), np.bool_)
        flags[self.slots] = objects
        return pack(flags)

    def sweeps(self, attribute: int) -> _Sweeps:
        if attribute not in self._sweeps:
            column = self._table.conditions[attribute]
            own, others = inequalities(column, self._level, self._gaps_match)
            own = own[:, self._firsts]
            granules, objects = np.argsort(own), np.argsort(others)
            ends = [
                others[s, objects[s]].searchsorted(own[s, granules[s]], "right") for s in range(4)
            ]
            parts = (granules, self.slots[objects], ends)
            self._sweeps[attribute] = _Sweeps(
                *(np.array(part, np.int32, order="C") for part in parts)
            )
        return self._sweeps[attribute]


def inequalities(column: Column, level: float, missing_matches: bool) -> tuple[Codes, Codes]:
    """Return two arrays: rows x and y are similar when all four `first[:, x] >= second[:, y]`."""
    if column.attribute.kind == "interval":
        lows, highs = np.array(column.values, np.float64).reshape(-1, 2).T
        offers, demands = ranked_sides(lows, highs, level)
    else:
        offers = demands = np.tile(np.arange(column.n_levels - 1), (2, 1))
    offered = 2 * column.n_levels if missing_matches else -1
    offers = np.insert(offers, MISSING, offered, axis=1).take(column.levels, axis=1)
    demands = np.insert(demands, MISSING, -1, axis=1).take(column.levels, axis=1)
    first, second = np.array([[offers, -demands], [demands, -offers]], np.int32).reshape(2, 4, -1)
    return first, second


@dataclass(frozen=True, eq=False)
class Pairs(ToleranceClasses):
    """Granule g's tolerance class is `words[starts[g]:starts[g + 1]]`, which lie at `indices`."""

    layout: _Layout
    starts: Ints
    indices: Indices
    words: Words
    shares: Shares

    @classmethod
    def of(cls, table: Table, classes: Codes, level: float) -> Self:
        """Return the relation of no attributes."""
        layout = _Layout(table, classes, level)
        everyone, n_granules = layout.pack(np.ones(len(table), np.bool_)), len(layout.weights)
        tops, sizes = (np.full(n_granules, n) for n in (np.bincount(classes).max(), len(table)))
        return cls(
            layout,
            np.arange(n_granules + 1) * len(everyone),
            np.tile(np.arange(len(everyone), dtype=np.uint32), n_granules),
            np.tile(everyone, n_granules),
            Shares(tops, sizes, layout.weights),
        )

    def refine(self, attribute: int) -> Self:
        layout = self.layout
        starts, indices, words = self.starts.copy(), self.indices.copy(), self.words.copy()
        tops, sizes = np.empty((2, len(layout.weights)), np.int64)
        _narrow.sized(self.steps)(
            starts, indices, words, *layout.sweeps(attribute), layout.class_of_word, tops, sizes
        )
        indices.resize(starts[-1], refcheck=False)
        words.resize(starts[-1], refcheck=False)
        return type(self)(layout, starts, indices, words, Shares(tops, sizes, layout.weights))

    @property
    def steps(self) -> int:
        return 5 * len(self.words) + 4 * len(self.layout.slots)

    def splits(self, coarser: Self) -> bool:
        tops, sizes, _ = coarser.shares
        return bool(((self.shares.sizes < sizes) & (tops < sizes)).any())

    def ceiling(self, finer: Self) -> Shares:
        # As a tolerance class shrinks, so do both its largest class and the rest.
        tops, _, weights = self.shares
        return Shares(tops, tops + finer.shares.sizes - finer.shares.tops, weights)

    def n_distinct(self) -> int:
        shared = np.flatnonzero(self.shares.sizes > self.shares.weights)
        spans = map(slice, self.starts[shared].tolist(), self.starts[shared + 1].tolist())
        distinct = {(self.indices[span].tobytes(), self.words[span].tobytes()) for span in spans}
        return len(self.shares.sizes) - len(shared) + len(distinct)

    def each_share(self) -> tuple[Ints, Ints]:
        return self.shares.tops[self.layout.of_row], self.shares.sizes[self.layout.of_row]

    def count(self, objects: Flags) -> Ints:
        counts = np.bitwise_count(self.words & self.layout.pack(objects)[self.indices])
        # No row is empty: an object is similar to itself.
        sums: Ints = np.add.reduceat(counts, self.starts[:-1], dtype=np.int64)
        return sums[self.layout.of_row]

    def classes(self) -> Iterator[Ints]:
        spans = [slice(*span) for span in pairwise(self.starts.tolist())]
        for granule in self.layout.of_row.tolist():
            words = np.zeros(len(self.layout.class_of_word), np.uint64)
            words[self.indices[spans[granule]]] = self.words[spans[granule]]
            yield np.flatnonzero(unpack(words, 64 * len(words))[self.layout.slots])


@Kernel
def _narrow(
    starts: Ints,
    indices: Indices,
    words: Words,
    granules: Codes,
    slots: Codes,
    ends: Codes,
    class_of_word: Ints,
    tops: Ints,
    sizes: Ints,
) -> None:
    """Apply the sweeps, close up the words that are left, and count them."""
    for sweep in range(len(granules)):
        met, n_met = np.zeros(len(class_of_word), np.uint64), 0
        for turn in range(granules.shape[1]):
            while n_met < ends[sweep, turn]:
                met[slots[sweep, n_met] >> 6] |= bit(slots[sweep, n_met])
                n_met += 1
            granule = granules[sweep, turn]
            # Unsigned indices need no test of sign, and a full row takes vector instructions.
            first, end = np.uint64(starts[granule]), np.uint64(starts[granule + 1])
            if starts[granule + 1] - starts[granule] == len(met):
                for entry in range(first, end):
                    words[entry] &= met[entry - first]
            else:
                for entry in range(first, end):
                    words[entry] &= met[indices[entry]]
    n_kept, start = 0, 0
    for granule in range(len(tops)):
        top, size, run, latest = 0, 0, 0, -1
        for entry in range(start, starts[granule + 1]):
            word, index = words[entry], indices[entry]
            run = popcount(word) + run * int(class_of_word[index] == latest)
            top, size, latest = max(top, run), size + popcount(word), class_of_word[index]
            words[n_kept], indices[n_kept] = word, index
            n_kept += int(word != ZERO)
        start, starts[granule + 1] = starts[granule + 1], n_kept
        tops[granule], sizes[granule] = top, size
