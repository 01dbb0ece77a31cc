"""A table at a glance, for those who review it: its rows, its regions and its reducts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from kb.errors import OptionError, check_choice
from kb.reduction.description import Description, describe
from kb.reduction.granules import Granules
from kb.reduction.reduct_list import Reducts
from kb.reduction.reducts import reducts
from kb.reduction.relevance import has_measurements
from kb.rules.inference.evidence import supporters
from kb.rules.inference.system import RuleSystem
from kb.runtime.bits import Floats, Ints
from kb.runtime.results import Result, json_fields
from kb.tables.table import Column, Table
from kb.values.attribute import write_value

MAX_COLUMNS = 200
MAX_REDUCTS = 1_000
REDUCT_SECONDS = 3.0


@dataclass(frozen=True)
class Region:
    """A class: how many `objects` have it, and how many are in its two approximations."""

    value: str
    objects: int
    lower: int
    upper: int


class ColumnHead(TypedDict):
    """The name and the kind of a column."""

    name: str
    kind: str


class Rows(TypedDict):
    """Some rows as text. `hidden` counts the columns that are left out.

    `groups` gives inconsistent rows a number, the same for those that look alike.
    """

    columns: list[ColumnHead]
    hidden: int
    objects: list[int | str]
    rows: list[list[str | None]]
    groups: NotRequired[list[int | None]]


@json_fields(
    "source", "description", "regions", "importance", "overlapping", schema="service/survey"
)
class Survey(Result):
    """What the workbench and the report tell of a table. Each part is worked out once.

    Args:
        table: A table with a decision.
    """

    def __init__(self, table: Table) -> None:
        self.table = table

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def overlapping(self) -> bool:
        """Whether a missing cell matches anything, so that rows may clash without being equal."""
        return self._granules.relation.overlapping

    @cached_property
    def description(self) -> Description:
        return describe(self._uncut)

    @cached_property
    def regions(self) -> list[Region]:
        """The approximations of every class, as counts; the largest class first."""
        granules, classes = self._granules, self.description.classes
        sets, labels = granules.generalized.sets, granules.generalized.labels
        sizes = np.bincount(labels, granules.sizes, len(sets)).astype(np.int64).tolist()
        upper = [0] * len(classes)
        for members, size in zip(sets, sizes, strict=True):
            for index in members:
                upper[index] += size
        found = [Region(v, n, sizes[at], upper[at]) for at, (v, n) in enumerate(classes.items())]
        return sorted(found, key=lambda region: -region.objects)

    @cached_property
    def importance(self) -> list[tuple[str, float]]:
        """Each condition with the share of the decision's entropy that it alone removes.

        The best comes first. A missing cell that matches anything tells nothing, and nor does a
        measurement that does no better than chance.
        """
        table = self._granules.table
        classes = table.require_decision().codes.astype(np.int64)
        weights = np.ones(len(table)) if table.weights is None else table.weights
        whole, gains = _entropy(classes, weights), []
        for column, profile in zip(table.conditions, self.description.significance, strict=True):
            rows = np.flatnonzero(column.codes) if self.overlapping else slice(None)
            levels, own, some = column.levels[rows].astype(np.int64), classes[rows], weights[rows]
            told = _entropy(levels, some) + _entropy(own, some) - _entropy(levels << 32 | own, some)
            share = max(0.0, round(told / (whole or 1), 12))
            gains.append((column.name, 0.0 if profile.relevant is False else share))
        return sorted(gains, key=lambda gain: -gain[1])

    def rows_of(self, value: str, region: Literal["lower", "boundary"]) -> Ints:
        """Return the rows in a class's lower approximation, or in its boundary."""
        labels = [str(each) for each in self.table.require_decision().values]
        check_choice("class", value, labels)
        generalized, index = self._granules.generalized, labels.index(value)
        inside = [
            index in each and (len(each) == 1) == (region == "lower") for each in generalized.sets
        ]
        return np.flatnonzero(np.array(inside)[generalized.labels][self._granules.of_row])

    @cached_property
    def inconsistent(self) -> Ints:
        """The rows outside the positive region, with those that look alike side by side."""
        granules = self._granules
        rows = np.flatnonzero(~granules.consistent[granules.of_row])
        return rows[np.argsort(granules.of_row[rows], kind="stable")]

    @cached_property
    def reducts(self) -> Reducts:
        """Up to 1,000 reducts, from a search of three seconds."""
        return reducts(self._uncut, limit=MAX_REDUCTS, seconds=REDUCT_SECONDS)

    def rows(self, rows: Sequence[int]) -> Rows:
        """Return the `grid` of some rows, each inconsistent one with the number of its granule."""
        granules = self._granules
        groups = granules.of_row[np.asarray(rows, np.int64)]
        marks = np.where(granules.consistent[groups], 0, groups + 1).tolist()
        return {**grid(self.table, rows), "groups": [mark or None for mark in marks]}

    @cached_property
    def _uncut(self) -> Table:
        """A table of measurements without the learner's cuts, which would keep noise."""
        conditions = tuple(replace(column, cuts=None) for column in self.table.conditions)
        bare = replace(self.table, conditions=conditions)
        return bare if has_measurements(bare) else self.table

    @cached_property
    def _granules(self) -> Granules:
        return Granules(self.table)


def grid(table: Table, rows: Sequence[int]) -> Rows:
    """Return some rows as text, in the first 200 conditions and the decision."""
    columns = [*table.conditions[:MAX_COLUMNS], table.require_decision()]
    return {
        "columns": [{"name": each.name, "kind": each.attribute.kind} for each in columns],
        "hidden": len(table.conditions) + 1 - len(columns),
        "objects": table.objects(rows),
        "rows": [[_cell(column, row) for column in columns] for row in rows],
    }


def supporting_rows(system: RuleSystem, rule: str) -> tuple[Table, list[int]]:
    """Return the table that a rule was learned from, and the rows that support it."""
    for source in system.sources.values():
        if source.origin and rule in source.ids:
            table = source.origin.table()
            return table, supporters(source.take([source.ids.index(rule)]), table)[0]
    raise OptionError(f"there is no learned rule {rule!r}")


def _entropy(keys: Ints, weights: Floats) -> float:
    """Return the entropy of some keys, times their total weight."""
    sizes = np.bincount(np.unique(keys, return_inverse=True)[1], weights)
    return float(sizes @ np.log2(sizes.sum() / sizes))


def _cell(column: Column, row: int) -> str | None:
    value = column.value(row)
    return None if value is None else write_value(value)
