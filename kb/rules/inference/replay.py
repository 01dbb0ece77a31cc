"""Running recorded cases again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kb.errors import CaseError
from kb.rules.inference.system import RuleSystem

MAX_CHANGES_LISTED = 1_000


@dataclass(frozen=True)
class Replay:
    """How many records were `replayed` and how many `changed`, with the first of the changes.

    An answer has changed when its status or its decisions have.
    """

    version: int | None
    replayed: int
    changed: int
    changes: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def replay(
    system: RuleSystem, records: Iterable[tuple[int, Mapping[str, Any], Mapping[str, Any]]]
) -> Replay:
    """Answer again each `(number, case, answer as it was)`. Lost attributes are left out."""
    n_replayed, n_changed, changes = 0, 0, []
    for number, case, was in records:
        status, decisions = _answer(system, case, was["goal"])
        n_replayed += 1
        if (status, decisions) != (was["status"], was["decisions"]):
            n_changed += 1
            if n_changed <= MAX_CHANGES_LISTED:
                before = {"before": was["decisions"], "before_status": was["status"]}
                after = {"after": decisions, "after_status": status}
                changes.append(
                    {"record": number, "goal": was["goal"], "case": case, **before, **after}
                )
    return Replay(system.version, n_replayed, n_changed, changes)


def _answer(system: RuleSystem, case: Mapping[str, Any], goal: str) -> tuple[str, list[str]]:
    if goal not in system.decisions:
        return "no_match", []
    try:
        answer = system.classify({n: v for n, v in case.items() if n in system.attributes}, goal)
    except CaseError:
        return "invalid", []
    return answer.status, list(answer.decisions)
