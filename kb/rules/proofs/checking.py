"""Checking a rule system for flaws, over all complete cases."""

from collections.abc import Iterator
from itertools import islice

from kb.errors import LimitError
from kb.rules.inference.system import RuleSystem
from kb.rules.proofs.assertions import violation
from kb.rules.proofs.conflicts import Conflicts
from kb.rules.proofs.faults import faults
from kb.rules.proofs.findings import KINDS, Finding, Findings, Kind
from kb.rules.proofs.gaps import Gaps
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.usage import Usage
from kb.rules.proofs.written import contradicted, stale, undeclared
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit
from kb.runtime.jit import clock
from kb.runtime.options import option_text

__all__ = ["Finding", "Findings", "check"]

DEFAULT_LIMIT = 20


def check(
    system: RuleSystem,
    *,
    goal: str | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    limit: int | None = DEFAULT_LIMIT,
) -> Findings:
    """Find what is wrong with rules, over all complete cases.

    Args:
        system: The rules.
        goal: Check only this decision or formula, and those that it depends on.
        seconds: The time for all proofs together; None is no limit.
        limit: The most findings of each kind; None is no limit.

    Returns:
        The findings, each of which is proved. That nothing else is wrong is proved only if they
        are `complete`.

    Raises:
        OptionError: The goal is unknown, or a limit is not positive.
    """
    check_limit(limit)
    budget = Budget(seconds)
    deadline, searches = budget.deadline, _searches(Scope(system, goal, budget))
    found: dict[Kind, list[Finding]] = {kind: [] for kind in KINDS}
    cut_short: dict[Kind, str] = {}
    for done, (kind, some) in enumerate(searches.items(), 1):
        budget.report("Checking", done, len(searches))
        # One hard question must not take all the time of those after it.
        budget.deadline = deadline if done == len(searches) else (clock() + 3 * deadline) / 4
        for search in some:
            room = None if limit is None else limit + 1 - len(found[kind])
            try:
                for finding in islice(search, room):
                    found[kind].append(finding)
            except LimitError as error:
                cut_short[kind] = str(error)
        if limit is not None and len(found[kind]) > limit:
            cut_short[kind] = f"there are more than {limit:,}; see more with {option_text('limit')}"
    return Findings(
        tuple(finding for kind in KINDS for finding in found[kind][:limit]),
        {kind: cut_short[kind] for kind in KINDS if kind in cut_short},
        system.version,
    )


def _searches(scope: Scope) -> dict[Kind, list[Iterator[Finding]]]:
    """Return the searches for each kind, those that are quick or matter most first."""
    system, conflicts, usage = scope.system, Conflicts(scope), Usage(scope)
    faulty: set[str] = set()
    return {
        "undeclared": [undeclared(scope)],
        "stale": [stale(scope)],
        "contradicted": [contradicted(scope)],
        "violated": [violation(system, each, scope.budget) for each in scope.assertions],
        "fault": [faults(scope, each, faulty) for each in scope.goals],
        "gap": Gaps(scope).searches(),
        "conflict": [conflicts.of(each) for each in scope.goals],
        "unreachable": [usage.unreachable()],
        "redundant": [usage.redundant()],
    }
