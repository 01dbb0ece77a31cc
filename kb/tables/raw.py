"""The one form that every format is read into: cells as written, and what the file declares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kb.errors import LimitError, TableError
from kb.runtime.bits import Ints
from kb.runtime.text import counted
from kb.values.attribute import Attribute

MAX_COLUMNS = 100_000
MAX_CELL_LENGTH = 100_000
MAX_UNPACKED_BYTES = 1 << 30
# For formats in which a small file can stand for a vast table.
MAX_CELLS = 500_000_000


@dataclass(frozen=True)
class Layout:
    """What the user said of how a file is laid out; None leaves it to a guess."""

    format: str | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    sheet: str | int | None = None
    header: bool | None = None
    skip: int | None = None


@dataclass(frozen=True, eq=False)
class Raw:
    """Rows of a source, untyped. Row i stands at `lines[i]`, counted from 1 in `unit`s.

    `declared`, `decision`, `id` and `ignore` are the file's own word, and `na` its marks for a
    missing cell. `decimal` is the mark that its numbers show, or "" if that is in doubt. In a
    `grid`, as typed into a spreadsheet, a blank row is no object. Where roles are `settled`,
    no column is guessed to name objects.
    """

    source: str
    cells: pl.DataFrame
    lines: Ints
    unit: str = "line"
    declared: Mapping[str, Attribute] = field(default_factory=dict)
    decision: tuple[str, ...] | None = None
    id: str | None = None
    ignore: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    unnamed: tuple[str, ...] = ()
    decimal: str = "."
    grid: bool = False
    settled: bool = False
    notes: tuple[str, ...] = ()

    def place(self, row: int) -> str:
        """Say where a row of `cells` stands, as in "line 7"."""
        return f"{self.unit} {self.lines[row]}"


def counting(rows: int, first: int = 1) -> Ints:
    """Number rows that follow one another."""
    return np.arange(first, first + rows, dtype=np.int64)


def check_size(source: str, columns: int, rows: int = 0) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS:
        raise LimitError(f"{source}: {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if columns * rows > MAX_CELLS:
        raise LimitError(
            f"{source}: {rows:,} rows of {columns:,} cells; the limit is {MAX_CELLS:,} cells"
        )


def too_long(where: str) -> LimitError:
    """Return the error for a cell past the limit."""
    return LimitError(f"{where}: a cell is longer than the limit of {MAX_CELL_LENGTH:,} characters")


def ragged(where: str, expected: int, found: int) -> TableError:
    """Return the error for a row of the wrong width."""
    hint = "; a cell that holds the separator needs quotes" if found > expected else ""
    return TableError(f"{where}: expected {counted(expected, 'cell')}, found {found:,}{hint}")


def column_names(where: str, written: Sequence[str]) -> list[str]:
    """Tidy and check the names of columns. One without a name is called after its place: c3."""
    check_size(where, len(written))
    if any(len(name) > MAX_CELL_LENGTH for name in written):
        raise too_long(where)
    names = [" ".join(name.split()) for name in written]
    counts = Counter(names)
    for place, name in enumerate(names):
        if not name:
            names[place] = f"c{place + 1}"
            while names[place] in counts:
                names[place] += "_"
        elif counts[name] > 1:
            other = names.index(name, place + 1)
            raise TableError(
                f"{where}: duplicate column name {name!r}, in columns {place + 1} and {other + 1}"
            )
    return names


def text_frame(
    source: str, names: Sequence[str], rows: Sequence[Sequence[str | None]], lines: Sequence[int]
) -> pl.DataFrame:
    """Make a frame of rows of text, which must all have a cell for each name."""
    for row, line in zip(rows, lines, strict=True):
        if len(row) != len(names):
            raise ragged(f"{source}, line {line}", len(names), len(row))
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pl.DataFrame(
        [pl.Series(name, cells, pl.String) for name, cells in zip(names, columns, strict=True)]
    )
