"""A few short scored rules for noisy data. The softmax of the summed scores is a probability."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from kb.errors import OptionError, check_choice
from kb.reduction.losses import LOSSES_HELP, Losses
from kb.rules.induction.bins import Sample
from kb.rules.induction.boosting import Ensemble, Limits, Model
from kb.rules.induction.filters import RuleLearner
from kb.rules.induction.folds import MIN_OBJECTS, Objects
from kb.rules.induction.held_out import HeldOut, Size
from kb.rules.induction.keeping import earlier_model, regrow, with_bounds_of
from kb.rules.induction.methods import Job
from kb.rules.induction.metrics import Predictions, dot, softmax
from kb.rules.induction.premises import Settings
from kb.rules.induction.sizing import SIZE_STEP, Fold, SizeTrial, choose_size, try_sizes
from kb.rules.model.rule import Conclusion, Policy, Rule
from kb.rules.model.ruleset import RuleSet
from kb.rules.policies import hit_policy
from kb.rules.policies.voting import Vote
from kb.runtime.bits import Floats, Ints
from kb.runtime.options import option, option_text
from kb.tables.table import Table
from kb.values.attribute import plain, write_value

MAX_RULES = 1_000
_TWO_CLASSES = Settings(
    power=1.0, price=3.5, softness=2.0, least_ridge=0.2, ridge=7.0, lasso=0.25, large_score=2.0
)
_MORE_CLASSES = Settings(
    power=0.6, price=0.0, softness=0.5, least_ridge=0.2, ridge=0.5, lasso=0.4, share=0.35
)
# So many terms are read at a glance.
_EASY_TERMS = 20
# A model of more terms than this, from one large fold, is not grown afresh on all rows.
_MANY_TERMS = 100

PerClass = Mapping[object, float] | Sequence[str] | str


class Rounded(NamedTuple):
    """Scores as the rules state them, and the logarithm of odds that a score of 1 stands for."""

    model: Model
    scale: float = 1.0


@dataclass(frozen=True)
class Weighted(RuleLearner):
    """few scored rules with probabilities, for noisy data."""

    monotone: ClassVar[bool] = True
    default_terms: ClassVar[int] = 2_000
    default_length: ClassVar[int] = 6

    max_terms: int | None = option(None, "The most values that scored rules name in all.", "N")
    max_rules: int | None = option(None, "The most scored rules, with the base scores.", "N")
    class_weight: PerClass | None = option(
        None, "balanced, or the weight of a class; may be repeated.", "V=W"
    )
    threshold: PerClass | None = option(None, "Decide the class V from this probability on.", "V=P")
    losses: Sequence[float] | str | None = option(None, LOSSES_HELP, "PP,BP,NP,PN,BN,NN")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_rules is not None and not 1 <= self.max_rules <= MAX_RULES:
            raise _bad("max_rules", f"1 to {MAX_RULES:,}", self.max_rules)
        if self.max_terms is not None and self.max_terms < 0:
            raise _bad("max_terms", "0 or more", self.max_terms)
        if self.threshold is not None and self.losses is not None:
            raise OptionError(
                f"give {option_text('threshold')} or {option_text('losses')}, not both"
            )
        # In this form they are stored with the rules.
        for keyword in ("class_weight", "threshold"):
            object.__setattr__(self, keyword, _per_class(keyword, getattr(self, keyword)))
        if self.losses is not None:
            object.__setattr__(self, "losses", list(Losses.of(self.losses).numbers))

    def learn(self, job: Job) -> RuleSet:
        return Fit(self, job).rules()

    def rounded(self, model: Model, sample: Sample, scale: float | None = None) -> Rounded:
        """Round a model's scores for people to read. `scale` is that of rules to be kept."""
        return Rounded(Model(model.premises, lowest_at_zero(model.scores).round(2)))

    def policy(self, labels: Sequence[str], scale: float) -> Policy:
        """Return how the rules decide."""
        scaled = () if scale == 1 else (scale,)
        if isinstance(self.threshold, Mapping):
            if len(self.threshold) > 1:
                raise _bad("threshold", "one class", len(self.threshold))
            ((label, least),) = self.threshold.items()
            check_choice("class", str(label), labels)
            if not 0 < least < 1:
                raise _bad("threshold", "a probability between 0 and 1", least)
            return Policy("threshold", (str(label), least, *scaled))
        if self.losses is not None:
            return Policy("losses", (*Losses.of(self.losses).numbers, *scaled))
        return Policy("vote", scaled)


class Fit:
    """The work of a `Weighted` learner on one table: trials of size, and then the rules."""

    def __init__(self, learner: Weighted, job: Job, objects: Objects | None = None) -> None:
        self.learner, self.job = learner, job
        self.objects = objects or Objects.of(job.table)
        self.labels = _ordered_labels(job.table)
        learner.policy(self.labels, 1.0)  # refuses a bad threshold before the work
        self.before = _learned_alike(job)
        cut = replace(job, table=self.objects.table).cut("fine")
        self.cut = with_bounds_of(cut, self.before) if self.before and not job.cutting else cut
        sample = Sample.of(self.cut, self.objects.weights, self.labels)
        self.class_weights = _class_weights(learner.class_weight, sample)
        self.sample = replace(sample, weights=sample.weights * self.class_weights[sample.classes])
        longest = learner.default_length if learner.max_length is None else learner.max_length
        self.settings = (_TWO_CLASSES if len(self.labels) == 2 else _MORE_CLASSES)._replace(
            max_length=longest,
            min_support=learner.min_support / self.objects.unit if learner.min_support > 1 else 0.0,
        )
        terms = learner.default_terms if learner.max_terms is None else learner.max_terms
        self.limits = Limits(terms, learner.max_rules or MAX_RULES)
        self.limited = learner.max_terms is not None or learner.max_rules is not None
        self.folds = self._folds()
        self._tried: list[SizeTrial] = []
        self._untried = try_sizes(self.folds, self.limits, job.budget)

    def next_trials(self) -> Iterator[SizeTrial]:
        """Try further sizes, as long as the caller asks."""
        for trial in self._untried:
            self._tried.append(trial)
            yield trial

    @cached_property
    def trials(self) -> list[SizeTrial]:
        """The trials of all sizes."""
        return [*self._tried, *self._untried]

    @cached_property
    def chosen(self) -> SizeTrial | None:
        """The trial of the size to use. A size that the user allowed counts as easy to read."""
        if not self.trials:
            return None
        if self.limited:
            return choose_size(self.trials, np.inf)
        return choose_size(self.trials, _EASY_TERMS if len(self.labels) == 2 else 0)

    @cached_property
    def held_out(self) -> HeldOut | None:
        """How the rules of the chosen size did in the trials, rounded as they will be."""
        if self.chosen is None:
            return None
        parts = []
        for fold, model in zip(self.folds, self.chosen.models, strict=True):
            sample = fold.ensemble.sample
            rounded = self.learner.rounded(model.sharpened(self.chosen.sharpness, sample), sample)
            parts.append(softmax(rounded.scale * rounded.model.sums(fold.held_out)))
        probabilities = np.concatenate(parts)
        predictions = self._unweighted(
            replace(self.chosen.predictions, probabilities=probabilities)
        )
        sizes = tuple(Size.of(t.terms, self._unweighted(t.predictions)) for t in self.trials)
        objects = self.objects.n_tested
        return HeldOut.of(predictions, self.labels, objects, self._answers(probabilities), sizes)

    def rules(self) -> RuleSet:
        """Fit the chosen size to all rows."""
        job, budget = self.job, self.job.budget
        terms, sharpness = _EASY_TERMS, 1.0
        if self.chosen:
            # More rows bear out more terms than a fold's did.
            terms, sharpness = round(self.chosen.terms * SIZE_STEP), self.chosen.sharpness
        elif self.limited:
            terms = self.limits.terms
        limits = self.limits._replace(terms=min(terms, self.limits.terms))
        ensemble, scale = Ensemble(self.sample, self.settings), self._earlier_scale()
        earlier = self.before and earlier_model(self.before, self.sample, scale or 1.0)
        budget.report("Fitting the scores", 0)
        if earlier and earlier.terms(self.sample) <= self.limits.terms:
            regrow(ensemble, earlier, limits.terms, sharpness, self.limits, budget)
        else:
            reuse = budget.expired or (len(self.folds) == 1 and terms > _MANY_TERMS)
            if self.chosen and reuse:
                ensemble.start_from(self.chosen.models[0])
            ensemble.grow(limits.terms, limits, budget)
            ensemble.refit(times=2)
            ensemble.sharpen(sharpness)
            ensemble.order_by_worth()
            scale = None
        fitted = ensemble.model
        if not self.settings.min_support:  # else an attribute's other value may have too little
            fitted = _as_risks(fitted, self.sample)
        model, scale = self.learner.rounded(fitted, self.sample, scale)
        found = RuleSet.of(_as_rules(model, self.sample, job.table.require_decision().name))
        rules = replace(found, names=None, complete=not budget.expired)
        figures = {"held_out": self.held_out.to_json()} if self.held_out else {}
        table = job.cut("fine") if job.cutting else job.table
        return job.finish(rules, table, self.learner.policy(self.labels, scale), **figures)

    def _folds(self) -> list[Fold]:
        """Return the folds of the trials; none if the table is too small to spare any rows."""
        if self.objects.total < MIN_OBJECTS or len(self.labels) < 2:
            return []
        by_row = self.class_weights[self.sample.classes]
        return [Fold(self.sample, held * by_row, self.settings) for held in self.objects.trials]

    def _earlier_scale(self) -> float | None:
        policies = map(hit_policy, self.before.policies.values() if self.before else ())
        return next((each.scale for each in policies if isinstance(each, Vote)), None)

    def _unweighted(self, predictions: Predictions) -> Predictions:
        """Take the class weights out of predictions, so that figures are those of the table."""
        weights = predictions.weights / self.class_weights[predictions.classes]
        return replace(predictions, weights=weights)

    def _answers(self, probabilities: Floats) -> Ints:
        """Return the class that the rules would answer: by the threshold, else the likeliest."""
        shares = probabilities.copy()
        if isinstance(self.learner.threshold, Mapping):
            ((label, least),) = self.learner.threshold.items()
            column = self.labels.index(str(label))
            shares[:, column] = np.where(shares[:, column] >= least, 2, -1)
        answers: Ints = shares.argmax(axis=1)
        return answers


def lowest_at_zero(scores: Floats) -> Floats:
    """Of two classes only the difference counts, so a rule need name just the one it favours."""
    return scores - scores.min(axis=1, keepdims=True) if scores.shape[1] == 2 else scores


def _as_risks(model: Model, sample: Sample) -> Model:
    """Of two classes, let a rule on a two-valued attribute name the value that favours the rarer.

    `smoker = yes` is then a reason for a stroke, where `smoker = no` would only speak against one.
    """
    if len(sample.labels) != 2:
        return model
    premises, scores = list(model.premises), model.scores.copy()
    rare = int(np.bincount(sample.classes, sample.weights, 2).argmin())
    for index, premise in enumerate(premises):
        if len(premise) == 1 and scores[index].argmax() != rare:
            ((attribute, allowed),) = premise.items()
            column = sample.columns[attribute]
            opposite = {attribute: column.known & ~allowed}
            if column.top == 2 and opposite[attribute] and sample.bins[:, attribute].all():
                premises[index] = opposite
                scores[0] += scores[index]
                scores[index] *= -1
    return Model(premises, scores)


def _as_rules(model: Model, sample: Sample, decision: str) -> list[Rule]:
    rules, in_order = [], sorted(range(len(sample.labels)), key=sample.labels.__getitem__)
    all_scores = (model.scores + 0.0).tolist()  # adding 0 turns -0.0 into 0.0
    for premise, scores in zip(model.premises, all_scores, strict=True):
        named = [index for index in in_order if scores[index] or not premise]
        conditions = (
            condition
            for attribute, allowed in sorted(premise.items())
            for condition in sample.columns[attribute].conditions(allowed)
        )
        values, own = tuple(sample.labels[i] for i in named), tuple(scores[i] for i in named)
        if named:
            rules.append(Rule("", tuple(conditions), Conclusion(decision, values, own)))
    return rules


def _ordered_labels(table: Table) -> tuple[str, ...]:
    """Return the classes, lowest first if directions need that."""
    decision = table.require_decision()
    labels = tuple(map(str, decision.values))
    if not table.directions or decision.ranks is None:
        return labels
    return tuple(labels[index] for index in np.argsort(decision.ranks[1:], kind="stable").tolist())


def _learned_alike(job: Job) -> RuleSet | None:
    """Return a job's earlier rules if they were learned in the same way."""
    if job.before is None or job.before.origin is None:
        return None
    earlier = job.before.origin.options
    names = ("method", "max_terms", "max_rules", "max_length", "min_support", "class_weight")
    return job.before if all(earlier.get(name) == job.options.get(name) for name in names) else None


def _class_weights(given: PerClass | None, sample: Sample) -> Floats:
    """Return the weight of each class, scaled to leave the total weight as it is."""
    sizes = np.bincount(sample.classes, sample.weights, len(sample.labels))
    weights = np.ones(len(sizes))
    if isinstance(given, Mapping):
        for label, weight in given.items():
            check_choice("class", str(label), sample.labels)
            if not 0 < weight < np.inf:
                raise _bad("class_weight", "a weight above 0", weight)
            weights[sample.labels.index(str(label))] = weight
    elif given:
        weights /= np.maximum(sizes, 1e-9)
    scaled: Floats = weights * (sizes.sum() / dot(weights, sizes))
    return scaled


def _per_class(keyword: str, given: PerClass | None) -> dict[str, float] | str | None:
    """Read a number for each of some classes, from a mapping or from texts such as "bad=5"."""
    if isinstance(given, Mapping):
        pairs: list[tuple[str, object]] = [(write_value(plain(k)), v) for k, v in given.items()]
    else:
        texts = [given] if isinstance(given, str) else list(given or ())
        if keyword == "class_weight" and texts == ["balanced"]:
            return "balanced"
        pairs = [(label.strip(), number) for label, _, number in (t.rpartition("=") for t in texts)]
    try:
        numbers = {label: float(str(number)) for label, number in pairs}
    except ValueError:
        numbers = {}
    if len(numbers) < len(pairs) or ("" in numbers and not isinstance(given, Mapping)):
        shown = given[0] if isinstance(given, tuple) and len(given) == 1 else given
        raise _bad(keyword, "a class and a number, such as bad=0.2, once for a class", shown)
    return numbers or None


def _bad(keyword: str, expected: str, found: object) -> OptionError:
    return OptionError(f"{option_text(keyword)}: expected {expected}, found {found!r}")
