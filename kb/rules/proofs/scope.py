"""The decisions and cases that one check covers."""

from collections.abc import Callable

from kb.rules.inference.chaining import follow
from kb.rules.inference.decision import Values
from kb.rules.inference.system import RuleSystem
from kb.rules.proofs.branch import Plan
from kb.rules.proofs.prover import Prover
from kb.rules.proofs.space import Domain, Space, conditions_by_attribute, domain
from kb.runtime.budget import Budget


class Scope:
    """The `plan` of one goal or of all, with a `prover` over the complete cases of its inputs.

    An input may be missing only if some rule of the system tests it so.
    """

    def __init__(self, system: RuleSystem, goal: str | None, budget: Budget) -> None:
        self.system = system
        self.goals = system.goals if goal is None else (goal,)
        self.plan: Plan = tuple(system.decisions.values()) if goal is None else system.plan(goal)
        self.conditions = conditions_by_attribute(system.decisions.values())
        tested = {name for decision in self.plan for name in decision.inputs}
        inputs = [n for n in system.attributes if n in tested and n not in system.decisions]
        self.space = Space({name: self._domain(name) for name in inputs}, budget)
        self.prover = Prover(self.space)

    def named(self, name: str) -> Domain:
        """Return an input's domain without the unnamed symbol, unless a rule accepts that."""
        attribute, values = self.system.attributes[name], self.space.domains[name]
        negated = any(each.op in ("!=", "not in") for each in self.conditions[name])
        if attribute.kind != "symbol" or negated or not attribute.values:
            return values
        return [value for value in values if value is None or value in attribute.known]

    def status(self, goal: str, case: Values) -> str:
        return follow(self.system.plan(goal), case)[goal].verdict.status

    def _domain(self, name: str) -> Domain:
        attribute, conditions = self.system.attributes[name], self.conditions[name]
        # Only `is missing` and `is not missing` name no value.
        missing = [None] * any(not each.values for each in conditions)
        values = domain([(attribute, conditions)])
        return [*(value for value in values if attribute.read(value) == value), *missing]


def plainest(space: Space, case: Values, holds: Callable[[Values], bool]) -> Values:
    """Replace a witness's missing and unnamed values by named ones, where it still `holds`."""
    # Those two come last in a domain, and a number is never unnamed.
    odd = [
        n
        for n, values in space.domains.items()
        if case[n] in values[-2:] and not isinstance(case[n], float)
    ]
    if holds(plain := case | {name: space.domains[name][0] for name in odd}):
        return plain
    for name in odd:
        if not space.circuit.budget.expired:
            values = space.domains[name]
            others = ({**case, name: v} for v in values[: min(values.index(case[name]), 4)])
            case = next(filter(holds, others), case)
    return case
