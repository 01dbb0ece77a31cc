"""Datasets: the table that rules were learned from, with what it says of each rule.

A dataset is a JSON document, stored under its hash. It names Parquet chunks, and holds the rows
that were appended after them. It is stored as a patch to its predecessor where that is shorter.
"""

import io
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from sqlalchemy import Connection, insert, select

from kb.rules.model.ruleset import RuleSet
from kb.storage import patches, schema
from kb.storage.database import DamageError
from kb.storage.encoding import encode_fields
from kb.storage.texts import sha256, to_text

if TYPE_CHECKING:
    import polars as pl

ROWS_A_CHUNK = 32_768
# Both bound the work of loading a dataset. Past them, it is stored afresh.
MAX_APPENDED_ROWS = 1_000
MAX_PATCHES = 1_000


class Dataset(TypedDict):
    """`matched` has a count for each rule, and `counts` one for each value that it concludes."""

    decision: str
    classes: dict[str, int]
    options: dict[str, Any]
    attributes: list[dict[str, Any]]
    gaps: list[str] | None
    layout: dict[str, Any]
    chunks: list[str]
    rows: list[list[Any]]
    matched: list[int]
    counts: list[int]


class Packed(NamedTuple):
    """A dataset that is ready to be saved, with the chunks that the base may lack."""

    dataset: Dataset
    chunks: Mapping[str, bytes]


class Stored(NamedTuple):
    """A dataset's text, and the number of patches that lead to it."""

    digest: str
    text: str
    n_patches: int

    def dataset(self) -> Dataset:
        """Return a copy that may be changed."""
        dataset: Dataset = json.loads(self.text)
        return dataset


def pack(rules: RuleSet, earlier_chunks: Mapping[str, "pl.DataFrame"]) -> Packed:
    """Describe the table of learned rules. If it only adds a few rows, it keeps earlier chunks."""
    from kb.tables.frames import layout, to_frame

    assert rules.origin
    origin, table = rules.origin, rules.origin.table()
    frame, chunks = to_frame(table), {}
    appended = _appended_rows(frame, list(earlier_chunks.values()))
    if appended is None:
        # A table without rows still has a chunk, for its columns.
        starts = range(0, max(1, frame.height), ROWS_A_CHUNK)
        chunks = dict(to_chunk(frame.slice(start, ROWS_A_CHUNK)) for start in starts)
    dataset = Dataset(
        decision=origin.decision,
        classes=dict(rules.classes[origin.decision]),
        options=dict(origin.options),
        attributes=[encode_fields(each) for each in rules.attributes],
        gaps=list(origin.gaps),
        layout=layout(table),
        chunks=list(chunks or earlier_chunks),
        rows=appended or [],
        matched=rules.counts.matched.tolist(),
        counts=rules.counts.by_value.items.tolist(),
    )
    return Packed(dataset, chunks)


def _appended_rows(frame: "pl.DataFrame", chunks: list["pl.DataFrame"]) -> list[list[Any]] | None:
    """Return the rows that follow those of `chunks`; None if they are many, or others differ."""
    import polars as pl

    n_kept = sum(chunk.height for chunk in chunks)
    if not chunks or not 0 <= frame.height - n_kept <= MAX_APPENDED_ROWS:
        return None
    kept = pl.concat(chunks)
    if frame.schema != kept.schema or not frame.head(n_kept).equals(kept):
        return None
    return list(map(list, frame.slice(n_kept).rows()))


def to_chunk(rows: "pl.DataFrame") -> tuple[str, bytes]:
    """Return rows as Parquet, after its digest."""
    rows.write_parquet(stream := io.BytesIO(), statistics=False)
    return sha256(stream.getvalue()), stream.getvalue()


def save(connection: Connection, packed: Packed, parent: Stored | None) -> str:
    """Store a dataset and its chunks unless the base has them, and return its digest."""
    stored, row = to_row(packed.dataset, parent)
    connection.execute(insert(schema.datasets).prefix_with("OR IGNORE").values(row))
    for chunk in packed.chunks.items():
        save_chunk(connection, chunk)
    return stored.digest


def save_chunk(connection: Connection, chunk: tuple[str, bytes]) -> None:
    connection.execute(insert(schema.chunks).prefix_with("OR IGNORE").values(chunk))


def to_row(dataset: Dataset, parent: Stored | None) -> tuple[Stored, tuple[str | None, ...]]:
    """Return a dataset with the row that holds it: a patch to `parent` if that is shorter."""
    text = to_text(dataset)
    digest = sha256(text.encode())
    if parent and parent.n_patches < MAX_PATCHES and (patch := _patch(parent, text)):
        return Stored(digest, text, parent.n_patches + 1), (digest, parent.digest, patch)
    return Stored(digest, text, 0), (digest, None, text)


def _patch(parent: Stored, text: str) -> str | None:
    patched = parent.dataset()
    patch = to_text(list(patches.edits(patched, json.loads(text))))
    if len(patch) >= len(text):
        return None
    # Python holds 1, 1.0 and true equal, and the hash does not.
    patches.apply(patched, json.loads(patch))
    return patch if to_text(patched) == text else None


def load(connection: Connection, digest: str, known: Stored | None = None) -> Stored:
    """Read a dataset. A `known` one spares reading the patches up to it.

    Raises:
        DamageError: It does not match its digest.
    """
    damage = DamageError("a stored table was changed or deleted")
    bodies: list[str] = []
    wanted: str | None = digest
    while wanted is not None and not (known and wanted == known.digest):
        row = connection.exec_driver_sql(
            "SELECT parent, body FROM datasets WHERE digest = ?", (wanted,)
        ).first()
        if row is None or len(bodies) > MAX_PATCHES:
            raise damage
        wanted = row.parent
        bodies.append(row.body)
    first, n_before = (known.text, known.n_patches) if known and wanted else (bodies.pop(), 0)
    try:
        dataset = json.loads(first)
        for body in reversed(bodies):
            patches.apply(dataset, json.loads(body))
        text = to_text(dataset)
    except (ValueError, TypeError, LookupError):
        raise damage from None
    if sha256(text.encode()) != digest:
        raise damage
    return Stored(digest, text, n_before + len(bodies))


def read_chunk(connection: Connection, digest: str) -> "pl.DataFrame":
    """Return the rows of a chunk. Raises DamageError if they do not match its digest."""
    import polars as pl

    parquet = connection.scalar(select(schema.chunks.c.parquet).filter_by(digest=digest))
    if not isinstance(parquet, bytes) or sha256(parquet) != digest:
        raise DamageError("stored rows were changed or deleted")
    return pl.read_parquet(io.BytesIO(parquet))


def whole_frame(chunks: list["pl.DataFrame"], rows: list[list[Any]]) -> "pl.DataFrame":
    """Return the rows of a dataset's chunks, and then its appended rows."""
    import polars as pl

    return pl.concat([*chunks, pl.DataFrame(rows, chunks[0].schema, orient="row")])


def ids_name(dataset: Dataset) -> str | None:
    """Return the name of the column that names the objects."""
    ids = dataset["layout"]["ids"]
    return ids["attribute"]["name"] if ids else None


def guessed_ids(dataset: Dataset) -> str | None:
    """Return the column of names that format 1 stored though the reader had left it out."""
    name = ids_name(dataset)
    return name if name in dataset["layout"].get("unused", ()) else None
