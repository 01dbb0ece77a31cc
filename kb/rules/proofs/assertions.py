"""Proving what `assert` states, or finding the cases that violate it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from kb.errors import LimitError
from kb.rules.inference.chaining import follow
from kb.rules.inference.node import Values
from kb.rules.inference.system import RuleSystem
from kb.rules.model import expression as tree
from kb.rules.model.formula import Assertion, Invariant, Monotonic, Test
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition, literal, quote
from kb.rules.proofs.answers import SymbolicAnswer
from kb.rules.proofs.branch import Plan, second
from kb.rules.proofs.cells import meeting
from kb.rules.proofs.domains import Partitions
from kb.rules.proofs.findings import Finding
from kb.rules.proofs.prover import Prover
from kb.rules.proofs.solver import Undecided
from kb.rules.proofs.space import Space
from kb.rules.proofs.symbolic import Symbolic, known
from kb.rules.proofs.terms import FALSE, TRUE, Prop, Terms
from kb.rules.proofs.witnesses import plausible, to_witness
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.jit import clock
from kb.runtime.text import listed
from kb.values.attribute import Attribute, Value
from kb.values.typed import to_python

# Whether something is surely true, and whether it is surely false.
_Sure = tuple[Prop, Prop]


@dataclass(frozen=True)
class AssertionResults:
    """The assertions that are violated, and by id why others are not settled. The rest hold."""

    violations: tuple[Finding, ...]
    undecided: Mapping[str, str]


def check_assertions(
    system: RuleSystem, *, seconds: float | None = DEFAULT_SECONDS
) -> AssertionResults:
    """Prove or refute each assertion of a system, over its written and learned rules together.

    Args:
        system: The rules.
        seconds: The time for all assertions together; None is no limit.

    Returns:
        The violations, each with its witness, and the assertions that are not settled.
    """
    budget, violations, undecided = Budget(seconds), list[Finding](), {}
    deadline, count = budget.deadline, len(system.assertions)
    for done, assertion in enumerate(system.assertions):
        budget.report("Proving assertions", done, count)
        # One hard assertion must not take all the time of those after it.
        budget.deadline = deadline if done == count - 1 else (clock() + deadline) / 2
        try:
            violations += violation(system, assertion, budget)
        except LimitError as error:
            undecided[assertion.id] = str(error)
    return AssertionResults(tuple(violations), undecided)


def violation(system: RuleSystem, assertion: Assertion, budget: Budget) -> Iterator[Finding]:
    """Yield a finding if a case violates an assertion, and nothing if that is proved impossible.

    Raises:
        LimitError: It is not settled.
    """
    partitions = Partitions(system)
    if isinstance(assertion, Invariant):
        yield from _Invariant(partitions, assertion, budget).violation()
    else:
        yield from _Monotonic(partitions, assertion, budget).violation()


class _Invariant:
    """A case violates it if the premise is surely true and the claim surely false.

    A test of a step that is not decided is neither, and so is a claim about a missing value.
    """

    def __init__(self, partitions: Partitions, assertion: Invariant, budget: Budget) -> None:
        self._partitions, self._system, self._assertion = partitions, partitions.system, assertion
        system = self._system
        self._plan = Plan(partitions, system.plan_for(assertion.names))
        self._steps = [name for name in assertion.names if name in system.nodes]
        given = [name for name in assertion.names if name not in system.nodes]
        domains = {
            name: partitions.domain(name, missing=self._may_be_missing(name))
            for name in dict.fromkeys([*given, *self._plan.inputs])
        }
        self._space = Space(domains, budget)

    def violation(self) -> Iterator[Finding]:
        prover = Prover(self._space)
        goals = [(self._plan, name) for name in self._steps]
        case = prover.find(goals, partial(self._violated, prover), self._shows)
        if case is not None:
            if not (subjects := self._subjects()) or subjects[0] not in self._system.nodes:
                raise Undecided(f"no rule concludes {listed(map(quote, subjects), last='or')}")
            case = plausible(self._space, case, self._shows)
            values, assertion = self._decided(case), self._assertion
            visible = [name for name in subjects if name in values and name not in case]
            facts = listed(f"{quote(name)} is {_shown(values[name])}" for name in visible)
            message = f"{assertion.text} does not hold" + (f": {facts}." if facts else ".")
            goal, witness = (visible or subjects)[0], to_witness(case, self._partitions)
            yield Finding("violated", goal, message, (assertion.id,), witness, goal)

    def _subjects(self) -> list[str]:
        """Return the attributes of the claim, steps first."""
        system, names = self._system, _names(self._assertion.claim)
        read = [i for n in names for i in (system.nodes[n].inputs if n in system.hidden else [n])]
        return sorted(dict.fromkeys(read), key=lambda name: name not in system.nodes)

    def _may_be_missing(self, name: str) -> bool:
        system = self._system
        if name not in system.attributes:
            return False
        goals = [each for each in self._steps if each not in system.hidden]
        readers = [each for each in goals if name in system.inputs(each)]
        by_gaps = bool(readers) and all(system.may_be_missing(name, each) for each in readers)
        in_formula = any(
            name in node.inputs for node in self._plan.nodes if node.name in system.hidden
        )
        return system.attributes[name].optional or (by_gaps and not in_formula)

    def _violated(self, prover: Prover, *answers: SymbolicAnswer) -> Prop:
        branch, terms = prover.branch(self._plan), prover.terms
        of_step = dict(zip(self._steps, answers, strict=True))

        def sure(condition: Condition) -> _Sure:
            name, holds = condition.attribute, branch.meets(condition)
            if name in of_step:
                present = of_step[name].has_status("decided")
                missing = of_step[name].has_status("no_match")
            else:
                missing = self._space.inputs[name].missing
                present = -missing
            settled = present if condition.values else terms.any([present, missing])
            return terms.all([settled, holds]), terms.all([settled, -holds])

        return _violated(terms, self._assertion, sure)

    def _shows(self, case: Values) -> bool:
        values = self._decided(case)

        def sure(condition: Condition) -> _Sure:
            name = condition.attribute
            if name not in values or (values[name] is None and condition.values):
                return FALSE, FALSE
            holds = _meets(self._partitions[name], condition, values[name])
            return (TRUE, FALSE) if holds else (FALSE, TRUE)

        return _violated(self._space.terms, self._assertion, sure) == TRUE

    def _decided(self, case: Values) -> Values:
        """Return a case with the value of each step that is decided or has no match."""
        values = dict(case)
        for name, result in follow(self._plan.nodes, case).items() if self._plan.nodes else ():
            if result.verdict.status in ("decided", "no_match"):
                values[name] = next(iter(self._system.nodes[name].outputs(result.verdict)), None)
        return values


class _Monotonic:
    """Two decided cases violate it if they differ only in `along`, and the answer moves wrongly."""

    def __init__(self, partitions: Partitions, assertion: Monotonic, budget: Budget) -> None:
        self._partitions, self._system, self._assertion = partitions, partitions.system, assertion
        goal, along = assertion.names
        self._plan = Plan.given(partitions, goal, [along])
        domains = {
            name: partitions.domain(name, missing=self._may_be_missing(name))
            for name in dict.fromkeys([along, *self._plan.inputs])
        }
        self._space = Space({**domains, second(along): domains[along]}, budget)

    def violation(self) -> Iterator[Finding]:
        assertion, (goal, along) = self._assertion, self._assertion.names
        if along not in self._plan.inputs:
            return
        varied = Plan(self._partitions, self._plan.nodes, along)
        prover = Prover(self._space)
        case = prover.find([(self._plan, goal), (varied, goal)], self._violated, self._shows)
        if case is not None:
            cases = self._cases(plausible(self._space, case, self._shows, (along, second(along))))
            before, after = (_shown(self._answer(each)) for each in cases)
            low, high = (_shown(each[along]) for each in cases)
            message = (
                f"{assertion.text} does not hold: {quote(goal)} goes from {before} to {after} "
                f"when {quote(along)} goes from {low} to {high}."
            )
            witness, other = (to_witness(each, self._partitions) for each in cases)
            yield Finding("violated", goal, message, (assertion.id,), witness, goal, other)

    def _may_be_missing(self, name: str) -> bool:
        varies = name == self._assertion.along or name not in self._system.attributes
        return not varies and self._system.may_be_missing(name, self._assertion.attribute)

    def _violated(self, one: SymbolicAnswer, other: SymbolicAnswer) -> Prop:
        terms, (goal, along) = self._space.terms, self._assertion.names
        decided = [each.has_status("decided") for each in (one, other)]
        values = [other.members, one.members]
        if not self._assertion.increasing:
            values.reverse()
        lower, higher = self._space.inputs[along], self._space.inputs[second(along)]
        attribute = self._partitions.attribute(along)
        if lower.exact or not self._partitions[along].ordered:
            rises = self._below(attribute, lower.value(attribute), higher.value(attribute))
        else:
            steps = range(lower.choice.size)
            apart = ([-lower.choice.at_least(i), higher.choice.at_least(i)] for i in steps)
            rises = terms.any(map(terms.all, apart))
        return terms.all([*decided, rises, self._below(self._partitions.attribute(goal), *values)])

    def _below(self, attribute: Attribute, one: Symbolic, other: Symbolic) -> Prop:
        symbols, terms = self._space.symbols, self._space.terms
        if not (order := _order(attribute)):
            return symbols.is_below(one, other)
        forms = [known(to_python(attribute.kind, value)) for value in order]
        lower = terms.any_before(one.where(form) for form in forms)
        return terms.any(terms.all([other.where(f), p]) for f, p in zip(forms, lower, strict=False))

    def _shows(self, case: Values) -> bool:
        (goal, along), cases = self._assertion.names, self._cases(case)
        low, high = (self._rank(along, each[along]) for each in cases)
        before, after = (self._rank(goal, self._answer(each)) for each in cases)
        if None in (low, high, before, after):
            return False
        return bool(
            low < high and (after < before if self._assertion.increasing else after > before)
        )

    def _cases(self, case: Values) -> tuple[Values, Values]:
        along, first = self._assertion.along, dict(case)
        higher = first.pop(second(along))
        return first, {**first, along: higher}

    def _answer(self, case: Values) -> Value | None:
        goal = self._plan.nodes[-1]
        verdict = follow(self._plan.nodes, case)[goal.name].verdict
        return goal.outputs(verdict)[0] if verdict.status == "decided" else None

    def _rank(self, name: str, value: Value | None) -> Any:
        if order := _order(self._partitions.attribute(name)):
            return order.index(value) if value in order else None
        return value


def _order(attribute: Attribute) -> tuple[Value, ...]:
    """Return the symbols or truth values of an attribute from the lowest up."""
    return ("false", "true") if attribute.kind == "boolean" else attribute.order


def _violated(terms: Terms, assertion: Invariant, sure: Callable[[Condition], _Sure]) -> Prop:
    """Return whether the premise is surely true and the claim surely false, in Kleene's logic."""

    def kleene(node: tree.Expression) -> _Sure:
        if isinstance(node, Test):
            return sure(node.condition)
        if isinstance(node, tree.Constant):
            return (TRUE, FALSE) if node.value else (FALSE, TRUE)
        true, false = zip(*map(kleene, node.children()), strict=True)
        if isinstance(node, tree.Not):
            return false[0], true[0]
        if isinstance(node, tree.And):
            return terms.all(true), terms.any(false)
        return terms.any(true), terms.all(false)

    return terms.all([kleene(assertion.premise)[0], kleene(assertion.claim)[1]])


def _names(node: tree.Expression) -> list[str]:
    return [each.condition.attribute for each in node.walk() if isinstance(each, Test)]


def _meets(partition: DomainPartition, condition: Condition, value: Value | None) -> bool:
    return bool(meeting(partition, condition, [value], partition.cells([value]))[0])


def _shown(value: Value | None) -> str:
    return "missing" if value is None else literal(value)
