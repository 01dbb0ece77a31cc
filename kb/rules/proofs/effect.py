"""What a new version does to real cases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kb.rules.inference.policies import NO_MATCH, Verdict
from kb.rules.inference.system import RuleSystem
from kb.rules.proofs.differences import Versions, shift_json
from kb.runtime.bits import Ints

MAX_ROWS_LISTED = 1_000

# A goal, and its answers before and after.
Move = tuple[str, Verdict, Verdict]


@dataclass(frozen=True)
class Effect:
    """Of `count` cases, `changed` get another answer for some goal.

    `groups` counts each kind of change, the most frequent first. `rows` are the first changes,
    each with the number of its case, from 1.
    """

    count: int
    changed: int
    groups: Sequence[tuple[Move, int]]
    rows: Sequence[tuple[int, Move]]

    def to_json(self) -> dict[str, object]:
        return {
            "count": self.count,
            "changed": self.changed,
            "groups": [{**shift_json(*move), "count": count} for move, count in self.groups],
            "rows": [{"row": row, **shift_json(*move)} for row, move in self.rows],
        }


def effect(
    versions: Versions, goals: Sequence[str], cases: object, reading: Mapping[str, Any]
) -> Effect:
    """Answer a file, frame or list of cases with both versions."""
    numbers: dict[Verdict, int] = {NO_MATCH: 0}
    groups: Counter[Move] = Counter()
    rows: list[tuple[int, Move]] = []
    changed = np.zeros(0, np.bool_)
    for goal in goals:
        sides = [np.concatenate([*_answers(v, goal, cases, reading, numbers)]) for v in versions]
        before, after = np.broadcast_arrays(*sides) if all(map(len, sides)) else (sides[0][:0],) * 2
        verdicts, differing = list(numbers), np.flatnonzero(before != after)
        changed = changed | (before != after) if len(changed) else before != after
        pairs = np.column_stack([before, after])[differing]
        for (was, now), count in zip(*np.unique(pairs, axis=0, return_counts=True), strict=True):
            groups[goal, verdicts[was], verdicts[now]] = int(count)
        for row in differing[:MAX_ROWS_LISTED].tolist():
            rows.append((row + 1, (goal, verdicts[before[row]], verdicts[after[row]])))
    rows.sort(key=lambda each: each[0])
    return Effect(len(changed), int(changed.sum()), groups.most_common(), rows[:MAX_ROWS_LISTED])


def _answers(
    version: RuleSystem,
    goal: str,
    cases: object,
    reading: Mapping[str, Any],
    numbers: dict[Verdict, int],
) -> Iterator[Ints]:
    """Yield the `numbers` of the cases' verdicts. Without the goal, one stands for all cases."""
    if goal not in version.decisions:
        yield np.array([numbers[NO_MATCH]])
        return
    for part in version.answer_cases(cases, goal, **reading):
        verdicts = (each.verdict._replace(risk=None) for each in part.answers.outcomes)
        kinds = [numbers.setdefault(verdict, len(numbers)) for verdict in verdicts]
        yield np.array(kinds, np.int64)[part.answers.kinds]
