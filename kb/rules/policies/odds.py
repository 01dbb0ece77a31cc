"""Policies that decide by the probability that scored rules give a class."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property

from kb.errors import RuleError, unknown_name
from kb.reduction.losses import Losses
from kb.rules.model.expression import FALSE, TRUE, Arithmetic, Call, Compare, Constant, Expression
from kb.rules.policies.logic import all_of, any_of, choice, negation, number
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict, Term
from kb.rules.policies.risk import Acting
from kb.rules.policies.verdict import (
    DEFER,
    SCORE_UNITS,
    Action,
    Claim,
    Subject,
    Verdict,
    add_scores,
    one_of,
)
from kb.rules.policies.voting import Vote
from kb.runtime.numbers import to_decimal
from kb.values.attribute import Attribute, write_value
from kb.values.spelling import read_number

# A probability this near a bound is on it, whatever the last digits of `exp` are.
_SLACK = 1e-9
# An exponent past this only overflows.
_MAX_EXPONENT = 50


class _ByProbability(Vote):
    """A class's probability is the softmax of the summed scores of the classes that are claimed.

    A last, optional argument is the scale, as for `vote`.
    """

    by_majority = False
    n_arguments = 0

    @property
    def scale(self) -> float:
        rest = self.stated.arguments[self.n_arguments :]
        return float(rest[0]) if rest else 1.0

    def _check_scale(self, example: str) -> None:
        scale, *more = self.stated.arguments[self.n_arguments :] or (1.0,)
        few = len(self.stated.arguments) < self.n_arguments
        if few or more or isinstance(scale, str) or scale <= 0:
            raise RuleError(f"the policy {self.name} is written as in: {self.name} {example}")

    def _probability(self, value: str, votes: Mapping[str, int]) -> float:
        leads_by = (self.scale * (each - votes[value]) / SCORE_UNITS for each in votes.values())
        return 1 / sum(math.exp(min(each, _MAX_EXPONENT)) for each in leads_by)

    def _reaches(self, rules: Lowering, term: Term, least: float) -> Expression:
        """Return whether a class is claimed, and its probability is at least `least`."""
        rivals = {rival: claimed for rival, claimed in rules.claimed.items() if rival != term}
        unit = to_decimal(self.scale) * rules.score_unit
        if least <= 0 or not rivals:
            enough: Expression = TRUE
        elif len(rivals) == 1:  # a bound on the lead, which needs no `exp`
            ((rival, claimed),) = rivals.items()
            lead = Arithmetic("-", rules.scores[term], rules.scores[rival])
            needed = math.ceil(math.log(least / (1 - least)) / float(unit))
            enough = any_of([negation(claimed), Compare(">=", lead, number(needed))])
        else:
            odds = []
            for rival, claimed in rivals.items():
                lead = Arithmetic("-", rules.scores[rival], rules.scores[term])
                exponent = Call(
                    "min", (Arithmetic("*", Constant(unit), lead), number(_MAX_EXPONENT))
                )
                odds.append(choice(claimed, Call("exp", (exponent,)), number(0)))
            most = Constant(to_decimal(1 / least - 1))
            enough = Compare("<=", Call("sum", tuple(odds)), most)
        return rules.define(f"likely {term.text}", all_of([rules.claimed[term], enough]))


class Threshold(_ByProbability):
    """One class is decided from some probability on, and below that the likeliest of the others.

    It is written `threshold bad, 0.2`.
    """

    n_arguments = 2

    def __post_init__(self) -> None:
        self._check_scale("bad, 0.2")
        least = self.stated.arguments[1]
        if isinstance(least, str) or not 0 < least < 1:
            raise RuleError(f"a threshold is a probability between 0 and 1, found {least!r}")

    def refusal(self, attribute: Attribute, *, several: bool, computed: bool) -> str | None:
        if attribute.values and self._named(attribute.values) is None:
            return unknown_name("class", write_value(self.stated.arguments[0]), attribute.values)
        return super().refusal(attribute, several=several, computed=computed)

    def _named(self, values: Iterable[str | None]) -> str | None:
        """Return the class that the policy names. A number stands for any spelling of it."""
        named = self.stated.arguments[0]
        alike = (each for each in values if each and named in (each, read_number(each)))
        return next(alike, None)

    @property
    def least(self) -> float:
        return float(self.stated.arguments[1]) * (1 - _SLACK)

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        votes = add_scores(claims)
        own = self._named(votes)
        if own is not None and self._probability(own, votes) >= self.least:
            return one_of([own])
        others = {value: score for value, score in votes.items() if value != own}
        most = max(others.values(), default=0)
        return one_of([value for value, score in others.items() if score == most])

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        named = self._named(term.text for term in rules.claimed)
        own = next((term for term in rules.claimed if term.text == named), None)
        reached = FALSE if own is None else self._reaches(rules, own, self.least)
        offers = []
        for term, claimed in rules.claimed.items():
            ahead = (
                any_of([negation(also), Compare(">=", rules.scores[term], rules.scores[rival])])
                for rival, also in rules.claimed.items()
                if rival not in (term, own)
            )
            when = reached if term == own else all_of([negation(reached), claimed, *ahead])
            offers.append(Offer(term, rules.define(f"goes to {term.text}", when)))
        return SymbolicVerdict(rules.matched, offers, ambiguous=rules.differing(offers))


class ByLosses(_ByProbability, Acting):
    """The likeliest class is accepted, deferred or rejected, by its probability and the losses.

    It is written `losses 0, 2, 6, 8, 3, 0`.
    """

    n_arguments = 6

    def __post_init__(self) -> None:
        self._check_scale("0, 2, 6, 8, 3, 0")
        Acting.__post_init__(self)

    @cached_property
    def losses(self) -> Losses:
        return Losses.of(self.stated.arguments[: self.n_arguments])

    @cached_property
    def _least(self) -> tuple[float, float]:
        """The probabilities from which a class is accepted, and from which it is not rejected."""
        losses = self.losses
        accepted = float(losses.alpha if losses.defers else losses.gamma) * (1 - _SLACK)
        return accepted, float(losses.beta) * (1 + _SLACK) if losses.defers else accepted

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        votes = add_scores(claims)
        if not votes:
            return Verdict("no_match", (), DEFER)
        likeliest = self._likeliest(votes, subject)
        share, (accepted, deferred) = self._probability(likeliest, votes), self._least
        action: Action = (
            "accept" if share >= accepted else "defer" if share >= deferred else "reject"
        )
        return self._verdict(action, likeliest, Fraction(share), votes)

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        # If any class passes a bound, the likeliest does.
        accepted, deferred = (
            rules.define(label, any_of(self._reaches(rules, term, least) for term in rules.claimed))
            for label, least in zip(("accepted", "not rejected"), self._least, strict=True)
        )
        return self._symbolic_verdict(rules, rules.matched, accepted, deferred)
