"""The minimal rules that fit one object, found without inducing the rest."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from kb.errors import CaseError, OptionError
from kb.reduction.granules import Granules
from kb.rules.induction._clauses import UNUSED
from kb.rules.induction.literals import code_at, targets
from kb.rules.induction.methods import learned
from kb.rules.induction.minimal import MinimalRules
from kb.rules.inference.node import Values
from kb.rules.inference.system import Case, RuleSystem, RunnableRules
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import RuleSet
from kb.rules.policies.risk import LeastRisk
from kb.runtime.bits import members
from kb.runtime.budget import Budget, check_limit
from kb.tables.table import MISSING, Column, Table

DEFAULT_LIMIT = 10_000
DEFAULT_SECONDS = 3.0
_HELD_AS_TEXT = ("symbol", "boolean", "date", "time")


def query(
    system: RuleSystem, case: Case, goal: str | None, *, limit: int | None, budget: Budget
) -> RunnableRules:
    """Return the minimal rules of a stored table that fit a case, with the steps that it decides.

    A rule that the system holds has its id there; the others get q1, q2, …
    """
    name = system.learned_goal(goal)
    table, answer = system.table(name), system.classify(case, name)
    if isinstance(system.decisions[name].policy, LeastRisk):
        raise OptionError(f"{name} goes by similar objects, not by minimal rules; use explain")
    values = {each: value for each, value in answer.known.items() if each != name}
    rules = rules_for(table, values, limit=limit, budget=budget)
    fired = system.decisions[name].rules.take([*members(answer.results[name].fired)])
    held = dict(zip(fired.meanings(), fired.ids, strict=True))
    numbers = count(1)
    names = [held.get(each) or f"q{next(numbers)}" for each in rules.meanings()]
    return RunnableRules.from_plain(replace(rules, names=names))


def rules_for(table: Table, case: Values, *, limit: int | None, budget: Budget) -> RuleSet:
    """Return the table's minimal rules that a case meets, shortest and best supported first.

    Where there are more than `limit`, or time runs out, the shortest are kept.
    """
    check_limit(limit)
    granules = Granules(table, budget)
    table = granules.table
    levels = np.array([_level(table, column, case) for column in table.conditions], np.int32)

    def search(max_length: int | None, limit: int) -> RuleSet:
        found = MinimalRules(granules, targets(granules), max_length=max_length, case=levels)
        return found.gather(limit)

    # Each length costs a multiple of the one before, so repeating the shorter ones costs little.
    most, n_known = limit or DEFAULT_LIMIT, int((levels != UNUSED).sum())
    rules = search(0, most)
    for length in [*range(1, min(n_known, 7)), None]:
        longer = search(length, most)
        rules = longer if longer.complete else _topped_up(rules, longer, most)
        if not rules.complete:
            break
    rules = learned(rules, table, {"method": "minimal"}, Policy())
    return rules.take(np.lexsort([-rules.counts.by_value.sums(), rules.premises.lengths]))


def _topped_up(shorter: RuleSet, longer: RuleSet, most: int) -> RuleSet:
    """Add rules of an unfinished search to all the rules of the length before."""
    known = set(shorter.meanings())
    new = [index for index, meaning in enumerate(longer.meanings()) if meaning not in known]
    return RuleSet.join([shorter, longer.take(new[: most - len(shorter)])])


def _level(table: Table, column: Column, case: Values) -> int:
    """Return a case's level in a column; UNUSED if it is unknown, or no object can share it."""
    if column.name not in case:
        return UNUSED
    value: Any = case[column.name]
    if value is None:
        return UNUSED if table.missing == "any" else MISSING
    try:
        # The base may know the attribute as another kind than this table did.
        same_kind = isinstance(value, str) == (column.attribute.kind in _HELD_AS_TEXT)
        value = value if same_kind else column.attribute.read(value)
    except CaseError:
        return UNUSED
    if column.cuts is not None:
        level = bisect_right(column.cuts, value) + 1
        return level if code_at(column, level) in (None, value) else UNUSED
    index = bisect_left(column.values, value)
    return index + 1 if value in column.values[index : index + 1] else UNUSED
