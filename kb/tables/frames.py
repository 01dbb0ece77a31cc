"""A table as a frame of values and a JSON layout, and back, exactly and with no guess."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from kb.errors import TableError
from kb.runtime.numbers import LongNumber, exact_number
from kb.runtime.text import listed
from kb.tables.coding import (
    column_from,
    column_of,
    factorise,
    number_column,
    read_cells,
    read_distinct,
)
from kb.tables.decisions import join_decisions, split_decision
from kb.tables.table import Column, Table
from kb.values.attribute import NUMERIC, Attribute, Value, write_value
from kb.values.spelling import match_names


def to_frame(table: Table) -> pl.DataFrame:
    """Return the values of a table, after its object numbers and before its weights.

    Ids that were only guessed are left out, since they may name people.
    """
    columns = table.anonymous().to_frame().get_columns()
    if table.weights is not None:
        columns.append(pl.Series(_weight_name(table), table.weights))
    name = _spare_name("#", [series.name for series in columns])
    return pl.DataFrame([pl.Series(name, table.numbers), *columns])


def _weight_name(table: Table) -> str:
    return table.weight_name or _spare_name("weight", [column.name for column in table.columns])


def _spare_name(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name += "#"
    return name


def layout(table: Table) -> dict[str, Any]:
    """Return all that `to_frame` leaves out, as plain JSON."""
    table = table.anonymous()
    return {
        "ids": table.ids and _described(table.ids),
        "conditions": [_described(column) for column in table.conditions],
        "decision": table.decision and _described(table.decision),
        "missing": table.missing,
        "notes": list(table.notes),
        "source": table.source,
        "digest": table.digest,
        "unused": list(table.unused),
        "weight": None if table.weights is None else _weight_name(table),
    }


def from_frame(frame: pl.DataFrame, layout: Mapping[str, Any]) -> Table:
    """Rebuild the table that gave this frame and layout."""
    numbers, *others = frame.get_columns()
    cells = {series.name: series for series in others}
    weight = layout.get("weight")

    def column(described: Mapping[str, Any]) -> Column:
        attribute = Attribute(**described["attribute"])
        cuts = described["cuts"]
        rebuilt = _rebuilt(cells[attribute.name], attribute)
        return replace(
            rebuilt,
            cuts=None if cuts is None else tuple(_cut_from_json(c, attribute) for c in cuts),
        )

    return Table(
        tuple(map(column, layout["conditions"])),
        layout["decision"] and column(layout["decision"]),
        numbers.cast(pl.Int64).to_numpy(writable=True),
        layout["ids"] and column(layout["ids"]),
        layout["missing"],
        tuple(layout["notes"]),
        layout["source"],
        layout["digest"],
        unused=tuple(layout.get("unused", ())),
        weights=cells[weight].cast(pl.Float64).to_numpy(writable=True) if weight else None,
        weight_name=weight,
    )


def _described(column: Column) -> dict[str, Any]:
    attribute = column.attribute
    fields = asdict(replace(attribute, values=()))
    # The symbols of an open list are in the frame, and may be a million.
    if attribute.declared:
        fields["values"] = attribute.values
    return {
        "attribute": {k: list(v) if isinstance(v, tuple) else v for k, v in fields.items()},
        "cuts": None if column.cuts is None else [_cut_as_json(cut) for cut in column.cuts],
    }


def _cut_as_json(cut: Value) -> Value:
    return write_value(cut) if isinstance(cut, LongNumber) else cut


def _cut_from_json(cut: Any, attribute: Attribute) -> Any:
    return exact_number(cut) if attribute.kind in NUMERIC and isinstance(cut, str) else cut


def _rebuilt(series: pl.Series, attribute: Attribute) -> Column:
    if attribute.kind in NUMERIC and series.dtype == pl.String:
        return column_from(attribute, read_cells(series, Attribute(series.name, "number"))[0])
    if attribute.kind in NUMERIC:
        return number_column(attribute, series.cast(pl.Float64).to_numpy())
    values: Any
    values, codes = factorise(series)
    return column_of(attribute, values, codes)


def append(table: Table, more: Table) -> Table:
    """Return `table` followed by the rows of `more`, which are numbered after its own.

    Columns are matched by name, and the cells of `more` are read as written by the attributes of
    `table`, whatever was guessed for them. Cuts are dropped.
    """
    parts = split_decision(table.decision) if table.decision else []
    theirs = _matched(table, more, parts)
    ids = table.ids
    if ids is not None:
        blank = Column(ids.attribute, (), np.zeros(len(more), np.int32))
        ids = _extended(ids, theirs.get(ids.name, blank), more)
    parts = [_extended(part, theirs[part.name], more) for part in parts]
    decision = join_decisions(parts) if parts else None
    if decision is not None and not decision.codes.all():
        number = more.numbers[int(decision.codes[len(table) :].argmin())]
        raise TableError(f"{more.source}, object {number}: no value of {decision.name}")
    joined = Table(
        tuple(_extended(column, theirs[column.name], more) for column in table.conditions),
        decision,
        np.concatenate([table.numbers, more.numbers + table.numbers.max(initial=0)]),
        ids,
        table.missing,
        table.notes,
        table.source,
        unused=table.unused,
    )
    return _complete_rows(joined) if table.missing == "drop" else joined


def _matched(table: Table, more: Table, parts: Sequence[Column]) -> dict[str, Column]:
    """Find in `more` a column for each of `table`, and no others but those that name objects."""
    described = [*more.conditions, *(split_decision(more.decision) if more.decision else ())]
    offered = {c.name: c for c in (*more.left_out, *more.columns[:1], *described)}
    needed = [column.name for column in (*table.conditions, *parts)]
    found = match_names(offered, [*needed, *([table.ids.name] if table.ids else [])])
    used = {*found.values(), *table.unused}
    lacking = [name for name in needed if name not in found]
    extra = [column.name for column in described if column.name not in used]
    if lacking or extra:
        faults = [f"it lacks {listed(lacking, most=8)}"] if lacking else []
        faults += [f"it also has {listed(extra, most=8)} (see --ignore)"] if extra else []
        raise TableError(
            f"{more.source}: the columns differ from those of {table.source}: {'; '.join(faults)}"
        )
    return {name: offered[column] for name, column in found.items()}


def _extended(column: Column, more: Column, table: Table) -> Column:
    attribute = column.attribute
    values, codes, errors = read_distinct(
        (None, *(more.spellings or more.values)), more.codes, attribute
    )
    if errors and more.attribute.kind == attribute.kind:
        # The same kind of value, but plainly spelt another way.
        values, codes, errors = read_distinct((None, *more.values), more.codes, attribute)
    if errors:
        row = int(np.isin(codes, list(errors)).argmax())
        raise TableError(
            f"{table.source}, object {table.numbers[row]}, column {errors[codes[row]]}"
        )
    both: list[Value | None] = [None, *column.values, *values]
    shifted = codes + np.int32(len(column.values) + 1)
    return column_of(attribute, both, np.concatenate([column.codes, shifted]))


def _complete_rows(table: Table) -> Table:
    kept = np.ones(len(table), dtype=bool)
    for column in table.conditions:
        kept &= column.codes > 0
    if kept.all():
        return table
    lost = listed(table.numbers[~kept].tolist(), most=5)
    notes = (*table.notes, f"dropped added objects with a missing cell: {lost}")
    return replace(table.take(kept), notes=notes)
