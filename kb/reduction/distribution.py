"""How the objects, and their classes, are spread over the values of one attribute."""

from dataclasses import dataclass

import numpy as np

from kb.reduction.decimals import sums_by
from kb.reduction.granules import Tally
from kb.reduction.steps import range_text
from kb.runtime.bits import Ints
from kb.runtime.text import counted
from kb.tables.table import MISSING, Column
from kb.values.attribute import write_value

MAX_GROUPS = 12


@dataclass(frozen=True)
class Group:
    """The `objects` that have one value, or lie in one range, and the share of each class in them.

    `value` is None for the missing cells. Classes that do not occur have no rate.
    """

    value: str | None
    objects: int
    rates: dict[str, float]


def groups(column: Column, by_level: Tally, decision: Column | None) -> list[Group]:
    """Divide the objects by a column that has its cuts, into at most 12 groups and the missing.

    `by_level` has the classes at each of its levels. Of more ranges, neighbours are joined; of more
    values, the rarest.
    """
    counts = sums_by(by_level.granules, by_level.counts, column.n_levels)[1:]
    of_level, names = _values(column, counts) if column.cuts is None else _ranges(column, counts)
    of_cell = np.append(len(names), of_level)[by_level.granules]
    sizes = sums_by(of_cell, by_level.counts, len(names) + 1)
    rates = _rates(decision, by_level, of_cell, len(sizes))
    return [
        Group(name, int(size), rate)
        for name, size, rate in zip([*names, None], sizes, rates, strict=True)
        if size
    ]


def _values(column: Column, counts: Ints) -> tuple[Ints, list[str]]:
    shown = np.arange(len(counts))
    if len(counts) > MAX_GROUPS:
        shown = np.argsort(-counts, kind="stable")[: MAX_GROUPS - 1]
    elif column.ranks is not None:
        shown = np.argsort(column.ranks[MISSING + 1 :], kind="stable")
    of_level = np.full(len(counts), len(shown))
    of_level[shown] = np.arange(len(shown))
    names = [write_value(column.values[index]) for index in shown.tolist()]
    if len(shown) < len(counts):
        names.append(f"({counted(len(counts) - len(shown), 'other value')})")
    return of_level, names


def _ranges(column: Column, counts: Ints) -> tuple[Ints, list[str]]:
    cuts, kept = column.cuts or (), np.arange(len(counts) - 1)
    if len(counts) > MAX_GROUPS:
        below = np.cumsum(counts)
        shares = np.arange(1, MAX_GROUPS) * below[-1] / MAX_GROUPS
        kept = np.unique(np.searchsorted(below, shares).clip(max=len(cuts) - 1))
    of_level = np.searchsorted(kept, np.arange(len(counts)))
    if len(kept) == len(column.values) - 1 and counts.all():
        return of_level, [write_value(value) for value in column.values]
    ends = [None, *(cuts[index] for index in kept), None]
    return of_level, list(map(range_text, ends[:-1], ends[1:]))


def _rates(
    decision: Column | None, by_level: Tally, of_cell: Ints, n_groups: int
) -> list[dict[str, float]]:
    if decision is None:
        return [{} for _ in range(n_groups)]
    classes = decision.values
    cells = of_cell * len(classes) + by_level.classes
    weights = sums_by(cells, by_level.weights, n_groups * len(classes)).reshape(n_groups, -1)
    return [
        {str(classes[each]): float(row[each] / total) for each in row.nonzero()[0].tolist()}
        for row, total in zip(weights, weights.sum(axis=1), strict=True)
    ]
