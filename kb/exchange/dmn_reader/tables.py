"""A model as plain trees. Beside the nodes of FEEL they have two more: `Table` and `Typed`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kb.errors import RuleError
from kb.rules.feel.parsing import SUBJECT
from kb.rules.model.expression import ANY, TRUE, Expression, FeelType, Name
from kb.values.attribute import Kind

# In a cell or a constraint, the value that is tested.
TESTED = Name(SUBJECT)
# The key of the entry that is a context's result.
RESULT = "(result)"


@dataclass(frozen=True)
class ItemType:
    """A type as a model defines it. `allowed` is a test, and `kind` tells more than `feel` can."""

    feel: FeelType = ANY
    allowed: Expression = TRUE
    kind: Kind | None = None
    fields: Mapping[str, "ItemType"] = field(default_factory=dict, compare=False)


UNTYPED = ItemType()


class HitRule(NamedTuple):
    """What a hit policy means: as a `policy` of rules, and as FEEL over the list of `hits`.

    A `ranking` says what gives a rule its priority. `many` results are a list.
    """

    policy: str
    formula: str
    ranking: str = ""
    many: bool = False
    aggregates: bool = False


_SOME = "if count(hits) > 0 then hits else null"
HIT_POLICIES = {
    "UNIQUE": HitRule("unique", "if count(hits) = 1 then hits[1] else null"),
    "ANY": HitRule("agree", "if count(distinct values(hits)) = 1 then hits[1] else null"),
    "FIRST": HitRule("priority", "hits[1]", "rows"),
    "PRIORITY": HitRule("priority", "hits[1]", "outputs"),
    "RULE ORDER": HitRule("sequence", _SOME, many=True),
    "OUTPUT ORDER": HitRule("sequence", _SOME, "outputs", many=True),
    "COLLECT": HitRule("list", "hits", many=True),
    "COLLECT SUM": HitRule("sum", "sum(hits)", aggregates=True),
    "COLLECT MIN": HitRule("min", "min(hits)", aggregates=True),
    "COLLECT MAX": HitRule("max", "max(hits)", aggregates=True),
    "COLLECT COUNT": HitRule("count", "count(distinct values(hits))", aggregates=True),
}


@dataclass(frozen=True)
class Typed(Expression):
    """A value that is converted to a type, and is null if it cannot be."""

    operand: Expression
    type: ItemType


@dataclass(frozen=True)
class Column(Expression):
    """An input of a table. No row matches a value that its type does not allow."""

    subject: Expression
    type: ItemType = UNTYPED


@dataclass(frozen=True)
class Output(Expression):
    name: str
    type: ItemType = UNTYPED
    default: Expression | None = None


@dataclass(frozen=True)
class Row(Expression):
    """A rule: a test of `TESTED` for each column, and a result for each output."""

    tests: tuple[Expression, ...]
    results: tuple[Expression, ...]
    id: str = ""
    because: str = ""


@dataclass(frozen=True)
class Table(Expression):
    """A decision table. `hit_policy` is a key of HIT_POLICIES."""

    hit_policy: str
    columns: tuple[Column, ...]
    outputs: tuple[Output, ...]
    rows: tuple[Row, ...]

    def __post_init__(self) -> None:
        if self.hit_policy not in HIT_POLICIES:
            raise RuleError(f"DMN has no hit policy {self.hit_policy[:40]}")
        names = [each.name for each in self.outputs]
        if not names:
            raise RuleError("the table has no output")
        if len(names) > 1 and (not all(names) or len(set(names)) < len(names)):
            raise RuleError("each of several outputs needs a name of its own")
        if len(names) > 1 and self.hits.aggregates:
            raise RuleError(f"a table with {self.hit_policy} has one output")

    @property
    def hits(self) -> HitRule:
        return HIT_POLICIES[self.hit_policy]

    def results(self, index: int) -> list[Expression]:
        """Return all that one output may be: each row's result, and the default."""
        default = self.outputs[index].default
        return [row.results[index] for row in self.rows] + ([default] if default else [])


@dataclass
class Model:
    """What a model defines, by name. A name that is used and not defined is an input too."""

    decisions: dict[str, Expression] = field(default_factory=dict)
    functions: dict[str, Expression] = field(default_factory=dict)
    inputs: dict[str, ItemType] = field(default_factory=dict)
