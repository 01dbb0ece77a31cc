"""The hit policies of DMN that differ from our other policies."""

from collections import abc

from kb.rules.model.expression import Compare
from kb.rules.policies.agreement import Agree
from kb.rules.policies.gathering import List
from kb.rules.policies.logic import how_many, number
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict
from kb.rules.policies.verdict import NO_MATCH, Claim, Subject, Verdict, all_values, one_of
from kb.values.attribute import Attribute


class Unique(Agree):
    """The answer is that of the one rule that fires; two are a conflict, even if they agree."""

    additive = True

    def refusal(self, attribute: Attribute, *, several: bool, computed: bool) -> str | None:
        return "a rule must conclude one value, not a set" if several else None

    def combine(self, claims: abc.Sequence[Claim], subject: Subject) -> Verdict:
        values = all_values(claims)
        return Verdict("conflict", tuple(sorted(values))) if len(claims) > 1 else one_of(values)

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        several = Compare(">", how_many(group.in_force for group in rules.groups), number(1))
        offers = [Offer(*pair) for pair in rules.claimed.items()]
        return SymbolicVerdict(rules.matched, offers, conflict=rules.define("overlaps", several))


class Sequence(List):
    """The answer lists the values of the rules that fire, by priority; with none, no match."""

    def combine(self, claims: abc.Sequence[Claim], subject: Subject) -> Verdict:
        return super().combine(claims, subject) if claims else NO_MATCH

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        return super().lower(rules)._replace(matched=rules.matched)
