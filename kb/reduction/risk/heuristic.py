"""Xu's heuristic: a few attributes of low risk, which is not always the least."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from kb.reduction.risk.problem import RiskProblem
from kb.reduction.similarity.tolerance_classes import ToleranceClasses
from kb.reduction.similarity.totals import Shares, Total

# Candidates that are tried side by side take no more steps together, which bounds their memory.
_STEPS_AT_ONCE = 100_000_000


@dataclass(frozen=True)
class Move:
    """One move, with the significance and the risk that it leads to, or would have led to.

    `stop` is the addition that was not made, and `keep` a removal. `candidates` holds the joint
    significance that each attribute offered to an addition.
    """

    move: Literal["add", "stop", "drop", "keep"]
    attribute: int
    significance: Total
    risk: Total
    candidates: dict[int, Total]


class Heuristic:
    """Runs when made. `chosen` are the attributes in the order added, and `risk` is theirs.

    Add the attribute of highest joint significance (ties: fewest distinct tolerance classes, then
    column order) until that would raise the risk. Then drop, newest first and until none is left
    to drop, each attribute whose removal does not raise it. `finished` is false if time ran out.
    """

    def __init__(self, problem: RiskProblem) -> None:
        self._problem = problem
        self._shares: dict[tuple[int, ...], Shares] = {}
        self.chosen: list[int] = []
        self.steps: list[Move] = []
        self.risk = problem.risk(problem.root)
        self.finished = self._grow() and self._shrink()

    def _grow(self) -> bool:
        problem, relation = self._problem, self._problem.root
        free = list(range(len(problem.table.conditions)))
        while free:
            problem.budget.report("Adding attributes", len(self.chosen), len(problem.table.names))
            candidates: dict[int, Total] = {}
            best, finest, fewest = free[0], relation, None
            for attribute, finer in zip(free, self._refined(relation, free), strict=False):
                candidates[attribute] = problem.significance(finer)
                order = candidates[attribute].compare(candidates[best]) if attribute != best else 1
                if order > 0:
                    best, finest, fewest = attribute, finer, None
                elif order == 0:
                    fewest = fewest or finest.n_distinct()
                    if (n_distinct := finer.n_distinct()) < fewest:
                        best, finest, fewest = attribute, finer, n_distinct
            if len(candidates) < len(free):
                return False
            risk = problem.risk(finest)
            raises = bool(self.chosen) and risk.compare(self.risk) > 0
            move: Literal["stop", "add"] = "stop" if raises else "add"
            self.steps.append(Move(move, best, candidates[best], risk, candidates))
            if raises:
                break
            relation, self.risk = finest, risk
            self.chosen.append(best)
            self._shares[tuple(self.chosen)] = relation.shares
            free.remove(best)
        return True

    def _refined(
        self, relation: ToleranceClasses, attributes: Sequence[int]
    ) -> Iterator[ToleranceClasses]:
        """Yield the relation with each of `attributes` in turn, while there is time."""
        budget = self._problem.budget
        at_once = max(1, min(budget.jobs, _STEPS_AT_ONCE // (relation.steps + 1)))
        for start in range(0, len(attributes), at_once):
            if budget.expired:
                return
            some = attributes[start : start + at_once]
            yield from budget.map(relation.refine, some, steps=relation.steps * len(some))

    def _shrink(self) -> bool:
        problem = self._problem
        tried: set[int] = set()  # since the last removal
        while len(tried) < len(self.chosen) > 1:
            newer = problem.root
            for index, attribute in reversed(list(enumerate(self.chosen))):
                if problem.budget.expired:
                    return False
                if attribute not in tried and len(self.chosen) > 1:
                    rest = (*self.chosen[:index], *self.chosen[index + 1 :])
                    shares = self._shares.get(rest) or newer.refine_by(rest[:index]).shares
                    if self._drop(attribute, shares):
                        tried.clear()
                        continue
                    tried.add(attribute)
                newer = newer.refine(attribute)
        return True

    def _drop(self, attribute: int, without: Shares) -> bool:
        risk, significance = (
            Total(self._problem.price, without),
            Total(self._problem.share, without),
        )
        drops = risk.compare(self.risk) <= 0
        self.steps.append(Move("drop" if drops else "keep", attribute, significance, risk, {}))
        if drops:
            self.chosen.remove(attribute)
            self.risk = risk
        return drops


def finished_heuristic(problem: RiskProblem) -> Heuristic:
    """Run the heuristic to its end, or raise LimitError."""
    heuristic = Heuristic(problem)
    if not heuristic.finished:
        problem.budget.check("choosing attributes of low risk")
    return heuristic
