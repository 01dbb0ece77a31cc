"""The kernels of rule boosting: improve one rule's conditions, and refit all rules' scores.

A premise is an array of flags, of shape (n_attributes, n_bins), for the bins that it allows.
`stats` has a row for each object: the loss's slope for each class, and then its curvatures.
"""

import math
from typing import NamedTuple

import numpy as np

from kb.rules.induction.bins import Octets
from kb.runtime.bits import ONE, ZERO, Flags, Floats, Ints, Words
from kb.runtime.jit import Kernel, helper, lowest
from kb.tables.table import MISSING

_MAX_MOVES = 12
_LONGEST_STEP = 1.5


class Space(NamedTuple):
    """The premises to choose from, and what they cost.

    `gaps` tells whether `is missing` may be said. A premise tests at most `most` attributes. Its
    gain is multiplied by `thrift` for each condition, and by a root of that for each further value.
    `curves` are the curvatures of each class, summed over all objects.
    """

    tops: Ints
    ordered: Flags
    gaps: bool
    most: int
    thrift: float
    ridge: float
    curves: Floats


@Kernel
def climb(space: Space, bins: Octets, stats: Floats, premise: Flags) -> None:
    """Add, change or drop the test of one attribute at a time while the gain rises."""
    n_attributes, width = len(space.tops), stats.shape[1]
    sums = np.zeros((n_attributes, premise.shape[1], width))
    total, trial = np.zeros(width), np.zeros((3, premise.shape[1]), np.bool_)
    # How many tests each row fails, and the sum of their attributes: its one failure, if one.
    fails, failed = np.zeros(len(bins), np.int64), np.zeros(len(bins), np.int64)
    costs = np.zeros(n_attributes)
    trial[2, :] = True
    for attribute in range(n_attributes):
        costs[attribute] = _cost(space, attribute, premise[attribute])
        if costs[attribute]:
            _retest(bins, attribute, trial[2], premise[attribute], fails, failed)
    reached = 0.0
    for _ in range(_MAX_MOVES):
        _add_up(space, bins, stats, fails, failed, sums)
        chosen, spent, full = -1, costs.sum(), np.count_nonzero(costs) >= space.most
        for attribute in range(n_attributes):
            if full and not costs[attribute]:
                continue
            gain = _best_test(space, attribute, sums[attribute], premise[attribute], trial, total)
            gain *= space.thrift ** (spent - costs[attribute])
            if gain > reached * (1 + 1e-9):
                chosen, reached = attribute, gain
                _copy(trial[0], trial[2])
        if chosen < 0:
            break
        _retest(bins, chosen, premise[chosen], trial[2], fails, failed)
        _copy(trial[2], premise[chosen])
        costs[chosen] = _cost(space, chosen, premise[chosen])


@helper
def _copy(source: Flags, target: Flags) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@helper
def _retest(
    bins: Octets, attribute: int, old: Flags, new: Flags, fails: Ints, failed: Ints
) -> None:
    for row in range(len(bins)):
        change = int(old[bins[row, attribute]]) - int(new[bins[row, attribute]])
        fails[row] += change
        failed[row] += change * attribute


@helper
def _add_up(
    space: Space, bins: Octets, stats: Floats, fails: Ints, failed: Ints, sums: Floats
) -> None:
    """Sum `stats` in each attribute's bins, over the rows that pass the tests of all others."""
    width = stats.shape[1]
    for attribute in range(bins.shape[1]):
        for place in range(space.tops[attribute] + 1):
            for part in range(width):
                sums[attribute, place, part] = 0.0
    for row in range(len(bins)):
        if fails[row] == 1:
            _add(stats[row], 1.0, sums[failed[row], bins[row, failed[row]]])
        elif fails[row] == 0 and width == 2:
            slope, curve = stats[row, 0], stats[row, 1]
            for attribute in range(bins.shape[1]):
                sums[attribute, bins[row, attribute], 0] += slope
                sums[attribute, bins[row, attribute], 1] += curve
        elif fails[row] == 0:
            for attribute in range(bins.shape[1]):
                _add(stats[row], 1.0, sums[attribute, bins[row, attribute]])


@helper
def _add(source: Floats, times: float, target: Floats) -> None:
    for part in range(len(source)):
        target[part] += times * source[part]


@helper
def _gain(space: Space, total: Floats) -> float:
    """Return twice the fall in loss that a Newton step promises, if the base scores move too."""
    n_classes, gain = len(total) // 2, 0.0
    for each in range(n_classes):
        whole, inside = space.curves[each], total[n_classes + each]
        gain += total[each] ** 2 * whole / (inside * (whole - inside) + space.ridge * whole)
    return gain


@helper
def _cost(space: Space, attribute: int, allowed: Flags) -> float:
    top, size = space.tops[attribute], 0
    for place in range(1, top + 1):
        size += int(allowed[place])
    if allowed[MISSING]:
        return 0.0 if size == top else 1.0
    if space.ordered[attribute]:
        return 2.0 - int(allowed[1]) - int(allowed[top])
    return 0.5 + 0.5 * max(1, min(size, top - size))


@helper
def _total(sums: Floats, allowed: Flags, top: int, total: Floats) -> None:
    for part in range(len(total)):
        total[part] = 0.0
    for place in range(top + 1):
        if allowed[place]:
            _add(sums[place], 1.0, total)


@helper
def _allow(allowed: Flags, low: int, high: int) -> None:
    for place in range(len(allowed)):
        allowed[place] = low <= place <= high


@helper
def _best_test(
    space: Space, attribute: int, sums: Floats, now: Flags, trial: Flags, total: Floats
) -> float:
    """Put an attribute's best test, which may be none, into `trial[0]`, and return its gain."""
    top = space.tops[attribute]
    _allow(trial[0], MISSING, len(now))
    _total(sums, trial[0], top, total)
    best = _gain(space, total)
    if space.gaps and top and _gain(space, sums[MISSING]) * space.thrift > best:
        best = _gain(space, sums[MISSING]) * space.thrift
        _allow(trial[0], MISSING, MISSING)
    if top == 0:
        return best
    if space.ordered[attribute]:
        gain = _best_range(space, top, sums, now, trial[1], total)
    else:
        _add(sums[MISSING], -1.0, total)
        gain = _best_subset(space, top, sums, trial[1], total)
    if gain > best:
        _copy(trial[1], trial[0])
    return max(gain, best)


@helper
def _best_range(
    space: Space, top: int, sums: Floats, now: Flags, allowed: Flags, total: Floats
) -> float:
    """Move one end of the present range. A bound goes in the middle of a run of empty bins."""
    low, high = 1, top
    while not now[MISSING] and not now[low]:
        low += 1
    while not now[MISSING] and not now[high]:
        high -= 1
    best, best_low, best_high, curve = 0.0, 1, top, len(total) // 2
    for start, end, step in ((low, top, 1), (high, 1, -1)):
        factor = space.thrift if start != (1 if step == 1 else top) else 1.0
        for part in range(len(total)):
            total[part] = 0.0
        last = 0
        for place in range(start, end + step, step):
            if sums[place, curve] > 0:
                gain = _gain(space, total) * factor * space.thrift if last else 0.0
                if gain > best:
                    stop = last + step * ((abs(place - last) - 1) // 2)
                    best, best_low, best_high = gain, min(start, stop), max(start, stop)
                _add(sums[place], 1.0, total)
                last = place
        if factor < 1 and _gain(space, total) * factor > best:
            best = _gain(space, total) * factor
            best_low, best_high = min(start, end), max(start, end)
    _allow(allowed, best_low, best_high)
    return best


@helper
def _best_subset(space: Space, top: int, sums: Floats, allowed: Flags, total: Floats) -> float:
    """Start from the best single value or its opposite, and flip values while that gains.

    `total` holds the sums over all values.
    """
    best, chosen, alone, curve = 0.0, 0, True, len(total) // 2
    for place in range(1, top + 1):
        if sums[place, curve] > 0:
            _add(sums[place], -1.0, total)
            inside, outside = _gain(space, sums[place]), _gain(space, total)
            _add(sums[place], 1.0, total)
            if max(inside, outside) > best:
                best, chosen, alone = max(inside, outside), place, inside >= outside or top == 1
    if chosen == 0:
        return 0.0
    for place in range(len(allowed)):
        allowed[place] = place != MISSING and (place == chosen) == alone
    _total(sums, allowed, top, total)
    best, size, root = best * space.thrift, 1 if alone else top - 1, math.sqrt(space.thrift)
    while top > 3:
        chosen = 0
        for place in range(1, top + 1):
            change = -1 if allowed[place] else 1
            if sums[place, curve] > 0 and 0 < size + change < top:
                _add(sums[place], change, total)
                gain = _gain(space, total) * root ** (1 + min(size + change, top - size - change))
                _add(sums[place], -change, total)
                if gain > best * (1 + 1e-9):
                    best, chosen = gain, place
        if chosen == 0:
            break
        change = -1 if allowed[chosen] else 1
        _add(sums[chosen], change, total)
        allowed[chosen], size = not allowed[chosen], size + change
    return best


@Kernel
def refit(
    matched: Words,
    rules: Ints,
    classes: Ints,
    ridges: Floats,
    lasso: float,
    keep: float,
    scores: Floats,
    worth: Floats,
    shares: Floats,
) -> None:
    """Take a damped Newton step on the scores of each of `rules` in turn; rule 0 is not penalised.

    The new scores are multiplied by `keep`, so that 0 takes a rule out. `shares`, the softmax of
    each row's summed scores, is kept up to date, and `worth` gets the loss that each rule saves.
    """
    n_classes = shares.shape[1]
    rows, sums = np.zeros(len(shares), np.int64), np.zeros((3, n_classes))
    slope, curve, factor = sums[0], sums[1], sums[2]
    for rule in rules:
        size = 0
        for word in range(matched.shape[1]):
            bits = matched[rule, word]
            while bits != ZERO:
                rows[size], size = 64 * word + lowest(bits), size + 1
                bits &= bits - ONE
        sums[:] = 0.0
        for row in rows[:size]:
            for each in range(n_classes):
                slope[each] -= shares[row, each]
                curve[each] += shares[row, each] * (1 - shares[row, each])
            slope[classes[row]] += 1.0
        l1, l2 = (lasso, ridges[rule]) if rule else (0.0, 0.01)
        worth[rule] = 0.0
        for each in range(n_classes):
            # The classes' steps interact, and would overshoot if each took its full length.
            old, stiff = scores[rule, each], 1.5 * curve[each] + 0.1
            pull = stiff * old + slope[each]
            new = math.copysign(max(abs(pull) - l1, 0.0), pull) / (stiff + l2)
            new = keep * min(max(new, old - _LONGEST_STEP), old + _LONGEST_STEP)
            scores[rule, each], factor[each] = new, math.exp(new - old)
            worth[rule] += new * new * (curve[each] * (1 - size / len(shares)) + l2)
        for row in rows[:size]:
            total = 0.0
            for each in range(n_classes):
                shares[row, each] *= factor[each]
                total += shares[row, each]
            total = 1 / total
            for each in range(n_classes):
                shares[row, each] *= total
