"""The values of many cases, as a column of `Cells` for each attribute."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from kb.rules.inference.node import Values
from kb.runtime.bits import Flags, Ints
from kb.tables.table import Cells
from kb.values.attribute import Value


def listed_values(cells: Cells) -> Sequence[Value | None]:
    """Return the distinct values of a column, with None for a blank."""
    if not isinstance(cells.values, np.ndarray):
        return cells.values
    values: list[Value | None] = cells.values.tolist()
    for index in np.flatnonzero(np.isnan(cells.values)).tolist():
        values[index] = None
    return values


def blanks(cells: Cells) -> Flags:
    """Flag the cases that have no value."""
    values = cells.values
    is_blank = np.isnan(values) if isinstance(values, np.ndarray) else [v is None for v in values]
    flags: Flags = np.asarray(is_blank, np.bool_)[cells.codes]
    return flags


def rows_of(columns: Mapping[str, Cells], rows: Ints) -> Iterator[Values]:
    """Yield the values of some cases, without the attributes that a case leaves out."""
    picked = [_picked(cells, rows) for cells in columns.values()]
    absent = {n: c.unknown[rows].tolist() for n, c in columns.items() if c.unknown is not None}
    for index, *values in zip(range(len(rows)), *picked, strict=True):
        case = dict(zip(columns, values, strict=True))
        for name, flags in absent.items():
            if flags[index]:
                del case[name]
        yield case


def _picked(cells: Cells, rows: Ints) -> Sequence[Value | None]:
    codes = cells.codes[rows]
    if isinstance(cells.values, np.ndarray):
        return listed_values(Cells(cells.values[codes], codes))
    return [cells.values[code] for code in codes.tolist()]
