"""A table's columns as bins that fit in a byte, and sets of bins as conditions.

A set of bins is an `int` with one bit for each. Bin 0 holds the missing cells.
"""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kb.errors import OptionError
from kb.reduction.relations import indiscernibility
from kb.rules.induction.folds import NO_WEIGHT
from kb.rules.model.rule import Condition
from kb.runtime.bits import Flags, Floats, Ints
from kb.tables.discretize import is_graded
from kb.tables.table import MISSING, Column, Table
from kb.values.attribute import Value

MAX_BINS = 250
Octets = NDArray[np.uint8]
# The bins that a premise allows, by the index of each attribute that it tests.
Premise = dict[int, int]
PremiseKey = frozenset[tuple[int, int]]


@dataclass(frozen=True)
class Bins:
    """The bins of one column. `of_code` gives the bin of each of the column's codes.

    A column of numbers or dates has a bin on each side of its `cuts`. Symbols and codes have one
    for each of `values`, and if `pooled` a last one for all rarer values. `direction` is 1 or -1
    if a higher bin must never lower, or never raise, the decision.
    """

    name: str
    of_code: Octets
    cuts: tuple[Value, ...] | None = None
    values: tuple[Value, ...] = ()
    ordered: bool = True
    pooled: bool = False
    direction: int = 0
    _terms: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, column: Column, weights: Floats, direction: int = 0) -> Self:
        """Bin a column, which has its cuts if it holds numbers or dates."""
        if column.cuts is not None:
            step = len(column.cuts) // MAX_BINS + 1
            cuts = column.cuts[step - 1 :: step]
            ranges = replace(
                column, codes=np.arange(1, len(column.values) + 1, dtype=np.int32), cuts=cuts
            ).levels
            one_each = np.array_equal(ranges, np.arange(1, len(cuts) + 2))
            coded = one_each and is_graded(column) and not direction
            values = tuple(column.values) if coded else ()
            return cls(column.name, _with_missing(ranges), cuts, values, direction=direction)
        order = column.attribute.order
        if direction and not order and column.ranks is not None:
            order = tuple(str(column.values[i]) for i in np.argsort(column.ranks[1:]).tolist())
        if direction and len(order) > MAX_BINS:
            raise OptionError(f"{column.name}: a direction takes at most {MAX_BINS} symbols")
        if 0 < len(order) <= MAX_BINS:
            ranks = [order.index(str(value)) + 1 for value in column.values]
            return cls(column.name, _with_missing(ranks), None, order, direction=direction)
        counts = np.bincount(column.codes, weights, len(column.values) + 1)[1:]
        common = np.sort(np.argsort(-counts, kind="stable")[:MAX_BINS])
        bins = np.full(len(counts), len(common) + 1)
        bins[common] = np.arange(1, len(common) + 1)
        values = tuple(column.values[index] for index in common.tolist())
        pooled = len(common) < len(counts)
        return cls(column.name, _with_missing(bins), None, values, ordered=False, pooled=pooled)

    @cached_property
    def top(self) -> int:
        """The highest bin."""
        return len(self.values) + self.pooled if self.cuts is None else len(self.cuts) + 1

    @cached_property
    def known(self) -> int:
        """The set of all bins but that of the missing cells."""
        return span(1, self.top)

    def terms(self, allowed: int) -> int:
        """Count the terms that it takes to say a set of bins."""
        if allowed not in self._terms:
            self._terms[allowed] = sum(max(1, len(c.values)) for c in self.conditions(allowed))
        return self._terms[allowed]

    def allowed(self, condition: Condition) -> int | None:
        """Return the bins in which a condition holds; None if it holds in part of one."""
        if condition.op == "missing":
            return 1 << MISSING
        if condition.op in ("<", ">="):
            if self.cuts is None or condition.value not in self.cuts:
                return None
            below = span(1, bisect_left(self.cuts, condition.values[0]) + 1)
            return below if condition.op == "<" else self.known & ~below
        if condition.op not in ("=", "in", "!=", "not in"):
            return None
        if not set(condition.values) <= set(self.values):
            return None
        named = sum(1 << self.values.index(value) + 1 for value in set(condition.values))
        return named if condition.op in ("=", "in") else self.known & ~named

    def conditions(self, allowed: int) -> list[Condition]:
        """Return the conditions that hold in just the allowed bins."""
        if allowed == 1 << MISSING:
            return [Condition(self.name, "missing")]
        if allowed == self.known:
            return [Condition(self.name, "not in", ())]
        low, high = (allowed & -allowed).bit_length() - 1, allowed.bit_length() - 1
        if self.cuts is not None and allowed == span(low, high):
            # A code at either end keeps its bound, which also takes in codes not yet seen.
            single_code = self.values and low == high and (1 < low < self.top or self.top == 2)
            if not single_code:
                above = [Condition(self.name, ">=", self.cuts[low - 2])] if low > 1 else []
                below = [Condition(self.name, "<", self.cuts[high - 1])] if high < self.top else []
                return above + below
        inside = tuple(v for index, v in enumerate(self.values, 1) if allowed >> index & 1)
        outside = tuple(v for index, v in enumerate(self.values, 1) if not allowed >> index & 1)
        # The pooled values cannot be named, so a set with them names the values outside it.
        negated = high == self.top if self.pooled else len(outside) < len(inside)
        if negated:
            if len(outside) > 1:
                return [Condition(self.name, "not in", outside)]
            return [Condition(self.name, "!=", outside[0])]
        if len(inside) > 1:
            return [Condition(self.name, "in", inside)]
        return [Condition(self.name, "=", inside[0])]


@dataclass(frozen=True)
class Sample:
    """Weighted rows to fit scores to. `bins` has shape (n_rows, n_attributes).

    `classes` index `labels`, which are in the decision's own order. `gaps` tells whether a rule may
    ask if a value is missing.
    """

    columns: tuple[Bins, ...]
    bins: Octets
    classes: Ints
    weights: Floats
    labels: tuple[str, ...]
    gaps: bool
    _rows: dict[PremiseKey, Ints] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, table: Table, weights: Floats, labels: tuple[str, ...]) -> Self:
        """Bin a table that has its cuts."""
        decision, directions = table.require_decision(), table.directions
        columns = tuple(Bins.of(c, weights, directions.get(c.name, 0)) for c in table.conditions)
        bins = np.empty((len(table), len(columns)), np.uint8)
        for index, column in enumerate(table.conditions):
            bins[:, index] = columns[index].of_code[column.codes]
        ranks = np.array([0, *(labels.index(str(value)) for value in decision.values)])
        gaps = not indiscernibility(table).overlapping
        return cls(columns, bins, ranks[decision.codes], weights, labels, gaps)

    def __len__(self) -> int:
        return len(self.classes)

    def reweighted(self, weights: Floats) -> Self:
        """Return the rows that have a weight above 0, with that weight."""
        rows = np.flatnonzero(weights > NO_WEIGHT)
        return replace(
            self, bins=self.bins[rows], classes=self.classes[rows], weights=weights[rows]
        )

    def matches(self, premise: Premise, rows: Ints) -> Ints:
        """Return those of `rows` that a premise matches."""
        for attribute, allowed in premise.items():
            rows = rows.compress(bin_flags(allowed).take(self.bins[:, attribute][rows]))
        return rows

    def rows(self, premise: Premise) -> Ints:
        """Return all rows that a premise matches. They are kept, as each trial asks again."""
        if (name := key(premise)) not in self._rows:
            self._rows[name] = self.matches(premise, np.arange(len(self)))
        return self._rows[name]

    def terms(self, premise: Premise) -> int:
        """Count the terms of a premise."""
        return sum(self.columns[attribute].terms(bins) for attribute, bins in premise.items())


def key(premise: Premise) -> PremiseKey:
    """Return a premise in a form that hashes."""
    return frozenset(premise.items())


@lru_cache(maxsize=1 << 12)
def bin_flags(allowed: int) -> Flags:
    """Turn a set of bins into a flag for each bin that a byte can hold."""
    octets = np.frombuffer(allowed.to_bytes(32, "little"), np.uint8)
    return np.unpackbits(octets, bitorder="little").view(np.bool_)


def span(low: int, high: int) -> int:
    """Return the set of the bins from `low` to `high`.

    >>> bin(span(1, 3))
    '0b1110'
    """
    return (1 << high + 1) - (1 << low)


def _with_missing(bins: ArrayLike) -> Octets:
    return np.append(MISSING, bins).astype(np.uint8)
