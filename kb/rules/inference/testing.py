"""Running cases that have expected answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from kb.errors import CaseError
from kb.rules.inference.columns import rows_of
from kb.rules.inference.decision import Decision
from kb.rules.inference.expectations import Expectations, Expected
from kb.rules.inference.node import Values
from kb.rules.inference.stepwise import Outcome
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule, literal, quote
from kb.rules.policies.verdict import Status
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted, listed
from kb.tables.cases import read_cases
from kb.tables.options import ReadingOptions, each_name
from kb.tables.packing import group
from kb.values.spelling import match_names
from kb.values.typed import AnyValue


@json_fields(
    *("number", "goal", "case", "expected", "status", "decisions", "needs", "rules", "error"),
    optional=["id"],
)
class Difference(NamedTuple):
    """A case, numbered from 1, that did not get what was expected. `rules` gave what it got."""

    number: int
    case: Values
    expected: Expected
    outcome: Outcome
    rules: tuple[str, ...]
    goal: str
    id: str | None

    @property
    def status(self) -> Status:
        return self.outcome.verdict.status

    @property
    def decisions(self) -> tuple[str, ...]:
        return self.outcome.verdict.decisions

    @property
    def needs(self) -> tuple[str, ...]:
        return self.outcome.needs

    @property
    def error(self) -> str | None:
        return self.outcome.error

    @property
    def message(self) -> str:
        """What was expected, and what came."""
        got = _words(self.status, self.decisions)
        if self.rules:
            got += f" by {listed(self.rules, most=5)}"
        if self.needs:
            got += f"; it needs {listed(self.needs, last='or', most=5)}"
        return f"expected {_words(*self.expected)}, got {got}"

    @property
    def detail(self) -> str:
        """The case as arguments of `kb explain`, or else what is wrong with it."""
        facts = (f"{quote(n)}={'' if v is None else literal(v)}" for n, v in self.case.items())
        return self.error or " ".join(facts)

    def text(self, *, with_goal: bool = False) -> str:
        key, goal = f" ({self.id})" if self.id else "", f", {self.goal}" if with_goal else ""
        return f"Case {self.number}{key}{goal}: {self.message}.\n  {self.detail}"

    def __str__(self) -> str:
        return self.text()


@json_fields(
    *("ok", "goal", "goals", "version", "cases", "passed", "failed", "differences"),
    *("rules", "unfired"),
    renamed={
        "cases": "n_cases",
        "passed": "n_passed",
        "failed": "n_failed",
        "rules": "n_rules",
        "unfired": "unfired_ids",
    },
    schema="expert/trial",
)
@dataclass(frozen=True, repr=False)
class Trial(Result):
    """What `kb test` found. Of all the `rules`, no case fired those in `unfired`.

    `goals` are all the decisions that were tested, and `goal` is the first.
    """

    goals: tuple[str, ...]
    version: int | None
    ids: list[str | None]
    differences: list[Difference]
    n_rules: int
    unfired: list[Rule]

    @property
    def goal(self) -> str:
        return self.goals[0]

    @property
    def ok(self) -> bool:
        return not self.differences

    @property
    def n_cases(self) -> int:
        return len(self.ids)

    @property
    def n_failed(self) -> int:
        return len({each.number for each in self.differences})

    @property
    def n_passed(self) -> int:
        return self.n_cases - self.n_failed

    @property
    def unfired_ids(self) -> list[str]:
        return [rule.id for rule in self.unfired]

    @property
    def summary(self) -> str:
        passed = f"{self.n_passed:,} of {counted(self.n_cases, 'case')} passed"
        fired = f"{self.n_rules - len(self.unfired):,} of {counted(self.n_rules, 'rule')} fired"
        return f"{passed}; {fired}." if self.n_rules else f"{passed}."

    def __repr__(self) -> str:
        return f"<Trial {listed(self.goals)}: {self.summary}>"


def run_trial(
    system: RuleSystem, cases: object, goal: str | None = None, **reading: Unpack[ReadingOptions]
) -> Trial:
    """Compare the answers to some cases with those in the goal's column.

    Several values are joined by ";" or "|". An empty cell expects no decision. A column `status`
    (or `expected_status`, where `status` is an attribute) may name the status to expect.

    Args:
        system: The rules.
        cases: A file, a frame or a list of records.
        goal: The decision to test. Default: each final one that has a column.
        reading: How to read the cases.

    Raises:
        CaseError: There are no cases, or no column of expected answers.
    """
    cases = list(cases) if isinstance(cases, Iterator) else cases
    columns = _goal_columns(system, cases, goal, reading)
    fired: dict[str, int] = defaultdict(int)
    differences: list[Difference] = []
    for name in columns:
        others = [column for each, column in columns.items() if each != name]
        ignored = [*each_name(reading.get("ignore")), *others]
        ids, found = _run(system, cases, name, {**reading, "ignore": ignored}, fired)
        differences += found
    if not ids:
        raise CaseError("there are no cases to test")
    nodes = {node.name: node for name in columns for node in system.plan(name)}
    decisions = [node for node in nodes.values() if isinstance(node, Decision)]
    rules = _rules_by_id(decisions)
    used = {rule for each in decisions for rule in each.ids(fired[each.name])}
    unfired = [each.rules[index] for key, (each, index) in rules.items() if key not in used]
    differences.sort(key=lambda each: each.number)
    return Trial(tuple(columns), system.version, ids, differences, len(rules), unfired)


def _goal_columns(
    system: RuleSystem, cases: object, goal: str | None, reading: ReadingOptions
) -> dict[str, str]:
    """Return each goal to test, with its column."""
    if goal is not None or len(system.goals) < 2:
        name = system.plan(goal)[-1].name
        return {name: name}
    names = next(read_cases(cases, {}, **reading)).cells.columns
    if columns := match_names(names, system.goals):
        return columns
    goals, found = listed(system.goals, last="or", most=8), listed(names, most=8)
    raise CaseError(f"the cases need a column {goals} of expected answers; found {found}")


def _run(
    system: RuleSystem, cases: object, goal: str, reading: dict[str, Any], fired: dict[str, int]
) -> tuple[list[str | None], list[Difference]]:
    """Return each case's key and the differences; add the rules of every step to `fired`."""
    expectations = Expectations(system, goal)
    ids: list[str | None] = []
    differences = []
    for part in system.answer_cases(cases, goal, **reading):
        answers, keys = part.answers, part.cases.ids or [None] * len(part.cases)
        expected, kinds = expectations.read(part.cases)
        pairs, firsts = group(np.column_stack([kinds, answers.kinds]).astype(np.uint64))
        met = [
            expectations.are_met(expected[kinds[row]], answers.outcomes[answers.kinds[row]])
            for row in firsts.tolist()
        ]
        failed = np.flatnonzero(~np.array(met, np.bool_)[pairs])
        given = {n: cells for n, cells in answers.columns.items() if n in system.attributes}
        rules = answers.fired.take(failed).named(answers.rule_ids)
        for row, case, by in zip(failed.tolist(), rows_of(given, failed), rules, strict=True):
            wanted, got = expected[kinds[row]], answers.outcomes[answers.kinds[row]]
            number = len(ids) + row + 1
            differences.append(Difference(number, case, wanted, got, tuple(by), goal, keys[row]))
        ids += keys
        for name, some in answers.fired_in_any().items():
            fired[name] |= some
    return ids, differences


def _rules_by_id(decisions: Sequence[Decision]) -> dict[str, tuple[Decision, int]]:
    """Return where the first part of each rule is: one with `or`, or two conclusions, has more."""
    found: dict[str, tuple[Decision, int]] = {}
    for decision in decisions:
        for index, key in enumerate(decision.rules.ids):
            found.setdefault(key, (decision, index))
    return found


def _words(status: str | None, decisions: tuple[str, ...] | None) -> str:
    texts = (each if isinstance(each, AnyValue) else literal(each) for each in decisions or ())
    values = listed(texts, last="or" if status == "ambiguous" else "and")
    if not values:
        return status or "no decision"
    return values if status == "decided" else f"{values} ({status})"
