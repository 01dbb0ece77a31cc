"""The kernels of sequential covering: grow a rule, make it minimal, drop redundant ones.

Each call of a helper is compiled anew where it stands, so a loop of two turns often takes the place
of two calls.
"""

import math
from typing import NamedTuple

import numpy as np

from kb.rules.induction._matching import NONE, Validity, list_matches, select, valid, widen
from kb.rules.induction.regions import CHUNK_WORDS, Regions
from kb.runtime.bits import ONE, ZERO, Codes, Flags, Ints, Words, bit
from kb.runtime.jit import Kernel, helper, lowest, popcount
from kb.tables.table import MISSING

_MAX_SAMPLED = 1024
_FEWEST_SAMPLED = 256
_BUCKETS = 128
# In place of a rule's length: its region has no uncovered positive, or no condition helps.
_COVERED, _HOPELESS = -1, -2


class _Scratch(NamedTuple):
    """Arrays to work in. `live` lists the chunks in which the rule still matches something.

    The first axis of `matched`, `samples` and `counts` is the side: positive, negative.
    """

    matched: Words
    live: Ints
    samples: Ints
    counts: Ints
    out: Words
    indices: Ints


@Kernel
def cover_some(
    regions: Regions,
    validity: Validity,
    region: int,
    uncovered: Words,
    hits: Codes,
    found: Ints,
    sizes: Ints,
) -> tuple[int, int]:
    """Find rules from `region` on, until all is covered or `found` or `sizes` is full.

    `found` gets their rows and `sizes` each one's length and support; `hits` counts the rules that
    match each positive. Return the region to go on from, and the number of rules.
    """
    scratch = _Scratch(
        np.zeros((2, len(uncovered)), np.uint64),
        np.zeros(len(uncovered) // CHUNK_WORDS + 1, np.int64),
        np.zeros((2, _MAX_SAMPLED), np.int64),
        np.zeros((2, max(_BUCKETS, regions.tops.max() if len(regions.tops) else 0) + 2), np.int64),
        np.zeros((3, CHUNK_WORDS), np.uint64),
        np.zeros(64 * CHUNK_WORDS, np.int64),
    )
    n_rules, used, room = 0, 0, 2 * len(regions.tops) + 1
    while region + 1 < len(regions.path_starts) and n_rules < len(sizes):
        if used + room > len(found):
            break
        rule, length = found[used : used + room], 0
        for index in range(regions.path_starts[region], regions.path_starts[region + 1]):
            step = regions.paths[index]
            length = _append(rule, length, step[0], step[1], step[2])
        length = _grow(regions, validity, uncovered, rule, length, scratch)
        if length == _COVERED:
            region += 1
        elif length != _HOPELESS:
            rule = rule[: _shorten(regions, validity, rule, length, scratch)]
            sizes[n_rules, 0] = len(rule)
            sizes[n_rules, 1] = _mark(regions, validity, rule, uncovered, hits, scratch)
            n_rules, used = n_rules + 1, used + len(rule)
    return region, n_rules


@Kernel
def drop_redundant(
    regions: Regions,
    validity: Validity,
    found: Ints,
    starts: Ints,
    rules: Ints,
    hits: Codes,
    kept: Flags,
) -> None:
    """Try `rules` in turn, and drop each whose positives are all matched by others."""
    out, indices = np.zeros((3, CHUNK_WORDS), np.uint64), np.zeros(64 * CHUNK_WORDS, np.int64)
    for number in rules:
        rule, needed = found[starts[number] : starts[number + 1]], False
        # The first turn seeks a positive that only this rule matches. The second drops the rule.
        for removing in range(2):
            for chunk in range(-(-len(validity.positives) // CHUNK_WORDS)):
                if needed:
                    break
                count = list_matches(
                    regions, rule, NONE, chunk, False, validity.positives, out, indices
                )
                for index in indices[:count]:
                    needed = needed or (removing == 0 and hits[index] == 1)
                    hits[index] -= removing
        kept[number] = needed


@helper
def _append(rule: Ints, length: int, attribute: int, low: int, high: int) -> int:
    """Add a condition in place of a looser one on the same side, and return the new length."""
    for index in range(length):
        if rule[index, 0] == attribute and (rule[index, 1] > 1) == (low > 1):
            length = _remove(rule, length, index)
            break
    rule[length, 0], rule[length, 1], rule[length, 2] = attribute, low, high
    return length + 1


@helper
def _remove(rule: Ints, length: int, index: int) -> int:
    for later in range(index + 1, length):
        for part in range(3):
            rule[later - 1, part] = rule[later, part]
    return length - 1


@helper
def _grow(
    regions: Regions,
    validity: Validity,
    uncovered: Words,
    rule: Ints,
    length: int,
    scratch: _Scratch,
) -> int:
    """Add conditions until the rule is valid, and return its length."""
    n_live, new, left = -(-len(uncovered) // CHUNK_WORDS), 0, (uncovered, validity.negatives)
    for chunk in range(n_live):
        scratch.live[chunk] = chunk
    while True:
        n_live, n_good, n_bad = _filter(regions, validity, rule[new:length], left, n_live, scratch)
        if n_good == 0:
            return _COVERED
        if n_bad == 0 or (
            len(validity.good)
            and valid(regions, validity, rule[:length], NONE, 0, scratch.out, scratch.indices)
        ):
            return length
        goods = scratch.samples[0, : _sample(scratch, 0, n_live, n_good, _MAX_SAMPLED // 2)]
        most = min(_MAX_SAMPLED, _FEWEST_SAMPLED + 8 * n_good)
        bads = scratch.samples[1, : _sample(scratch, 1, n_live, n_bad, most)]
        attribute, low, high = _choose(
            regions, validity, goods, bads, n_good, n_bad, scratch.counts
        )
        if attribute == NONE:  # only with a precision, for objects that missing values hide
            for index in goods:
                uncovered[index >> 6] &= ~bit(index)
            return _HOPELESS
        length = _append(rule, length, attribute, low, high)
        new, left = length - 1, (scratch.matched[0], scratch.matched[1])


@helper
def _filter(
    regions: Regions,
    validity: Validity,
    rule: Ints,
    left: tuple[Words, Words],
    n_live: int,
    scratch: _Scratch,
) -> tuple[int, int, int]:
    """Keep those `left` that match. Count the chunks, positives and negatives that remain."""
    n_left, n_good, n_bad = 0, 0, 0
    for chunk in scratch.live[:n_live]:
        good, bad = 0, 0
        for side in range(2):
            size = select(
                regions, rule, NONE, chunk, validity.lenient and side == 1, left[side], scratch.out
            )
            count = _keep(scratch.out[0, :size], scratch.matched[side], chunk)
            good, bad = (count, 0) if side == 0 else (good, count)
        if good or bad:
            scratch.live[n_left] = chunk
            n_left, n_good, n_bad = n_left + 1, n_good + good, n_bad + bad
    return n_left, n_good, n_bad


@helper
def _keep(words: Words, matched: Words, chunk: int) -> int:
    kept, count = matched[chunk * CHUNK_WORDS : (chunk + 1) * CHUNK_WORDS], 0
    for word in range(len(kept)):
        kept[word] = ZERO
    for word in range(len(words)):
        kept[word] = words[word]
        count += popcount(words[word])
    return count


@helper
def _sample(scratch: _Scratch, side: int, n_live: int, total: int, most: int) -> int:
    """Sample up to `most` of the `total` matches of a side, evenly spaced; return how many."""
    size, taken, passed, wanted = min(total, most), 0, 0, 0
    for chunk in scratch.live[:n_live]:
        for word in range(
            chunk * CHUNK_WORDS, min((chunk + 1) * CHUNK_WORDS, scratch.matched.shape[1])
        ):
            bits = scratch.matched[side, word]
            while wanted < passed + popcount(bits):
                if wanted == passed:
                    scratch.samples[side, taken] = 64 * word + lowest(bits)
                    taken += 1
                    wanted = taken * total // size
                bits &= bits - ONE
                passed += 1
            passed += popcount(bits)
    return size


@helper
def _choose(
    regions: Regions,
    validity: Validity,
    goods: Ints,
    bads: Ints,
    n_good: int,
    n_bad: int,
    counts: Ints,
) -> tuple[int, int, int]:
    """Return the condition of most information gain (FOIL) among those that exclude a negative."""
    best, most = (NONE, 0, 0), -math.inf
    odds = n_bad / len(bads) * len(goods) / n_good
    unseen = 0.5 * (1 - len(bads) / n_bad)  # a sample without negatives proves little
    before = math.log1p(n_bad / n_good)
    for attribute in range(len(regions.tops)):
        levels, top = regions.levels[:, attribute], regions.tops[attribute]
        ordered = regions.ordered[attribute]
        least, shift, last = (
            _buckets(levels, goods, bads) if ordered and top > _BUCKETS else (1, 0, top)
        )
        for side, sample in enumerate((goods, bads)):
            for index in sample:
                level = np.int64(levels[index])
                counts[side, ((level - least) >> shift) + 1 if level != MISSING else MISSING] += 1
        always = counts[1, MISSING] if validity.lenient else 0
        good_above, bad_above = len(goods) - counts[0, MISSING], len(bads) - counts[1, MISSING]
        good_below, bad_below = 0, 0
        # Of very many symbols, only those in the samples are visited.
        sparse = not ordered and top > len(goods) + len(bads)
        for step in range(len(goods) + len(bads) if sparse else last + 1):
            bucket = step
            if sparse:
                bucket = levels[goods[step] if step < len(goods) else bads[step - len(goods)]]
            here, against = counts[0, bucket], counts[1, bucket]
            counts[0, bucket], counts[1, bucket] = 0, 0
            bounded = ordered and bucket != MISSING
            if bounded:
                good_below, bad_below = good_below + here, bad_below + against
            # A bucket of numbers gives a lower and an upper bound, and any other one test.
            n_tests = 2 if bounded else 1
            for upper in range(n_tests if here else 0):
                good, bad, low, high = here, against, bucket, bucket
                if bounded and upper:
                    good, bad, low, high = good_below, bad_below, 1, least + (bucket << shift) - 1
                elif bounded:
                    good, bad = good_above, bad_above
                    low, high = least + ((bucket - 1) << shift), top
                sayable = (low > 1 or high < top) if bounded else (low > 0 or not regions.tolerant)
                if sayable and bad + always < len(bads):
                    gain = good * (before - math.log1p((bad + always + unseen) * odds / good))
                    if gain > most + 1e-9:
                        best, most = (attribute, low, high), gain
            if bounded:
                good_above, bad_above = good_above - here, bad_above - against
    return best


@helper
def _buckets(levels: Codes, goods: Ints, bads: Ints) -> tuple[int, int, int]:
    """Group the sampled levels. Return the least, the bits to shift, and the last bucket."""
    least, most, shift = 1 << 31, 1, 0
    for sample in (goods, bads):
        for index in sample:
            if levels[index] != MISSING:
                level = int(levels[index])
                least, most = min(least, level), max(most, level)
    least = min(least, most)
    while (most - least) >> shift >= _BUCKETS:
        shift += 1
    return least, shift, ((most - least) >> shift) + 1


@helper
def _shorten(
    regions: Regions, validity: Validity, rule: Ints, length: int, scratch: _Scratch
) -> int:
    """Drop the conditions that a valid rule does not need, widen the rest, return its length."""
    home, index = scratch.live[0], 0
    while index < length:
        if valid(regions, validity, rule[:length], index, home, scratch.out, scratch.indices):
            length = _remove(rule, length, index)
            # A share can rise as a rule widens, and so free a condition that was needed.
            index = 0 if len(validity.good) else index
        else:
            index += 1
    for index in range(0 if len(validity.good) else length):
        if regions.ordered[rule[index, 0]] and rule[index, 1] != MISSING:
            widen(regions, validity, rule[:length], index, home, scratch.out, scratch.indices)
    return length


@helper
def _mark(
    regions: Regions,
    validity: Validity,
    rule: Ints,
    uncovered: Words,
    hits: Codes,
    scratch: _Scratch,
) -> int:
    """Note the positives that a rule matches, and return their number."""
    support = 0
    for chunk in range(-(-len(uncovered) // CHUNK_WORDS)):
        count = list_matches(
            regions, rule, NONE, chunk, False, validity.positives, scratch.out, scratch.indices
        )
        for index in scratch.indices[:count]:
            uncovered[index >> 6] &= ~bit(index)
            hits[index] += 1
        support += count
    return support
