"""Answering a goal through the decisions that it depends on.

A step that is decided passes its value on; one with no match is missing; one that needs input
stays open. A step that is ambiguous, or in conflict, is followed as one branch for each value.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from kb.errors import LimitError
from kb.rules.inference.decision import Decision, DecisionResult, Unresolved, Values
from kb.rules.inference.policies import Verdict, over_branches
from kb.values.attribute import Value

MAX_BRANCHES = 100_000


def follow(plan: Sequence[Decision], case: Values) -> dict[str, DecisionResult]:
    """Return the finding of each decision of `plan`, which ends in the goal, unless it is given."""
    if len(plan) == 1:
        return {plan[0].name: plan[0].evaluate(case, {})}
    values, results = dict(case), {}
    opened: dict[str, Unresolved] = {}
    for decision in plan:
        name = decision.name
        if name in case:
            continue
        results[name] = result = decision.evaluate(values, opened)
        status = result.verdict.status
        if decision is plan[-1]:
            break
        if status == "decided":
            values[name] = decision.typed_outputs[result.verdict.decisions[0]]
        elif status == "no_match":
            values[name] = None
        elif status == "needs_input":
            opened[name] = decision.opening(result)
        else:
            return _Branches(plan, case).follow()
    return results


class _Fact(NamedTuple):
    """What a step passes on in one branch. It is `disputed` when it rests on a conflict."""

    name: str
    value: Value | Unresolved | None
    disputed: bool = False


_Row = tuple[_Fact, ...]
# The facts of some steps that vary together: one row for each branch. Factors are independent.
_Factor = tuple[_Row, ...]


class _State(NamedTuple):
    """One decision part-way through its factors.

    `allowed` are the rules that the facts so far allow, and `hopeful` those that the undisputed
    ones do; `doubtful` rules test a disputed fact. `kept` are facts that later steps need.
    """

    allowed: int
    hopeful: int
    doubtful: int
    unknown: tuple[tuple[str, Unresolved], ...]
    kept: _Row


class _Branches:
    """Variable elimination over branches.

    A decision takes in its factors one at a time, and states that can no longer lead to different
    verdicts merge. So independent ambiguous steps cost their sum, not their product.
    """

    def __init__(self, plan: Sequence[Decision], case: Values) -> None:
        self.plan = [decision for decision in plan if decision.name not in case]
        self.case = case
        self.factors: dict[str, _Factor] = {}
        self.last_use = {name: step for step, each in enumerate(self.plan) for name in each.inputs}

    def follow(self) -> dict[str, DecisionResult]:
        results: dict[str, DecisionResult] = {}
        for step, decision in enumerate(self.plan):
            related = (self.factors[name] for name in decision.inputs if name in self.factors)
            factors = list({id(factor): factor for factor in related}.values())
            ends = self._ends(decision, factors, keep=())
            result = _merged(decision, [each for each, _, _ in ends])
            if result.verdict.status == "ambiguous":
                # What could narrow an ambiguous step could narrow this one too.
                steps = (results[name] for name in decision.inputs if name in results)
                wider = (each.needs for each in steps if each.verdict.status == "ambiguous")
                result = result._replace(needs=result.needs.union(*wider))
            if any(disputed for _, disputed, _ in ends) and result.verdict.status != "needs_input":
                result = result._replace(verdict=result.verdict._replace(status="conflict"))
            results[decision.name] = result
            if step < len(self.plan) - 1:
                self._pass_on(step, decision, factors, ends)
        return results

    def _pass_on(
        self,
        step: int,
        decision: Decision,
        factors: list[_Factor],
        ends: list[tuple[DecisionResult, bool, _Row]],
    ) -> None:
        names = (fact.name for factor in factors for fact in factor[0])
        keep = {name for name in names if self.last_use[name] > step}
        if len({_facts(decision, result, disputed) for result, disputed, _ in ends}) == 1:
            keep = set()  # the same in every branch, so independent of them
        elif keep:
            ends = self._ends(decision, factors, keep)
        rows = (
            (*kept, fact)
            for each, disputed, kept in ends
            for fact in _facts(decision, each, disputed)
        )
        self.factors |= dict.fromkeys([*keep, decision.name], tuple(dict.fromkeys(rows)))

    def _ends(
        self, decision: Decision, factors: list[_Factor], keep: Iterable[str]
    ) -> list[tuple[DecisionResult, bool, _Row]]:
        """Return, for the branches that differ: the finding, whether it is disputed, and `kept`."""
        masks, kept_names = decision.index.masks, set(keep)
        allowed, unknown = decision.narrow(self.case, {})
        inputs = tuple((name, each) for name, each in unknown.items() if name not in self.factors)
        # For each state, also the rules that fired in any of the branches merged into it.
        states = {_State(allowed, allowed, 0, inputs, ()): 0}
        tested = [
            _any(masks[f.name].tested for f in factor[0] if f.name in masks) for factor in factors
        ]
        for place, factor in enumerate(factors):
            unfinished = _any(tested[place + 1 :])
            merged: dict[Hashable, tuple[_State, int]] = {}
            for before, seen in states.items():
                for row in factor:
                    state = _advanced(decision, before, row, kept_names)
                    frees = (masks[name].free for name, _ in state.unknown)
                    fired = reduce(and_, frees, state.allowed & ~unfinished)
                    key = (
                        state._replace(
                            allowed=state.allowed ^ fired,
                            hopeful=state.hopeful & (state.doubtful | unfinished),
                        ),
                        decision.tally(fired & state.doubtful),
                        decision.tally(fired & ~state.doubtful),
                        fired & decision.alternatives,
                    )
                    first, seen_before = merged.get(key, (state, 0))
                    merged[key] = first, seen_before | seen | fired
                if len(merged) > MAX_BRANCHES:
                    raise LimitError(
                        f"{decision.name} rests on more than {MAX_BRANCHES:,} combinations of "
                        "ambiguous values; give some of them in the case"
                    )
            states = dict(merged.values())
        return [(*_finish(decision, state, seen), state.kept) for state, seen in states.items()]


def _advanced(decision: Decision, state: _State, row: _Row, keep: set[str]) -> _State:
    allowed, hopeful, doubtful, unknown, kept = state
    for fact in row:
        if fact.name in keep:
            kept += (fact,)
        masks = decision.index.masks.get(fact.name)
        if masks is None:
            continue
        if isinstance(fact.value, Unresolved):
            unknown += ((fact.name, fact.value),)
            continue
        allowed &= masks[fact.value]
        if fact.disputed:
            doubtful |= masks.tested
        else:
            hopeful &= masks[fact.value]
    return _State(allowed, hopeful, doubtful, unknown, kept)


def _finish(decision: Decision, state: _State, seen: int) -> tuple[DecisionResult, bool]:
    """A branch rests on a conflict if a rule tests it that nothing else rules out or overrules."""
    result = decision.evaluate_partial(state.allowed, dict(state.unknown))
    fired = result.fired | seen
    resting = state.hopeful & state.doubtful
    sure = result.fired & decision.ordinary & ~state.doubtful
    disputed = resting != decision.outranked(resting, by=sure)
    return result._replace(fired=fired, overruled=decision.outranked(fired, by=fired)), disputed


def _facts(decision: Decision, result: DecisionResult, disputed: bool) -> _Row:
    status, values, _ = result.verdict
    if status == "needs_input":
        return (
            _Fact(
                decision.name,
                decision.opening(result._replace(may_conflict=result.may_conflict or disputed)),
            ),
        )
    disputed |= status == "conflict"
    passed = [decision.typed_outputs[value] for value in values]
    return tuple(_Fact(decision.name, value, disputed) for value in passed or (None,))


def _merged(decision: Decision, results: list[DecisionResult]) -> DecisionResult:
    verdicts: list[Verdict] = [each.verdict for each in results]
    fired = _any(each.fired for each in results)
    return DecisionResult(
        over_branches(decision.policy.name, verdicts),
        fired,
        fired & ~_any(each.fired ^ each.overruled for each in results),
        _any(each.pending for each in results),
        frozenset().union(*(each.needs for each in results)),
        any(each.may_conflict for each in results),
    )


def _any(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)
