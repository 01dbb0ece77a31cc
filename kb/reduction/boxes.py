"""Boxes: an object's neighbourhood, or its cone of dominance, is a range on each attribute.

Objects are compared with boxes a few hundred at a time, so no matrix of pairs is ever held.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from kb.reduction.clauses import offer
from kb.runtime.bits import ONE, ZERO, Codes, Flags, Ints, Words, n_words
from kb.runtime.budget import Budget
from kb.runtime.jit import Kernel, helper

NO_WILDCARD = -1
_CHUNK = 256
# One instruction compares about this many levels.
_LANES = 8


@dataclass(frozen=True)
class Boxes:
    """Some objects, and boxes that they may lie in.

    Attributes:
        levels: The objects, with shape (n_attributes, n_objects).
        lows: The lowest level within each box, with shape (n_boxes, n_attributes).
        highs: The highest, likewise.
        wildcard: A level that lies within every range.
        allowed: For each box, the span of the objects that may lie in it. The others are its
            rivals, and a rival that lies in it is an intruder.
    """

    levels: Codes
    lows: Codes
    highs: Codes
    wildcard: int
    allowed: Ints

    @classmethod
    def of(cls, levels: Codes, lows: Codes, highs: Codes, wildcard: int) -> Self:
        """Make a box for each object, from three arrays of shape (n_attributes, n_objects)."""
        lows, highs = (np.ascontiguousarray(each.T, np.int32) for each in (lows, highs))
        allowed = np.zeros((len(lows), 2), np.int64)
        return cls(np.ascontiguousarray(levels, np.int32), lows, highs, wildcard, allowed)

    def __len__(self) -> int:
        return len(self.lows)

    @property
    def n_objects(self) -> int:
        return int(self.levels.shape[1])

    def take(self, boxes: Ints) -> Self:
        """Keep only some of the boxes."""
        kept = {name: getattr(self, name)[boxes] for name in ("lows", "highs", "allowed")}
        return replace(self, **kept)

    def outside(self, box: int, objects: Ints) -> Flags:
        """Flag, for each of these objects, the attributes on which it lies outside a box."""
        levels = self.levels[:, objects].T
        outside: Flags = (levels < self.lows[box]) | (levels > self.highs[box])
        outside &= levels != self.wildcard
        return outside

    def members(self, box: int) -> Ints:
        """Return the objects that lie in a box."""
        return np.flatnonzero(~self.outside(box, np.arange(self.n_objects)).any(axis=1))

    def weigh(self, counted: Flags, weights: Ints, budget: Budget) -> Ints:
        """Add up, for each box, the weights of the flagged objects that lie in it."""
        some = replace(self, levels=np.ascontiguousarray(self.levels[:, counted]))
        parts = budget.map_spans(
            partial(_weigh_span, some, weights[counted]),
            len(self),
            steps_each=some.levels.size // _LANES,
            what="comparing objects",
        )
        return np.concatenate([np.zeros(0, np.int64), *parts])

    def intruders(
        self, chosen: Flags, budget: Budget, *, starts: Ints | None = None, most: int | None = None
    ) -> Iterator[Ints]:
        """Yield, for runs of boxes, the first intruder of each on the `chosen` attributes.

        A box that has none gets `n_objects`. `starts` are objects before which there is known to
        be none. A run ends early, and is shorter, after `most` boxes that have one.
        """
        used = np.flatnonzero(chosen)
        starts = np.zeros(len(self), np.int64) if starts is None else starts
        return budget.map_spans(
            partial(_intrude_span, self, used, starts, most or len(self)),
            len(self),
            steps_each=(len(used) + 1) * self.n_objects // _LANES,
            what="comparing objects",
        )

    def first_intruders(self, chosen: Flags, budget: Budget, starts: Ints | None = None) -> Ints:
        """Return all that `intruders` yields, as one array."""
        runs = self.intruders(chosen, budget, starts=starts)
        return np.concatenate([np.zeros(0, np.int64), *runs])

    def clauses(self, task: tuple[Words, int, int]) -> tuple[Words, int]:
        """Add to the known clauses those of a span of boxes; also return the steps taken.

        A box and a rival give the attributes on which the rival lies outside it.
        """
        known, low, high = task
        n_pairs = (high - low) * self.n_objects
        # Room for every pair costs nothing until it is written to.
        found = np.empty((len(known) + n_pairs + 1, n_words(len(self.levels))), np.uint64)
        found[: len(known)] = known
        boxes = (self.lows[low:high], self.highs[low:high], self.allowed[low:high])
        scan = _scan.sized(n_pairs * len(self.levels))
        n_found, steps = scan(self.levels, *boxes, self.wildcard, found, len(known))
        return found[:n_found].copy(), steps


def _weigh_span(boxes: Boxes, weights: Ints, span: slice) -> Ints:
    lows, highs = boxes.lows[span], boxes.highs[span]
    weigh = _weigh.sized(len(lows) * boxes.levels.size)
    return weigh(boxes.levels, lows, highs, boxes.wildcard, weights)


def _intrude_span(boxes: Boxes, used: Ints, starts: Ints, most: int, span: slice) -> Ints:
    firsts = starts[span].copy()
    ranges = (boxes.lows[span], boxes.highs[span], boxes.allowed[span])
    intrude = _intrude.sized(len(firsts) * boxes.n_objects * (len(used) + 1))
    return firsts[: intrude(boxes.levels, used, *ranges, boxes.wildcard, most, firsts)]


@helper
def _narrow(levels: Codes, low: np.int32, high: np.int32, wildcard: int, inside: Codes) -> bool:
    """Clear `inside` for the levels out of range. Return whether any is left."""
    left, anything = np.int32(0), np.int32(wildcard)
    for index in range(len(levels)):
        level = levels[index]
        inside[index] &= np.int32(((level >= low) & (level <= high)) | (level == anything))
        left = np.int32(left | inside[index])
    return bool(left)


@helper
def _mark_inside(
    levels: Codes, used: Ints, lows: Codes, highs: Codes, wildcard: int, start: int, inside: Codes
) -> bool:
    """Mark which of the objects from `start` on lie in one box. Return whether any does."""
    inside[:] = 1
    for attribute in used:
        chunk = levels[attribute, start : start + len(inside)]
        if not _narrow(chunk, lows[attribute], highs[attribute], wildcard, inside):
            return False
    return True


@Kernel
def _weigh(levels: Codes, lows: Codes, highs: Codes, wildcard: int, weights: Ints) -> Ints:
    totals, used = np.zeros(len(lows), np.int64), np.arange(len(levels))
    room = np.empty(_CHUNK, np.int32)
    for box in range(len(lows)):
        for start in range(0, len(weights), _CHUNK):
            some = weights[start : start + _CHUNK]
            inside, total = room[: len(some)], 0
            if _mark_inside(levels, used, lows[box], highs[box], wildcard, start, inside):
                for index in range(len(some)):
                    total += some[index] if inside[index] else 0
            totals[box] += total
    return totals


@Kernel
def _intrude(
    levels: Codes,
    used: Ints,
    lows: Codes,
    highs: Codes,
    allowed: Ints,
    wildcard: int,
    most: int,
    firsts: Ints,
) -> int:
    n_objects, room = levels.shape[1], np.empty(_CHUNK, np.int32)
    for box in range(len(lows)):
        start = firsts[box]
        while start < n_objects:
            if allowed[box, 0] <= start < allowed[box, 1]:
                start = allowed[box, 1]
                continue
            end = min(start + _CHUNK, allowed[box, 0] if start < allowed[box, 0] else n_objects)
            inside = room[: end - start]
            if _mark_inside(levels, used, lows[box], highs[box], wildcard, start, inside):
                start += np.argmax(inside)
                most -= 1
                break
            start = end
        firsts[box] = start
        if not most:
            return box + 1
    return len(lows)


@Kernel
def _scan(
    levels: Codes, lows: Codes, highs: Codes, allowed: Ints, wildcard: int, found: Words, n: int
) -> tuple[int, int]:
    width, steps = found.shape[1], 0
    clauses = np.empty((width, _CHUNK), np.uint64)
    for box in range(len(lows)):
        for first, last in ((0, allowed[box, 0]), (allowed[box, 1], levels.shape[1])):
            for start in range(first, last, _CHUNK):
                size = min(_CHUNK, last - start)
                clauses[:] = ZERO
                for attribute in range(len(levels)):
                    low, high = lows[box, attribute], highs[box, attribute]
                    chunk, words = levels[attribute, start:], clauses[attribute >> 6]
                    member = ONE << np.uint64(attribute & 63)
                    for index in range(size):
                        level = chunk[index]
                        outside = ((level < low) | (level > high)) & (level != wildcard)
                        words[index] |= member if outside else ZERO
                for index in range(size):
                    for word in range(width):
                        found[n, word] = clauses[word, index]
                    tried = offer(found, n)
                    steps += tried + 4 * width + len(levels) // 4
                    n += int(tried == n)
    return n, steps
