"""Measures of how mixed the blocks of a partition are, and what each attribute would gain."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kb.reduction.functions.base import Measure
from kb.reduction.granules import Granules, Tally
from kb.runtime.bits import Codes, Flags, Floats, Ints, Words, pack
from kb.runtime.jit import Kernel, helper
from kb.tables.packing import first_alike, hash_slots

# The loss of a block: its entropy, its pairs of different classes, those pairs over its size, or
# its size if it is mixed at all.
ENTROPY, PAIRS, METRIC, OUTSIDE = range(4)
# A row of items is: class, weight, label, and from here on the packed values.
_VALUES = 3


class _Blocks(NamedTuple):
    """The blocks of `chosen` that still hold different labels: `items[starts[i]:starts[i + 1]]`."""

    chosen: Flags
    items: Words
    starts: Ints


class BlockMeasure(Measure):
    """The impurity of the blocks of a set of attributes, over the classes of `tally`.

    An item is the objects of one class in one granule. Items lie block by block, and within a
    block class by class. No attribute changes the loss of a block whose granules have one label,
    so `gains` follows only the others, and goes on from the set that it was given last.
    """

    linear = True

    def __init__(
        self, name: str, kind: int, granules: Granules, tally: Tally, labels: Ints
    ) -> None:
        self.name, self.steps = name, 8 * granules.packed.rows.size + 2_000
        self._kind, self._tally, self._labels = kind, tally, labels
        self._budget, self._packed = granules.budget, granules.packed
        self._scale = float(tally.weights.sum()) ** (2 if kind == PAIRS else 1)
        self._n_levels = 1 << int(self._packed.lengths.max(initial=0))
        self._latest: _Blocks | None = None

    def loss(self, chosen: Flags) -> float:
        rows, mask = self._packed.rows, self._packed.spread(pack(chosen))
        granules = self._tally.granules[self._by_class]
        run = _loss.sized(8 * rows.size)
        total = run(rows, mask, hash_slots(len(rows)), granules, self._whole.items, self._kind)
        return total / self._scale

    def separates(self, chosen: Flags) -> bool:
        """Tell whether each block of a set holds one label."""
        return len(self._blocks(chosen).starts) == 1

    def gains(self, chosen: Flags) -> Floats:
        packed, (_, items, starts) = self._packed, self._blocks(chosen)
        # A last field of no bits splits nothing, and so gives the loss as it stands.
        words = np.append(packed.words, 0) + _VALUES
        shifts, fields = (np.append(each, np.uint64(0)) for each in (packed.shifts, packed.fields))
        unused = np.flatnonzero(np.append(~chosen, True))
        steps = 4 * int(starts[-1]) * len(unused)
        tasks = [
            (items, starts, words[part], shifts[part], fields[part], self._n_levels, self._kind)
            for part in np.array_split(unused, self._budget.n_parts(steps))
        ]
        losses = np.concatenate(self._budget.map(_measure, tasks, steps=steps)) / self._scale
        gains = np.zeros(len(chosen))
        gains[~chosen] = losses[-1] - losses[:-1]
        return gains

    @cached_property
    def _by_class(self) -> Ints:
        classes = self._tally.classes
        return np.argsort(classes.astype(np.min_scalar_type(classes.max())), kind="stable")

    @cached_property
    def _whole(self) -> _Blocks:
        """The one block of no attributes."""
        tally, order, labels = self._tally, self._by_class, self._labels
        granules = tally.granules[order]
        items = np.empty((len(order), _VALUES + self._packed.width), np.uint64)
        items[:, 0], items[:, 1] = tally.classes[order], tally.weights[order]
        items[:, 2] = labels[granules]
        items[:, _VALUES:] = self._packed.rows.take(granules, axis=0)
        starts = np.array([0, len(order)] if labels.min() < labels.max() else [0])
        return _Blocks(np.zeros(len(self._packed.words), np.bool_), items, starts)

    def _blocks(self, chosen: Flags) -> _Blocks:
        if self._latest and self._latest.chosen.tobytes() == chosen.tobytes():
            return self._latest
        if self._latest is None or (self._latest.chosen > chosen).any():
            self._latest = self._whole
        packed, (done, items, starts) = self._packed, self._latest
        for index in (chosen > done).nonzero()[0]:
            n_items = int(starts[-1])
            new_items = np.empty((n_items, items.shape[1]), np.uint64)
            new_starts = np.zeros(n_items // 2 + 2, np.int64)
            field = (packed.words[index] + _VALUES, packed.shifts[index], packed.fields[index])
            split = _split.sized(6 * n_items)
            n_blocks = split(items, starts, *field, self._n_levels, new_items, new_starts)
            items, starts = new_items, new_starts[: n_blocks + 1]
        self._latest = _Blocks(chosen.copy(), items, starts)
        return self._latest


def _measure(task: tuple[Words, Ints, Ints, Words, Words, int, int]) -> Floats:
    return _losses.sized(4 * int(task[1][-1]) * len(task[2]))(*task)


@helper
def _term(count: int, loss: int, logs: Floats) -> float:
    if loss != ENTROPY:
        return float(count) * count
    return float(logs[count]) if count < len(logs) else count * math.log2(count)


@helper
def _impurity(size: int, terms: float, loss: int, logs: Floats) -> float:
    """Return the loss of a block, given the sum of the `_term` of each of its classes."""
    impurity = _term(size, loss, logs) - terms
    if loss == METRIC:
        return impurity / size
    return float(size) if loss == OUTSIDE and impurity > 0 else impurity


@Kernel
def _loss(rows: Words, mask: Words, slots: Codes, granules: Ints, items: Words, loss: int) -> float:
    blocks, logs = np.empty(len(rows), np.int64), np.zeros(1)
    slots[:] = -1
    for row in range(len(rows)):
        blocks[row] = first_alike(rows, mask, row, slots)
    in_block, in_class = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    latest, terms = np.zeros(len(rows), np.uint64), np.zeros(len(rows))
    for item in range(len(items)):
        block = blocks[granules[item]]
        if latest[block] != items[item, 0]:
            terms[block] += _term(in_class[block], loss, logs)
            latest[block], in_class[block] = items[item, 0], 0
        in_class[block] += np.int64(items[item, 1])
        in_block[block] += np.int64(items[item, 1])
    total = 0.0
    for block in range(len(rows)):
        if in_class[block] < in_block[block]:
            all_terms = terms[block] + _term(in_class[block], loss, logs)
            total += _impurity(in_block[block], all_terms, loss, logs)
    return total


@Kernel
def _losses(
    items: Words, starts: Ints, words: Ints, shifts: Words, fields: Words, n_levels: int, loss: int
) -> Floats:
    losses = np.zeros(len(words))
    logs = np.zeros(min(starts[-1] + 1, 256))
    for count in range(1, len(logs)):
        logs[count] = count * math.log2(count)
    # For each level: its objects in this class and in this block, and its classes' terms, added.
    in_class, in_block = np.zeros(n_levels, np.int64), np.zeros(n_levels, np.int64)
    terms = np.zeros(n_levels)
    class_levels, block_levels = np.empty(n_levels + 1, np.int64), np.empty(n_levels + 1, np.int64)
    class_starts = np.empty(starts[-1] + 1, np.uint64)
    for block in range(len(starts) - 1):
        class_starts[0], n_classes = starts[block], 0
        for item in range(starts[block] + 1, starts[block + 1]):
            class_starts[n_classes + 1] = item
            n_classes += items[item, 0] != items[item - 1, 0]
        class_starts[n_classes + 1] = starts[block + 1]
        for attribute in range(len(words)):
            word, shift, field = np.uint64(words[attribute]), shifts[attribute], fields[attribute]
            n_in_block, total = 0, 0.0
            for run in range(n_classes + 1):
                some, n_in_class = items[class_starts[run] : class_starts[run + 1]], 0
                if len(some) > n_levels:  # then it is cheaper to look afterwards which occur
                    for item in range(len(some)):
                        in_class[(some[item, word] & field) >> shift] += np.int64(some[item, 1])
                    for each in range(n_levels):
                        class_levels[n_in_class] = each
                        n_in_class += in_class[each] > 0
                else:
                    for item in range(len(some)):
                        level = np.int64((some[item, word] & field) >> shift)
                        class_levels[n_in_class] = level
                        n_in_class += in_class[level] == 0
                        in_class[level] += np.int64(some[item, 1])
                for index in range(n_in_class):
                    seen = class_levels[index]
                    block_levels[n_in_block] = seen
                    n_in_block += in_block[seen] == 0
                    in_block[seen] += in_class[seen]
                    terms[seen] += _term(in_class[seen], loss, logs)
                    in_class[seen] = 0
            for index in range(n_in_block):
                seen = block_levels[index]
                total += _impurity(in_block[seen], terms[seen], loss, logs)
                in_block[seen], terms[seen] = 0, 0.0
            losses[attribute] += total
    return losses


@Kernel
def _split(
    items: Words,
    starts: Ints,
    word: int,
    shift: np.uint64,
    field: np.uint64,
    n_levels: int,
    new_items: Words,
    new_starts: Ints,
) -> int:
    counts, indices = np.zeros(n_levels, np.int64), np.empty(n_levels, np.int64)
    labels, mixed = np.empty(n_levels, np.uint64), np.zeros(n_levels, np.bool_)
    levels = np.empty(n_levels, np.int64)
    # numba checks each signed index for being negative.
    column, n_blocks = np.uint64(word), 0
    for block in range(len(starts) - 1):
        some, n_seen = items[starts[block] : starts[block + 1]], 0
        for item in range(len(some)):
            level = (some[item, column] & field) >> shift
            if counts[level] == 0:
                levels[n_seen], labels[level], mixed[level] = level, some[item, 2], False
                n_seen += 1
            counts[level] += 1
            mixed[level] |= labels[level] != some[item, 2]
        for seen in levels[:n_seen]:
            if mixed[seen]:
                indices[seen] = new_starts[n_blocks]
                new_starts[n_blocks + 1] = new_starts[n_blocks] + counts[seen]
                n_blocks += 1
            counts[seen] = 0
        for item in range(len(some)):
            level = (some[item, column] & field) >> shift
            if mixed[level]:
                index = np.uint64(indices[level])
                for part in range(items.shape[1]):
                    new_items[index, part] = some[item, part]
                indices[level] += 1
    return n_blocks
