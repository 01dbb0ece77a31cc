"""What the graph holds: nodes, each of which derives one attribute from others."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from kb.rules.policies.verdict import INVALID, Verdict
from kb.values.attribute import Value

Values = dict[str, Value | None]


class Unresolved(NamedTuple):
    """An attribute with no value: the inputs that it waits for, and what it may become.

    It becomes one of the `candidates`. Without those, it becomes any value from `low` to `high`,
    or missing if it is `optional`. A step `may_conflict` if it may yet end in a conflict or a
    fault. One that has a `fault` already never gets a value.
    """

    needs: frozenset[str]
    candidates: frozenset[Value | None] | None = None
    may_conflict: bool = False
    low: Value | None = None
    high: Value | None = None
    optional: bool = True
    fault: str | None = None


Pending = Mapping[str, Unresolved]


class DecisionResult(NamedTuple):
    """What became of one node in one case. Sets of rules are masks over a decision's rules.

    `pending` are the rules that could still fire and matter, and `needs` the inputs that they
    wait for. `error` is the fault that makes a result invalid. `outlook` is what a computed value
    may become, while it needs input.
    """

    verdict: Verdict
    fired: int = 0
    overruled: int = 0
    pending: int = 0
    needs: frozenset[str] = frozenset()
    may_conflict: bool = False
    error: str | None = None
    outlook: Unresolved | None = None

    @property
    def in_force(self) -> int:
        """The rules that fired and were not overruled."""
        return self.fired ^ self.overruled


class Node(ABC):
    """A decision or a formula."""

    name: str

    @property
    @abstractmethod
    def inputs(self) -> tuple[str, ...]:
        """The attributes and hidden formulas that the node reads."""

    @abstractmethod
    def evaluate(self, values: Values, opened: Pending) -> DecisionResult:
        """Answer a case. An attribute without a value is unknown; `opened` tells more of some."""

    @abstractmethod
    def outputs(self, verdict: Verdict) -> tuple[Value, ...]:
        """Return a verdict's values as other nodes see them: one for each branch."""

    @abstractmethod
    def opening(self, result: DecisionResult) -> Unresolved:
        """Return what other nodes can know of this one while it needs input or is invalid."""


class PastLimit(str):
    """An error that is no fault of the rules: a formula went past a limit of the engine."""


def invalid(error: str, fired: int = 0) -> DecisionResult:
    return DecisionResult(INVALID, fired, error=error)


def failed(error: str) -> Unresolved:
    return Unresolved(frozenset(), fault=error)
