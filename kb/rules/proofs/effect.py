"""What a new version does to real cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kb.rules.inference.system import RuleSystem
from kb.rules.policies.verdict import NO_MATCH, Verdict
from kb.rules.proofs.shifts import ChangedGroup, ChangedRow
from kb.runtime.bits import Ints
from kb.runtime.results import Result

_MAX_ROWS_LISTED = 1_000


@dataclass(frozen=True)
class Effect(Result):
    """Of `count` cases, `changed` get another answer for some goal.

    `groups` counts each kind of change, the most frequent first. `rows` lists the first 1,000.
    """

    count: int
    changed: int
    groups: Sequence[ChangedGroup]
    rows: Sequence[ChangedRow]


def effect(
    versions: Sequence[RuleSystem], goals: Sequence[str], cases: object, reading: Mapping[str, Any]
) -> Effect:
    """Answer a file, frame or list of cases with both versions."""
    if isinstance(cases, Iterator):
        cases = list(cases)  # each version reads them anew for each goal
    numbers: dict[Verdict, int] = {NO_MATCH: 0}
    groups: list[ChangedGroup] = []
    rows: list[ChangedRow] = []
    n_cases, changed = 0, np.zeros(0, np.int64)
    for goal in goals:
        sides = [_answers(each, goal, cases, reading, numbers) for each in versions]
        before, after = np.broadcast_arrays(*sides)
        verdicts, differing = list(numbers), np.flatnonzero(before != after)
        n_cases, changed = len(before), np.union1d(changed, differing)
        pairs = np.column_stack([before, after])[differing]
        for (was, now), count in zip(*np.unique(pairs, axis=0, return_counts=True), strict=True):
            groups.append(ChangedGroup(goal, verdicts[was], verdicts[now], int(count)))
        for row in differing[:_MAX_ROWS_LISTED].tolist():
            rows.append(ChangedRow(goal, verdicts[before[row]], verdicts[after[row]], row + 1))
    groups.sort(key=lambda each: -each.count)
    rows.sort(key=lambda each: each.row)
    return Effect(n_cases, len(changed), groups, rows[:_MAX_ROWS_LISTED])


def _answers(
    version: RuleSystem,
    goal: str,
    cases: object,
    reading: Mapping[str, Any],
    numbers: dict[Verdict, int],
) -> Ints:
    """Return the `numbers` of the cases' verdicts. Without the goal, one stands for all cases."""
    if goal not in version.nodes:
        return np.array(numbers[NO_MATCH])
    found = [np.zeros(0, np.int64)]
    for part in version.answer_cases(cases, goal, **reading):
        verdicts = (each.verdict._replace(risk=None) for each in part.answers.outcomes)
        kinds = [numbers.setdefault(verdict, len(numbers)) for verdict in verdicts]
        found.append(np.array(kinds, np.int64)[part.answers.kinds])
    return np.concatenate(found)
