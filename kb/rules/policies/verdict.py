"""What a policy combines, and what it makes of that."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from kb.values.attribute import Attribute

Status = Literal["decided", "ambiguous", "conflict", "needs_input", "no_match", "invalid"]
Action = Literal["accept", "defer", "reject"]

# Scores are added as whole numbers of this fraction, so that ties do not depend on their order.
SCORE_UNITS = 10**9


class Subject(NamedTuple):
    """What is decided: the attribute, and each value's rank, the most frequent class first."""

    attribute: Attribute
    ranks: Mapping[str, int]


class Claim(NamedTuple):
    """What a rule that fires says: its values as text, and a score in whole units for each."""

    values: tuple[str, ...]
    scores: tuple[int, ...]

    @property
    def by_value(self) -> dict[str, int]:
        return dict(zip(self.values, self.scores, strict=True))


class Risk(NamedTuple):
    """The cheapest action for the likeliest class. With no similar object, there are no prices."""

    action: Action
    confidence: float
    prices: tuple[tuple[str, float], ...] = ()

    @property
    def expected_loss(self) -> float | None:
        return dict(self.prices).get(self.action)


class Verdict(NamedTuple):
    """The status of a decision in one case, and its values as text."""

    status: Status
    decisions: tuple[str, ...] = ()
    risk: Risk | None = None


DEFER = Risk("defer", 0.0)
NO_MATCH = Verdict("no_match")
NEEDS_INPUT = Verdict("needs_input")
INVALID = Verdict("invalid")


def one_of(values: Collection[str]) -> Verdict:
    """Return the verdict when these values are left."""
    if not values:
        return NO_MATCH
    return Verdict("decided" if len(values) == 1 else "ambiguous", tuple(sorted(values)))


def all_values(claims: Iterable[Claim]) -> set[str]:
    return {value for claim in claims for value in claim.values}


def add_scores(claims: Iterable[Claim]) -> dict[str, int]:
    """Return the sum of scores of each value that is claimed."""
    sums: dict[str, int] = {}
    for values, scores in claims:
        for value, score in zip(values, scores, strict=True):
            sums[value] = sums.get(value, 0) + score
    return sums
