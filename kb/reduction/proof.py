"""An independent proof that some sets are exactly the reducts.

It shares with the search only what must stay apart. Clauses come afresh from the values, by plain
array code. Each set must meet them all, and each of its members must be alone in one. Then a SAT
solver is asked for a set that meets every clause and contains no listed reduct; when there is
none, no reduct is missing. Under a tolerance there are no pairs, and the measure is shared too.
"""

from dataclasses import dataclass

import numpy as np

from kb.errors import LimitError
from kb.reduction.boolean import satisfy
from kb.reduction.clauses import meet_all
from kb.reduction.functions.base import Discernibility, PairwiseFunction
from kb.reduction.implicants import Bounds
from kb.reduction.reduct_list import named
from kb.reduction.working import braces
from kb.runtime.bits import Flags, Words, pack, sizes, unpack
from kb.runtime.budget import Budget

# Up to here all pairs are compared. Beyond it, sets are tested by sorting the table.
MAX_CELLS_COMPARED = 300_000_000
_PAIRS_A_BATCH = 200_000

Clause = list[int]


@dataclass(frozen=True)
class Certificate:
    """Whether the claim is proved, and in words what was proved or what stands against it."""

    certified: bool
    verdict: str


def prove(
    function: Discernibility, sets: Words, bounds: Bounds | None, budget: Budget
) -> Certificate:
    """Prove that each set is a reduct and, given `bounds`, that there is no other within them."""
    names = function.table.names
    try:
        evidence = _Evidence(function, budget)
        if fault := _unsound(evidence, sets, names):
            return Certificate(False, fault)
        if bounds is None:
            return Certificate(True, "each set is a reduct")
        if (other := _missing(evidence, sets, bounds)) is not None:
            return Certificate(False, f"the reduct {braces(named(other, names)[0])} is missing")
    except LimitError as error:
        return Certificate(False, str(error))
    return Certificate(True, "each set is a reduct, and none is missing")


class _Evidence:
    """The clauses of a table: all of them if `whole`, else those that tests have turned up."""

    def __init__(self, function: Discernibility, budget: Budget) -> None:
        self.function, self.budget, self.n = function, budget, function.n_attributes
        self.clauses, self.whole = function.clauses[:0], False
        if isinstance(function, PairwiseFunction):
            few = len(function.rows) ** 2 * self.n <= 2 * MAX_CELLS_COMPARED
            if few or not function.can_sort:
                self._compare_all(function)

    def holds(self, sets: Words) -> Flags:
        """Test sets, first by the clauses known and then, if need be, by the table."""
        held = np.zeros(len(sets), np.bool_)
        step = max(1, 10_000_000 // max(1, self.clauses.size))
        for start in range(0, len(sets), step):
            self.budget.check("the proof")
            self.budget.report("Certifying", start, len(sets))
            held[start : start + step] = meet_all(sets[start : start + step], self.clauses)
        for index in () if self.whole else np.flatnonzero(held):
            held[index] = meet_all(sets[[index]], self.clauses)[0] and self._passes(sets[index])
        return held

    def _passes(self, members: Words) -> bool:
        self.budget.check("the proof")
        missed = self.function.missed_clauses(unpack(members, self.n))
        self._learn(missed)
        return not len(missed)

    def _compare_all(self, function: PairwiseFunction) -> None:
        batch, n_waiting = [self.clauses], 0
        for _, others, differ in function.differences():
            batch.append(pack(differ[differ.any(axis=1)]))
            n_waiting += len(others)
            if n_waiting > _PAIRS_A_BATCH:
                self._learn(np.concatenate(batch))
                batch, n_waiting = batch[:1], 0
        self._learn(np.concatenate(batch))
        self.whole = True

    def _learn(self, clauses: Words) -> None:
        left = np.concatenate([self.clauses, clauses])
        left, kept = left[np.argsort(sizes(left), kind="stable")], [clauses[:0]]
        while len(left):
            self.budget.check("the proof")
            kept.append(left[:1].copy())
            left = left[((left & left[0]) != left[0]).any(axis=1)]
        self.clauses = np.concatenate(kept)


def _unsound(evidence: _Evidence, sets: Words, names: tuple[str, ...]) -> str | None:
    """Say why some set is not a reduct."""
    if len(failing := sets[~evidence.holds(sets)]):
        return f"{braces(named(failing[:1], names)[0])} does not keep the criterion"
    for index, name in enumerate(names):
        member = pack(np.arange(len(names)) == index)
        having = sets[(sets & member).any(axis=1)]
        if len(padded := having[evidence.holds(having & ~member)]):
            return f"{braces(named(padded[:1], names)[0])} is not minimal: it holds without {name}"
    return None


def _missing(evidence: _Evidence, sets: Words, bounds: Bounds) -> Words | None:
    """Return a reduct within the bounds that is not among `sets`, as a batch of one.

    Each model of the solver is such a reduct or teaches a clause that rules the model out.
    """
    n = evidence.n
    n_variables, formula = _at_most(n, bounds.max_size)
    formula += [[member] for member in _literals(bounds.required[None], n)[0]]
    formula += _literals(sets, n, -1)
    while True:
        evidence.budget.check("the proof")
        clauses = formula + _literals(evidence.clauses, n)
        model = satisfy(n_variables, clauses, budget=evidence.budget) if all(clauses) else None
        if model is None:
            return None
        chosen = np.array(model[:n], np.bool_)
        if (dear := _too_dear(chosen, bounds)) is not None:
            formula += _literals(pack(dear[None]), n, -1)
            continue
        if bounds.max_size is None and not len(bounds.costs):
            # The larger the set that fails, the shorter the clause that it teaches.
            chosen = _grown(chosen, sets)
        if evidence.holds(pack(chosen[None]))[0]:
            for index in np.flatnonzero(chosen):
                chosen[index] = False
                chosen[index] = not evidence.holds(pack(chosen[None]))[0]
            if len(bounds.select(reduct := pack(chosen[None]))):
                return reduct
            sets = np.concatenate([sets, reduct])
            formula += _literals(reduct, n, -1)


def _grown(chosen: Flags, sets: Words) -> Flags:
    """Add attributes for as long as the set contains none of `sets`."""
    for index in np.flatnonzero(~chosen):
        chosen[index] = True
        chosen[index] = (sets & ~pack(chosen)).any(axis=1).all()
    return chosen


def _too_dear(chosen: Flags, bounds: Bounds) -> Flags | None:
    """Return a smallest part of the set that already costs too much, if it does."""
    if bounds.cost(pack(chosen)) <= bounds.max_cost:
        return None
    part = chosen.copy()
    for index in np.flatnonzero(chosen)[np.argsort(bounds.costs[chosen], kind="stable")]:
        part[index] = False
        part[index] = bounds.cost(pack(part)) <= bounds.max_cost
    return part


def _literals(sets: Words, n: int, sign: int = 1) -> list[Clause]:
    return [list(members) for members in named(sets, [sign * (at + 1) for at in range(n)])]


def _at_most(n: int, most: int | None) -> tuple[int, list[Clause]]:
    """Allow at most `most` of the variables 1 to n, by Sinz's sequential counter (2005)."""
    if most is None or most >= n:
        return n, []
    if most < 0:
        return n, [[]]

    def reached(variable: int, count: int) -> int:
        """Number the variable for: the first `variable` hold more than `count` true ones."""
        return n + (variable - 1) * (most + 1) + count + 1

    clauses = []
    for variable in range(1, n + 1):
        clauses += [[-variable, reached(variable, 0)], [-reached(variable, most)]]
        for count in range(most if variable > 1 else 0):
            before = reached(variable - 1, count)
            clauses += [[-before, reached(variable, count)]]
            clauses += [[-before, -variable, reached(variable, count + 1)]]
    return reached(n, most), clauses
