"""Checking a rule system for flaws, over all complete cases."""

from collections.abc import Iterator
from itertools import islice

from kb.errors import LimitError
from kb.rules.inference.system import RuleSystem
from kb.rules.proofs.conflicts import Conflicts
from kb.rules.proofs.flaws import KINDS, Findings, Flaw, Kind
from kb.rules.proofs.gaps import gaps
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.usage import Usage
from kb.rules.proofs.written import contradicted, undeclared
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit
from kb.runtime.jit import clock

__all__ = ["Findings", "Flaw", "check"]

DEFAULT_LIMIT = 20


def check(
    system: RuleSystem,
    *,
    goal: str | None = None,
    seconds: float | None = DEFAULT_SECONDS,
    limit: int | None = DEFAULT_LIMIT,
) -> Findings:
    """Find the flaws of all goals, or of one and the decisions that it depends on.

    Gaps and conflicts are those that a goal's answer shows. At most `limit` of each kind are
    listed. What is listed is proved; that nothing else is wrong, only if the result is `complete`.
    """
    check_limit(limit)
    budget = Budget(seconds)
    deadline, scope = budget.deadline, Scope(system, goal, budget)
    conflicts, usage = Conflicts(scope), Usage(scope)
    searches: dict[Kind, list[Iterator[Flaw]]] = {
        "undeclared": [undeclared(scope)],
        "contradicted": [contradicted(scope, budget)],
        "gap": [gaps(scope, each) for each in scope.goals],
        "conflict": [conflicts.of(each) for each in scope.goals],
        "unreachable": [usage.unreachable()],
        "redundant": [usage.redundant()],
    }
    found: dict[Kind, list[Flaw]] = {kind: [] for kind in KINDS}
    cut_short: dict[Kind, str] = {}
    for done, (kind, some) in enumerate(searches.items(), 1):
        budget.report("Checking", done, len(searches))
        # One hard question must not take all the time of those after it.
        budget.deadline = deadline if done == len(searches) else (clock() + 3 * deadline) / 4
        for search in some:
            try:
                for flaw in islice(search, None if limit is None else limit + 1 - len(found[kind])):
                    found[kind].append(flaw)
            except LimitError as error:
                cut_short[kind] = str(error)
        if limit is not None and len(found[kind]) > limit:
            cut_short[kind] = f"there are more than {limit:,}; see more with --limit"
    return Findings(
        tuple(flaw for kind in KINDS for flaw in found[kind][:limit]),
        {kind: cut_short[kind] for kind in KINDS if kind in cut_short},
        system.version,
    )
