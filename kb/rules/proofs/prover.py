"""Finding a case with a certain answer, or proving that there is none.

An answer is a union over branches, so it is a set of facts of the form "in some branch": this
value is concluded, there is a conflict, the answer is not settled. Two branches left to the solver
can show any one fact that holds. That a fact does *not* hold needs all branches; there the solver
sees only those found so far, the engine judges its proposal, and a branch that refutes it is added
(counterexample-guided expansion: Janota and Marques-Silva, Abstraction-based algorithm for 2QBF,
2011). Branches are finite in number, so this ends.
"""

from collections.abc import Callable, Mapping, Sequence

from kb.rules.inference.decision import Values
from kb.rules.inference.policies import Verdict
from kb.rules.proofs.branch import Branch, Chooser, Plan
from kb.rules.proofs.circuit import FALSE, TRUE, Wire
from kb.rules.proofs.space import UNCONFIRMED, Space, Undecided
from kb.rules.proofs.step import Step

# A value that is concluded, or one of these.
Fact = str | tuple[str]
CONFLICT, UNSETTLED = ("conflict",), ("unsettled",)
Facts = Mapping[Fact, Wire]


class Prover:
    """Questions about plans over one space. An empty plan never has an answer."""

    def __init__(self, space: Space) -> None:
        self.space, self.circuit = space, space.circuit
        self.free = [Chooser(space), Chooser(space)]
        self.fixed = [Chooser(space, {})]
        self._branches: dict[tuple[Chooser, Plan], Branch] = {}

    def branch(self, plan: Plan, chooser: Chooser) -> Branch:
        if len(plan) == 1:
            chooser = self.fixed[0]
        if (chooser, plan) not in self._branches:
            self._branches[chooser, plan] = Branch(self.space, plan, chooser)
        return self._branches[chooser, plan]

    def ends(self, plan: Plan, choosers: Sequence[Chooser] = ()) -> list[Step]:
        """Return the last step of a plan in each branch."""
        choosers = choosers or [*self.free, *self.fixed]
        return [self.branch(plan, each).steps[plan[-1].name] for each in choosers] if plan else []

    def facts(self, ends: Sequence[Step]) -> Facts:
        """Return the answer that these branches make together."""
        circuit, facts = self.circuit, dict[Fact, Wire]()
        unsettled = [wire for step in ends for wire in (step.conflict, step.outcome.ambiguous)]
        for value in ends[0].outcome.values if ends else ():
            wires = [step.outcome.values[value] for step in ends]
            facts[value] = circuit.any(wires)
            unsettled.append(circuit.all([facts[value], -circuit.all(wires)]))
        facts[CONFLICT] = circuit.any(step.conflict for step in ends)
        facts[UNSETTLED] = circuit.any(unsettled)
        return facts

    def differ(self, one: Facts, other: Facts) -> Wire:
        pairs = ((one.get(fact, FALSE), other.get(fact, FALSE)) for fact in {**one, **other})
        return self.circuit.any([self.circuit.differ(*pair) for pair in pairs])

    def changed(self, one: Plan, other: Plan) -> Wire:
        """Return whether two plans answer differently."""
        return self.differ(self.facts(self.ends(one)), self.facts(self.ends(other)))

    def find(
        self, plans: Sequence[Plan], wanted: Callable[[], Wire], confirmed: Callable[[Values], bool]
    ) -> Values | None:
        """Return a case that the engine has `confirmed`, or None if no case makes `wanted` true.

        `wanted` builds its wire from the `ends` of `plans`, and is asked again as they grow.
        """
        while (levels := self.space.solve(wanted())) is not None:
            case = self.space.case(levels)
            if confirmed(case):
                return case
            self._add_branches(plans, case)
        return None

    def _add_branches(self, plans: Sequence[Plan], case: Values) -> None:
        """Fix two more branches, which show a fact of this case that those before did not."""
        news = [
            self.differ(self.facts(self.ends(plan)), self.facts(self.ends(plan, self.fixed)))
            for plan in plans
        ]
        levels = self.circuit.solve(self.space.exactly(case), self.circuit.any(news))
        if levels is None:
            raise Undecided(UNCONFIRMED)
        self.fixed += [Chooser(self.space, each.chosen(levels)) for each in self.free]


def facts_of(verdict: Verdict) -> Facts:
    """Return one answer as constant wires."""
    facts: list[Fact] = [*verdict.decisions]
    facts += {"conflict": [CONFLICT, UNSETTLED], "ambiguous": [UNSETTLED]}.get(verdict.status, [])
    return dict.fromkeys(facts, TRUE)
