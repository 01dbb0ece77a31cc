"""One reduct, found greedily. It is always a true reduct, though not always a shortest one."""

import math
from dataclasses import dataclass

import numpy as np

from kb.errors import check_choice
from kb.reduction.clauses import Discernibility
from kb.reduction.criteria import WITH_PRECISION
from kb.runtime.bits import Flags, Floats, Ints, Words, pack, unpack
from kb.runtime.jit import Kernel, helper

STRATEGIES = ("core-first", "bottom-up", "top-down")

_ENTROPY, _PAIRS, _METRIC, _OUTSIDE = range(4)
# The loss whose fall is an attribute's significance, and the name of that measure.
_LOSSES = {
    "absolute": (_PAIRS, "granulation"),
    "discernibility": (_PAIRS, "liang"),
    "liang": (_PAIRS, "liang"),
    "granulation": (_PAIRS, "granulation"),
    "shannon": (_ENTROPY, "shannon"),
    "metric": (_METRIC, "metric"),
    "generalized": (_ENTROPY, "entropy of the generalized decision"),
    "positive": (_OUTSIDE, "dependency"),
    **dict.fromkeys(WITH_PRECISION, (_ENTROPY, "entropy of the β-lower approximations")),
}


@dataclass(frozen=True)
class Step:
    """One step: `core`, `add`, `drop`, `keep` or `shrink` an attribute, given by its place.

    An `add` carries the significance that each attribute had then, by the named `measure`, as do
    the steps of `top-down`. `shrink` drops an attribute together with the others so marked.
    """

    action: str
    attribute: int
    significance: Floats | None = None
    measure: str = ""


def one_reduct(function: Discernibility, strategy: str) -> tuple[Flags, list[Step]]:
    """Flag the attributes of one reduct, and list the steps taken. Ties go by column order.

    `top-down` ranks attributes by their significance alone, added to the empty set: their inner
    significance is 0 whenever they can be dropped at all, and so ranks nothing.
    """
    check_choice("strategy", strategy, STRATEGIES)
    chosen = np.zeros(function.n_attributes, np.bool_)
    steps: list[Step] = []
    alone, measure = None, ""
    if strategy == "top-down":
        chosen[:] = True
        left = _unresolved(function)
        alone, measure = left.significance(), left.measure
        doubtful = np.argsort(alone, kind="stable").tolist()
    else:
        if strategy == "core-first":
            chosen = function.core()
            steps += [Step("core", int(place)) for place in np.flatnonzero(chosen)]
        added = [] if chosen.all() else _grow(function, chosen)
        steps += added
        doubtful = [step.attribute for step in reversed(added)]
    for done, place in enumerate(doubtful):
        function.budget.check("the search for one reduct")
        function.budget.report("Dropping attributes", done, len(doubtful))
        chosen[place] = False
        chosen[place] = not function.holds(pack(chosen[None]))[0]
        steps.append(Step("keep" if chosen[place] else "drop", place, alone, measure))
    return chosen, steps


def _grow(function: Discernibility, chosen: Flags) -> list[Step]:
    """Add the most significant attribute to `chosen` until it holds, even if it gains nothing."""
    left = _unresolved(function)
    steps: list[Step] = []
    for place in np.flatnonzero(chosen):
        left.split(int(place))
    while left:
        function.budget.check("the search for one reduct")
        function.budget.report("Adding attributes", len(steps))
        significance = left.significance()
        best = int(np.argmax(np.where(chosen, -1, significance)))
        steps.append(Step("add", best, significance, left.measure))
        chosen[best] = True
        left.split(best)
    return steps


def _unresolved(function: Discernibility) -> "_Blocks | _Clauses":
    return _Clauses(function) if function.granules.table.tolerant else _Blocks(function)


class _Clauses:
    """The clauses not yet met: what is left to do where blocks overlap."""

    measure = "share of clauses met"

    def __init__(self, function: Discernibility) -> None:
        function.require_scan()
        self.clauses = unpack(function.clauses, function.n_attributes)
        self.n_clauses = max(1, len(self.clauses))

    def __bool__(self) -> bool:
        return len(self.clauses) > 0

    def significance(self) -> Floats:
        shares: Floats = self.clauses.sum(axis=0) / self.n_clauses
        return shares

    def split(self, attribute: int) -> None:
        self.clauses = self.clauses[~self.clauses[:, attribute]]


class _Blocks:
    """The blocks that still hold granules which must stay apart.

    No attribute changes the loss of any other block, so those are dropped. An item is the objects
    of one class in one granule; items lie block by block, and within a block class by class.
    """

    def __init__(self, function: Discernibility) -> None:
        granules, labels = function.granules, function.labels.of_granule
        self.budget, self.packed = function.budget, granules.packed
        self.loss, self.measure = _LOSSES[function.criterion]
        self.scale = float(len(granules.table)) ** (2 if self.loss == _PAIRS else 1)
        if function.criterion in ("absolute", "generalized", *WITH_PRECISION):
            members, classes, counts = np.arange(len(granules)), labels, granules.sizes
        else:
            tally = granules.tally
            members, classes, counts = tally.granules, tally.classes, tally.counts
        order = np.argsort(classes.astype(np.min_scalar_type(classes.max())), kind="stable")
        members = members[order]
        # A row of `items` is: class, count, label, and the packed values.
        self.items = np.empty((len(order), 3 + self.packed.width), np.uint64)
        for place, column in enumerate((classes[order], counts[order], labels[members])):
            self.items[:, place] = column
        self.items[:, 3:] = self.packed.rows.take(members, axis=0)
        self.starts = np.array([0, len(order)] if labels.min() < labels.max() else [0])
        self.unused = np.ones(function.n_attributes, np.bool_)
        self.n_levels = 1 << int(self.packed.lengths.max(initial=0))

    def __bool__(self) -> bool:
        return len(self.starts) > 1

    def significance(self) -> Floats:
        packed = self.packed
        # A last field of no bits splits nothing, and so gives the loss as it stands.
        words, shifts = np.append(packed.words, 0) + 3, np.append(packed.shifts, np.uint64(0))
        fields = np.append(packed.fields, np.uint64(0))
        unused = np.flatnonzero(np.append(self.unused, True))
        steps = 4 * int(self.starts[-1]) * len(unused)
        tasks = [
            (
                self.items,
                self.starts,
                words[part],
                shifts[part],
                fields[part],
                self.n_levels,
                self.loss,
            )
            for part in np.array_split(unused, self.budget.jobs)
        ]
        losses = np.concatenate(self.budget.map(_measure, tasks, steps=steps)) / self.scale
        gains = np.zeros(len(self.unused))
        gains[self.unused] = np.round(np.maximum(losses[-1] - losses[:-1], 0), 12)
        return gains

    def split(self, attribute: int) -> None:
        packed, n_items = self.packed, int(self.starts[-1])
        items = np.empty((n_items, self.items.shape[1]), np.uint64)
        starts = np.zeros(n_items // 2 + 2, np.int64)
        field = (packed.words[attribute] + 3, packed.shifts[attribute], packed.fields[attribute])
        split = _split.sized(6 * n_items)
        n_blocks = split(self.items, self.starts, *field, self.n_levels, items, starts)
        self.items, self.starts, self.unused[attribute] = items, starts[: n_blocks + 1], False


def _measure(task: tuple[Words, Ints, Ints, Words, Words, int, int]) -> Floats:
    return _losses.sized(4 * int(task[1][-1]) * len(task[2]))(*task)


@helper
def _term(count: int, loss: int, logs: Floats) -> float:
    if loss != _ENTROPY:
        return float(count) * count
    return float(logs[count]) if count < len(logs) else count * math.log2(count)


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
                for place in range(n_in_class):
                    seen = class_levels[place]
                    block_levels[n_in_block] = seen
                    n_in_block += in_block[seen] == 0
                    in_block[seen] += in_class[seen]
                    terms[seen] += _term(in_class[seen], loss, logs)
                    in_class[seen] = 0
            for place in range(n_in_block):
                seen = block_levels[place]
                size = in_block[seen]
                impurity = _term(size, loss, logs) - terms[seen]
                if loss == _METRIC:
                    impurity /= size
                elif loss == _OUTSIDE and impurity > 0:
                    impurity = float(size)
                total += impurity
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
    counts, places = np.zeros(n_levels, np.int64), np.empty(n_levels, np.int64)
    labels, mixed = np.empty(n_levels, np.uint64), np.zeros(n_levels, np.bool_)
    levels = np.empty(n_levels, np.int64)
    n_blocks = 0
    for block in range(len(starts) - 1):
        n_seen = 0
        for item in range(starts[block], starts[block + 1]):
            level = (items[item, word] & field) >> shift
            if counts[level] == 0:
                levels[n_seen], labels[level], mixed[level] = level, items[item, 2], False
                n_seen += 1
            counts[level] += 1
            mixed[level] |= labels[level] != items[item, 2]
        for seen in levels[:n_seen]:
            if mixed[seen]:
                places[seen] = new_starts[n_blocks]
                new_starts[n_blocks + 1] = new_starts[n_blocks] + counts[seen]
                n_blocks += 1
            counts[seen] = 0
        for item in range(starts[block], starts[block + 1]):
            level = (items[item, word] & field) >> shift
            if mixed[level]:
                for part in range(items.shape[1]):
                    new_items[places[level], part] = items[item, part]
                places[level] += 1
    return n_blocks
