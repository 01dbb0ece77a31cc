"""The rules and the stored rows that come nearest to a case."""

from collections.abc import Collection, Iterator
from functools import reduce
from operator import and_
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from kb.rules.dialogue.facts import Facts
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Rule, premise_text
from kb.runtime.bits import Flags, Ints
from kb.runtime.results import json_fields
from kb.runtime.text import listed
from kb.tables.table import Column, Table
from kb.values.attribute import Value

_MAX_ROWS = 20


@json_fields("attribute", "condition", "values", "derived", "found")
class Failure(NamedTuple):
    """A rule's conditions on one attribute or expression, and the `values` that do not meet them.

    There are no values where it is unknown, null where it is missing, and several where it is
    ambiguous. `found` tells them in words.
    """

    attribute: str
    condition: str
    values: tuple[Any, ...]
    derived: bool
    found: str

    def __str__(self) -> str:
        return f"It needs {self.condition}, but {self.found}."


class Misses:
    """How the rules of one decision fail a case."""

    def __init__(self, facts: Facts, decision: Decision) -> None:
        self._facts, self._decision = facts, decision
        # For each attribute, the rules whose conditions on it hold in every branch.
        self._holding = {
            name: reduce(and_, (masks[each] for each in values)) if values else masks.free
            for name, masks in decision.index.masks.items()
            for values in [facts.values(name)]
        }

    def layers(self, rules: int) -> list[int]:
        """Divide rules by the number of attributes on which they fail: none, one, two, …"""
        return by_failures(rules, list(self._holding.values()))

    def failures(self, index: int, rule: Rule) -> tuple[Failure, ...]:
        """Return what the rule at an index lacks."""
        facts = self._facts
        return tuple(
            Failure(
                name,
                premise_text(each for each in rule.conditions if each.attribute == name),
                facts.values(name),
                name in facts.answer.results,
                listed(facts.told([name])) or "that does not hold",
            )
            for name in attributes_of(self._decision, index)
            if not self._holding[name] >> index & 1
        )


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
    """Yield the indices of some rules, lowest first."""
    while rules:
        yield (rules & -rules).bit_length() - 1
        rules &= rules - 1


def attributes_of(decision: Decision, rule: int) -> list[str]:
    """Return the attributes that the rule at an index tests."""
    conditions = decision.rules.conditions
    return list(dict.fromkeys(conditions[n].attribute for n in decision.rules.premises.at(rule)))


class ColumnCells(NamedTuple):
    """A column that a decision tests, with the cell of `partition` that each code lies in."""

    column: Column
    partition: DomainPartition
    by_code: Ints

    def of(self, rows: Ints) -> Ints:
        """Return the cell that each of these rows lies in."""
        return self.by_code.take(self.column.codes.take(rows))

    def alike(self, rows: Ints, value: Value | None) -> Flags:
        """Return which of these rows no condition tells from a value."""
        flags: Flags = self.of(rows) == self.partition.cell(value)
        return flags


_column_cells: WeakKeyDictionary[Decision, dict[str, ColumnCells]] = WeakKeyDictionary()


def column_cells(decision: Decision, table: Table) -> dict[str, ColumnCells]:
    """Return the columns that a decision tests, of the table that it was learned from."""
    if decision not in _column_cells:
        partitions = {name: masks.partition for name, masks in decision.index.masks.items()}
        _column_cells[decision] = {
            column.name: ColumnCells(column, partition, partition.cells([None, *column.values]))
            for column in table.conditions
            if (partition := partitions.get(column.name))
            and column.attribute.kind == partition.attribute.kind
        }
    return _column_cells[decision]


def nearest_rows(answer: Answer, values: Collection[str]) -> list[Values]:
    """Return the rows of the goal's table with one of `values` that are most like the case."""
    decision = answer.system.decisions[answer.goal]
    if not decision.rules.origin:
        return []
    table = answer.system.table(answer.goal)
    classes, columns = table.require_decision(), column_cells(decision, table)
    wanted = np.array([each in values for each in (None, *classes.values)])
    rows = np.flatnonzero(wanted[classes.codes])
    distances = np.zeros(len(rows), np.int64)
    for name in columns.keys() & answer.known.keys():
        distances += ~columns[name].alike(rows, answer.known[name])
    nearest = rows[np.argsort(distances, kind="stable")[:_MAX_ROWS]].tolist()
    return [{name: each.column.value(row) for name, each in columns.items()} for row in nearest]
