"""From readings to an interval table: the minimum and maximum of each window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kb.errors import OptionError, TableError, unknown_name
from kb.runtime.bits import Ints
from kb.runtime.options import option_text
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted, listed
from kb.tables.coding import column_of
from kb.tables.packing import Packed
from kb.tables.raw import counting
from kb.tables.table import MISSING, Column, Table
from kb.values.attribute import NUMERIC, Attribute

_SPANNED = NUMERIC | {"interval"}


@json_fields(schema="risk/windows")
@dataclass(frozen=True)
class Windows(Result):
    """The output of `kb windows`. `intervals` are the columns that hold intervals."""

    readings: int
    windows: int
    intervals: list[str]
    output: str
    notes: list[str]


def windows(table: Table, *, size: int, by: str | Iterable[str] = (), full: bool = False) -> Table:
    """Turn each `size` readings in a row into one object, whose numbers become intervals.

    Readings that agree on the columns `by` form a group, even where groups interleave. A window
    never spans two groups or two decisions, so some are shorter; `full` leaves those out. Missing
    readings are passed over. A symbol is kept where the window agrees on it, and is else missing.
    Ids and dates are left out. `notes` tell what happened.

    >>> from kb.tables.reading import read_table
    >>> readings = read_table({"load": [6, 2, 5, 9], "state": ["ok", "ok", "ok", "worn"]})
    >>> windows(readings, size=2).to_frame().rows()
    [([2.0, 6.0], 'ok'), ([5.0, 5.0], 'ok'), ([9.0, 9.0], 'worn')]

    Args:
        table: The readings, one in each row.
        size: How many readings make a window.
        by: The columns that tell the groups apart.
        full: Whether to leave out the windows of fewer readings.

    Returns:
        A table with one object for each window.

    Raises:
        OptionError: `size` is below 1, or `by` names no column.
        TableError: No column holds numbers, or with `full` no window is full.
    """
    if size < 1:
        raise OptionError(f"{option_text('size')}: expected 1 or more readings, found {size}")
    keys = _keys(table, [by] if isinstance(by, str) else list(by))
    others = [column for column in table.conditions if column not in keys]
    if not any(column.attribute.kind in _SPANNED for column in others):
        raise TableError(f"{table.source}: expected a column of numbers to make intervals of")
    rows, starts = _divide(table, keys, min(size, len(table)))
    lengths = np.diff(starts, append=len(rows))
    kept = np.flatnonzero(lengths >= (size if full else 1))
    if not len(kept):
        raise TableError(
            f"{table.source}: no window is full; the longest has {lengths.max()} of {size} readings"
        )
    dates = [column for column in others if column.attribute.kind in ("date", "time")]
    outside = [key for key in keys if key not in table.conditions and key is not table.decision]
    conditions = [
        _spanned(column, rows, starts)
        if column in others and column.attribute.kind in _SPANNED
        else _agreed(column, rows, starts)
        for column in (*outside, *table.conditions)
        if column not in dates
    ]
    notes = _notes(conditions, dates, int((lengths < size).sum()), size, full)
    return Table(
        tuple(column.take(kept) for column in conditions),
        table.decision and table.decision.take(rows[starts[kept]]),
        counting(len(kept)),
        missing="any" if table.missing == "any" else "value",
        notes=(*table.notes, *notes),
        source=table.source,
    )


def _keys(table: Table, names: list[str]) -> list[Column]:
    columns = {column.name: column for column in (*table.left_out, *table.columns)}
    for name in names:
        if name not in columns:
            cause = unknown_name("column", name, columns)
            raise OptionError(f"{table.source}: {option_text('by')}: {cause}")
    return [columns[name] for name in dict.fromkeys(names)]


def _divide(table: Table, keys: list[Column], size: int) -> tuple[Ints, Ints]:
    """Return the rows, group after group, and where among them each window starts."""
    groups = Packed.of([replace(key, cuts=None) for key in keys], len(table)).blocks()[0]
    rows = np.argsort(groups, kind="stable")
    begins = np.diff(groups[rows], prepend=-1) != 0
    if table.decision:
        begins |= np.diff(table.decision.codes[rows], prepend=-1) != 0
    indices = np.arange(len(rows))
    since_beginning = indices - np.maximum.accumulate(indices * begins)
    return rows, np.flatnonzero(since_beginning % size == 0)


def _spanned(column: Column, rows: Ints, starts: Ints) -> Column:
    """Return the interval from the least to the greatest number of each window."""
    ends = np.full((len(column.values) + 1, 2), np.nan)
    if column.values:
        ends[1:] = np.array(column.values).reshape(len(column.values), -1)
    codes = column.codes[rows]
    lows = np.fmin.reduceat(ends[codes, 0], starts).tolist()
    highs = np.fmax.reduceat(ends[codes, 1], starts).tolist()
    values = [(low, high) if low <= high else None for low, high in zip(lows, highs, strict=True)]
    return column_of(
        Attribute(column.name, "interval"), values, np.arange(len(starts), dtype=np.int32)
    )


def _agreed(column: Column, rows: Ints, starts: Ints) -> Column:
    """Return the one value of each window; missing where its readings differ."""
    codes = column.codes[rows]
    highest = np.maximum.reduceat(codes, starts)
    lowest = np.minimum.reduceat(np.where(codes == MISSING, codes.max(), codes), starts)
    return replace(column, codes=np.where(lowest == highest, highest, MISSING), cuts=None)


def _notes(
    made: list[Column], dates: list[Column], n_short: int, size: int, full: bool
) -> list[str]:
    notes = []
    if dates:
        notes.append(f"{listed((c.name for c in dates), most=5)}: left out, as dates or times")
    if unsettled := [c.name for c in made if c.attribute.kind == "symbol" and not c.codes.all()]:
        notes.append(
            f"{listed(unsettled, most=5)}: missing where a window has no one value; "
            f"{option_text('by', 'NAME')} keeps the values apart"
        )
    if n_short:
        short = f"{counted(n_short, 'window')} of fewer than {size:,} readings"
        kept = f"kept {short}; {option_text('full', True)} leaves such out"
        notes.append(f"left out {short}" if full else kept)
    return notes
