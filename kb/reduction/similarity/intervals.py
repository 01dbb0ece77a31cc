"""When two intervals are similar: their overlap is at least `level` times their hull.

For [a, b] and [c, d], `min(b, d) - max(a, c) >= level * (max(b, d) - min(a, c))` is the strictest
of four inequalities, one for each choice of ends, so it holds just when all four do:

    b - a >= level * (d - c)        b + level * a >= c + level * d
    d - c >= level * (b - a)        d + level * c >= a + level * b

Each side belongs to one interval alone: the left sides are its *offers*, the right sides its
*demands*. Two intervals are similar when each offers what the other demands. So all pairs can be
related by sorting, and equal points need no rule of their own.

Numbers count as the decimals that are written: floats decide where they are clear, else integers.
"""

from decimal import Decimal
from fractions import Fraction
from math import lcm
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kb.errors import OptionError
from kb.reduction.decimals import as_integers
from kb.runtime.bits import Flags, Floats, Ints

Numbers = NDArray[Any]

# Relative to the largest end, floats miss the difference of two sides by far less than this.
_DOUBT = 2.0**-47
_TINY = 1e-300


def check_level(level: float) -> None:
    """Raise OptionError unless `level` is in (0, 1]."""
    if not (isinstance(level, Real) and 0 < level <= 1):
        raise OptionError(f"similarity: expected a level above 0 and at most 1, found {level!r}")


def similar(lows: Floats, highs: Floats, low: float, high: float, level: float) -> Flags:
    """Tell which intervals have a similarity of at least `level` to [low, high]. NaN has none.

    >>> similar(np.array([0.0, 0.0]), np.array([0.3, 0.29]), 0.0, 1.0, 0.3).tolist()
    [True, False]
    """
    lows, highs = np.append(lows, low), np.append(highs, high)
    with np.errstate(over="ignore", invalid="ignore"):
        slack = _slack_to_last(*_sides(lows, highs, level, 1))
        doubt = _doubt(np.maximum(np.maximum(highs, -lows), max(high, -low)))
    flags: Flags = slack > doubt
    unclear = np.flatnonzero(~(np.abs(slack) > doubt) | np.isinf(slack))
    if np.isnan(low):
        return flags[:-1]
    unclear = np.append(unclear[~np.isnan(lows[unclear])], len(lows) - 1)
    if (lows[unclear] == low).all() and (highs[unclear] == high).all():
        flags[unclear] = True
    else:
        flags[unclear] = _slack_to_last(*_exact_sides(lows[unclear], highs[unclear], level)) >= 0
    return flags[:-1]


def ranked_sides(lows: Floats, highs: Floats, level: float) -> tuple[Ints, Ints]:
    """Return offers and demands, each of shape (2, n), as ranks below 2n that compare exactly."""
    with np.errstate(over="ignore", invalid="ignore"):
        sides = np.concatenate(_sides(lows, highs, level, 1), axis=1)
        ordered = np.sort(sides)
        doubt = _doubt(np.maximum(highs, -lows).max(initial=0))
        clear = np.isfinite(ordered).all() and (np.diff(ordered) > doubt).all()
    if not clear:
        sides = np.concatenate(_exact_sides(lows, highs, level), axis=1)
    ranks = np.array([np.unique(row, return_inverse=True)[1] for row in sides], np.int64)
    return ranks[:, : len(lows)], ranks[:, len(lows) :]


def _sides(lows: Numbers, highs: Numbers, above: float, below: int) -> tuple[Numbers, Numbers]:
    """Return offers and demands for the level `above / below`, both multiplied by `below`."""
    widths = highs - lows
    offers = np.array([below * widths, below * highs + above * lows])
    return offers, np.array([above * widths, below * lows + above * highs])


def _slack_to_last(offers: Numbers, demands: Numbers) -> Numbers:
    """Return by how much each interval and the last one meet their strictest inequality."""
    slack: Numbers = np.minimum(offers - demands[:, -1:], offers[:, -1:] - demands).min(axis=0)
    return slack


def _doubt(magnitudes: Floats) -> Floats:
    # Four times the largest end bounds every difference: where that overflows, all is in doubt.
    return 4 * magnitudes * _DOUBT + _TINY


def _exact_sides(lows: Floats, highs: Floats, level: float) -> tuple[Numbers, Numbers]:
    above, below = Fraction(repr(float(level))).as_integer_ratio()
    ends = _whole(np.concatenate([lows, highs]))
    if 4 * below * max(1, int(np.abs(ends).max(initial=0))) >= 2**63:
        ends = ends.astype(object)
    return _sides(ends[: len(lows)], ends[len(lows) :], above, below)


def _whole(numbers: Floats) -> Numbers:
    """Multiply decimals by one factor that makes them all integers."""
    if (whole := as_integers(numbers)) is not None:
        return whole
    ratios = [Decimal(repr(number)).as_integer_ratio() for number in numbers.tolist()]
    scale = lcm(*{below for _, below in ratios})
    return np.array([above * (scale // below) for above, below in ratios], object)
