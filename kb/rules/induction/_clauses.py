"""Kernels for the discernibility functions of single objects."""

import numpy as np

from kb.rules.induction.literals import Planes
from kb.runtime.bits import ONE, ZERO, Codes, Flags, Ints, Words, bit, n_words
from kb.runtime.jit import Kernel, helper, lowest, popcount

UNUSED = -1
# Closing up the granules that are left costs about as much as absorbing with this many clauses.
_CLAUSES_A_SQUEEZE = 256


def object_clauses(planes: Planes, negatives: Words, levels: Codes) -> tuple[Words, Ints, Words]:
    """Return the absorbed clauses that tell each object from all `negatives`, shortest first.

    `levels` has shape (n_objects, n_attributes), with UNUSED where an attribute takes no part.
    Also return where each object's clauses start, and for each object and attribute the granules
    that share its level.
    """
    n_objects, n_attributes = levels.shape
    n_negatives = int(np.bitwise_count(negatives).sum())
    sharing = np.empty((n_objects, n_attributes, len(negatives)), np.uint64)
    # Room for the worst case costs nothing until it is written to.
    clauses = np.empty((n_objects * n_negatives, n_words(n_attributes)), np.uint64)
    starts = np.zeros(n_objects + 1, np.int64)
    steps = 8 * sharing.size + n_objects * n_attributes * min(n_negatives, 50)
    _clauses.sized(steps)(
        planes.bits, planes.starts, planes.absent, negatives, levels, sharing, clauses, starts
    )
    return clauses[: starts[-1]], starts, sharing


def first_finds(sets: Words, objects: Ints, sharing: Words, positives: Words, seeds: Ints) -> Flags:
    """Flag the rules that no earlier positive granule matches, so that each rule is made once.

    Rule i takes the attributes `sets[i]` from object `objects[i]`, granule `seeds[objects[i]]`.
    """
    first = np.ones(len(sets), np.bool_)
    _first_finds.sized(10 * len(sets))(sets, objects, sharing, positives, seeds, first)
    return first


@helper
def _share(bits: Words, first: int, end: int, level: int, shared: Words) -> None:
    shared[:] = ~ZERO
    for plane in range(first, end):
        flip = ZERO if level >> (plane - first) & 1 else ~ZERO
        row = bits[plane]
        for word in range(len(shared)):
            shared[word] &= row[word] ^ flip


@helper
def _count_up(counter: Words, n_digits: int, carry: Words) -> None:
    """Add one to the counts of the granules in `carry`. The counts are held as bit planes."""
    for digit in range(n_digits):
        row = counter[digit]
        for word in range(len(carry)):
            before = row[word]
            row[word] = before ^ carry[word]
            carry[word] &= before


@helper
def _absorb(differs: Words, clause: Words, left: Words, wider: Words) -> int:
    """Drop from `left` the granules whose clause contains `clause`. Return how many are left."""
    wider[:] = ~ZERO
    for part in range(len(clause)):
        members = clause[part]
        while members:
            row = differs[64 * part + lowest(members)]
            for word in range(len(wider)):
                wider[word] &= row[word]
            members &= members - ONE
    n_left = 0
    for word in range(len(left)):
        left[word] &= ~wider[word]
        n_left += popcount(left[word])
    return n_left


@helper
def _squeeze(row: Words, kept: Words) -> None:
    """Move the bits of `row` that `kept` marks to its start, and clear the rest of that word."""
    gathered, index = ZERO, 0
    for word in range(len(kept)):
        bits, members = row[word], kept[word]
        while members:
            gathered |= ((bits >> np.uint64(lowest(members))) & ONE) << np.uint64(index & 63)
            members &= members - ONE
            index += 1
            if not index & 63:
                row[(index >> 6) - 1], gathered = gathered, ZERO
    if index & 63:
        row[index >> 6] = gathered


@Kernel
def _clauses(
    bits: Words,
    plane_starts: Ints,
    absent: Words,
    negatives: Words,
    levels: Codes,
    sharing: Words,
    clauses: Words,
    starts: Ints,
) -> None:
    """Take the nearest granule that is left: its clause is minimal, and absorbs many at once.

    When few granules are left, they move together into the first `used` words.
    """
    n_attributes, width = levels.shape[1], len(negatives)
    most_digits = 1
    while n_attributes >> most_digits:
        most_digits += 1
    differs = np.empty((n_attributes, width), np.uint64)
    distances = np.empty((most_digits, width), np.uint64)
    left, spare, nearest = (
        np.empty(width, np.uint64),
        np.empty(width, np.uint64),
        np.empty(width, np.uint64),
    )
    n_clauses = 0
    for seed in range(len(levels)):
        distances[:] = ZERO
        n_digits = 0
        for attribute in range(n_attributes):
            level, shared, row = (
                levels[seed, attribute],
                sharing[seed, attribute],
                differs[attribute],
            )
            _share(bits, plane_starts[attribute], plane_starts[attribute + 1], level, shared)
            counts = ZERO if level == UNUSED else ~ZERO
            for word in range(width):
                row[word] = spare[word] = ~shared[word] & counts
            if len(absent):
                for word in range(width):
                    row[word] = spare[word] = row[word] & ~absent[attribute, word]
            n_digits += (attribute + 1) >> n_digits
            _count_up(distances, n_digits, spare)

        for word in range(width):
            left[word] = negatives[word]
        used, distance, word, n_left, squeezed_at = width, -1, width, 1, n_clauses
        while n_left and distance <= n_attributes:
            if word == used:
                distance, word = distance + 1, 0
                _share(distances, 0, n_digits, distance, nearest[:used])
            elif not nearest[word] & left[word]:
                word += 1
            else:
                granule = np.uint64(lowest(nearest[word] & left[word]))
                clause = clauses[n_clauses]
                clause[:] = ZERO
                for attribute in range(n_attributes):
                    apart = (differs[attribute, word] >> granule) & ONE
                    clause[attribute >> 6] |= apart << np.uint64(attribute & 63)
                n_left = _absorb(differs, clause, left[:used], spare[:used])
                n_clauses += 1
                if n_clauses > squeezed_at + _CLAUSES_A_SQUEEZE and n_left < 32 * (used - 8):
                    for row in differs:
                        _squeeze(row, left[:used])
                    for row in distances:
                        _squeeze(row, left[:used])
                    _squeeze(left, left[:used])
                    used = word = (n_left + 63) // 64
                    distance, squeezed_at = distance - 1, n_clauses
        starts[seed + 1] = n_clauses


@Kernel
def _first_finds(
    sets: Words, objects: Ints, sharing: Words, positives: Words, seeds: Ints, first: Flags
) -> None:
    for rule in range(len(sets)):
        seed = seeds[objects[rule]]
        earlier = bit(seed) - ONE
        for word in range(seed >> 6, -1, -1):
            matched, earlier = positives[word] & earlier, ~ZERO
            for part in range(sets.shape[1]):
                members = sets[rule, part]
                while members and matched:
                    matched &= sharing[objects[rule], 64 * part + lowest(members), word]
                    members &= members - ONE
            if matched:
                first[rule] = False
                break
