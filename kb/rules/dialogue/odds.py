"""What a learned score means, in words that a layperson reads rightly."""

import math
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import TYPE_CHECKING

from kb.rules.inference.answer import Answer, percent
from kb.rules.inference.decision import Decision
from kb.rules.model.rule import Rule, literal, quote
from kb.rules.policies.voting import Vote
from kb.runtime.text import listed

if TYPE_CHECKING:
    from kb.rules.inference.batch import Answers

# The classes that say that the thing which the decision names is so.
_AFFIRMATIVE = ("yes", "true", "1")
_MAX_LOG_ODDS = 20.0


def effect(decision: Decision, rule: Rule) -> str | None:
    """Tell how a learned rule with scores moves the odds: "raises the odds of stroke 3.6 times".

    Of two classes it always speaks of the same one: yes, or else the rarer. Returns None for other
    rules, since a written score is whatever its author meant.
    """
    conclusion, classes = rule.conclusion, decision.rules.classes.get(decision.name, {})
    if not (isinstance(decision.policy, Vote) and rule.evidence and conclusion.scores):
        return None
    scores = dict.fromkeys(classes, 0.0)
    for value, score in zip(conclusion.values, conclusion.scores, strict=True):
        scores[value] = score * decision.policy.scale
    if len(scores) < 2:
        return None
    subject, rivals = _contrast(scores, classes)
    event = _event(decision.name, subject, two_classes=len(scores) == 2)
    if not rule.conditions:
        others = (score for value, score in scores.items() if value != subject)
        shift = -math.log(sum(_odds(score - scores[subject]) for score in others))
        odds = f"{_factor(shift)} to 1" if shift >= 0 else f"1 to {_factor(shift)}"
        return f"starts the odds of {event} at {odds}"
    if len(rivals) < len(scores) - 1:
        event += f" against {literal(rivals[0])}"
    shift = scores[subject] - scores[rivals[0]]
    if shift < 0:
        return f"divides the odds of {event} by {_factor(shift)}"
    return f"raises the odds of {event} {_factor(shift)} times" if shift else None


def evidence_lines(answer: Answer) -> Iterator[str]:
    """For learned scores, yield the probabilities and reasons that the sentence leaves out."""
    decision = answer.system.decisions.get(answer.goal)
    if not (decision and decision.policy.by_majority and (shares := answer.probabilities)):
        return
    if answer.status != "decided" or len(shares) > 2:
        likeliest = sorted(shares, key=lambda value: -shares[value])
        each = (f"{literal(value)} {percent(shares[value])}" for value in likeliest)
        so_far = " from what is known" if answer.status == "needs_input" else ""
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


def _contrast(scores: Mapping[str, float], sizes: Mapping[str, int]) -> tuple[str, list[str]]:
    """Return the class to speak of, and those that the rule sets it against by one factor."""
    ranked = sorted(scores, key=scores.__getitem__)
    if len(ranked) == 2:
        subject = min(ranked, key=lambda v: (v.lower() not in _AFFIRMATIVE, sizes.get(v, 0), v))
    else:
        only_lowers = scores[ranked[1]] == scores[ranked[-1]]
        subject = ranked[0] if only_lowers else ranked[-1]
    others = [value for value in ranked if value != subject]
    return subject, [value for value in others if scores[value] == scores[others[0]]]


def _event(name: str, value: str, *, two_classes: bool) -> str:
    if two_classes and value.lower() in _AFFIRMATIVE:
        return quote(name)
    return f"{quote(name)} = {literal(value)}"


def _odds(log_odds: float) -> float:
    return math.exp(max(-_MAX_LOG_ODDS, min(log_odds, _MAX_LOG_ODDS)))


def _factor(log_odds: float) -> str:
    """Write how many times greater the greater side is.

    >>> _factor(1.28), _factor(-0.02), _factor(7)
    ('3.6', '1.02', '1,097')
    """
    factor = _odds(abs(log_odds))
    places = 0 if factor >= 10 else 1 if factor >= 1.1 else 2
    return f"{factor:,.{places}f}".removesuffix(".0")
