"""What a form must ask for to answer a goal."""

from dataclasses import dataclass

from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import json_value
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

    def to_json(self) -> dict[str, object]:
        return {**vars(self), "span": json_value(self.span)}


def form(system: RuleSystem, goal: str | None = None) -> list[Input]:
    """Return the attributes that the goal's rules test, or that its tables have, in column order.

    Of more than 1,000 symbols only the first are listed, as if none were declared.
    """
    plan = system.plan(goal)
    tables = [system.table(each.name) for each in plan if each.rules.origin]
    columns = {column.name: column for table in tables for column in table.conditions}
    wanted = {name for each in plan for name in each.inputs} | columns.keys()
    spans = {n: (c.values[0], c.values[-1]) for n, c in columns.items() if c.ordered and c.values}
    return [
        Input(
            name,
            attribute.kind,
            attribute.values[:MAX_CHOICES],
            attribute.declared and 0 < len(attribute.values) <= MAX_CHOICES,
            name in system.decisions,
            spans.get(name),
        )
        for name, attribute in system.attributes.items()
        if name in wanted and name != plan[-1].name
    ]
