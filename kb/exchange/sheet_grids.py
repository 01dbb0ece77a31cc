"""Finding the decision tables in a CSV file or a workbook."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kb.errors import RuleError
from kb.tables.formats.delimited import ragged_rows
from kb.tables.formats.excel import Book, Workbook, no_result
from kb.tables.formats.sheet_markup import cell_name
from kb.tables.source import Source
from kb.values.attribute import write_value

# The sheet that holds only statements of the rule language.
DECLARATIONS = "Declarations"
OUTPUT = re.compile(r"then(?:\s*:\s*|\s+)(.+)", re.IGNORECASE)

_HEADER_WITHIN, _MAX_PREAMBLE = 1 << 20, 1000
_OUTPUT_CELL = re.compile(r'(^|[,;\t|])\s*"?then[\s:]', re.IGNORECASE)
_HEADER_LINE = re.compile(
    r'([,;\t|])\s*"?then[\s:]|^\s*"?then[\s:][^,;\t|]*([,;\t|])', re.IGNORECASE
)


@dataclass
class Grid:
    """The cells of a sheet or of a text file, by the index of their row."""

    where: str
    rows: dict[int, Sequence[object]]
    separator: str = ""
    only_statements: bool = False

    def at(self, row: int, column: int) -> str:
        return f"{self.where}, cell {cell_name(row, column)}"

    @property
    def header(self) -> int | None:
        """The first row that names an output."""
        return next((index for index, row in self.rows.items() if _is_header(row)), None)

    def preamble(self) -> Iterator[tuple[int, int, str]]:
        """Yield each line above the names, with its row and column, and its cells joined."""
        header = self.header
        for index, row in self.rows.items():
            if index == header or (header is None and not self.only_statements):
                return
            filled = [column for column, cell in enumerate(row) if cell_text(cell)]
            if filled:
                text = ", ".join(cell_text(row[column]) for column in filled)
                yield index, filled[0], text.replace(":, ", ": ", 1)


def read_grids(content: bytes, file: str) -> list[Grid]:
    """Return each visible sheet of a workbook, or a text file if it may hold a table."""
    source = Source(file, content=content)
    if content.startswith(Workbook.signatures) or source.suffix in Workbook.suffixes:
        book = Book(source)
        return [_sheet_grid(source, book, name) for name in book.visible]
    # A file of cases beside the rules may be in any encoding.
    start = content[:_HEADER_WITHIN].replace(b"\0", b"").decode(errors="replace")
    lines = start.lstrip("\ufeff\ufffd").splitlines()[:_MAX_PREAMBLE]
    if not any(map(_OUTPUT_CELL.search, lines)):
        return []
    marks = next(filter(None, map(_HEADER_LINE.search, lines)), None)
    separator = marks[1] or marks[2] if marks else ","
    rows = {line - 1: row for line, row in ragged_rows(source, separator)}
    return [Grid(source.name, dict(rows), separator)]


def _sheet_grid(source: Source, book: Book, name: str) -> Grid:
    sheet = book.sheet(name, keep_errors=True)
    where, only_statements = f"{source.name}, sheet {name}", name.lower() == DECLARATIONS.lower()
    grid = Grid(where, dict(enumerate(sheet.rows)), only_statements=only_statements)
    if (header := grid.header) is not None:
        sheet.fill_merged(header + 1)
        for row, column in sheet.markup.uncomputed:
            if row >= header:
                raise RuleError(no_result(grid.at(row, column)))
    return grid


def cell_text(cell: object) -> str:
    """Return a cell as text on one line."""
    return re.sub(r"\s*[\r\n]\s*", " ", write_value(cell)).strip()


def _is_header(row: Sequence[object]) -> bool:
    return any(isinstance(cell, str) and OUTPUT.fullmatch(cell_text(cell)) for cell in row)
