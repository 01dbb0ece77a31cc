"""Gradient boosting of rules that score several classes at once, on the softmax loss.

As in BOOMER (Rapp et al., 2020), a rule is chosen by the fall in loss that a Newton step promises.
Here that gain is weighed against the rule's terms, and all scores are refitted as rules are added.
"""

import math
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from kb.rules.induction._boosting import differentiate, refit
from kb.rules.induction.bins import Premise, PremiseKey, Sample, key
from kb.rules.induction.metrics import dot
from kb.rules.induction.premises import Gradient, Search, Settings, Tests, trend
from kb.runtime.bits import Floats, Ints
from kb.runtime.budget import Budget

# One search looks at this many attributes and classes at most, and at this many rows times classes.
_MAX_ATTRIBUTES = 200
_MAX_CLASSES = 32
_MAX_CELLS = 30_000
_MIN_ROWS = 3_000
# These rules are sought among all attributes.
_FIRST_RULES = 8
# All scores are refitted whenever the rules have grown by this factor.
_REFIT_GROWTH = 1.1
_BASE_REFITS = 8
# Growing ends with about this many steps, so that a few rules get many each.
_LAST_STEPS = 30
# A handful of rows proves nothing, but is still to be learned: below this many, penalties shrink.
_FEW_OBJECTS = 100
# A rule whose scores are all this close together says nothing.
_LEAST_SPREAD = 0.005


class Limits(NamedTuple):
    """The most terms, and the most rules with the base."""

    terms: int
    rules: int


class Model(NamedTuple):
    """Premises, and their scores in shape (n_rules, n_classes). The first premise is empty."""

    premises: list[Premise]
    scores: Floats

    def sums(self, sample: Sample) -> Floats:
        """Return each row's summed scores."""
        sums = np.zeros((len(sample), self.scores.shape[1]))
        for premise, scores in zip(self.premises, self.scores, strict=True):
            sums[sample.rows(premise)] += scores
        return sums

    def terms(self, sample: Sample) -> int:
        return sum(map(sample.terms, self.premises))

    def sharpened(self, factor: float, sample: Sample) -> "Model":
        """Multiply the summed scores by `factor`, about their mean over a sample."""
        scores = self.scores * factor
        scores[0] += (1 - factor) * np.average(self.sums(sample), axis=0, weights=sample.weights)
        return Model(self.premises, scores)


@dataclass(eq=False)
class ScoredRule:
    """A rule being fitted. `trend` is 1 or -1 if its scores must ascend or descend."""

    premise: Premise
    rows: Ints
    terms: int
    trend: int
    scores: Floats


class Ensemble:
    """A `base` rule that matches every row, and `rules`. `shares` is each row's softmax."""

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.sample, self.settings = sample, settings
        prior = np.bincount(sample.classes, sample.weights, len(sample.labels)) + 0.5
        scores = np.log(prior) - np.log(prior).mean()
        self.base = ScoredRule({}, np.arange(len(sample)), 0, 0, scores)
        self.rules: list[ScoredRule] = []
        self.shares = np.tile(prior / prior.sum(), (len(sample), 1))
        self.terms = 0
        self._first_error, self._unexplained = self._error(), 1.0
        self._strictness = min(1.0, float(sample.weights.sum()) / _FEW_OBJECTS)
        self._tests, self._random = Tests(sample), np.random.RandomState(0)
        self._taken: set[PremiseKey] = set()
        self._scratch, self._n_at_refit = np.empty((3, len(prior))), 0

    @property
    def model(self) -> Model:
        """The rules as they are now."""
        rules = [self.base, *self.rules]
        return Model([rule.premise for rule in rules], np.array([rule.scores for rule in rules]))

    def grow(self, terms: int, limits: Limits, budget: Budget, least_merit: float = 1.0) -> None:
        """Add rules until there are `terms`, as far as the limits and the data allow.

        A rule must gain `least_merit` times what noise does.
        """
        learnable = len(self.sample.labels) > 1 and self.settings.max_length > 0
        while learnable and self.terms < terms and len(self.rules) + 1 < limits.rules:
            if budget.expired or not self._boost(limits.terms - self.terms, least_merit):
                break
        self.refit(times=max(1, _LAST_STEPS // (len(self.rules) + 2)))
        idle = np.ptp(self.model.scores[1:], axis=1) < _LEAST_SPREAD
        for rule in list(compress(self.rules, idle)):
            self.remove(rule)

    def start_from(self, model: Model) -> None:
        """Take over the rules of a model."""
        self.rescore(self.base, model.scores[0])
        for premise, scores in zip(model.premises[1:], model.scores[1:], strict=True):
            self.rescore(self.add(premise), scores)
        self.refit(times=2)

    def sharpen(self, factor: float) -> None:
        """Multiply the scores by `factor`, and fit the base scores to that."""
        for rule in self.rules:
            self.rescore(rule, rule.scores * factor)
        self.refit(times=_BASE_REFITS, rules=[self.base])

    def order_by_worth(self) -> None:
        """Put first the rules whose scores vary most over the rows."""
        weights = self.sample.weights

        def worth(rule: ScoredRule) -> float:
            share = weights[rule.rows].sum() / weights.sum()
            return round(float(rule.scores.var() * share * (1 - share)), 9)

        self.rules.sort(key=worth, reverse=True)

    def add(self, premise: Premise) -> ScoredRule:
        """Add a rule with scores of 0."""
        sample, scores = self.sample, np.zeros(len(self.sample.labels))
        rows, terms = sample.rows(premise), sample.terms(premise)
        rule = ScoredRule(premise, rows, terms, trend(sample, premise), scores)
        self.rules.append(rule)
        self.terms += terms
        self._taken.add(key(premise))
        return rule

    def remove(self, rule: ScoredRule) -> None:
        """Take out a rule for good."""
        self.rescore(rule, np.zeros(len(rule.scores)))
        self.rules.remove(rule)
        self.terms -= rule.terms

    def rescore(self, rule: ScoredRule, scores: Floats) -> None:
        """Give a rule these scores."""
        shares = self.shares[rule.rows] * np.exp(scores - rule.scores)
        self.shares[rule.rows] = shares / shares.sum(axis=1, keepdims=True)
        rule.scores = scores.copy()

    def refit(self, times: int = 1, rules: list[ScoredRule] | None = None) -> None:
        """Improve the scores of some rules, or all, in turn. A longer rule is shrunk more."""
        if rules is None:
            rules, self._n_at_refit = [*self.rules, self.base], len(self.rules)
        sample, settings, strictness = self.sample, self.settings, self._strictness
        # The penalty on a rule of one term falls with the errors: less noise, more trust.
        penalty = strictness * (settings.least_ridge + settings.ridge * self._unexplained)
        for rule in rules * times:
            lasso = settings.lasso * strictness if rule.terms else 0.0
            size = (rule.scores.item(0) - rule.scores.item(-1)) / settings.large_score
            ridge = penalty * math.sqrt(rule.terms) / (1 + size * size) + 0.01
            refit.sized(2 * len(rule.rows) * len(rule.scores))(
                rule.rows, sample.classes, sample.weights, lasso, ridge, float(rule.trend),
                rule.scores, self.shares, self._scratch,
            )  # fmt: skip

    def _boost(self, max_terms: int, least_merit: float) -> bool:
        """Add the best rule of at most `max_terms`; return whether there was one."""
        self._unexplained = min(1.0, self._error() / self._first_error)
        gradient, attributes = self._gradient(), self._random.permutation(len(self.sample.columns))
        search = Search(self.sample, self._tests, self.settings, gradient, max_terms, self._taken)
        share = self.settings.share if len(self.rules) >= _FIRST_RULES else 1.0
        size = min(_MAX_ATTRIBUTES, max(4, round(share * len(attributes))))
        for start in range(0, len(attributes), size):
            found = search.best(np.sort(attributes[start : start + size]))
            if found and found.merit > least_merit * gradient.noise:
                break
        else:
            return False
        rule = self.add(self._smaller_side(found.premise) if found.terms == 1 else found.premise)
        self.refit(rules=[rule, self.base, rule])
        if len(self.rules) >= _REFIT_GROWTH * self._n_at_refit:
            self.refit()
        return True

    def _smaller_side(self, premise: Premise) -> Premise:
        """Take the rarer of a test and its opposite, which say the same if no cell is missing."""
        sample, ((attribute, allowed),) = self.sample, premise.items()
        opposite = {attribute: sample.columns[attribute].known & ~allowed}
        if not opposite[attribute] or not sample.bins[:, attribute].all():
            return premise
        self._taken |= {key(premise), key(opposite)}
        weight = sample.weights[sample.rows(opposite)].sum()
        rarer = self.settings.min_support <= weight < sample.weights.sum() / 2
        return opposite if rarer and sample.terms(opposite) == 1 else premise

    def _gradient(self) -> Gradient:
        """Return the slopes and curvatures, on a sample of the rows if there are many."""
        sample, classes = self.sample, self._watched_classes()
        rows, factors = self._sampled_rows(max(_MIN_ROWS, _MAX_CELLS // len(classes)))
        stats, totals = np.empty((len(sample), 2 * len(classes))), np.zeros(2 * len(classes))
        squares = differentiate.sized(len(rows) * len(totals))(
            self.shares, sample.classes, sample.weights, rows, factors, classes, stats, totals
        )
        curves = totals[len(classes) :]
        noise = float(squares / curves.sum()) * self._strictness
        return Gradient(rows, classes, stats, curves, max(noise, 1e-9))

    def _error(self) -> float:
        return dot(self._errors(), self.sample.weights)

    def _errors(self) -> Floats:
        errors: Floats = np.maximum(1 - self.shares[self.base.rows, self.sample.classes], 1e-12)
        return errors

    def _watched_classes(self) -> Ints:
        """Choose the classes that a search looks at: of many, mostly those in error."""
        n_classes = len(self.sample.labels)
        if n_classes <= _MAX_CLASSES:
            return np.arange(1 if n_classes == 2 else 0, n_classes)
        errors = np.bincount(self.sample.classes, self._errors() * self.sample.weights, n_classes)
        drawn = errors * self._random.random_sample(n_classes)
        return np.sort(np.argsort(-drawn, kind="stable")[:_MAX_CLASSES])

    def _sampled_rows(self, size: int) -> tuple[Ints, Floats]:
        """Choose rows, those in error more often, and the factors by which they stand for all."""
        if len(self.sample) <= size:
            return self.base.rows, np.ones(len(self.sample))
        pulls = np.sqrt(self._errors()) * self.sample.weights
        chances = np.minimum(1, (pulls / pulls.mean() + 0.05) * size / len(pulls))
        rows = np.flatnonzero(self._random.random_sample(len(pulls)) < chances)
        return rows, 1 / chances[rows]
