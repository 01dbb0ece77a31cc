"""JSON: a list of records, a record on each line, or an object of columns."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kb.errors import TableError
from kb.runtime.numbers import exact_number
from kb.tables.formats import memory
from kb.tables.formats.base import Format
from kb.tables.raw import Raw
from kb.tables.source import Source

_LINES_SUFFIXES = (".jsonl", ".ndjson")
_LONG_NUMBER = re.compile(r"\d[\d.]{16}")
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Json(Format):
    """JSON and JSON Lines."""

    suffixes = (".json", *_LINES_SUFFIXES)
    opening = r"\[\s*($|\{)|\{\s*($|\")"

    def read(self, source: Source) -> Iterator[Raw]:
        with source.text() as stream:
            text = stream.read()
        try:
            documents, lines = _documents(source, text)
            if not documents:
                raise TableError(f"{source.name}: the table is empty")
            one_record = source.suffix in _LINES_SUFFIXES and list(map(type, documents)) == [dict]
            if len(documents) == 1 and not one_record:
                raw = _table(source, documents[0])
            else:
                raw = _records(source, documents)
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

    exact = _exact if _LONG_NUMBER.search(text) else None
    decoder = json.JSONDecoder(object_pairs_hook=unique, parse_float=exact)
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


def _exact(text: str) -> float:
    return exact_number(text) or float(text)


def _table(source: Source, document: object) -> Raw:
    if not isinstance(document, dict):
        return _records(source, document if isinstance(document, list) else [document])
    parts = list(document.values())
    wrapped = [p for p in parts if isinstance(p, list) and p and isinstance(p[0], dict)]
    if len(wrapped) == 1:
        return _records(source, wrapped[0])
    if parts and all(isinstance(part, list) for part in parts):
        return memory.read(document, source.name, "record")
    # pandas writes {column: {row: value}}.
    rows = parts[0].keys() if parts and isinstance(parts[0], dict) else ()
    alike = all(isinstance(part, dict) and part.keys() == rows for part in parts)
    if rows and alike and all(map(str.isdecimal, rows)):
        columns = {name: [part[row] for row in rows] for name, part in document.items()}
        return memory.read(columns, source.name, "record")
    return _records(source, [document])


def _records(source: Source, documents: list[object]) -> Raw:
    records = []
    for number, document in enumerate(documents, 1):
        if not isinstance(document, dict):
            raise TableError(
                f"{source.name}, record {number}: expected an object of names and values, "
                f"found {json.dumps(document):.40}"
            )
        records.append(document)
    return memory.from_records(records, source.name, "record")
