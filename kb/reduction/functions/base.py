"""What the search, the heuristics, the matrix and the proof need of a discernibility function.

There are two ways to get clauses. `scan` compares all pairs of objects. `failures` tests given
sets of attributes, and learns clauses from those that fail (Birnick et al., "Hitting set
enumeration with partial information for unique column combination discovery", 2020).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kb.reduction.clauses import absorb, meet_all
from kb.runtime.bits import Flags, Floats, Ints, Words, n_words, pack
from kb.runtime.budget import Budget
from kb.tables.table import Table

CLAUSES_A_FAILURE = 24
# A scan gives up once its rest looks this many times as long as it was allowed.
MAX_OVERRUN = 8


class Measure(ABC):
    """A loss that never rises as attributes are added. Sets of attributes are given as flags.

    `steps` estimates the work of one `loss`, and `linear` says that it grows as the rows do.
    """

    name: str
    steps: int
    linear = False

    @abstractmethod
    def loss(self, chosen: Flags) -> float:
        """Return the loss of a set of attributes."""

    def gains(self, chosen: Flags) -> Floats:
        """Return by how much each attribute lowers the loss when it joins `chosen`."""
        now, losses = self.loss(chosen), np.zeros(len(chosen))
        for index in range(len(chosen)):
            losses[index] = now if chosen[index] else self.loss(with_member(chosen, index))
        return now - losses

    def loss_without(self, chosen: Flags, attribute: int) -> float:
        """Return the loss of `chosen` less one of its members."""
        return self.loss(with_member(chosen, attribute, member=False))


class Failures(NamedTuple):
    """Which sets `failed` a test or were not reached, `clauses` that they miss, and the work."""

    failed: Flags
    clauses: Words
    steps: int


class Differences(NamedTuple):
    """The rows that one `row` must stay apart from, and the attributes that keep it from each."""

    row: int
    others: Ints
    attributes: Flags


class Discernibility(ABC):
    """A discernibility function, as far as it is known.

    Attributes:
        clauses: Absorbed, and shortest first. They are the whole function once `complete`.
        measure: By which the heuristics rank attributes.
        steps_a_test: An estimate of the work of testing one set.
        linear: Whether that work grows no faster than the rows.
        needs_scan: Whether sets can be tested only against the complete function.
    """

    measure: Measure
    steps_a_test: int
    linear = False
    needs_scan = False

    def __init__(self, table: Table, budget: Budget) -> None:
        self.table, self.budget = table, budget
        self.n_attributes = len(table.conditions)
        self.clauses: Words = np.zeros((0, n_words(self.n_attributes)), np.uint64)
        self.complete = False

    @abstractmethod
    def test(self, sets: Words, n_clauses: int) -> Failures:
        """Test sets against the table, and give up to `n_clauses` clauses for each that fails."""

    @property
    def steps_to_scan(self) -> float:
        """An estimate of the work of `scan`."""
        return np.inf

    def scan(self, most_steps: float = np.inf) -> bool:
        """Try to complete the function in about `most_steps`, and return `complete`."""
        return self.complete

    def require_scan(self) -> None:
        """Complete the function by a scan, or raise LimitError."""
        if not self.scan():
            self.budget.check("comparing all pairs of objects")

    def learn(self, clauses: Words) -> None:
        """Add clauses to those known."""
        self.clauses = absorb(np.concatenate([self.clauses, clauses]), len(self.clauses))

    def failures(self, sets: Words, n_clauses: int = CLAUSES_A_FAILURE) -> Failures:
        """Test sets, by the clauses alone once they are complete."""
        if self.needs_scan:
            self.require_scan()
        if self.complete:
            return Failures(~meet_all(sets, self.clauses), self.clauses[:0], 0)
        return self.test(sets, n_clauses)

    def holds(self, sets: Words) -> Flags:
        """Return whether each set of attributes keeps what the criterion names."""
        return ~self.failures(sets, n_clauses=1).failed

    def suffices(self, chosen: Flags) -> bool:
        """Tell whether one set holds. A heuristic asks this of a growing set."""
        return bool(self.holds(pack(chosen[None]))[0])

    def needs(self, chosen: Flags, attribute: int) -> bool:
        """Tell whether a set fails without one of its members."""
        return not self.holds(pack(with_member(chosen, attribute, member=False)[None]))[0]

    def missed_clauses(self, chosen: Flags) -> Words:
        """For a proof: return some clauses that a set misses, by separate code if there is any."""
        return self.failures(pack(chosen[None])).clauses

    def core(self) -> Flags:
        """Flag the attributes that no reduct can lack, with no matrix.

        If the rest hold without a group of attributes, none of the group is in the core, so
        dividing groups needs few tests where the core is small.
        """
        core = np.zeros(self.n_attributes, np.bool_)
        groups = _parts(np.arange(self.n_attributes))
        while groups:
            rests = np.ones((len(groups), self.n_attributes), np.bool_)
            for rest, members in zip(rests, groups, strict=True):
                rest[members] = False
            held = self.holds(pack(rests))
            needed = [members for members, spare in zip(groups, held, strict=True) if not spare]
            core[[members[0] for members in needed if len(members) == 1]] = True
            groups = [part for members in needed if len(members) > 1 for part in _parts(members)]
        return core


class PairwiseFunction(Discernibility):
    """A function with a clause for each pair of objects that must stay apart, and so a matrix.

    Attributes:
        n_pairs: How many pairs a scan compares.
        n_entries: How many of them must stay apart.
        rows: The rows that the matrix lists; one stands for all that are equal to it.
        unit: The word for what those rows stand for.
        legend: What an entry lists, in words.
        symmetric: Whether a pair has one entry, whichever of the two comes first.
        can_sort: Whether `missed_clauses` is independent of `test`, and quicker than all pairs.
    """

    n_pairs: int
    n_entries: int
    rows: Ints
    legend: str
    unit = "object"
    symmetric = True
    can_sort = False

    @abstractmethod
    def differences(self) -> Iterator[Differences]:
        """Yield the matrix row by row, by plain array code that the search does not use."""


def with_member(chosen: Flags, attribute: int, *, member: bool = True) -> Flags:
    """Return a copy of a set with an attribute added or, unless `member`, removed."""
    changed = chosen.copy()
    changed[attribute] = member
    return changed


def _parts(members: Ints) -> list[Ints]:
    return list(members[:, None]) if len(members) <= 8 else np.array_split(members, 3)
