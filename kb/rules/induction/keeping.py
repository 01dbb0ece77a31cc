"""Learning scored rules again so that those of before stay, where the data allow."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kb.rules.induction.bins import Premise, Sample
from kb.rules.induction.boosting import Ensemble, Limits, Model, ScoredRule
from kb.rules.induction.premises import trends
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Floats
from kb.runtime.budget import Budget
from kb.tables.table import Table

# Rules that have this share of the terms now called for are joined only by rules of clear merit.
_NEARLY_ENOUGH = 0.7
_CLEAR_MERIT = 12.0
# A score stays unless the data move it by more than this many standard errors.
_STANDARD_ERRORS = 2.0


def with_bounds_of(table: Table, rules: RuleSet) -> Table:
    """Add the bounds that some rules test to a table's cuts."""
    conditions = []
    for column in table.conditions:
        if column.cuts is not None:
            tests = (
                c for c in rules.conditions if c.attribute == column.name and c.op in ("<", ">=")
            )
            textual = isinstance(column.values[0], str) if column.values else None
            bounds = {v for c in tests for v in c.values if isinstance(v, str) == textual}
            column = replace(column, cuts=tuple(sorted({*column.cuts, *bounds})))
        conditions.append(column)
    return replace(table, conditions=tuple(conditions))


def earlier_model(rules: RuleSet, sample: Sample, scale: float) -> Model | None:
    """Return the rules that can be said on a sample's bins; None if the classes have changed."""
    found = list(_sayable(rules, sample))
    if not found or found[0][0] or set(rules[0].conclusion.values) != set(sample.labels):
        return None
    return Model([premise for premise, _ in found], np.array([s for _, s in found]) * scale)


def regrow(
    ensemble: Ensemble, earlier: Model, terms: int, sharpness: float, limits: Limits, budget: Budget
) -> None:
    """Fit the earlier rules, drop those that the data speak against, and add what is lacking."""
    old: dict[ScoredRule, Floats] = {ensemble.base: earlier.scores[0]}
    for premise, scores in zip(earlier.premises[1:], earlier.scores[1:], strict=True):
        rule = ensemble.add(premise)
        ensemble.rescore(rule, scores / sharpness)
        old[rule] = scores
    ensemble.refit(times=10)
    for rule in list(ensemble.rules):
        new = sharpness * rule.scores
        if not len(rule.rows) or np.std(new) < np.std(new - old[rule]) * 0.75:
            ensemble.remove(rule)
    ensemble.grow(round(terms * _NEARLY_ENOUGH), limits, budget)
    ensemble.grow(terms, limits, budget, least_merit=_CLEAR_MERIT)
    ensemble.sharpen(sharpness)
    for rule in [*ensemble.rules, ensemble.base]:
        if rule is ensemble.base:
            ensemble.refit(times=5, rules=[rule])
        if rule in old and _squared_errors(ensemble, rule, old[rule]) <= _STANDARD_ERRORS**2:
            ensemble.rescore(rule, old[rule])


def _squared_errors(ensemble: Ensemble, rule: ScoredRule, scores: Floats) -> float:
    """Return how many squared standard errors lie between a rule's scores and others."""
    shares, change = ensemble.shares[rule.rows], scores - rule.scores
    variances = shares @ change**2 - (shares @ change) ** 2
    return float(ensemble.sample.weights[rule.rows] @ variances)


def _sayable(rules: RuleSet, sample: Sample) -> Iterator[tuple[Premise, Floats]]:
    indices = {column.name: index for index, column in enumerate(sample.columns)}
    for rule in rules:
        premise: Premise = {}
        for condition in rule.conditions:
            index = indices.get(condition.attribute, -1)
            allowed = sample.columns[index].allowed(condition) if index >= 0 else None
            premise[index] = premise.get(index, -1) & (allowed or 0)
        own = dict(zip(rule.conclusion.values, rule.conclusion.scores or (), strict=False))
        scores = np.array([own.get(label, 0.0) for label in sample.labels])
        if all(premise.values()):
            bound = trends(sample, premise)
            if all((each * np.diff(scores) >= 0).all() for each in bound) and len(bound) < 2:
                yield premise, scores
