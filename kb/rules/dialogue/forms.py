"""What a form must ask for to answer a goal."""

from dataclasses import dataclass
from itertools import count

from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.runtime.results import Result, json_fields
from kb.values.attribute import Attribute, Kind, Value

MAX_CHOICES = 1_000


@dataclass(frozen=True)
class Input:
    """One field. `values` are the known symbols, and the only ones allowed if `declared`.

    A `derived` attribute may be left to the rules. Only for an `optional` one is a blank a missing
    value, rather than an unknown one. Where `values` are just those that written rules name,
    `other` stands for any other. `low` and `high` are the declared range, and `span` is the least
    and the greatest value in a table.
    """

    name: str
    kind: Kind
    values: tuple[str, ...]
    declared: bool
    derived: bool
    optional: bool
    other: str | None
    low: float | str | None
    high: float | str | None
    span: tuple[Value, Value] | None


@json_fields(schema="service/form")
@dataclass(frozen=True)
class Form(Result):
    """The attributes that a case for `goal` may have."""

    goal: str
    inputs: list[Input]


def form(system: RuleSystem, goal: str | None = None, *, spans: bool = True) -> Form:
    """Return the attributes that the goal's rules test, or that its tables have, in column order.

    Of more than 1,000 symbols only the first are listed, as if none were declared. Without
    `spans`, the form shows no number of a stored row.
    """
    plan = system.plan(goal)
    goal = plan[-1].name
    learned = (each for each in plan if isinstance(each, Decision) and each.rules.origin)
    columns = {
        column.name: column for each in learned for column in system.table(each.name).conditions
    }
    wanted = {name for each in plan for name in each.inputs} | columns.keys()
    extremes = {
        name: (column.values[0], column.values[-1])
        for name, column in columns.items()
        if spans and column.ordered and len(column.values)
    }
    inputs = [
        Input(
            name,
            attribute.kind,
            choices(attribute)[:MAX_CHOICES],
            attribute.declared and 0 < len(choices(attribute)) <= MAX_CHOICES,
            name in system.nodes,
            name not in system.nodes and system.may_be_missing(name, goal),
            None if name in columns else _unnamed_symbol(attribute),
            attribute.low,
            attribute.high,
            extremes.get(name),
        )
        for name, attribute in system.attributes.items()
        if name in wanted and name != goal
    ]
    return Form(goal, inputs)


def _unnamed_symbol(attribute: Attribute) -> str | None:
    if attribute.kind != "symbol" or attribute.declared or not attribute.values:
        return None
    return next(word for n in count() if (word := f"other{n or ''}") not in attribute.known)


def choices(attribute: Attribute) -> tuple[str, ...]:
    """Return the values to offer for an attribute; none if any number, date or text will do."""
    return ("true", "false") if attribute.kind == "boolean" else attribute.values
