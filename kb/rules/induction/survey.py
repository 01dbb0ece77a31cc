"""A table at a glance, for those who review it: its rows, its regions and its reducts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from kb.errors import OptionError
from kb.reduction.description import Description, describe
from kb.reduction.granules import Granules
from kb.reduction.reduct_list import Reducts
from kb.reduction.reducts import reducts
from kb.rules.inference.evidence import supporters
from kb.rules.inference.system import RuleSystem
from kb.runtime.bits import Ints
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


class Survey:
    """What the workbench and the report tell of a table. Each part is worked out once."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @cached_property
    def description(self) -> Description:
        return describe(self._granules.table)

    @cached_property
    def regions(self) -> list[Region]:
        """The approximations of every class, as counts; the largest class first."""
        granules, classes = self._granules, self.description.classes
        sets, labels = granules.generalized.sets, granules.generalized.labels
        sizes = np.bincount(labels, granules.sizes, len(sets)).astype(np.int64).tolist()
        upper = [0] * len(classes)
        for members, size in zip(sets, sizes, strict=True):
            for place in members:
                upper[place] += size
        found = [Region(v, n, sizes[at], upper[at]) for at, (v, n) in enumerate(classes.items())]
        return sorted(found, key=lambda region: -region.objects)

    @cached_property
    def importance(self) -> list[tuple[str, float]]:
        """Each condition with the share of the decision's entropy that it alone removes.

        The best comes first. Where a missing cell matches anything, the share is the dependency.
        """
        shares = np.array(list(self.description.classes.values())) / len(self.table)
        entropy = float(-(shares * np.log2(shares, where=shares > 0, out=0 * shares)).sum())
        gains = [
            (
                each.name,
                alone["shannon"] / (entropy or 1) if "shannon" in alone else alone["dependency"],
            )
            for each in self.description.significance
            if (alone := each.alone)
        ]
        return sorted(gains, key=lambda gain: -gain[1])

    @cached_property
    def inconsistent(self) -> Ints:
        """The rows outside the positive region, with those that look alike side by side."""
        granules = self._granules
        rows = np.flatnonzero(~granules.consistent[granules.of_row])
        return rows[np.argsort(granules.of_row[rows], kind="stable")]

    @cached_property
    def reducts(self) -> Reducts:
        """Up to 1,000 reducts, from a search of three seconds."""
        return reducts(self._granules.table, limit=MAX_REDUCTS, seconds=REDUCT_SECONDS)

    def rows(self, rows: Sequence[int]) -> dict[str, object]:
        """Return the `grid` of some rows, each inconsistent one with the number of its granule."""
        granules = self._granules
        groups = granules.of_row[np.asarray(rows, np.int64)]
        marks = np.where(granules.consistent[groups], 0, groups + 1).tolist()
        return {**grid(self.table, rows), "groups": [mark or None for mark in marks]}

    def to_json(self) -> dict[str, object]:
        return {
            "source": self.table.source,
            "description": self.description.to_json(),
            "regions": [asdict(each) for each in self.regions],
            "importance": self.importance,
        }

    @cached_property
    def _granules(self) -> Granules:
        return Granules(self.table)


def grid(table: Table, rows: Sequence[int]) -> dict[str, object]:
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


def _cell(column: Column, row: int) -> str | None:
    value = column.value(row)
    return None if value is None else write_value(value)
