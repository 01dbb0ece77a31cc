"""Dividing a table's objects into folds, so that weights and repeated rows count alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kb.runtime.bits import Codes, Floats, Ints
from kb.tables.table import Column, Table

# With fewer granules, each repeat of a row is taken for an object of its own.
_FEW_GRANULES = 100
# A method holds out rows of a table of this many objects: three folds, or a quarter of a long one.
MIN_OBJECTS = 30
_LONG_TABLE = 3_000
_MAX_ROWS = 60_000
# What rounding may leave of a weight that is held out whole.
NO_WEIGHT = 1e-9


@dataclass(frozen=True)
class Objects:
    """A table's distinct rows in a fixed order, with weights, and the granule of each.

    A granule here is a set of rows with equal values in all conditions. Where weights are
    `counts`, each unit of weight is one observation. Otherwise they only tell how much a row
    matters, as in a survey or a table with copied rows: then they have a mean of 1, and no row
    is tested against its own copy. `total` counts the table's objects, and `unit` those that a
    weight of 1 stands for.
    """

    table: Table
    weights: Floats
    granules: Ints
    counts: bool
    total: float
    unit: float

    @classmethod
    def of(cls, table: Table, max_rows: int = _MAX_ROWS) -> Self:
        """Merge the equal rows of a table. Past `max_rows`, the large classes are sampled."""
        granules = _ranks(table.conditions, np.zeros(len(table), np.int64))
        cells = _ranks([table.require_decision()], granules)
        firsts = np.unique(cells, return_index=True)[1]
        weights, granules = np.bincount(cells, table.weights).astype(np.float64), granules[firsts]
        total = float(weights.sum())
        # Copies agree in their class. Independent objects of a noisy table often do not.
        mixed = np.bincount(granules)[granules] > 1
        counts = granules[-1] + 1 < _FEW_GRANULES or weights[mixed].sum() > total / 2
        counts = bool(counts and total >= len(weights))
        unit = 1.0 if counts else float(weights.mean())
        kept, factors = _sampled(table.require_decision().codes[firsts], max_rows)
        weights = weights[kept] * factors / unit
        distinct = replace(take_with_cuts(table, firsts[kept]), weights=weights)
        granules = np.unique(granules[kept], return_inverse=True)[1]
        return cls(distinct, weights, granules, counts, max(total, len(firsts)), unit)

    @cached_property
    def density(self) -> float:
        """The share of all combinations of values that the table has; 0 if it is inconsistent."""
        n_granules = int(self.granules[-1]) + 1
        sizes = [len(column.values) + (not column.codes.all()) for column in self.table.conditions]
        if n_granules < len(self.table) or sum(size > 1 for size in sizes) < 2:
            return 0.0
        return n_granules / math.prod(sizes)

    @cached_property
    def trials(self) -> Floats:
        """The weights that a method holds out in each of its trials."""
        return self.held_out(3) if len(self.weights) < _LONG_TABLE else self.held_out(4)[:1]

    @property
    def n_tested(self) -> float:
        """The objects that are held out in some trial."""
        return float(self.trials.sum()) * self.unit

    def held_out(self, n_folds: int, seed: int = 0) -> Floats:
        """Return the weight of each row in each fold, in shape (n_folds, n_rows)."""
        # Unlike `default_rng`, this generator promises the same stream in every version of numpy.
        random, rows = np.random.RandomState(seed), np.arange(len(self.weights))
        classes = self.table.require_decision().codes
        units = np.zeros((n_folds, len(rows)))
        if not self.counts:
            firsts = np.unique(self.granules, return_index=True)[1]
            units[deal(classes[firsts], n_folds, random)[self.granules], rows] = 1
            return units * self.weights
        units[deal(classes, n_folds, random), rows] = 1
        left = np.ceil(np.minimum(self.weights, 2**30)).astype(np.int64) - 1
        for fold in range(n_folds):
            drawn = random.binomial(left, 1 / (n_folds - fold))
            units[fold] += drawn
            left -= drawn
        shares: Floats = units / units.sum(axis=0)
        return shares * self.weights


def take_with_cuts(table: Table, rows: Ints) -> Table:
    """Return some rows with the table's cuts, which `Table.take` drops."""
    taken = table.take(rows)
    pairs = zip(taken.conditions, table.conditions, strict=True)
    return replace(taken, conditions=tuple(replace(new, cuts=old.cuts) for new, old in pairs))


def reweighted(table: Table, weights: Floats) -> Table:
    """Return the rows that have a weight above 0, with that weight."""
    rows = np.flatnonzero(weights > NO_WEIGHT)
    return replace(table.take(rows), weights=weights[rows])


def deal(classes: Codes, n_folds: int, random: np.random.RandomState) -> Ints:
    """Return a fold for each item. Folds differ by at most one item, in all and in each class."""
    items = random.permutation(len(classes))
    items = items[np.argsort(classes[items], kind="stable")]
    folds = np.empty(len(classes), np.int64)
    folds[items] = np.arange(len(classes)) % n_folds
    return folds


def _sampled(classes: Codes, max_rows: int) -> tuple[Ints, Floats]:
    """Choose rows, sparing the small classes, and return the factors that restore their shares."""
    if len(classes) <= max_rows:
        return np.arange(len(classes)), np.ones(len(classes))
    sizes = np.bincount(classes)
    chances = np.minimum(1, max_rows / np.count_nonzero(sizes) / np.maximum(sizes, 1))[classes]
    rows = np.flatnonzero(np.random.RandomState(0).random_sample(len(classes)) < chances)
    return rows, chances.max() / chances[rows]


def _ranks(columns: Iterable[Column], keys: Ints) -> Ints:
    """Rank rows by `keys` and then by their values in these columns. Equal rows share a rank."""
    bound = int(keys.max()) + 1
    for column in columns:
        n_codes = len(column.values) + 1
        if bound * n_codes >= 1 << 63:
            keys, bound = np.unique(keys, return_inverse=True)[1], len(keys)
        keys, bound = keys * n_codes + column.codes, bound * n_codes
    return np.unique(keys, return_inverse=True)[1]
