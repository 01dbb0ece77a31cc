"""The policy under which rules add up scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kb.errors import RuleError
from kb.rules.model.expression import Arithmetic, Call, Compare, Comparison, Constant, Expression
from kb.rules.model.ruleset import RuleSet
from kb.rules.policies.base import HitPolicy
from kb.rules.policies.logic import all_of, any_of, negation, number
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict, Term
from kb.rules.policies.verdict import Claim, Subject, Verdict, add_scores, one_of
from kb.runtime.bits import Floats
from kb.runtime.numbers import to_decimal


class Vote(HitPolicy):
    """The rules that fire add up their scores, and the value with the highest sum wins.

    Learned scores are logarithms of odds. A number after the name, as in `vote 0.35`, is the
    logarithm that one point stands for.
    """

    scored = additive = by_majority = True

    def __post_init__(self) -> None:
        scale, *more = self.stated.arguments or (1.0,)
        if more or isinstance(scale, str) or scale <= 0:
            raise RuleError(f"the policy {self.name} takes at most one number, which is above 0")

    @property
    def scale(self) -> float:
        """The logarithm of odds that a score of 1 stands for."""
        return float(self.stated.arguments[0]) if self.stated.arguments else 1.0

    def probabilities(self, votes: Floats, prior: Floats) -> Floats:
        odds = np.exp(self.scale * (votes - votes.max(axis=1, keepdims=True)))
        softmax: Floats = odds / odds.sum(axis=1, keepdims=True)
        return softmax

    def lower_probability(
        self, own: Expression, votes: Sequence[Expression], prior: Expression
    ) -> Expression:
        scale = Constant(to_decimal(self.scale))
        odds = (Call("exp", (Arithmetic("*", scale, Arithmetic("-", v, own)),)) for v in votes)
        return Arithmetic("/", number(1), Call("sum", tuple(odds)))

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        votes = add_scores(claims)
        most = max(votes.values(), default=0)
        return one_of([value for value, score in votes.items() if score == most])

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        offers = [Offer(term, leads(rules, term)) for term in rules.claimed]
        return SymbolicVerdict(rules.matched, offers, ambiguous=rules.differing(offers))


def leads(rules: Lowering, term: Term, *, break_ties: bool = False) -> Expression:
    """Return whether a value is claimed, and no other has a higher sum of scores.

    With `break_ties`, a value of an earlier rank must have a lower one.
    """
    tests = [rules.claimed[term]]
    for rival, claimed in rules.claimed.items():
        if rival != term:
            wins_ties = break_ties and rules.ranks[str(rival.text)] < rules.ranks[str(term.text)]
            op: Comparison = ">" if wins_ties else ">="
            ahead = Compare(op, rules.scores[term], rules.scores[rival])
            tests.append(any_of([negation(claimed), ahead]))
    return rules.define(f"led by {term.text}", all_of(tests))


def with_scales(rules: RuleSet, policy: HitPolicy) -> RuleSet:
    """Mark learned rules whose scores are logarithms of odds, so that they tell their effect.

    Rules that were learned to a precision vote with their certainty instead.
    """
    origin = rules.origin
    if not (origin and isinstance(policy, Vote)) or origin.options.get("precision") is not None:
        return rules
    return replace(rules, scales={origin.decision: policy.scale})
