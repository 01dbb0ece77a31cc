"""The named expressions of a program, in an order to compute them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kb.exchange.program.trees import Choices, Names, kind_of
from kb.rules.model.expression import Constant, Expression, Name
from kb.rules.model.formula import Test
from kb.values.attribute import Attribute, Kind

Trees = dict[str, Expression]


class Split(NamedTuple):
    """An ambiguous step. A case goes on in one branch for each value whose condition holds."""

    name: str
    choices: Choices


@dataclass
class Stage:
    """Definitions, and then perhaps a split."""

    trees: Trees = field(default_factory=dict)
    split: Split | None = None


class Definitions:
    """A program under construction, for an engine that computes in decimals as FEEL does.

    `limits` are conditions under which a case is beyond what the engine computes exactly.
    """

    def __init__(self, attributes: Mapping[str, Attribute], kinds: Mapping[str, Kind]) -> None:
        self.attributes, self.kinds = attributes, dict(kinds)
        self._names = Names(kinds)
        self.stages = [Stage()]
        self.limits: list[Expression] = []

    def exact(self, name: str, tree: Expression) -> Expression:
        """Return the expression with which the engine gets the value that `kb` does."""
        return tree

    def check_answer(self, name: str) -> None:
        """Raise Refusal if the engine cannot give all the digits of a definition."""

    def set_as_is(self, name: str, tree: Expression) -> Name:
        """Like `set`, for an expression that needs no care for exactness."""
        self.stages[-1].trees[name] = tree
        return Name(name)

    def set(self, name: str, tree: Expression) -> Name:
        """Define a name that already has its kind."""
        return self.set_as_is(name, self.exact(name, tree))

    def define(self, label: str, tree: Expression) -> Expression:
        """Give an expression a new name, unless it is as short as one."""
        if isinstance(tree, Constant | Name):
            return tree
        name = self.reserve(label, kind_of(tree, self.kinds))
        self.set(name, tree)
        return tree if isinstance(tree, Test) else Name(name)

    def define_as_is(self, label: str, tree: Expression, kind: Kind | None = None) -> Name:
        """Give a new name to an expression that needs no care for exactness."""
        return self.set_as_is(self.reserve(label, kind or kind_of(tree, self.kinds)), tree)

    def split(self, name: str, choices: Choices) -> None:
        """Let what follows be computed once for each value that a step may have."""
        self.stages[-1].split = Split(name, choices)
        self.stages.append(Stage())

    def reserve(self, label: str, kind: Kind) -> str:
        """Return a new name of some kind, which is yet to be defined."""
        name = self._names.fresh(label)
        self.kinds[name] = kind
        return name
