"""The values worth trying for an input: one from each cell that the rules tell apart."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal

from kb.errors import CaseError
from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition
from kb.rules.model.valueset import ValueSet
from kb.runtime.numbers import exact_number, to_decimal
from kb.values.attribute import Attribute, Value, write_value


def conditions_on(system: RuleSystem, goal: str) -> dict[str, list[Condition]]:
    """Return the conditions on each attribute that a goal depends on."""
    found: dict[str, list[Condition]] = defaultdict(list)
    for node in system.plan(goal):
        for condition in node.rules.conditions if isinstance(node, Decision) else ():
            found[condition.attribute].append(condition)
    return found


def possibilities(
    attribute: Attribute, conditions: list[Condition], near: Value | None = None
) -> list[Value]:
    """Return a value for each cell, but for the missing one and that of `near`; closest first.

    Intervals have no finite list of cells; for them these are just the ones that rules name.

    >>> adult = Condition("age", ">=", 18.0)
    >>> possibilities(Attribute("age", "integer"), [adult], near=40.0)
    [18.0, 17.0]
    """
    if attribute.kind == "interval":
        return list(dict.fromkeys(value for each in conditions for value in each.values))
    partition = DomainPartition(attribute, conditions)
    here, named = partition.cell(near), set(partition.points)
    found = {
        c: value for c, value in partition.examples().items() if value is not None and c != here
    }
    if not partition.ordered:
        order = sorted(
            found, key=lambda cell: (found[cell] not in attribute.known, found[cell] not in named)
        )
    elif near is None:
        order = sorted(found, key=lambda cell: found[cell] not in named)
    else:
        order = sorted(found, key=lambda cell: abs(cell - here))
        for cell in found:
            values = ValueSet(partition, frozenset({cell}))
            bounds = next(values.ranges())
            facing = (each for each in bounds if each.op == ("<" if cell < here else ">"))
            for bound in facing:
                close = _beside(attribute, bound.values[0], -1 if cell < here else 1, near)
                inside = (v for v in close if v in values and _readable(attribute, v))
                found[cell] = next(inside, found[cell])
    return [found[cell] for cell in order if _readable(attribute, found[cell])]


def _beside(attribute: Attribute, edge: Value, sign: int, near: Value) -> Iterator[Value]:
    """Yield values just past a threshold, with as few digits as it and `near` have."""
    if attribute.kind == "date":
        with suppress(OverflowError):
            yield write_value(datetime.fromisoformat(str(edge)) + timedelta(days=sign))
    elif isinstance(edge, float) and isinstance(near, float):
        places = max(0, *(-int(to_decimal(each).as_tuple().exponent) for each in (edge, near)))
        steps = [*(Decimal(10) ** -each for each in range(places, places + 3)), Decimal("0.5")]
        numbers = (exact_number(to_decimal(edge) + sign * step) for step in steps)
        yield from (each for each in numbers if each is not None)


def _readable(attribute: Attribute, value: Value) -> bool:
    """Return whether a case can give this value: not if it is out of range, or marks a gap."""
    try:
        return attribute.read(value) == value
    except CaseError:
        return False
