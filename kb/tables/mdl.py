"""Cuts that pay for themselves in description length (Fayyad and Irani, 1993)."""

import math

import numpy as np

from kb.runtime.bits import Codes, Flags, Floats, Ints
from kb.runtime.jit import Kernel
from kb.tables.table import Column


def entropy_terms(n_rows: int) -> Floats:
    """Return n·log₂(n) for each count up to `n_rows`."""
    counts = np.arange(n_rows + 1.0)
    terms: Floats = counts * np.log2(np.maximum(counts, 1))
    return terms


def mdl_boundaries(column: Column, decision: Column, terms: Floats) -> Ints:
    """Return the codes after which to cut. Missing cells take no part.

    Takes time in proportion to the rows times the depth of the splitting.
    """
    codes, classes = (np.require(each.codes, np.int32, ["C", "W"]) for each in (column, decision))
    ends = np.cumsum(np.bincount(codes, minlength=len(column.values) + 1))
    chosen = np.zeros(len(ends), np.bool_)
    _split.sized(10 * len(codes))(codes, classes, len(decision.values) + 1, ends, terms, chosen)
    return np.flatnonzero(chosen)


@Kernel
def _split(
    codes: Codes, classes: Codes, n_classes: int, ends: Ints, terms: Floats, chosen: Flags
) -> None:
    ordered, free = np.empty_like(classes), ends.copy()
    for row in range(len(codes)):
        free[codes[row]] -= 1
        ordered[free[codes[row]]] = classes[row]
    left, right = np.zeros(n_classes, np.int64), np.zeros(n_classes, np.int64)
    spans = [(0, len(ends) - 1)]  # the codes in (low, high]
    while spans:
        low, high = spans.pop()
        start, end = ends[low], ends[high]
        # A part's entropy times its size is terms[size] less the sum of its classes' terms.
        sum_left, sum_right, n_left, n_right = 0.0, 0.0, 0, 0
        for place in range(start, end):
            count = right[ordered[place]]
            sum_right += terms[count + 1] - terms[count]
            n_right += 1 if count == 0 else 0
            right[ordered[place]] = count + 1
        whole, n_whole = terms[end - start] - sum_right, n_right
        best, least, overhead = -1, np.inf, 0.0
        for code in range(low + 1, high + 1):
            for place in range(ends[code - 1], ends[code]):
                each = ordered[place]
                sum_left += terms[left[each] + 1] - terms[left[each]]
                sum_right += terms[right[each] - 1] - terms[right[each]]
                n_left += 1 if left[each] == 0 else 0
                n_right -= 1 if right[each] == 1 else 0
                left[each] += 1
                right[each] -= 1
            below, above = ends[code] - start, end - ends[code]
            lower, upper = terms[below] - sum_left, terms[above] - sum_right
            if below and above and lower + upper < least - 1e-9:
                best, least = code, lower + upper
                overhead = n_left * lower / below + n_right * upper / above
        for place in range(start, end):
            left[ordered[place]] = 0
        if best < 0 or n_whole < 2:
            continue
        labels = n_whole * math.log2(3) + math.log2(1 - 2 * 3.0**-n_whole)
        cost = math.log2(end - start - 1) + labels - n_whole * whole / (end - start) + overhead
        if whole - least > cost:
            chosen[best] = True
            spans.append((low, best))
            spans.append((best, high))
