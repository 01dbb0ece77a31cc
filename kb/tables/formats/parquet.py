"""Parquet, in chunks of rows."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from kb.errors import TableError
from kb.tables.formats import memory
from kb.tables.formats.base import Format
from kb.tables.formats.declared import ROLES, with_roles
from kb.tables.raw import Raw, counting
from kb.tables.source import Source

CHUNK_ROWS = 200_000


@dataclass(frozen=True)
class Parquet(Format):
    """Parquet, with the types that it gives its columns. The index of pandas names the objects."""

    signatures = (b"PAR1\x15",)
    suffixes = (".parquet",)

    def read(self, source: Source) -> Iterator[Raw]:
        whole = source.whole()
        try:
            with source.binary() as stream:
                metadata = pl.read_parquet_metadata(whole if isinstance(whole, bytes) else stream)
            scan = pl.scan_parquet(whole, glob=False, hive_partitioning=False)
            rows = scan.select(pl.len()).collect().item()
            for start in range(0, max(rows, 1), CHUNK_ROWS):
                raw = memory.read(scan.slice(start, CHUNK_ROWS).collect(), source.name)
                raw = replace(raw, lines=counting(raw.cells.height, start + 1))
                if index := [name for name in _index(metadata) if name in raw.cells.columns]:
                    raw = replace(raw, id=index[0], ignore=tuple(index[1:]))
                yield with_roles(raw, metadata[ROLES]) if ROLES in metadata else raw
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise TableError(f"{source.name}: not a readable Parquet file: {cause}") from error


def _index(metadata: Mapping[str, str]) -> list[str]:
    """Return what pandas recorded of the columns that hold its index."""
    try:
        return list(json.loads(metadata["pandas"])["index_columns"])
    except (ValueError, TypeError, LookupError):
        return ["__index_level_0__"]
