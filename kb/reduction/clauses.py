"""Clauses: sets of attributes, of each of which a reduct needs a member."""

import numpy as np

from kb.runtime.bits import ZERO, Flags, Words, sizes
from kb.runtime.jit import Kernel, helper

_WORDS_A_BROADCAST = 1 << 18


def meet_all(sets: Words, clauses: Words) -> Flags:
    """Return whether each set has a member in every clause."""
    meets = np.ones(len(sets), np.bool_)
    step = max(1, _WORDS_A_BROADCAST // max(1, sets.size))
    for start in range(0, len(clauses), step):
        meets &= (sets & clauses[start : start + step, None]).any(axis=2).all(axis=0)
    return meets


def absorb(clauses: Words, n_absorbed: int = 0) -> Words:
    """Drop each clause that contains another; return the rest shortest first, in a fixed order.

    None of the first `n_absorbed` may contain another, and those are not compared again.

    >>> absorb(np.array([[0b111], [0b110], [0b001], [0b110]], np.uint64)).tolist()
    [[1], [6]]
    """
    order = np.lexsort((*clauses.T, sizes(clauses)))
    ordered = clauses[order]
    run = _absorb.sized(ordered.size * min(len(ordered), 20))
    return ordered[: run(ordered, order >= n_absorbed)]


@helper
def _first_within(clauses: Words, n_clauses: int, index: int) -> int:
    """Return the first of `clauses[:n_clauses]` that lies within `clauses[index]`, or n_clauses."""
    outside = ~clauses[index, 0]
    for other in range(n_clauses):
        if clauses[other, 0] & outside == ZERO:
            beyond = ZERO
            for word in range(1, clauses.shape[1]):
                beyond |= clauses[other, word] & ~clauses[index, word]
            if beyond == ZERO:
                return other
    return n_clauses


@helper
def offer(found: Words, n_found: int) -> int:
    """Return the first clause that absorbs `found[n_found]`, or n_found if none does.

    The clause that absorbs moves halfway to the front, so that the busiest are tried first.
    """
    index = _first_within(found, n_found, n_found)
    if index > 1:
        for word in range(found.shape[1]):
            ahead = found[index // 2, word]
            found[index // 2, word] = found[index, word]
            found[index, word] = ahead
    return index


@Kernel
def _absorb(clauses: Words, is_new: Flags) -> int:
    new, n_new, n_kept = np.empty_like(clauses), 0, 0
    for index in range(len(clauses)):
        repeats = index > 0
        for word in range(clauses.shape[1]):
            repeats &= clauses[index, word] == clauses[index - 1, word]
            new[n_new, word] = clauses[index, word]
        if repeats:
            continue
        if is_new[index]:
            kept = _first_within(clauses, n_kept, index) == n_kept
        else:
            kept = _first_within(new, n_new, n_new) == n_new
        if kept:
            for word in range(clauses.shape[1]):
                clauses[n_kept, word] = clauses[index, word]
            n_kept += 1
            n_new += int(is_new[index])
    return n_kept
