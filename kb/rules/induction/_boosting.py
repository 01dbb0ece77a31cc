"""The kernels of scored rules: the gradient, the best test to extend a rule by, and refitting.

They allocate nothing and use no slices, which keeps them quick to compile.
"""

import math
from typing import TypeVar

from kb.rules.induction.bins import Octets
from kb.runtime.bits import Floats, Ints
from kb.runtime.jit import Kernel, helper

Amount = TypeVar("Amount", float, Floats)

# The tests at a bin. At the bin of the missing cells, EQUAL and OTHER ask whether a cell is there.
UP_TO, ABOVE, EQUAL, OTHER = range(4)
NO_TEST = -1
# The curvature that a search adds to that of the rows, so that a few rows promise little.
SEARCH_RIDGE = 2.0
# A bound is chosen among those that have this share of the best gain.
_NEAR_BEST = 0.35
# Gains closer than this factor differ by rounding errors, and the first of them is taken.
_CLEARLY_MORE = 1 + 1e-9
_LONGEST_STEP = 1.5


@Kernel
def differentiate(
    shares: Floats,
    classes: Ints,
    weights: Floats,
    rows: Ints,
    factors: Floats,
    watched: Ints,
    stats: Floats,
    totals: Floats,
) -> float:
    """Put into `stats` the slopes and then the curvatures of the loss, for the `watched` classes.

    Each of `rows` stands for as many as its factor says. `totals`, which start at 0, get the sums
    of `stats`. Return the sum of the squared errors.
    """
    n_watched, squares = len(watched), 0.0
    for index in range(len(rows)):
        row = rows[index]
        weight = weights[row] * factors[index]
        for each in range(n_watched):
            share = shares[row, watched[each]]
            error = (1.0 if classes[row] == watched[each] else 0.0) - share
            slope, curve = error * weight, (share * (1 - share) + 1e-12) * weight
            stats[row, each], stats[row, n_watched + each] = slope, curve
            totals[each] += slope
            totals[n_watched + each] += curve
            squares += error * slope * factors[index]
    # Take out of the slopes what the base scores could gain.
    for each in range(n_watched):
        base_step = totals[each] / totals[n_watched + each]
        for row in rows:
            stats[row, each] -= stats[row, n_watched + each] * base_step
    return squares


@helper
def newton_gain(slope: Amount, curve: Amount, all_curves: Amount) -> Amount:
    """Return twice the fall in loss that a Newton step on one class's score promises.

    `all_curves` is the curvature of all rows, as the base scores move too.
    """
    return slope * slope / (curve * (1 - curve / all_curves) + SEARCH_RIDGE)


@Kernel
def rate_rows(stats: Floats, rows: Ints, curves: Floats, totals: Floats) -> float:
    """Return the gain of a rule that matches `rows`. `totals` start at 0, and get their `stats`."""
    for row in rows:
        for part in range(len(totals)):
            totals[part] += stats[row, part]
    gain = 0.0
    for each in range(len(curves)):
        gain += newton_gain(totals[each], totals[len(curves) + each], curves[each])
    return gain


@Kernel
def add_up(
    bins: Octets, stats: Floats, rows: Ints, attributes: Ints, starts: Ints, sums: Floats
) -> None:
    """Add the `stats` of some rows to `sums`, where attribute a's bins begin at `starts[a]`."""
    width = stats.shape[1]
    for row in rows:
        for attribute in attributes:
            at = starts[attribute] + bins[row, attribute]
            if width == 2:
                sums[at, 0] += stats[row, 0]
                sums[at, 1] += stats[row, 1]
            else:
                for part in range(width):
                    sums[at, part] += stats[row, part]


@Kernel
def rate_tests(
    sums: Floats,
    attributes: Ints,
    starts: Ints,
    luck: Floats,
    noise: float,
    curves: Floats,
    running: Floats,
    gains: Floats,
) -> None:
    """Put into `gains[bin, test]` what a test gains beyond its `luck` times `noise`.

    A row of `sums` has the loss's slope for each class, and then its curvatures. `curves` are those
    of all rows. `running` is scratch space of shape (2, width).
    """
    n_classes = len(curves)
    for attribute in attributes:
        first, end = starts[attribute], starts[attribute + 1]
        for part in range(2 * n_classes):
            known = 0.0
            for at in range(first + 1, end):
                known += sums[at, part]
            running[0, part], running[1, part] = 0.0, known
        for at in range(first, end):
            own = 1.0 if at > first else 0.0
            for part in range(2 * n_classes):
                running[0, part] += own * sums[at, part]
            for test in range(4):
                if luck[at, test] == math.inf:
                    continue
                # The rows that pass are a signed sum of those up to the bin, in it, and known.
                up_to = 1.0 if test == UP_TO else -1.0 if test == ABOVE else 0.0
                within = 1.0 if test == EQUAL else -own if test == OTHER else 0.0
                known = 1.0 if test == ABOVE or test == OTHER else 0.0  # noqa: SIM109
                gain = 0.0
                for each in range(n_classes):
                    other = n_classes + each
                    slope = up_to * running[0, each] + within * sums[at, each]
                    slope += known * running[1, each]
                    curve = up_to * running[0, other] + within * sums[at, other]
                    curve += known * running[1, other]
                    gain += newton_gain(slope, curve, curves[each])
                gains[at, test] = gain - noise * luck[at, test]


@Kernel
def take_best_test(
    gains: Floats, attributes: Ints, starts: Ints, softness: float
) -> tuple[int, int, int]:
    """Return the attribute, bin and test of most gain, or NO_TEST; and set that gain to 0.

    A bound is the median of those near the best, each weighed by its likelihood, which falls by a
    factor of e with each `softness` of gain. That varies less by chance than the best does.
    """
    best, chosen, test, most = 0, 0, NO_TEST, 0.0
    for attribute in attributes:
        for at in range(starts[attribute], starts[attribute + 1]):
            for each in range(4):
                if gains[at, each] > most * _CLEARLY_MORE:
                    best, chosen, test, most = attribute, at, each, gains[at, each]
    if test == NO_TEST:
        return 0, 0, NO_TEST
    if test == UP_TO or test == ABOVE:  # noqa: SIM109
        total = 0.0
        for at in range(starts[best], starts[best + 1]):
            total += _likelihood(gains[at, test], most, softness)
        chosen, below = starts[best] - 1, 0.0
        while below < 0.499 * total:
            chosen += 1
            below += _likelihood(gains[chosen, test], most, softness)
    gains[chosen, test] = 0
    return best, chosen - starts[best], test


@helper
def _likelihood(gain: float, most: float, softness: float) -> float:
    return math.exp((gain - most) / softness) if gain > _NEAR_BEST * most else 0.0


@Kernel
def refit(
    rows: Ints,
    classes: Ints,
    weights: Floats,
    lasso: float,
    ridge: float,
    trend: float,
    scores: Floats,
    shares: Floats,
    work: Floats,
) -> None:
    """Take a damped Newton step on the `scores` of the rule that matches `rows`.

    With a `trend` of 1 or -1, the scores stay ascending or descending. `shares`, the softmax of
    each row's summed scores, is kept up to date. `work` is scratch space of shape (3, n_classes).
    """
    n_classes = len(scores)
    for each in range(n_classes):
        work[0, each], work[1, each] = 0.0, 0.0
    for row in rows:
        weight = weights[row]
        for each in range(n_classes):
            share = shares[row, each]
            work[0, each] -= weight * share
            work[1, each] += weight * share * (1 - share)
        work[0, classes[row]] += weight
    highest = -math.inf
    for each in range(n_classes):
        # The classes' steps interact, and would overshoot if each took its full length.
        old, stiff = scores[each], (2.0 if n_classes == 2 else 1.5) * work[1, each] + 0.1
        pull = stiff * old + work[0, each]
        new = math.copysign(max(abs(pull) - lasso, 0.0), pull) / (stiff + ridge)
        work[0, each] = min(max(new, old - _LONGEST_STEP), old + _LONGEST_STEP)
        highest = max(highest, trend * work[0, each])
        work[2, each] = highest
    lowest = math.inf
    for each in range(n_classes - 1, -1, -1):
        # The mean of the highest score before and the lowest after keeps to the trend.
        lowest = min(lowest, trend * work[0, each])
        new = trend * (work[2, each] + lowest) / 2 if trend else work[0, each]
        work[2, each] = math.exp(new - scores[each])
        scores[each] = new
    for row in rows:
        total = 0.0
        for each in range(n_classes):
            shares[row, each] *= work[2, each]
            total += shares[row, each]
        total = 1 / total
        for each in range(n_classes):
            shares[row, each] *= total
