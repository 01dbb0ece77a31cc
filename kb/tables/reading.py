"""Reading a decision table from a file or a frame."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import cast, get_args

import numpy as np
import polars as pl

from kb.errors import OptionError, TableError, check_choice, unknown_name
from kb.runtime.text import counted, listed
from kb.tables.columns import ColumnParser
from kb.tables.decisions import join_decisions
from kb.tables.formats import open_source
from kb.tables.gathering import gather
from kb.tables.guessing import Guesser, Notes
from kb.tables.identifiers import names_objects
from kb.tables.orders import with_orders
from kb.tables.raw import Layout, Raw, counting
from kb.tables.table import Column, Missing, Table
from kb.values.attribute import COLUMN_KINDS, Attribute, Kind
from kb.values.spelling import DATE_ORDERS, match_names

Names = str | Iterable[str]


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
    decimal: str | None = None,
    date_order: str | None = None,
    format: str | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header: bool | None = None,
    skip: int | None = None,
) -> Table:
    """Read a table from a path, "-" (standard input), a frame, columns or records.

    The decision is what the file declares, else the last column; several act as one, and None
    gives an information system. `types` maps names to "symbol", "number", "integer", "date" or
    "interval". What the options and the file leave open is guessed, and told in `notes`.
    With `symbolic`, every column is an attribute and every value a symbol.

    >>> read_table({"age": [30, 70], "risk": ["low", "high"]})
    <Table table: 2 objects, 1 condition (age), decision risk>
    """
    check_choice("meaning of missing", missing, get_args(Missing))
    if decimal not in (None, ".", ","):
        raise OptionError(f"--decimal: expected . or , found {decimal!r}")
    if date_order is not None:
        check_choice("date order", date_order, DATE_ORDERS)
    chunks, file = open_source(source, Layout(format, separator, encoding, sheet, header, skip))
    raw = gather(chunks)
    notes = Notes({text: [] for text in raw.notes})
    kinds = {_find(raw, name): kind for name, kind in (types or {}).items()}
    raw = replace(raw, ignore=tuple(name for name in raw.ignore if name not in kinds))
    weight = weight and _find(raw, weight)
    roles = _roles(raw, decision, id, [*_each(ignore), *([weight] if weight else [])])
    for name in raw.ignore:
        if name in roles.unused:
            notes.add(
                "left out, as the file declares; --type NAME=symbol keeps such a column", name
            )
    for name, kind in kinds.items():
        check_choice("type", kind, COLUMN_KINDS)
        if kind != "symbol" and name in roles.decisions:
            raise OptionError(f"{raw.source}: {name} is the decision, which is always a symbol")
    guesser = Guesser(notes, decimal or raw.decimal, decimal is not None, date_order or "")
    reader = _Reader(raw, guesser, tuple(_each(na)), cast(dict[str, Kind], kinds), symbolic)
    table = reader.table(roles)
    if weight:
        column = ColumnParser(raw, guesser).known(
            raw.cells[weight], Attribute(weight, "number", low=0, na=())
        )
        weights = column.numbers()[column.codes]
        if np.isnan(weights).any():
            raise TableError(
                f"{raw.source}, {raw.place(int(np.isnan(weights).argmax()))}: no weight"
            )
        unused = tuple(name for name in table.unused if name != weight)
        table = replace(table, weights=weights, weight_name=weight, unused=unused)
    table = _without_gaps(table, cast(Missing, missing), raw, notes)
    if table.weights is not None:
        table = table.take(table.weights > 0)
    table = with_orders(
        replace(table, guessed_ids=id is None and table.ids is not None),
        {_find(raw, name): symbols for name, symbols in (order or {}).items()},
        {_find(raw, name): 1 for name in _each(increasing)}
        | {_find(raw, name): -1 for name in _each(decreasing)},
    )
    return replace(table, notes=notes.worded(), digest=file.digest() if file else None)


@dataclass(frozen=True)
class _Roles:
    conditions: list[str]
    decisions: list[str]
    id: str | None
    unused: list[str]


def _roles(
    raw: Raw, decision: Names | EllipsisType | None, id: str | None, ignore: Names
) -> _Roles:
    """Give each column its role. The options come before the file's own word."""
    ignored = [_find(raw, name) for name in _each(ignore)]
    id = None if id is None else _find(raw, id)
    decisions = []
    if decision is not ... and decision is not None:
        decisions = list(dict.fromkeys(_find(raw, name) for name in _each(decision)))
    for name in decisions:
        if name == id or name in ignored:
            raise OptionError(f"{raw.source}: {name} cannot be both the decision and left out")
    if id is None and raw.id not in (*decisions, *ignored):
        id = raw.id
    absent = {id, raw.id, *ignored, *raw.ignore}
    free = [name for name in raw.cells.columns if name not in absent]
    if decision is ...:
        declared = [name for name in raw.decision or () if name not in absent]
        decisions = declared if declared or raw.decision == () else free[-1:]
    if not free and not decisions:
        raise TableError(f"{raw.source}: no column is left to read")
    absent -= {id, *decisions}
    unused = [name for name in raw.cells.columns if name in absent]
    return _Roles([name for name in free if name not in decisions], decisions, id, unused)


@dataclass(frozen=True)
class _Reader:
    raw: Raw
    guesser: Guesser
    na: tuple[str, ...]
    kinds: Mapping[str, Kind]
    symbolic: bool

    def table(self, roles: _Roles) -> Table:
        """Type every column that has a role."""
        cells = {series.name: series for series in self.raw.cells.get_columns()}
        conditions = [self._condition(cells[name]) for name in roles.conditions]
        parts = [self._symbols(cells[name], fold=True) for name in roles.decisions]
        ids = None if roles.id is None else self._symbols(cells[roles.id])
        naming = [] if self.symbolic or self.raw.settled else self._naming(conditions)
        left_out = tuple(self._symbols(cells[name]) for name in naming)
        return Table(
            tuple(column for column in conditions if column.name not in naming),
            join_decisions(parts) if parts else None,
            counting(self.raw.cells.height),
            ids or next(filter(_unique, left_out), None),
            source=self.raw.source,
            left_out=left_out,
            unused=(*roles.unused, *naming),
        )

    def _attribute(self, name: str, kind: Kind | None = None) -> Attribute:
        """Return what the file declares of a column, unless it is to be of another kind."""
        attribute = self.raw.declared.get(name) or Attribute(name)
        na = tuple(dict.fromkeys((*attribute.na, *self.raw.na, *map(str.strip, self.na))))
        if kind is not None and kind != attribute.kind:
            return Attribute(name, kind, na=na)
        values = tuple(value for value in attribute.values if value not in self.na)
        return replace(attribute, values=values, na=na)

    def _condition(self, series: pl.Series) -> Column:
        name, parser = series.name, ColumnParser(self.raw, self.guesser)
        kind = self.kinds.get(name, "symbol" if self.symbolic else None)
        if kind or name in self.raw.declared:
            return parser.known(series, self._attribute(name, kind))
        return parser.guessed(series, self._attribute(name))

    def _symbols(self, series: pl.Series, *, fold: bool = False) -> Column:
        name = series.name
        attribute = self._attribute(name, "symbol")
        if fold and not (self.symbolic or name in self.kinds or name in self.raw.declared):
            attribute = replace(attribute, fold=True)
        return ColumnParser(self.raw, self.guesser).known(series, attribute)

    def _naming(self, conditions: Sequence[Column]) -> list[str]:
        """Find the columns that name objects, but never leave a table without conditions."""
        notes, first = self.guesser.notes, self.raw.cells.columns[0]
        naming = [
            column.name
            for column in conditions
            if column.name not in self.kinds
            and column.name not in notes.doubted
            and names_objects(
                column, first=column.name == first, unnamed=column.name in self.raw.unnamed
            )
        ]
        if len(naming) == len(conditions):
            naming = naming[:-1]
        for name in naming:
            notes.forget(name)
            notes.add(
                "left out as ID-like (row numbers, codes or names); "
                "--type NAME=symbol or =number keeps such a column",
                name,
            )
        return naming


def _unique(column: Column) -> bool:
    return len(column.values) == len(column.codes)


def _without_gaps(table: Table, missing: Missing, raw: Raw, notes: Notes) -> Table:
    """Set aside the rows that lack a decision, and if so asked those that lack any value."""
    kept = np.ones(len(table), dtype=bool)
    checks = [([table.decision], "set aside {} with no decision")] if table.decision else []
    if missing == "drop":
        checks.append((list(table.conditions), "dropped {} with a missing cell"))
    for columns, text in checks:
        before = kept.copy()
        for column in columns:
            kept &= column.codes > 0
        if len(lost := raw.lines[before & ~kept]):
            what = text.format(counted(len(lost), "row"))
            if not kept.any():
                lacking = listed((c.name for c in columns if not c.codes.all()), last="or", most=5)
                raise TableError(
                    f"{raw.source}: no rows are left, as each lacks a value of {lacking}"
                )
            notes.add(f"{what}: {raw.unit}{'s' * (len(lost) > 1)} {listed(lost.tolist(), most=5)}")
    return replace(table if kept.all() else table.take(kept), missing=missing)


def _each(names: Names) -> Iterator[str]:
    return map(
        str, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    )


def _find(raw: Raw, name: str) -> str:
    """Return the column that a user means, by its name or else its place from 1."""
    columns, name = raw.cells.columns, str(name)
    if name in columns:
        return name
    if found := match_names(columns, [name]):
        return found[name]
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    raise OptionError(f"{raw.source}: {unknown_name('column', name, columns)}")
