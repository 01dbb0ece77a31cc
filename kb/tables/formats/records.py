"""JSON: a list of records, a record on each line, or an object of columns."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kb.errors import TableError
from kb.tables.formats import memory
from kb.tables.raw import Layout, Raw
from kb.tables.source import Source

_SPACE = re.compile(r"\s*")


def read(source: Source, layout: Layout) -> Iterator[Raw]:
    """Yield the one chunk of a JSON file. Nested records give names such as `address.city`."""
    with source.text() as stream:
        text = stream.read()
    try:
        documents, lines = _documents(source, text)
        if len(documents) == 1:
            raw = memory.read(_table(source, documents[0]), source.name, "record")
        else:
            raw = memory.read(_records(source, documents), source.name, "record")
            raw = replace(raw, lines=np.array(lines, np.int64), unit="line")
    except RecursionError:
        raise TableError(f"{source.name}: the JSON is nested too deeply") from None
    yield raw


def _documents(source: Source, text: str) -> tuple[list[object], list[int]]:
    """Parse the documents that follow one another, and return each one's line."""

    def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(record := dict(pairs)) < len(pairs):
            name = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise ValueError(f"duplicate name {name!r} in a record")
        return record

    decoder = json.JSONDecoder(object_pairs_hook=unique)
    documents, lines, line, start, end = [], [], 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise TableError(f"{source.at(error.lineno)}: not valid JSON: {error.msg}") from None
        except ValueError as error:
            raise TableError(f"{source.at(line)}: {str(error).partition(';')[0]}") from None
        documents.append(document)
        lines.append(line)
    return documents, lines


def _table(source: Source, document: object) -> object:
    if not isinstance(document, dict):
        return _records(source, document if isinstance(document, list) else [document])
    parts = list(document.values())
    wrapped = [p for p in parts if isinstance(p, list) and p and isinstance(p[0], dict)]
    if len(wrapped) == 1:
        return _records(source, wrapped[0])
    if parts and all(isinstance(part, list) for part in parts):
        return document
    # pandas writes {column: {row: value}}.
    rows = parts[0].keys() if parts and isinstance(parts[0], dict) else ()
    alike = all(isinstance(part, dict) and part.keys() == rows for part in parts)
    if rows and alike and all(map(str.isdecimal, rows)):
        return {name: [part[row] for row in rows] for name, part in document.items()}
    return _records(source, [document])


def _records(source: Source, documents: list[object]) -> list[dict[str, object]]:
    records = []
    for number, document in enumerate(documents, 1):
        if not isinstance(document, dict):
            raise TableError(
                f"{source.name}, record {number}: expected an object of names and values, "
                f"found {json.dumps(document):.40}"
            )
        records.append(_flat(document) if dict in map(type, document.values()) else document)
    return records


def _flat(record: dict[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in record.items():
        flat |= (
            _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return flat
