"""A table as a frame of values and a JSON layout, and back, exactly and with no guess."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from kb.runtime.numbers import LongNumber, exact_number
from kb.tables.coding import (
    column_from,
    column_of,
    factorise,
    number_column,
    read_cells,
)
from kb.tables.table import Column, Table
from kb.values.attribute import NUMERIC, Attribute, Value, write_value
from kb.values.spelling import spare_name


def to_frame(table: Table) -> pl.DataFrame:
    """Return the values of a table, after its object numbers and before its weights.

    Ids that were only guessed are left out, since they may name people.
    """
    columns = table.anonymous().to_frame().get_columns()
    if table.weights is not None:
        columns.append(pl.Series(table.weight_column, table.weights))
    name = spare_name("#", [series.name for series in columns])
    return pl.DataFrame([pl.Series(name, table.numbers), *columns])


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
        "requested_directions": table.requested_directions,
        "weight": None if table.weights is None else table.weight_column,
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
        requested_directions=layout.get("requested_directions", False),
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
