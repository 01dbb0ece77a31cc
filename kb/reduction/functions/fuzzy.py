"""Fuzzy-rough dependency (Jensen and Shen, 2009).

An object's degree is its distance to the nearest object of another class, and the dependency is
the mean degree. One pass over the pairs gives the dependency of a set, and also that of each set
with one attribute more, or one fewer.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from kb.reduction.decimals import whole_weights
from kb.reduction.functions.base import Measure, with_member
from kb.runtime.bits import ONE, ZERO, Flags, Floats, Ints
from kb.runtime.budget import Budget
from kb.runtime.jit import Kernel, helper, lowest
from kb.tables.table import Table

_CHUNK = 256
# The objects that a span of others is compared with in one go, so that they stay in the cache.
_TILE = 2_048
# One instruction compares about this many positions.
_LANES = 4


class _Objects(NamedTuple):
    """Objects in order of class: their positions by `columns` and by `rows`.

    `own` is the span of each one's class, and `caps` bounds its degree from above.
    """

    columns: Floats
    rows: Floats
    own: Ints
    caps: Floats


class FuzzyDependency(Measure):
    """1 less the mean degree, among `points` of shape (n_attributes, n_objects).

    `degrees` are those on all attributes, by row.
    """

    name = "fuzzy dependency"

    def __init__(self, table: Table, budget: Budget, points: Floats) -> None:
        classes = table.require_decision().codes
        order = np.argsort(classes, kind="stable")
        ends = np.cumsum(np.bincount(classes))
        own = np.column_stack([ends[classes[order] - 1], ends[classes[order]]])
        columns = np.ascontiguousarray(points[:, order])
        self._objects = _Objects(columns, np.ascontiguousarray(columns.T), own, np.ones(len(order)))
        weights = whole_weights(table)[order]
        self._shares, self._budget = weights / weights.sum(), budget
        self.steps = len(table) ** 2 + 1_000
        self._losses: dict[bytes, float] = {}
        caps = self._measure(np.ones(len(points), np.bool_), adding=False)
        # No degree is higher on fewer attributes, so no farther rival needs a second look.
        self._objects = self._objects._replace(caps=caps)
        self.degrees: Floats = caps[np.argsort(order)]

    def loss(self, chosen: Flags) -> float:
        if chosen.tobytes() not in self._losses:
            self._measure(chosen, adding=False)
        return self._losses[chosen.tobytes()]

    def gains(self, chosen: Flags) -> Floats:
        larger = (with_member(chosen, index) for index in range(len(chosen)))
        if any(each.tobytes() not in self._losses for each in larger):
            self._measure(chosen, adding=True)
        return super().gains(chosen)

    def loss_without(self, chosen: Flags, attribute: int) -> float:
        if with_member(chosen, attribute, member=False).tobytes() not in self._losses:
            self._measure(chosen, adding=False)
        return super().loss_without(chosen, attribute)

    def _measure(self, chosen: Flags, *, adding: bool) -> Floats:
        """Note the losses of a set and of its neighbours, and return its degrees."""
        used, n_objects = np.flatnonzero(chosen), len(self._shares)
        parts = self._budget.map_spans(
            partial(_degrees, self._objects, used, adding),
            n_objects,
            steps_each=(len(used) + 2) * n_objects // _LANES,
            what="comparing objects",
        )
        degrees = np.concatenate(list(parts))
        # A matrix product may round columns differently, and a loss must not depend on its column.
        *neighbours, own = (1 - (self._shares[:, None] * degrees).sum(axis=0)).tolist()
        self._losses[chosen.tobytes()] = own
        for index in np.flatnonzero(chosen != adding).tolist():
            self._losses[with_member(chosen, index, member=adding).tobytes()] = neighbours[index]
        return degrees[:, -1].copy()


def _degrees(objects: _Objects, used: Ints, adding: bool, span: slice) -> Floats:
    """Return, for each object, its degree with each attribute added or dropped, and then as is."""
    caps = objects.caps[span]
    degrees = np.repeat(caps[:, None], len(objects.columns) + 1, axis=1)
    kernel = _with_one_more if adding else _with_one_fewer
    run = kernel.sized(len(caps) * objects.columns.size)
    own = objects.own[span]
    for start in range(0, len(objects.rows), _TILE):
        end = min(start + _TILE, len(objects.rows))
        run(
            objects.columns,
            objects.rows,
            own.clip(start, end),
            used,
            span.start,
            start,
            end,
            degrees,
        )
    return degrees


@helper
def _widen(column: Floats, position: float, distances: Floats) -> None:
    for index in range(len(distances)):
        # Written so that NaN, which matches anything, changes nothing.
        distance = abs(column[index] - position)
        distances[index] = distance if distance > distances[index] else distances[index]


@helper
def _widen_two(column: Floats, position: float, largest: Floats, second: Floats) -> None:
    for index in range(len(largest)):
        distance, before = abs(column[index] - position), largest[index]
        smaller = before if before < distance else distance
        largest[index] = distance if distance > before else before
        second[index] = smaller if smaller > second[index] else second[index]


@helper
def _n_below(distances: Floats, bound: float) -> int:
    count = 0
    for index in range(len(distances)):
        count += int(distances[index] < bound)
    return count


@helper
def _bits_below(distances: Floats, start: int, bound: float) -> np.uint64:
    """Set a bit for each of the 64 distances from `start` on that is below a bound."""
    some, bits = distances[start : start + 64], ZERO
    for index in range(len(some)):
        bits |= np.uint64(some[index] < bound) << np.uint64(index)
    return bits


@helper
def _lower(one: Floats, other: Floats, floor: float, degrees: Floats) -> None:
    """Lower the degree with each attribute added, given a rival that is `floor` away without."""
    for attribute in range(len(one)):
        distance = abs(one[attribute] - other[attribute])
        distance = distance if distance > floor else floor
        degrees[attribute] = distance if distance < degrees[attribute] else degrees[attribute]


@Kernel
def _with_one_more(
    columns: Floats,
    rows: Floats,
    own: Ints,
    used: Ints,
    first: int,
    begin: int,
    end: int,
    degrees: Floats,
) -> None:
    room = np.empty(_CHUNK)
    for one in range(first, first + len(degrees)):
        found, point = degrees[one - first], rows[one]
        bound, nearest = found.max(), found[-1]
        for low, high in ((begin, own[one - first, 0]), (own[one - first, 1], end)):
            for start in range(low, high, _CHUNK):
                distances = room[: min(_CHUNK, high - start)]
                distances[:] = 0.0
                for attribute in used:
                    _widen(columns[attribute, start:], point[attribute], distances)
                lowered = False
                for offset in range(0, len(distances), 64):
                    near = _bits_below(distances, offset, bound)
                    while near:
                        index, near, lowered = offset + lowest(near), near & (near - ONE), True
                        nearest = min(nearest, distances[index])
                        _lower(point, rows[start + index], distances[index], found)
                if lowered:
                    bound = max(nearest, found[:-1].max()) if len(point) else nearest
        found[-1] = nearest


@Kernel
def _with_one_fewer(
    columns: Floats,
    rows: Floats,
    own: Ints,
    used: Ints,
    first: int,
    begin: int,
    end: int,
    degrees: Floats,
) -> None:
    """Without an attribute, a distance changes only if that one gave it: to the second largest."""
    room = np.empty((2, _CHUNK))
    for one in range(first, first + len(degrees)):
        found, point = degrees[one - first], rows[one]
        nearest = found[-1]
        for low, high in ((begin, own[one - first, 0]), (own[one - first, 1], end)):
            for start in range(low, high, _CHUNK):
                size = min(_CHUNK, high - start)
                largest, second = room[0, :size], room[1, :size]
                largest[:], second[:] = 0.0, 0.0
                n_near = size
                for count, attribute in enumerate(used):
                    _widen_two(columns[attribute, start:], point[attribute], largest, second)
                    if count % 4 == 3 or count == len(used) - 1:
                        n_near = _n_below(second, nearest)
                        if not n_near:
                            break
                for offset in range(0, size if n_near else 0, 64):
                    near = _bits_below(second, offset, nearest)
                    while near:
                        index, near = offset + lowest(near), near & (near - ONE)
                        if second[index] >= nearest:
                            continue
                        nearest = min(nearest, largest[index])
                        other = rows[start + index]
                        for attribute in used:
                            if abs(point[attribute] - other[attribute]) > second[index]:
                                found[attribute] = min(found[attribute], second[index])
        for attribute in range(len(found)):
            found[attribute] = min(found[attribute], nearest)
