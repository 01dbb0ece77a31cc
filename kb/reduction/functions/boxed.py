"""The function of objects with boxes: each must keep the objects of rival classes out of its own.

Dominance, neighbourhoods and fuzzy degrees differ only in the boxes that they give.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from kb.reduction.boxes import Boxes
from kb.reduction.decimals import whole_weights
from kb.reduction.functions.base import (
    MAX_OVERRUN,
    Differences,
    Failures,
    Measure,
    PairwiseFunction,
    with_member,
)
from kb.runtime.bits import Flags, Floats, Ints, Words, pack, unpack
from kb.runtime.budget import Budget
from kb.tables.table import Table

Rivals = Literal["other", "lower", "higher"]


@dataclass(frozen=True)
class Territories:
    """The `boxes` of the rows `owners`, over the rows `order`, which are sorted by class."""

    boxes: Boxes
    owners: Ints
    order: Ints
    classes: Ints

    @classmethod
    def of(cls, classes: Ints, parts: Sequence[tuple[Boxes, Rivals]]) -> Self:
        """Join sets of boxes, each with one box for each row, and say who their rivals are."""
        order, n_rows = np.argsort(classes, kind="stable"), len(classes)
        ends = np.cumsum(np.bincount(classes))
        own_start, own_end = np.append(0, ends)[classes], ends[classes]
        allowed = {
            "other": (own_start, own_end),
            "lower": (own_start, np.full(n_rows, n_rows)),
            "higher": (np.zeros(n_rows, np.int64), own_end),
        }
        boxes = replace(
            parts[0][0],
            levels=np.ascontiguousarray(parts[0][0].levels[:, order]),
            lows=np.concatenate([each.lows for each, _ in parts]),
            highs=np.concatenate([each.highs for each, _ in parts]),
            allowed=np.concatenate([np.column_stack(allowed[rivals]) for _, rivals in parts]),
        )
        return cls(boxes, np.tile(np.arange(n_rows), len(parts)), order, classes)

    def of_rows(self, rows: Flags) -> Self:
        """Keep the boxes of the flagged rows."""
        kept = np.flatnonzero(rows[self.owners])
        return replace(self, boxes=self.boxes.take(kept), owners=self.owners[kept])

    def consistent(self, budget: Budget) -> Self:
        """Keep the rows that have no intruder on all attributes."""
        everything = np.ones(len(self.boxes.levels), np.bool_)
        invaded = self.boxes.first_intruders(everything, budget) < self.boxes.n_objects
        return self.of_rows(np.bincount(self.owners[invaded], minlength=len(self.order)) == 0)

    @property
    def owning(self) -> Flags:
        """Whether each row has a box."""
        return np.bincount(self.owners, minlength=len(self.order)) > 0


class BoxedObjects(PairwiseFunction):
    """The clauses of each box with each of its rivals.

    If `symmetric`, two owners give the same clause either way round, and the matrix lists it once.
    """

    def __init__(
        self,
        table: Table,
        budget: Budget,
        territories: Territories,
        measure: Measure,
        *,
        legend: str,
        symmetric: bool,
    ) -> None:
        super().__init__(table, budget)
        self.territories, self.measure, self.symmetric = territories, measure, symmetric
        self.legend = legend
        self._boxes, self.rows = territories.boxes, np.arange(len(table))
        n_allowed = int(np.diff(self._boxes.allowed).sum())
        self.n_entries = self.n_pairs = len(self._boxes) * len(table) - n_allowed
        if symmetric:
            counts = np.bincount(territories.classes[territories.owning])
            self.n_entries -= (int(counts.sum()) ** 2 - int(counts @ counts)) // 2
        self.steps_a_test = self.n_pairs + 1_000
        self._n_scanned, self._steps_a_box = 0, len(table) * (4.0 + self.n_attributes / 4)

    def test(self, sets: Words, n_clauses: int) -> Failures:
        missed = [self._missed(chosen, n_clauses) for chosen in unpack(sets, self.n_attributes)]
        failed = np.array([len(each) > 0 for each in missed], np.bool_)
        clauses = np.concatenate([self.clauses[:0], *missed])
        return Failures(failed, clauses, len(sets) * self.steps_a_test)

    def _missed(self, chosen: Flags, most: int) -> Words:
        first = 0
        for run in self._boxes.intruders(chosen, self.budget, most=most):
            if len(invaded := np.flatnonzero(run < self._boxes.n_objects)):
                clauses = [self._boxes.outside(first + box, run[[box]]) for box in invaded.tolist()]
                return pack(np.concatenate(clauses))
            first += len(run)
        return self.clauses[:0]

    @property
    def steps_to_scan(self) -> float:
        return self._steps_a_box * (len(self._boxes) - self._n_scanned)

    def scan(self, most_steps: float = np.inf) -> bool:
        n_boxes, tasks = len(self._boxes), self.budget.tasks
        most_steps_left = MAX_OVERRUN * most_steps
        while (done := self._n_scanned) < n_boxes:
            if most_steps <= 0 or self.steps_to_scan > most_steps_left or self.budget.expired:
                return False
            self.budget.report("Comparing objects", done, n_boxes)
            # Tasks start small: how much a box costs depends on how many clauses there are.
            size = min(int(tasks.steps / self._steps_a_box), done) + 1
            self._n_scanned = end = min(n_boxes, done + size * tasks.n_tasks)
            spans = [(self.clauses, low, min(low + size, end)) for low in range(done, end, size)]
            parts = self.budget.map(self._boxes.clauses, spans, steps=2 * size * self._steps_a_box)
            self.learn(np.concatenate([found for found, _ in parts]))
            steps = sum(steps for _, steps in parts)
            most_steps -= steps
            self._steps_a_box = max(steps / (end - done), 4.0 * len(self.table))
        self.complete = True
        return True

    def differences(self) -> Iterator[Differences]:
        order, owning = self.territories.order, self.territories.owning
        for box, row in enumerate(self.territories.owners.tolist() if self.n_entries else ()):
            start, end = self._boxes.allowed[box]
            rivals = np.r_[:start, end : len(order)]
            if self.symmetric:
                rivals = rivals[~owning[order[rivals]] | (order[rivals] > row)]
            yield Differences(row, order[rivals], self._boxes.outside(box, rivals))


class Dependency(Measure):
    """The share of the objects that have no box, or an intruder in one."""

    def __init__(self, name: str, table: Table, budget: Budget, territories: Territories) -> None:
        self.name, self.steps = name, len(territories.boxes) * len(table) + 1_000
        self._budget, self._territories = budget, territories
        weights = whole_weights(table)
        self._shares = weights / weights.sum()
        self._boxless = float(self._shares[~territories.owning].sum())

    def loss(self, chosen: Flags) -> float:
        boxes = self._territories.boxes
        invaded = boxes.first_intruders(chosen, self._budget) < boxes.n_objects
        return self._boxless + self._share_of(self._territories.owners[invaded])

    def gains(self, chosen: Flags) -> Floats:
        """Only a box with an intruder can gain, and it has no earlier one on a larger set."""
        firsts = self._territories.boxes.first_intruders(chosen, self._budget)
        invaded = np.flatnonzero(firsts < len(self._shares))
        boxes, owners = self._territories.boxes.take(invaded), self._territories.owners[invaded]
        now, gains = self._share_of(owners), np.zeros(len(chosen))
        for index in np.flatnonzero(~chosen).tolist():
            self._budget.check("measuring attributes")
            later = boxes.first_intruders(with_member(chosen, index), self._budget, firsts[invaded])
            gains[index] = now - self._share_of(owners[later < boxes.n_objects])
        return gains

    def _share_of(self, rows: Ints) -> float:
        return float(self._shares[np.unique(rows)].sum())
