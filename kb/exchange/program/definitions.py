"""The named expressions of a program, in an order to compute them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kb.exchange.program.trees import Names, kind_of
from kb.rules.model.expression import Constant, Expression, Name
from kb.rules.model.formula import Test
from kb.values.attribute import Attribute, Kind

Trees = dict[str, Expression]


class Split(NamedTuple):
    """An ambiguous step. A case goes on in one branch for each value whose condition holds."""

    name: str
    choices: Sequence[tuple[Expression, Expression]]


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
        self.names = Names(kinds)
        self.stages = [Stage()]
        self.limits: list[Expression] = []

    def exact(self, name: str, tree: Expression) -> Expression:
        """Return the expression with which the engine gets the value that `kb` does."""
        return tree

    def set(self, name: str, tree: Expression) -> Name:
        """Define a name that already has its kind."""
        self.stages[-1].trees[name] = self.exact(name, tree)
        return Name(name)

    def define(self, label: str, tree: Expression) -> Expression:
        """Give an expression a new name, unless it is as short as one."""
        if isinstance(tree, Constant | Name):
            return tree
        name = self._reserve(label, kind_of(tree, self.kinds))
        self.set(name, tree)
        return tree if isinstance(tree, Test) else Name(name)

    def define_as_is(self, label: str, tree: Expression, kind: Kind | None = None) -> Name:
        """Give a new name to an expression that needs no care for exactness."""
        name = self._reserve(label, kind or kind_of(tree, self.kinds))
        self.stages[-1].trees[name] = tree
        return Name(name)

    def split(self, name: str, choices: Sequence[tuple[Expression, Expression]]) -> None:
        """Let what follows be computed once for each value that a step may have."""
        self.stages[-1].split = Split(name, choices)
        self.stages.append(Stage())

    def _reserve(self, label: str, kind: Kind) -> str:
        name = self.names.fresh(label)
        self.kinds[name] = kind
        return name
