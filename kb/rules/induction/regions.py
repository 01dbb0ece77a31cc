"""Granules laid out so that a narrow rule need look at only a few of them.

A long table is split, as by a decision tree, into regions whose granules lie side by side. For each
chunk of granules the lowest and highest level of each attribute is kept, so that a search skips the
chunks that a rule cannot match.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from kb.reduction.granules import Granules
from kb.rules.induction.literals import Planes
from kb.runtime.bits import Codes, Flags, Ints, Words
from kb.runtime.ragged import Ragged
from kb.tables.table import MISSING

CHUNK_WORDS = 32
_MAX_IN_A_REGION = 16_384
_SAMPLE = 4_096

Range = tuple[int, int, int]


class Regions(NamedTuple):
    """Index i holds the granule `order[i]`, whose levels are `levels[i]`.

    `tops` are the attributes' highest levels, and `bits`, `starts` and `absent` their `Planes`.
    If `tolerant`, a missing value matches anything.
    `lows` and `highs` have shape (n_attributes, n_chunks). The granules of region r lie within the
    ranges `(attribute, low, high)` in `paths[path_starts[r]:path_starts[r + 1]]`.
    """

    order: Ints
    levels: Codes
    tops: Ints
    ordered: Flags
    tolerant: bool
    bits: Words
    starts: Ints
    absent: Words
    lows: Codes
    highs: Codes
    paths: Ints
    path_starts: Ints

    @classmethod
    def of(cls, granules: Granules) -> Self:
        table = granules.table
        leaves = list(_Splitter(granules).leaves())
        order = np.concatenate([members for members, _ in leaves])
        paths = [path for _, path in leaves]
        rows = granules.firsts[order]
        planes = Planes.of(granules, order)
        columns = np.empty((granules.n_attributes, len(rows)), np.int32)
        for index, column in enumerate(table.conditions):
            columns[index] = column.levels[rows]
        chunks = np.arange(0, len(rows), 64 * CHUNK_WORDS)
        return cls(
            order,
            np.ascontiguousarray(columns.T),
            np.array([column.n_levels - 1 for column in table.conditions], np.int64),
            np.array([column.cuts is not None for column in table.conditions], np.bool_),
            granules.relation.overlapping,
            np.ascontiguousarray(planes.bits),
            planes.starts,
            np.ascontiguousarray(planes.absent),
            np.minimum.reduceat(columns, chunks, axis=1),
            np.maximum.reduceat(columns, chunks, axis=1),
            np.array([each for path in paths for each in path], np.int64).reshape(-1, 3),
            Ragged.sized([len(path) for path in paths], order).starts,
        )


class _Splitter:
    def __init__(self, granules: Granules) -> None:
        self.table, self.firsts = granules.table, granules.firsts
        self.labels, self.overlapping = granules.generalized.labels, granules.relation.overlapping

    def leaves(self) -> Iterator[tuple[Ints, list[Range]]]:
        """Yield each region's granules, and the ranges that lead to it."""
        waiting: list[tuple[Ints, list[Range]]] = [(np.arange(len(self.firsts)), [])]
        while waiting:
            members, path = waiting.pop()
            parts = list(self._split(members, path)) if len(members) > _MAX_IN_A_REGION else []
            if len(parts) > 1:
                waiting += reversed(parts)
            else:
                yield members, path

    def _split(self, members: Ints, path: list[Range]) -> Iterator[tuple[Ints, list[Range]]]:
        sample = members[:: -(-len(members) // _SAMPLE)]
        attribute = max(range(len(self.table.conditions)), key=lambda a: self._worth(a, sample))
        column = self.table.conditions[attribute]
        lows = self._sides(attribute, members)
        order = np.argsort(lows, kind="stable")
        sides, starts = np.unique(lows[order], return_index=True)
        for low, part in zip(sides.tolist(), np.split(members[order], starts[1:]), strict=True):
            high = low
            if column.cuts is not None and low != MISSING:
                high = int(sides[-1]) - 1 if low < sides[-1] else column.n_levels - 1
            says_nothing = (low, high) == (1, column.n_levels - 1) and column.cuts is not None
            skipped = says_nothing or (low == MISSING and self.overlapping)
            yield part, path if skipped else [*path, (attribute, low, high)]

    def _sides(self, attribute: int, members: Ints) -> Codes:
        """Name each granule's side of a split by its lowest level. Numbers split at the median."""
        column = self.table.conditions[attribute]
        levels = column.levels[self.firsts[members]]
        known = levels[levels != MISSING]
        if column.cuts is None or not len(known):
            return levels
        middle = max(int(np.median(known)), int(known.min()) + 1)
        return np.where(levels >= middle, middle, np.minimum(levels, 1)).astype(np.int32)

    def _worth(self, attribute: int, sample: Ints) -> float:
        """Prefer a split that tells of the labels beyond chance, into few and even parts."""
        sides, labels = self._sides(attribute, sample), self.labels[sample]
        parts, kinds, cells = (
            np.unique(keys, return_counts=True)[1] / len(sample)
            for keys in (sides, labels, sides + (labels << 32))
        )
        told = float(cells @ np.log(cells) - parts @ np.log(parts) - kinds @ np.log(kinds))
        chance = (len(parts) - 1) * (len(kinds) - 1) / len(sample)
        return float((max(told - chance, 0) + 0.001) * min(1 - parts.max(), 0.5) / len(parts))
