"""The figures of an evaluation, as numbers, sentences and tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from kb.reduction.working import Block, Displayed, Grid
from kb.rules.induction.held_out import Size
from kb.rules.induction.metrics import Band, Predictions
from kb.rules.induction.predicting import NO_ANSWER, Tested
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Ints
from kb.runtime.options import option_text
from kb.runtime.results import json_fields
from kb.runtime.text import counted, listed
from kb.values.attribute import write_value

_MAX_IN_FULL = 100
_MAX_IN_A_MATRIX = 8
_MISTAKES_SHOWN = 10

Cells = tuple[list[str], list[list[object]]]


class Round(NamedTuple):
    """Some rules, and how they did on the rows that tested them."""

    tested: Tested
    method: str
    n_rules: int
    n_terms: int
    complete: bool
    sizes: tuple[Size, ...]

    @classmethod
    def of(cls, rules: RuleSet, tested: Tested) -> Self:
        options: Mapping[str, Any] = rules.origin.options if rules.origin else {}
        sizes = tuple(Size(**each) for each in options.get("held_out", {}).get("sizes", ()))
        method = options.get("method", "written")
        return cls(tested, method, len(set(rules.ids)), count_terms(rules), rules.complete, sizes)


class ClassFigures(NamedTuple):
    """How the tested objects of one class fared. A share of nothing is None.

    `precision` is the share right of the answers that name the class, and `recall` of its objects.
    """

    objects: float
    unanswered: float
    precision: float | None
    recall: float | None
    f1: float


@json_fields(
    *("method", "objects", "folds", "seed", "accuracy", "answered", "decided", "baseline"),
    *("auc", "log_loss", "calibration", "fold_accuracies", "rules", "terms", "classes"),
    *("confusion", "complete", "notes"),
    unless_none=["version"],
    schema="evaluation/evaluation",
)
@dataclass(frozen=True, repr=False)
class Evaluation(Displayed):
    """The outcome of each fold, or with no `seed` that of one file of tests.

    A row counts as many objects as its weight. `version` is that of a base's rules.
    """

    labels: tuple[str, ...]
    rounds: Sequence[Round]
    seed: int | None
    notes: tuple[str, ...] = ()
    source: str | None = None
    version: int | None = None

    @cached_property
    def predictions(self) -> Predictions:
        """The probabilities of all tested rows, with a column for each of `labels`."""
        return Predictions.join([each.tested.predictions for each in self.rounds])

    @property
    def method(self) -> str:
        """The method that learned the rules; `auto` if it chose differently in some folds."""
        methods = {each.method for each in self.rounds}
        return methods.pop() if len(methods) == 1 else "auto"

    @property
    def folds(self) -> int | None:
        return None if self.seed is None else len(self.rounds)

    @property
    def objects(self) -> float:
        return _count(self.predictions.weights.sum())

    @property
    def accuracy(self) -> float:
        """The share of objects whose `best` is their class. No answer counts as wrong."""
        return self.predictions.accuracy(self._best)

    @property
    def fold_accuracies(self) -> list[float]:
        return [each.tested.predictions.accuracy(each.tested.best) for each in self.rounds]

    @property
    def answered(self) -> float:
        """The share of objects that have a `best`."""
        return float(np.average(self._best != NO_ANSWER, weights=self.predictions.weights))

    @property
    def decided(self) -> float:
        """The share of objects whose status is `decided`."""
        decided = np.concatenate([each.tested.decided for each in self.rounds])
        return float(np.average(decided, weights=self.predictions.weights))

    @property
    def baseline(self) -> float:
        """The accuracy of always answering the most frequent class."""
        return self.predictions.baseline

    @cached_property
    def auc(self) -> float | None:
        """The area under the ROC curve, as a mean over classes; None with one class."""
        return self.predictions.auc

    @property
    def log_loss(self) -> float:
        """The mean of minus the logarithm of the probability of the true class."""
        return self.predictions.log_loss

    @property
    def calibration(self) -> list[Band]:
        """Probabilities beside what came true: of the rarer of two classes, else the likeliest."""
        return self.predictions.calibration()

    @property
    def rules(self) -> float:
        """The mean number of rules."""
        return sum(each.n_rules for each in self.rounds) / len(self.rounds)

    @property
    def terms(self) -> float:
        """The mean number of values that the rules' conditions name."""
        return sum(each.n_terms for each in self.rounds) / len(self.rounds)

    @property
    def complete(self) -> bool:
        """False if a limit cut some rules short."""
        return all(each.complete for each in self.rounds)

    @cached_property
    def classes(self) -> dict[str, ClassFigures]:
        """The figures of each class that was tested or answered, in sorted order."""
        true: Counter[str] = Counter()
        said: Counter[str] = Counter()
        for (value, answer), count in self._pairs.items():
            true[value] += count
            if answer is not None:
                said[answer] += count
        figures = {}
        for value in sorted(true | said):
            right = self._pairs[value, value]
            figures[value] = ClassFigures(
                _count(true[value]),
                self._pairs[value, None],
                right / said[value] if said[value] else None,
                right / true[value] if true[value] else None,
                2 * right / (true[value] + said[value]),
            )
        return figures

    @cached_property
    def confusion(self) -> dict[str, dict[str, float]]:
        """True class → answer → count. Past 100 classes, counts of 0 are left out."""
        zeros = dict.fromkeys(self.classes if len(self.classes) <= _MAX_IN_FULL else (), 0)
        matrix: dict[str, dict[str, float]] = {value: dict(zeros) for value in self.classes}
        cells = ((value, said, n) for (value, said), n in self._pairs.items() if said is not None)
        for value, answer, count in sorted(cells):
            matrix[value][answer] = count
        return matrix

    def summary(self) -> Iterator[str]:
        """Yield the main figures, as sentences."""
        where = f"in {self.folds} folds (seed {self.seed})" if self.folds else f"of {self.source}"
        yield f"Accuracy {self.accuracy:.1%} on {counted(round(self.objects), 'object')} {where}"
        yield f"Always answering the most frequent class would give {self.baseline:.1%}."
        yield f"Answered {self.answered:.1%}; decided {self.decided:.1%}."
        if self.auc is None:
            yield f"Log loss {self.log_loss:.3f}."
        else:
            yield f"AUC {self.auc:.3f}; log loss {self.log_loss:.3f}."
        size = f"{counted(round(self.rules), 'rule')} with {counted(round(self.terms), 'term')}"
        if self.folds:
            size = f"{self.rules:,.1f} rules with {self.terms:,.1f} terms on average"
        method = f"Method {self.method}"
        if self.version is not None:
            method = f"Version {self.version}"
        elif self.method == "auto":
            chosen = Counter(each.method for each in self.rounds).most_common()
            method += f" ({listed(f'{name} in {n}' for name, n in chosen)})"
        yield f"{method}: {size}."
        if not self.complete:
            limits = f"{option_text('limit')} and {option_text('seconds')}"
            yield f"Not complete: a limit cut the rules short; see {limits}."

    def tables(self) -> Iterator[tuple[str, Cells]]:
        """Yield a caption, perhaps empty, and the header and rows of each table of figures."""
        by_class: list[list[object]] = [
            [value, each.objects, *(None if s is None else round(s, 3) for s in each[2:])]
            for value, each in self.classes.items()
        ]
        yield "", (["class", "objects", "precision", "recall", "F1"], by_class)
        if len(self.classes) <= _MAX_IN_A_MATRIX:
            yield "", self._matrix()
        elif self.accuracy < self.answered:
            yield "The most frequent mistakes (the JSON has the whole matrix):", self._mistakes()
        if self.objects >= 100:
            yield f"Calibration, for {self.calibrated_class}:", self._bands()

    @property
    def calibrated_class(self) -> str:
        """What the probabilities of `calibration` are those of."""
        two = len(self.labels) == 2
        return self.labels[self.predictions.rare_class] if two else "the likeliest class"

    def blocks(self) -> list[Block]:
        blocks: list[Block] = list(self.summary())
        for caption, (header, rows) in self.tables():
            if caption:
                blocks.append(caption)
            blocks.append(Grid(header, [[write_value(cell) for cell in row] for row in rows]))
        return blocks

    def __repr__(self) -> str:
        tested = counted(round(self.objects), "object")
        return f"<Evaluation of {self.method}: accuracy {self.accuracy:.1%} on {tested}>"

    def _matrix(self) -> Cells:
        header = ["class \\ answer", *self.classes]
        rows: list[list[object]] = [[v, *row.values()] for v, row in self.confusion.items()]
        if self.answered < 1:
            header.append("(none)")
            for row, figures in zip(rows, self.classes.values(), strict=True):
                row.append(figures.unanswered)
        return header, rows

    def _mistakes(self) -> Cells:
        pairs = self._pairs.most_common()
        rows: list[list[object]] = [[v, said, n] for (v, said), n in pairs if said not in (v, None)]
        return ["class", "answer", "objects"], rows[:_MISTAKES_SHOWN]

    def _bands(self) -> Cells:
        rows: list[list[object]] = [
            [round(each.predicted, 3), round(each.observed, 3), _count(each.objects)]
            for each in self.calibration
        ]
        return ["probability", "came true", "objects"], rows

    @cached_property
    def _best(self) -> Ints:
        return np.concatenate([each.tested.best for each in self.rounds])

    @cached_property
    def _pairs(self) -> Counter[tuple[str, str | None]]:
        """The objects with each true class and answer."""
        answers, predictions = (None, *self.labels), self.predictions
        cells = predictions.classes * len(answers) + self._best + 1
        cells, of_row = np.unique(cells, return_inverse=True)
        counts = np.bincount(of_row, predictions.weights).tolist()
        pairs: Any = {
            (self.labels[cell // len(answers)], answers[cell % len(answers)]): _count(count)
            for cell, count in zip(cells.tolist(), counts, strict=True)
        }
        return Counter(pairs)


def count_terms(rules: RuleSet) -> int:
    """Count the values that all conditions name. One that names none counts as one."""
    terms = np.array([max(1, len(each.values)) for each in rules.conditions], np.int64)
    return int(terms[rules.premises.items].sum())


def _count(weight: float) -> float:
    """Return a number of objects as an `int` if it is whole."""
    rounded = round(float(weight), 6)
    return int(rounded) if rounded.is_integer() else rounded
