"""Running recorded cases again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NotRequired, Protocol

from typing_extensions import TypedDict

from kb.errors import CaseError, LimitError, OptionError
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import CLOCK
from kb.rules.policies.verdict import Status
from kb.runtime.results import Result, json_fields
from kb.values.structured import to_json_value

MAX_CHANGES_LISTED = 1_000


class Recorded(Protocol):
    """A decision as a base keeps it."""

    @property
    def record(self) -> int: ...
    @property
    def created(self) -> str: ...
    @property
    def case(self) -> Mapping[str, Any]: ...
    @property
    def answer(self) -> Mapping[str, Any]: ...
    @property
    def case_id(self) -> str | None: ...


class Change(TypedDict):
    """A record whose answer is now another."""

    record: int
    case_id: NotRequired[str]
    goal: str
    case: dict[str, Any]
    before: list[str]
    before_status: Status
    after: list[str]
    after_status: Status


@json_fields(schema="history/replay")
@dataclass(frozen=True)
class Replay(Result):
    """What `kb replay` prints: how many records were `replayed`, and how many `changed`.

    An answer has changed when its status or its decisions have. `changes` lists the first 1,000.
    """

    version: int | None
    replayed: int
    changed: int
    changes: Sequence[Change]


def replay(system: RuleSystem, records: Iterable[Recorded]) -> Replay:
    """Answer recorded cases again."""
    n_replayed, n_changed, changes = 0, 0, []
    for each in records:
        was, (status, decisions) = each.answer, _answer(system, each)
        n_replayed += 1
        if agrees(system, was, status, decisions):
            continue
        n_changed += 1
        if n_changed <= MAX_CHANGES_LISTED:
            change = Change(
                record=each.record,
                goal=was["goal"],
                case={name: to_json_value(value) for name, value in each.case.items()},
                before=was["decisions"],
                before_status=was["status"],
                after=decisions,
                after_status=status,
            )
            if each.case_id is not None:
                change["case_id"] = each.case_id
            changes.append(change)
    return Replay(system.version, n_replayed, n_changed, changes)


def as_recorded(system: RuleSystem, recorded: Recorded, goal: str) -> dict[str, object]:
    """Return a recorded case less the attributes that a system lacks, with the clock of its time.

    Where the rules that answered did not read the clock, that is the time of the record.
    """
    values = dict(recorded.case)
    for name in values.keys() - system.attributes.keys():
        del values[name]
    if any(CLOCK in node.inputs for node in system.plan(goal)):
        values[CLOCK] = recorded.case.get(CLOCK) or _local(recorded.created)
    return values


def _local(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().replace(tzinfo=None).isoformat()


def _answer(system: RuleSystem, recorded: Recorded) -> tuple[Status, list[str]]:
    goal = recorded.answer["goal"]
    try:
        answer = system.classify(as_recorded(system, recorded, goal), goal)
    except OptionError:  # nothing concludes the goal any longer
        return "no_match", []
    except (CaseError, LimitError):
        return "invalid", []
    return answer.status, list(answer.decisions)


def agrees(
    system: RuleSystem, recorded: Mapping[str, Any], status: str, decisions: Sequence[str]
) -> bool:
    """Tell whether an answer is the recorded one, however its values are spelt: 19.90 is 19.9."""
    if status != recorded["status"]:
        return False
    if list(decisions) == recorded["decisions"]:
        return True
    if (attribute := system.attributes.get(recorded["goal"])) is None:
        return False
    try:
        return [*map(attribute.read, decisions)] == [*map(attribute.read, recorded["decisions"])]
    except CaseError:
        return False
