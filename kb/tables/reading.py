"""Reading a decision table from a file, a query or a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import cast, get_args

import numpy as np

from kb.errors import OptionError, TableError, check_choice
from kb.runtime.bits import Floats
from kb.runtime.text import counted, listed
from kb.tables.columns import ColumnParser
from kb.tables.decisions import join_decisions
from kb.tables.formats import open_source
from kb.tables.gathering import gather
from kb.tables.guessing import type_option
from kb.tables.identifiers import is_personal, names_objects
from kb.tables.options import (
    DateOrder,
    DecimalMark,
    Missing,
    Names,
    ReadingOptions,
    TableOptions,
    each_name,
)
from kb.tables.orders import with_orders
from kb.tables.raw import Raw, counting
from kb.tables.table import Column, Table
from kb.values.attribute import COLUMN_KINDS, Attribute, Kind


def read_table(
    source: object,
    *,
    decision: Names | EllipsisType | None = ...,
    id: str | None = None,
    ignore: Names = (),
    symbolic: bool = False,
    missing: str = "value",
    na: Names = (),
    types: Mapping[str, str] | None = None,
    weight: str | None = None,
    order: Mapping[str, Sequence[str]] | None = None,
    increasing: Names = (),
    decreasing: Names = (),
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    first_year: int | None = None,
    format: str | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header: bool | None = None,
    skip: int | None = None,
    query: str | None = None,
) -> Table:
    """Read a table. What the options and the file leave open is guessed, and told in its `notes`.

    >>> read_table({"age": [30, 70], "risk": ["low", "high"]})
    <Table table: 2 objects, 1 condition (age), decision risk>

    Args:
        source: A path, "-" (standard input), a frame, an array, columns or records.
        decision: By default what the file declares, else the last column. Several act as one,
            and None gives an information system.
        id: The column that names the objects.
        ignore: Columns to leave out.
        symbolic: Whether every column is an attribute, and every value a symbol.
        missing: Whether a missing cell is a "value", matches "any", or has its row "drop".
        na: What else, beside an empty cell and "?", means missing.
        types: Kinds by column: "symbol", "boolean", "number", "integer", "date", "time" or
            "interval".
        weight: The column that tells how many objects each row stands for.
        order: By column, its symbols from the lowest up.
        increasing: Conditions of which more never lowers the decision.
        decreasing: Conditions of which more never raises it.
        decimal: The decimal mark, "." or ",".
        date_order: "dmy", "mdy" or "ymd".
        first_year: The earliest year that two digits may stand for.
        format: The name of a format, if it is not to be recognised.
        separator: The character between cells, "tab" or "space".
        encoding: That of a text file.
        sheet: The sheet of a workbook, by name or from 1.
        header: Whether the first row names the columns.
        skip: The number of lines above the table.
        query: SQL that gives the table. `source` is then a SQLAlchemy URL or a SQLite file.

    Raises:
        TableError: The source cannot be read, or a cell does not fit its column.
        OptionError: An option has a bad value, or names no column.
        LimitError: The table is past a limit of size.
    """
    check_choice("meaning of missing", missing, get_args(Missing))
    options = ReadingOptions(
        na=na,
        decimal=decimal,
        date_order=date_order,
        first_year=first_year,
        format=format,
        separator=separator,
        encoding=encoding,
        sheet=sheet,
        header=header,
        skip=skip,
        query=query,
    )
    chunks, file = open_source(source, options)
    raw = gather(chunks)
    kinds = {raw.find(name): kind for name, kind in (types or {}).items()}
    weight = raw.weight if weight is None else raw.find(weight)
    raw = replace(raw, ignore=tuple(name for name in raw.ignore if name not in kinds))
    roles = _roles(raw, decision, id, ignore, weight)
    for name, kind in kinds.items():
        check_choice("type", kind, COLUMN_KINDS)
        if kind != "symbol" and name in roles.decisions:
            raise OptionError(f"{raw.source}: {name} is the decision, which is always a symbol")
    orders, directions = requested_orders(
        raw, TableOptions(order=order, increasing=increasing, decreasing=decreasing)
    )
    parser = ColumnParser(raw, options)
    reader = _Reader(parser, cast(dict[str, Kind], kinds), symbolic, orders, set(directions))
    table = replace(
        reader.table(roles),
        missing=cast(Missing, missing),
        guessed_ids=id is None,
        weights=read_weights(parser, weight) if weight else None,
        weight_name=weight,
    )
    table = with_orders(usable_rows(table, parser), orders, directions)
    return replace(table, notes=parser.notes.worded(), digest=file.digest() if file else None)


@dataclass(frozen=True)
class _Roles:
    conditions: list[str]
    decisions: list[str]
    id: str | None
    unused: list[str]


def _roles(
    raw: Raw,
    decision: Names | EllipsisType | None,
    id: str | None,
    ignore: Names,
    weight: str | None,
) -> _Roles:
    """Give each column its role. The options come before the file's own word."""
    ignored = [raw.find(name) for name in each_name(ignore)]
    id = None if id is None else raw.find(id)
    decisions = [] if decision is ... else list(dict.fromkeys(map(raw.find, each_name(decision))))
    for name in decisions:
        if name == id or name in ignored:
            raise OptionError(f"{raw.source}: {name} cannot be both the decision and left out")
    if weight is not None and weight in (id, *decisions):
        raise OptionError(f"{raw.source}: {weight} cannot hold the weights and have another role")
    if id is None and raw.id not in (*decisions, *ignored, weight):
        id = raw.id
    absent = {id, raw.id, weight, raw.weight, *ignored, *raw.ignore}
    free = [name for name in raw.cells.columns if name not in absent]
    if decision is ...:
        declared = [name for name in raw.decision or () if name not in absent]
        decisions = declared if declared or raw.decision == () else free[-1:]
    if not free and not decisions:
        raise TableError(f"{raw.source}: no column is left to read")
    absent -= {id, weight, *decisions}
    unused = [name for name in raw.cells.columns if name in absent]
    return _Roles([name for name in free if name not in decisions], decisions, id, unused)


@dataclass(frozen=True)
class _Reader:
    parser: ColumnParser
    kinds: Mapping[str, Kind]
    symbolic: bool
    orders: Mapping[str, Sequence[str]]
    directed: set[str]

    @property
    def raw(self) -> Raw:
        return self.parser.raw

    def table(self, roles: _Roles) -> Table:
        """Read every column that has a role."""
        for name in self.raw.ignore:
            if name in roles.unused:
                keeping = f"{type_option('symbol')} keeps such a column"
                self.parser.notes.add(f"left out, as the file declares; {keeping}", name)
        conditions = [self._condition(name) for name in roles.conditions]
        parts = [self._symbols(name, fold=True) for name in roles.decisions]
        ids = None if roles.id is None else self._symbols(roles.id)
        naming = [] if self.symbolic or self.raw.settled else self._naming(conditions)
        left_out = tuple(self._symbols(name) for name in naming)
        return Table(
            tuple(column for column in conditions if column.name not in naming),
            join_decisions(parts) if parts else None,
            counting(self.raw.cells.height),
            ids or next(filter(_unique, left_out), None),
            source=self.raw.source,
            left_out=left_out,
            unused=(*roles.unused, *naming),
        )

    def _condition(self, name: str) -> Column:
        declared = self.raw.declared.get(name)
        kind = self.kinds.get(name, "symbol" if self.symbolic else None)
        if kind == "symbol" or (kind is None and name in self.orders):
            return self._symbols(name, fold=True)
        if declared and kind in (None, declared.kind):
            return self.parser.of_kind(name, declared)
        return (
            self.parser.of_kind(name, Attribute(name, kind)) if kind else self.parser.guessed(name)
        )

    def _symbols(self, name: str, *, fold: bool = False) -> Column:
        """Read a column as symbols. With `fold`, merge spellings unless something says not to."""
        declared = self.raw.declared.get(name)
        attribute = declared if declared and declared.kind == "symbol" else Attribute(name)
        if self.symbolic or name in self.kinds or not fold:
            attribute = replace(attribute, fold=False)
        elif declared is None:
            attribute = replace(attribute, fold=True)
        return self.parser.of_kind(name, attribute)

    def _naming(self, conditions: Sequence[Column]) -> list[str]:
        """Find the columns that name objects. The last condition stays, unless it names people."""
        notes, first = self.parser.notes, self.raw.cells.columns[0]
        wanted = {*self.kinds, *self.orders, *self.directed, *notes.nearly_typed}
        naming = [
            column
            for column in conditions
            if column.name not in wanted
            and names_objects(
                column, first=column.name == first, unnamed=column.name in self.raw.unnamed
            )
        ]
        if naming and len(naming) == len(conditions) and not is_personal(naming[-1]):
            naming.pop()
        for column in naming:
            notes.forget(column.name)
            notes.add(
                "left out as ID-like (row numbers, codes or names); "
                f"{type_option('symbol')}, or number, keeps such a column",
                column.name,
            )
        return [column.name for column in naming]


def _unique(column: Column) -> bool:
    return len(column.values) == len(column.codes)


def requested_orders(
    raw: Raw, options: TableOptions
) -> tuple[dict[str, Sequence[str]], dict[str, int]]:
    """Return the orders and the directions that the options give, by column."""
    increasing = {raw.find(name) for name in each_name(options.get("increasing"))}
    decreasing = {raw.find(name) for name in each_name(options.get("decreasing"))}
    if both := sorted(increasing & decreasing):
        raise OptionError(f"{raw.source}: {listed(both)} cannot be both increasing and decreasing")
    orders = {raw.find(name): symbols for name, symbols in (options.get("order") or {}).items()}
    return orders, dict.fromkeys(sorted(increasing), 1) | dict.fromkeys(sorted(decreasing), -1)


def read_weights(parser: ColumnParser, name: str) -> Floats:
    """Read a column of weights, each a number from 0 up."""
    column = parser.of_kind(name, Attribute(name, "number", low=0.0))
    if not column.codes.all():
        where = f"{parser.raw.source}, {parser.raw.place(int(column.codes.argmin()))}"
        raise TableError(f"{where}, column {name}: expected a weight, found none")
    return column.numbers()[column.codes]


def usable_rows(table: Table, parser: ColumnParser) -> Table:
    """Set aside rows with no decision or no weight; if so asked, also those with a missing cell."""
    raw, checks = parser.raw, []
    if table.decision:
        checks.append(("set aside {} with no decision", [table.decision], table.decision.codes > 0))
    if table.weights is not None:
        checks.append(("set aside {} of weight 0", [], table.weights > 0))
    if table.missing == "drop":
        complete = np.ones(len(table), dtype=bool)
        for column in table.conditions:
            complete &= column.codes > 0
        checks.append(("dropped {} with a missing cell", list(table.conditions), complete))
    kept = np.ones(len(table), dtype=bool)
    for text, columns, usable in checks:
        lost = raw.lines[kept & ~usable].tolist()
        kept &= usable
        if not kept.any():
            names = listed((c.name for c in columns if not c.codes.all()), last="or", most=5)
            lacking = f"a value of {names}" if names else "a weight above 0"
            raise TableError(f"{raw.source}: no rows are left, as each lacks {lacking}")
        if lost:
            unit = raw.unit if len(lost) == 1 else f"{raw.unit}s"
            what = text.format(counted(len(lost), "row"))
            parser.notes.add(f"{what}: {unit} {listed(lost, most=5)}")
    return table if kept.all() else table.take(kept)
