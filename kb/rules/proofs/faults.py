"""Cases that a fault in a formula makes invalid, such as a division by zero."""

from collections.abc import Iterator

from kb.rules.inference.chaining import follow
from kb.rules.inference.node import Values
from kb.rules.model.rule import quote
from kb.rules.proofs.findings import Finding
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.space import Solution
from kb.rules.proofs.terms import FALSE


def faults(scope: Scope, goal: str, told: set[str]) -> Iterator[Finding]:
    """Yield each formula whose fault the answer of a goal shows, and add it to those `told`."""
    if not scope.system.formulas:
        return
    branch = scope.prover.branch(scope.plan, scope.prover.free[0])

    def untold(solution: Solution) -> bool:
        return _source(scope, goal, solution.case) not in {None, *told}

    while (invalid := branch.steps[goal].invalid) != FALSE:
        known = scope.terms.any(branch.steps[name].invalid for name in told)
        if (found := scope.space.find([invalid, -known, scope.complete_for(goal)], untold)) is None:
            return
        told.add(formula := str(_source(scope, goal, found.case)))
        yield _finding(scope, goal, formula, found.case)


def _source(scope: Scope, goal: str, case: Values) -> str | None:
    """Return the formula in which the fault of an invalid answer arose."""
    results = follow(scope.system.plan(goal), case)
    error = results[goal].error
    return error and next(name for name, result in results.items() if result.error == error)


def _finding(scope: Scope, goal: str, formula: str, case: Values) -> Finding:
    system, error = scope.system, scope.result(goal, case).error
    witness = scope.witness(goal, case, lambda other: scope.result(goal, other).error == error)
    attribute, ids = formula, tuple[str, ...]()
    if formula in system.hidden:
        decision = next(each for each in scope.decisions if formula in each.inputs)
        attribute, ids = decision.name, decision.ids(decision.reading(formula))
    message = f"{quote(goal)} is invalid in some cases: {error}."
    return Finding("fault", attribute, message, ids, witness, goal)
