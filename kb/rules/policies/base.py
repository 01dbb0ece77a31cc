"""The interface of a policy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from kb.errors import RuleError
from kb.rules.model.rule import Policy
from kb.rules.policies.lowering import Lowering, SymbolicVerdict
from kb.rules.policies.verdict import Claim, Verdict
from kb.values.attribute import Attribute, Kind


class Subject(NamedTuple):
    """What is decided: the attribute, and each value's rank, the most frequent class first."""

    attribute: Attribute
    ranks: Mapping[str, int]


@dataclass(frozen=True)
class HitPolicy(ABC):
    """How the rules that fire make one answer.

    A subclass says this twice: `combine` for one case, and `lower` for all cases at once. The
    first line of its docstring tells it to people. The rest of `kb` goes by the traits below.
    """

    stated: Policy

    # Only the rules of the highest priority that fire are in force.
    ranked: ClassVar[bool] = False
    # Claims come in the order of their priority, and else of their rules.
    ordered: ClassVar[bool] = False
    # Each rule counts, even if another says the same.
    additive: ClassVar[bool] = False
    # Scores count, and the verdict depends on nothing but their sum for each value.
    scored: ClassVar[bool] = False
    # The verdict names the values with the highest sum of scores, and nothing else.
    by_majority: ClassVar[bool] = False
    # The values are those that all rules in force allow, so these can contradict each other.
    intersects: ClassVar[bool] = False
    # The verdict can be a conflict.
    may_conflict: ClassVar[bool] = False
    # A decided answer is the list of all its `decisions`.
    lists: ClassVar[bool] = False
    # The verdict has an action: accept, defer or reject.
    acts: ClassVar[bool] = False
    # A computed conclusion that is missing takes part. Otherwise it leaves the answer missing.
    takes_missing: ClassVar[bool] = False
    # The kind of the answer, if that is a new value and not one of those concluded.
    result_kind: ClassVar[Kind | None] = None
    # Whether the concluded values are of the decision's own kind.
    reads_values: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.stated.arguments:
            raise RuleError(f"the policy {self.name} takes nothing after its name")

    @property
    def name(self) -> str:
        return self.stated.name

    @property
    def text(self) -> str:
        """The policy as the rule language states it."""
        return self.stated.text

    @property
    def summary(self) -> str:
        """A sentence that tells people what the policy does."""
        return str(type(self).__doc__).splitlines()[0]

    def refusal(self, attribute: Attribute, *, several: bool, computed: bool) -> str | None:
        """Say why the policy cannot decide this attribute, if it cannot.

        `several` tells whether some rule concludes a set of values, and `computed` a formula.
        """
        if computed and self.scored:
            return "a value that is voted for cannot be computed"
        return None

    @abstractmethod
    def combine(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        """Return the verdict, given what the rules in force say. There may be none."""

    @abstractmethod
    def lower(self, rules: Lowering) -> SymbolicVerdict:
        """Return the same verdict as expressions over the rules' conditions."""
