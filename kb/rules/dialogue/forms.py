"""What a form must ask for to answer a goal."""

from dataclasses import dataclass

from kb.rules.inference.system import RuleSystem
from kb.runtime.results import Result, json_fields
from kb.values.attribute import Kind, Value

MAX_CHOICES = 1_000


@dataclass(frozen=True)
class Input:
    """One field. `values` are the known symbols, and the only ones allowed if `declared`.

    A `derived` attribute may be left to the rules. `span` is the least and the greatest value
    in a table.
    """

    name: str
    kind: Kind
    values: tuple[str, ...]
    declared: bool
    derived: bool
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
    tables = [system.table(each.name) for each in plan if each.rules.origin]
    columns = {column.name: column for table in tables for column in table.conditions}
    wanted = {name for each in plan for name in each.inputs} | columns.keys()
    extremes = {
        name: (column.values[0], column.values[-1])
        for name, column in columns.items()
        if spans and column.ordered and column.values
    }
    inputs = [
        Input(
            name,
            attribute.kind,
            attribute.values[:MAX_CHOICES],
            attribute.declared and 0 < len(attribute.values) <= MAX_CHOICES,
            name in system.decisions,
            extremes.get(name),
        )
        for name, attribute in system.attributes.items()
        if name in wanted and name != plan[-1].name
    ]
    return Form(plan[-1].name, inputs)
