"""How many terms scored rules should have, and how far to trust their scores.

Rules are grown on each fold's other rows, side by side, and tested at sizes a fifth apart. That
ends when a size well past the best has brought nothing. Sizes are compared by their Brier score.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kb.rules.induction.bins import Sample
from kb.rules.induction.boosting import Ensemble, Limits, Model
from kb.rules.induction.metrics import Predictions, dot, softmax
from kb.rules.induction.premises import Settings
from kb.runtime.bits import Floats, Ints
from kb.runtime.budget import Budget

SIZE_STEP = 1.2
# Sizes are tried up to this many times the best so far, and this many terms more.
_PATIENCE, _MORE_TERMS = 1.5, 16
# A gain in Brier score below this is not worth more terms.
_NEGLIGIBLE = 0.001
# Rules that leave only this share of the error have nothing more to learn.
_NEARLY_PERFECT = 0.02
# How far the factor on the scores is expected to be from 1.
_SPREAD_OF_SHARPNESS = 0.3
_NEWTON_STEPS = 3


class Fold:
    """Rules on some rows, and the others, which test them."""

    def __init__(self, sample: Sample, held_out: Floats, settings: Settings) -> None:
        self.ensemble = Ensemble(sample.reweighted(sample.weights - held_out), settings)
        self.held_out = sample.reweighted(held_out)
        self.growing = True


class SizeTrial(NamedTuple):
    """Each fold's model of about `terms`, and their predictions for the rows held out.

    The scores are best multiplied by `sharpness`, as they are for the predictions.
    """

    terms: int
    models: list[Model]
    sharpness: float
    predictions: Predictions
    error: float


def try_sizes(folds: Sequence[Fold], limits: Limits, budget: Budget) -> Iterator[SizeTrial]:
    """Yield trials of growing size, from no terms at all; none without folds."""
    if not folds:
        return
    best, terms = _trial(folds, 0), 0
    yield best
    # Threads help only where the kernels outweigh the Python between them.
    steps = sum(fold.ensemble.sample.bins.size for fold in folds)
    while (growing := [fold for fold in folds if fold.growing]) and not budget.expired:
        if terms >= min(limits.terms, _PATIENCE * best.terms + _MORE_TERMS):
            break
        budget.report("Trying sizes, in terms", terms)
        terms = min(limits.terms, max(terms + 2, round(terms * SIZE_STEP)))
        ensembles = [fold.ensemble for fold in growing]
        grown = budget.map(partial(_grown, terms, limits, budget), ensembles, steps=steps)
        for fold, ensemble in zip(growing, grown, strict=True):
            fold.ensemble, fold.growing = ensemble, ensemble.terms >= terms
        trial = _trial(folds, terms)
        yield trial
        if trial.error < best.error - _NEGLIGIBLE / 10:
            best = trial


def choose_size(trials: Sequence[SizeTrial], easy_terms: float) -> SizeTrial:
    """Of the trials within a standard error of the best, return the smallest.

    Up to `easy_terms`, which are read at a glance, return the largest of them instead: on a few
    hundred rows, a trial misses much of what further terms gain.
    """
    best = min(trials, key=lambda trial: trial.error)
    weights, least = best.predictions.weights, best.predictions.squared_errors

    def is_as_good(trial: SizeTrial) -> bool:
        excess = trial.error - best.error
        deviations = trial.predictions.squared_errors - least - excess
        standard_error = math.sqrt(np.average(deviations**2, weights=weights) / weights.sum())
        return excess <= standard_error + (_NEGLIGIBLE if trial.terms < best.terms else 0.0)

    good = [trial for trial in trials if is_as_good(trial)]
    easy = [trial for trial in good if trial.terms <= easy_terms]
    more_to_learn = good[0].terms > 0 and good[0].error > _NEARLY_PERFECT * trials[0].error
    return easy[-1] if easy and more_to_learn else good[0]


def _grown(terms: int, limits: Limits, budget: Budget, ensemble: Ensemble) -> Ensemble:
    ensemble.grow(terms, limits, budget)
    return ensemble


def _trial(folds: Sequence[Fold], terms: int) -> SizeTrial:
    models = [fold.ensemble.model for fold in folds]
    sums = np.concatenate([m.sums(fold.held_out) for m, fold in zip(models, folds, strict=True)])
    classes = np.concatenate([fold.held_out.classes for fold in folds])
    weights = np.concatenate([fold.held_out.weights for fold in folds])
    mean = np.average(sums, axis=0, weights=weights)
    sums -= mean
    sharpness = _sharpness(mean, sums, classes, weights)
    predictions = Predictions(softmax(mean + sharpness * sums), classes, weights)
    error = float(np.average(predictions.squared_errors, weights=weights))
    return SizeTrial(terms, models, sharpness, predictions, error)


def _sharpness(mean: Floats, deviations: Floats, classes: Ints, weights: Floats) -> float:
    """Find the factor on the rows' `deviations` from the mean scores that has least log loss."""
    own = deviations[np.arange(len(classes)), classes]
    sharpness, prior = 1.0, _SPREAD_OF_SHARPNESS**-2
    for _ in range(_NEWTON_STEPS):
        parts = softmax(mean + sharpness * deviations) * deviations
        expected = np.einsum("ij->i", parts)
        variances = np.einsum("ij,ij->i", parts, deviations) - expected**2
        slope = dot(weights, own - expected) - prior * (sharpness - 1)
        step = slope / (dot(weights, variances) + prior)
        sharpness = min(max(sharpness + step, sharpness / 1.5), sharpness * 1.5)
    return sharpness
