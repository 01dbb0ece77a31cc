"""Formulas, which compute an attribute, and assertions, which state what must always hold."""

from dataclasses import dataclass
from typing import NamedTuple

from kb.rules.model.expression import Expression
from kb.rules.model.expression_text import expression_text
from kb.rules.model.rule import Condition, quote


class Formula(NamedTuple):
    """An attribute that an expression defines.

    An expression within a rule is a `hidden` formula, named by its own text as a rule spells it.
    In a `lenient` formula, which comes from DMN, a fault such as a division by zero gives null.
    """

    name: str
    expression: Expression
    hidden: bool = False
    lenient: bool = False

    @property
    def text(self) -> str:
        return f"let {quote(self.name)} = {expression_text(self.expression)}"


@dataclass(frozen=True)
class Test(Expression):
    """A rule's condition as a node of the tree. It is true or false, and never null."""

    __test__ = False  # for pytest

    condition: Condition

    def __str__(self) -> str:
        return self.condition.text


class Invariant(NamedTuple):
    """Wherever `premise` holds, so does `claim`. Both are trees of `And`, `Or` and `Test`."""

    id: str
    premise: Expression
    claim: Expression

    @property
    def conditions(self) -> list[Condition]:
        nodes = (*self.premise.walk(), *self.claim.walk())
        return [node.condition for node in nodes if isinstance(node, Test)]

    @property
    def names(self) -> tuple[str, ...]:
        """The attributes and hidden formulas that the assertion speaks of."""
        return tuple(dict.fromkeys(each.attribute for each in self.conditions))

    @property
    def text(self) -> str:
        premise, claim = expression_text(self.premise), expression_text(self.claim)
        statement = claim if premise == "true" else f"if {premise} then {claim}"
        return f"assert {quote(self.id)}: {statement}"


class Monotonic(NamedTuple):
    """More of `along` never lowers `attribute`; or never raises it, unless `increasing`."""

    id: str
    attribute: str
    along: str
    increasing: bool = True

    @property
    def names(self) -> tuple[str, ...]:
        return self.attribute, self.along

    @property
    def text(self) -> str:
        verb = "increases" if self.increasing else "decreases"
        return f"assert {quote(self.id)}: {quote(self.attribute)} {verb} with {quote(self.along)}"


Assertion = Invariant | Monotonic
