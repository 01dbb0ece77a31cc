"""What the evidence says of a case: the `best` value to act on, probabilities, and reasons.

The rules in force vote: with their scores under a policy that has them, else a learned rule with
its objects and a written one with 1. If none fired, the nearest learned rules vote: those with the
fewest attributes that the case does not meet. A tie goes to the class that is more frequent in the
table, and then to the first in sorted order.

Rules that conclude "at least" or "at most" a class choose in another way: see `Unions`.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from kb.rules.inference.decision import Decision
from kb.rules.inference.unions import Unions
from kb.rules.model.ruleset import NO_EVIDENCE
from kb.rules.policies.base import HitPolicy
from kb.rules.policies.verdict import SCORE_UNITS
from kb.runtime.bits import Codes, Flags, Floats, Ints, Words, pack, unpack
from kb.runtime.jit import Kernel
from kb.runtime.ragged import Ragged

NO_VALUE = -1
MAX_REASONS = 4
# Probabilities are shown with so many decimal places, so that they are the same on every path.
PLACES = 10
_CELLS_A_STEP = 1 << 21


class Estimates(NamedTuple):
    """A row for each case: its best class, the votes for each class, and the reasons for the best.

    Classes are numbered as in `Ballots.classes`, and reasons as in `Decision.tested`. NO_VALUE
    fills what is not there, and a class that no rule votes for has NaN.
    """

    best: Ints
    votes: Floats
    reasons: Ints

    def put(self, rows: Any, others: "Estimates") -> None:
        """Overwrite some rows."""
        for own, other in zip(self, others, strict=True):
            own[rows] = other


class Ballots:
    """What each rule of a decision votes for.

    `classes` are the values that rules conclude, followed by the table's classes without a rule.
    `order` has the classes from the lowest up, if all rules conclude unions of them.
    """

    def __init__(self, decision: Decision, order: Sequence[str] | None = None) -> None:
        self.decision, rules = decision, decision.rules
        self.order = _order_of_unions(decision) if order is None else order
        self._sizes = rules.classes.get(decision.name, {})
        by_size = sorted(self._sizes, key=lambda value: (-self._sizes[value], value))
        self.classes = tuple(dict.fromkeys([*decision.values, *by_size]))
        self.numbers = {value: number for number, value in enumerate(self.classes)}
        claimed = [[self.numbers.get(v, NO_VALUE) for v in each.values] for each in decision.claims]
        ranks = Ragged.of(claimed)
        ballots = ranks.places(rules.concludes)
        self.values = Ragged(ballots.starts, ranks.items[ballots.items])
        self.weights = rules.counts.by_value.items.astype(np.float64)
        learned = rules.counts.matched != NO_EVIDENCE
        self.are_objects = True
        if decision.scored:
            scores = np.array([s for each in decision.claims for s in each.scores], np.float64)
            objects, self.weights = self.weights * SCORE_UNITS, scores[ballots.items]
            self.are_objects = bool((objects == self.weights)[learned[ballots.owners]].all())
        # Where a policy acts, similarity has already said which objects are near.
        self.learned = pack(learned & (not decision.policy.acts))
        self.has_learned = bool(self.learned.any())
        self._n_reasons = len(decision.tested) if self.has_evidence else 0
        self.among = cache(self._among)
        # Where rules describe one class only, or not the commonest, no fit speaks for the others.
        ruleless = [value for value in by_size if value not in decision.ranks]
        one_sided = len(self._sizes) - len(ruleless) == 1 or ruleless[:1] == by_size[:1]
        self._others = ruleless if one_sided and self.has_learned else []

    def __reduce__(self) -> tuple[type, tuple[Decision, Sequence[str]]]:
        return Ballots, (self.decision, self.order)

    @property
    def has_evidence(self) -> bool:
        """Whether the decision was learned from a table, so that it has probabilities."""
        return bool(self._sizes)

    def blank(self, n_cases: int) -> Estimates:
        return Estimates(
            np.full(n_cases, NO_VALUE),
            np.full((n_cases, len(self.classes)), np.nan),
            np.full((n_cases, MAX_REASONS), NO_VALUE),
        )

    def estimate(self, voters: Ragged, among: Flags | None = None) -> Estimates:
        """Count the votes of each case's `voters`. Its best class is one of those `among`."""
        found = self.blank(voters.n_lists)
        allowed = np.ones(found.votes.shape, np.bool_) if among is None else among
        if self.order:
            allowed = self._unions.best(voters)
        scratch = np.zeros(self._n_reasons)
        steps = 8 * len(voters.items) + found.votes.size + voters.n_lists * len(scratch)
        outputs = (each.reshape(-1) for each in found)
        _weigh_many.sized(steps)(*voters, allowed.reshape(-1), *self._arrays, scratch, *outputs)
        return found

    def estimate_one(self, voters: list[int], among: Sequence[str]) -> Estimates:
        """Like `estimate`, for one case, without compiling."""
        found: Any = [NO_VALUE], [math.nan] * len(self.classes), [NO_VALUE] * MAX_REASONS
        scratch = [0.0] * self._n_reasons
        allowed = self._unions.best(Ragged.of([voters]))[0] if self.order else self.among(among)
        arguments: Any = [0, len(voters)], voters, allowed, *self._lists, scratch, *found
        _weigh(*arguments)
        return Estimates(np.array(found[0]), np.array([found[1]]), np.array([found[2]]))

    def by_nearest(self, masks: Words, picks: Codes) -> Estimates:
        """Estimate cases that no rule fits. `picks` are as `Index.allowing` gives them."""
        found = self.blank(picks.shape[1])
        if self.order:
            found.best[:] = self._unions.best(Ragged.of([[]])).argmax()
            return found
        if self._others:
            found.best[:] = self.numbers[self._others[0]]
            for value in self._others:
                found.votes[:, self.numbers[value]] = self._sizes[value] * self._unit
        for rows, voters in self._nearest_voters(masks, picks):
            one = picks.shape[1] == 1
            found.put(rows, self.estimate_one(voters.at(0), ()) if one else self.estimate(voters))
        return found

    def probabilities(self, votes: Floats, among: Flags | None = None) -> Floats:
        """Return each class's probability in each case, given its `votes`.

        Without scores, only the objects of the classes `among` count: rules exclude the others.
        """
        policy, votes = self.decision.policy, np.where(np.isnan(votes), 0.0, votes) / self._unit
        if not self.are_objects:
            return policy.probabilities(votes, self.prior)
        if among is not None and not policy.scored:
            votes = votes * among
        return HitPolicy.probabilities(policy, votes, self.prior)

    def by_class(self, probabilities: Floats) -> Iterator[dict[str, float]]:
        """Yield each case's probabilities by their class, in sorted order."""
        classes = sorted(self.classes)
        columns = [self.numbers[each] for each in classes]
        for row in probabilities.take(columns, axis=1).round(PLACES).tolist():
            yield dict(zip(classes, row, strict=True))

    def once(self, fired: Ragged) -> Ragged:
        """Keep one of the alternatives that share an id."""
        firsts = self.decision.first_alternative[fired.items]
        if np.array_equal(firsts, fired.items):
            return fired
        n_rules = len(self.decision.rules)
        cases, rules = np.divmod(np.unique(fired.owners * n_rules + firsts), n_rules)
        return Ragged.sized(np.bincount(cases, minlength=fired.n_lists), rules)

    def _nearest_voters(self, masks: Words, picks: Codes) -> Iterator[tuple[slice, Ragged]]:
        if self._others or not self.has_learned:
            return
        size = max(1, _CELLS_A_STEP // (64 * masks.shape[1]))
        for start in range(0, picks.shape[1], size):
            rows = slice(start, start + size)
            nearest = _nearest(masks, picks[:, rows], self.learned)
            cases, words = np.nonzero(nearest)
            found, bits = np.nonzero(unpack(nearest[cases, words][:, None], 64))
            lengths = np.bincount(cases[found], minlength=len(nearest))
            yield rows, Ragged.sized(lengths, 64 * words[found] + bits)

    @cached_property
    def _unions(self) -> Unions:
        ranks = np.array([self.order.index(value) for value in self.classes])
        return Unions(ranks, self.prior, self.values, self.weights)

    def _among(self, values: Sequence[str]) -> Flags:
        """Flag `values`; every class, if there are none."""
        return np.array([not values or each in values for each in self.classes], np.bool_)

    @property
    def _unit(self) -> int:
        return SCORE_UNITS if self.decision.scored else 1

    @cached_property
    def prior(self) -> Floats:
        sizes = np.array([self._sizes.get(value, 0) for value in self.classes], np.float64)
        prior: Floats = sizes / sizes.sum()
        return prior

    @cached_property
    def _arrays(self) -> tuple[Any, ...]:
        """The arguments of `_weigh` that tell of the rules."""
        rules, tested = self.decision.rules, {n: i for i, n in enumerate(self.decision.tested)}
        attributes = np.array(
            [tested.get(each.attribute, 0) for each in rules.conditions], np.int64
        )
        # A score speaks for a class as far as it is above the mean of those for the others.
        contrast = 0.0 if self.are_objects else 1 / max(1, len(self.classes) - 1)
        starts, items = rules.premises
        return *self.values, self.weights, starts, attributes[items], len(self.classes), contrast

    @cached_property
    def _lists(self) -> list[Any]:
        return [each.tolist() if isinstance(each, np.ndarray) else each for each in self._arrays]


def _order_of_unions(decision: Decision) -> Sequence[str]:
    """Return the classes from the lowest up, if the learner kept them and its rules stand alone."""
    origin = decision.rules.origin
    if origin is None or decision.written or not decision.policy.intersects:
        return ()
    order = cast("Sequence[str]", origin.options.get("classes", ()))
    return order if set(order) == set(decision.rules.classes.get(decision.name, ())) else ()


def _weigh(
    starts: Any,
    voters: Any,
    among: Any,
    value_starts: Any,
    values: Any,
    weights: Any,
    tested_starts: Any,
    tested: Any,
    n_classes: int,
    contrast: float,
    importance: Any,
    best: Any,
    votes: Any,
    reasons: Any,
) -> None:
    """Fill `best`, `votes` and `reasons`, whose rows lie end to end, as do those of `among`.

    `importance` is room for a number for each attribute. If it is empty, no reasons are found.
    """
    for case in range(len(starts) - 1):
        row = case * n_classes
        for rule in voters[starts[case] : starts[case + 1]]:
            for ballot in range(value_starts[rule], value_starts[rule + 1]):
                if values[ballot] != NO_VALUE:
                    so_far = votes[row + values[ballot]]
                    so_far = 0.0 if math.isnan(so_far) else so_far
                    votes[row + values[ballot]] = so_far + weights[ballot]
        leader = NO_VALUE
        for value in range(n_classes):
            eligible = among[row + value] and not math.isnan(votes[row + value])
            if eligible and (leader == NO_VALUE or votes[row + value] > votes[row + leader]):
                leader = value
        best[case] = leader
        if len(importance) == 0:
            continue

        for rule in voters[starts[case] : starts[case + 1]]:
            margin = 0.0
            for ballot in range(value_starts[rule], value_starts[rule + 1]):
                margin += weights[ballot] * (1.0 if values[ballot] == leader else -contrast)
            first, end = tested_starts[rule], tested_starts[rule + 1]
            for condition in range(first, end):
                importance[tested[condition]] += margin / (end - first)
        for turn in range(case * MAX_REASONS, (case + 1) * MAX_REASONS):
            most = 0.0
            for attribute in range(len(importance)):
                if importance[attribute] > most:
                    most, reasons[turn] = importance[attribute], attribute
            if most == 0:
                break
            importance[reasons[turn]] = 0.0
        for attribute in range(len(importance)):
            importance[attribute] = 0.0


_weigh_many: Kernel[..., None] = Kernel(_weigh)


def _nearest(masks: Words, picks: Codes, rules: Words) -> Words:
    """Return for each case those of `rules` that the fewest of its attributes disallow."""
    nearest = np.zeros((picks.shape[1], len(rules)), np.uint64)
    cases, most = np.arange(picks.shape[1]), 2
    while len(cases):
        # within[k] holds the rules that at most k of the attributes so far disallow.
        within = np.tile(rules, (most + 1, len(cases), 1))
        for pick in picks[:, cases]:
            spared = within[:-1].copy()
            within &= masks[pick]
            within[1:] |= spared
        reached = np.asarray(within.any(axis=2))
        nearest[cases] = within[reached.argmax(axis=0), np.arange(len(cases))]
        cases, most = cases[~reached[-1]], 2 * most
    return nearest
