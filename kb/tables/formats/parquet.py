"""Parquet, in chunks of rows."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from kb.errors import TableError
from kb.tables.formats import memory
from kb.tables.formats.declared import ROLES, with_roles
from kb.tables.raw import Layout, Raw, counting
from kb.tables.source import Source

CHUNK_ROWS = 200_000
_PANDAS_INDEX = "__index_level_0__"


def read(source: Source, layout: Layout) -> Iterator[Raw]:
    """Yield the rows of a Parquet file, with the types that it gives them."""
    whole = source.whole()
    try:
        with source.binary() as stream:
            roles = pl.read_parquet_metadata(whole if isinstance(whole, bytes) else stream).get(
                ROLES
            )
        scan = pl.scan_parquet(whole, glob=False, hive_partitioning=False)
        rows = scan.select(pl.len()).collect().item()
        for start in range(0, max(rows, 1), CHUNK_ROWS):
            raw = memory.read(scan.slice(start, CHUNK_ROWS).collect(), source.name)
            raw = replace(raw, lines=counting(raw.cells.height, start + 1))
            if _PANDAS_INDEX in raw.cells.columns:
                raw = replace(raw, id=_PANDAS_INDEX)
            yield with_roles(raw, roles) if roles else raw
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise TableError(f"{source.name}: not a readable Parquet file: {cause}") from error
