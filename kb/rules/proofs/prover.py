"""Finding a case with certain answers, or proving that there is none.

An answer is a union over branches, so it is a set of facts of the form "in some branch": this
value is concluded, there is a conflict, the answer is not settled. Two branches left to the solver
can show any one fact that holds. That a fact does *not* hold needs all branches; there the solver
sees only those found so far, the engine judges its proposal, and a branch that refutes it is added
(counterexample-guided expansion: Janota and Marques-Silva, Abstraction-based algorithm for 2QBF,
2011). Branches are finite in number, so this ends.
"""

from collections.abc import Callable, Sequence

from kb.rules.inference.node import Values
from kb.rules.proofs.answers import SymbolicAnswer
from kb.rules.proofs.branch import Branch, Chooser, Plan
from kb.rules.proofs.space import Solution, Space
from kb.rules.proofs.terms import Prop

# A step of a plan whose answer a question is about. If the plan lacks it, that is `no_match`.
Goal = tuple[Plan, str]

# With operations that are not followed, a new branch need not refute anything.
_MAX_BRANCHES = 200


class Prover:
    """Questions about plans over one space."""

    def __init__(self, space: Space) -> None:
        self.space, self.terms = space, space.terms
        self.free = [Chooser(space), Chooser(space)]
        self.fixed = [Chooser(space, {})]
        self._branches: dict[tuple[Chooser, Plan], Branch] = {}

    def branch(self, plan: Plan, chooser: Chooser | None = None) -> Branch:
        """Return a plan in one branch; by default the one that takes each first value."""
        if chooser is None or (chooser is not self.fixed[0] and not self.branch(plan).forks):
            chooser = self.fixed[0]
        if (chooser, plan) not in self._branches:
            self._branches[chooser, plan] = Branch(self.space, plan, chooser)
        return self._branches[chooser, plan]

    def answer(self, goal: Goal, choosers: Sequence[Chooser] = ()) -> SymbolicAnswer:
        """Return an answer as far as the branches so far show it."""
        plan, name = goal
        branches = (self.branch(plan, each) for each in choosers or [*self.fixed, *self.free])
        ends = [branch.steps[name] for branch in dict.fromkeys(branches) if name in branch.steps]
        return SymbolicAnswer(self.space.symbols, ends)

    def find(
        self,
        goals: Sequence[Goal],
        wanted: Callable[..., Prop],
        confirmed: Callable[[Values], bool],
    ) -> Values | None:
        """Return a case that the engine has `confirmed`, or None if no case makes `wanted` true.

        `wanted` takes an answer for each of the goals, and is asked again as branches are added.

        Raises:
            LimitError: The budget expired, or the question is `Undecided`.
        """
        accepted: list[Values] = []

        def settles(solution: Solution) -> bool:
            if confirmed(solution.case):
                accepted.append(solution.case)
            return bool(accepted) or self._add_branches(goals, solution.case)

        while self.space.find([wanted(*map(self.answer, goals))], settles):
            if accepted:
                return accepted[0]
        return None

    def _add_branches(self, goals: Sequence[Goal], case: Values) -> bool:
        """Fix two more branches, if they show a fact of this case that those before did not."""
        if len(self.fixed) > _MAX_BRANCHES or not any(self.branch(p).forks for p, _ in goals):
            return False
        news = (self.answer(each).differs_from(self.answer(each, self.fixed)) for each in goals)
        model = self.space.possible(self.terms.any(news), self.space.exactly(case))
        if model is not None:
            self.fixed += [Chooser(self.space, each.chosen(model)) for each in self.free]
        return model is not None
