"""The policy that accepts, defers or rejects, whichever costs least."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import cast

from kb.errors import OptionError, RuleError
from kb.reduction.losses import Losses
from kb.rules.model.expression import FALSE, TRUE, Arithmetic, Compare, Comparison, Expression
from kb.rules.policies.base import HitPolicy
from kb.rules.policies.logic import all_of, any_of, negation, number, total
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict
from kb.rules.policies.verdict import (
    DEFER,
    Action,
    Claim,
    Risk,
    Status,
    Subject,
    Verdict,
    add_scores,
)
from kb.rules.policies.voting import leads


class Acting(HitPolicy):
    """A policy that accepts, defers or rejects the likeliest class, by its `losses`.

    Only an accepted case is decided. A deferred one is ambiguous, and a rejected one a conflict,
    among the classes that are claimed. A tie goes to the class of the earlier rank.
    """

    scored = additive = may_conflict = acts = True

    def __post_init__(self) -> None:
        try:
            _ = self.losses
        except OptionError as error:
            raise RuleError(str(error)) from None

    @cached_property
    def losses(self) -> Losses:
        return Losses.of(self.stated.arguments)

    @staticmethod
    def _likeliest(votes: Mapping[str, int], subject: Subject) -> str:
        return max(votes, key=lambda value: (votes[value], -subject.ranks[value]))

    def _verdict(
        self, action: Action, likeliest: str, share: Fraction, claimed: Iterable[str]
    ) -> Verdict:
        prices = tuple((each, float(price)) for each, price in self.losses.prices(share).items())
        risk = Risk(action, float(share), prices)
        if action == "accept":
            return Verdict("decided", (likeliest,), risk)
        status: Status = "ambiguous" if action == "defer" else "conflict"
        return Verdict(status, tuple(sorted(claimed)), risk)

    @staticmethod
    def _symbolic_verdict(
        rules: Lowering, matched: Expression, accepted: Expression, not_rejected: Expression
    ) -> SymbolicVerdict:
        unsure = rules.define("not accepted", all_of([matched, negation(accepted)]))
        offers = []
        for term, claimed in rules.claimed.items():
            chosen = all_of([accepted, leads(rules, term, break_ties=True)])
            offers.append(Offer(term, any_of([chosen, all_of([unsure, claimed])])))
        deferred, rejected = (all_of([unsure, e]) for e in (not_rejected, negation(not_rejected)))
        return SymbolicVerdict(matched, offers, deferred, rejected)


class LeastRisk(Acting):
    """The likeliest class among similar objects is accepted, deferred or rejected, by the losses.

    A rule's scores count its objects of each class.
    """

    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        votes = add_scores(claims)
        n_similar = sum(votes.values())
        if n_similar <= 0:
            return Verdict("no_match", (), DEFER)
        likeliest = self._likeliest(votes, subject)
        share = Fraction(votes[likeliest], n_similar)
        return self._verdict(cast(Action, self.losses.action(share)), likeliest, share, votes)

    def lower(self, rules: Lowering) -> SymbolicVerdict:
        losses, scores = self.losses, rules.scores
        n_similar = rules.define("similar", total((TRUE, each) for each in scores.values()))
        matched = rules.define("matched", Compare(">", n_similar, number(0)))

        def some_share(op: Comparison, bound: Fraction) -> Expression:
            # If any class passes the bound, the likeliest does.
            least = Arithmetic("*", number(bound.numerator), n_similar)
            scaled = (Arithmetic("*", number(bound.denominator), s) for s in scores.values())
            return any_of(Compare(op, each, least) for each in scaled)

        least_accepted = losses.alpha if losses.defers else losses.gamma
        accepted = rules.define("accepted", all_of([matched, some_share(">=", least_accepted)]))
        deferred = some_share(">", losses.beta) if losses.defers else FALSE
        return self._symbolic_verdict(rules, matched, accepted, rules.define("deferred", deferred))
