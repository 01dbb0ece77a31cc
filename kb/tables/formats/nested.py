"""Records within records as columns of their own: `address` becomes `address.city` and so on."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from kb.errors import TableError
from kb.tables.formats.memory import from_records
from kb.tables.raw import Raw, column_names
from kb.tables.records import as_record, names_within
from kb.values.attribute import plain
from kb.values.spelling import match_names
from kb.values.structured import MAX_NESTING


def unnested(raw: Raw, whole: Collection[str], depth: int = 0) -> Raw:
    """Replace each column of records by a column for each part, unless it is among `whole`."""
    outer = {name[:at] for name in whole for at, sign in enumerate(name) if sign == "."}
    dtypes = raw.cells.schema.items()
    nested = [name for name, dtype in dtypes if dtype in (pl.Object, pl.Struct) or name in outer]
    kept = match_names(nested, whole).values() if nested else ()
    parts = {
        name: _parts(raw, name, names_within(name, whole)) for name in nested if name not in kept
    }
    if not any(parts.values()):
        return raw
    if depth > MAX_NESTING:
        raise TableError(f"{raw.source}: the records are nested too deeply")
    replaced = {name for part in parts.values() if part for name in part.cells.columns}
    series, absent = [], dict(raw.absent)
    for each in raw.cells.get_columns():
        if part := parts.get(each.name):
            series += part.cells.get_columns()
            absent = {name: rows for name, rows in absent.items() if name not in part.cells.columns}
            absent |= part.absent
        elif each.name not in replaced:
            series.append(each)
    column_names(raw.source, [each.name for each in series])
    return unnested(replace(raw, cells=pl.DataFrame(series), absent=absent), whole, depth + 1)


def _parts(raw: Raw, name: str, wanted: Sequence[str]) -> Raw | None:
    """Return the parts of the records in a column, if it has any. A blank has the `wanted` ones."""
    given = _given(raw, name)
    records = {row: as_record(cell) for row, cell in given.items()}
    all_blank = raw.cells[name].null_count() == len(raw.lines)
    if all(record is None for record in records.values()) and not (wanted and all_blank):
        return None
    # A deeper name is reached through its own part, in the next round.
    blank = dict.fromkeys(".".join(each.split(".")[: name.count(".") + 2]) for each in wanted)
    flat: list[dict[str, object]] = [{} for _ in raw.lines]
    for row, cell in given.items():
        if (record := records[row]) is not None:
            flat[row] = {f"{name}.{key}": value for key, value in record.items()}
        else:
            flat[row] = dict(blank) if plain(cell) is None else {name: cell}
    # Other records may give the same parts by their full names.
    for part in names_within(name, raw.cells.columns):
        for row, cell in _given(raw, part).items():
            if flat[row].get(part) is not None and cell is not None:
                raise TableError(f"{raw.source}, {raw.place(row)}: {part} is given twice")
            if cell is not None or part not in flat[row]:
                flat[row][part] = cell
    return from_records(flat, raw.source, raw.unit)


def _given(raw: Raw, name: str) -> dict[int, object]:
    """Return the cells of a column by row, less those whose record lacks it."""
    absent = raw.absent.get(name)
    cells = enumerate(raw.cells[name].to_list())
    return {row: cell for row, cell in cells if absent is None or not absent[row]}
