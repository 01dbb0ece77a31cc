"""Policies that make one number, or pick one value, from all that the rules conclude."""

from collections.abc import Sequence
from decimal import Context, Decimal
from functools import reduce
from typing import ClassVar

from kb.rules.model.expression import FALSE, TRUE, Compare, Comparison
from kb.rules.policies.base import HitPolicy
from kb.rules.policies.logic import all_of, any_of, how_many, negation, total
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict, Term
from kb.rules.policies.verdict import NO_MATCH, Claim, Subject, Verdict, all_values
from kb.values.attribute import NUMERIC, ORDERED, Attribute, Kind, write_value

_ADD = Context(prec=34).add


class Sum(HitPolicy):
    """The answer is the sum of the values of the rules that fire; 0 if none does."""

    additive = True
    result_kind: ClassVar[Kind | None] = "number"
    noun = "sum"

    def amount(self, value: str) -> Decimal:
        """Return what a rule that concludes this value adds."""
        return Decimal(value)

    def refusal(self, attribute: Attribute, *, several: bool, computed: bool) -> str | None:
        if attribute.kind not in NUMERIC:
            return "only numbers can be added up"
        return "a rule must conclude one value, not a set" if several else None

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        amounts = (self.amount(claim.values[0]) for claim in claims)
        return Verdict("decided", (write_value(reduce(_ADD, amounts, Decimal(0))),))

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        amount = total((group.in_force, group.terms[0].value) for group in rules.groups)
        return SymbolicVerdict(TRUE, [Offer(Term(None, rules.define("sum", amount)), TRUE)])


class Count(Sum):
    """The answer is the number of rules that fire."""

    takes_missing = True
    reads_values = False
    result_kind = "integer"
    noun = "count"

    def amount(self, value: str) -> Decimal:
        return Decimal(1)

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        amount = how_many(group.in_force for group in rules.groups)
        return SymbolicVerdict(TRUE, [Offer(Term(None, rules.define("count", amount)), TRUE)])


class Min(HitPolicy):
    """The answer is the lowest value of the rules that fire."""

    highest: ClassVar[bool] = False
    noun = "lowest"

    def refusal(self, attribute: Attribute, *, several: bool, computed: bool) -> str | None:
        if attribute.kind not in ORDERED and (computed or not attribute.order):
            return "its values have no order; declare one, as in 'low < medium < high'"
        return "a rule must conclude one value, not a set" if several else None

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        values = self._best_first(all_values(claims), subject.attribute)
        return Verdict("decided", (values[0],)) if values else NO_MATCH

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        claimed = rules.claimed
        fixed = {term.text: term for term in claimed if term.text is not None}
        terms = [fixed[text] for text in self._best_first(set(fixed), rules.attribute)]
        beaten = dict(zip(terms, rules.any_before([claimed[term] for term in terms]), strict=True))
        beats: Comparison = ">" if self.highest else "<"
        offers = []
        for term, when in claimed.items():
            rivals = [
                all_of([claimed[rival], Compare(beats, rival.value, term.value)])
                for rival in (claimed if len(fixed) < len(claimed) else ())
                if rival != term and None in (rival.text, term.text)
            ]
            lost = any_of([beaten.get(term, FALSE), *rivals])
            offers.append(Offer(term, all_of([when, negation(lost)])))
        return SymbolicVerdict(rules.matched, offers)

    def _best_first(self, values: set[str], attribute: Attribute) -> list[str]:
        if attribute.kind in NUMERIC:
            return sorted(values, key=Decimal, reverse=self.highest)
        ranks = {value: rank for rank, value in enumerate(attribute.order)}
        return sorted(values, key=lambda each: (ranks.get(each, -1), each), reverse=self.highest)


class Max(Min):
    """The answer is the highest value of the rules that fire."""

    highest = True
    noun = "highest"
