"""Least-risk reducts: the non-empty sets of attributes of least risk that hold no smaller one."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np

from kb.bits import Words, members, pack, unpack
from kb.reduction import risk_certain
from kb.reduction.found import Reducts
from kb.reduction.risk_heuristic import Heuristic, Step
from kb.reduction.risk_problem import GivenLosses, RiskProblem
from kb.reduction.risk_search import LeastRiskSearch
from kb.reduction.risk_totals import Total
from kb.tables.table import Table
from kb.work import DEFAULT_SECONDS, Work, check_limit

MOST_KEPT = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class RiskReducts(Reducts):
    """Sets of attributes that all have the risk `risk`; None if there was no time to find any.

    Only when `optimal` are they proved to be least-risk reducts, and only when `complete` are they
    all there are. `engine` is "heuristic" for the set that Xu's heuristic reached by `steps`.
    """

    risk: float | None = None
    similarity: float = 1.0
    steps: Sequence[Step] = field(default=())

    def __repr__(self) -> str:
        proof = "least risk" if self.optimal else "not proved least: risk"
        return super().__repr__().removesuffix(">") + f"; {proof} {self.risk}>"

    def to_json(self, *, listing: bool = True) -> dict[str, object]:
        added = {"risk": self.risk, "similarity": self.similarity}
        return super().to_json(listing=listing) | added


def least_risk_reducts(
    table: Table,
    *,
    losses: GivenLosses,
    similarity: float | None = None,
    shortest: bool = False,
    limit: int | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> RiskReducts:
    """Return all least-risk reducts, or a `shortest` one. It can take exponential time.

    After `seconds` the result holds the best sets seen, and says that it is not complete.
    """
    check_limit(limit)
    problem = RiskProblem(table, similarity, losses, Work(seconds, jobs, executor))
    return search(problem, Heuristic(problem), limit=limit or MOST_KEPT, shortest=shortest)


def low_risk_reduct(
    table: Table,
    *,
    losses: GivenLosses,
    similarity: float | None = None,
    seconds: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> RiskReducts:
    """Return the one set that Xu's heuristic finds, with its steps. It may not be of least risk."""
    problem = RiskProblem(table, similarity, losses, Work(seconds, jobs, executor))
    heuristic = Heuristic(problem)
    if not heuristic.finished:
        problem.work.check("the heuristic")
    return of_heuristic(problem, heuristic)


def of_heuristic(problem: RiskProblem, heuristic: Heuristic) -> RiskReducts:
    sets = _packed(problem, [heuristic.chosen] if heuristic.chosen else [])
    found = _found(problem, sets, heuristic.risk, complete=False, optimal=False)
    return replace(found, engine="heuristic", steps=tuple(heuristic.steps))


def search(
    problem: RiskProblem, heuristic: Heuristic, *, limit: int = MOST_KEPT, shortest: bool = False
) -> RiskReducts:
    """Search exactly, starting from what the heuristic found and falling back on it."""
    if not heuristic.finished:
        return of_heuristic(problem, heuristic)
    if risk_certain.suits(problem):
        sets, complete = risk_certain.certain_sets(problem, limit=limit, shortest=shortest)
        risk = problem.risk(problem.root.refine_by(range(len(problem.table.names))))
        optimal = complete or not shortest
    else:
        walk = LeastRiskSearch(problem, heuristic.risk, limit=limit, shortest=shortest)
        optimal = walk.run(_best_first(heuristic))
        sets, risk = _packed(problem, map(members, walk.kept)), walk.risk
        complete = optimal and not walk.overflowed
    if not len(sets):
        return of_heuristic(problem, heuristic)
    found = _found(problem, sets, risk, complete=complete, optimal=optimal)
    if not complete or shortest:
        return found
    in_all = unpack(np.bitwise_and.reduce(sets), len(found.attributes))
    return replace(found, core=problem.names(np.flatnonzero(in_all).tolist()))


def _best_first(heuristic: Heuristic) -> list[int]:
    """Order all attributes: those that were added, then the rest by their own significance."""
    added = [step.attribute for step in heuristic.steps if step.candidates]
    alone = heuristic.steps[0].candidates
    return added + sorted(alone.keys() - added, key=lambda a: (-alone[a].estimate, a))


def _packed(problem: RiskProblem, sets: Iterable[Iterable[int]]) -> Words:
    listed = [list(each) for each in sets]
    flags = np.zeros((len(listed), len(problem.table.conditions)), np.bool_)
    for row, attributes in zip(flags, listed, strict=True):
        row[attributes] = True
    return pack(flags)


def _found(
    problem: RiskProblem, sets: Words, risk: Total, *, complete: bool, optimal: bool
) -> RiskReducts:
    return RiskReducts(
        problem.table.names,
        sets,
        complete=complete,
        criterion="risk",
        engine="kernel",
        optimal=optimal,
        risk=float(risk) if len(sets) else None,
        similarity=problem.level,
    )
