"""The function of labelled granules: two must stay apart when their labels differ.

A set of attributes is tested by hashing the granules, in linear time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kb.reduction.clauses import offer
from kb.reduction.functions.base import (
    MAX_OVERRUN,
    Differences,
    Failures,
    Measure,
    PairwiseFunction,
)
from kb.reduction.functions.block_measure import ENTROPY, BlockMeasure
from kb.reduction.functions.collisions import collisions, steps_to_hash
from kb.reduction.granules import Granules
from kb.runtime.bits import ZERO, Codes, Flags, Floats, Ints, Words, pack, sizes, unpack
from kb.runtime.jit import Kernel
from kb.tables.table import MISSING

_STEPS_FOR_TASKS = 1_000_000
_CLAUSES_FOR_A_PROOF = 200


@dataclass(frozen=True)
class Labels:
    """A label for each granule. Granules must stay apart when their labels differ.

    Where missing values match anything that is no longer an equivalence, and `apart`, of shape
    (n_labels, n_labels), says which labels must.
    """

    of_granule: Ints
    apart: Flags | None = None


class LabelledGranules(PairwiseFunction):
    """The clauses of all pairs of granules whose labels must stay apart."""

    unit = "granule"
    legend = "A granule goes by its first object; an entry lists where the two differ."

    def __init__(self, granules: Granules, labels: Labels) -> None:
        super().__init__(granules.table, granules.budget)
        self.granules, self.labels, self.rows = granules, labels, granules.firsts
        self.steps_a_test = steps_to_hash(granules.packed.rows)
        alike = np.bincount(labels.of_granule)
        self.n_entries = self.n_pairs = (len(granules) ** 2 - int(alike @ alike)) // 2
        if labels.apart is not None:
            rows = zip(alike.tolist(), np.triu(labels.apart, 1), strict=True)
            self.n_entries = sum(count * int(alike[others].sum()) for count, others in rows)
        self._n_scanned = 0
        self._steps_a_pair = 4.0 * granules.packed.width

    def test(self, sets: Words, n_clauses: int) -> Failures:
        packed = self.granules.packed
        steps = len(sets) * self.steps_a_test
        masks = packed.spread(sets)
        # The clauses depend on where the tasks divide the sets, so that must not depend on `jobs`.
        n_tasks = min(len(sets), 2 + 2 * min(3, len(sets) // 1024))
        tasks = np.array_split(masks, n_tasks) if steps > _STEPS_FOR_TASKS else [masks]
        test = partial(collisions, packed, self.labels.of_granule, n_clauses)
        parts = self.budget.map(test, tasks, steps=steps)
        failed, differences, spent = zip(*parts, strict=True)
        clauses = packed.gather(np.concatenate(differences))
        return Failures(np.concatenate(failed), clauses, sum(spent))

    @property
    def steps_to_scan(self) -> float:
        return 8 * self.n_pairs * self.granules.packed.width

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
        most_steps_left = MAX_OVERRUN * most_steps
        while (done := self._n_scanned) < self.n_pairs:
            steps_left = self._steps_a_pair * (self.n_pairs - done)
            if most_steps <= 0 or steps_left > most_steps_left or self.budget.expired:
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

    def differences(self) -> Iterator[Differences]:
        labels, apart, values = self.labels.of_granule, self.labels.apart, self._values
        for one, label in enumerate(labels if self.n_entries else ()):
            later = labels[one + 1 :]
            others = (
                one + 1 + np.flatnonzero(later != label if apart is None else apart[label, later])
            )
            differ = self._differ(values[others], values[one])
            yield Differences(int(self.rows[one]), self.rows[others], differ)

    def _differ(self, others: Codes, one: Codes) -> Flags:
        differ: Flags = others != one
        return differ

    @cached_property
    def _values(self) -> Codes:
        values = np.zeros((len(self.rows), self.n_attributes), np.int32)
        for index, column in enumerate(self.table.conditions):
            values[:, index] = column.levels[self.rows]
        return values


class DisjointGranules(LabelledGranules):
    """Labelled granules under equality."""

    linear = can_sort = True
    measure: BlockMeasure

    def __init__(self, granules: Granules, labels: Labels, measure: BlockMeasure) -> None:
        super().__init__(granules, labels)
        self.measure = measure

    def suffices(self, chosen: Flags) -> bool:
        return bool(chosen.all()) or self.measure.separates(chosen)

    def missed_clauses(self, chosen: Flags) -> Words:
        """Sort by a set of attributes: it fails where equal neighbours have different labels."""
        values, labels = self._values[:, chosen], self.labels.of_granule
        order = np.lexsort(values.T) if values.size else np.arange(len(values))
        changes = np.flatnonzero(np.diff(labels[order]))
        one, other = order[changes], order[changes + 1]
        alike = (values[one] == values[other]).all(axis=1)
        clauses = pack(self._values[one[alike]] != self._values[other[alike]])
        return clauses[np.argsort(sizes(clauses), kind="stable")[:_CLAUSES_FOR_A_PROOF]]


class OverlappingGranules(LabelledGranules):
    """Labelled granules where a missing cell matches anything, so that hashing cannot test."""

    needs_scan = True

    def __init__(self, granules: Granules, labels: Labels) -> None:
        super().__init__(granules, labels)
        self.measure = _ClausesMissed(self)

    def _differ(self, others: Codes, one: Codes) -> Flags:
        differ: Flags = (others != one) & (others != MISSING) & (one != MISSING)
        return differ


def class_function(granules: Granules) -> LabelledGranules:
    """Return the function that keeps the classes of a consistent table apart."""
    labels = Labels(granules.own.labels)
    if granules.relation.overlapping:
        return OverlappingGranules(granules, labels)
    measure = BlockMeasure("shannon", ENTROPY, granules, granules.tally, labels.of_granule)
    return DisjointGranules(granules, labels, measure)


class _ClausesMissed(Measure):
    name = "share of clauses met"
    steps = 1

    def __init__(self, function: LabelledGranules) -> None:
        self._function = function

    def loss(self, chosen: Flags) -> float:
        return len(self._missed(chosen)) / max(1, len(self._function.clauses))

    def gains(self, chosen: Flags) -> Floats:
        counts: Ints = unpack(self._missed(chosen), len(chosen)).sum(axis=0)
        return counts / max(1, len(self._function.clauses))

    def _missed(self, chosen: Flags) -> Words:
        self._function.require_scan()
        clauses = self._function.clauses
        missed: Words = clauses[~(clauses & pack(chosen)).any(axis=1)]
        return missed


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
            index = offer(found, n_found) if differs else 0
            steps += index + 4 * width
            if differs and index == n_found:
                n_found += 1
    return n_found, steps
