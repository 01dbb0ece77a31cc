"""Testing sets of attributes: one fails if it leaves two rows of different labels alike.

A set alone is tested by hashing the rows. Sets that a search gives in a run share many attributes,
and few pairs of rows are alike on those, so one pass lists these pairs for the whole run.
"""

import math

import numpy as np

from kb.runtime.bits import ZERO, Codes, Flags, Ints, Words
from kb.runtime.jit import Kernel, helper, popcount
from kb.tables.packing import first_alike, hash_slots, slot_of

_SHORTEST_RUN = 3
_PAIRS_A_ROW = 4


def steps_to_hash(rows: Words) -> int:
    """Estimate the steps of testing one set alone."""
    return 4 * rows.size


def collisions(rows: Words, labels: Ints, most: int, masks: Words) -> tuple[Flags, Words, int]:
    """Return which masks fail, the XORs of up to `most` pairs for each, and the steps taken."""
    failed = np.zeros(len(masks), np.bool_)
    found = np.empty((len(masks) * most, rows.shape[1]), np.uint64)
    collide = _collide.sized(len(masks) * steps_to_hash(rows))
    n_found, n_passes, n_words = collide(
        rows, labels, masks, hash_slots(len(rows)), most, failed, found
    )
    return failed, found[:n_found], n_passes * steps_to_hash(rows) + n_words // 4


@helper
def _run(masks: Words, start: int, least_bits: int, shared: Words) -> tuple[int, int]:
    """Take masks while they share `least_bits`. Return where that ends, and the bits shared."""
    shared[:] = ~ZERO
    end, n_shared = start, 0
    while end < len(masks):
        n_bits = 0
        for word in range(len(shared)):
            n_bits += popcount(shared[word] & masks[end, word])
        if n_bits < least_bits:
            break
        for word in range(len(shared)):
            shared[word] &= masks[end, word]
        end, n_shared = end + 1, n_bits
    return end, n_shared


@helper
def _list_pairs(
    rows: Words, labels: Ints, mask: Words, slots: Codes, links: Codes, pairs: Words
) -> int:
    """List the XORs of the pairs that collide under `mask`, and return their number.

    If they may not fit, return minus the number of slots used. Each row is linked to the one before
    it in its slot, and all rows follow their links in step, so that no loop needs a branch.
    """
    earlier, ones, others = links[0], links[1], links[2]
    slots[:] = -1
    n_left = 0
    for row in range(len(rows)):
        slot = slot_of(rows, mask, row, slots)
        earlier[row] = others[n_left] = slots[slot]
        slots[slot] = ones[n_left] = row
        n_left += int(earlier[row] >= 0)
    n_used, n_pairs, n_seen = len(rows) - n_left, 0, 0
    if 2 * _PAIRS_A_ROW * n_used < len(rows):
        return -n_used
    while n_left:
        n_seen, n_now, n_left = n_seen + n_left, n_left, 0
        if n_seen > pairs.shape[1]:
            return -n_used
        for index in range(n_now):
            one, other, differs = np.uint32(ones[index]), np.uint32(others[index]), ZERO
            for word in range(len(mask)):
                pairs[word, n_pairs] = xor = rows[one, word] ^ rows[other, word]
                differs |= xor & mask[word]
            n_pairs += int((differs == ZERO) & (labels[one] != labels[other]))
            ones[n_left], others[n_left] = one, earlier[other]
            n_left += int(earlier[other] >= 0)
    return n_pairs


@helper
def _among_pairs(pairs: Words, n_pairs: int, mask: Words, differs: Words, found: Words) -> int:
    """Find the listed pairs that collide under `mask`, in blocks so that the loops vectorise."""
    n_found = 0
    for start in range(0, n_pairs, len(differs)):
        size = min(len(differs), n_pairs - start)
        differs[:] = ZERO
        for word in range(len(mask)):
            xors, fields, n_alike = pairs[word, start:], mask[word], 0
            for pair in range(size):
                differs[pair] |= xors[pair] & fields
                n_alike += int(differs[pair] == ZERO)
        for pair in range(size if n_alike else 0):
            if differs[pair] == ZERO:
                for word in range(len(mask)):
                    found[n_found, word] = pairs[word, start + pair]
                n_found += 1
                if n_found == len(found):
                    return n_found
    return n_found


@helper
def _by_hashing(rows: Words, labels: Ints, mask: Words, slots: Codes, found: Words) -> int:
    slots[:] = -1
    n_found = 0
    for row in range(len(rows)):
        first = first_alike(rows, mask, row, slots)
        if labels[first] != labels[row]:
            for word in range(len(mask)):
                found[n_found, word] = rows[row, word] ^ rows[first, word]
            n_found += 1
            if n_found == len(found):
                break
    return n_found


@Kernel
def _collide(
    rows: Words, labels: Ints, masks: Words, slots: Codes, most: int, failed: Flags, found: Words
) -> tuple[int, int, int]:
    n_rows, width = rows.shape
    shared, links = np.empty(width, np.uint64), np.empty((3, n_rows), np.int32)
    pairs, spare = np.empty((width, _PAIRS_A_ROW * n_rows), np.uint64), np.empty(512, np.uint64)
    # With fewer bits there are surely too many pairs; the need rises whenever there still are.
    least_bits = 0
    while 2 * _PAIRS_A_ROW << least_bits < n_rows:
        least_bits += 1
    start, n_found, n_passes, n_words = 0, 0, 0, 0
    while start < len(masks):
        end, n_shared = _run(masks, start, least_bits, shared)
        n_pairs = -1
        if end - start < _SHORTEST_RUN:
            end = start + 1
        else:
            n_pairs = _list_pairs(rows, labels, shared, slots, links, pairs)
            if n_pairs < 0:
                # Each bit at best halves the blocks.
                least_bits = n_shared + max(1, int(math.log2(n_rows / -n_pairs)))
                continue
            n_words += (end - start) * n_pairs * width
        for index in range(start, end):
            room = found[n_found : n_found + most]
            if n_pairs < 0:
                n_new = _by_hashing(rows, labels, masks[index], slots, room)
            else:
                n_new = _among_pairs(pairs, n_pairs, masks[index], spare, room)
            failed[index] = n_new > 0
            n_found += n_new
        start, n_passes = end, n_passes + 1
    return n_found, n_passes, n_words
