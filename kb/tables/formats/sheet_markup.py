"""What only the XML of a workbook tells: percentages, uncalculated formulas, and its true size."""

import io
import posixpath
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from defusedxml.ElementTree import fromstring, iterparse

from kb.errors import LimitError
from kb.runtime.markup import local_attributes, local_name
from kb.tables.source import check_unpacked

# A row and a column, from 0.
Position = tuple[int, int]

# What a damaged archive or damaged XML raises.
DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ParseError,
    ValueError,
    LookupError,
    OverflowError,
)
# A sheet is loaded as one rectangle, so a stray cell far away takes the room of all between.
MAX_SHEET_CELLS = 50_000_000
_COLUMN = re.compile(rb""" r=["']([A-Z]{1,3})\d""")
_ROW = re.compile(rb"""row r=["'](\d{1,9})[^<>]*+(?<!/)>""")
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_REFERENCE = re.compile(r"([A-Z]{1,3})(\d{1,9})")
# The number formats that Excel has built in for percentages.
_PERCENT_FORMATS = ("9", "10")
# In the code of a number format, a sign in quotes or after \, _ or * is only shown.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


@dataclass
class Markup:
    """Positions in one sheet. They are not `known` for a workbook in a binary format."""

    known: bool = True
    percentages: list[Position] = field(default_factory=list)
    uncomputed: list[Position] = field(default_factory=list)
    merged: list[tuple[Position, Position]] = field(default_factory=list)


def cell_name(row: int, column: int) -> str:
    """Name a position as a spreadsheet does.

    >>> cell_name(0, 0), cell_name(9, 27)
    ('A1', 'AB10')
    """
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"


def check_archive(name: str, data: bytes) -> None:
    """Refuse a workbook that unpacks past the limit, or has a sheet that spans too many cells."""
    if not is_zipfile(io.BytesIO(data)):
        return
    archive = ZipFile(io.BytesIO(data))
    check_unpacked(name, sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        if "worksheets/" in member.filename and member.filename.endswith(".xml"):
            sheet = archive.read(member)
            rows = max(map(int, _ROW.findall(sheet)), default=0)
            letters = set(_COLUMN.findall(sheet))
            columns = max((_column_index(each.decode()) + 1 for each in letters), default=0)
            if rows * columns > MAX_SHEET_CELLS:
                raise LimitError(
                    f"{name}: a sheet spans {rows:,} rows and {columns:,} columns; "
                    f"the limit is {MAX_SHEET_CELLS:,} cells"
                )


def read_markup(data: bytes, sheet: str) -> Markup:
    """Return the markup of the named sheet of a workbook."""
    if data.startswith(b"PK"):
        archive = ZipFile(io.BytesIO(data))
        if "xl/workbook.xml" in archive.namelist():
            return _of_xlsx(archive, sheet)
        if "content.xml" in archive.namelist():
            return _of_ods(archive.read("content.xml"), sheet)
    return Markup(known=False)


def _of_xlsx(archive: ZipFile, name: str) -> Markup:
    book = fromstring(archive.read("xl/workbook.xml"))
    sheet = archive.read(_sheet_path(archive, book, name))
    percent_styles, markup = _percent_styles(archive), Markup()
    if not percent_styles and not _FORMULA.search(sheet):
        return markup
    results: dict[Position, str] = {}
    for position, cell in _xlsx_cells(sheet):
        if cell.get("s") in percent_styles:
            markup.percentages.append(position)
        if cell.find("{*}f") is not None:
            results[position] = cell.findtext("{*}v") or ""
            if not results[position] and cell.get("t") not in ("str", "inlineStr"):
                markup.uncomputed.append(position)
    # Libraries that cannot calculate write 0 for every formula, and ask for a calculation.
    asks = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    if asks and set(results.values()) == {"0"}:
        markup.uncomputed = list(results)
    return markup


def _sheet_path(archive: ZipFile, book: Element, name: str) -> str:
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    ids = {
        sheet.get("name"): local_attributes(sheet)["id"]
        for sheet in book.iterfind("{*}sheets/{*}sheet")
    }
    return posixpath.normpath(posixpath.join("/xl", targets[ids[name]])).lstrip("/")


def _percent_styles(archive: ZipFile) -> set[str]:
    """Return the numbers of the cell styles that show a percentage."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = fromstring(archive.read("xl/styles.xml"))
    formats: set[str | None] = set(_PERCENT_FORMATS)
    for each in styles.iterfind("{*}numFmts/{*}numFmt"):
        if "%" in _LITERAL.sub("", each.get("formatCode", "")):
            formats.add(each.get("numFmtId"))
    numbered = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number) for number, style in numbered if style.get("numFmtId") in formats}


def _xlsx_cells(sheet: bytes) -> Iterator[tuple[Position, Element]]:
    """Yield the cells of a sheet. One that does not give its position follows the one before."""
    row = -1
    for _, element in iterparse(io.BytesIO(sheet)):
        if local_name(element.tag) == "row":
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                reference = _REFERENCE.fullmatch(cell.get("r", ""))
                column = _column_index(reference[1]) if reference else column + 1
                yield (row, column), cell
            element.clear()


def _of_ods(content: bytes, name: str) -> Markup:
    markup, row = Markup(), 0
    if not re.search(rb"percentage|-spanned|:formula=", content):
        return markup
    inside = False
    for event, element in iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start" and local_name(element.tag) == "table":
            inside = local_attributes(element).get("name") == name
        elif event == "end" and local_name(element.tag) == "table-row":
            if inside:
                repeats = int(local_attributes(element).get("number-rows-repeated", 1))
                _add_ods_row(markup, element, range(row, row + repeats))
                row += repeats
            element.clear()
    return markup


def _add_ods_row(markup: Markup, element: Element, rows: range) -> None:
    column = 0
    for cell in map(local_attributes, element):
        columns = range(column, column + int(cell.get("number-columns-repeated", 1)))
        if cell.get("value-type") == "percentage":
            markup.percentages += [(row, each) for row in rows for each in columns]
        elif "formula" in cell and not cell.keys() & {"value-type", "value"}:
            markup.uncomputed.append((rows[0], column))
        height = int(cell.get("number-rows-spanned", 1))
        width = int(cell.get("number-columns-spanned", 1))
        if height * width > 1:
            markup.merged.append(((rows[0], column), (rows[0] + height - 1, column + width - 1)))
        column = columns.stop


def _column_index(letters: str) -> int:
    digits = (ord(letter) - ord("A") + 1 for letter in reversed(letters))
    return int(sum(26**power * digit for power, digit in enumerate(digits))) - 1
