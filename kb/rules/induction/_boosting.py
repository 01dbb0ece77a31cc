"""The kernels of scored rules: rate every test that could extend a rule, and refit one rule.

They allocate nothing and use no slices, which keeps them quick to compile.
"""

import math

from kb.rules.induction.bins import Octets
from kb.runtime.bits import Flags, Floats, Ints
from kb.runtime.jit import Kernel

# The tests at a bin. At the bin of the missing cells, EQUAL and OTHER ask whether a cell is there.
UP_TO, ABOVE, EQUAL, OTHER = range(4)
_LONGEST_STEP = 1.5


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
    possible: Flags,
    curves: Floats,
    ridge: float,
    running: Floats,
    gains: Floats,
) -> None:
    """Put into `gains[bin, test]` twice the fall in loss that a Newton step promises.

    A row of `sums` has the loss's slope for each class, and then its curvatures. `curves` are those
    of all rows, as the base scores move too. `running` is scratch space of shape (2, width).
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
                if not possible[at, test]:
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
                    gain += slope * slope / (curve * (1 - curve / curves[each]) + ridge)
                gains[at, test] = gain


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
    each row's summed scores, is kept up to date. `work` has shape (3, n_classes), and ends with the
    curvatures in its second row.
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
