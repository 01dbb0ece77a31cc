"""Sources: the rules of one table or one file. Each is stored once, under its hash."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, insert, select

from kb.rules.model.rule import Conclusion, Condition, Policy
from kb.rules.model.ruleset import Counts, Origin, RuleSet
from kb.runtime.ragged import Ragged
from kb.storage import chain, schema
from kb.storage.database import DamageError, Row, insert_rows, read_rows
from kb.storage.datasets import Dataset
from kb.storage.encoding import decode, decode_attribute, encode, encode_fields
from kb.storage.texts import digest_of, to_text
from kb.tables.table import Table

_TABLES = (schema.conditions, schema.conclusions, schema.rules)


class Source(NamedTuple):
    """A source as it is hashed: its description in JSON, and its rows less their `source`."""

    description: str
    conditions: Sequence[Row]
    conclusions: Sequence[Row]
    rules: Sequence[Row]


def pack(rules: RuleSet) -> Source:
    """Turn rules into rows. What learned rules owe to their table goes into a dataset instead."""
    description = {
        "learned": rules.origin is not None,
        "attributes": [] if rules.origin else [encode_fields(each) for each in rules.attributes],
        "policies": {name: encode(tuple(each)) for name, each in rules.policies.items()},
        "complete": rules.complete,
        "text": rules.text,
        "computed": [number for number, each in enumerate(rules.conclusions) if each.computed],
        "formulas": encode(rules.formulas),
        "assertions": encode(rules.assertions),
    }
    conditions = [
        (number, name, op, to_text(encode(value)), None if level is None else float(level))
        for number, (name, op, value, level) in enumerate(rules.conditions)
    ]
    conclusions = [
        (number, name, to_text(values), scores and to_text(scores), priority, int(otherwise))
        for number, (name, values, scores, priority, otherwise, _) in enumerate(rules.conclusions)
    ]
    no_evidence = [None] * len(rules)
    rows = zip(
        range(len(rules)),
        rules.ids,
        _texts(rules.premises),
        rules.concludes.tolist(),
        map(rules.reasons.get, rules.ids),
        no_evidence,
        no_evidence,
        strict=True,
    )
    return Source(to_text(description), conditions, conclusions, list(rows))


def save(connection: Connection, source: Source) -> str:
    """Store a source unless the base has it, and return its digest."""
    digest = digest_of(source)
    if connection.scalar(select(schema.sources.c.number).filter_by(digest=digest)) is None:
        number = chain.last_number(connection, schema.sources) + 1
        connection.execute(insert(schema.sources).values((number, digest, source.description)))
        for table, rows in zip(_TABLES, source[1:], strict=True):
            insert_rows(connection, table, [(number, *row) for row in rows])
    return digest


def load(connection: Connection, digest: str) -> Source:
    """Read a source. Raises DamageError if it does not match its digest."""
    found = connection.execute(select(schema.sources).filter_by(digest=digest)).first()
    if found is None:
        raise DamageError("stored rules were deleted")
    parts = []
    for table in _TABLES:
        _, *columns = table.c
        rows = select(*columns).where(table.c.source == found.number).order_by(table.c.number)
        parts.append(list(read_rows(connection, rows)))
    source = Source(found.description, *parts)
    if digest_of(source) != digest:
        raise DamageError("stored rules were changed")
    return source


def delete(connection: Connection, digest: str) -> None:
    number = connection.scalar(select(schema.sources.c.number).filter_by(digest=digest))
    for table in _TABLES:
        connection.execute(table.delete().filter_by(source=number))
    connection.execute(schema.sources.delete().filter_by(number=number))


def unpack(source: Source) -> RuleSet:
    """Return the rules of a source. Learned ones still lack their table: see `with_dataset`."""
    description = json.loads(source.description)
    computed = set(description.get("computed", ()))
    ids = [row[1] for row in source.rules]
    tested = json.loads(f"[{','.join(row[3] for row in source.conditions)}]")
    return RuleSet(
        [
            Condition(name, op, decode(value), level)
            for (_, name, op, _, level), value in zip(source.conditions, tested, strict=True)
        ],
        _lists([row[2] for row in source.rules]),
        [
            Conclusion(
                name,
                tuple(json.loads(values)),
                scores and tuple(json.loads(scores)),
                priority,
                bool(otherwise),
                number in computed,
            )
            for number, name, values, scores, priority, otherwise in source.conclusions
        ],
        np.array([row[3] for row in source.rules], np.int64),
        tuple(map(decode_attribute, description["attributes"])),
        {name: Policy(*decode(each)) for name, each in description["policies"].items()},
        names=ids,
        reasons={row[1]: row[4] for row in source.rules if row[4]},
        complete=description["complete"],
        text=description["text"],
        formulas=decode(description.get("formulas", [])),
        assertions=decode(description.get("assertions", [])),
    )


def inner_dataset(source: Source) -> Dataset | None:
    """Return the dataset that a source of format 1 holds within itself."""
    description: dict[str, Any] = json.loads(source.description)
    if not (table := description.get("table")):
        return None
    return Dataset(
        decision=table["decision"],
        classes=table["classes"],
        options=table["options"],
        attributes=description["attributes"],
        gaps=None,
        layout=table["layout"],
        chunks=table["chunks"],
        rows=[],
        matched=[row[5] for row in source.rules],
        counts=_lists([row[6] for row in source.rules]).items.tolist(),
    )


def with_dataset(rules: RuleSet, dataset: Dataset, table: Callable[[], Table]) -> RuleSet:
    """Give learned rules their attributes, their evidence and a way to read their table."""
    decision, gaps = dataset["decision"], dataset["gaps"]
    n_values = np.array([len(each.values) for each in rules.conclusions], np.int64)
    by_value = Ragged.sized(n_values[rules.concludes], _array(dataset["counts"]))
    evidence = Counts(_array(dataset["matched"]), by_value)
    return replace(
        rules,
        attributes=tuple(map(decode_attribute, dataset["attributes"])),
        origin=Origin(decision, dataset["options"], table, None if gaps is None else tuple(gaps)),
        classes={decision: dataset["classes"]},
        counter=lambda: evidence,
    )


def _array(counts: list[int]) -> Any:
    """Return counts as an array: of integers, unless the rows have weights."""
    return np.array(counts) if counts else np.zeros(0, np.int64)


def _texts(lists: Ragged) -> list[str]:
    """Write each list as JSON. Splitting one long text is quicker than a call for each."""
    return [f"[{each}]" for each in to_text(lists.lists())[2:-2].split("],[")][: lists.n_lists]


def _lists(texts: Sequence[str]) -> Ragged:
    """Read what `_texts` wrote."""
    lengths = [0 if text == "[]" else text.count(",") + 1 for text in texts]
    numbers = ",".join(text[1:-1] for text in texts if text != "[]")
    return Ragged.sized(lengths, np.fromstring(numbers, np.int64, sep=","))
