"""Whether new cases still resemble the table that rules were learned from.

The measure is the population stability index (PSI): the sum, over groups of values, of
(new share − old share) × ln(new share / old share).
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from kb.errors import OptionError, TableError
from kb.reduction.working import Block, Displayed, Grid
from kb.rules.induction.predicting import weighted_cases
from kb.rules.inference.batch import Answers
from kb.rules.inference.system import RuleSystem
from kb.runtime.bits import Floats
from kb.runtime.results import json_fields
from kb.runtime.text import counted, listed
from kb.tables.options import TableOptions
from kb.tables.table import Cells, Column
from kb.values.attribute import write_value

DRIFT_FROM = 0.2
_RANGES, _MAX_VALUES = 10, 20
# A normal variable passes this once in a thousand times.
_BY_CHANCE = 3.09
_MISSING, _OTHER, _NO_ANSWER = "(missing)", "(other)", "(none)"

Tally = Counter[str]


class Share(NamedTuple):
    """The share of a group of values in the table, and in the new cases."""

    group: str
    before: float
    after: float


@json_fields("attribute", "psi", "drifted", "groups")
class Shift(NamedTuple):
    """How an attribute has moved. It has `drifted` from a PSI of 0.2 that is not due to chance."""

    attribute: str
    psi: float
    drifted: bool
    groups: list[Share]

    @classmethod
    def of(cls, name: str, before: Tally, after: Tally, n_before: int, n_after: int) -> Self:
        """Compare the weights of groups, which rest on so many rows."""
        names = [each for each in {**before, **after} if before[each] or after[each]]
        groups = [Share(g, before[g] / before.total(), after[g] / after.total()) for g in names]
        # An empty group counts as half a row of the larger side.
        least = 0.5 / max(n_before, n_after)
        old, new = np.maximum([each[1:] for each in groups], least).T
        psi = float(((new - old) * np.log(new / old)).sum())
        pooled = (old * n_before + new * n_after) / (n_before + n_after)
        chi_squared = ((new - old) ** 2 / pooled).sum() / (1 / n_before + 1 / n_after)
        drifted = psi >= DRIFT_FROM and chi_squared > _critical(max(1, len(groups) - 1))
        return cls(name, psi, bool(drifted), groups)

    @property
    def largest(self) -> Share:
        """The group whose share has changed most; of two alike, the one that grew."""
        return max(
            self.groups, key=lambda g: (round(abs(g.after - g.before), 9), g.after > g.before)
        )


@json_fields(
    *("goal", "version", "objects", "cases", "drifted", "attributes", "answers", "absent"),
    schema="evaluation/drift",
)
@dataclass(frozen=True, repr=False)
class Drift(Displayed):
    """The shift from a table of `objects` to new `cases`: in each attribute, and in the answers.

    `attributes` come in order of falling PSI. `absent` are those that the cases have no column for.
    """

    goal: str
    version: int | None
    objects: int
    cases: int
    attributes: list[Shift]
    answers: Shift
    absent: list[str]

    @property
    def drifted(self) -> bool:
        """Whether an attribute or the answers have drifted."""
        return any(each.drifted for each in (*self.attributes, self.answers))

    def summary(self) -> Iterator[str]:
        """Yield the verdict, as sentences."""
        names = [each.attribute for each in self.attributes if each.drifted]
        if self.answers.drifted:
            names.append("the answers")
        verdict = f"Drift in {listed(names, most=8)}" if names else "No drift"
        yield f"{verdict}: {counted(self.cases, 'case')} against the table's {self.objects:,}."
        if self.absent:
            yield f"Not compared, as the cases lack them: {listed(self.absent, most=8)}."

    def tables(self) -> Iterator[tuple[list[str], list[list[object]]]]:
        """Yield the header and rows of each table of figures."""
        rows: list[list[object]] = [
            [s.attribute, round(s.psi, 3), "yes" if s.drifted else "no", *_cells(s.largest)]
            for s in self.attributes
        ]
        yield ["attribute", "PSI", "drifted", "largest change", "table", "cases"], rows
        header = [f"{self.goal} (PSI {self.answers.psi:.3f})", "table", "cases"]
        yield header, [_cells(each) for each in self.answers.groups]

    def blocks(self) -> list[Block]:
        grids = (Grid(h, [[*map(write_value, row)] for row in rows]) for h, rows in self.tables())
        return [*self.summary(), *grids]

    def __repr__(self) -> str:
        return f"<{next(self.summary())[:-1]}>"


class _Grouping:
    """The groups of a column: ten ranges of equal frequency, or its most frequent values."""

    def __init__(self, column: Column, weights: Floats) -> None:
        values, sizes = column.values, np.bincount(column.codes, weights, len(column.values) + 1)
        self.cuts: list[Any] | None = None
        if column.ordered and len(values) > _RANGES:
            below = sizes[1:].cumsum()
            ends = below.searchsorted(below[-1] * np.arange(1, _RANGES) / _RANGES)
            firsts = np.unique(np.minimum(ends + 1, len(values) - 1))
            self.cuts = [values[first] for first in firsts.tolist()]
            ends_shown = [write_value(cut) for cut in self.cuts]
            between = map("{} to below {}".format, ends_shown, ends_shown[1:])
            self.names = [f"below {ends_shown[0]}", *between, f"{ends_shown[-1]} or more"]
        else:
            common = sorted(np.argsort(-sizes[1:], kind="stable")[:_MAX_VALUES].tolist())
            self.names = [write_value(values[index]) for index in common]

    def tally(self, cells: Cells, weights: Floats) -> Tally:
        """Return the weight of some cells in each group."""
        tally: Any = Counter(dict.fromkeys(self.names, 0.0))
        sizes = np.bincount(cells.codes, weights, len(cells.values))
        for index in np.flatnonzero(sizes).tolist():
            tally[self._group(cells.values[index])] += float(sizes[index])
        return Counter(tally)

    def _group(self, value: Any) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return _MISSING
        if self.cuts is None:
            return write_value(value) if write_value(value) in self.names else _OTHER
        comparable = isinstance(value, str) == isinstance(self.cuts[0], str)
        return self.names[bisect_right(self.cuts, value)] if comparable else _OTHER


def drift(
    system: RuleSystem, cases: object, goal: str | None = None, **reading: Unpack[TableOptions]
) -> Drift:
    """Compare new cases with the table of a learned decision.

    A value that its attribute refuses counts as missing, and its case as having no answer.

    Args:
        system: The rules, with the table that they were learned from.
        cases: A table, frame or file.
        goal: The learned decision, where there are several.
        reading: The reading options of `cases`.

    Returns:
        The shift in each attribute, and in the answers.

    Raises:
        OptionError: The decision has no table, or the base no rows.
        TableError: There is no case.
    """
    name = system.learned_goal(goal)
    table = system.table(name)
    if not len(table):
        raise OptionError(f"the base has no rows of {name} to compare with")
    weights = np.ones(len(table)) if table.weights is None else table.weights
    groupings = {column.name: _Grouping(column, weights) for column in table.conditions}
    after: dict[str, Tally] = {}
    answered: Tally = Counter()
    n_cases = 0
    for part, case_weights in weighted_cases(system, name, cases, reading):
        for each in groupings.keys() & part.cases.columns.keys():
            tally = groupings[each].tally(part.cases.columns[each], case_weights)
            after.setdefault(each, Counter()).update(tally)
        answered.update(_answers(part.answers, case_weights))
        n_cases += len(part.cases)
    if not answered.total():
        raise TableError(f"{part.cases.raw.source}: there is no case to compare")
    sizes = len(table), n_cases
    shifts = [
        Shift.of(c.name, groupings[c.name].tally(c.cells(), weights), after[c.name], *sizes)
        for c in table.conditions
        if c.name in after
    ]
    before = _answers(system.answer_table(table, name), weights)
    return Drift(
        name,
        system.version,
        *sizes,
        sorted(shifts, key=lambda each: -each.psi),
        Shift.of(name, before, answered, *sizes),
        [each for each in table.names if each not in after],
    )


def _answers(answers: Answers, weights: Floats) -> Tally:
    """Return the weight of the cases with each `best`."""
    tally: Any = Counter()
    sizes = np.bincount(answers.kinds, weights, len(answers.outcomes)).tolist()
    for outcome, size in zip(answers.outcomes, sizes, strict=True):
        tally[_NO_ANSWER if outcome.best is None else outcome.best] += size
    return Counter(dict(sorted(tally.items())))


def _critical(freedom: int) -> float:
    """Return what chi-squared passes once in a thousand times (Wilson and Hilferty, 1931)."""
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance + _BY_CHANCE * math.sqrt(variance)) ** 3


def _cells(share: Share) -> list[object]:
    return [share.group, f"{share.before:.1%}", f"{share.after:.1%}"]
