"""Least-risk reducts: the non-empty sets of attributes of least risk that hold no smaller one."""

from dataclasses import dataclass, replace

from kb.errors import LimitError, OptionError
from kb.reduction.functions.base import Discernibility
from kb.reduction.reduct_list import (
    JSON_KEYS,
    JSON_RENAMED,
    JSON_UNLESS_NONE,
    Reduct,
    Reducts,
    packed,
)
from kb.reduction.risk import certain
from kb.reduction.risk.heuristic import Heuristic, finished_heuristic
from kb.reduction.risk.problem import RiskProblem
from kb.reduction.risk.search import LeastRiskSearch
from kb.reduction.risk.working import risk_sections, rounded
from kb.reduction.similarity.totals import Total
from kb.reduction.solving import Request, Solver
from kb.reduction.working import MAX_ROWS, Lines, Section, Working, braces
from kb.runtime.bits import Words, members
from kb.runtime.options import option_text
from kb.runtime.results import json_fields
from kb.runtime.text import counted

MAX_KEPT = 1_000_000
_UNSUITED = ("require", "max_size", "cost", "strategy", "engine", "certify")


@json_fields(
    *JSON_KEYS,
    *("risk", "similarity"),
    unless_none=JSON_UNLESS_NONE,
    renamed=JSON_RENAMED,
    verbatim=("reducts",),
    schema="risk/risk-reducts",
)
@dataclass(frozen=True, eq=False, repr=False)
class RiskReducts(Reducts):
    """Sets of attributes that all have the risk `risk`; None if there was no time to find any.

    Only when `optimal` are they proved to be least-risk reducts, and only when `complete` are they
    all there are. `engine` is "heuristic" for the set that Xu's heuristic reached.
    `core` is what all least-risk reducts share, and None unless all were found. `shortest` says
    that one was asked for, and `cut_short` that the heuristic's set stands in for a search.
    """

    risk: float | None = None
    similarity: float = 1.0
    shortest: bool = False
    cut_short: bool = False

    def __repr__(self) -> str:
        proof = "least risk" if self.optimal else "not proved least: risk"
        return super().__repr__().removesuffix(">") + f"; {proof} {self.risk}>"

    def summary(self) -> list[str]:
        return []

    def footer(self) -> list[str]:
        """A list of sets means nothing without their risk, so all is said here."""
        if self.complete or (self.strategy and not self.cut_short):
            return [self._claim]
        remedy = f"raise {option_text('limit')}"
        if not self.limited:
            remedy = f"allow more {option_text('seconds')}"
        return [self._claim, f"incomplete: {remedy}"]

    @property
    def _claim(self) -> str:
        if self.risk is None:
            return "no set of attributes was found in time"
        risk = f"risk {rounded(self.risk)}"
        if not self.optimal:
            how = "by Xu's heuristic" if self.strategy else "the lowest seen"
            return f"{risk}, {how}; another set may risk less"
        if self.shortest:
            return f"least {risk}; a shortest reduct"
        return f"least {risk}; {'' if self.complete else 'at least '}{counted(len(self), 'reduct')}"


class RiskSolver(Solver):
    """Finds least-risk reducts.

    The exact search can take exponential time. When that is up, its result holds the best sets
    seen, and says that they are not proved.
    """

    def __init__(self, problem: RiskProblem) -> None:
        self.problem = problem

    def clauses_for(self, what: str) -> Discernibility:
        raise OptionError(f"criterion 'risk' has no clauses, and so no {what}")

    def core(self) -> Reduct:
        problem = self.problem
        if (core := search(problem, Heuristic(problem)).core) is None:
            problem.budget.check("the search for all least-risk reducts")
            raise LimitError(
                f"{problem.table.source}: there are more than {MAX_KEPT:,} least-risk reducts"
            )
        return core

    def reduct(self, strategy: str | None) -> Reduct:
        return self.reducts(Request(one=True, strategy=strategy))[0]

    def reducts(self, request: Request) -> RiskReducts:
        problem = self.problem
        for keyword in _UNSUITED:
            if getattr(request, keyword) != getattr(Request, keyword):
                raise OptionError(f"the criterion risk takes no {option_text(keyword)}")
        if request.one:
            heuristic = finished_heuristic(problem)
            found = replace(_of_heuristic(problem, heuristic), cut_short=False)
        else:
            heuristic, limit = Heuristic(problem), int(request.limit or MAX_KEPT)
            found = search(problem, heuristic, limit=limit, shortest=request.shortest)
        if request.each:
            request.each(found)
        if request.steps:
            sections = risk_sections(problem, heuristic, one=request.one)
            result = Section("Result", [Lines([*map(braces, found[:MAX_ROWS]), *found.footer()])])
            found = replace(found, steps=Working([*sections, result]))
        return replace(found, streamed=bool(request.each))


def _of_heuristic(problem: RiskProblem, heuristic: Heuristic) -> RiskReducts:
    sets = packed([heuristic.chosen] if heuristic.chosen else [], len(problem.table.names))
    found = _found(problem, sets, heuristic.risk, complete=False, optimal=False)
    return replace(found, engine="heuristic", strategy="xu", cut_short=True)


def search(
    problem: RiskProblem, heuristic: Heuristic, *, limit: int = MAX_KEPT, shortest: bool = False
) -> RiskReducts:
    """Search exactly, starting from what the heuristic found and falling back on it."""
    if not heuristic.finished:
        return _of_heuristic(problem, heuristic)
    if certain.suits(problem):
        sets, complete = certain.certain_sets(problem, limit=limit, shortest=shortest)
        risk = problem.risk(problem.root.refine_by(range(len(problem.table.names))))
        optimal = complete or not shortest
    else:
        walk = LeastRiskSearch(problem, heuristic.risk, limit=limit, shortest=shortest)
        optimal = walk.run(_best_first(heuristic))
        sets, risk = packed(map(members, walk.kept), len(problem.table.names)), walk.risk
        complete = optimal and not walk.overflowed
    if not len(sets):
        return _of_heuristic(problem, heuristic)
    found = _found(problem, sets, risk, complete=complete, optimal=optimal)
    limited = optimal and not complete and len(sets) == limit
    found = replace(found, shortest=shortest, limited=limited)
    return replace(found, core=found.shared) if complete and not shortest else found


def _best_first(heuristic: Heuristic) -> list[int]:
    """Order all attributes: those that were added, then the rest by their own significance."""
    added = [step.attribute for step in heuristic.steps if step.candidates]
    alone = heuristic.steps[0].candidates
    return added + sorted(alone.keys() - added, key=lambda a: (-alone[a].estimate, a))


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
