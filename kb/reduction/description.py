"""What a table holds, how consistent it is, and how much each attribute matters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kb.reduction.distribution import Group, groups
from kb.reduction.granules import Granules
from kb.reduction.measures import Measures, choose_meter
from kb.reduction.ordering import Ordering, ordering
from kb.reduction.relevance import has_measurements, screen
from kb.reduction.working import Block, Displayed, Grid
from kb.runtime.budget import Budget
from kb.runtime.results import json_fields
from kb.runtime.text import counted, listed
from kb.tables.coercion import as_table
from kb.tables.discretize import discretize
from kb.tables.table import Column, Table
from kb.values.attribute import Attribute, Value, write_value

MAX_CUTS_LISTED = 100
MAX_ATTRIBUTES_SHOWN = 40
# The significance by each other measure equals that by one of these.
_SHOWN_MEASURES = ("dependency", "shannon", "liang", "metric", "consistency", "support")
_MAX_CLASSES_SHOWN = 5
_MAX_PAIRS_SHOWN = 8
_SCREENED = "consistency is that of the values; measures use only the cuts that tests bear out"


@dataclass(frozen=True)
class Profile:
    """One condition: its values, and its significance by each measure.

    `inner` is the loss when it leaves the measured set, `outer` the gain when it joins that set,
    and `alone` the gain when it joins the empty set. Of the first two, the one that does not
    apply is None. An ordered column runs from `low` to `high`, and its `cuts`, listed up to 100,
    make so many `ranges`. In a table of measurements, `relevant` says whether it tells more than
    chance; if not, its significance is 0.
    """

    name: str
    kind: str
    values: int
    ranges: int | None
    missing: int
    inner: Measures | None
    outer: Measures | None
    alone: Measures | None
    low: float | str | None
    high: float | str | None
    cuts: tuple[Value, ...] | None
    groups: list[Group]
    relevant: bool | None


@json_fields(optional=("ordering",), schema="analysis/description")
@dataclass(frozen=True)
class Description(Displayed):
    """A table, measured over `attributes`. `positive` counts the objects of the positive region.

    A table whose attributes have directions also gets its `ordering`.
    """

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
    ordering: Ordering | None = field(default=None, repr=False)

    def counts(self) -> list[str]:
        """Say in a few lines what the table holds, and how consistent it is."""
        sizes = (self.objects, "object"), (len(self.conditions), "condition")
        lines = [", ".join(counted(*each) for each in (*sizes, (self.missing, "missing cell")))]
        if self.decision is None:
            lines.append("no decision: an information system")
        else:
            classes = (f"{name} ({size:,})" for name, size in self.classes.items())
            lines.append(f"decision {self.decision}: {listed(classes, most=8)}")
        if len(self.attributes) < len(self.conditions):
            lines.append(f"measured over {listed(self.attributes, most=8) or 'no attribute'}")
        state = "" if self.positive is None else "; consistent"
        if self.positive is not None and (outside := self.objects - self.positive):
            state = f"; inconsistent: {counted(outside, 'object')} outside the positive region"
        return [*lines, counted(self.granules, "granule") + state, *self._order_lines()]

    def tables(self) -> list[tuple[str, list[str], list[list[object]]]]:
        """Return the title, the header and the rows of each table, for up to 40 attributes."""
        shown = self.significance[:MAX_ATTRIBUTES_SHOWN]
        measures: list[list[object]] = [list(each) for each in self.measures.items()]
        found = [
            ("", ["measure", "value"], measures),
            ("", ["attribute", "kind", "values", "missing"], list(map(_overview, shown))),
            self._gains("Inner significance: what is lost without it", "inner"),
            self._gains("Outer significance: what is gained by adding it", "outer"),
        ]
        if len(self.attributes) == len(self.conditions):
            found.append(self._gains("Outer significance: what it gains on its own", "alone"))
        return [each for each in (*found, self._rates(shown)) if each[2]]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self.counts()]
        for title, header, rows in self.tables():
            cells = [[_text(cell) for cell in row] for row in rows]
            blocks += [title, Grid(header, cells)] if title else [Grid(header, cells)]
        return [*blocks, *self.notes]

    def _order_lines(self) -> list[str]:
        if (order := self.ordering) is None:
            return []
        quality = f"dominance: quality {order.quality:.6g}"
        if not order.violations:
            return [f"{quality}; no pair breaks the order"]
        breaks = "breaks" if order.violations == 1 else "break"
        lines = [f"{quality}; {counted(order.violations, 'pair')} {breaks} the order:"]
        for better, worse in order.pairs[:_MAX_PAIRS_SHOWN]:
            lines.append(f"  {better} is at least as good as {worse}, but has a lower class")
        if order.violations > _MAX_PAIRS_SHOWN:
            lines.append(f"  and {order.violations - _MAX_PAIRS_SHOWN:,} more")
        return lines

    def _gains(self, title: str, which: str) -> tuple[str, list[str], list[list[object]]]:
        measures = [m for m in _SHOWN_MEASURES if m in self.measures] or list(self.measures)
        gains = [(p.name, getattr(p, which)) for p in self.significance if getattr(p, which)]
        if len(gains) > MAX_ATTRIBUTES_SHOWN:
            rank = "shannon" if "shannon" in measures else measures[0]
            gains.sort(key=lambda pair: -pair[1][rank])
            title += f" (highest first, by {rank})"
        rows = [[name, *(gain[m] for m in measures)] for name, gain in gains]
        return title, ["attribute", *measures], rows[:MAX_ATTRIBUTES_SHOWN]

    def _rates(self, shown: Iterable[Profile]) -> tuple[str, list[str], list[list[object]]]:
        few = len(self.classes) <= _MAX_CLASSES_SHOWN
        rows: list[list[object]] = []
        for profile in shown:
            for index, group in enumerate(profile.groups):
                rates = [f"{group.rates.get(name, 0):4.0%}" for name in self.classes if few]
                if not few:
                    top = sorted(group.rates, key=lambda name: -group.rates[name])[:2]
                    rates = [", ".join(f"{name} {group.rates[name]:.0%}" for name in top)]
                value = "(missing)" if group.value is None else group.value
                rows.append(["" if index else profile.name, value, group.objects, *rates])
        title = "Values, and the share of each class" if self.classes else "Values"
        classes = list(self.classes) if few else ["most frequent"]
        return title, ["attribute", "value", "objects", *classes], rows


def describe(table: Table, *, attributes: Iterable[str] | None = None) -> Description:
    """Count and measure a table, and weigh each attribute.

    >>> about = describe({"cough": ["no", "yes", "yes"], "flu": ["no", "no", "yes"]})
    >>> about.consistent, round(about.measures["dependency"], 3)
    (False, 0.333)

    Args:
        table: A table, or anything that `read_table` takes.
        attributes: The attributes to measure over. Default: all.

    Returns:
        The counts, the measures, and a profile of each condition.

    Raises:
        OptionError: An attribute is unknown.
    """
    table, budget = as_table(table), Budget()
    names = table.names if attributes is None else table.select(attributes).names
    relevant: Sequence[bool | None] = [None] * len(table.conditions)
    if has_measurements(table):
        screened = screen(table, budget)
        shown, measured, relevant = screened.table, screened.silenced, screened.relevant.tolist()
        notes = (*table.notes, _SCREENED, *filter(None, [screened.note]))
        granules = Granules(_as_symbols(table.select(names)), budget)
        meter = choose_meter(Granules(measured.select(names), budget), measured)
    else:
        shown = measured = discretize(table, budget=budget)
        notes, granules = shown.notes, Granules(shown.select(names), budget)
        meter = choose_meter(granules, measured)
    inner = dict(zip(names, meter.inner(), strict=True))
    profiles = []
    for column, metered, is_relevant in zip(
        shown.conditions, measured.conditions, relevant, strict=True
    ):
        by_level = granules.tally_rows(column.levels)
        by_metered = by_level if metered is column else granules.tally_rows(metered.levels)
        low, high = _ends(column)
        profiles.append(
            Profile(
                name=column.name,
                kind=column.attribute.kind,
                values=len(column.values),
                ranges=None if column.cuts is None else len(column.cuts) + 1,
                missing=len(table) - int(np.count_nonzero(column.codes)),
                inner=inner.get(column.name),
                outer=None if column.name in inner else meter.outer(metered),
                alone=meter.alone(metered, by_metered),
                low=low,
                high=high,
                cuts=column.cuts if len(column.cuts or ()) <= MAX_CUTS_LISTED else None,
                groups=groups(column, by_level, table.decision),
                relevant=is_relevant,
            )
        )
    decision = table.decision
    positive = int(granules.sizes[granules.consistent].sum()) if decision else None
    return Description(
        objects=len(table),
        conditions=table.names,
        decision=decision.name if decision else None,
        classes=_class_sizes(decision) if decision else {},
        missing=sum(profile.missing for profile in profiles),
        attributes=names,
        granules=len(granules),
        positive=positive,
        consistent=positive == len(table) if decision else None,
        measures=meter.measures,
        significance=tuple(profiles),
        notes=notes + meter.notes,
        ordering=ordering(table.select(names), budget) if decision and table.directions else None,
    )


def _as_symbols(table: Table) -> Table:
    """Return the table in which each number that has no cuts is a value of its own."""
    columns = (
        column if column.cuts is not None else replace(column, attribute=Attribute(column.name))
        for column in table.conditions
    )
    return replace(table, conditions=tuple(columns))


def _ends(column: Column) -> tuple[float | str | None, float | str | None]:
    """Return the lowest and the highest value of an ordered column."""
    ends = (column.values[0], column.values[-1]) if column.ordered and column.values else ()
    low, high = [end for end in ends if not isinstance(end, tuple)] or (None, None)
    return low, high


def _class_sizes(decision: Column) -> dict[str, int]:
    counts = np.bincount(decision.codes, minlength=len(decision.values) + 1)[1:]
    return dict(zip(map(str, decision.values), counts.tolist(), strict=True))


def _overview(profile: Profile) -> list[object]:
    kind = profile.kind
    if profile.low is not None:
        kind += f" from {write_value(profile.low)} to {write_value(profile.high)}"
    if profile.ranges:
        kind += f", {counted(profile.ranges, 'range')}"
    return [profile.name, kind, profile.values, profile.missing]


def _text(cell: object) -> str:
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell).strip()
