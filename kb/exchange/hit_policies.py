"""The hit policies of DMN, which models and sheets of rules both state."""

from typing import Literal, NamedTuple

from kb.rules.policies import POLICIES


class HitRule(NamedTuple):
    """What a hit policy means.

    Attributes:
        sign: Its short form in the corner of a table.
        policy: The policy of rules that gives the same answers.
        formula: The answer in FEEL, given the list `hits` of the results of the rows that match.
        ranking: What gives a row its priority, if anything does.
    """

    sign: str
    policy: str
    formula: str
    ranking: Literal["", "rows", "outputs"] = ""

    @property
    def many(self) -> bool:
        """Whether the answer is a list of results."""
        return POLICIES[self.policy].lists

    @property
    def aggregates(self) -> bool:
        """Whether the answer is one value that is made from all results."""
        return bool(POLICIES[self.policy].noun) and not self.many

    @property
    def adds(self) -> bool:
        """Whether the answer is the sum of the results."""
        return POLICIES[self.policy].result_kind == "number"

    @property
    def counts(self) -> bool:
        """Whether the answer is the number of results."""
        return POLICIES[self.policy].result_kind == "integer"


_SOME = "if count(hits) > 0 then hits else null"
HIT_POLICIES = {
    "UNIQUE": HitRule("U", "unique", "if count(hits) = 1 then hits[1] else null"),
    "ANY": HitRule("A", "agree", "if count(distinct values(hits)) = 1 then hits[1] else null"),
    "FIRST": HitRule("F", "priority", "hits[1]", "rows"),
    "PRIORITY": HitRule("P", "priority", "hits[1]", "outputs"),
    "COLLECT": HitRule("C", "list", "hits"),
    "RULE ORDER": HitRule("R", "sequence", _SOME),
    "OUTPUT ORDER": HitRule("O", "sequence", _SOME, "outputs"),
    "COLLECT SUM": HitRule("C+", "sum", "sum(hits)"),
    "COLLECT MIN": HitRule("C<", "min", "min(hits)"),
    "COLLECT MAX": HitRule("C>", "max", "max(hits)"),
    "COLLECT COUNT": HitRule("C#", "count", "count(distinct values(hits))"),
}
