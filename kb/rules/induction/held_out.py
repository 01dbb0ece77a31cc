"""How a method did on rows that it held out while learning, as a version keeps that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from kb.rules.induction.metrics import Predictions
from kb.runtime.bits import Ints
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted

_PLACES = 4


class Size(NamedTuple):
    """How scored rules of about this many `terms` did."""

    terms: int
    accuracy: float
    auc: float | None
    log_loss: float

    @classmethod
    def of(cls, terms: int, predictions: Predictions, answers: Ints | None = None) -> Self:
        auc = predictions.auc
        return cls(
            terms,
            round(predictions.accuracy(answers), _PLACES),
            None if auc is None else round(auc, _PLACES),
            round(predictions.log_loss, _PLACES),
        )


@json_fields(optional=["sizes", "roc", "calibration"])
@dataclass(frozen=True)
class HeldOut(Result):
    """The figures of a method on the `objects` that it held out.

    They also chose the size of the rules, so they flatter it a little. `baseline` is the accuracy
    of always answering the most frequent class. `roc` is that of the class `positive`.
    """

    objects: int
    accuracy: float
    baseline: float
    auc: float | None
    log_loss: float
    positive: str
    sizes: tuple[Size, ...] = ()
    roc: tuple[tuple[float, float], ...] = ()
    calibration: tuple[tuple[float, float, float], ...] = ()

    @classmethod
    def of(
        cls,
        predictions: Predictions,
        labels: tuple[str, ...],
        objects: float,
        answers: Ints | None = None,
        sizes: tuple[Size, ...] = (),
    ) -> Self:
        """Sum up predictions. `answers` default to the likeliest classes."""
        figures, positive = Size.of(0, predictions, answers), predictions.rare_class
        bands = (
            (round(n, 1), round(said, _PLACES), round(seen, _PLACES))
            for n, said, seen in predictions.calibration()
        )
        return cls(
            round(objects),
            figures.accuracy,
            round(predictions.baseline, _PLACES),
            figures.auc,
            figures.log_loss,
            labels[positive],
            sizes,
            () if figures.auc is None else tuple(predictions.roc(positive)),
            tuple(bands),
        )


def choice_text(options: Mapping[str, Any]) -> str | None:
    """Tell what `auto` chose and how the rules did on held-out rows, given `Origin.options`.

    >>> figures = {"objects": 1000, "accuracy": 0.752, "baseline": 0.7, "auc": 0.781}
    >>> choice_text({"held_out": figures})
    'On 1,000 held-out objects: accuracy 75.2% against a baseline of 70.0%, AUC 0.781.'
    """
    sentences = []
    if "why" in options:
        sentences.append(f"Chose {options['method']}: {options['why']}.")
    if figures := options.get("held_out"):
        auc = "" if figures["auc"] is None else f", AUC {figures['auc']:.3f}"
        sentences.append(
            f"On {counted(figures['objects'], 'held-out object')}: accuracy "
            f"{figures['accuracy']:.1%} against a baseline of {figures['baseline']:.1%}{auc}."
        )
    return "\n".join(sentences) or None
