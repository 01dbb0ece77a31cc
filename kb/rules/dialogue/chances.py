"""The probabilities and reasons of an answer of learned scores, in words."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import TYPE_CHECKING

from kb.rules.inference.answer import Answer, percent
from kb.rules.model.rule import literal
from kb.runtime.text import listed

if TYPE_CHECKING:
    from kb.rules.inference.batch import Answers


def evidence_lines(answer: Answer) -> Iterator[str]:
    """For learned scores, yield the probabilities and reasons that the sentence leaves out."""
    decision = answer.system.decisions.get(answer.goal)
    if not (decision and decision.policy.by_majority and (shares := answer.probabilities)):
        return
    if answer.status != "decided" or len(shares) > 2:
        likeliest = sorted(shares, key=lambda value: -shares[value])
        each = (f"{literal(value)} {percent(shares[value])}" for value in likeliest)
        so_far = ", if no other rule fires" if answer.status == "needs_input" else ""
        yield f"Probabilities{so_far}: {listed(each, most=5)}."
    if answer.reasons and answer.best is not None:
        from kb.rules.dialogue.facts import Facts  # which loads the evaluator of formulas

        facts = listed(Facts(answer).told(answer.reasons))
        yield f"What weighs most for {literal(answer.best)}: {facts}."


def batch_evidence(answers: "Answers") -> Iterator[str]:
    """Yield what to add to each case's sentence: for learned scores, a probability and reasons."""
    decision = answers.system.decisions.get(answers.goal)
    shares, reasons = answers.probability, answers.reasons
    if not (decision and decision.policy.by_majority) or shares is None or reasons is None:
        yield from repeat("")
        return
    names, lists = reasons
    for share, indices in zip(shares.tolist(), lists.lists(), strict=True):
        chance = "" if math.isnan(share) else f" Probability: {percent(share)}."
        yield chance + (f" Reasons: {listed(names[i] for i in indices)}." if indices else "")
