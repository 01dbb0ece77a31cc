"""The rules and the stored rows that come nearest to a case."""

from collections.abc import Iterator

import numpy as np

from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision, Values
from kb.runtime.bits import Ints
from kb.tables.table import Table

_MAX_ROWS = 20


def by_failures(rules: int, holding: list[int]) -> list[int]:
    """Divide rules by how many of the masks in `holding` lack them: none, one, two, …

    >>> [bin(layer) for layer in by_failures(0b111, [0b011, 0b001])]
    ['0b1', '0b10', '0b100']
    """
    layers = [rules]
    for mask in holding:
        pairs = zip([*layers, 0], [0, *layers], strict=True)
        layers = [same & mask | fewer & ~mask for same, fewer in pairs]
        if not layers[-1]:
            layers.pop()
    return layers


def ascending(rules: int) -> Iterator[int]:
    """Yield the places of some rules, lowest first."""
    while rules:
        yield (rules & -rules).bit_length() - 1
        rules &= rules - 1


def attributes_of(decision: Decision, rule: int) -> list[str]:
    """Return the attributes that the rule at a place tests."""
    conditions = decision.rules.conditions
    return list(dict.fromkeys(conditions[n].attribute for n in decision.rules.premises.at(rule)))


def row_cells(decision: Decision, table: Table) -> dict[str, Ints]:
    """Return, for the columns that a decision tests, the cell of its scale that each row is in."""
    scales = {name: masks.partition for name, masks in decision.index.masks.items()}
    return {
        c.name: scales[c.name].cells([None, *c.values])[c.codes]
        for c in table.conditions
        if c.name in scales and c.attribute.kind == scales[c.name].attribute.kind
    }


def nearest_rows(answer: Answer, value: str) -> list[Values]:
    """Return some rows of the goal's table that have `value` and differ least from the case."""
    decision = answer.system.decisions[answer.goal]
    if not decision.rules.origin:
        return []
    table = answer.system.table(answer.goal)
    classes, cells = table.require_decision(), row_cells(decision, table)
    rows = np.flatnonzero(
        np.array([each == value for each in (None, *classes.values)])[classes.codes]
    )
    distances = np.zeros(len(rows), np.int64)
    for name in cells.keys() & answer.case.keys():
        distances += cells[name][rows] != decision.index.masks[name].partition.cell(
            answer.case[name]
        )
    nearest = rows[np.argsort(distances, kind="stable")[:_MAX_ROWS]].tolist()
    return [{c.name: c.value(row) for c in table.conditions if c.name in cells} for row in nearest]
