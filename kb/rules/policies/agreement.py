"""Policies under which rules narrow the answer, and can contradict each other."""

from collections import defaultdict
from collections.abc import Sequence

from kb.rules.model.expression import Compare, Expression
from kb.rules.policies.base import HitPolicy
from kb.rules.policies.logic import all_of, any_of, how_many, negation
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict, Term
from kb.rules.policies.verdict import Claim, Subject, Verdict, all_values, one_of
from kb.values.attribute import Attribute


class Agree(HitPolicy):
    """The answer is what all the rules that fire allow."""

    intersects = may_conflict = True

    def refusal(self, attribute: Attribute, *, several: bool, computed: bool) -> str | None:
        if several and computed:
            return "its rules cannot conclude both sets of values and formulas"
        return None

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        claimed = all_values(claims)
        left = claimed.intersection(*(claim.values for claim in claims))
        return Verdict("conflict", tuple(sorted(claimed))) if claimed and not left else one_of(left)

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        claimed = [Offer(*pair) for pair in rules.claimed.items()]
        if all(len(group.terms) == 1 for group in rules.groups):
            return SymbolicVerdict(rules.matched, claimed, conflict=rules.differing(claimed))
        left = _allowed_by_all(rules)
        none_left = negation(any_of(when for _, when in left))
        conflict = rules.define("in conflict", all_of([rules.matched, none_left]))
        offers = [
            Offer(term, any_of([allowed, all_of([conflict, rules.claimed[term]])]))
            for term, allowed in left
        ]
        return SymbolicVerdict(rules.matched, offers, rules.differing(left), conflict)


class Priority(Agree):
    """The answer is what the rules of the highest priority that fire allow."""

    ranked = True


def _allowed_by_all(rules: Lowering) -> list[Offer]:
    """A value is left if as many groups allow it as are in force."""
    allowing: dict[Term, list[Expression]] = defaultdict(list)
    for group in rules.groups:
        for term in set(group.terms):
            allowing[term].append(group.in_force)
    n_in_force = rules.define("rules in force", how_many(each.in_force for each in rules.groups))
    left = []
    for term, claimed in rules.claimed.items():
        unanimous = Compare("=", how_many(allowing[term]), n_in_force)
        left.append(Offer(term, rules.define(f"allows {term.text}", all_of([claimed, unanimous]))))
    return left
