"""The discernibility function of a table: its clauses, absorbed as they stream by.

A clause is the set of attributes on which two granules differ that must stay apart. There are two
ways to get clauses. `scan` compares all pairs. `failures` tests given sets of attributes by
hashing, in linear time, and learns clauses from those that fail (Birnick et al., "Hitting set
enumeration with partial information for unique column combination discovery", 2020).
"""

from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from kb.errors import OptionError
from kb.reduction.collisions import collisions, steps_to_hash
from kb.reduction.criteria import CERTAIN, label
from kb.reduction.granules import Granules
from kb.runtime.bits import ZERO, Flags, Ints, Words, n_words, pack, sizes
from kb.runtime.jit import Kernel, helper

_CLAUSES_A_FAILURE = 24
_HOPELESS = 8
_WORDS_A_BROADCAST = 1 << 18


class Discernibility:
    """The discernibility function under one criterion, as far as it is known.

    `clauses` is absorbed and shortest first. It is the whole function once `complete`.
    """

    def __init__(self, granules: Granules, criterion: str, precision: Fraction = CERTAIN) -> None:
        self.granules = granules
        self.criterion = criterion
        self.precision = precision
        self.budget = granules.budget
        self.labels = label(granules, criterion, precision)
        self.n_attributes = granules.n_attributes
        self.clauses: Words = np.zeros((0, n_words(self.n_attributes)), np.uint64)
        self.complete = False
        self._n_scanned = 0
        self._steps_a_pair = 4.0 * granules.packed.width

    @cached_property
    def n_pairs(self) -> int:
        """How many pairs of granules a scan compares."""
        alike = np.bincount(self.labels.of_granule)
        return (len(self.granules) ** 2 - int(alike @ alike)) // 2

    @property
    def n_pairs_apart(self) -> int:
        """How many pairs of granules have labels that must stay apart."""
        apart = self.labels.apart
        if apart is None:
            return self.n_pairs
        alike = np.bincount(self.labels.of_granule)
        rows = zip(alike.tolist(), np.triu(apart, 1), strict=True)
        return sum(count * int(alike[others].sum()) for count, others in rows)

    @property
    def monotone(self) -> bool:
        """Whether the function is the criterion. For `vprs` it is that of `vprs-lower`."""
        return self.criterion != "vprs" or self.precision == 1

    def require_monotone(self, what: str) -> None:
        """Raise OptionError for a criterion that clauses do not describe."""
        if not self.monotone:
            raise OptionError(f"criterion 'vprs' has no clauses, and so no {what}; use vprs-lower")

    def learn(self, clauses: Words) -> None:
        """Add clauses to those known."""
        self.clauses = absorb(np.concatenate([self.clauses, clauses]), len(self.clauses))

    def holds(self, sets: Words) -> Flags:
        """Return whether each set of attributes keeps apart all that must stay apart."""
        return ~self.failures(sets, n_clauses=1)[0]

    def failures(
        self, sets: Words, n_clauses: int = _CLAUSES_A_FAILURE
    ) -> tuple[Flags, Words, int]:
        """Return which sets fail, up to `n_clauses` clauses that each misses, and steps hashing."""
        if self.granules.table.tolerant:
            self.require_scan()
        if self.complete:
            return ~meet_all(sets, self.clauses), self.clauses[:0], 0
        packed = self.granules.packed
        steps = len(sets) * steps_to_hash(packed.rows)
        masks = packed.spread(sets)
        # The clauses depend on where the tasks divide the sets, so that must not depend on `jobs`.
        n_tasks = min(len(sets), 2 + 2 * min(3, len(sets) // 1024)) if steps > 1_000_000 else 1
        test = partial(collisions, packed.rows, self.labels.of_granule, n_clauses)
        parts = self.budget.map(test, np.array_split(masks, n_tasks), steps=steps)
        failed, differences, spent = zip(*parts, strict=True)
        return np.concatenate(failed), packed.gather(np.concatenate(differences)), sum(spent)

    def require_scan(self) -> None:
        """Complete the function by a scan, or raise LimitError."""
        if not self.scan():
            self.budget.check("comparing all pairs of objects")

    def scan(self, most_steps: float = np.inf) -> bool:
        """Compare pairs until the function is complete, time is up or `most_steps` are spent.

        It also stops once the rest looks many times that long: half a scan only slows the search.
        A later call goes on from there. Return `complete`.
        """
        if self.complete:
            return True
        packed, n_granules = self.granules.packed, len(self.granules)
        order = np.argsort(self.labels.of_granule, kind="stable")
        labels = self.labels.of_granule[order]
        apart = np.zeros((0, 0), np.bool_) if self.labels.apart is None else self.labels.apart
        everything = pack(np.ones(self.n_attributes, np.bool_))
        lows = packed.spread(everything, packed.fields ^ packed.tops)
        partners = np.searchsorted(labels, labels, side="right")
        pairs_before = np.concatenate([[0], np.cumsum(n_granules - partners)])
        scan = partial(
            _scan_block,
            packed.rows[order],
            self.granules.known[order],
            lows,
            labels,
            partners,
            apart,
            pairs_before,
        )
        steps_a_pair = max(self._steps_a_pair, 4.0 * packed.width + len(self.clauses) / 4)
        hopeless = _HOPELESS * most_steps
        while (done := self._n_scanned) < self.n_pairs:
            steps_left = self._steps_a_pair * (self.n_pairs - done)
            if most_steps <= 0 or steps_left > hopeless or self.budget.expired:
                return False
            self.budget.report("Comparing pairs", done, self.n_pairs)
            # Blocks start small: how much a pair costs depends on how many clauses there are.
            most_pairs = int(self.budget.tasks.steps / steps_a_pair) + 1
            share, n_blocks = min(most_pairs, 2 * done + 2_500), self.budget.tasks.n_tasks // 2
            ends = sorted({min(done + share * (n + 1), self.n_pairs) for n in range(n_blocks)})
            known = packed.spread(self.clauses, packed.tops)
            spans = zip([done, *ends], ends, strict=False)
            parts = self.budget.map(
                scan, [(known, *span) for span in spans], steps=2 * share * steps_a_pair
            )
            self.learn(packed.gather(np.concatenate([found for found, _ in parts])))
            self._n_scanned = ends[-1]
            steps = sum(steps for _, steps in parts)
            most_steps -= steps
            steps_a_pair = max(1.0, steps / (self._n_scanned - done))
            self._steps_a_pair = steps_a_pair
        self.complete = True
        return True

    def core(self) -> Flags:
        """Flag the attributes that no reduct can lack, with no matrix.

        If the rest hold without a group of attributes, none of the group is in the core, so
        halving groups needs few tests where the core is small.
        """
        core = np.zeros(self.n_attributes, np.bool_)
        places = np.arange(self.n_attributes)
        groups = [places] if len(places) else []
        while groups:
            rests = np.ones((len(groups), self.n_attributes), np.bool_)
            for rest, members in zip(rests, groups, strict=True):
                rest[members] = False
            needed = [
                g for g, held in zip(groups, self.holds(pack(rests)), strict=True) if not held
            ]
            core[[members[0] for members in needed if len(members) == 1]] = True
            groups = [part for members in needed if len(members) > 1 for part in _parts(members)]
        return core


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


def _parts(members: Ints) -> list[Ints]:
    return list(members[:, None]) if len(members) <= 8 else np.array_split(members, 3)


def _scan_block(
    rows: Words,
    known: Words,
    lows: Words,
    labels: Ints,
    partners: Ints,
    apart: Flags,
    pairs_before: Ints,
    task: tuple[Words, int, int],
) -> tuple[Words, int]:
    """Compare a span of pairs, which are numbered row by row."""
    clauses, low, high = task
    first, n_pairs = int(np.searchsorted(pairs_before, low, "right")) - 1, high - low
    n_skipped = low - int(pairs_before[first])
    # Room for every pair costs nothing until it is written to.
    found = np.empty((len(clauses) + n_pairs + 1, rows.shape[1]), np.uint64)
    found[: len(clauses)] = clauses
    scan = _scan.sized(8 * n_pairs * rows.shape[1])
    n_found, steps = scan(
        rows, known, lows, labels, partners, apart, first, n_skipped, n_pairs, found, len(clauses)
    )
    return found[:n_found].copy(), steps


@helper
def _first_within(clauses: Words, n_clauses: int, place: int) -> int:
    """Return the first of `clauses[:n_clauses]` that lies within `clauses[place]`, or n_clauses."""
    outside = ~clauses[place, 0]
    for other in range(n_clauses):
        if clauses[other, 0] & outside == ZERO:
            beyond = ZERO
            for word in range(1, clauses.shape[1]):
                beyond |= clauses[other, word] & ~clauses[place, word]
            if beyond == ZERO:
                return other
    return n_clauses


@Kernel
def _absorb(clauses: Words, is_new: Flags) -> int:
    new, n_new, n_kept = np.empty_like(clauses), 0, 0
    for place in range(len(clauses)):
        repeats = place > 0
        for word in range(clauses.shape[1]):
            repeats &= clauses[place, word] == clauses[place - 1, word]
            new[n_new, word] = clauses[place, word]
        if repeats:
            continue
        if is_new[place]:
            kept = _first_within(clauses, n_kept, place) == n_kept
        else:
            kept = _first_within(new, n_new, n_new) == n_new
        if kept:
            for word in range(clauses.shape[1]):
                clauses[n_kept, word] = clauses[place, word]
            n_kept += 1
            n_new += int(is_new[place])
    return n_kept


@Kernel
def _scan(
    rows: Words,
    known: Words,
    lows: Words,
    labels: Ints,
    partners: Ints,
    apart: Flags,
    first: int,
    n_skipped: int,
    n_pairs: int,
    found: Words,
    n_found: int,
) -> tuple[int, int]:
    width, steps = rows.shape[1], 0
    for one in range(first, len(rows)):
        if not n_pairs:
            break
        start = partners[one] + n_skipped
        end = min(len(rows), start + n_pairs)
        n_skipped, n_pairs = 0, n_pairs - (end - start)
        for other in range(start, end):
            if len(apart) and not apart[labels[one], labels[other]]:
                continue
            differs = ZERO
            for word in range(width):
                # Adding all ones to a field's low bits carries into its top bit unless they are 0.
                xor = rows[one, word] ^ rows[other, word]
                tops = (((xor & lows[word]) + lows[word]) | xor) & known[one, word]
                found[n_found, word] = tops & known[other, word]
                differs |= found[n_found, word]
            place = _first_within(found, n_found, n_found) if differs else 0
            steps += place + 4 * width
            if differs and place == n_found:
                n_found += 1
            # Clauses that absorb often drift to the front.
            if place > 1:
                for word in range(width):
                    ahead = found[place // 2, word]
                    found[place // 2, word] = found[place, word]
                    found[place, word] = ahead
    return n_found, steps
