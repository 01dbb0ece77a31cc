"""The default method: exact rules where they are the right tool, and else scored rules."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kb.rules.induction.cover import Cover
from kb.rules.induction.filters import RuleLearner
from kb.rules.induction.folds import MIN_OBJECTS, NO_WEIGHT, Objects, reweighted, take_with_cuts
from kb.rules.induction.held_out import HeldOut
from kb.rules.induction.methods import Job
from kb.rules.induction.metrics import Predictions
from kb.rules.induction.predicting import predict
from kb.rules.induction.weighted import Fit, Weighted
from kb.rules.model.ruleset import RuleSet

SMALL_TABLE = 100
# With more classes, or fewer rows for each, a table is one to look things up in.
_MAX_CLASSES, _ROWS_A_CLASS = 100, 5
# Exact rules are tried where scored ones reach this accuracy and AUC, or on a consistent table
# that has this share of all combinations. Elsewhere they would only learn the noise.
_NEARLY_PERFECT = 0.97
_DENSE = 0.25
_LONG_AND_DENSE = 1_000
# Exact rules do as well if accuracy, AUC and log loss are no more than this worse.
_AS_WELL = 0.005
# They also do if their accuracy is better by this.
_CLEARLY = 0.02
# From this accuracy on log loss does not count: it then tells only how boldly rules are right.
_EXACT = 0.99


@dataclass(frozen=True)
class Auto(RuleLearner):
    """cover for a small or exact table, and else weighted (the default)."""

    monotone: ClassVar[bool] = True

    def learn(self, job: Job) -> RuleSet:
        objects = Objects.of(job.table)
        scored = Weighted(min_support=self.min_support, max_length=self.max_length)

        def fit(why: str) -> Fit:
            return Fit(scored, _chosen(job, "weighted", why), objects)

        if job.table.requested_directions and job.table.directions:
            return fit("scored rules keep to the directions").rules()
        if objects.total < SMALL_TABLE:
            return self._exact(
                job, f"exact rules suit a table of under {SMALL_TABLE} rows", objects
            )
        n_classes = len(job.table.require_decision().values)
        if n_classes > min(_MAX_CLASSES, objects.total / _ROWS_A_CLASS):
            return self._cover.learn(_chosen(job, "cover", "the classes are too many to score"))
        if objects.density == 1:
            return self._exact(job, "the table lists every combination", objects)
        if n_classes == 1:
            return self._exact(job, "the table has one class", objects)
        return self._better(job, fit("the table is noisy, so a few scored rules suit it"))

    def _better(self, job: Job, scored: Fit) -> RuleSet:
        """Return scored rules, unless exact ones are worth a trial and do as well."""
        promising = scored.objects.density >= _DENSE or any(
            _is_nearly_perfect(trial.predictions) for trial in scored.next_trials()
        )
        exact = self._tested(job, scored.objects) if promising and not job.budget.expired else None
        if exact is None:
            return scored.rules()
        # No scored rules could beat flawless ones, so their larger sizes need no trial.
        flawless = min(exact.accuracy, exact.auc or 1) >= 1 - _AS_WELL
        if flawless or scored.held_out is None or _does_as_well(exact, scored.held_out):
            why = "on held-out rows, exact rules do as well as scored ones"
            return self._cover.learn(_chosen(job, "cover", why, exact))
        why = "on held-out rows, scored rules do better than exact ones"
        scored.job = _chosen(job, "weighted", why)
        return scored.rules()

    @property
    def _cover(self) -> Cover:
        return Cover(min_support=self.min_support, max_length=self.max_length)

    def _exact(self, job: Job, why: str, objects: Objects) -> RuleSet:
        figures = self._tested(job, objects) if objects.total >= MIN_OBJECTS else None
        return self._cover.learn(_chosen(job, "cover", why, figures))

    def _tested(self, job: Job, objects: Objects) -> HeldOut | None:
        """Return how exact rules do on held-out rows: as a rule, those that tried scored ones."""
        labels, parts, answers = tuple(map(str, job.table.require_decision().values)), [], []
        # Exact rules need nearly all rows of a dense table, so less is held out at a time.
        dense = objects.density >= _DENSE and len(objects.table) < _LONG_AND_DENSE
        trials = objects.held_out(10) if dense else objects.trials
        for held_out in trials:
            rows = np.flatnonzero(objects.weights - held_out > NO_WEIGHT)
            if not len(rows) or not held_out.any():
                return None
            table = replace(take_with_cuts(objects.table, rows), weights=None)
            rules = self._cover.learn(replace(job, table=table, whole=table))
            if not rules.complete:
                return None
            tested = predict(rules, reweighted(objects.table, held_out), labels)
            parts.append(tested.predictions)
            answers.append(tested.best)
        joined = Predictions.join(parts)
        return HeldOut.of(joined, labels, trials.sum() * objects.unit, np.concatenate(answers))


def _chosen(job: Job, method: str, why: str, figures: HeldOut | None = None) -> Job:
    held_out = {"held_out": figures.to_json()} if figures else {}
    return replace(job, options={**job.options, "method": method, "why": why, **held_out})


def _is_nearly_perfect(scored: Predictions) -> bool:
    return scored.accuracy() >= _NEARLY_PERFECT and (scored.auc or 1) >= _NEARLY_PERFECT


def _does_as_well(exact: HeldOut, scored: HeldOut) -> bool:
    more_accuracy = exact.accuracy - scored.accuracy
    more_auc = (exact.auc or 0) - (scored.auc or 0)
    less_loss = 0.0 if exact.accuracy >= _EXACT else scored.log_loss - exact.log_loss
    return more_accuracy >= _CLEARLY or min(more_accuracy, more_auc, less_loss) >= -_AS_WELL
