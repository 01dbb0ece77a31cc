"""Least-risk reducts: the non-empty sets of attributes of least risk that hold no smaller one."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from kb.errors import LimitError, OptionError
from kb.reduction.reduct_list import Reduct, Reducts
from kb.reduction.risk import certain as risk_certain
from kb.reduction.risk.heuristic import Heuristic, finished_heuristic
from kb.reduction.risk.problem import GivenLosses, RiskProblem
from kb.reduction.risk.search import LeastRiskSearch
from kb.reduction.risk.totals import Total
from kb.reduction.risk.working import risk_working
from kb.runtime.bits import Words, members, pack, unpack
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit
from kb.tables.table import Table

MAX_KEPT = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class RiskReducts(Reducts):
    """Sets of attributes that all have the risk `risk`; None if there was no time to find any.

    Only when `optimal` are they proved to be least-risk reducts, and only when `complete` are they
    all there are. `engine` is "heuristic" for the set that Xu's heuristic reached.
    `core` is what all least-risk reducts share, and None unless all were found.
    """

    risk: float | None = None
    similarity: float = 1.0

    def __repr__(self) -> str:
        proof = "least risk" if self.optimal else "not proved least: risk"
        return super().__repr__().removesuffix(">") + f"; {proof} {self.risk}>"

    def to_json(self, *, listing: bool = True) -> dict[str, object]:
        added = {"risk": self.risk, "similarity": self.similarity}
        return super().to_json(listing=listing) | added


def asks_for_risk(
    criterion: str | None, similarity: object, losses: object, **unsuited: object
) -> bool:
    """Tell whether options mean the criterion `risk`; if so, `unsuited` must be None or False."""
    if criterion != "risk" and similarity is None and losses is None:
        return False
    if criterion not in (None, "risk"):
        raise OptionError(f"--similarity and --losses go with the criterion risk, not {criterion}")
    for name, value in unsuited.items():
        if value is not None and value is not False:
            raise OptionError(f"the criterion risk takes no --{name.replace('_', '-')}")
    return True


def least_risk_reducts(
    table: Table,
    *,
    losses: GivenLosses,
    similarity: float | None = None,
    shortest: bool = False,
    one: bool = False,
    steps: bool = False,
    limit: int | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> RiskReducts:
    """Return all least-risk reducts, or a `shortest` one; or the `one` set of Xu's heuristic.

    The exact search can take exponential time. After `seconds` its result holds the best sets
    seen, and says that they are not proved; the heuristic raises LimitError.
    """
    problem = RiskProblem(table, similarity, losses, Budget(seconds, jobs, executor))
    return solve(problem, shortest=shortest, one=one, steps=steps, limit=limit)


def least_risk_core(
    table: Table, similarity: float | None, losses: GivenLosses, budget: Budget
) -> Reduct:
    """Return the attributes that all least-risk reducts share, or raise LimitError."""
    problem = RiskProblem(table, similarity, losses, budget)
    if (core := search(problem, Heuristic(problem)).core) is None:
        budget.check("the search for all least-risk reducts")
        raise LimitError(f"{table.source}: there are more than {MAX_KEPT:,} least-risk reducts")
    return core


def solve(
    problem: RiskProblem, *, shortest: bool, one: bool, steps: bool = False, limit: int | None
) -> RiskReducts:
    check_limit(limit)
    if shortest and one:
        raise OptionError("ask for the shortest reduct or for the heuristic's, not both")
    if one:
        found = _of_heuristic(problem, heuristic := finished_heuristic(problem))
    else:
        heuristic = Heuristic(problem)
        found = search(problem, heuristic, limit=limit or MAX_KEPT, shortest=shortest)
    return replace(found, steps=risk_working(problem, heuristic, one=one)) if steps else found


def _of_heuristic(problem: RiskProblem, heuristic: Heuristic) -> RiskReducts:
    sets = _packed(problem, [heuristic.chosen] if heuristic.chosen else [])
    found = _found(problem, sets, heuristic.risk, complete=False, optimal=False)
    return replace(found, engine="heuristic", strategy="xu")


def search(
    problem: RiskProblem, heuristic: Heuristic, *, limit: int = MAX_KEPT, shortest: bool = False
) -> RiskReducts:
    """Search exactly, starting from what the heuristic found and falling back on it."""
    if not heuristic.finished:
        return _of_heuristic(problem, heuristic)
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
        return _of_heuristic(problem, heuristic)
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
        core=None,
        complete=complete,
        criterion="risk",
        engine="kernel",
        optimal=optimal,
        risk=float(risk) if len(sets) else None,
        similarity=problem.level,
    )
