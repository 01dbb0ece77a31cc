"""Policies that keep every value that is concluded."""

from collections.abc import Sequence

from kb.rules.model.expression import TRUE
from kb.rules.policies.base import HitPolicy
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict
from kb.rules.policies.verdict import NO_MATCH, Claim, Subject, Verdict, all_values, one_of


class Unite(HitPolicy):
    """The answer is any value that a rule which fires allows."""

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        return one_of(all_values(claims))

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        offers = [Offer(*pair) for pair in rules.claimed.items()]
        return SymbolicVerdict(rules.matched, offers, ambiguous=rules.differing(offers))


class Collect(HitPolicy):
    """The answer lists each value that the rules which fire conclude, once."""

    lists = True
    noun = "list"

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        return Verdict("decided", tuple(sorted(all_values(claims)))) if claims else NO_MATCH

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        return SymbolicVerdict(rules.matched, [Offer(*pair) for pair in rules.claimed.items()])


class List(HitPolicy):
    """The answer lists the values of all the rules that fire, by priority and with repeats."""

    lists = additive = ordered = takes_missing = True
    noun = "list"

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        return Verdict("decided", tuple(value for claim in claims for value in claim.values))

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        offers = [Offer(term, group.in_force) for group in rules.groups for term in group.terms]
        return SymbolicVerdict(TRUE, offers)
