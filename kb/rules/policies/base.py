"""The interface of a policy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kb.errors import RuleError
from kb.rules.model.expression import Arithmetic, Call, Compare, Expression
from kb.rules.model.rule import Policy
from kb.rules.policies.logic import all_of, choice, negation, number
from kb.rules.policies.lowering import Lowering, Offer, SymbolicVerdict
from kb.rules.policies.verdict import NO_MATCH, Claim, Subject, Verdict
from kb.runtime.bits import Floats
from kb.values.attribute import Attribute, Kind
from kb.values.typed import MISSING_ITEM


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
    # What a sentence calls an answer that is made from several values, such as "sum".
    noun: ClassVar[str] = ""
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

    @property
    def narrows(self) -> bool:
        """Whether a further rule can only narrow what those that fired allow."""
        return self.intersects and not self.ranked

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

    def probabilities(self, votes: Floats, prior: Floats) -> Floats:
        """Return the probability of each class (a column) in each case (a row).

        `votes` are sums of scores where they count, and else of supporting objects. `prior` has
        each class's share of the table, and counts as one more object.
        """
        counts = np.maximum(votes, 0) + prior
        shares: Floats = counts / counts.sum(axis=1, keepdims=True)
        return shares

    def lower_probability(
        self, own: Expression, votes: Sequence[Expression], prior: Expression
    ) -> Expression:
        """Return as an expression what `probabilities` gives the class with the votes `own`."""

        def counted(each: Expression) -> Expression:
            return choice(Compare(">", each, number(0)), each, number(0))

        total = Call("sum", (number(1), *map(counted, votes)))
        return Arithmetic("/", Arithmetic("+", counted(own), prior), total)

    def combined(self, claims: Sequence[Claim], subject: Subject) -> Verdict:
        """Like `combine`, for claims among which a computed value may be missing."""
        if not self.takes_missing and any(each.values[0] == MISSING_ITEM for each in claims):
            return NO_MATCH
        return self.combine(claims, subject)

    def lowered(self, rules: Lowering) -> SymbolicVerdict:
        """Like `lower`, for rules among which a computed value may be missing."""
        verdict = self.lower(rules)
        if self.takes_missing:
            return verdict
        present = negation(rules.concludes_missing)
        return SymbolicVerdict(
            all_of([present, verdict.matched]),
            [Offer(term, all_of([present, when])) for term, when in verdict.offers],
            all_of([present, verdict.ambiguous]),
            all_of([present, verdict.conflict]),
        )
