"""The policy under which rules add up scores."""

from collections.abc import Sequence

from kb.rules.model.expression import Compare, Comparison, Expression
from kb.rules.policies.base import HitPolicy, Subject
from kb.rules.policies.logic import all_of, any_of, negation
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict, Term
from kb.rules.policies.verdict import Claim, Verdict, add_scores, one_of


class Vote(HitPolicy):
    """The rules that fire add up their scores, and the value with the highest sum wins."""

    scored = additive = by_majority = True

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
