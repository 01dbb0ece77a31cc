"""Cuts that pay for themselves in description length (Fayyad and Irani, 1993)."""

import math

import numpy as np

from kb.runtime.bits import Codes, Flags, Floats, Ints
from kb.runtime.jit import Kernel, helper
from kb.tables.table import Column, Table


class BoundaryFinder:
    """Finds where to cut the columns of one table. A row counts as often as its weight."""

    def __init__(self, table: Table) -> None:
        decision = table.require_decision()
        self.classes = np.require(decision.codes, np.int32, ["C", "W"])
        self.n_classes = len(decision.values) + 1
        # Weights are counted in whole steps, so that n·log₂(n) can be looked up.
        self.counts = np.ones(len(table), np.int64)
        if table.weights is not None:
            self.counts = np.maximum(1, table.weights.round()).clip(max=2**40).astype(np.int64)
        counts = np.arange(len(table) + 1.0)
        self.terms = counts * np.log2(np.maximum(counts, 1))

    def __call__(self, column: Column) -> Ints:
        """Return the codes after which to cut. Missing cells take no part.

        Takes time in proportion to the rows times the depth of the splitting.
        """
        codes = np.require(column.codes, np.int32, ["C", "W"])
        ends = np.cumsum(np.bincount(codes, minlength=len(column.values) + 1))
        classes, counts = np.empty_like(self.classes), np.empty_like(self.counts)
        sides, spans = np.zeros((2, self.n_classes), np.int64), np.empty((len(ends), 2), np.int64)
        chosen = np.zeros(len(ends), np.bool_)
        steps = 5 * len(codes)
        _sort.sized(steps)(codes, self.classes, self.counts, ends.copy(), classes, counts)
        _split.sized(steps)(classes, counts, ends, self.terms, sides[0], sides[1], spans, chosen)
        return np.flatnonzero(chosen)


@Kernel
def _sort(
    codes: Codes, classes: Codes, counts: Ints, ends: Ints, new_classes: Codes, new_counts: Ints
) -> None:
    for row in range(len(codes)):
        ends[codes[row]] -= 1
        new_classes[ends[codes[row]]], new_counts[ends[codes[row]]] = classes[row], counts[row]


@helper
def _term(terms: Floats, count: int) -> float:
    return terms[count] if count < len(terms) else count * math.log2(count)


@Kernel
def _split(
    classes: Codes,
    counts: Ints,
    ends: Ints,
    terms: Floats,
    left: Ints,
    right: Ints,
    spans: Ints,
    chosen: Flags,
) -> None:
    """Flag in `chosen` the codes after which to cut rows that are sorted by code."""
    spans[0, 0], spans[0, 1], n_spans = 0, len(ends) - 1, 1  # the codes in (low, high]
    while n_spans:
        n_spans -= 1
        low, high = spans[n_spans, 0], spans[n_spans, 1]
        # A part's entropy times its size is the term of its size less those of its classes.
        sum_left, sum_right, n_left, n_right, below, size = 0.0, 0.0, 0, 0, 0, 0
        for row in range(ends[low], ends[high]):
            right[classes[row]] += counts[row]
            size += counts[row]
        for each in range(len(right)):
            left[each] = 0
            sum_right += _term(terms, right[each])
            n_right += 1 if right[each] else 0
        whole, n_whole = _term(terms, size) - sum_right, n_right
        best, least, overhead = -1, math.inf, 0.0
        for code in range(low + 1, high + 1):
            for row in range(ends[code - 1], ends[code]):
                each, count = classes[row], counts[row]
                sum_left += _term(terms, left[each] + count) - _term(terms, left[each])
                sum_right += _term(terms, right[each] - count) - _term(terms, right[each])
                n_left += 1 if left[each] == 0 else 0
                n_right -= 1 if right[each] == count else 0
                left[each] += count
                right[each] -= count
                below += count
            above = size - below
            lower, upper = _term(terms, below) - sum_left, _term(terms, above) - sum_right
            if below and above and lower + upper < least - 1e-9:
                best, least = code, lower + upper
                overhead = n_left * lower / below + n_right * upper / above
        if best < 0 or n_whole < 2:
            continue
        labels = n_whole * math.log2(3) + math.log2(1 - 2 * math.exp(-n_whole * math.log(3)))
        if whole - least > math.log2(size - 1) + labels - n_whole * whole / size + overhead:
            chosen[best] = True
            spans[n_spans, 1] = best
            spans[n_spans + 1, 0], spans[n_spans + 1, 1] = best, high
            n_spans += 2
