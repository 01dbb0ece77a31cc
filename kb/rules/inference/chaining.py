"""Answering a goal through the steps that it depends on.

A step that is decided passes its value on; one with no match is missing; one that needs input
stays open. A step that is ambiguous, or in conflict, is followed as one branch for each value.
"""

from collections.abc import Sequence

from kb.rules.inference.branches import Branches
from kb.rules.inference.node import DecisionResult, Node, Unresolved, Values


def follow(plan: Sequence[Node], case: Values) -> dict[str, DecisionResult]:
    """Return the result of each node of `plan`, which ends in the goal, unless it is given."""
    goal = plan[-1]
    values, results = dict(case), {}
    opened: dict[str, Unresolved] = {}
    for node in plan:
        name = node.name
        if name in case:
            continue
        results[name] = result = node.evaluate(values, opened)
        status = result.verdict.status
        if node is goal:
            break
        if status == "decided":
            values[name] = node.outputs(result.verdict)[0]
        elif status == "no_match":
            values[name] = None
        elif status in ("needs_input", "invalid"):
            opened[name] = node.opening(result)
        else:
            return Branches(plan, case).follow()
    return results
