"""The one form that every format is read into: cells as written, and what the file declares."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kb.errors import LimitError, OptionError, TableError, unknown_name
from kb.runtime.bits import Codes, Flags, Ints
from kb.runtime.text import counted
from kb.values.attribute import Attribute
from kb.values.spelling import composed, match_names, spare_name

MAX_COLUMNS = 100_000
MAX_CELL_LENGTH = 100_000
MAX_UNPACKED_BYTES = 1 << 30
# For formats in which a small file can stand for a vast table.
MAX_CELLS = 500_000_000


@dataclass(frozen=True, eq=False)
class Raw:
    """Rows of a source, with each cell as it is stored: text, or a value of some type.

    Attributes:
        lines: Where each row stands, counted from 1 in `unit`s.
        declared: What the source declares of its columns. So are `decision`, `id`, `weight`,
            `ignore`, and `na`, its marks for a missing cell.
        unnamed: The columns that were named after their position.
        separator: What stands between the cells, in a text of several columns.
        grid: Whether people may have typed it, as into a spreadsheet. A blank row is no object.
        settled: Whether the roles are complete, so that no column is guessed to name objects.
        independent: Whether the rows are separate records, which share no marks.
        absent: By column, the rows whose record lacks it.
        faults: By column, why it cannot be read.
        hides_percentages: Whether a number may be shown as a percentage without our knowing.
    """

    source: str
    cells: pl.DataFrame
    lines: Ints
    unit: str = "line"
    declared: Mapping[str, Attribute] = field(default_factory=dict)
    decision: tuple[str, ...] | None = None
    id: str | None = None
    weight: str | None = None
    ignore: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    unnamed: tuple[str, ...] = ()
    separator: str = ""
    grid: bool = False
    settled: bool = False
    independent: bool = False
    absent: Mapping[str, Flags] = field(default_factory=dict)
    faults: Mapping[str, str] = field(default_factory=dict)
    hides_percentages: bool = False
    notes: tuple[str, ...] = ()

    def place(self, row: int) -> str:
        """Say where a row of `cells` stands, as in "line 7"."""
        return f"{self.unit} {self.lines[row]}"

    def find(self, name: str) -> str:
        """Return the column that a user means, by its name or else its position from 1."""
        columns, name = self.cells.columns, str(name)
        if name in columns:
            return name
        if found := match_names(columns, [name]):
            return found[name]
        if name.isdecimal() and 1 <= int(name) <= len(columns):
            return columns[int(name) - 1]
        raise OptionError(f"{self.source}: {unknown_name('column', name, columns)}")

    def locate(self, cells: Sequence[object], codes: Codes, texts: Collection[str]) -> str:
        """Tell which of some texts comes first, and where, in a column of `cells[codes]`."""
        row = int(np.array([str(cell).strip() in texts for cell in cells])[codes].argmax())
        return f"{str(cells[codes[row]]).strip()[:40]!r} in {self.place(row)}"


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
    """Tidy and check the names of columns. One without a name is called after its position: c3."""
    check_size(where, len(written))
    if any(len(name) > MAX_CELL_LENGTH for name in written):
        raise too_long(where)
    names = [" ".join(composed(name).split()) for name in written]
    counts = Counter(names)
    for index, name in enumerate(names):
        if not name:
            names[index] = spare_name(f"c{index + 1}", counts, "_")
        elif name.startswith("^") and name.endswith("$"):
            # polars would take it for a pattern.
            raise TableError(f"{where}: a name cannot start with ^ and end in $, as {name!r} does")
        elif counts[name] > 1:
            other = names.index(name, index + 1)
            raise TableError(
                f"{where}: duplicate column name {name!r}, in columns {index + 1} and {other + 1}"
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
