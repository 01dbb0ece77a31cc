"""Rows packed into words, so that comparing or hashing a row takes a few instructions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kb.runtime.bits import ONE, ZERO, Codes, Flags, Ints, Words, mix, pack, unpack
from kb.runtime.jit import Kernel, helper
from kb.tables.table import Column


@dataclass(frozen=True)
class Packed:
    """Rows of bit fields, one field for each attribute. No field spans two words.

    `rows` has shape (n_rows, width). `words`, `shifts` and `lengths` place each field.
    """

    rows: Words
    words: Ints
    shifts: Words
    lengths: Words

    @classmethod
    def of(cls, columns: Sequence[Column], n_rows: int) -> Self:
        """Pack the levels of `columns`."""
        places, word, shift = [], 0, 0
        floors = [_floor(column) for column in columns]
        for column, floor in zip(columns, floors, strict=True):
            length = max(1, (column.n_levels - 1 - floor).bit_length())
            if shift + length > 64:
                word, shift = word + 1, 0
            places.append((word, shift, length))
            shift += length
        rows = np.zeros((word + 1, n_rows), np.uint64)
        deposit = _deposit.sized(n_rows * len(columns))
        for column, floor, (word, shift, _) in zip(columns, floors, places, strict=True):
            deposit(rows[word], np.require(column.levels, np.int32, ("C", "W")), floor, shift)
        words, shifts, lengths = np.array(places, np.int64).reshape(-1, 3).T.copy()
        return cls(
            np.ascontiguousarray(rows.T), words, shifts.view(np.uint64), lengths.view(np.uint64)
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return int(self.rows.shape[1])

    @cached_property
    def fields(self) -> Words:
        """The bits of each attribute within its word."""
        return ((ONE << self.lengths) - ONE) << self.shifts

    @cached_property
    def tops(self) -> Words:
        """The highest bit of each attribute within its word."""
        return ONE << (self.shifts + self.lengths - ONE)

    def take(self, rows: Ints) -> Self:
        return replace(self, rows=self.rows.take(rows, axis=0))

    def spread(self, sets: Words, bits: Words | None = None) -> Words:
        """Turn sets of attributes into masks over a row: of whole fields, or of `bits`."""
        chosen = unpack(sets, len(self.words)) * (self.fields if bits is None else bits)
        if not len(self.words):
            return np.zeros((*sets.shape[:-1], 1), np.uint64)
        firsts = np.searchsorted(self.words, np.arange(self.width))
        return np.ascontiguousarray(np.bitwise_or.reduceat(chosen, firsts, axis=-1))

    def gather(self, masks: Words) -> Words:
        """Turn masks over a row into the sets of attributes whose fields they touch."""
        return pack((masks[..., self.words] & self.fields) != 0)

    def blocks(self, attributes: Flags | None = None) -> tuple[Ints, Ints]:
        """Group the rows that are equal on the flagged attributes (default: all).

        Return each row's block, numbered in order of first appearance, and each block's first row.
        """
        rows = self.rows if attributes is None else self.rows & self.spread(pack(attributes))
        return group(rows)


def group(rows: Words) -> tuple[Ints, Ints]:
    """Number equal rows alike, in order of first appearance; also return each group's first row.

    >>> [part.tolist() for part in group(np.array([[7], [3], [7]], np.uint64))]
    [[0, 1, 0], [0, 1]]
    """
    groups, firsts = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    rows = np.ascontiguousarray(rows)
    n_groups = _group.sized(4 * rows.size)(rows, hash_slots(len(rows)), groups, firsts)
    return groups, firsts[:n_groups]


def hash_slots(n_rows: int) -> Codes:
    """Allocate the table for `first_alike`; sparser while it still fits the processor's cache."""
    return np.empty(1 << (n_rows.bit_length() + (2 if n_rows < 1 << 16 else 1)), np.int32)


def _floor(column: Column) -> int:
    """Return 1 when no cell is missing and leaving out level 0 saves a bit."""
    saves = (column.n_levels - 1).bit_count() == 1
    return int(saves and column.levels.min(initial=1) > 0)


@helper
def slot_of(rows: Words, mask: Words, row: int, slots: Codes) -> int:
    """Hash a row under `mask`. The number of `slots` is a power of two."""
    state = ZERO
    for word in range(len(mask)):
        state = mix(state, rows[row, word] & mask[word])
    return np.int64(mix(state, ZERO) >> np.uint64(33)) & (len(slots) - 1)  # type: ignore[return-value]


@helper
def first_alike(rows: Words, mask: Words, row: int, slots: Codes) -> int:
    """Return the first row entered in `slots` that equals `row` under `mask`, or enter `row`.

    `slots` start at -1.
    """
    slot = slot_of(rows, mask, row, slots)
    while slots[slot] >= 0:
        other = np.int64(slots[slot])
        differs = ZERO
        for word in range(len(mask)):
            differs |= (rows[row, word] ^ rows[other, word]) & mask[word]
        if differs == ZERO:
            return other  # type: ignore[return-value]
        slot = (slot + 1) & (len(slots) - 1)
    slots[slot] = row
    return row


@Kernel
def _group(rows: Words, slots: Codes, groups: Ints, firsts: Ints) -> int:
    everything = np.full(rows.shape[1], ~ZERO)
    slots[:] = -1
    n_groups = 0
    for row in range(len(rows)):
        first = first_alike(rows, everything, row, slots)
        if first == row:
            groups[row], firsts[n_groups] = n_groups, row
            n_groups += 1
        else:
            groups[row] = groups[first]
    return n_groups


@Kernel
def _deposit(word: Words, levels: Codes, floor: int, shift: int) -> None:
    for row in range(len(word)):
        word[row] |= np.uint64(levels[row] - floor) << np.uint64(shift)
