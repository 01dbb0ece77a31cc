"""Workbooks: Excel's and OpenDocument's."""

import io
import re
import zipfile
from collections.abc import Iterator

import fastexcel
import polars as pl

from kb.errors import LimitError, OptionError, TableError, unknown_name
from kb.tables.formats.grid import SAMPLE_ROWS, decimal_mark, find_heading
from kb.tables.raw import Layout, Raw, counting
from kb.tables.source import Source, check_unpacked
from kb.values.attribute import write_value

# A sheet is loaded as one rectangle, so a stray cell far away takes the room of all between.
MAX_SHEET_CELLS = 50_000_000
_COLUMN = re.compile(rb""" r=["']([A-Z]{1,3})\d""")
_ROW = re.compile(rb"""row r=["'](\d{1,9})[^<>]*+(?<!/)>""")


def read(source: Source, layout: Layout) -> Iterator[Raw]:
    """Yield one sheet: by default the first visible one that holds a table."""
    with source.binary() as stream:
        data = stream.read()
        if zipfile.is_zipfile(io.BytesIO(data)):
            try:
                _check_size(source, zipfile.ZipFile(io.BytesIO(data)))
            except (ValueError, RuntimeError) as error:
                raise zipfile.BadZipFile(error) from error
    try:
        raw = _sheet(source, fastexcel.read_excel(data), layout)
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise TableError(f"{source.name}: not a readable workbook: {cause}") from error
    yield raw


def _sheet(source: Source, book: fastexcel.ExcelReader, layout: Layout) -> Raw:
    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    name, skip = _choose(source, book, layout.sheet), layout.skip or 0
    texts = load("string")
    sample = [[cell or "" for cell in row] for row in texts.slice(skip, SAMPLE_ROWS).rows()]
    numbered = [(line, line, row) for line, row in enumerate(sample, skip + 1)]
    heading = find_heading(source.name, numbered, layout, "row")
    cells = texts.slice(heading.line - 1)
    if cells.height:
        numbers = load("float").slice(heading.line - 1)
        cells = pl.DataFrame(list(map(_restored, cells.get_columns(), numbers.get_columns())))
    cells.columns = heading.names
    notes = heading.notes
    if layout.sheet is None and len(book.sheet_names) > 1:
        notes = (
            f"read the sheet {name!r}, of {len(book.sheet_names)}; --sheet overrides this",
            *notes,
        )
    return Raw(
        source.name,
        cells,
        counting(cells.height, heading.line),
        "row",
        unnamed=heading.unnamed,
        decimal=decimal_mark(sample) or ".",
        grid=True,
        notes=notes,
    )


def _restored(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Give back the digits that fastexcel rounds away when it writes a number as text."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False).arg_true()
    texts = texts.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
    if rounded.is_empty():
        return texts
    return texts.scatter(rounded, [write_value(number) for number in numbers.gather(rounded)])


def _choose(source: Source, book: fastexcel.ExcelReader, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is None:
        return names[0] if len(names) == 1 else _first_table(book)
    if str(wanted) in names:
        return str(wanted)
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise OptionError(f"{source.name}: {unknown_name('sheet', wanted, names)}")


def _first_table(book: fastexcel.ExcelReader) -> str:
    """Pass over hidden sheets, and over a cover sheet of one column if a wider one follows."""
    filled = []
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.visible == "visible" and sheet.width:
            if sheet.width > 1 and sheet.height > 1:
                return name
            filled.append(name)
    return [*filled, *book.sheet_names, ""][0]


def _check_size(source: Source, archive: zipfile.ZipFile) -> None:
    check_unpacked(source.name, sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        if "worksheets/" in member.filename and member.filename.endswith(".xml"):
            sheet = archive.read(member)
            rows = max(map(int, _ROW.findall(sheet)), default=0)
            letters = set(_COLUMN.findall(sheet))
            columns = max(map(_column_number, letters), default=0)
            if rows * columns > MAX_SHEET_CELLS:
                raise LimitError(
                    f"{source.name}: a sheet spans {rows:,} rows and {columns:,} columns; "
                    f"the limit is {MAX_SHEET_CELLS:,} cells"
                )


def _column_number(letters: bytes) -> int:
    return sum(26**power * (letter - 64) for power, letter in enumerate(reversed(letters)))
