"""Answering many cases at once.

Each step is worked out for all cases as a column. The cases that branch, that have a fault, or
that unknown attributes may leave open are then answered one by one.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from kb.rules.inference.answer import PLACES, Answer, named_reasons, named_shares, own_value
from kb.rules.inference.best import NO_VALUE, Ballots, Estimates
from kb.rules.inference.columns import blanks, rows_of
from kb.rules.inference.node import Values
from kb.rules.inference.stepwise import Outcome, Step, work_out
from kb.rules.model.expression import CLOCK
from kb.rules.policies.verdict import INVALID
from kb.runtime.bits import Flags, Floats, Ints, members
from kb.runtime.budget import Budget
from kb.runtime.ragged import Ragged
from kb.tables.table import Cells
from kb.values.structured import to_json_value

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem

T = TypeVar("T")


@dataclass(frozen=True)
class Answers:
    """The answers to many cases, in order: case i has `outcomes[kinds[i]]`.

    `fired` lists for each case the indices, among the goal's rules, of the rules in its answer.
    Only a goal that was learned has `estimates`.
    """

    system: "RuleSystem"
    goal: str
    columns: Mapping[str, Cells]
    outcomes: list[Outcome]
    kinds: Ints
    fired: Ragged
    estimates: Estimates | None = None

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def statuses(self) -> list[str]:
        return self._spread([each.verdict.status for each in self.outcomes])

    @property
    def n_by_status(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for outcome, number in zip(self.outcomes, np.bincount(self.kinds).tolist(), strict=False):
            counts[outcome.verdict.status] += number
        return +counts

    @property
    def best(self) -> list[str | None]:
        return self._spread([each.best for each in self.outcomes])

    @property
    def rule_ids(self) -> list[str]:
        """The ids that `fired` points into."""
        decision = self.system.decisions.get(self.goal)
        return list(decision.rules.ids) if decision else []

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of a learned goal, in the order of the columns of `probabilities`."""
        return self._ballots.classes

    @cached_property
    def probabilities(self) -> Floats | None:
        """For a learned goal, a row for each case. That of an invalid case is NaN."""
        if self.estimates is None:
            return None
        ballots = self._ballots
        among = np.array(
            [ballots.among(each.verdict.decisions) for each in self.outcomes], np.bool_
        )
        among = among.reshape(-1, len(ballots.classes))[self.kinds]
        shares = ballots.probabilities(self.estimates.votes, among)
        shares[np.array([bool(each.error) for each in self.outcomes], np.bool_)[self.kinds]] = (
            np.nan
        )
        return shares

    @property
    def probability(self) -> Floats | None:
        """For a learned goal, the probability of each case's `best`; NaN where there is none."""
        if self.probabilities is None:
            return None
        numbers = [self._ballots.numbers.get(each.best or "", NO_VALUE) for each in self.outcomes]
        best = np.array(numbers, np.int64)[self.kinds]
        shares = self.probabilities[np.arange(len(self)), best].round(PLACES)
        return np.where(best == NO_VALUE, np.nan, shares)

    @property
    def reasons(self) -> tuple[tuple[str, ...], Ragged] | None:
        """For a learned goal: attributes, and the indices of each case's reasons among them."""
        if self.estimates is None:
            return None
        given = self.estimates.reasons != NO_VALUE
        lists = Ragged.sized(given.sum(axis=1), self.estimates.reasons[given])
        return self._ballots.decision.tested, lists

    def cases(self) -> Iterator[Values]:
        """Yield each case's values, as they were read."""
        return rows_of(self.columns, np.arange(len(self)))

    def documents(self) -> Iterator[dict[str, object]]:
        """Yield the JSON of each answer, as for one case but without its `notes`."""
        shared = [self._document(each) for each in self.outcomes]
        ids, has_steps = self.rule_ids, len(self.system.plan(self.goal)) > 1
        rows = zip(self.kinds.tolist(), self.fired.lists(), self._evidence(), strict=True)
        cases = self.cases()
        for kind, fired, evidence in rows:
            document = {**shared[kind], "rules": [ids[index] for index in fired], **evidence}
            case = next(cases) if has_steps else None
            if case is not None and "error" not in document:
                values = self.system.answer(case, self.goal).json_values
                document |= {"values": values} if values else {}
            yield document

    def _document(self, outcome: Outcome) -> dict[str, Any]:
        verdict, best, needs, error = outcome
        document: dict[str, Any] = {"goal": self.goal, "status": verdict.status}
        document |= {"decisions": [*map(str, verdict.decisions)], "best": best and str(best)}
        document["needs"] = list(needs)
        document |= {"rules": [], "version": self.system.version}
        value = to_json_value(own_value(self.system, self.goal, verdict))
        if verdict.status == "decided":
            document["value"] = value
        if verdict.status in ("decided", "no_match"):
            document["values"] = {self.goal: value}
        if risk := verdict.risk:
            document |= {"action": risk.action, "confidence": risk.confidence}
        if risk and risk.expected_loss is not None:
            document["expected_loss"] = risk.expected_loss
        return document | {"error": error} if error else document

    def _evidence(self) -> Iterator[dict[str, Any]]:
        if self.estimates is None or self.probabilities is None:
            yield from ({} for _ in range(len(self)))
            return
        ballots = self._ballots
        for shares, reasons in zip(
            self.probabilities.tolist(), self.estimates.reasons.tolist(), strict=True
        ):
            evidence: dict[str, Any] = {}
            if not math.isnan(shares[0]):
                evidence["probabilities"] = named_shares(ballots, shares)
                evidence["reasons"] = list(named_reasons(ballots, reasons))
            yield evidence

    @property
    def _ballots(self) -> Ballots:
        return self.system.ballots(self.goal)

    def _spread(self, items: list[T]) -> list[T]:
        return [items[kind] for kind in self.kinds.tolist()]


def answer_columns(
    system: "RuleSystem",
    goal: str | None,
    given: Mapping[str, Cells],
    n_cases: int,
    errors: Mapping[int, str],
    budget: Budget,
) -> Answers:
    """Answer cases given as columns. The cases that have `errors` get the status `invalid`."""
    plan = system.plan(goal)
    name = plan[-1].name
    given = {n: cells for n, cells in given.items() if n != name and n in system.attributes}
    if any(CLOCK in node.inputs for node in plan):
        given[CLOCK] = Cells([system.now()], np.zeros(n_cases, np.int32))
    step = work_out(system, plan, given, n_cases, budget)
    singly = step.unsure | _with_unknown_blanks(system, name, given, n_cases)
    singly[list(errors)] = False
    patch = _Patch(step)
    for row, error in errors.items():
        patch.put(row, patch.entry(Outcome(INVALID, error=error)))
    rows, seen = np.flatnonzero(singly), {}
    for row, case in zip(rows.tolist(), rows_of(given, rows), strict=True):
        key = tuple(case.items())
        if key not in seen:
            budget.check("answering the cases")
            budget.report("Answering cases", row, n_cases)
            seen[key] = patch.answered(system.answer(case, name))
        patch.put(row, seen[key])
    step = patch.applied()
    return Answers(system, name, given, step.outcomes, step.kinds, step.fired, step.estimates)


def _with_unknown_blanks(
    system: "RuleSystem", goal: str, given: Mapping[str, Cells], n_cases: int
) -> Flags:
    """Flag the cases that leave an input of the goal unknown."""
    found = np.zeros(n_cases, np.bool_)
    for name in system.inputs(goal):
        if (cells := given.get(name)) is None:
            continue
        if cells.unknown is not None:
            found |= cells.unknown
        blank = blanks(cells)
        if blank.any() and not system.may_be_missing(name, goal):
            found |= blank
    return found


class _Patch:
    """Answers that take the place of some in a step. Cases with one entry share an answer."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self._rows: dict[int, int] = {}
        self._kinds: dict[Outcome, int] = {}
        self._entries: list[tuple[int, list[int], Estimates | None]] = []

    def entry(
        self, outcome: Outcome, fired: list[int] | None = None, estimates: Estimates | None = None
    ) -> int:
        kind = self._kinds.setdefault(outcome, len(self.step.outcomes) + len(self._kinds))
        self._entries.append((kind, fired or [], estimates))
        return len(self._entries) - 1

    def answered(self, answer: Answer) -> int:
        result, decision = answer.results[answer.goal], answer.system.decisions.get(answer.goal)
        in_force = members(result.fired ^ result.overruled)
        fired = {int(decision.first_alternative[rule]) for rule in in_force} if decision else ()
        learned = self.step.estimates is not None and not answer.error
        outcome = Outcome(result.verdict, answer.best, answer.needs, answer.error)
        return self.entry(outcome, sorted(fired), answer.estimates if learned else None)

    def put(self, row: int, entry: int) -> None:
        self._rows[row] = entry

    def applied(self) -> Step:
        step = self.step
        if not self._rows:
            return step
        rows, entries = np.array(list(self._rows)), np.array(list(self._rows.values()))
        kinds, fired, estimates = zip(*self._entries, strict=True)
        step.kinds[rows] = np.array(kinds)[entries]
        order = np.arange(len(step.kinds))
        order[rows] = len(order) + entries
        if step.estimates is not None:
            blank = Estimates._make(np.full_like(each[:1], NO_VALUE) for each in step.estimates)
            parts = zip(*(each or blank for each in estimates), strict=True)
            step.estimates.put(rows, Estimates(*(np.concatenate(p)[entries] for p in parts)))
        return replace(
            step,
            outcomes=[*step.outcomes, *self._kinds],
            fired=Ragged.join([step.fired, Ragged.of(fired)]).take(order),
        )
