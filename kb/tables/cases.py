"""Reading cases: rows whose columns are matched to attributes that are already known."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from kb.runtime.budget import Budget
from kb.tables.columns import ColumnParser
from kb.tables.formats import open_source
from kb.tables.gathering import case_chunks
from kb.tables.options import ReadingOptions
from kb.tables.raw import Raw
from kb.tables.table import Cells
from kb.values.attribute import Attribute


@dataclass(frozen=True)
class Cases:
    """A chunk of cases.

    Attributes:
        columns: The values of each attribute that has a column.
        errors: The message for each row, from 0, that has a value which its attribute refuses.
        ids: The caller's key of each case, if the option `id` named a column.
    """

    parser: ColumnParser
    columns: Mapping[str, Cells]
    errors: Mapping[int, str]
    ids: list[str | None] | None

    def __len__(self) -> int:
        return len(self.raw.lines)

    @property
    def raw(self) -> Raw:
        return self.parser.raw

    @property
    def matched(self) -> Mapping[str, str]:
        """The column of each attribute that has one."""
        return self.parser.matched

    @property
    def cells(self) -> pl.DataFrame:
        """All columns, as they were written."""
        return self.raw.cells

    @property
    def extra(self) -> tuple[str, ...]:
        """The columns that are no attribute's."""
        used = set(self.matched.values())
        return tuple(name for name in self.cells.columns if name not in used)

    def read(self, column: str, attribute: Attribute) -> tuple[Cells, dict[int, str]]:
        """Read one more column by the same marks; also return the message for each refused row."""
        return self.parser.cells(column, attribute)


def read_cases(
    source: object,
    attributes: Mapping[str, Attribute],
    *,
    whole: Collection[str] = (),
    jobs: int | None = 1,
    **options: Unpack[ReadingOptions],
) -> Iterator[Cases]:
    """Read a file, a query, a frame or records in chunks, of which there is at least one.

    A nested record stays one column if it is an attribute, or among `whole`.

    >>> [cases] = read_cases([{"Age": "70"}, {"Age": "old"}], {"age": Attribute("age", "number")})
    >>> cases.columns["age"].values.tolist(), cases.errors
    ([70.0, nan], {1: "row 2: age: expected a number, found 'old'"})

    Raises:
        TableError: The source is no table, or leaves its decimal mark or order of dates in doubt.
    """
    chunks, _ = open_source(source, options, whole={*attributes, *whole})
    shown: dict[str, str] = {}
    parsers = (ColumnParser(raw, options, attributes, shown) for raw in case_chunks(chunks))
    return (_read_chunk(parser, attributes, jobs) for parser in parsers)


def _read_chunk(
    parser: ColumnParser, attributes: Mapping[str, Attribute], jobs: int | None
) -> Cases:
    raw, matched = parser.raw, parser.matched
    parts = Budget(jobs=jobs).map(
        lambda name: parser.cells(matched[name], attributes[name]),
        list(matched),
        steps=20 * len(matched) * len(raw.lines),
    )
    columns, errors = {}, dict[int, str]()
    for name, (cells, refused) in zip(matched, parts, strict=True):
        columns[name] = cells
        for row, message in refused.items():
            errors.setdefault(row, f"{raw.place(row)}: {message}")
    ids = None
    if (key := parser.options.get("id")) is not None:
        keys = parser.of_kind(raw.find(key), Attribute(key, na=("",)))
        texts = [None, *map(str, keys.values)]
        ids = [texts[code] for code in keys.codes.tolist()]
    return Cases(parser, columns, errors, ids)
