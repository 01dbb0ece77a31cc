"""One branch through a chain of decisions, for every case at once.

Where a step has several values, a branch takes the one that it prefers if that is among them, and
else the first. So any preferences give a true branch of any case, and every branch has some.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kb.rules.inference.decision import Decision, DecisionResult, Values
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition
from kb.rules.proofs.circuit import FALSE, TRUE, Dial, Levels, Wire
from kb.rules.proofs.space import Domain, Space, meeting
from kb.rules.proofs.step import Premises, Step

Plan = Sequence[Decision]
# A step's name and its values in order. Two versions share a choice where these are the same.
Choice = tuple[str, tuple[str, ...]]
Preferences = Mapping[Choice, int]


class Chooser:
    """Preferences that are `fixed`, or else left to the solver."""

    def __init__(self, space: Space, fixed: Preferences | None = None) -> None:
        self._circuit, self._fixed = space.circuit, fixed
        self._dials: dict[Choice, Dial] = {}

    def prefers(self, choice: Choice) -> list[Wire]:
        places = range(len(choice[1]))
        if self._fixed is not None:
            return [TRUE if place == self._fixed.get(choice, 0) else FALSE for place in places]
        if choice not in self._dials:
            self._dials[choice] = self._circuit.dial(len(places))
        return [self._circuit.within(self._dials[choice], place, place + 1) for place in places]

    def chosen(self, levels: Levels) -> Preferences:
        return {choice: levels.get(dial, 0) for choice, dial in self._dials.items()}


class _Passed(NamedTuple):
    """What a step passes on: the one of `values` whose wire is true, if it is `derived` at all."""

    values: Domain
    wires: Sequence[Wire]
    derived: Wire
    disputed: Wire


class Branch:
    """The `steps` of a plan, by name."""

    def __init__(self, space: Space, plan: Plan, chooser: Chooser) -> None:
        self._space, self._circuit = space, space.circuit
        self._passed: dict[str, _Passed] = {}
        self.steps: dict[str, Step] = {}
        tested = {name for decision in plan for name in decision.inputs}
        for decision in plan:
            step = Step(space.circuit, decision, self._premises(decision))
            self.steps[decision.name] = step
            if decision.name in tested:
                self._passed[decision.name] = self._pass_on(step, chooser)

    def among(self, name: str, values: Domain) -> Wire:
        """Return whether an input or a step has one of these values."""
        wanted = set(values)
        if name not in self._passed:
            return self._space.among(name, [v in wanted for v in self._space.domains[name]])
        passed = self._passed[name]
        pairs = zip(passed.values, passed.wires, strict=True)
        return self._circuit.any(wire for value, wire in pairs if value in wanted)

    def _premises(self, decision: Decision) -> Premises:
        circuit, rules, masks = self._circuit, decision.rules, decision.index.masks
        tests = [
            self._test(masks[each.attribute].partition, each) if each.attribute in masks else TRUE
            for each in rules.conditions
        ]
        premises = rules.premises.lists()
        hold = [circuit.all(map(tests.__getitem__, each)) for each in premises]
        if self._passed.keys().isdisjoint(decision.inputs):
            return Premises(hold, [FALSE] * len(hold), hold)
        steps = (self._passed.get(each.attribute) for each in rules.conditions)
        disputed = [passed.disputed if passed else FALSE for passed in steps]
        lenient = [circuit.any(pair) for pair in zip(tests, disputed, strict=True)]
        return Premises(
            hold,
            [circuit.any(map(disputed.__getitem__, each)) for each in premises],
            [circuit.all(map(lenient.__getitem__, each)) for each in premises],
        )

    def _test(self, partition: DomainPartition, condition: Condition) -> Wire:
        passed = self._passed.get(condition.attribute)
        if passed is None:
            return self._space.test(partition, condition)
        flags = meeting(
            partition, condition, passed.values, partition.cells(passed.values)
        ).tolist()
        met = self._circuit.any(w for w, flag in zip(passed.wires, flags, strict=True) if flag)
        if passed.derived == TRUE:
            return met
        return self._circuit.choose(passed.derived, met, self._space.test(partition, condition))

    def _pass_on(self, step: Step, chooser: Chooser) -> _Passed:
        circuit, decision = self._circuit, step.decision
        name, values = choice = _choice(decision)
        offered = [step.outcome.values.get(value, FALSE) for value in values]
        wished = [circuit.all(pair) for pair in zip(offered, chooser.prefers(choice), strict=True)]
        denied, earlier = -circuit.any(wished), circuit.any_before(offered)
        taken = [
            circuit.any([wish, circuit.all([denied, offer, -before])])
            for wish, offer, before in zip(wished, offered, earlier, strict=False)
        ]
        # What one version derives, the other may ask for; then a given value takes its place.
        given = self._space.domains.get(name)
        derived = TRUE if given is None else self._space.among(name, [v is None for v in given])
        return _Passed(
            [*map(decision.typed_outputs.__getitem__, values), None],
            [*taken, -step.matched],
            derived,
            circuit.all([derived, step.conflict]),
        )


def walk(
    plan: Plan, values: Values, preferences: Preferences
) -> Iterator[tuple[Decision, DecisionResult]]:
    """Follow one branch of one case through the engine, adding each step's value to `values`."""
    for decision in plan:
        finding = decision.evaluate(values, {})
        yield decision, finding
        if decision is not plan[-1]:
            choice, offered = _choice(decision), finding.verdict.decisions
            wish = choice[1][preferences.get(choice, 0)] if offered else None
            taken = wish if wish in offered else min(offered, default=None)
            values[decision.name] = None if taken is None else decision.typed_outputs[taken]


def _choice(decision: Decision) -> Choice:
    return decision.name, tuple(sorted(decision.values))
