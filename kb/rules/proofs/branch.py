"""One branch through a chain of steps, for every case at once.

Where a step has several values, a branch takes the one that it prefers if that is among them, and
else the first. So any preferences give a true branch of any case, and every branch has some.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kb.rules.inference.decision import Decision
from kb.rules.inference.formula import FormulaNode
from kb.rules.inference.node import DecisionResult, Node, Unresolved, Values
from kb.rules.model.expression import CLOCK
from kb.rules.model.rule import Condition
from kb.rules.proofs.cells import Cells
from kb.rules.proofs.domains import Partitions
from kb.rules.proofs.space import Space
from kb.rules.proofs.step import DecisionStep, FormulaStep, Passed, SymbolicStep
from kb.rules.proofs.symbolic import FAILURE, NULL, Symbolic, always
from kb.rules.proofs.terms import FALSE, TRUE, Choice, Model, Prop
from kb.values.attribute import Value

# A step's name, and its values and computed conclusions in order. Two versions share a fork where
# these are the same.
Fork = tuple[str, tuple[str, ...]]
Preferences = Mapping[Fork, int]


@dataclass(frozen=True, eq=False)
class Plan:
    """Nodes of one system in an order to run them.

    With `varied`, they run on a second case, which differs in that input: see `second`.
    """

    partitions: Partitions
    nodes: Sequence[Node]
    varied: str | None = None

    @classmethod
    def given(cls, partitions: Partitions, goal: str, steps: Collection[str]) -> "Plan":
        """Return the plan of a goal, without the steps that a case gives and all before them."""
        needed, nodes = {goal}, []
        for node in reversed(partitions.system.plan(goal)):
            if node.name in needed and (node.name == goal or node.name not in steps):
                nodes.append(node)
                needed.update(node.inputs)
        return cls(partitions, nodes[::-1])

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """What the nodes read and none of them derives, in the order of the attributes."""
        read = {name for node in self.nodes for name in node.inputs}
        read -= {node.name for node in self.nodes}
        return tuple(name for name in (*self.partitions.system.attributes, CLOCK) if name in read)


def second(name: str) -> str:
    """Return the key in a space of an input's value in the second case."""
    return f"{name}\0"


class Chooser:
    """Preferences that are `fixed`, or else left to the solver."""

    def __init__(self, space: Space, fixed: Preferences | None = None) -> None:
        self._terms, self._fixed = space.terms, fixed
        self._choices: dict[Fork, Choice] = {}

    def prefers(self, fork: Fork) -> list[Prop]:
        indices = range(len(fork[1]))
        if self._fixed is not None:
            return [TRUE if index == self._fixed.get(fork, 0) else FALSE for index in indices]
        if fork not in self._choices:
            self._choices[fork] = self._terms.choice(len(indices))
        return [self._terms.within(self._choices[fork], index, index + 1) for index in indices]

    def chosen(self, model: Model) -> Preferences:
        return {fork: choice.chosen(model) for fork, choice in self._choices.items()}


class Branch:
    """The `steps` of a plan, by name. It `forks` if some step may pass on one of several values."""

    def __init__(self, space: Space, plan: Plan, chooser: Chooser) -> None:
        self._space, self._terms, self._symbols = space, space.terms, space.symbols
        self._plan, self._chooser = plan, chooser
        self.steps: dict[str, SymbolicStep] = {}
        self.forks = False
        self._passed: dict[str, Passed] = {}
        self._cells: dict[str, Cells] = {}
        read = {name for node in plan.nodes for name in node.inputs}
        for node in plan.nodes:
            space.budget.check("the proof")
            if isinstance(node, Decision):
                step: SymbolicStep = DecisionStep(self._symbols, node, self._premises(node), self)
            else:
                assert isinstance(node, FormulaNode)
                step = FormulaStep(self._symbols, node, self.read)
            self.steps[node.name] = step
            # In the order of the plan, so that a long chain needs no deep recursion.
            if node.name in read:
                self.read(node.name)

    def decision(self, name: str) -> DecisionStep:
        step = self.steps[name]
        assert isinstance(step, DecisionStep)
        return step

    def read(self, name: str) -> Passed:
        """Return what an input or a step passes on."""
        if name not in self._passed:
            given = self._space.inputs.get(self._key(name))
            attribute = self._plan.partitions.attribute(name)
            if name not in self.steps:
                assert given is not None
                self._passed[name] = Passed(given.value(attribute))
                return self._passed[name]
            step = self.steps[name]
            value, disputed = self._taken(step), self._terms.all([step.conflict, -step.invalid])
            if given is not None:
                # What one version derives, the other may ask for; a given value takes its place.
                options = [(given.missing, value), (-given.missing, given.value(attribute))]
                value = self._symbols.select(options)
                disputed = self._terms.all([given.missing, disputed])
            self._passed[name] = Passed(value, disputed)
        return self._passed[name]

    def derives(self, name: str) -> bool:
        return name in self.steps

    def meets(self, condition: Condition) -> Prop:
        name = condition.attribute
        if name in self.steps:
            return self._cells_of(name).meets(condition)
        return self._space.test(self._key(name), self._plan.partitions[name], condition)

    def like(self, name: str, values: Sequence[Value | None]) -> Prop:
        """Return whether no condition tells an input or a step from one of these values."""
        if name in self.steps:
            return self._cells_of(name).like(values)
        return self._space.inputs[self._key(name)].like(values)

    def _key(self, name: str) -> str:
        return second(name) if name == self._plan.varied else name

    def _cells_of(self, name: str) -> Cells:
        if name not in self._cells:
            partition = self._plan.partitions[name]
            self._cells[name] = Cells(self._symbols, partition, self.read(name).value)
        return self._cells[name]

    def _premises(self, decision: Decision) -> list[Prop]:
        tested, rules = set(decision.tested), decision.rules
        tests = [
            self.meets(each) if each.attribute in tested else TRUE for each in rules.conditions
        ]
        return [self._terms.all(map(tests.__getitem__, each)) for each in rules.premises.lists()]

    def _taken(self, step: SymbolicStep) -> Symbolic:
        """Return the value of a step in this branch."""
        if isinstance(step, FormulaStep):
            return step.value
        assert isinstance(step, DecisionStep)
        terms, offers = self._terms, sorted(step.offers, key=lambda offer: offer.key)
        options = [(offer.where, offer.value) for offer in offers]
        if step.decision.policy.lists:
            options = [(step.matched, step.listed)]
        elif len(offers) > 1:
            prefers = [FALSE] * len(offers)
            if terms.any([step.ambiguous, step.clash]) != FALSE:
                self.forks = True
                prefers = self._chooser.prefers((step.decision.name, _keys(step.decision)))
            wished = [terms.all([each.where, p]) for each, p in zip(offers, prefers, strict=True)]
            denied, earlier = -terms.any(wished), terms.any_before(each.where for each in offers)
            options = [
                (terms.any([wish, terms.all([denied, offer.where, -before])]), offer.value)
                for wish, offer, before in zip(wished, offers, earlier, strict=False)
            ]
        value = self._symbols.select([*options, (-step.matched, always(NULL))])
        return self._symbols.select([(step.invalid, always(FAILURE)), (-step.invalid, value)])


def walk(
    nodes: Sequence[Node], values: Values, preferences: Preferences
) -> Iterator[tuple[Node, DecisionResult]]:
    """Follow one branch of one case through the engine, adding each step's value to `values`."""
    opened: dict[str, Unresolved] = {}
    for node in nodes:
        result = node.evaluate(values, opened)
        yield node, result
        if result.verdict.status in ("needs_input", "invalid"):
            opened[node.name] = node.opening(result)
            continue
        outputs: Sequence[Value | None] = node.outputs(result.verdict) or (None,)
        if len(outputs) > 1:
            assert isinstance(node, Decision)
            keys = _keys(node)
            ranked = [keys[preferences.get((node.name, keys), 0)], *keys]
            wishes = (
                values.get(k) if k in node.formulas else node.typed_outputs[k] for k in ranked
            )
            outputs = [each for each in wishes if each in outputs] or outputs
        values[node.name] = outputs[0]


def _keys(decision: Decision) -> tuple[str, ...]:
    return tuple(sorted([*decision.values, *decision.formulas]))
