"""Cutting numbers and dates into ranges."""

from dataclasses import replace

from kb.tables.table import Table


def discretize(table: Table) -> Table:
    """Give cuts to each ordered column that has none: one below each of its values."""
    if all(column.cuts is not None or not column.ordered for column in table.conditions):
        return table
    conditions = tuple(
        replace(column, cuts=column.values[1:] or column.values)
        if column.ordered and column.cuts is None
        else column
        for column in table.conditions
    )
    return replace(table, conditions=conditions)
