"""The steps and cases that one check covers."""

from collections.abc import Collection
from functools import cached_property

from kb.rules.inference.chaining import follow
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import DecisionResult, Values
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import NULL
from kb.rules.proofs.branch import Plan
from kb.rules.proofs.domains import Partitions
from kb.rules.proofs.findings import Witness
from kb.rules.proofs.prover import Prover
from kb.rules.proofs.space import Space
from kb.rules.proofs.terms import Prop
from kb.rules.proofs.witnesses import Shows, plausible, to_witness
from kb.runtime.budget import Budget


class Scope:
    """The `plan` of one goal or of all, with a `prover` over the complete cases of its inputs."""

    def __init__(self, system: RuleSystem, goal: str | None, budget: Budget) -> None:
        self.system, self.budget, self.partitions = system, budget, Partitions(system)
        self.goals = system.goals if goal is None else (system.plan(goal)[-1].name,)
        self.plan = Plan(self.partitions, system.plan_for(self.goals))
        self.decisions = [node for node in self.plan.nodes if isinstance(node, Decision)]
        steps = {node.name for node in self.plan.nodes}
        self.assertions = [
            each
            for each in system.assertions
            if goal is None or any(node.name in steps for node in system.plan_for(each.names))
        ]
        blank = {
            name
            for each in self.goals
            for name in system.inputs(each)
            if system.may_be_missing(name, each)
        }
        domains = {
            name: self.partitions.domain(name, missing=name in blank) for name in self.plan.inputs
        }
        self.space = Space(domains, budget)
        self.prover, self.terms = Prover(self.space), self.space.terms

    @cached_property
    def learned(self) -> frozenset[str]:
        """The attributes that are columns of a table."""
        tables = (rules for rules in self.system.sources.values() if rules.origin)
        return frozenset(attribute.name for rules in tables for attribute in rules.attributes)

    def complete_for(self, goal: str) -> Prop:
        """Return whether a case has no blank that is unknown, rather than missing, to a goal."""
        inputs = self.space.inputs
        optional = [name for name, each in inputs.items() if None in each.values[-1:]]
        unknown = (name for name in optional if not self.system.may_be_missing(name, goal))
        return -self.terms.any(inputs[name].missing for name in unknown)

    def concluding_null(self, decision: Decision) -> int:
        """Return the rules that conclude null outright, as those from DMN may."""
        formulas = self.system.formulas
        return decision.concluding(
            [
                each.computed and formulas[each.values[0]].formula.expression == NULL
                for each in decision.rules.conclusions
            ]
        )

    def result(self, goal: str, case: Values) -> DecisionResult:
        return follow(self.system.plan(goal), case)[goal]

    def status(self, goal: str, case: Values) -> str:
        return self.result(goal, case).verdict.status

    def witness(
        self, goal: str, case: Values, shows: Shows, tested: Collection[str] = ()
    ) -> Witness:
        """Return a plausible case for a goal, given one that `shows` something.

        `tested` are attributes that all matter. If they are enough, no other input is tried.
        """
        only = {name: value for name, value in case.items() if name in tested}
        if tested and len(only) == len(tested) and shows(only):
            return to_witness(plausible(self.space, only, shows, keep=tested), self.partitions)
        inputs = Plan(self.partitions, self.system.plan(goal)).inputs
        case = plausible(self.space, {name: case[name] for name in inputs}, shows)
        return to_witness(case, self.partitions)
