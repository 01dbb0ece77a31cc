"""The expression tree. Formulas parse into it, policies lower to it, and back ends translate it.

Nodes have the meaning that FEEL gives them. `offset` tells where a node stands in its text.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Literal

Comparison = Literal["=", "!=", "<", "<=", ">", ">="]
Operator = Literal["+", "-", "*", "/", "**"]


@dataclass(frozen=True)
class Expression:
    """The base of all nodes."""

    offset: int = field(default=0, compare=False, repr=False, kw_only=True)

    def children(self) -> Iterator["Expression"]:
        """Yield the nodes directly below this one."""
        for each in fields(self):
            part = getattr(self, each.name)
            for item in part if isinstance(part, tuple) else (part,):
                if isinstance(item, Expression):
                    yield item


@dataclass(frozen=True, eq=False)
class Constant(Expression):
    """None, a bool, a `Decimal`, a str, or a date, time or duration."""

    value: object

    # Python holds True equal to 1, and FEEL does not.
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constant):
            return False
        return type(self.value) is type(other.value) and self.value == other.value

    def __hash__(self) -> int:
        return hash(self.value)


@dataclass(frozen=True)
class Name(Expression):
    name: str


@dataclass(frozen=True)
class Not(Expression):
    operand: Expression


@dataclass(frozen=True)
class And(Expression):
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Or(Expression):
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Compare(Expression):
    op: Comparison
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Arithmetic(Expression):
    op: Operator
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Negate(Expression):
    operand: Expression


@dataclass(frozen=True)
class If(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Call(Expression):
    """A call of a built-in function with positional arguments, such as `sum` or `max`."""

    function: str
    arguments: tuple[Expression, ...]


TRUE, FALSE, NULL = Constant(True), Constant(False), Constant(None)
