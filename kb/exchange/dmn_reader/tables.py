"""A model as plain trees. Beside the nodes of FEEL they have two more: `Table` and `Typed`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kb.errors import RuleError
from kb.exchange.hit_policies import HIT_POLICIES, HitRule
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
    """An output of a table. `default` is its result when no row matches."""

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

    @property
    def has_default(self) -> bool:
        return any(each.default for each in self.outputs)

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
