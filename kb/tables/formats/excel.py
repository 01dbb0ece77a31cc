"""Workbooks: Excel's and OpenDocument's. A cell keeps the type that it has in the sheet."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from kb.errors import OptionError, TableError, unknown_name
from kb.runtime.options import option, option_text
from kb.tables.formats import memory
from kb.tables.formats.grid import SAMPLE_ROWS, Grid
from kb.tables.formats.sheet_markup import DAMAGE, Markup, cell_name, check_archive, read_markup
from kb.tables.raw import Raw, counting
from kb.tables.source import Source
from kb.values.attribute import Percentage, write_value


@dataclass(frozen=True)
class Sheet:
    """The cells of one sheet, row by row from A1; None is an empty cell or an error value."""

    name: str
    rows: list[list[Any]]
    markup: Markup

    def fill_merged(self, first_row: int) -> None:
        """Give every cell of a merged range its value, in the rows from this index on.

        A range as wide as the table is a remark, and stays one cell.
        """
        width = max(
            (sum(cell is not None for cell in row) for row in self.rows[:SAMPLE_ROWS]), default=0
        )
        for (top, left), (bottom, right) in self.markup.merged:
            remark = right > left and right - left + 1 >= width
            if first_row <= top < len(self.rows) and left < len(self.rows[0]) and not remark:
                value = self.rows[top][left]
                for row in self.rows[top : bottom + 1]:
                    row[left : right + 1] = [value] * len(row[left : right + 1])


class Book:
    """An open workbook. `names` are those of its sheets, and `visible` of the ones not hidden."""

    def __init__(self, source: Source) -> None:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        self._source = source
        with source.binary() as stream:
            self._data = stream.read()
        with self._errors():
            check_archive(source.name, self._data)
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(self._data))
        self.names = self._book.sheet_names
        self.visible = [
            each.name
            for each in self._book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
        ]

    def size(self, name: str) -> tuple[int, int]:
        """Return the number of rows and columns that a sheet fills."""
        with self._errors():
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=False)
        return sheet.height, sheet.width

    def sheet(self, name: str, *, keep_errors: bool = False) -> Sheet:
        """Load a sheet. With `keep_errors`, an error value is its text, such as "#REF!"."""
        from python_calamine import CellError

        # The library knows the merged cells of every format but OpenDocument's.
        is_open_document = b"opendocument" in self._data[:200] or self._source.suffix == ".ods"
        with self._errors():
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=not is_open_document)
            rows: list[list[Any]] = sheet.to_python(
                skip_empty_area=False, empty_as_none=True, preserve_errors=keep_errors
            )
            markup = read_markup(self._data, name)
        if keep_errors:
            rows = [[c.value if isinstance(c, CellError) else c for c in row] for row in rows]
        if not is_open_document:
            markup.merged += sheet.merged_cell_ranges or ()
        for row, column in markup.percentages:
            inside = row < len(rows) and column < len(rows[row])
            if inside and type(rows[row][column]) in (int, float):
                rows[row][column] = Percentage(rows[row][column])
        return Sheet(name, rows, markup)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from python_calamine import CalamineError

        expected: tuple[type[Exception], ...] = (CalamineError, *DAMAGE)
        try:
            yield
        except expected as error:
            cause = str(error).partition("\n")[0]
            raise TableError(f"{self._source.name}: not a readable workbook: {cause}") from error


@dataclass(frozen=True)
class Workbook(Grid):
    """One sheet of a workbook: by default the first visible one that holds a table."""

    signatures = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    suffixes = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

    sheet: str | int | None = option(None, "The sheet of a workbook, by name or from 1.", "NAME")

    def read(self, source: Source) -> Iterator[Raw]:
        book = Book(source)
        sheet, skip = book.sheet(self._choose(source, book)), self.skip or 0
        sample = [
            (line, line, [write_value(cell) for cell in row])
            for line, row in enumerate(sheet.rows[skip : skip + SAMPLE_ROWS], skip + 1)
        ]
        heading = self.find_heading(source.name, sample, "row")
        sheet.fill_merged(heading.line - 1)
        body = sheet.rows[heading.line - 1 :]
        columns = zip(*body, strict=True) if body else [()] * len(heading.names)
        raw = memory.from_columns(list(zip(heading.names, columns, strict=True)), source.name)
        notes = heading.notes
        if self.sheet is None and len(book.names) > 1:
            choice = f"read the sheet {sheet.name!r}, of {len(book.names)}"
            notes = (f"{choice}; {option_text('sheet')} overrides this", *notes)
        faults = {
            heading.names[column]: no_result(f"{source.name}, cell {cell_name(row, column)}")
            for row, column in reversed(sheet.markup.uncomputed)
            if row >= heading.line - 1 and column < len(heading.names)
        }
        yield replace(
            raw,
            lines=counting(len(body), heading.line),
            unnamed=heading.unnamed,
            grid=True,
            notes=notes,
            faults=faults,
            hides_percentages=not sheet.markup.known,
        )

    def _choose(self, source: Source, book: Book) -> str:
        wanted, names = self.sheet, book.names
        if wanted is None:
            return names[0] if len(names) == 1 else _first_table(book)
        if str(wanted) in names:
            return str(wanted)
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise OptionError(f"{source.name}: {unknown_name('sheet', wanted, names)}")


def no_result(where: str) -> str:
    """Word the message for a formula that was never calculated."""
    return (
        f"{where}: the formula has no stored result; open the workbook in a spreadsheet and save it"
    )


def _first_table(book: Book) -> str:
    """Pass over hidden sheets, and over a cover sheet of one column if a wider one follows."""
    filled = []
    for name in book.visible:
        height, width = book.size(name)
        if height > 1 and width > 1:
            return name
        if width:
            filled.append(name)
    return [*filled, *book.names, ""][0]
