"""Reading more rows by the attributes of a table: to test on them, or to append them."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from kb.errors import TableError
from kb.runtime.bits import Floats
from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.tables.coding import column_of
from kb.tables.columns import ColumnParser
from kb.tables.decisions import join_decisions, split_decision
from kb.tables.formats import open_source
from kb.tables.gathering import gather
from kb.tables.options import TableOptions, each_name, reading_options_of
from kb.tables.orders import with_orders
from kb.tables.raw import Raw, counting
from kb.tables.reading import read_weights, requested_orders, usable_rows
from kb.tables.series import series_of
from kb.tables.table import Column, Table
from kb.values.attribute import Attribute
from kb.values.spelling import match_names

# The rows of a table are placed by the numbers of their objects, which they keep.
_OBJECT = "object"


def read_like(table: Table, source: object, **options: Unpack[TableOptions]) -> Table:
    """Read rows that have the conditions and the decision of `table`, and perhaps others.

    Args:
        table: Its attributes say what the cells mean. A class that it lacks is allowed.
        source: Whatever `read_table` takes, or a table.
        options: The reading options. Those that give columns their kinds and roles have no effect.

    Raises:
        TableError: A column is lacking, or a cell does not fit its attribute.
    """
    parts = [replace(part.attribute, declared=False) for part in _decisions(table)]
    return _read(table, parts, _parser(table, source, options), options, others_allowed=True)


def append(table: Table, source: object, **options: Unpack[TableOptions]) -> Table:
    """Return `table` followed by more rows, which are numbered after its own. Cuts are dropped.

    The arguments are those of `read_like`. The notes on the new rows follow those of `table`.

    Raises:
        TableError: The columns differ from those of `table`, or a cell does not fit.
    """
    parser, old_parts = _parser(table, source, options), _decisions(table)
    more = _read(table, [part.attribute for part in old_parts], parser, options)
    parts = list(map(_joined, old_parts, _decisions(more)))
    decision = join_decisions(parts) if parts else None
    weighted = table.weights is not None or more.weights is not None
    joined = replace(
        table,
        conditions=tuple(map(_joined, table.conditions, more.conditions)),
        decision=decision,
        numbers=np.concatenate([table.numbers, more.numbers + table.numbers.max(initial=0)]),
        ids=_joined(table.ids, more.ids) if table.ids and more.ids else None,
        notes=tuple(dict.fromkeys((*table.notes, *more.notes))),
        digest=None,
        left_out=(),
        weights=np.concatenate([_weights(table), _weights(more)]) if weighted else None,
        weight_name=table.weight_name or more.weight_name,
    )
    orders, directions = requested_orders(parser.raw, options)
    if table.decision and table.decision.attribute.order:
        orders.setdefault(table.decision.name, table.decision.attribute.order)
    return with_orders(joined, orders, directions)


def _decisions(table: Table) -> list[Column]:
    return split_decision(table.decision) if table.decision else []


def _weights(table: Table) -> Floats:
    return np.ones(len(table)) if table.weights is None else table.weights


def _parser(table: Table, source: object, options: TableOptions) -> ColumnParser:
    reading = reading_options_of(options)
    attributes = {column.name: column.attribute for column in (*table.columns, *_decisions(table))}
    if isinstance(source, Table):
        options.setdefault("weight", source.weight_name if source.weights is not None else None)
        return ColumnParser(_as_written(source, table), reading, attributes)
    chunks, _ = open_source(source, reading, whole=table.names)
    return ColumnParser(gather(chunks), reading, attributes)


def _as_written(more: Table, table: Table) -> Raw:
    """Return the cells of a table again; as they were spelt where `table` has another kind."""
    columns = {c.name: c for c in (*more.left_out, *more.columns) if c is not more.decision}
    columns |= {part.name: part for part in _decisions(more)}
    kinds = {column.name: column.attribute.kind for column in table.columns}
    wanted = {column: kinds[name] for name, column in match_names(columns, kinds).items()}
    series = []
    for name, column in columns.items():
        if column.spellings and wanted.get(name, column.attribute.kind) != column.attribute.kind:
            column = Column(Attribute(name), column.spellings, column.codes)
        series.append(series_of(column))
    if more.weights is not None and more.weight_name:
        series.append(pl.Series(more.weight_name, more.weights))
    naming = [column.name for column in (*more.left_out, more.ids) if column]
    return Raw(more.source, pl.DataFrame(series), more.numbers, _OBJECT, ignore=tuple(naming))


def _read(
    table: Table,
    decisions: list[Attribute],
    parser: ColumnParser,
    options: TableOptions,
    *,
    others_allowed: bool = False,
) -> Table:
    """Read the conditions of `table`, the `decisions`, and any ids and weights that are there."""
    raw = parser.raw
    conditions = [column.attribute for column in table.conditions]
    given_weight = options.get("weight")
    weight = raw.find(given_weight) if given_weight else table.weight_name
    needed = [attribute.name for attribute in (*conditions, *decisions)]
    wanted = [name for name in (*needed, weight, table.ids and table.ids.name) if name]
    found = match_names(raw.cells.columns, wanted)
    if weight and not others_allowed:
        needed.append(weight)
    ignored = [
        raw.find(name) for name in each_name(options.get("ignore")) + each_name(options.get("id"))
    ]
    spare = {*found.values(), *ignored, *raw.ignore, raw.id, *raw.unnamed}
    spare.update(match_names(raw.cells.columns, table.unused).values())
    extra = [] if others_allowed else [name for name in raw.cells.columns if name not in spare]
    _check_columns(raw, table, [name for name in needed if name not in found], extra)

    def read(attribute: Attribute) -> Column:
        return parser.known(found[attribute.name], attribute)

    ids = table.ids
    if ids is not None:
        blank = Column(ids.attribute, (), np.zeros(len(raw.lines), np.int32))
        ids = read(ids.attribute) if ids.name in found else blank
    more = Table(
        tuple(map(read, conditions)),
        join_decisions(list(map(read, decisions))) if decisions else None,
        raw.lines if raw.unit == _OBJECT else counting(len(raw.lines)),
        ids,
        table.missing,
        source=raw.source,
        guessed_ids=table.guessed_ids,
        weights=read_weights(parser, found[weight]) if weight and weight in found else None,
        weight_name=weight if weight in found else None,
    )
    more = usable_rows(more, parser)
    return replace(more, notes=parser.notes.worded())


def _check_columns(raw: Raw, table: Table, lacking: list[str], extra: list[str]) -> None:
    faults = []
    if lacking:
        faults.append(f"it lacks {listed(lacking, most=8)}")
    if extra:
        faults.append(f"it also has {listed(extra, most=8)} (see {option_text('ignore')})")
    if faults:
        raise TableError(
            f"{raw.source}: the columns differ from those of {table.source}: {'; '.join(faults)}"
        )


def _joined(column: Column, more: Column) -> Column:
    shifted = more.codes + np.int32(len(column.values) + 1)
    values = [None, *column.values, None, *more.values]
    return column_of(column.attribute, values, np.concatenate([column.codes, shifted]))
