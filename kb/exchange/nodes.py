"""First-hit tables, sums and maxima: what DMN, PMML and CLIPS can all compute."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from kb.rules.model.rule import Condition
from kb.values.attribute import Attribute, Kind

Tests = tuple[Condition, ...]
Result = str | float


class Ref(str):
    """In a condition, the value of the node with this name."""


class Row(NamedTuple):
    tests: Tests
    result: Result
    note: str = ""


class Table(NamedTuple):
    """The result of the first row that matches, else `default`; or the list of all."""

    name: str
    rows: Sequence[Row]
    default: Result | None = None
    hit: Literal["first", "any", "collect"] = "first"
    kind: Kind = "number"

    @property
    def uses(self) -> list[str]:
        tests = [test for row in self.rows for test in row.tests]
        refs = (str(test.value) for test in tests if isinstance(test.value, Ref))
        return list(dict.fromkeys([*(test.attribute for test in tests), *refs]))


class Formula(NamedTuple):
    """The greatest of some nodes, or their sum with whole `weights`."""

    name: str
    uses: list[str]
    weights: list[int] | None = None
    kind: Kind = "number"


Node = Table | Formula


class Network(NamedTuple):
    """Nodes in an order to compute them. The last two are the goal's status and decision."""

    inputs: list[Attribute]
    nodes: list[Node]
