"""The probability of a learned answer and the reasons for it, as expressions."""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from math import lcm

from kb.exchange.program.definitions import Definitions
from kb.exchange.program.trees import ZERO, Items, first_of
from kb.rules.inference.best import MAX_REASONS, Ballots
from kb.rules.model.expression import NULL, Arithmetic, Call, Compare, Constant, Expression, If
from kb.rules.policies.base import HitPolicy
from kb.rules.policies.logic import any_of, choice, number, total
from kb.rules.policies.verdict import SCORE_UNITS
from kb.runtime.numbers import to_decimal


class EstimateLowering:
    """Lowers what `Ballots` works out for a decided case.

    `in_force` tells of each rule that votes whether it is, and `chosen` of each class whether it
    is the answer.
    """

    def __init__(
        self,
        program: Definitions,
        ballots: Ballots,
        in_force: Mapping[int, Expression],
        chosen: Mapping[str, Expression],
    ) -> None:
        self._program, self._ballots, self._in_force = program, ballots, in_force
        self._decision, self._chosen = ballots.decision, chosen
        self._decided = self._define("is decided", any_of(chosen.values()))
        unit = SCORE_UNITS if self._decision.scored else 1
        weights = [to_decimal(each) / unit for each in ballots.weights.tolist()]
        starts, classes = (each.tolist() for each in ballots.values)
        self._votes = {
            rule: {
                ballots.classes[classes[ballot]]: weights[ballot]
                for ballot in range(starts[rule], starts[rule + 1])
            }
            for rule in in_force
        }

    def probability(self) -> Expression:
        """Return the probability of the answer; null unless it is decided."""
        ballots, policy = self._ballots, self._decision.policy
        sums = {value: self._sum_of_votes(value) for value in ballots.classes}
        own = self._define("votes", self._of_answer(sums))
        shares = (Constant(to_decimal(each)) for each in ballots.prior.tolist())
        prior = self._of_answer(dict(zip(ballots.classes, shares, strict=True)))
        # Without scores, the rules exclude every class but the answer.
        votes = list(sums.values()) if policy.scored else [own]
        # Votes that count objects give shares, whatever the policy makes of scores.
        counting = HitPolicy if ballots.are_objects else type(policy)
        return choice(self._decided, counting.lower_probability(policy, own, votes, prior), NULL)

    def reasons(self) -> Expression:
        """Return the attributes that weighed most for the answer; null unless it is decided."""
        keys = self._sort_keys()
        conditions, names = [], []
        left = list(keys.values())
        for _ in range(min(MAX_REASONS, len(keys))):
            top = self._define("reason", Call("max", (ZERO, *left)))
            conditions.append(Compare(">=", top, number(len(keys))))
            names.append(
                first_of([(Compare("=", key, top), Constant(name)) for name, key in keys.items()])
            )
            left = [If(Compare("<", key, top), key, ZERO) for key in keys.values()]
        return choice(self._decided, Items(tuple(conditions), tuple(names)), NULL)

    def _sort_keys(self) -> dict[str, Expression]:
        """Give each attribute its weight as a whole number, whose last digit breaks ties."""
        rules, tested = self._decision.rules, self._decision.tested
        premises = rules.premises.lists()
        lengths = {rule: len(premises[rule]) for rule in self._votes if premises[rule]}
        common = lcm(*lengths.values()) * len(tested)
        terms = defaultdict(list)
        for rule, margin in self._margins().items():
            for condition in premises[rule]:
                share = Arithmetic("*", number(common // lengths[rule]), margin)
                terms[rules.conditions[condition].attribute].append(share)
        return {
            name: self._define(f"weight of {name}", Call("sum", (number(turn), *terms[name])))
            for turn, name in enumerate(reversed(tested))
        }

    def _margins(self) -> dict[int, Expression]:
        """Return how far each rule speaks for the answer, in whole numbers."""
        weights = [each.normalize() for votes in self._votes.values() for each in votes.values()]
        places = max((-int(each.as_tuple().exponent) for each in weights), default=0)
        n_others = max(1, len(self._ballots.classes) - 1)
        margins = {}
        for rule, votes in self._votes.items():
            by_class = {}
            for value in self._chosen:
                own = votes.get(value, Decimal(0))
                against = 0 if self._ballots.are_objects else sum(votes.values()) - own
                by_class[value] = Constant((own * n_others - against).scaleb(max(places, 0)))
            margin = choice(self._in_force[rule], self._of_answer(by_class), ZERO)
            margins[rule] = self._define(f"margin of rule {rule + 1}", margin)
        return margins

    def _sum_of_votes(self, value: str) -> Expression:
        terms = (
            (self._in_force[rule], Constant(votes[value]))
            for rule, votes in self._votes.items()
            if value in votes
        )
        return self._define(f"votes for {value}", total(terms))

    def _of_answer(self, by_class: Mapping[str, Expression]) -> Expression:
        """Return the value that goes with the class that is the answer."""
        choices = [(when, by_class[value]) for value, when in self._chosen.items()]
        return first_of([each for each in choices if each[1] != ZERO], ZERO)

    def _define(self, label: str, tree: Expression) -> Expression:
        if isinstance(tree, Constant):
            return tree
        return self._program.define_as_is(f"{self._decision.name} {label}", tree)
