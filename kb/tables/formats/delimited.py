"""CSV, TSV and their kin, read in blocks of whole lines.

Python's `csv` defines what a file means. polars reads the blocks in which it must agree: those
with one full row on each line, and quotes only around whole cells.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, ClassVar, TextIO

import numpy as np
import polars as pl

from kb.errors import OptionError, TableError
from kb.runtime.bits import Ints
from kb.runtime.options import option, option_text
from kb.tables.formats.escaping import unescape_formulas, unescaped
from kb.tables.formats.grid import SAMPLE_ROWS, Grid, Row
from kb.tables.raw import Raw, check_size, counting, text_frame, too_long
from kb.tables.source import NUL, Source

if TYPE_CHECKING:
    from _csv import Reader

BLOCK = 1 << 23
SPACE = " "
# In order of preference: a file with semicolons may have as many decimal commas.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", SPACE: "space"}
_SAMPLE_LENGTH = 1 << 20
_DECLARED = re.compile(r'"?sep=(.)"?')


@dataclass(frozen=True)
class Delimited(Grid):
    """CSV, TSV and their kin."""

    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv")

    separator: str | None = option(None, "Between cells: a character, tab or space.", "CHAR")

    def read(self, source: Source) -> Iterator[Raw]:
        head = _head(source, self.skip or 0)
        separator = _given_separator(self.separator)
        if head and (declared := _DECLARED.fullmatch(head[0][1])):
            separator, head = separator or _given_separator(declared[1]), head[1:]
        notes = []
        if separator is None:
            separator = _guess_separator([line for _, line in head], source.suffix)
            if separator != ("\t" if source.suffix == ".tsv" else ","):
                notes.append(
                    f"the separator is {separator!r} ({SEPARATORS[separator]}); "
                    f"{option_text('separator')} overrides this"
                )
        with source.text() as text:
            first = head[0][0] if head else 1
            lines = islice(iter(lambda: source.next_line(text), ""), first - 1, None)
            rows = _records(source, lines if head else (), separator, first)
            sample = list(islice(rows, len(head)))
        sample = [(start, end, list(map(unescaped, row))) for start, end, row in sample]
        heading = self.find_heading(source.name, sample)
        for cells, numbers in blocks(source, heading.names, separator, heading.line):
            yield Raw(
                source.name,
                cells,
                numbers,
                unnamed=heading.unnamed,
                separator=separator if len(heading.names) > 1 else "",
                grid=True,
                notes=(*notes, *heading.notes),
            )


def ragged_rows(source: Source, separator: str) -> Iterator[tuple[int, Row]]:
    """Yield every row as it is, however many cells it has, with its number from 1."""
    lines = (f"{line}\n" for _, line in source.lines())
    for number, (_, _, row) in enumerate(_records(source, lines, separator, 1), 1):
        yield number, list(map(unescaped, row))


def blocks(
    source: Source, names: Sequence[str], separator: str, line: int
) -> Iterator[tuple[pl.DataFrame, Ints]]:
    """Yield the rows from `line` on, with the line of each; at least one frame, if an empty one.

    An empty line is no row, unless it stands between the rows of a single column.
    """
    with source.text() as text:
        for _ in range(line - 1):
            source.next_line(text)
        while True:
            block, ahead = _next_block(source, text)
            if "\0" in block:
                raise source.undecodable(line + block.count("\n", 0, block.index("\0")), NUL)
            if (cells := _regular(block, names, separator)) is not None:
                yield _restored(cells, block), counting(cells.height, line)
                line += cells.height
            else:
                more = iter(lambda: source.next_line(text), "")
                cells, numbers, line = _irregular(source, block, more, names, separator, line)
                yield _restored(cells, block), numbers
            if not ahead:
                return


def _restored(cells: pl.DataFrame, block: str) -> pl.DataFrame:
    return unescape_formulas(cells) if "'" in block else cells


def _next_block(source: Source, text: TextIO) -> tuple[str, bool]:
    """Read whole lines, ending on one that is not empty, and tell whether more may follow."""
    parts = [text.read(BLOCK), source.next_line(text)]
    while parts[-1].isspace():
        parts.append(source.next_line(text))
    if parts[-1]:
        return "".join(parts), True
    block = "".join(parts).rstrip("\r\n")
    return block and block + "\n", False


def _regular(block: str, names: Sequence[str], separator: str) -> pl.DataFrame | None:
    """Read a block with polars; return None if it might read it otherwise than `csv` does."""
    if separator == SPACE or not block:
        return None
    data = block.encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    octets = np.frombuffer(data, np.uint8)
    ends, marks = octets == ord("\n"), octets == ord(separator)
    if b"\r" in data or not ends[-1]:
        return None
    if b'"' in data:
        quotes = octets == ord('"')
        indices, bounds = np.flatnonzero(quotes), ends | marks | quotes
        inside = np.logical_xor.accumulate(quotes)
        if (inside & ends).any() or not bounds[indices[::2] - 1].all():
            return None
        if not bounds[indices[1::2] + 1].all():
            return None
        marks &= ~inside
    rows, width = int(np.count_nonzero(ends)), len(names)
    if np.count_nonzero(marks) != rows * (width - 1):
        return None
    # Under a first row of our own, polars cannot take the data for a mark of encoding or packing.
    top = separator.join(['""'] * width).encode() + b"\n"
    try:
        cells = pl.read_csv(top + data, has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.ComputeError:
        return None
    cells.columns = list(names)
    # The separators add up, so a long row comes with a short one, which polars fills with blanks.
    if cells[names[-1]].has_nulls():
        last_of_rows = np.flatnonzero(marks | ends)[width - 1 :: width]
        if not ends[last_of_rows].all():
            return None
    return cells.slice(1) if cells.height == rows + 1 else None


def _irregular(
    source: Source, block: str, more: Iterable[str], names: Sequence[str], separator: str, line: int
) -> tuple[pl.DataFrame, Ints, int]:
    """Read a block and the rest of its last row; return also the number of the next line."""
    lines = io.StringIO(block, newline="").readlines()
    rows, numbers, end = [], [], line + len(lines)
    for first, last, row in _records(source, chain(lines, more) if lines else (), separator, line):
        blank = len(row) != len(names) and not "".join(row).strip()
        if not blank or len(names) == 1:
            rows.append([None] if blank else [cell or None for cell in row])
            numbers.append(first)
        if last + 1 >= end:
            end = last + 1
            break
    return text_frame(source.name, names, rows, numbers), np.array(numbers, np.int64), end


def _records(
    source: Source, lines: Iterable[str], separator: str, line: int
) -> Iterator[tuple[int, int, Row]]:
    """Yield rows, each with its first and last line."""
    taken: list[str] = []

    def watched() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text
        taken.append("")

    reader = _reader(watched(), separator)
    done = 0
    try:
        for row in reader:
            if len(taken) > 1 and not _well_quoted(taken, separator):
                raise TableError(f"{source.at(line + done)}: a quote is not closed")
            taken.clear()
            check_size(source.name, len(row))
            yield line + done, line + reader.line_num - 1, row
            done = reader.line_num
    except csv.Error:
        if reader.line_num > done + 1:
            raise TableError(
                f"{source.at(line + done)}: a quote is not closed within the limit on a cell"
            ) from None
        raise too_long(source.at(line + done)) from None


def _well_quoted(lines: list[str], separator: str) -> bool:
    """Check a row of several lines, lest one stray quote swallow the rows up to the next."""
    padding = re.compile(f'" +(?={re.escape(separator)}|\\s*$)')
    tidy = lines if separator == SPACE else [padding.sub('"', line) for line in lines]
    try:
        list(_reader(tidy, separator, strict=True))
    except csv.Error:
        return False
    return True


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> "Reader":
    if separator == SPACE:
        lines = (line.strip().replace("\t", SPACE) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _head(source: Source, skip: int) -> list[tuple[int, str]]:
    head: list[tuple[int, str]] = []
    length = 0
    for number, line in islice(source.lines(), skip, None):
        if head or line.strip():
            head.append((number, line))
            length += len(line)
        if len(head) == SAMPLE_ROWS or (length > _SAMPLE_LENGTH and len(head) > 5):
            break
    return head


def _given_separator(text: str | None) -> str | None:
    if text is None:
        return None
    separator = {"\\t": "\t", **{name: mark for mark, name in SEPARATORS.items()}}.get(text, text)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise OptionError(
            f"{option_text('separator')}: expected one character, tab or space, found {text!r}"
        )
    return separator


def _guess_separator(lines: Sequence[str], suffix: str) -> str:
    """Choose the separator that cuts the most lines into one number of cells."""
    lines = [line for line in lines if line.strip()]
    usual = "\t" if suffix == ".tsv" else ","
    if len(lines) > 1 and not set(lines[0]) & set(",;\t|"):
        numbers = all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*|\?", line) for line in lines[1:])
        if numbers and any("," in line for line in lines):
            return ";"
    shares = {separator: _agreement(lines, separator) for separator in SEPARATORS}
    if shares.pop(SPACE) >= 1 and suffix not in (".csv", ".tsv") and not any(shares.values()):
        return SPACE
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] > 0.5 or shares[best] > shares[usual] + 0.5 else usual


def _agreement(lines: Sequence[str], separator: str) -> float:
    """Return the share of rows of the commonest width; the first row counts a little more."""
    try:
        widths = [len(row) for row in _reader(lines, separator)]
    except csv.Error:
        return 0
    counts = Counter(width for width in widths if width > 1)
    if not counts or (separator == SPACE and len(set(widths)) > 1):
        return 0
    width, count = counts.most_common(1)[0]
    share = count / len(widths)
    # Only a title stands above the header, so a lone wide row does not make a table.
    return share + 0.25 if widths[0] == width else share if count > 1 else 0
