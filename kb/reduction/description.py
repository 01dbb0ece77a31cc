"""What a table holds, how consistent it is, and how much each attribute matters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kb.reduction.granules import Granules
from kb.reduction.measures import Gauge, Measures
from kb.runtime.bits import Flags
from kb.runtime.budget import Budget
from kb.tables.discretize import discretize
from kb.tables.table import Column, Table

# Under tolerance each attribute's significance costs a comparison of all pairs.
_MAX_TOLERANT_STEPS = 3_000_000_000
_STEPS_A_COLUMN = 20_000


@dataclass(frozen=True)
class Profile:
    """One condition, and its significance by each measure.

    `inner` is the loss when it leaves the measured set, `outer` the gain when it joins that set,
    and `alone` the gain when it joins the empty set. Of the first two, the one that does not
    apply is None. `ranges` counts the ranges that an ordered column was cut into.
    """

    name: str
    kind: str
    values: int
    ranges: int | None
    missing: int
    inner: Measures | None
    outer: Measures | None
    alone: Measures | None


@dataclass(frozen=True)
class Description:
    """A table, measured over `attributes`. `positive` counts the objects of the positive region."""

    objects: int
    conditions: tuple[str, ...]
    decision: str | None
    classes: dict[str, int]
    missing: int
    attributes: tuple[str, ...]
    granules: int
    positive: int | None
    consistent: bool | None
    measures: Measures
    significance: tuple[Profile, ...] = field(repr=False)
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, object]:
        return {**vars(self), "significance": [dict(vars(each)) for each in self.significance]}


def describe(table: Table, *, attributes: Iterable[str] | None = None) -> Description:
    """Count and measure a table over `attributes` (default: all), in time close to linear.

    >>> from kb.tables.reading import read_table
    >>> about = describe(read_table({"cough": ["no", "yes", "yes"], "flu": ["no", "no", "yes"]}))
    >>> about.consistent, round(about.measures["dependency"], 3)
    (False, 0.333)
    """
    table, budget = discretize(table), Budget()
    granules = Granules(table if attributes is None else table.select(attributes), budget)
    gauge = _Tolerance(granules, table) if table.tolerant else Gauge(granules)
    notes = table.notes + (gauge.notes if isinstance(gauge, _Tolerance) else ())
    inner = dict(zip(granules.table.names, gauge.inner(), strict=True))
    profiles = tuple(
        Profile(
            column.name,
            column.attribute.kind,
            len(column.values),
            None if column.cuts is None else len(column.cuts) + 1,
            len(table) - int(np.count_nonzero(column.codes)),
            inner.get(column.name),
            None if column.name in inner else gauge.outer(column),
            gauge.alone(column),
        )
        for column in table.conditions
    )
    decision = table.decision
    positive = _n_objects(granules, granules.consistent) if decision else None
    return Description(
        objects=len(table),
        conditions=table.names,
        decision=decision.name if decision else None,
        classes=_class_sizes(decision) if decision else {},
        missing=sum(profile.missing for profile in profiles),
        attributes=granules.table.names,
        granules=len(granules),
        positive=positive,
        consistent=positive == len(table) if decision else None,
        measures=gauge.measures,
        significance=profiles,
        notes=notes,
    )


def _class_sizes(decision: Column) -> dict[str, int]:
    counts = np.bincount(decision.codes, minlength=len(decision.values) + 1)[1:]
    return dict(zip(map(str, decision.values), counts.tolist(), strict=True))


def _n_objects(granules: Granules, chosen: Flags) -> int:
    return int(granules.sizes[chosen].sum())


class _Tolerance:
    """Stands in for `Gauge` where blocks overlap, and only dependency is defined."""

    def __init__(self, granules: Granules, table: Table) -> None:
        self.table, self.budget, self.names = table, granules.budget, granules.table.names
        self.measures = {"dependency": self._dependency(granules)} if table.decision else {}
        n_columns = len(table.conditions)
        steps = n_columns * (granules.n_tolerant_steps + _STEPS_A_COLUMN * n_columns)
        self.affordable = bool(self.measures) and steps <= _MAX_TOLERANT_STEPS
        self.notes: tuple[str, ...] = (
            "with --missing any blocks overlap, so dependency is the only measure"
            + ("" if self.affordable else "; significance is left out"),
        )

    def alone(self, column: Column) -> Measures | None:
        return self._gain([], [column.name])

    def outer(self, column: Column) -> Measures | None:
        return self._gain(self.names, [*self.names, column.name])

    def inner(self) -> list[Measures | None]:
        names = self.names
        return [self._gain(names[:at] + names[at + 1 :], names) for at in range(len(names))]

    def _gain(self, fewer: Sequence[str], more: Sequence[str]) -> Measures | None:
        if not self.affordable:
            return None
        before, after = (
            self.measures["dependency"]
            if names == self.names
            else self._dependency(Granules(self.table.select(names), self.budget))
            for names in (fewer, more)
        )
        return {"dependency": after - before}

    def _dependency(self, granules: Granules) -> float:
        return _n_objects(granules, granules.consistent) / len(self.table)
