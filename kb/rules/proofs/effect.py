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

MAX_ROWS_LISTED = 1_000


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
    numbers: dict[Verdict, int] = {NO_MATCH: 0}
    groups: list[ChangedGroup] = []
    rows: list[ChangedRow] = []
    changed = np.zeros(0, np.bool_)
    for goal in goals:
        sides = [np.concatenate([*_answers(v, goal, cases, reading, numbers)]) for v in versions]
        before, after = np.broadcast_arrays(*sides) if all(map(len, sides)) else (sides[0][:0],) * 2
        verdicts, differing = list(numbers), np.flatnonzero(before != after)
        changed = changed | (before != after) if len(changed) else before != after
        pairs = np.column_stack([before, after])[differing]
        for (was, now), count in zip(*np.unique(pairs, axis=0, return_counts=True), strict=True):
            groups.append(ChangedGroup(goal, verdicts[was], verdicts[now], int(count)))
        for row in differing[:MAX_ROWS_LISTED].tolist():
            rows.append(ChangedRow(goal, verdicts[before[row]], verdicts[after[row]], row + 1))
    groups.sort(key=lambda each: -each.count)
    rows.sort(key=lambda each: each.row)
    return Effect(len(changed), int(changed.sum()), groups, rows[:MAX_ROWS_LISTED])


def _answers(
    version: RuleSystem,
    goal: str,
    cases: object,
    reading: Mapping[str, Any],
    numbers: dict[Verdict, int],
) -> Iterator[Ints]:
    """Yield the `numbers` of the cases' verdicts. Without the goal, one stands for all cases."""
    if goal not in version.nodes:
        yield np.array([numbers[NO_MATCH]])
        return
    for part in version.answer_cases(cases, goal, **reading):
        verdicts = (each.verdict._replace(risk=None) for each in part.answers.outcomes)
        kinds = [numbers.setdefault(verdict, len(numbers)) for verdict in verdicts]
        yield np.array(kinds, np.int64)[part.answers.kinds]
