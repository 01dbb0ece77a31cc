"""Combining the rules that fire into an answer. Every path that answers a case ends here."""

from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

from kb.reduction.losses import Losses
from kb.rules.model.rule import Conclusion

Status = Literal["decided", "ambiguous", "conflict", "needs_input", "no_match", "invalid"]

# Scores are added as whole numbers of this fraction, so that ties do not depend on their order.
SCORE_UNITS = 10**9
SCORED = ("vote", "risk")


class Risk(NamedTuple):
    """The cheapest action for the likeliest class. With no similar object, there are no prices."""

    action: str
    confidence: float
    prices: tuple[tuple[str, float], ...] = ()

    @property
    def expected_loss(self) -> float | None:
        return dict(self.prices).get(self.action)


class Verdict(NamedTuple):
    status: Status
    decisions: tuple[str, ...] = ()
    risk: Risk | None = None


DEFER = Risk("defer", 0.0)
NO_MATCH = Verdict("no_match")
NEEDS_INPUT = Verdict("needs_input")


def combine(policy: str, conclusions: Collection[Conclusion]) -> Verdict:
    """Combine conclusions under `agree`, `priority`, `unite` or `collect`.

    >>> rest, either = Conclusion("d", ("rest",)), Conclusion("d", ("fluids", "rest"))
    >>> combine("agree", [rest, either])[:2], combine("unite", [rest, either])[:2]
    (('decided', ('rest',)), ('ambiguous', ('fluids', 'rest')))
    """
    if not conclusions:
        return NO_MATCH
    top = max(each.priority for each in conclusions)
    sets = [set(c.values) for c in conclusions if policy != "priority" or c.priority == top]
    united = set.union(*sets)
    if policy == "collect":
        return Verdict("decided", tuple(sorted(united)))
    left = united if policy == "unite" else set.intersection(*sets)
    return _among(left) if left else Verdict("conflict", tuple(sorted(united)))


def count_votes(votes: Mapping[str, int]) -> Verdict:
    """Let the value with the highest sum of scores win; several, on a tie."""
    if not votes:
        return NO_MATCH
    most = max(votes.values())
    return _among([value for value, score in votes.items() if score == most])


def weigh_risk(votes: Mapping[str, int], losses: Losses, ranks: Mapping[str, int]) -> Verdict:
    """Take the cheapest action for the class with most similar objects; ties go by `ranks`.

    Only an accepted case is decided. A deferred one is ambiguous, and a rejected one a conflict,
    among the classes of its similar objects.
    """
    total = sum(votes.values())
    if total <= 0:
        return Verdict("no_match", (), DEFER)
    likeliest = max(votes, key=lambda value: (votes[value], -ranks[value]))
    share = Fraction(votes[likeliest], total)
    prices = tuple((action, float(price)) for action, price in losses.prices(share).items())
    risk = Risk(losses.action(share), float(share), prices)
    if risk.action == "accept":
        return Verdict("decided", (likeliest,), risk)
    return Verdict(
        "ambiguous" if risk.action == "defer" else "conflict", tuple(sorted(votes)), risk
    )


def over_branches(policy: str, verdicts: Collection[Verdict]) -> Verdict:
    """Combine the verdicts of the branches that ambiguous steps opened."""
    if len({each[:2] for each in verdicts}) == 1:
        return min(verdicts, key=lambda each: each.risk.confidence if each.risk else 0)
    statuses = {each.status for each in verdicts}
    united = tuple(sorted({value for each in verdicts for value in each.decisions}))
    risk = DEFER if policy == "risk" else None
    if "needs_input" in statuses and (policy != "agree" or not united):
        return Verdict("needs_input", (), risk)
    return Verdict("conflict" if "conflict" in statuses else "ambiguous", united, risk)


def _among(values: Collection[str]) -> Verdict:
    return Verdict("decided" if len(values) == 1 else "ambiguous", tuple(sorted(values)))
