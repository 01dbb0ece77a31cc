"""Decimals as integers, so that sums and differences of them compare exactly."""

import numpy as np

from kb.runtime.bits import Codes, Floats, Ints
from kb.tables.table import Table

# No two decimals of up to 15 digits are the same float.
_MAX_DIGITS = 15
# Any sum of weights below this is exact as a float.
_MAX_TOTAL_WEIGHT = 2**50


def as_integers(numbers: Floats) -> Ints | None:
    """Multiply decimals by a power of ten that makes all whole; None if they are too long.

    >>> as_integers(np.array([0.1, 0.25])).tolist(), as_integers(np.array([1 / 3]))
    ([10, 25], None)
    """
    for digits in range(_MAX_DIGITS + 1):
        scaled = np.rint(numbers * 10.0**digits)
        if np.abs(scaled).max(initial=0) >= 10**_MAX_DIGITS:
            break
        if np.array_equal(scaled / 10.0**digits, numbers):
            return scaled.astype(np.int64)
    return None


def whole_weights(table: Table) -> Ints:
    """Return a whole number for each row, in proportion to its weight; 1 if there are none.

    Measures and shares are ratios, which the factor leaves alone. Long weights are rounded.
    """
    weights = table.weights
    if weights is None:
        return np.ones(len(table), np.int64)
    whole = as_integers(weights)
    if whole is not None and whole.sum(dtype=np.float64) <= _MAX_TOTAL_WEIGHT:
        return whole
    shares = weights / weights.max()
    rounded: Ints = np.rint(shares * (_MAX_TOTAL_WEIGHT // len(shares))).astype(np.int64)
    return rounded.clip(min=1)


def sums_by(groups: Ints | Codes, weights: Ints, n_groups: int = 0) -> Ints:
    """Add up whole weights by group."""
    return np.bincount(groups, weights, n_groups).astype(np.int64)
