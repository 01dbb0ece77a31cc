"""Least-risk reducts where every object can be certain, and nothing is as cheap as certainty.

They are then the minimal sets that keep all objects of different classes apart, which the search
for ordinary reducts finds far sooner than a walk over subsets.
"""

import numpy as np

from kb.reduction.clauses import absorb
from kb.reduction.functions.labelled import class_function
from kb.reduction.granules import Granules
from kb.reduction.hitting import HittingSets, Problem
from kb.reduction.implicants import Bounds, PrimeImplicants
from kb.reduction.relations import indiscernibility
from kb.reduction.risk.problem import RiskProblem
from kb.reduction.similarity.classes import has_intervals
from kb.reduction.similarity.pairs import inequalities
from kb.runtime.bits import Words, n_words, pack, sizes
from kb.tables.packing import group

_CELLS_A_SCAN = 4_000_000


def suits(problem: RiskProblem) -> bool:
    """Tell whether this way applies, and comparing all pairs looks cheaper than trying all sets."""
    table, n_attributes = problem.table, len(problem.table.conditions)
    if has_intervals(table) and len(table) * n_attributes > 8 << n_attributes:
        return False
    if not problem.price.favours_certainty(problem.n_classes):
        return False
    tops, totals, _ = problem.root.refine_by(range(n_attributes)).shares
    return bool((tops == totals).all())


def certain_sets(problem: RiskProblem, *, limit: int, shortest: bool) -> tuple[Words, bool]:
    """Return up to `limit` reducts, or the shortest, and whether the search was complete."""
    table, n_attributes = problem.table, len(problem.table.conditions)
    kept = [np.zeros((0, n_words(n_attributes)), np.uint64)]
    bounds: Bounds | Problem
    search: PrimeImplicants | HittingSets
    if not has_intervals(table):
        bounds = Bounds(pack(np.zeros(n_attributes, np.bool_)))
        function = class_function(Granules(table, problem.budget))
        search = PrimeImplicants(function, bounds, "kernel")
    elif (clauses := _clauses(problem)) is not None:
        bounds = Problem.of(clauses, n_attributes)
        search = HittingSets(bounds, problem.budget)
    else:
        return kept[0], False
    n_found = 0
    for sets in filter(len, search):
        if shortest:
            sets = np.concatenate([*kept, sets])
            kept = [sets[[sizes(sets).argmin()]]]
            bounds.max_size = int(sizes(kept[0][0])) - 1
            continue
        kept.append(sets)
        n_found += len(sets)
        problem.budget.report("Reducts found", n_found)
        if n_found > limit:
            return np.concatenate(kept)[:limit], False
    return np.concatenate(kept), search.complete


def _clauses(problem: RiskProblem) -> Words | None:
    """Return on what attributes objects of different classes are dissimilar; None if time is up."""
    table, classes = problem.table, problem.table.require_decision().codes
    gaps_match = indiscernibility(table).overlapping
    sides = [inequalities(column, problem.level, gaps_match) for column in table.conditions]
    clauses = np.zeros((0, n_words(len(sides))), np.uint64)
    step = max(1, _CELLS_A_SCAN // (len(table) * len(sides)))
    for each in range(1, problem.n_classes):
        ones, others = np.flatnonzero(classes == each), np.flatnonzero(classes > each)
        seconds = [second.take(others, axis=1)[:, None] for _, second in sides]
        for start in range(0, len(ones), step):
            if problem.budget.expired:
                return None
            problem.budget.report(
                "Comparing objects", int((classes < each).sum()) + start, len(table)
            )
            rows = ones[start : start + step]
            differs = np.zeros((len(rows), len(others), clauses.shape[1]), np.uint64)
            for index, ((first, _), second) in enumerate(zip(sides, seconds, strict=True)):
                fails = (first[:, rows, None] < second).any(axis=0)
                differs[..., index >> 6] |= fails.astype(np.uint64) << np.uint64(index & 63)
            found = differs.reshape(-1, clauses.shape[1])
            clauses = absorb(np.concatenate([clauses, found[group(found)[1]]]))
    return clauses
