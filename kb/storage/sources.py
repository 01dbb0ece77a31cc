"""Sources: the rules of one table or one file. Each is stored once, under its hash."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, insert, select
from sqlalchemy.exc import NoResultFound

from kb.errors import StorageError
from kb.rules.model.rule import Conclusion, Condition, Policy, json_value
from kb.rules.model.ruleset import Counts, Origin, RuleSet
from kb.runtime.ragged import Ragged
from kb.storage import schema
from kb.storage.database import Database, Row, digest_of, insert_rows, to_text
from kb.tables.table import Table as DataTable
from kb.values.attribute import Attribute

ROWS_A_CHUNK = 32_768
PARTS = (schema.conditions, schema.conclusions, schema.rules)


@dataclass(frozen=True)
class StoredTable:
    """A table as Parquet chunks by their hashes, so that versions share common rows."""

    layout: dict[str, Any]
    chunks: dict[str, bytes]

    @classmethod
    def of(cls, table: DataTable) -> "StoredTable":
        from kb.tables.frames import layout, to_frame

        chunks = {}
        for part in to_frame(table).iter_slices(ROWS_A_CHUNK):
            part.write_parquet(stream := io.BytesIO(), statistics=False)
            chunks[hashlib.sha256(stream.getvalue()).hexdigest()] = stream.getvalue()
        return cls(layout(table), chunks)


def save(connection: Connection, rules: RuleSet, table: StoredTable | None) -> str:
    """Store rules with their table, unless the base has them already. Return their digest."""
    description, parts = to_text(_description(rules, table)), _rows(rules)
    digest = digest_of([description, *parts])
    if connection.scalar(select(schema.sources.c.number).filter_by(digest=digest)) is None:
        added = insert(schema.sources).values(digest=digest, description=description)
        number = connection.execute(added).lastrowid
        for part, rows in zip(PARTS, parts, strict=True):
            insert_rows(connection, part, [(number, *row) for row in rows])
        for name, parquet in table.chunks.items() if table else ():
            connection.execute(
                insert(schema.chunks).prefix_with("OR IGNORE").values(digest=name, parquet=parquet)
            )
    return digest


def load(database: Database, connection: Connection, digest: str) -> RuleSet:
    """Read rules back. Their table is read when it is first needed."""
    try:
        number, _, text = connection.execute(select(schema.sources).filter_by(digest=digest)).one()
        return _rule_set(
            database, json.loads(text), *(stored_rows(connection, p, number) for p in PARTS)
        )
    except (NoResultFound, ValueError, TypeError, LookupError) as error:
        raise _damaged(database) from error


def stored_rows(connection: Connection, part: Table, source: int) -> Sequence[Row]:
    """Return a source's rows of one part, as they were hashed."""
    _, *columns = part.c
    rows = select(*columns).where(part.c.source == source).order_by(part.c.number)
    return list(map(tuple, connection.execute(rows)))


def _description(rules: RuleSet, table: StoredTable | None) -> dict[str, Any]:
    description = {
        "attributes": [asdict(attribute) for attribute in rules.attributes],
        "policies": dict(rules.policies),
        "complete": rules.complete,
        "text": rules.text,
    }
    if rules.origin and table:
        description["table"] = {
            "decision": rules.origin.decision,
            "classes": rules.classes[rules.origin.decision],
            "options": rules.origin.options,
            "layout": table.layout,
            "chunks": list(table.chunks),
        }
    return description


def _rows(rules: RuleSet) -> list[list[Row]]:
    conditions: list[Row] = [
        (
            number,
            each.attribute,
            each.op,
            to_text(json_value(each.value)),
            each.level and float(each.level),
        )
        for number, each in enumerate(rules.conditions)
    ]
    conclusions: list[Row] = [
        (number, name, to_text(values), scores and to_text(scores), priority, int(otherwise))
        for number, (name, values, scores, priority, otherwise, _) in enumerate(rules.conclusions)
    ]
    nothing = [None] * len(rules)
    listed = zip(
        range(len(rules)),
        rules.ids,
        _texts(rules.premises),
        rules.concludes.tolist(),
        map(rules.reasons.get, rules.ids),
        rules.counts.matched.tolist() if rules.origin else nothing,
        _texts(rules.counts.by_value) if rules.origin else nothing,
        strict=True,
    )
    return [conditions, conclusions, list(listed)]


def _texts(lists: Ragged) -> list[str]:
    return [f"[{each}]" for each in to_text(lists.lists())[2:-2].split("],[")][: lists.n_lists]


def _lists(texts: Sequence[str]) -> Ragged:
    lengths = [text.count(",") + (text != "[]") for text in texts]
    numbers = ",".join(text[1:-1] for text in texts if text != "[]")
    lists = Ragged.sized(lengths, np.fromstring(numbers, np.int64, sep=","))
    if lists.starts[-1] != len(lists.items) or lists.items.min(initial=0) < 0:
        raise ValueError("not lists of counts")
    return lists


def _rule_set(
    database: Database,
    description: dict[str, Any],
    conditions: Sequence[Row],
    conclusions: Sequence[Row],
    rules: Sequence[Row],
) -> RuleSet:
    _, ids, premises, concludes, reasons, matched, counts = (
        zip(*rules, strict=True) if rules else [()] * 7
    )
    table = description.get("table")
    evidence = Counts(np.array(matched if table else [], np.int64), _lists(counts if table else []))
    found = RuleSet(
        [
            Condition(name, op, _value(json.loads(value)), level)
            for _, name, op, value, level in conditions
        ],
        _lists(premises),
        [
            Conclusion(
                name,
                tuple(json.loads(values)),
                scores and tuple(json.loads(scores)),
                priority,
                bool(otherwise),
            )
            for _, name, values, scores, priority, otherwise in conclusions
        ],
        np.array(concludes, np.int64),
        tuple(Attribute(**fields) for fields in description["attributes"]),
        {
            name: Policy(kind, tuple(losses))
            for name, (kind, losses) in description["policies"].items()
        },
        names=ids,
        reasons={name: why for name, why in zip(ids, reasons, strict=True) if why},
        origin=table
        and Origin(table["decision"], table["options"], cache(lambda: _table(database, table))),
        classes={table["decision"]: table["classes"]} if table else {},
        counter=(lambda: evidence) if table else None,
        complete=description["complete"],
        text=description["text"],
    )
    if found.premises.items.max(initial=-1) >= len(conditions) or found.concludes.max(
        initial=-1
    ) >= len(conclusions):
        raise ValueError("a rule names a part that is not there")
    return found


def _value(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(_value, stored))
    return float(stored) if isinstance(stored, int) else stored


def _table(database: Database, described: dict[str, Any]) -> DataTable:
    import polars as pl

    from kb.tables.frames import from_frame

    frames = []
    with database.reading() as connection:
        for digest in described["chunks"]:
            parquet = connection.scalar(select(schema.chunks.c.parquet).filter_by(digest=digest))
            if not isinstance(parquet, bytes) or hashlib.sha256(parquet).hexdigest() != digest:
                raise _damaged(database)
            frames.append(pl.read_parquet(io.BytesIO(parquet)))
    return from_frame(pl.concat(frames), described["layout"])


def _damaged(database: Database) -> StorageError:
    return StorageError(f"{database.name}: the base is damaged; 'kb verify' tells where")
