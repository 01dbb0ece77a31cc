"""Answering many cases at once.

Each step is worked out for all cases as a column. The cases that branch, that have a fault, or
that unknown attributes may leave open are then answered one by one.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from kb.errors import CaseError
from kb.rules.inference.answer import Answer
from kb.rules.inference.batch_json import documents
from kb.rules.inference.best import NO_VALUE, PLACES, Ballots, Estimates
from kb.rules.inference.columns import Columns, blanks, columns_of, distinct, rows_of
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values, invalid
from kb.rules.inference.single_case import typed_case
from kb.rules.inference.stepwise import Outcome, StepColumn, fired_in_any, work_out
from kb.rules.model.expression import CLOCK
from kb.runtime.bits import Flags, Floats, Ints
from kb.runtime.budget import Budget
from kb.runtime.ragged import Ragged
from kb.tables.table import Cells

if TYPE_CHECKING:
    from kb.rules.inference.system import Case, RuleSystem

T = TypeVar("T")

# Up to this many cases, it is quicker to answer each by itself.
FEW_CASES = 16


@dataclass(frozen=True)
class Answers:
    """The answers to many cases, in order: case i has `outcomes[kinds[i]]`.

    `fired` lists for each case the indices, among the goal's rules, of the rules in its answer.
    Only a goal that was learned has `estimates`. `derived` has the steps before the goal, except
    in the cases that were answered `alone`. Among those are the cases that could not be read, whose
    `errors` are listed by row.
    """

    system: "RuleSystem"
    goal: str
    outcomes: list[Outcome]
    kinds: Ints
    fired: Ragged
    estimates: Estimates | None
    derived: Columns
    alone: Flags
    errors: Mapping[int, str]

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def columns(self) -> Mapping[str, Cells]:
        """The cases, as they were read."""
        return self.derived.given

    @property
    def valid(self) -> Flags:
        """Flag the cases that could be read, and met no fault."""
        return np.array([not each.error for each in self.outcomes], np.bool_)[self.kinds]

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
    def rule_ids(self) -> Sequence[str]:
        """The ids that `fired` points into."""
        decision = self.system.decisions.get(self.goal)
        return decision.rules.ids if decision else []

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
        shares[~self.valid] = np.nan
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

    def documents(self) -> Iterator[dict[str, Any]]:
        """Yield the JSON of each answer, as for one case but without its `notes`.

        The documents share their lists, so these must not be changed.
        """
        return documents(self)

    def fired_in_any(self) -> dict[str, int]:
        """Return, for each step and the goal, the rules that fire in at least one case."""
        plan = self.system.plan(self.goal)
        fired = dict.fromkeys((node.name for node in plan), 0)
        for node in plan:
            if isinstance(node, Decision) and not self.alone.all():
                given = self.columns.get(node.name)
                derived = ~self.alone & blanks(given) if given else ~self.alone
                fired[node.name] = fired_in_any(node, self.derived, derived)
        rows = np.setdiff1d(np.flatnonzero(self.alone), list(self.errors))
        for case in dict.fromkeys(tuple(each.items()) for each in rows_of(self.columns, rows)):
            self.derived.budget.check("testing the cases")
            for name, result in self.system.answer(dict(case), self.goal).results.items():
                fired[name] |= result.fired
        return fired

    @property
    def _ballots(self) -> Ballots:
        return self.system.ballots(self.goal)

    def _spread(self, items: list[T]) -> list[T]:
        return [items[kind] for kind in self.kinds.tolist()]


def answer_records(
    system: "RuleSystem", goal: str | None, cases: Sequence["Case"], reading: Mapping[str, Any]
) -> Answers:
    """Answer cases that are each read by themselves, as `classify` reads one.

    A case that cannot be read gets the status `invalid`.
    """
    read: list[Values] = []
    errors = {}
    for row, case in enumerate(cases):
        try:
            read.append(system.read(typed_case(system, case, **reading)))
        except CaseError as error:
            read.append({})
            errors[row] = str(error)
    return answer_columns(system, goal, columns_of(read), len(read), errors, Budget())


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
    clock = given.get(CLOCK) or Cells([None], np.zeros(n_cases, np.int32))
    given = {n: cells for n, cells in given.items() if n != name and n in system.attributes}
    if any(CLOCK in node.inputs for node in plan):
        now = system.now()
        given[CLOCK] = Cells([each or now for each in clock.values], clock.codes)
    columns = Columns(given, n_cases, system.formulas, budget)
    if n_cases <= FEW_CASES:
        alone = np.ones(n_cases, np.bool_)
        step = _one_by_one(system, name, columns, np.arange(n_cases), errors)
    else:
        step = work_out(system, plan, columns)
        alone = step.unsure | _with_unknown_blanks(system, name, given, n_cases)
        alone[list(errors)] = True
        if len(rows := np.flatnonzero(alone)):
            step = step.with_rows(rows, _one_by_one(system, name, columns, rows, errors))
    return Answers(
        system, name, step.outcomes, step.kinds, step.fired, step.estimates, columns, alone, errors
    )


def _one_by_one(
    system: "RuleSystem", goal: str, columns: Columns, rows: Ints, errors: Mapping[int, str]
) -> StepColumn:
    """Answer some rows as single cases, and among many the equal ones only once."""
    decision = system.decisions.get(goal)
    learned = decision is not None and goal in decision.rules.classes
    blank = system.ballots(goal).blank(1) if learned else None
    numbers: dict[Hashable, int] = {}
    outcomes: list[Outcome] = []
    order, fired, estimates = [], [], []
    for row, case in zip(rows.tolist(), rows_of(columns.given, rows), strict=True):
        key = row if len(rows) <= FEW_CASES else errors.get(row) or tuple(case.items())
        order.append(numbers.setdefault(key, len(numbers)))
        if len(numbers) == len(outcomes):
            continue
        if len(outcomes) >= FEW_CASES:
            columns.budget.check("answering the cases")
            columns.budget.report("Answering cases", row, columns.n_cases)
        if row in errors:
            answer = Answer(system, goal, {}, {}, invalid(errors[row]))
        else:
            answer = system.answer(case, goal)
        result = answer.result
        outcomes.append(Outcome(result.verdict, answer.best, answer.needs, result.error))
        fired.append(decision.whole_rules(result.in_force) if decision else [])
        if blank:
            estimates.append(blank if result.error else answer.estimates)
    kept, kinds = distinct([outcomes[number] for number in order])
    joined = None
    if blank:
        parts = zip(blank, *(estimates[number] for number in order), strict=True)
        joined = Estimates._make(np.concatenate(each)[1:] for each in parts)
    in_order = Ragged.of([fired[number] for number in order])
    return StepColumn(kept, kinds, in_order, np.zeros(len(rows), np.bool_), joined)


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
