"""How good probabilities are: AUC, log loss and calibration, all with weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kb.runtime.bits import Floats, Ints

# As in scikit-learn, a probability of 0 counts as this.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
_CALIBRATION_BANDS = 10
_ROC_POINTS = 60


class Band(NamedTuple):
    """Some `objects` with a like probability: its mean, and the share that it came true for."""

    objects: float
    predicted: float
    observed: float


@dataclass(frozen=True)
class Predictions:
    """For each row: its true class, its weight, and in `probabilities` a column for each class."""

    probabilities: Floats
    classes: Ints
    weights: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put the rows of several one after another."""
        return cls(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    @cached_property
    def sizes(self) -> Floats:
        """The weight of each class."""
        return np.bincount(self.classes, self.weights, self.probabilities.shape[1]).astype(float)

    @property
    def baseline(self) -> float:
        """The accuracy of always answering the most frequent class."""
        return float(self.sizes.max() / self.sizes.sum())

    def accuracy(self, answers: Ints | None = None) -> float:
        """Return the share of `answers` that are right. Default: the likeliest classes."""
        answers = self.probabilities.argmax(axis=1) if answers is None else answers
        return float(np.average(answers == self.classes, weights=self.weights))

    @property
    def squared_errors(self) -> Floats:
        """Each row's Brier score."""
        errors: Floats = (self.probabilities**2).sum(axis=1) - 2 * self._own + 1
        return errors

    @property
    def log_loss(self) -> float:
        """The mean of minus the logarithm of the probability of the true class."""
        logarithms = np.log(np.maximum(self._own, _LEAST_PROBABILITY))
        return abs(float(np.average(logarithms, weights=self.weights)))

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve: the mean over classes, each against the rest.

        None unless there are two classes to tell apart.

        >>> shares = np.array([[0.9, 0.1], [0.6, 0.4], [0.6, 0.4], [0.2, 0.8]])
        >>> Predictions(shares, np.array([0, 0, 1, 1]), np.ones(4)).auc
        0.875
        """
        present = np.flatnonzero(self.sizes).tolist()
        if len(present) < 2:
            return None
        curves = map(self._roc, present[1:] if self.probabilities.shape[1] == 2 else present)
        return float(np.mean([np.trapezoid(true, false) for false, true in curves]))

    @property
    def rare_class(self) -> int:
        """The least frequent class that occurs; of equals, the last."""
        sizes = np.where(self.sizes > 0, self.sizes, np.inf)
        return len(sizes) - 1 - int(sizes[::-1].argmin())

    def roc(self, positive: int) -> list[tuple[float, float]]:
        """Return up to 60 points of a class's ROC curve: false and true positive rate."""
        false, true = self._roc(positive)
        shown = np.unique((false + true).searchsorted(np.linspace(0, 2 - 1e-9, _ROC_POINTS)))
        return list(zip(false[shown].round(4).tolist(), true[shown].round(4).tolist(), strict=True))

    def calibration(self) -> list[Band]:
        """Compare probabilities with what came true, in bands of a tenth.

        Of two classes it is the probability of the rarer, and else that of the likeliest.
        """
        chosen = self.probabilities.argmax(axis=1)
        if self.probabilities.shape[1] == 2:
            chosen[:] = self.rare_class
        predicted = self.probabilities[np.arange(len(chosen)), chosen]
        bands = np.minimum(predicted * _CALIBRATION_BANDS, _CALIBRATION_BANDS - 1).astype(np.int64)
        sizes, said, seen = (
            np.bincount(bands, self.weights * each).tolist()
            for each in (1, predicted, chosen == self.classes)
        )
        return [Band(n, p / n, o / n) for n, p, o in zip(sizes, said, seen, strict=True) if n]

    @property
    def _own(self) -> Floats:
        return self.probabilities[np.arange(len(self.classes)), self.classes]

    def _roc(self, positive: int) -> tuple[Floats, Floats]:
        ranks = np.unique(-self.probabilities[:, positive].round(12), return_inverse=True)[1]
        inside = self.classes == positive
        false, true = (
            np.append(0, np.bincount(ranks, self.weights * flags).cumsum())
            for flags in (~inside, inside)
        )
        return false / false[-1], true / true[-1]


def softmax(sums: Floats) -> Floats:
    """Turn each row of summed scores into probabilities."""
    shares: Floats = np.exp(sums - sums.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def dot(one: Floats, other: Floats | Ints) -> float:
    """Return `one @ other` on this thread. The threads of BLAS would keep every core spinning."""
    return float(np.einsum("i,i->", one, other))
