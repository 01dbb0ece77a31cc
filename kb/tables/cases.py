"""Reading cases: rows whose columns are matched to attributes that are already known."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

import polars as pl

from kb.runtime.budget import Budget
from kb.runtime.lazy import Lazy
from kb.tables.columns import ColumnParser
from kb.tables.formats import memory, open_source
from kb.tables.gathering import case_chunks
from kb.tables.options import ReadingOptions
from kb.tables.raw import Raw
from kb.tables.records import names_within
from kb.tables.small_frames import plain_columns, read_plain
from kb.tables.table import Cells
from kb.values.attribute import Attribute
from kb.values.spelling import match_names


@dataclass(frozen=True)
class Cases:
    """A chunk of cases.

    Attributes:
        names: Those of all columns.
        matched: The column of each attribute that has one.
        columns: The values of those attributes.
        errors: The message for each row, from 0, that has a value which its attribute refuses.
        ids: The caller's key of each case, if the option `id` named a column.
        notes: Each guess made in reading.
    """

    n_cases: int
    names: Sequence[str]
    matched: Mapping[str, str]
    columns: Mapping[str, Cells]
    errors: Mapping[int, str]
    _parser: Lazy[ColumnParser]
    ids: list[str | None] | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.n_cases

    @cached_property
    def extra(self) -> tuple[str, ...]:
        """The columns that are no attribute's."""
        used = set(self.matched.values())
        return tuple(name for name in self.names if name not in used)

    @property
    def parser(self) -> ColumnParser:
        """What reads any column by the marks of the source. A few cases may not have needed it."""
        return self._parser()

    @property
    def raw(self) -> Raw:
        return self.parser.raw

    @property
    def cells(self) -> pl.DataFrame:
        """All columns, as they were written."""
        return self.raw.cells

    def read(self, column: str, attribute: Attribute) -> tuple[Cells, dict[int, str]]:
        """Read one more column by the same marks; also return the message for each refused row."""
        return self.parser.cells(column, attribute)


def read_cases(
    source: object,
    attributes: Mapping[str, Attribute],
    *,
    whole: Collection[str] = (),
    names: Sequence[str] | None = None,
    jobs: int | None = 1,
    **options: Unpack[ReadingOptions],
) -> Iterator[Cases]:
    """Read a file, a query, a frame or records in chunks, of which there is at least one.

    >>> [cases] = read_cases([{"Age": "70"}, {"Age": "old"}], {"age": Attribute("age", "number")})
    >>> cases.columns["age"].values.tolist(), cases.errors
    ([70.0, nan], {1: "row 2: age: expected a number, found 'old'"})

    Args:
        source: Whatever `read_table` takes.
        attributes: Those whose columns are read, by name.
        whole: Further names under which a nested record stays one column.
        names: New names for all the columns of a frame or an array, in their order.
        jobs: How many threads to use. None is one for each core.
        options: The reading options.

    Raises:
        TableError: The source is no table, or leaves its decimal mark or order of dates in doubt.
    """
    known = {*attributes, *whole}

    def parsers() -> Iterator[ColumnParser]:
        data = source
        if names is not None:
            data = dict(zip(names, memory.read(source).cells.get_columns(), strict=True))
        chunks, _ = open_source(data, options, known, jobs)
        shown: dict[str, str] = {}
        return (ColumnParser(raw, options, attributes, shown) for raw in case_chunks(chunks))

    if not options and (columns := plain_columns(source, names)):
        few = _read_few(columns, attributes, Lazy(lambda: next(parsers())))
        # A blank column `address` stands for blanks in `address.city` and the like.
        if few is not None and not any(names_within(name, known) for name in few.extra):
            return iter([few])
    return (_read_chunk(parser, attributes, jobs) for parser in parsers())


def _read_few(
    columns: Mapping[str, Sequence[object]],
    attributes: Mapping[str, Attribute],
    parser: Lazy[ColumnParser],
) -> Cases | None:
    matched = match_names(columns, attributes)
    written = {name: columns[column] for name, column in matched.items()}
    if not written or (values := read_plain(written, attributes)) is None:
        return None
    n_cases = len(next(iter(written.values())))
    return Cases(n_cases, list(columns), matched, values, {}, parser)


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
    names = raw.cells.columns
    return Cases(
        len(raw.lines), names, matched, columns, errors, Lazy(lambda: parser), ids, raw.notes
    )
