"""Scored rules of one attribute each, with small whole points that can be added by hand."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kb.errors import OptionError
from kb.rules.induction.bins import Sample
from kb.rules.induction.boosting import Model
from kb.rules.induction.metrics import Predictions, softmax
from kb.rules.induction.weighted import Rounded, Weighted, lowest_at_zero
from kb.runtime.options import option_text

MAX_POINTS = 9
# Fewer points are preferred while they cost no more than this much log loss.
_TOLERANCE = 0.001


@dataclass(frozen=True)
class Scorecard(Weighted):
    """scored rules of one attribute each, with small whole points."""

    default_length: ClassVar[int] = 1
    default_terms: ClassVar[int] = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_length is not None and self.max_length > 1:
            raise OptionError(
                f"a scorecard's rules test one attribute; drop {option_text('max_length')}"
            )

    def rounded(self, model: Model, sample: Sample, scale: float | None = None) -> Rounded:
        """Of scales that give the strongest rule 3 to 9 points, take the coarsest that fits."""
        scores = lowest_at_zero(model.scores)
        strongest = float(np.abs(scores[1:]).max(initial=0.0))
        scales = [float(f"{strongest / top:.2g}") for top in np.arange(3, MAX_POINTS + 0.1, 0.25)]
        if not strongest:
            scales = [0.1]
        elif scale is not None and round(strongest / scale) <= MAX_POINTS:
            scales = [scale]
        matched = np.zeros((len(sample), len(scores)))
        for index, premise in enumerate(model.premises):
            matched[sample.rows(premise), index] = 1
        shares = np.average(matched, axis=0, weights=sample.weights)

        def at(scale: float) -> tuple[float, Rounded]:
            points = (scores / scale).round().clip(-MAX_POINTS, MAX_POINTS)
            # The base points make up for what rounding the others takes on average.
            base = (scores[0] + shares[1:] @ (scores[1:] - scale * points[1:])) / scale
            points[0] = (base - base.min()).round()
            probabilities = softmax(scale * matched @ points)
            loss = Predictions(probabilities, sample.classes, sample.weights).log_loss
            return loss, Rounded(Model(model.premises, points), scale)

        tried = [at(each) for each in dict.fromkeys(scales)]
        least = min(loss for loss, _ in tried)
        return next(rounded for loss, rounded in tried if loss <= least + _TOLERANCE)
