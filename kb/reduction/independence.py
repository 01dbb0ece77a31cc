"""Chi-squared tests of whether the class is independent of an attribute."""

import math
from typing import NamedTuple

import numpy as np

from kb.runtime.bits import Codes, Floats, Ints


class ChiSquared(NamedTuple):
    """Chi-squared statistics, and their degrees of freedom."""

    statistic: Floats
    freedom: Ints

    @property
    def chance(self) -> Floats:
        """The p-values, by Wilson and Hilferty. Far out in the tail they err on the safe side."""
        variance = 2 / (9 * self.freedom)
        scores = (np.cbrt(self.statistic / self.freedom) - 1 + variance) / np.sqrt(variance)
        return np.array([math.erfc(score / math.sqrt(2)) / 2 for score in scores.tolist()])


def association(bins: Codes, groups: Codes, classes: Codes, weights: Floats | None) -> ChiSquared:
    """Test, for each row of `bins`, whether it is independent of the class within `groups`.

    The statistic is the smaller of Pearson's and the likelihood ratio, as each overstates the
    evidence in its own kind of sparse table.
    """
    shape = (int(groups.max()) + 1, int(classes.max()) + 1, int(bins.max()) + 1)
    cells = (groups.astype(np.int64) * shape[1] + classes) * shape[2]
    counts = None if weights is None else _effective(weights)
    seen = np.array([np.bincount(cells + each, counts, math.prod(shape)) for each in bins])
    seen = seen.reshape(-1, *shape)
    by_bin, by_class = seen.sum(axis=2, keepdims=True), seen.sum(axis=3, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = by_bin * by_class / by_bin.sum(axis=3, keepdims=True)
        pearson = np.nansum((seen - expected) ** 2 / expected, axis=(1, 2, 3))
        ratio = 2 * np.nansum(seen * np.log(seen / expected), axis=(1, 2, 3))
    n_bins, n_classes = ((each > 0).sum(axis=(2, 3)) for each in (by_bin, by_class))
    freedom = ((n_bins - 1).clip(min=0) * (n_classes - 1).clip(min=0)).sum(axis=1)
    return ChiSquared(np.minimum(pearson, ratio), freedom.clip(min=1))


def trend(ranks: Floats, classes: Codes, weights: Floats | None) -> ChiSquared:
    """Test whether the classes differ in their mean rank (Kruskal and Wallis)."""
    counts = np.ones(len(ranks)) if weights is None else _effective(weights)
    ranks = ranks - np.average(ranks, weights=counts)
    sizes, sums = np.bincount(classes, counts), np.bincount(classes, counts * ranks)
    between = (sums[sizes > 0] ** 2 / sizes[sizes > 0]).sum()
    statistic = between / np.average(ranks**2, weights=counts)
    return ChiSquared(np.array([statistic]), np.array([max(1, np.count_nonzero(sizes) - 1)]))


def _effective(weights: Floats) -> Floats:
    """Scale weights to add up to the number of independent rows that they are worth (Kish)."""
    shares = weights / weights.max()
    scaled: Floats = shares * (shares.sum() / (shares @ shares))
    return scaled
