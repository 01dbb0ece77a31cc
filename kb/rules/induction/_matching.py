"""Kernel helpers that match a rule against the granules of `Regions`, chunk by chunk.

A rule is an array of rows `(attribute, low, high)`. On an ordered attribute each row is one bound,
or the test for a missing value.
"""

from typing import NamedTuple

import numpy as np

from kb.rules.induction.regions import CHUNK_WORDS, Regions
from kb.runtime.bits import ONE, ZERO, Ints, Words
from kb.runtime.jit import helper, lowest
from kb.tables.table import MISSING

NONE = -1


class Validity(NamedTuple):
    """What makes a rule valid. Granules are in the order of the regions.

    Without `good`, it matches no `negatives`, and a missing value that matches anything does so
    (`lenient`). Otherwise the `good` objects are at least `precision` of those it matches.
    """

    positives: Words
    negatives: Words
    lenient: bool
    good: Ints
    sizes: Ints
    precision: float


@helper
def select(
    regions: Regions, rule: Ints, skip: int, chunk: int, lenient: bool, among: Words, out: Words
) -> int:
    """Put into `out[0]` those of `among` in a chunk that match all of a rule but its row `skip`.

    Return the number of words, or 0 if none matches. `out` has shape (3, CHUNK_WORDS).
    """
    for index in range(len(rule)):
        least, most = regions.lows[rule[index, 0], chunk], regions.highs[rule[index, 0], chunk]
        outside = most < rule[index, 1] or least > rule[index, 2]
        if outside and index != skip and not (lenient and least == MISSING):
            return 0
    first = chunk * CHUNK_WORDS
    source = among[first : first + CHUNK_WORDS]
    size, found = len(source), ZERO
    matched, reaches, exceeds = out[0], out[1], out[2]
    for word in range(size):
        matched[word] = source[word]
        found |= source[word]
    for index in range(len(rule) - 1, -1, -1):
        attribute, low, high = rule[index, 0], rule[index, 1], rule[index, 2]
        inside = low <= regions.lows[attribute, chunk] and regions.highs[attribute, chunk] <= high
        if found == ZERO or inside or index == skip:
            continue
        # Compare all levels with both ends at once, from the lowest bit up.
        for word in range(size):
            reaches[word], exceeds[word] = ~ZERO, ZERO
        for number in range(regions.starts[attribute], regions.starts[attribute + 1]):
            plane = regions.bits[number, first : first + size]
            above_low, above_high = ZERO if low & 1 else ~ZERO, ZERO if high & 1 else ~ZERO
            for word in range(size):
                bits, one, other = plane[word], reaches[word], exceeds[word]
                reaches[word] = (one & bits) | (above_low & (one | bits))
                exceeds[word] = (other & bits) | (above_high & (other | bits))
            low, high = low >> 1, high >> 1
        if lenient:
            for word in range(size):
                reaches[word] |= regions.absent[attribute, first + word]
        found = ZERO
        for word in range(size):
            matched[word] &= reaches[word] & ~exceeds[word]
            found |= matched[word]
    return 0 if found == ZERO else size


@helper
def list_matches(
    regions: Regions,
    rule: Ints,
    skip: int,
    chunk: int,
    lenient: bool,
    among: Words,
    out: Words,
    indices: Ints,
) -> int:
    """As `select`, but list the granules in `indices`, and return their number."""
    count = 0
    for word in range(select(regions, rule, skip, chunk, lenient, among, out)):
        bits = out[0, word]
        while bits != ZERO:
            indices[count] = 64 * (chunk * CHUNK_WORDS + word) + lowest(bits)
            bits &= bits - ONE
            count += 1
    return count


@helper
def valid(
    regions: Regions,
    validity: Validity,
    rule: Ints,
    skip: int,
    home: int,
    out: Words,
    indices: Ints,
) -> bool:
    """Whether a rule without its row `skip` is valid. A witness is sought from the chunk `home`."""
    n_chunks = -(-len(validity.negatives) // CHUNK_WORDS)
    if len(validity.good) == 0:
        for step in range(n_chunks):
            if select(
                regions,
                rule,
                skip,
                (home + step) % n_chunks,
                validity.lenient,
                validity.negatives,
                out,
            ):
                return False
        return True
    good, matched = 0, 0
    for chunk in range(n_chunks):
        for among in (validity.positives, validity.negatives):
            for found in range(
                list_matches(regions, rule, skip, chunk, False, among, out, indices)
            ):
                good += validity.good[indices[found]]
                matched += validity.sizes[indices[found]]
    return good >= validity.precision * matched - 1e-9


@helper
def widen(
    regions: Regions,
    validity: Validity,
    rule: Ints,
    bound: int,
    home: int,
    out: Words,
    indices: Ints,
) -> None:
    """Move a bound of a valid rule out until the nearest negative that the other rows match."""
    attribute, low, high = rule[bound, 0], rule[bound, 1], rule[bound, 2]
    if low > 1:
        rule[bound, 1] = 2
    else:
        rule[bound, 2] = regions.tops[attribute] - 1
    n_chunks = regions.lows.shape[1]
    for step in range(n_chunks):
        if rule[bound, 1] == low and rule[bound, 2] == high:
            break
        chunk = (home + step) % n_chunks
        count = list_matches(
            regions, rule, NONE, chunk, validity.lenient, validity.negatives, out, indices
        )
        for found in range(count):
            level = np.int64(regions.levels[indices[found], attribute])
            if low > 1:
                rule[bound, 1] = max(rule[bound, 1], level + 1)
            else:
                rule[bound, 2] = min(rule[bound, 2], level - 1)
