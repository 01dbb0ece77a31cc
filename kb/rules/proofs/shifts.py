"""An answer before and after a change of the rules."""

from dataclasses import dataclass

from kb.rules.policies.verdict import Status, Verdict
from kb.rules.proofs.findings import Witness
from kb.runtime.results import Result, json_fields

_KEYS = "goal", "before", "after", "before_status", "after_status"
_DECISIONS = {"before": "before_decisions", "after": "after_decisions"}


@dataclass(frozen=True)
class Shift(Result):
    """The answer for a goal in each version."""

    goal: str
    before: Verdict
    after: Verdict

    @property
    def shift(self) -> tuple[str, Verdict, Verdict]:
        return self.goal, self.before, self.after

    @property
    def before_decisions(self) -> tuple[str, ...]:
        return self.before.decisions

    @property
    def after_decisions(self) -> tuple[str, ...]:
        return self.after.decisions

    @property
    def before_status(self) -> Status:
        return self.before.status

    @property
    def after_status(self) -> Status:
        return self.after.status

    def __str__(self) -> str:
        return f"{self.goal}: {_in_words(self.before)} -> {_in_words(self.after)}"


@json_fields("witness", *_KEYS, renamed=_DECISIONS)
@dataclass(frozen=True)
class Change(Shift):
    """A case whose answer has changed."""

    witness: Witness


@json_fields(*_KEYS, "count", renamed=_DECISIONS)
@dataclass(frozen=True)
class ChangedGroup(Shift):
    """The given cases whose answer has changed in one way."""

    count: int


@json_fields("row", *_KEYS, renamed=_DECISIONS)
@dataclass(frozen=True)
class ChangedRow(Shift):
    """A given case whose answer has changed. `row` counts the cases from 1."""

    row: int


def _in_words(verdict: Verdict) -> str:
    values = ", ".join(verdict.decisions)
    if verdict.status == "decided":
        return values or "an empty list"
    return f"{verdict.status} ({values})" if values else verdict.status
