"""Running cases that have expected answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from kb.errors import CaseError, unknown_name
from kb.rules.inference.batch import Outcome
from kb.rules.inference.case_files import AnsweredCases
from kb.rules.inference.decision import Decision, Values
from kb.rules.inference.policies import Status
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule, json_value, literal, quote
from kb.runtime.budget import Budget
from kb.runtime.text import counted, listed
from kb.values.attribute import Attribute, plain, write_value
from kb.values.spelling import folded, match_names, read_number

_STATUSES: tuple[str, ...] = get_args(Status)


class Expected(NamedTuple):
    """What a case should get. A part that is None is not compared."""

    status: str | None
    decisions: tuple[str, ...] | None

    def met_by(self, outcome: Outcome) -> bool:
        status, decisions, _ = outcome.verdict
        if status == "invalid" and self.status != status:
            return False
        return self.status in (None, status) and self.decisions in (None, decisions)


class Difference(NamedTuple):
    """A case, numbered from 1, that did not get what was expected. `rules` gave what it got."""

    number: int
    case: Values
    expected: Expected
    outcome: Outcome
    rules: tuple[str, ...]

    def to_json(self) -> dict[str, object]:
        verdict, _, needs, error = self.outcome
        return {
            "number": self.number,
            "case": {name: json_value(value) for name, value in self.case.items()},
            "expected": self.expected._asdict(),
            "status": verdict.status,
            "decisions": verdict.decisions,
            "needs": needs,
            "rules": self.rules,
            "error": error,
        }

    def __str__(self) -> str:
        verdict, _, needs, error = self.outcome
        got = _words(*verdict[:2]) + (f" by {listed(self.rules, most=5)}" if self.rules else "")
        got += f"; it needs {listed(needs, last='or', most=5)}" if needs else ""
        facts = (f"{quote(n)}={'' if v is None else literal(v)}" for n, v in self.case.items())
        below = error or " ".join(facts)
        return f"Case {self.number}: expected {_words(*self.expected)}, got {got}.\n  {below}"


@dataclass(frozen=True)
class Trial:
    """The result of `n_cases`. `unfired` are the rules, of `n_rules`, that fired for none."""

    goal: str
    version: int | None
    n_cases: int
    differences: list[Difference]
    n_rules: int
    unfired: list[Rule]

    @property
    def ok(self) -> bool:
        return not self.differences

    @property
    def summary(self) -> str:
        passed = f"{self.n_cases - len(self.differences):,} of {counted(self.n_cases, 'case')}"
        fired = f"{self.n_rules - len(self.unfired):,} of {counted(self.n_rules, 'rule')}"
        return f"{passed} passed; {fired} fired."

    def to_json(self) -> dict[str, object]:
        return {
            "ok": self.ok,
            "goal": self.goal,
            "version": self.version,
            "cases": self.n_cases,
            "passed": self.n_cases - len(self.differences),
            "failed": len(self.differences),
            "differences": [each.to_json() for each in self.differences],
            "rules": self.n_rules,
            "unfired": [rule.id for rule in self.unfired],
        }

    def __repr__(self) -> str:
        return f"<Trial {self.goal}: {self.summary}>"


def run_trial(system: RuleSystem, cases: object, goal: str | None = None, **reading: Any) -> Trial:
    """Compare the answers to a file, frame or list of cases with those in the goal's column.

    Several values are joined by ";" or "|". An empty cell expects no decision. A column `status`
    (or `expected_status`, where `status` is an attribute) may name the status to expect.
    """
    plan = system.plan(goal)
    fired = dict.fromkeys((decision.name for decision in plan), 0)
    differences: list[Difference] = []
    n_cases, budget = 0, Budget()
    for part in system.answer_cases(cases, goal, **reading):
        answers, seen = part.answers, set()
        expectations = _expectations(part, plan[-1], n_cases)
        for row, (case, expected) in enumerate(zip(answers.cases(), expectations, strict=True)):
            outcome = answers.outcomes[answers.kinds[row]]
            if not expected.met_by(outcome):
                rules = tuple(plan[-1].rules.ids[place] for place in answers.fired.at(row))
                differences.append(Difference(n_cases + row + 1, case, expected, outcome, rules))
            if not outcome.error and (key := tuple(case.values())) not in seen:
                budget.check("testing the cases")
                budget.report("Testing cases", n_cases + row)
                seen.add(key)
                for name, result in system.answer(case, goal).results.items():
                    fired[name] |= result.fired
        n_cases += len(answers)
    if not n_cases:
        raise CaseError("there are no cases to test")
    unfired = [rule for decision in plan for rule in _unfired(decision, fired[decision.name])]
    n_rules = sum(len(set(decision.rules.ids)) for decision in plan)
    return Trial(plan[-1].name, system.version, n_cases, differences, n_rules, unfired)


def _expectations(part: AnsweredCases, goal: Decision, n_before: int) -> Iterator[Expected]:
    columns = match_names(part.extra, [goal.name, "expected_status", "status"])
    if goal.name not in columns:
        found = listed(part.cells.columns, most=8)
        raise CaseError(f"the cases need a column {goal.name} of expected answers; found {found}")
    status_column = columns.get("expected_status", goal.name != "status" and columns.get("status"))
    cells = part.cells.get_column(columns[goal.name]).to_list()
    statuses = part.cells.get_column(status_column).to_list() if status_column else None
    attribute = part.answers.system.attributes[goal.name]
    known: dict[tuple[str, str], Expected] = {}
    for row, cell in enumerate(cells):
        text = (
            ";".join(map(write_value, cell)) if isinstance(cell, list) else write_value(plain(cell))
        )
        key = text.strip(), write_value(statuses[row]).strip().lower() if statuses else ""
        if key not in known:
            if key[1] and key[1] not in _STATUSES:
                cause = unknown_name("status", key[1], _STATUSES)
                raise CaseError(f"case {n_before + row + 1}: {cause}")
            known[key] = _expected(goal, attribute, *key)
        yield known[key]


def _expected(goal: Decision, attribute: Attribute, text: str, status: str) -> Expected:
    whole = _spelt(goal, attribute, text)
    words = [whole] if whole in goal.ranks else re.split(r"\s*[;|]\s*", text)
    named = (word for word in words if word in goal.ranks or word not in attribute.na)
    values = tuple(sorted({_spelt(goal, attribute, word) for word in named}))
    if not values:
        return Expected(status, None) if status else Expected(None, ())
    several = len(values) > 1 and goal.policy.name != "collect"
    return Expected(status or ("ambiguous" if several else "decided"), values)


def _spelt(goal: Decision, attribute: Attribute, text: str) -> str:
    """Return the concluded value that a cell means, which a spreadsheet may have respelt."""
    if text in goal.ranks:
        return text
    if attribute.kind != "symbol" and (number := read_number(text)) is not None:
        return next((each for each in goal.values if read_number(each) == number), text)
    return next((v for v in goal.values if attribute.fold and folded(v) == folded(text)), text)


def _unfired(decision: Decision, fired: int) -> list[Rule]:
    """Return the first alternative of each rule of which none fired."""
    used, ids = set(decision.ids(fired)), decision.rules.ids
    first_alternative = dict.fromkeys(decision.first_alternative.tolist())
    return decision.rules.pick([place for place in first_alternative if ids[place] not in used])


def _words(status: str | None, decisions: tuple[str, ...] | None) -> str:
    values = listed(map(literal, decisions or ()), last="or" if status == "ambiguous" else "and")
    if not values:
        return status or "no decision"
    return values if status == "decided" else f"{values} ({status})"
