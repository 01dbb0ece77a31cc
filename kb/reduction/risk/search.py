"""The exact search for the minimal sets of attributes of least risk: branch and bound.

Risk is not monotone, so the sets are walked depth first, in the order of counting in binary: each
after all its subsets. A set is thus minimal unless it holds one that was kept before it.
"""

from collections.abc import Sequence

from kb.reduction.risk.problem import RiskProblem
from kb.reduction.similarity.tolerance_classes import ToleranceClasses
from kb.reduction.similarity.totals import Total
from kb.runtime.bits import members


class LeastRiskSearch:
    """`kept` are the minimal sets of the lowest `risk` so far, as bits of integers.

    `risk` starts as that of any known set. Past `limit` sets, or for the `shortest`, the search
    goes on for a lower risk; `overflowed` tells that a set was left out.
    """

    def __init__(
        self, problem: RiskProblem, risk: Total, *, limit: int, shortest: bool = False
    ) -> None:
        self._problem, self._limit, self._shortest = problem, limit, shortest
        self._falling = problem.price.falling(problem.n_classes)
        self._n_tried = 0
        self._restart(risk)

    def run(self, order: Sequence[int]) -> bool:
        """Search, best with the most promising attributes first. Return false if time ran out."""
        return self._extend(self._problem.root, 0, order)

    def _restart(self, risk: Total) -> None:
        self.risk, self.overflowed = risk, False
        self.kept: list[int] = []
        self._holders = [0] * len(self._problem.table.conditions)

    def _extend(self, relation: ToleranceClasses, chosen: int, candidates: Sequence[int]) -> bool:
        """Try `chosen` with each non-empty subset of `candidates`."""
        budget, finest = self._problem.budget, relation
        earlier: list[int] = []
        for attribute in candidates:
            if budget.expired:
                return False
            self._n_tried += 1
            if not self._n_tried % 64:
                budget.report("Sets of attributes tried", self._n_tried)
            larger, finer = chosen | 1 << attribute, relation.refine(attribute)
            if not finer.splits(relation):
                # It changes no p here or further down, so it is only of use alone.
                if not chosen:
                    self._consider(larger, self._problem.risk(finer))
                continue
            finest = finest.refine(attribute) if earlier else finer
            bound = Total(self._falling, finer.ceiling(finest))
            if self._wanted(larger, bound):
                risk = self._problem.risk(finer)
                self._consider(larger, risk)
                if bound.compare(risk) < 0 and not self._extend(finer, larger, tuple(earlier)):
                    return False
            earlier.append(attribute)
        return True

    def _wanted(self, attributes: int, risk: Total) -> bool:
        """Tell whether these attributes, or some superset, would be kept at this risk."""
        if order := risk.compare(self.risk):
            return order < 0
        if self._shortest:
            return not self.kept or attributes.bit_count() < self.kept[0].bit_count()
        if self.overflowed:
            return False
        outside = 0
        for attribute, holders in enumerate(self._holders):
            if not attributes >> attribute & 1:
                outside |= holders
        return outside.bit_count() == len(self.kept)

    def _consider(self, attributes: int, risk: Total) -> None:
        if not self._wanted(attributes, risk):
            return
        if self._shortest or risk.compare(self.risk) < 0:
            self._restart(risk)
        self.overflowed = len(self.kept) == self._limit
        if not self.overflowed:
            for attribute in members(attributes):
                self._holders[attribute] |= 1 << len(self.kept)
            self.kept.append(attributes)
