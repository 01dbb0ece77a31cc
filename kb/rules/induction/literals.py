"""What rule induction works on: granules as bit planes, the targets, and ranges as conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kb.reduction.granules import Granules
from kb.rules.model.rule import Conclusion, Condition
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Flags, Ints, Words, n_words, pack
from kb.runtime.ragged import Ragged
from kb.tables.discretize import is_graded
from kb.tables.table import MISSING, Column, Table
from kb.values.attribute import Value


@dataclass(frozen=True)
class Planes:
    """The levels of all granules, one bitset of granules for each bit of each attribute.

    Attribute a has the planes `bits[starts[a]:starts[a + 1]]`, lowest bit first. `absent` holds,
    for each attribute, the granules whose missing value matches anything; it has no rows unless
    the granules' blocks overlap.
    """

    bits: Words
    starts: Ints
    absent: Words

    @classmethod
    def of(cls, granules: Granules, order: Ints | None = None) -> Self:
        """Make the planes of the granules, in their own order or in `order`."""
        rows = granules.firsts if order is None else granules.firsts[order]
        width = n_words(len(rows))
        planes, absent = [np.zeros((0, width), np.uint64)], [np.zeros((0, width), np.uint64)]
        for column in granules.table.conditions:
            levels = column.levels[rows]
            weights = 1 << np.arange((column.n_levels - 1).bit_length(), dtype=np.int32)
            planes.append(pack(levels & weights[:, None] != 0))
            if granules.relation.overlapping:
                absent.append(pack(levels[None] == MISSING))
        starts = np.cumsum([len(part) for part in planes], dtype=np.int64)
        return cls(np.concatenate(planes), starts, np.concatenate(absent))


@dataclass(frozen=True)
class Target:
    """A conclusion to find rules for. Such a rule matches some `positives` and no `negatives`.

    Both flag granules. `classes` count from 0.
    """

    classes: tuple[int, ...]
    positives: Flags
    negatives: Flags

    def conclusion(self, table: Table) -> Conclusion:
        decision = table.require_decision()
        return Conclusion(decision.name, tuple(str(decision.values[c]) for c in self.classes))

    def weights(self, granules: Granules) -> Ints:
        """Count, in each granule, the objects that would support a rule."""
        tally = granules.tally
        counts = tally.weights * np.isin(tally.classes, self.classes)
        return np.bincount(tally.granules, counts, len(granules)).astype(np.int64)


def targets(granules: Granules, *, possible: bool = False) -> Iterator[Target]:
    """Yield a target for each generalized decision or, if `possible`, each upper approximation."""
    generalized, k = granules.generalized, granules.n_classes
    if possible:
        for each in range(k):
            upper = np.array([each in classes for classes in generalized.sets])[generalized.labels]
            yield Target((each,), upper, ~upper)
        return
    own = granules.own.flags(k) if granules.relation.overlapping else None
    for label in np.flatnonzero(np.bincount(generalized.labels)).tolist():
        classes, positives = generalized.sets[label], generalized.labels == label
        if own is None:
            yield Target(classes, positives, ~positives)
        else:
            # Where blocks overlap, a rule may meet any object whose class it concludes.
            spoils = np.asarray(np.delete(own, classes, axis=1).any(axis=1))
            yield Target(classes, positives, spoils[granules.own.labels])


def range_conditions(column: Column, low: int, high: int) -> list[Condition]:
    """Return the conditions for the levels `low` to `high`. Only ranges span several."""
    if low == MISSING:
        return [Condition(column.name, "missing")]
    if column.cuts is None:
        return [Condition(column.name, "=", column.values[low - 1])]
    if low == high and (code := code_at(column, low)) is not None:
        return [Condition(column.name, "=", code)]
    above = [Condition(column.name, ">=", column.cuts[low - 2])] if low > 1 else []
    below = [Condition(column.name, "<", column.cuts[high - 1])] if high <= len(column.cuts) else []
    return above + below


def code_at(column: Column, level: int) -> Value | None:
    """Return the code of a range that holds just one: `2 <= deck < 3` is `deck = 2`."""
    if column.cuts is None or not 1 < level <= len(column.cuts) or not is_graded(column):
        return None
    return column.values[level - 1] if column.cuts == tuple(column.values[1:]) else None


def rules_of_ranges(
    table: Table, ranges: Ints, premises: Ragged, conclusions: Sequence[Conclusion], concludes: Ints
) -> RuleSet:
    """Make rules whose premises number the rows `(attribute, low, high)` of `ranges`.

    `ranges` must be in ascending order, and so must each premise. The rules come sorted by their
    conditions, and then by conclusion.
    """
    used = np.flatnonzero(np.bincount(premises.items, minlength=len(ranges)))
    numbers: dict[Condition, int] = {}
    expansions = Ragged.of(
        [
            [
                numbers.setdefault(each, len(numbers))
                for each in range_conditions(table.conditions[attribute], low, high)
            ]
            for attribute, low, high in ranges[used].tolist()
        ]
    )
    ranks = np.zeros(len(ranges), np.int64)
    ranks[used] = np.arange(len(used))
    premises = Ragged(premises.starts, ranks[premises.items])
    order = np.lexsort([concludes, *_sort_keys(premises, len(used))[::-1]])
    premises = premises.take(order)
    if (expansions.lengths == 1).all():
        premises = Ragged(premises.starts, expansions.items[premises.items])
    else:
        expanded = expansions.take(premises.items)
        premises = Ragged(expanded.starts[premises.starts], expanded.items)
    return RuleSet(list(numbers), premises, conclusions, concludes[order])


def _sort_keys(lists: Ragged, n_items: int) -> Ints:
    """Pack each list into a column of integers that sort as the lists do."""
    bits = max(1, n_items.bit_length())
    a_word, lengths = 63 // bits, lists.lengths
    keys = np.zeros((-(-int(lengths.max(initial=0)) // a_word), lists.n_lists), np.int64)
    longer = np.arange(lists.n_lists)
    for index in range(int(lengths.max(initial=0))):
        longer = longer[lengths[longer] > index]
        shift = bits * (a_word - 1 - index % a_word)
        keys[index // a_word, longer] |= (lists.items[lists.starts[longer] + index] + 1) << shift
    return keys
