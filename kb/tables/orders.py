"""The orders of symbols, and the directions in which conditions move the decision."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kb.errors import CaseError, OptionError, TableError
from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.tables.table import Column, Table


def with_orders(
    table: Table, orders: Mapping[str, Sequence[object]], directions: Mapping[str, int]
) -> Table:
    """Give columns the order of their symbols, lowest first, and a direction of 1 or -1."""
    decision = table.decision
    conditions = table.names
    for name in (*orders, *directions):
        is_decision = decision is not None and name == decision.name
        if name not in conditions and (name in directions or not is_decision):
            what = "a direction" if name in directions else "an order"
            raise OptionError(f"{table.source}: {name} is no condition, so it cannot have {what}")

    def changed(column: Column) -> Column:
        if column.name in orders:
            column = _ordered(column, orders[column.name])
        if column.name in directions:
            attribute = replace(column.attribute, direction=directions[column.name])
            column = replace(column, attribute=attribute)
        return column

    table = replace(
        table,
        conditions=tuple(map(changed, table.conditions)),
        decision=decision and changed(decision),
        requested_directions=table.requested_directions or bool(directions),
    )
    _check(table, directions)
    return table


def _check(table: Table, directions: Mapping[str, int]) -> None:
    """Refuse a symbol that its order lacks, and a direction that has no order to follow."""
    for column in table.columns:
        order = column.attribute.order
        if order and (others := sorted(set(map(str, column.values)).difference(order))):
            raise TableError(
                f"{table.source}: the order of {column.name} lacks {listed(others, most=5)}"
            )
        needs_order = column.name in directions or (directions and column is table.decision)
        if needs_order and column.ranks is None:
            values = listed(map(str, column.values), most=5)
            example = option_text("order", {column.name: "LOWEST,...,HIGHEST"})
            raise OptionError(
                f"{table.source}: a direction needs the order of {column.name} ({values}); "
                f"give it as {example}"
            )


def _ordered(column: Column, symbols: Sequence[object]) -> Column:
    attribute = column.attribute
    if attribute.kind != "symbol":
        raise OptionError(
            f"{column.name}: only symbols can be given an order; "
            f"{option_text('types', {column.name: 'symbol'})} reads it as symbols"
        )
    if isinstance(symbols, str):
        symbols = symbols.split(",")
    try:
        order = tuple(str(attribute.read(symbol) or "") for symbol in symbols)
    except CaseError as error:
        raise OptionError(f"the order of {error}") from None
    if "" in order or len(set(order)) < len(order):
        raise OptionError(f"the order of {column.name} must name each value once")
    return replace(column, attribute=replace(attribute, order=order))
