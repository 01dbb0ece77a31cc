"""Learning scored rules again so that those of before stay, where the data allow."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kb.rules.induction.bins import Premise, Sample
from kb.rules.induction.boosting import Ensemble, Limits, Model, ScoredRule
from kb.rules.induction.metrics import Predictions
from kb.rules.induction.premises import trends
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Floats
from kb.runtime.budget import Budget
from kb.tables.table import Table

# Rules that have this share of the terms now called for are joined only by rules of clear merit.
_NEARLY_ENOUGH = 0.7
_CLEAR_MERIT = 12.0
# Scores within two standard errors of none may be chance.
_BY_CHANCE = 4.0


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
    has_base = bool(found) and not found[0][0]
    if not has_base or set(rules[0].conclusion.values) != set(sample.labels):
        return None
    return Model([premise for premise, _ in found], np.array([s for _, s in found]) * scale)


def regrow(
    ensemble: Ensemble, earlier: Model, terms: int, sharpness: float, limits: Limits, budget: Budget
) -> None:
    """Fit the earlier rules, drop those that the data speak against, and add what is lacking."""
    old: dict[ScoredRule, Floats] = {ensemble.base: earlier.scores[0]}
    for premise, scores in zip(earlier.premises[1:], earlier.scores[1:], strict=True):
        rule = ensemble.add(premise)
        ensemble.rescore(rule, scores)
        old[rule] = scores
    for rule in _restore_scores(ensemble, old, sharpness):
        from_none, from_old = (_distance(ensemble, rule, rule.scores - s) for s in (0, old[rule]))
        if rule is not ensemble.base and from_none < min(from_old, _BY_CHANCE):
            ensemble.remove(rule)
    ensemble.grow(round(terms * _NEARLY_ENOUGH), limits, budget, least_merit=_BY_CHANCE)
    ensemble.grow(terms, limits, budget, least_merit=_CLEAR_MERIT)
    for rule in _restore_scores(ensemble, old, sharpness):
        if rule not in old and _distance(ensemble, rule, rule.scores) < _BY_CHANCE / 2:
            ensemble.remove(rule)


def _restore_scores(
    ensemble: Ensemble, old: Mapping[ScoredRule, Floats], sharpness: float
) -> list[ScoredRule]:
    """Give rules their old scores, and refit the worst until the loss is near the least.

    Return the rules that were refitted.
    """
    ensemble.refit(times=10)
    ensemble.sharpen(sharpness)
    rules = [*ensemble.rules, ensemble.base]
    fixed = [each for each in rules if each in old]
    free = [each for each in rules if each not in old]
    # By chance alone, scores from another sample lose about 1 for each free parameter.
    allowed = _loss(ensemble) + len(fixed) * (len(ensemble.sample.labels) - 1) + 1
    for rule in fixed:
        ensemble.rescore(rule, old[rule])
    ensemble.refit(times=5, rules=free)
    while fixed and _loss(ensemble) > allowed:
        fixed.sort(key=lambda rule: _misfit(ensemble, rule))
        free += [fixed.pop() for _ in range(1 + len(fixed) // 10)]
        ensemble.refit(times=5, rules=free)
    return free


def _loss(ensemble: Ensemble) -> float:
    sample = ensemble.sample
    predictions = Predictions(ensemble.shares, sample.classes, sample.weights)
    return predictions.log_loss * float(sample.weights.sum())


def _distance(ensemble: Ensemble, rule: ScoredRule, change: Floats) -> float:
    """Return the size of a change in a rule's scores, in squared standard errors."""
    shares = ensemble.shares[rule.rows]
    return float(ensemble.sample.weights[rule.rows] @ (shares @ change**2 - (shares @ change) ** 2))


def _misfit(ensemble: Ensemble, rule: ScoredRule) -> float:
    """Return chi-squared of the classes that a rule matches, against those expected."""
    sample, weights = ensemble.sample, ensemble.sample.weights[rule.rows]
    shares = ensemble.shares[rule.rows]
    seen = np.bincount(sample.classes[rule.rows], weights, len(sample.labels))
    return float(((seen - weights @ shares) ** 2 / (weights @ (shares * (1 - shares)) + 1)).sum())


def _sayable(rules: RuleSet, sample: Sample) -> Iterator[tuple[Premise, Floats]]:
    """Yield the premises and scores of the rules that fit a sample's bins and directions."""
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
