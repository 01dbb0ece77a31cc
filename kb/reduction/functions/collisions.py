"""Testing sets of attributes: one fails if it leaves two rows of different labels alike.

A set alone is tested by hashing the rows. Sets that a search gives in a run share many attributes,
and few pairs of rows are alike on those, so one pass lists these pairs for the whole run. Each
other attribute then gets a bitset of the pairs that are alike on it, and a test is an AND of those.
"""

import math

import numpy as np

from kb.runtime.bits import ONE, ZERO, Codes, Flags, Ints, Words
from kb.runtime.jit import Kernel, helper, lowest, popcount
from kb.tables.packing import Packed, first_alike, hash_slots, slot_of

_SHORTEST_RUN = 3
_PAIRS_A_ROW = 4


def steps_to_hash(rows: Words) -> int:
    """Estimate the steps of testing one set alone."""
    return 4 * rows.size


def collisions(packed: Packed, labels: Ints, most: int, masks: Words) -> tuple[Flags, Words, int]:
    """Return which masks fail, the XORs of up to `most` pairs for each, and the steps taken."""
    rows, failed = packed.rows, np.zeros(len(masks), np.bool_)
    found = np.empty((len(masks) * most, packed.width), np.uint64)
    collide = _collide.sized(len(masks) * steps_to_hash(rows))
    n_found, n_passes, n_words = collide(
        rows, packed.words, packed.fields, labels, masks, hash_slots(len(rows)), most, failed, found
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
def _mark_alike(xors: Words, field: np.uint64, alike: Words) -> None:
    """Set a bit for each pair whose XOR is 0 within a field."""
    for chunk in range(len(alike)):
        some, bits = xors[64 * chunk : 64 * chunk + 64], ZERO
        for pair in range(len(some)):
            bits |= np.uint64(some[pair] & field == ZERO) << np.uint64(pair)
        alike[chunk] = bits


@helper
def _copy_pairs(pairs: Words, n_pairs: int, flagged: Words, found: Words) -> int:
    """Copy the flagged pairs while there is room, and return their number."""
    n_found = 0
    for chunk in range(len(flagged)):
        left = flagged[chunk]
        while left:
            pair = 64 * chunk + lowest(left)
            if pair >= n_pairs or n_found == len(found):
                return n_found
            for word in range(len(pairs)):
                found[n_found, word] = pairs[word, pair]
            n_found += 1
            left &= left - ONE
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
    rows: Words,
    words: Ints,
    fields: Words,
    labels: Ints,
    masks: Words,
    slots: Codes,
    most: int,
    failed: Flags,
    found: Words,
) -> tuple[int, int, int]:
    n_rows, width = rows.shape
    shared, links = np.empty(width, np.uint64), np.empty((3, n_rows), np.int32)
    pairs = np.empty((width, _PAIRS_A_ROW * n_rows), np.uint64)
    alike = np.empty((len(fields), pairs.shape[1] // 64 + 1), np.uint64)
    marked, colliding = np.empty(len(fields), np.bool_), np.empty(alike.shape[1], np.uint64)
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
            marked[:] = False
        n_chunks = (n_pairs + 63) // 64
        for index in range(start, end):
            room = found[n_found : n_found + most]
            if n_pairs < 0:
                n_new = _by_hashing(rows, labels, masks[index], slots, room)
            else:
                colliding[:n_chunks] = ~ZERO
                for attribute in range(len(fields)):
                    word, field = words[attribute], fields[attribute]
                    if not masks[index, word] & ~shared[word] & field:
                        continue
                    if not marked[attribute]:
                        _mark_alike(pairs[word, :n_pairs], field, alike[attribute, :n_chunks])
                        marked[attribute] = True
                        n_words += n_pairs
                    for chunk in range(n_chunks):
                        colliding[chunk] &= alike[attribute, chunk]
                n_new = _copy_pairs(pairs, n_pairs, colliding[:n_chunks], room)
                n_words += len(fields) * (8 + n_chunks)
            failed[index] = n_new > 0
            n_found += n_new
        start, n_passes = end, n_passes + 1
    return n_found, n_passes, n_words
