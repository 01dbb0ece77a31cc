"""Rules for "at least" or "at most" a class, after VC-DomLEM (Błaszczyński et al., 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kb.errors import OptionError
from kb.reduction.relations.dominating import (
    CONSISTENCY_HELP,
    Dominating,
    class_ranks,
    ranked,
    union,
)
from kb.reduction.working import Section
from kb.rules.induction.filters import ExactLearner
from kb.rules.induction.local_covering import Found, Goal, LocalCovering, Span
from kb.rules.induction.methods import Job
from kb.rules.model.rule import Conclusion, Condition, Policy
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Flags, Floats, Ints
from kb.runtime.budget import Budget
from kb.runtime.options import option
from kb.tables.table import MISSING, Column, Table

_HOW = (
    "The sets are the lower approximations of the unions of classes. A rule takes the condition of "
    "most information gain until it is consistent enough. It then loses the conditions that it "
    "does not need. A rule is redundant when others cover its objects, or when "
    "one with weaker conditions concludes more."
)


@dataclass(frozen=True)
class DomLem(ExactLearner):
    """rules that conclude at least, or at most, a class, and keep to all directions."""

    monotone: ClassVar[bool] = True

    consistency: float = option(0.0, CONSISTENCY_HELP, "ε")

    def learn(self, job: Job) -> RuleSet:
        self.check(job.table)
        if job.cutting:
            raise OptionError("the method dominance takes numbers as they are, uncut")
        table = Dominating().prepare(job.table, job.budget)
        rules = _DomLemCovering(table).rules(self._goals(table, job.budget), job.budget)
        values = table.require_decision().values
        classes = [str(values[at]) for at in np.argsort(class_ranks(table)[1:], kind="stable")]
        return self.filtered(job.finish(rules, table, Policy("agree"), classes=classes))

    def working(self, table: Table) -> list[Section]:
        return _DomLemCovering(table).sections(self._goals(table, Budget()), _HOW)

    def _goals(self, table: Table, budget: Budget) -> list[Goal]:
        """Return a goal for each union, the smallest first. The one class of a table is one too."""
        relation, decision = Dominating(self.consistency), table.require_decision()
        ranks = class_ranks(table)[1:]
        top, ascending = int(ranks.max()), np.argsort(ranks, kind="stable").tolist()
        bounds = [(rank, 1) for rank in range(top, 1, -1)] + [(rank, -1) for rank in range(1, top)]
        goals = []
        for rank, direction in bounds or [(top, 1)]:
            target = union(table, rank, direction)
            within = (index for index in ascending if direction * (ranks[index] - rank) >= 0)
            classes = tuple(str(decision.values[index]) for index in within)
            bound = f"at least {classes[0]}" if direction > 0 else f"at most {classes[-1]}"
            goals.append(
                Goal(
                    Conclusion(decision.name, classes),
                    positives=relation.lower(table, target, budget),
                    negatives=~target.inside,
                    allowed=relation.most_outside(table, target),
                    because=f"{decision.name} is {bound}",
                    direction=direction,
                )
            )
        return goals


class _DomLemCovering(LocalCovering):
    def __init__(self, table: Table) -> None:
        ranks = [ranked(column) for column in table.conditions]
        levels = [each[column.codes] for each, column in zip(ranks, table.conditions, strict=True)]
        super().__init__(table, np.array(levels, np.int32).reshape(-1, len(table)), gaps_pass=True)
        self._tops = [int(each.max()) for each in ranks]

    def grow(self, goal: Goal, uncovered: Flags) -> list[Span]:
        positives, negatives = np.flatnonzero(uncovered), np.flatnonzero(goal.negatives)
        spans = []
        while self.weights[negatives].sum() > goal.allowed:
            offers = [
                self._best(attribute, self._side(goal, attribute), positives, negatives)
                for attribute in range(len(self.levels))
            ]
            span = max(offers, key=lambda offer: offer[0])[1]
            spans.append(span)
            positives = self.matching([span], positives)
            negatives = negatives[~self.excludes(span, negatives)]
        return spans

    def mark_implied(self, rules: Sequence[Found]) -> None:
        """Mark the rules that a rule for a smaller union implies."""
        lows, highs = np.zeros((2, len(rules), len(self.levels)), np.int64)
        highs[:] = self._tops
        for index, rule in enumerate(rules):
            for attribute, low, high in rule.kept:
                lows[index, attribute], highs[index, attribute] = low, high
        for index, rule in enumerate(rules):
            weaker = ((lows[:index] <= lows[index]) & (highs[:index] >= highs[index])).all(axis=1)
            rule.redundant = any(
                _says_more(rules[other], rule) for other in np.flatnonzero(weaker).tolist()
            )

    def conditions(self, span: Span) -> list[Condition]:
        column = self.table.conditions[span.attribute]
        if not column.attribute.direction:
            return [Condition(column.name, "=", column.values[span.low - 1])]
        upwards = span.low > MISSING + 1
        if column.ordered:
            level = span.low if upwards else span.high
            return [Condition(column.name, ">=" if upwards else "<=", column.values[level - 1])]
        symbols = _symbols(column, span, upwards=upwards)
        if len(symbols) == 1:
            return [Condition(column.name, "=", symbols[0])]
        return [Condition(column.name, "in", symbols)]

    def _side(self, goal: Goal, attribute: int) -> int:
        """Return 1 if rules for a goal bound an attribute from below, -1 from above, else 0."""
        return goal.direction * self.table.conditions[attribute].attribute.direction

    def _span(self, attribute: int, side: int, level: int) -> Span:
        low = MISSING + 1 if side < 0 else level
        high = self._tops[attribute] if side > 0 else level
        return Span(attribute, low, high)

    def _best(
        self, attribute: int, side: int, positives: Ints, negatives: Ints
    ) -> tuple[float, Span]:
        """Return the span of most gain (Quinlan's FOIL) among those that keep a negative out."""
        levels = np.unique(self.levels[attribute, positives])
        levels = levels[levels != MISSING]
        good = self._matched(attribute, side, levels, positives, gaps_pass=False)
        bad = self._matched(attribute, side, levels, negatives, gaps_pass=True)
        all_good, all_bad = (float(self.weights[rows].sum()) for rows in (positives, negatives))
        gains = good * (np.log1p(all_bad / all_good) - np.log1p(bad / good))
        gains[bad >= all_bad] = -np.inf
        if not len(gains):
            return -np.inf, Span(attribute, MISSING, MISSING)
        return float(gains.max()), self._span(attribute, side, int(levels[gains.argmax()]))

    def _matched(
        self, attribute: int, side: int, levels: Ints, rows: Ints, *, gaps_pass: bool
    ) -> Floats:
        """Return the weight of the rows that the span at each of these levels lets in."""
        n_levels = self._tops[attribute] + 1
        totals = np.bincount(self.levels[attribute, rows], self.weights[rows], n_levels)
        gaps = totals[MISSING] if gaps_pass else 0
        totals[MISSING] = 0
        if side:
            totals = np.cumsum(totals[::-side])[::-side]
        matched: Floats = totals[levels] + gaps
        return matched


def _says_more(one: Found, other: Found) -> bool:
    return set(one.goal.conclusion.values) < set(other.goal.conclusion.values)


def _symbols(column: Column, span: Span, *, upwards: bool) -> tuple[str, ...]:
    """Return the symbols within a span, lowest first, with those that only the order lists."""
    ranks = ranked(column)[1:].tolist()
    by_rank = sorted(zip(ranks, map(str, column.values), strict=True))
    seen = tuple(symbol for rank, symbol in by_rank if span.low <= rank <= span.high)
    if not (order := column.attribute.order):
        return seen
    return order[order.index(seen[0]) :] if upwards else order[: order.index(seen[-1]) + 1]
