"""Local coverings (Grzymała-Busse, 1992): rules are added one by one until a set is covered.

LEM2 and VC-DomLEM differ in the sets that they cover, and in how a rule chooses its conditions.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from kb.reduction.decimals import whole_weights
from kb.reduction.working import Block, Grid, Section, object_set
from kb.rules.model.rule import Conclusion, Condition, Rule, premise_text, rule_text
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Codes, Flags, Ints
from kb.runtime.budget import Budget
from kb.tables.table import MISSING, Table

_MAX_ROWS_FOR_WORKING = 60
_MAX_MEMBERS = 14


class Span(NamedTuple):
    """A condition: the level of an attribute is from `low` to `high`."""

    attribute: int
    low: int
    high: int


@dataclass(frozen=True)
class Goal:
    """The rows to cover with rules for a `conclusion`.

    A rule is valid when the `negatives` that it matches weigh at most `allowed`. `because`
    puts the conclusion into words. The classes of a conclusion reach upwards from one if
    `direction` is 1, and downwards if it is -1.
    """

    conclusion: Conclusion
    positives: Flags
    negatives: Flags
    allowed: int = 0
    because: str = ""
    direction: int = 0


@dataclass
class Found:
    """A rule: the spans that it was `grown` by, those that it `kept`, and the positive `rows`."""

    goal: Goal
    grown: list[Span]
    kept: list[Span]
    rows: Ints = field(repr=False)
    redundant: bool = False


class LocalCovering(ABC):
    """Covers goals with rules over `levels`, of shape (n_attributes, n_rows).

    If `gaps_pass`, a missing cell may be any value: it keeps no negative row out of a rule.
    """

    def __init__(self, table: Table, levels: Codes, *, gaps_pass: bool) -> None:
        self.table, self.levels, self.gaps_pass = table, levels, gaps_pass
        self.weights = whole_weights(table)

    @abstractmethod
    def grow(self, goal: Goal, uncovered: Flags) -> list[Span]:
        """Return the spans of a valid rule that matches some uncovered row, in the order chosen."""

    @abstractmethod
    def conditions(self, span: Span) -> list[Condition]:
        """Put a span into words."""

    def simplify(self, goal: Goal, spans: Sequence[Span]) -> list[Span]:
        """Drop, first to last, each span without which the rule stays valid."""
        negatives = np.flatnonzero(goal.negatives)
        excluded = [self.excludes(span, negatives) for span in spans]
        n_excluding, weights = np.sum(excluded, axis=0), self.weights[negatives]
        kept = []
        for span, by_this in zip(spans, excluded, strict=True):
            if weights[n_excluding == by_this].sum() > goal.allowed:
                kept.append(span)
            else:
                n_excluding -= by_this
        return kept

    def matching(self, spans: Sequence[Span], rows: Ints) -> Ints:
        """Return those of the rows that meet all the spans."""
        for attribute, low, high in spans:
            levels = self.levels[attribute, rows]
            rows = rows[(levels >= low) & (levels <= high)]
        return rows

    def excludes(self, span: Span, negatives: Ints) -> Flags:
        """Flag those of the negative rows that a span keeps out."""
        levels = self.levels[span.attribute, negatives]
        outside: Flags = (levels < span.low) | (levels > span.high)
        if self.gaps_pass:
            outside &= levels != MISSING
        return outside

    def mark_implied(self, rules: Sequence[Found]) -> None:  # noqa: B027 - most have none
        """Mark as redundant those of the rules of all goals that others imply."""

    def rules(self, goals: Sequence[Goal], budget: Budget) -> RuleSet:
        """Cover the goals, and return the rules that are needed."""
        found, complete = self._cover(goals, budget)
        needed = (rule for rule in chain(*found) if not rule.redundant)
        rules = RuleSet.of(
            Rule(f"r{number}", self._premise(rule.kept), rule.goal.conclusion, rule.goal.because)
            for number, rule in enumerate(needed, 1)
        )
        return replace(rules, names=None, complete=complete)

    def sections(self, goals: Sequence[Goal], how: str) -> list[Section]:
        """Cover the goals of a small table, and show each step. `how` says how rules grow."""
        if len(self.table) > _MAX_ROWS_FOR_WORKING:
            limit = f"The working is shown for tables of up to {_MAX_ROWS_FOR_WORKING} objects."
            return [Section("Method", [how, limit])]
        covers = [
            Section(f"For {goal.conclusion.text}", [*self._blocks(goal, found)])
            for goal, found in zip(goals, self._cover(goals, Budget())[0], strict=True)
        ]
        return [Section("Method", [how]), *covers]

    def _cover(self, goals: Sequence[Goal], budget: Budget) -> tuple[list[list[Found]], bool]:
        """Return the rules of each goal, and whether there was time to find them all."""
        found: list[list[Found]] = [[] for _ in goals]
        waiting = {index: goal.positives for index, goal in enumerate(goals)}
        steps_a_rule = 4 * max(1, self.levels.size)
        search = partial(self._some_rules, max(1, budget.tasks.steps // steps_a_rule))
        while waiting and not budget.expired:
            budget.report("Rules found", sum(map(len, found)))
            active = list(islice(waiting, budget.tasks.n_tasks))
            tasks = [(goals[index], waiting.pop(index)) for index in active]
            results = budget.map(search, tasks, steps=self.levels.size * len(tasks))
            for index, (rules, uncovered) in zip(active, results, strict=True):
                found[index] += rules
                if uncovered.any():
                    waiting[index] = uncovered
        for rules in found:
            _mark_needless(rules, len(self.table))
        self.mark_implied([rule for rule in chain(*found) if not rule.redundant])
        return found, not waiting

    def _some_rules(self, most: int, task: tuple[Goal, Flags]) -> tuple[list[Found], Flags]:
        """Find up to `most` rules for a goal's uncovered rows; also return the rows still left."""
        goal, uncovered = task[0], task[1].copy()
        positives = np.flatnonzero(goal.positives)
        found: list[Found] = []
        while len(found) < most and uncovered.any():
            grown = self.grow(goal, uncovered)
            kept = self.simplify(goal, grown)
            found.append(Found(goal, grown, kept, self.matching(kept, positives)))
            uncovered[found[-1].rows] = False
        return found, uncovered

    def _blocks(self, goal: Goal, found: Sequence[Found]) -> Iterator[Block]:
        uncovered = np.flatnonzero(goal.positives)
        yield f"The set to cover is {self._named(uncovered)}."
        for rule in found:
            rows, left, negatives = [], uncovered, np.flatnonzero(goal.negatives)
            for span in rule.grown:
                left = self.matching([span], left)
                negatives = negatives[~self.excludes(span, negatives)]
                condition = premise_text(self.conditions(span))
                rows.append((condition, self._named(left), self._named(negatives)))
            if rows:
                yield Grid(("add", "still matches, uncovered", "and outside the set"), rows)
            text = rule_text(premise_text(self._premise(rule.kept)), goal.conclusion)
            lead = (
                "The rule is" if rule.kept == rule.grown else "Without needless conditions, it is"
            )
            ending = " In the end, other rules make it redundant." if rule.redundant else ""
            yield f"{lead}: {text}. It covers {self._named(rule.rows)}.{ending}"
            uncovered = np.setdiff1d(uncovered, rule.rows)

    def _premise(self, spans: Sequence[Span]) -> tuple[Condition, ...]:
        """Word spans in column order, a lower bound before an upper one."""
        ordered = sorted(spans, key=lambda span: (span.attribute, -span.low))
        return tuple(condition for span in ordered for condition in self.conditions(span))

    def _named(self, rows: Ints) -> str:
        return object_set(self.table, rows, most=_MAX_MEMBERS)


def _mark_needless(rules: Sequence[Found], n_rows: int) -> None:
    """Mark as redundant, first to last, each rule of one goal whose rows the others cover."""
    n_rules = np.zeros(n_rows, np.int64)
    for rule in rules:
        n_rules[rule.rows] += 1
    for rule in rules:
        rule.redundant = bool((n_rules[rule.rows] > 1).all())
        n_rules[rule.rows] -= rule.redundant
