"""Answering many cases at once.

Cases are matched by a kernel and sorted into groups that must get the same verdict; one case of
each group goes through the ordinary policy. Cases that branch, or that unknown attributes may
leave open, are answered one by one.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from kb.rules.inference.answer import document
from kb.rules.inference.best import NO_VALUE, Ballots
from kb.rules.inference.decision import Values
from kb.rules.inference.index import Cells, fire, spans_to_match
from kb.rules.inference.policies import Verdict
from kb.runtime.bits import Codes, Flags, Ints, Words, members, pack
from kb.runtime.budget import Budget
from kb.runtime.ragged import Ragged
from kb.tables.packing import group

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem

T = TypeVar("T")


class Outcome(NamedTuple):
    """All of an answer but its rules. `error` tells why a case is `invalid`."""

    verdict: Verdict
    best: str | None = None
    needs: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class Answers:
    """The answers to many cases, in order: case i has `outcomes[kinds[i]]`.

    `fired` lists for each case the places, among the goal's rules, of the rules in its answer.
    """

    system: "RuleSystem"
    goal: str
    columns: Mapping[str, Cells]
    outcomes: list[Outcome]
    kinds: Ints
    fired: Ragged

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

    def cases(self) -> Iterator[Values]:
        """Yield each case's values, as they were read."""
        return _rows(self.columns, np.arange(len(self)))

    def documents(self) -> Iterator[dict[str, object]]:
        """Yield the JSON of each answer."""
        ids, version = self.system.decisions[self.goal].rules.ids, self.system.version
        shared = [
            document(self.goal, verdict, best, needs, (), version)
            | ({"error": error} if error else {})
            for verdict, best, needs, error in self.outcomes
        ]
        for kind, places in zip(self.kinds.tolist(), self.fired.lists(), strict=True):
            yield {**shared[kind], "rules": [ids[place] for place in places]}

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
    *steps, last = system.plan(goal)
    given = {n: cells for n, cells in given.items() if n != last.name and n in system.attributes}
    columns = dict(given)
    singly, unmatched = np.zeros(n_cases, np.bool_), np.zeros(n_cases, np.bool_)
    for decision in steps:
        outcomes, kinds, _, unsure = _judge(
            system.ballots(decision.name), columns, n_cases, budget, guess=False
        )
        statuses = np.array([each.verdict.status for each in outcomes], object)
        passed = [
            decision.typed_outputs[v.decisions[0]] if v.decisions else None for v, *_ in outcomes
        ]
        derived = np.ones(n_cases, np.bool_)
        columns[decision.name] = Cells(passed, kinds)
        if decision.name in given:
            values, codes = _listed(given[decision.name])
            derived = np.array([value is None for value in values], np.bool_)[codes]
            columns[decision.name] = Cells(
                [*passed, *values], np.where(derived, kinds, codes + len(passed))
            )
        singly |= derived & (unsure | ~np.isin(statuses, ["decided", "no_match"])[kinds])
        unmatched |= derived & (statuses == "no_match")[kinds]
    outcomes, kinds, fired, unsure = _judge(
        system.ballots(last.name), columns, n_cases, budget, guess=True
    )
    certain = np.array(
        [v.status == "decided" and len(v.decisions) == 1 for v, *_ in outcomes], np.bool_
    )
    singly |= unsure | (unmatched & ~certain[kinds])

    numbers = {outcome: number for number, outcome in enumerate(outcomes)}
    redone: dict[int, tuple[int, list[int]]] = {}

    def number(outcome: Outcome) -> int:
        if outcome not in numbers:
            numbers[outcome] = len(outcomes)
            outcomes.append(outcome)
        return numbers[outcome]

    for row, error in errors.items():
        singly[row], redone[row] = False, (number(Outcome(Verdict("invalid"), error=error)), [])
    rows, seen = np.flatnonzero(singly), {}
    for row, case in zip(rows.tolist(), _rows(given, rows), strict=True):
        key = tuple(case.values())
        if key not in seen:
            budget.check("answering the cases")
            budget.report("Answering cases", row, n_cases)
            answer = system.answer(case, goal)
            result = answer.results[last.name]
            places = {
                int(last.first_alternative[p]) for p in members(result.fired ^ result.overruled)
            }
            seen[key] = number(Outcome(result.verdict, answer.best, answer.needs)), sorted(places)
        redone[row] = seen[key]
    if redone:
        order = np.arange(n_cases)
        order[list(redone)] = n_cases + np.arange(len(redone))
        kinds[list(redone)] = [kind for kind, _ in redone.values()]
        fired = Ragged.join([fired, Ragged.of([places for _, places in redone.values()])]).take(
            order
        )
    return Answers(system, last.name, given, outcomes, kinds, fired)


def _judge(
    ballots: Ballots, columns: Mapping[str, Cells], n_cases: int, budget: Budget, *, guess: bool
) -> tuple[list[Outcome], Ints, Ragged, Flags]:
    """Return one decision's outcomes, each case's kind and rules, and the cases left unsure."""
    decision = ballots.decision
    if decision.policy.name == "risk":
        nothing = np.zeros(n_cases, np.int64)
        return (
            [Outcome(Verdict("no_match"))],
            nothing,
            Ragged.sized(nothing, nothing[:0]),
            nothing == 0,
        )
    outcomes: list[Outcome] = []
    kinds, fired = [np.zeros(0, np.int64)], []
    for span, masks, picks in decision.index.allowing(columns, n_cases):
        spans, task = (
            spans_to_match(masks, picks),
            partial(_judge_span, ballots, masks, picks, guess),
        )
        for done in range(0, len(spans), budget.jobs):
            budget.check("answering the cases")
            budget.report("Answering cases", span.start + spans[done][0], n_cases)
            for some, their_kinds, rules in budget.map(
                task, spans[done : done + budget.jobs], steps=picks.size * masks.shape[1]
            ):
                kinds.append(their_kinds + len(outcomes))
                outcomes += some
                fired.append(rules)
    all_kinds, all_fired = np.concatenate(kinds), Ragged.join(fired)
    unsure = np.zeros(n_cases, np.bool_)
    if any(name not in columns for name in decision.inputs):
        # Only a case that rules decide under `agree` is sure to stay as it is.
        unsure = np.array([each.verdict.status != "decided" for each in outcomes], np.bool_)[
            all_kinds
        ]
        unsure |= decision.policy.name != "agree"
        unsure[all_fired.owners[all_fired.items == decision.otherwise.bit_length() - 1]] = True
    return outcomes, all_kinds, all_fired, unsure


def _judge_span(
    ballots: Ballots, masks: Words, picks: Codes, guess: bool, span: tuple[int, int]
) -> tuple[list[Outcome], Ints, Ragged]:
    decision = ballots.decision
    fired = ballots.once(_in_force(ballots, fire(masks, picks, span)))
    groups, firsts = group(_signatures(ballots, fired))
    examples = fired.take(firsts).lists()
    verdicts = [decision.conclude(sum(1 << rule for rule in rules)).verdict for rules in examples]

    sure = [decision.ranks[v.decisions[0]] if len(v.decisions) == 1 else NO_VALUE for v in verdicts]
    best = np.array(sure, np.int64)[groups]
    if guess:
        voting = np.flatnonzero((best == NO_VALUE) & (fired.lengths > 0))
        among = np.array([ballots.among(verdict.decisions) for verdict in verdicts])
        best[voting] = ballots.winners(fired.take(voting), among[groups[voting]])
        lost = np.flatnonzero(fired.lengths == 0)
        best[lost] = ballots.by_nearest(masks, picks[:, span[0] + lost])
    kinds, firsts = group(np.column_stack([groups, best]).view(np.uint64))
    values = [*decision.values, None]
    pairs = zip(groups[firsts].tolist(), best[firsts].tolist(), strict=True)
    return [Outcome(verdicts[number], values[rank]) for number, rank in pairs], kinds, fired


def _in_force(ballots: Ballots, fired: Ragged) -> Ragged:
    """Drop the rules that a higher priority overrules, and `otherwise` where another rule fired."""
    decision = ballots.decision
    if decision.policy.name != "priority" and not decision.otherwise:
        return fired
    ranked = decision.policy.name == "priority"
    levels = [-np.inf if c.otherwise else c.priority * ranked for c in decision.rules.conclusions]
    level = np.array(levels)[decision.rules.concludes[fired.items]]
    highest, owners = np.full(fired.n_lists, -np.inf), fired.owners
    np.maximum.at(highest, owners, level)
    return fired.where(level == highest[owners])


def _signatures(ballots: Ballots, fired: Ragged) -> Words:
    """Return a row for each case, such that equal rows are sure to get equal verdicts."""
    decision = ballots.decision
    if decision.scored:
        return pack(ballots.leaders(fired))
    numbers: dict[tuple[str, ...], int] = {}
    sets = [numbers.setdefault(each.values, len(numbers)) for each in decision.rules.conclusions]
    concluded = np.array(sets, np.int64)[decision.rules.concludes[fired.items]]
    signatures = np.zeros((fired.n_lists, len(numbers) // 64 + 1), np.uint64)
    places = fired.owners * signatures.shape[1] + (concluded >> 6)
    np.bitwise_or.at(signatures.ravel(), places, np.uint64(1) << (concluded & 63).view(np.uint64))
    return signatures


def _listed(cells: Cells) -> Cells:
    """Turn an array of numbers into a list of values."""
    values = cells.values
    if isinstance(values, np.ndarray):
        return Cells([None if each != each else each for each in values.tolist()], cells.codes)
    return cells


def _rows(columns: Mapping[str, Cells], rows: Ints) -> Iterator[Values]:
    if not len(rows):
        return iter(())
    picked = [
        [values[c] for c in codes[rows].tolist()]
        for values, codes in map(_listed, columns.values())
    ]
    return (dict(zip(columns, row, strict=False)) for *row, _ in zip(*picked, rows, strict=True))
