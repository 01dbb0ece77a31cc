"""Taking an object's row, or a column of names, out of every table that a base has stored."""

from collections import defaultdict
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import Connection, delete, select

from kb.errors import OptionError
from kb.rules.inference.evidence import matches
from kb.rules.model.ruleset import RuleSet
from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.storage import datasets, history, schema, sources
from kb.storage.database import Row, insert_rows
from kb.storage.datasets import Dataset
from kb.storage.history import Part
from kb.storage.names import is_table_source, short_name, table_source
from kb.tables.frames import from_frame
from kb.values.attribute import write_value

# A stored frame starts with the numbers of its objects.
_NUMBER = pl.first()


class Finding(NamedTuple):
    """How many rows an object has, the rules that rest on them, and what else to know."""

    n_rows: int
    rules: list[str]
    notes: list[str]


class _Use(NamedTuple):
    """A dataset's digest, with the newest version that holds it and its source there."""

    digest: str
    source: str
    version: int
    part: Part


class _Sighting(NamedTuple):
    """A row of the object, less its id, and whether no other row there has the same cells."""

    number: int
    cells: dict[str, Any]
    distinct: bool


class TableEraser:
    """Marks what is to go, and then rewrites the datasets, within the caller's transaction."""

    def __init__(self, connection: Connection, goal: str | None) -> None:
        self._connection = connection
        self._erasures = history.replacements(connection)
        self._uses: dict[str, _Use] = {}
        for version in range(1, history.newest(connection) + 1):
            self._uses |= {use.digest: use for use in self._uses_in(version)}
        self._chosen = [
            use for use in self._uses.values() if goal is None or use.source == table_source(goal)
        ]
        self._chunks: dict[str, pl.DataFrame] = {}
        self._last_read: datasets.Stored | None = None
        self._sightings: dict[str, list[_Sighting]] = defaultdict(list)
        self._rows_to_go: dict[str, list[int]] = {}
        self._ids_to_go: set[str] = set()

    def find(self, key: str, version: int | str | None) -> Finding:
        """Mark the rows of an object.

        An id names it in any table. A number names a row of the newest table, or of that in
        `version`. The decision's other tables lose the row that has the same cells.
        """
        for use in self._chosen:
            if name := datasets.ids_name(self._dataset(use)):
                self._mark(use, pl.col(name) == key)
        by_number = not self._sightings and key.isascii() and key.isdigit() and len(key) < 19
        if by_number:
            self._mark_number(int(key), version)
        doubtful = [
            use.version
            for use in self._chosen
            if use.source in self._sightings
            and use.digest not in self._rows_to_go
            and not self._mark_alike(use, by_number=by_number)
        ]
        notes = [
            f"version {number} has a row that may be the same object, and stays; "
            f"erase it by its number, with {option_text('version', number)}"
            for number in doubtful
        ]
        marked = [use for use in self._chosen if use.digest in self._rows_to_go]
        newest = {use.source: use for use in sorted(marked, key=lambda use: use.version)}.values()
        n_rows = sum(len(self._rows_to_go[use.digest]) for use in newest)
        return Finding(n_rows, [name for use in newest for name in self._resting(use)], notes)

    def find_ids(self) -> list[str]:
        """Mark the columns that name objects, and return their names."""
        names = {use.digest: datasets.ids_name(self._dataset(use)) for use in self._chosen}
        self._ids_to_go = {digest for digest, name in names.items() if name}
        return sorted({name for name in names.values() if name})

    def rewrite(self) -> tuple[dict[str, str], dict[str, str]]:
        """Take out what was marked. Return the new digest of each source and dataset, by the old.

        A source changes only if it is of format 1, and so held its dataset within itself.
        """
        connection, marked = self._connection, self._rows_to_go.keys() | self._ids_to_go
        new_sources: dict[str, str] = {}
        new_datasets: dict[str, str] = {}
        rows: dict[str, Row] = {}
        parents: dict[str, datasets.Stored] = {}
        chunks_in_use: set[str] = set()
        # Datasets are patches to each other, so all are stored again.
        for use in self._uses.values():
            dataset = self._dataset(use)
            if use.digest in marked:
                self._scrub(use, dataset)
            chunks_in_use.update(dataset["chunks"])
            if not use.part.dataset and use.digest not in marked:
                continue  # it stays within its source, as format 1 stored it
            stored, row = datasets.to_row(dataset, parents.get(use.source))
            if stored.digest not in rows:  # two tables may have become equal
                rows[stored.digest], parents[use.source] = row, stored
            if use.digest in marked:
                new_datasets[use.digest] = stored.digest
            if not use.part.dataset:
                source = sources.pack(self._rules(use, dataset))
                sources.delete(connection, use.digest)
                new_sources[use.digest] = sources.save(connection, source)
        connection.execute(delete(schema.datasets))
        insert_rows(connection, schema.datasets, list(rows.values()))
        for digest in set(connection.scalars(select(schema.chunks.c.digest))) - chunks_in_use:
            connection.execute(delete(schema.chunks).filter_by(digest=digest))
        return new_sources, new_datasets

    def _uses_in(self, version: int) -> list[_Use]:
        parts = history.contents(self._connection, version, self._erasures).sources
        return [
            _Use(part.dataset or part.digest, name, version, part)
            for name, part in parts.items()
            if is_table_source(name) and (part.dataset or self._inner_dataset(part))
        ]

    def _mark(self, use: _Use, test: pl.Expr) -> None:
        dataset = self._dataset(use)
        frame = self._frame(dataset)
        for number, *_ in frame.filter(test).rows():
            self._rows_to_go.setdefault(use.digest, []).append(number)
            row = frame.filter(_NUMBER.eq(number)).select(_described(dataset))
            cells = row.row(0, named=True)
            sighting = _Sighting(number, cells, len(_rows_with(frame, cells)) == 1)
            if sighting not in self._sightings[use.source]:
                self._sightings[use.source].append(sighting)

    def _mark_number(self, number: int, version: int | str | None) -> None:
        """Mark a row of each decision's newest table up to a version, if it has no id."""
        latest: dict[str, _Use] = {}
        for each in range(1, history.resolve(self._connection, version) + 1):
            latest |= {use.source: use for use in self._uses_in(each)}
        chosen = {use.digest for use in self._chosen}
        for use in (use for use in latest.values() if use.digest in chosen):
            dataset = self._dataset(use)
            # Ids that the caller chose are what people know objects by, and may be numbers too.
            name = None if datasets.guessed_ids(dataset) else datasets.ids_name(dataset)
            self._mark(use, _NUMBER.eq(number) & (pl.col(name).is_null() if name else True))
        if len(self._sightings) > 1:
            goals = map(short_name, self._sightings)
            raise OptionError(
                f"several tables have a row {number}; choose with {option_text('goal')}: "
                f"{listed(goals, last='or')}"
            )

    def _mark_alike(self, use: _Use, *, by_number: bool) -> bool:
        """Mark the object in a table that does not name it. Return whether that leaves no doubt."""
        dataset = self._dataset(use)
        if not by_number and datasets.ids_name(dataset):
            return True
        frame, numbers, doubt = self._frame(dataset), set(), False
        for number, cells, distinct in self._sightings[use.source]:
            alike = _rows_with(frame, cells)
            if number in alike:
                numbers.add(number)
            elif distinct and len(alike) == 1:
                numbers.update(alike)
            else:
                doubt = doubt or bool(alike) or number in frame.to_series()
        if numbers:
            self._rows_to_go[use.digest] = sorted(numbers)
        return bool(numbers) or not doubt

    def _resting(self, use: _Use) -> list[str]:
        """Return the rules that match the marked rows."""
        dataset = self._dataset(use)
        rows = self._frame(dataset).filter(_NUMBER.is_in(self._rows_to_go[use.digest]))
        rules = self._rules(use, dataset).without(set(use.part.removed))
        pairs = matches(rules, from_frame(rows, dataset["layout"]))
        indices = {index for _, matching in pairs for index in matching.tolist()}
        return [rules.ids[index] for index in sorted(indices)]

    def _scrub(self, use: _Use, dataset: Dataset) -> None:
        """Take the marked rows and ids out of a dataset, and store its changed chunks."""
        frame, layout = self._frame(dataset), dataset["layout"]
        going = _NUMBER.is_in(self._rows_to_go.get(use.digest, []))
        ids_name = datasets.ids_name(dataset)
        columns = [c for c in frame.columns if c != ids_name or use.digest not in self._ids_to_go]

        def cleared(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.filter(~going).select(columns)

        n_in_chunks = 0
        for index, digest in enumerate(dataset["chunks"]):
            chunk = self._chunks[digest]
            n_in_chunks += chunk.height
            if (kept := cleared(chunk)).shape != chunk.shape:
                dataset["chunks"][index], parquet = datasets.to_chunk(kept)
                datasets.save_chunk(self._connection, (dataset["chunks"][index], parquet))
        dataset["rows"] = list(map(list, cleared(frame.slice(n_in_chunks)).rows()))
        if ids_name not in columns:
            layout["ids"] = None
            if ids_name and ids_name not in layout.setdefault("unused", []):
                layout["unused"].append(ids_name)
        self._forget_symbols(use, dataset, frame.filter(going), frame.filter(~going))

    def _forget_symbols(
        self, use: _Use, dataset: Dataset, gone: pl.DataFrame, left: pl.DataFrame
    ) -> None:
        """Drop each symbol that only erased rows had, unless a rule or declaration has it."""
        named = {
            (each.attribute, value)
            for each in self._rules(use, dataset).conditions
            for value in each.values
        }
        listing = [
            each
            for each in dataset["attributes"]
            if not each["declared"] and each["name"] != dataset["decision"]
        ]
        if ids := dataset["layout"]["ids"]:
            listing.append(ids["attribute"])
        for attribute in listing:
            name = attribute["name"]
            if attribute["values"] and name in gone:
                lost = {v for v in gone[name] if v not in left[name] and (name, v) not in named}
                attribute["values"] = [each for each in attribute["values"] if each not in lost]

    def _dataset(self, use: _Use) -> Dataset:
        """Return a copy of a dataset. Reading them in order applies each patch once."""
        if not use.part.dataset:
            dataset = self._inner_dataset(use.part)
            assert dataset
            return dataset
        self._last_read = datasets.load(self._connection, use.digest, self._last_read)
        return self._last_read.dataset()

    def _inner_dataset(self, part: Part) -> Dataset | None:
        return sources.inner_dataset(sources.load(self._connection, part.digest))

    def _frame(self, dataset: Dataset) -> pl.DataFrame:
        """Return a dataset's rows. Only its chunks stay in memory, for the next one to share."""
        self._chunks = {
            digest: self._chunks[digest]
            if digest in self._chunks
            else datasets.read_chunk(self._connection, digest)
            for digest in dataset["chunks"]
        }
        return datasets.whole_frame([self._chunks[d] for d in dataset["chunks"]], dataset["rows"])

    def _rules(self, use: _Use, dataset: Dataset) -> RuleSet:
        rules = sources.unpack(sources.load(self._connection, use.part.digest))
        return sources.with_dataset(
            rules, dataset, lambda: from_frame(self._frame(dataset), dataset["layout"])
        )


def _described(dataset: Dataset) -> list[str]:
    """Return the names of the conditions and the decision."""
    layout = dataset["layout"]
    return [each["attribute"]["name"] for each in (*layout["conditions"], layout["decision"])]


def _rows_with(frame: pl.DataFrame, cells: dict[str, Any]) -> list[int]:
    """Return the numbers of the rows that have these cells, in the columns that both have.

    Unless those are most of the cells, they tell nothing, and no row is returned.
    """
    shared = cells.keys() & set(frame.columns)
    if 2 * len(shared) <= len(cells):
        return []
    for name in shared:
        column, cell = frame[name], cells[name]
        if cell is None:
            frame = frame.filter(column.is_null())
        elif isinstance(cell, list) or isinstance(cell, str) != (column.dtype == pl.String):
            frame = frame.filter(
                pl.Series([_same(each, cell) for each in column.to_list()], dtype=pl.Boolean)
            )
        else:
            frame = frame.filter(column == cell)
    return frame.to_series().to_list()


def _same(one: object, other: object) -> bool:
    """Compare cells of columns that may have been read as different kinds."""
    return write_value(one) == write_value(other)
