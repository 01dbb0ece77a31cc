"""Working out the steps of a plan for many cases at once.

A decision matches cases with a kernel, and sorts them into groups that must get the same verdict.
One case of each group goes through the ordinary policy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kb.rules.inference.best import NO_VALUE, Ballots, Estimates
from kb.rules.inference.columns import Columns, listed_values, rows_of
from kb.rules.inference.decision import Decision
from kb.rules.inference.index import fire, spans_to_match
from kb.rules.inference.node import Node
from kb.rules.policies.verdict import NEEDS_INPUT, NO_MATCH, Verdict
from kb.runtime.bits import Codes, Flags, Ints, Words, pack, to_int
from kb.runtime.ragged import Ragged
from kb.tables.packing import group
from kb.tables.table import Cells
from kb.values.attribute import write_value

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem

# With more words than this to a case, grouping would cost more memory than it saves time.
_MAX_SIGNATURE = 64


class Outcome(NamedTuple):
    """All of an answer but its rules. `error` tells why a case is `invalid`."""

    verdict: Verdict
    best: str | None = None
    needs: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class StepColumn:
    """One node in many cases: case i has `outcomes[kinds[i]]`, unless it is `unsure`."""

    outcomes: list[Outcome]
    kinds: Ints
    fired: Ragged
    unsure: Flags
    estimates: Estimates | None = None

    def having(self, *statuses: str) -> Flags:
        """Flag the cases that have one of these statuses."""
        flags = [each.verdict.status in statuses for each in self.outcomes]
        return np.array(flags, np.bool_)[self.kinds]

    def with_rows(self, rows: Ints, other: "StepColumn") -> "StepColumn":
        """Return this step with the cases of another in place of some rows."""
        kinds, order = self.kinds.copy(), np.arange(len(self.kinds))
        kinds[rows] = len(self.outcomes) + other.kinds
        order[rows] = len(order) + np.arange(len(rows))
        if self.estimates and other.estimates:
            self.estimates.put(rows, other.estimates)
        fired = Ragged.join([self.fired, other.fired]).take(order)
        return StepColumn(
            [*self.outcomes, *other.outcomes], kinds, fired, self.unsure, self.estimates
        )


def work_out(system: "RuleSystem", plan: Sequence[Node], columns: Columns) -> StepColumn:
    """Return the last step of a plan, and put the others into `columns`.

    The cases that need a closer look are `unsure`.
    """
    *steps, goal = plan
    unmatched = np.zeros(columns.n_cases, np.bool_)
    for node in steps:
        if isinstance(node, Decision):
            step = _decide(system.ballots(node.name), columns, is_goal=False)
            passed = [next(iter(node.outputs(each.verdict)), None) for each in step.outcomes]
            unsure = step.unsure | ~step.having("decided", "no_match")
            columns.put(node.name, Cells(passed, step.kinds), unsure)
            unmatched |= step.having("no_match")
    if isinstance(goal, Decision):
        step = _decide(system.ballots(goal.name), columns, is_goal=True)
    else:
        step = _computed(goal.name, columns)
    # After a step with no match, the best guess follows that step's own.
    single = np.array([len(each.verdict.decisions) == 1 for each in step.outcomes], np.bool_)
    settled = single[step.kinds] & step.having("decided") & (step.estimates is None)
    step.unsure[columns.doubtful | (unmatched & ~settled)] = True
    return step


def fired_in_any(decision: Decision, known: Columns, cases: Flags) -> int:
    """Return the rules that fire in at least one of the flagged cases, overruled or not."""
    used, unmatched = np.zeros(len(decision.rules), np.bool_), False
    for rows, masks, picks in decision.index.allowing(_tested(decision, known), known.n_cases):
        picks = np.ascontiguousarray(picks[:, cases[rows]])
        for span in spans_to_match(masks, picks):
            fired = fire(masks, picks, span)
            used[fired.items] = True
            # `otherwise` has no conditions, so it is among the rules of every case.
            unmatched |= bool((fired.lengths == 1).any())
    return to_int(pack(used)) & decision.ordinary | (decision.otherwise if unmatched else 0)


def _computed(name: str, columns: Columns) -> StepColumn:
    if not columns.has(name):
        return _all_unsure(columns.n_cases)
    cells, nothing = columns.exact(name), np.zeros(columns.n_cases, np.int64)
    texts = (v if v is None or isinstance(v, str) else write_value(v) for v in listed_values(cells))
    outcomes = [Outcome(NO_MATCH if t is None else Verdict("decided", (t,)), t) for t in texts]
    kinds = cells.codes.astype(np.int64)
    return StepColumn(outcomes, kinds, Ragged.sized(nothing, nothing[:0]), nothing != 0)


def _all_unsure(n_cases: int, estimates: Estimates | None = None) -> StepColumn:
    nothing = np.zeros(n_cases, np.int64)
    fired = Ragged.sized(nothing, nothing[:0])
    return StepColumn([Outcome(NEEDS_INPUT)], nothing, fired, nothing == 0, estimates)


def _tested(decision: Decision, known: Columns) -> dict[str, Cells]:
    """Return those of the columns that a decision tests which are known."""
    return {
        name: known.tested(name, masks.partition.points)
        for name, masks in decision.index.masks.items()
        if known.has(name)
    }


def _decide(ballots: Ballots, known: Columns, *, is_goal: bool) -> StepColumn:
    decision, n_cases, budget = ballots.decision, known.n_cases, known.budget
    estimates = ballots.blank(n_cases) if is_goal and ballots.has_evidence else None
    if not all(map(known.has, decision.formulas)):
        return _all_unsure(n_cases, estimates)
    columns = {name: known.exact(name) for name in decision.formulas} | _tested(decision, known)
    outcomes: list[Outcome] = []
    kinds, fired = [np.zeros(0, np.int64)], []
    for rows, masks, picks in decision.index.allowing(columns, n_cases):
        formulas = {n: Cells(columns[n].values, columns[n].codes[rows]) for n in decision.formulas}
        spans = spans_to_match(masks, picks)
        task = partial(_decide_span, ballots, masks, picks, formulas, is_goal)
        for done in range(0, len(spans), budget.jobs):
            budget.check("answering the cases")
            budget.report("Answering cases", rows.start + spans[done][0], n_cases)
            some = spans[done : done + budget.jobs]
            parts = budget.map(task, some, steps=picks.size * masks.shape[1])
            for (first, end), part in zip(some, parts, strict=True):
                kinds.append(part.kinds + len(outcomes))
                outcomes += part.outcomes
                fired.append(part.fired)
                if estimates and part.estimates:
                    estimates.put(slice(rows.start + first, rows.start + end), part.estimates)
    unsure = np.zeros(n_cases, np.bool_)
    step = StepColumn(outcomes, np.concatenate(kinds), Ragged.join(fired), unsure, estimates)
    if any(name not in columns for name in decision.inputs):
        # Only what learned rules decide by agreement is sure to stay as it is.
        stays = decision.policy.narrows and not decision.written
        unsure |= ~step.having("decided") if stays else True
    return step


def _decide_span(
    ballots: Ballots,
    masks: Words,
    picks: Codes,
    formulas: Mapping[str, Cells],
    is_goal: bool,
    span: tuple[int, int],
) -> StepColumn:
    decision = ballots.decision
    fired = ballots.once(_in_force(decision, fire(masks, picks, span)))
    signatures = [_signatures(ballots, fired), *_concluded_codes(decision, fired, formulas, span)]
    groups, firsts = group(np.column_stack(signatures))
    examples = zip(fired.take(firsts).lists(), rows_of(formulas, span[0] + firsts), strict=True)
    verdicts = [
        decision.conclude(sum(1 << rule for rule in rules) & decision.ordinary, values).verdict
        for rules, values in examples
    ]
    unsure = np.zeros(len(groups), np.bool_)
    if not is_goal or not decision.votes_for_best:
        outcomes = [Outcome(each, next(iter(each.decisions), None)) for each in verdicts]
        return StepColumn(outcomes, groups, fired, unsure)

    # Written rules need no votes where they leave one value.
    numbers = ballots.numbers
    sure = [numbers[v.decisions[0]] if len(v.decisions) == 1 else NO_VALUE for v in verdicts]
    best = np.array(sure, np.int64)[groups]
    among = np.array([ballots.among(verdict.decisions) for verdict in verdicts])
    if ballots.has_evidence:
        estimates = ballots.estimate(fired, among[groups])
        lost = np.flatnonzero(fired.lengths == 0)
        estimates.put(lost, ballots.by_nearest(masks, picks[:, span[0] + lost]))
        best = np.where(best == NO_VALUE, estimates.best, best)
    else:
        estimates, voting = None, np.flatnonzero(best == NO_VALUE)
        best[voting] = ballots.estimate(fired.take(voting), among[groups[voting]]).best
    kinds, firsts = group(np.column_stack([groups, best]).view(np.uint64))
    classes = [*ballots.classes, None]
    pairs = zip(groups[firsts].tolist(), best[firsts].tolist(), strict=True)
    outcomes = [Outcome(verdicts[number], classes[rank]) for number, rank in pairs]
    return StepColumn(outcomes, kinds, fired, unsure, estimates)


def _in_force(decision: Decision, fired: Ragged) -> Ragged:
    """Drop the rules that a higher priority overrules, and `otherwise` where another rule fired."""
    if not decision.policy.ranked and not decision.otherwise:
        return fired
    fallbacks = [each.otherwise for each in decision.rules.conclusions]
    levels = np.where(fallbacks, -np.inf, np.array(decision.levels, np.float64))
    level = levels[decision.rules.concludes[fired.items]]
    highest, owners = np.full(fired.n_lists, -np.inf), fired.owners
    np.maximum.at(highest, owners, level)
    return fired.where(level == highest[owners])


def _signatures(ballots: Ballots, fired: Ragged) -> Words:
    """Return a row for each case, such that equal rows are sure to get equal verdicts."""
    decision = ballots.decision
    if decision.scored:
        votes = ballots.estimate(fired).votes
        if not decision.policy.by_majority:
            return votes.view(np.uint64)
        return pack(votes == np.fmax.reduce(votes, axis=1, keepdims=True, initial=-np.inf))
    if decision.policy.additive:
        said = np.arange(len(decision.rules))
    else:
        numbers: dict[object, int] = {}
        keys = ((each.values, each.computed) for each in decision.rules.conclusions)
        said = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
        said = said[decision.rules.concludes]
    width = int(said.max(initial=0)) // 64 + 1
    if width > _MAX_SIGNATURE:
        return np.arange(fired.n_lists, dtype=np.uint64)[:, None]
    signatures, bits = np.zeros((fired.n_lists, width), np.uint64), said[fired.items]
    words = fired.owners * width + (bits >> 6)
    np.bitwise_or.at(signatures.ravel(), words, np.uint64(1) << (bits & 63).view(np.uint64))
    return signatures


def _concluded_codes(
    decision: Decision, fired: Ragged, formulas: Mapping[str, Cells], span: tuple[int, int]
) -> list[Words]:
    """Return for each formula the code of its value, in the cases where a rule concludes it."""
    conclusions, found = decision.rules.conclusions, []
    for name, cells in formulas.items():
        concluding = np.array([each.computed and each.values[0] == name for each in conclusions])
        cases = fired.owners[concluding[decision.rules.concludes[fired.items]]]
        codes = np.zeros(fired.n_lists, np.uint64)
        codes[cases] = cells.codes[span[0] + cases]
        found.append(codes)
    return found
