"""One decision in one branch, as wires: `kb.rules.inference.policies` for every case at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from kb.reduction.losses import Losses
from kb.rules.inference.decision import Decision
from kb.rules.proofs.circuit import FALSE, TRUE, Circuit, Wire
from kb.runtime.bits import members


class Premises(NamedTuple):
    """For each rule of a decision: whether its conditions hold.

    A rule is `doubtful` if it tests a step in conflict, and `hopeful` if its other tests hold.
    """

    hold: Sequence[Wire]
    doubtful: Sequence[Wire]
    hopeful: Sequence[Wire]


class Outcome(NamedTuple):
    """The verdict of the rules that fire: which values it has, and its status."""

    values: Mapping[str, Wire]
    ambiguous: Wire
    conflict: Wire = FALSE


class Step:
    """A decision's verdict. Its parts are built when first needed, as sums of scores are large."""

    def __init__(self, circuit: Circuit, decision: Decision, premises: Premises) -> None:
        self.circuit, self.decision, self.premises = circuit, decision, premises
        self._concludes: list[int] = decision.rules.concludes.tolist()
        self._ordinary = [*members(decision.ordinary)]
        ranked = decision.policy.name == "priority"
        self._priorities = [each.priority * ranked for each in decision.rules.conclusions]
        self._fired = self._by_conclusion(premises.hold)
        self._any_fired = circuit.any(self._fired.values())
        self._outranked = self._above(self._fired)

    def in_force(self, place: int) -> Wire:
        """Return whether a rule fires and is not overruled."""
        if self.decision.otherwise >> place & 1:
            return -self._any_fired
        level = self._priorities[self._concludes[place]]
        return self.circuit.all([self.premises.hold[place], -self._outranked[level]])

    @cached_property
    def concluded(self) -> dict[tuple[str, ...], Wire]:
        """For each set of values, in order: whether a rule in force concludes it."""
        circuit, conclusions = self.circuit, self.decision.rules.conclusions
        found = defaultdict(list)
        for number, fired in self._fired.items():
            wire = circuit.all([fired, -self._outranked[self._priorities[number]]])
            found[conclusions[number].values].append(wire)
        for place in members(self.decision.otherwise):
            found[conclusions[self._concludes[place]].values].append(-self._any_fired)
        return {values: circuit.any(found[values]) for values in sorted(found)}

    @cached_property
    def matched(self) -> Wire:
        """Whether the verdict has any value."""
        if self.decision.policy.name == "risk":
            return self.circuit.reaches(self._terms(dict.fromkeys(self._scores, 1)), 1)
        return TRUE if self.decision.otherwise else self._any_fired

    @cached_property
    def outcome(self) -> Outcome:
        policy = self.decision.policy.name
        if policy == "collect":
            return Outcome(self._united, FALSE)
        if policy == "risk":
            return self._least_risk()
        if policy in ("agree", "priority"):
            return self._agreed()
        values = self._united if policy == "unite" else self._leaders(ranks=None)
        return Outcome(values, self.circuit.several(values.values()))

    @cached_property
    def conflict(self) -> Wire:
        """Whether the verdict is a conflict, or rests on one."""
        circuit, (hold, doubtful, hopeful) = self.circuit, self.premises
        own = self.decision.policy.name in ("agree", "priority", "risk")
        found = [self.outcome.conflict if own else FALSE]
        if any(each != FALSE for each in doubtful):
            sure = {p: circuit.all([hold[p], -doubtful[p]]) for p in self._ordinary}
            overruled = self._above(self._by_conclusion(sure))
            for place in self._ordinary:
                level = self._priorities[self._concludes[place]]
                found.append(circuit.all([doubtful[place], hopeful[place], -overruled[level]]))
        return circuit.any(found)

    def _by_conclusion(self, wires: Sequence[Wire] | Mapping[int, Wire]) -> dict[int, Wire]:
        found = defaultdict(list)
        for place in self._ordinary:
            found[self._concludes[place]].append(wires[place])
        return {number: self.circuit.any(some) for number, some in found.items()}

    def _above(self, fired: Mapping[int, Wire]) -> dict[int, Wire]:
        """Return, for each priority, whether a conclusion of a higher one is among the `fired`."""
        levels = defaultdict(list)
        for number, wire in fired.items():
            levels[self._priorities[number]].append(wire)
        order = sorted(levels, reverse=True)
        above = self.circuit.any_before(self.circuit.any(levels[level]) for level in order[:-1])
        return dict(zip(order, above, strict=False))

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """Where each value stands in `concluded`."""
        places = defaultdict(list)
        for place, values in enumerate(self.concluded):
            for value in values:
                places[value].append(place)
        return dict(sorted(places.items()))

    @cached_property
    def _united(self) -> dict[str, Wire]:
        wires = list(self.concluded.values())
        return {v: self.circuit.any(wires[p] for p in some) for v, some in self._places.items()}

    def _agreed(self) -> Outcome:
        circuit, wires = self.circuit, list(self.concluded.values())
        # Shared runs of the other conclusions keep the size linear in the number of values.
        before, after = circuit.any_before(wires), circuit.any_before(wires[::-1])[::-1]
        left = {}
        for value, places in self._places.items():
            between = (wires[p] for p in set(range(places[0], places[-1])).difference(places))
            excluded = circuit.any([before[places[0]], *between, after[places[-1] + 1]])
            left[value] = circuit.all([self._united[value], -excluded])
        clash = circuit.all([self.matched, -circuit.any(left.values())])
        if all(len(values) == 1 for values in self.concluded):
            return Outcome(self._united, FALSE, circuit.several(wires))
        values = {v: circuit.choose(clash, self._united[v], left[v]) for v in left}
        return Outcome(values, circuit.several(left.values()), clash)

    @cached_property
    def _scores(self) -> dict[str, list[tuple[Wire, int]]]:
        """For each value: the rules that vote for it, alternatives as one, with their scores."""
        decision, alternatives = self.decision, defaultdict(list)
        for place in members(decision.ordinary | decision.otherwise):
            alternatives[int(decision.first_alternative[place])].append(self.in_force(place))
        scores = defaultdict(list)
        for head, wires in alternatives.items():
            for value, score in decision.scores[self._concludes[head]]:
                scores[value].append((self.circuit.any(wires), score))
        return scores

    def _terms(self, factors: Mapping[str, int]) -> Iterator[tuple[Wire, int]]:
        return ((wire, f * score) for v, f in factors.items() for wire, score in self._scores[v])

    def _leaders(self, ranks: Mapping[str, int] | None) -> dict[str, Wire]:
        """Return whether each value has the highest score. With `ranks`, they break ties."""
        circuit, voted = self.circuit, self._united

        def holds_off(value: str, rival: str) -> Wire:
            margin = int(ranks is not None and ranks[rival] < ranks[value])
            if value < rival:
                return circuit.reaches(self._terms({value: 1, rival: -1}), margin)
            # The same sum as for the pair the other way round, so that it is built once.
            return -circuit.reaches(self._terms({rival: 1, value: -1}), 1 - margin)

        def leads(value: str) -> Iterable[Wire]:
            yield voted[value]
            for rival in voted:
                circuit.budget.check("the proof")
                if rival != value:
                    yield circuit.any([-voted[rival], holds_off(value, rival)])

        return {value: circuit.all(leads(value)) for value in voted}

    def _least_risk(self) -> Outcome:
        circuit, losses = self.circuit, Losses.of(self.decision.policy.losses)
        likeliest = self._leaders(self.decision.ranks)

        def share_reaches(bound: Fraction, margin: int) -> Wire:
            found = []
            for value, leads in likeliest.items():
                factors = {v: (v == value) * bound.denominator - bound.numerator for v in likeliest}
                found.append(circuit.all([leads, circuit.reaches(self._terms(factors), margin)]))
            return circuit.any(found)

        accept = share_reaches(losses.alpha if losses.defers else losses.gamma, 0)
        defer = share_reaches(losses.beta, 1) if losses.defers else FALSE
        values = {
            value: circuit.all([self.matched, circuit.choose(accept, leads, self._united[value])])
            for value, leads in likeliest.items()
        }
        unsure = circuit.all([self.matched, -accept])
        return Outcome(values, circuit.all([unsure, defer]), circuit.all([unsure, -defer]))
