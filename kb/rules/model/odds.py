"""What a learned score means, in words that a layperson reads rightly."""

import math
from collections.abc import Mapping

from kb.rules.model.rule import Conclusion, literal, quote

# The classes that say that the thing which the decision names is so.
_AFFIRMATIVE = ("yes", "true", "1")
_MAX_LOG_ODDS = 20.0


def effect(conclusion: Conclusion, sizes: Mapping[str, int], scale: float, *, always: bool) -> str:
    """Tell how a conclusion's scores move the odds, where a score of 1 has the logarithm `scale`.

    Of two classes it always speaks of the same one: yes, or else the one of smaller size.

    >>> effect(Conclusion("stroke", ("1",), (1.28,)), {"0": 95, "1": 5}, 1.0, always=False)
    'raises the odds of stroke 3.6 times'
    """
    scores = dict.fromkeys(sizes, 0.0)
    for value, score in zip(conclusion.values, conclusion.scores or (), strict=False):
        scores[value] = score * scale
    if len(scores) < 2 or not conclusion.scores:
        return ""
    subject, rivals = _contrast(scores, sizes)
    event = _event(conclusion.attribute, subject, two_classes=len(scores) == 2)
    if always:
        others = (score for value, score in scores.items() if value != subject)
        shift = -math.log(sum(_odds(score - scores[subject]) for score in others))
        odds = f"{_factor(shift)} to 1" if shift >= 0 else f"1 to {_factor(shift)}"
        return f"starts the odds of {event} at {odds}"
    against = f", against {literal(rivals[0])}" if len(rivals) < len(scores) - 1 else ""
    shift = scores[subject] - scores[rivals[0]]
    if shift < 0:
        return f"divides the odds of {event} by {_factor(shift)}{against}"
    if shift == 0:
        return "changes no odds"
    if event[-1].isdigit():
        return f"multiplies the odds of {event} by {_factor(shift)}{against}"
    return f"raises the odds of {event} {_factor(shift)} times{against}"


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
