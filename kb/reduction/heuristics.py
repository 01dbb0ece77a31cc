"""One reduct, found greedily. It is always a true reduct, though not always a shortest one."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kb.errors import check_choice
from kb.reduction.functions.base import Discernibility
from kb.runtime.bits import Flags, Floats

STRATEGIES = ("core-first", "bottom-up", "top-down")
DEFAULT_STRATEGY = "core-first"
# Gains that differ only by the noise of summing floats are ties.
_DIGITS = 12


@dataclass(frozen=True)
class GreedyStep:
    """What a heuristic did with the attribute at an index.

    An `add` carries the significance that each attribute had then, as do the steps of `top-down`.
    `shrink` drops an attribute together with the others so marked.
    """

    action: Literal["core", "add", "drop", "keep", "shrink"]
    attribute: int
    significance: Floats | None = None


def one_reduct(function: Discernibility, strategy: str) -> tuple[Flags, list[GreedyStep]]:
    """Flag the attributes of one reduct, and list the steps taken. Ties go by column order.

    `top-down` ranks attributes by their significance alone, added to the empty set: their inner
    significance is 0 whenever they can be dropped at all, and so ranks nothing.
    """
    check_choice("strategy", strategy, STRATEGIES)
    chosen = np.zeros(function.n_attributes, np.bool_)
    steps: list[GreedyStep] = []
    alone = None
    if strategy == "top-down":
        alone = _significance(function, chosen)
        chosen[:] = True
        removable = np.argsort(alone, kind="stable").tolist()
    else:
        if strategy == "core-first":
            chosen = function.core()
            steps += [GreedyStep("core", int(index)) for index in np.flatnonzero(chosen)]
        added = _grow(function, chosen)
        steps += added
        removable = [step.attribute for step in reversed(added)]
    for done, index in enumerate(removable):
        function.budget.check("the search for one reduct")
        function.budget.report("Dropping attributes", done, len(removable))
        chosen[index] = function.needs(chosen, index)
        steps.append(GreedyStep("keep" if chosen[index] else "drop", index, alone))
    return chosen, steps


def _grow(function: Discernibility, chosen: Flags) -> list[GreedyStep]:
    """Add the most significant attribute to `chosen` until it holds, even if it gains nothing."""
    steps: list[GreedyStep] = []
    while not function.suffices(chosen):
        function.budget.check("the search for one reduct")
        function.budget.report("Adding attributes", len(steps))
        significance = _significance(function, chosen)
        best = int(np.argmax(np.where(chosen, -1, significance)))
        steps.append(GreedyStep("add", best, significance))
        chosen[best] = True
    return steps


def _significance(function: Discernibility, chosen: Flags) -> Floats:
    return function.measure.gains(chosen).clip(min=0).round(_DIGITS)
