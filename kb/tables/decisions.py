"""Several decision columns as one: `size` and `colour` become `size+colour`, as in `big+red`."""

import csv
from collections.abc import Iterable, Sequence

import numpy as np

from kb.tables.coding import column_of
from kb.tables.table import Column
from kb.values.attribute import Attribute, Value

JOINT = "+"


def join_decisions(parts: Sequence[Column]) -> Column:
    """Join columns of symbols. A row that lacks any of them has no decision."""
    if len(parts) == 1:
        return parts[0]
    codes = np.stack([part.codes for part in parts], axis=1)
    combinations, rows, indices = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    values: list[Value | None] = [
        _joined(str(part.value(row)) for part in parts) if combination.all() else None
        for combination, row in zip(combinations, rows, strict=True)
    ]
    names = tuple(part.name for part in parts)
    attribute = Attribute(JOINT.join(names), parts=names)
    return column_of(attribute, values, indices.reshape(-1).astype(np.int32))


def split_decision(decision: Column) -> list[Column]:
    """Return the columns that a decision was joined from, or the decision alone."""
    names = decision.attribute.parts
    if not names:
        return [decision]
    rows = list(csv.reader(map(str, decision.values), delimiter=JOINT))
    return [
        column_of(Attribute(name), [None, *(row[index] for row in rows)], decision.codes)
        for index, name in enumerate(names)
    ]


def _joined(symbols: Iterable[str]) -> str:
    """Join symbols, quoting as CSV does, so that different lists never give the same text."""
    return JOINT.join(
        '"' + symbol.replace('"', '""') + '"' if set(symbol) & set(JOINT + '"\r\n') else symbol
        for symbol in symbols
    )
