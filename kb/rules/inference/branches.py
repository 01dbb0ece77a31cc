"""Following the branches that ambiguous steps and conflicts open, by variable elimination.

A decision takes in its factors one at a time, and states that can no longer lead to different
verdicts merge. So independent ambiguous steps cost their sum, not their product.
"""

from collections.abc import Collection, Hashable, Sequence
from functools import reduce
from itertools import chain, product
from math import prod
from operator import and_
from typing import NamedTuple

from kb.errors import LimitError
from kb.rules.inference import partial
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import DecisionResult, Node, Unresolved, Values
from kb.rules.policies.verdict import DEFER, Verdict
from kb.runtime.bits import union
from kb.values.attribute import Value

MAX_BRANCHES = 100_000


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

    `allowed` are the rules that the facts so far allow, and `allowed_if_sound` those that the
    undisputed ones do. `on_disputed` are the rules that test a disputed fact. `kept` are the facts
    that computed conclusions or later steps need.
    """

    allowed: int
    allowed_if_sound: int
    on_disputed: int
    unknown: tuple[tuple[str, Unresolved], ...]
    kept: _Row


class _End(NamedTuple):
    """A node's result in some branches, whether it rests on a conflict, and their kept facts."""

    result: DecisionResult
    disputed: bool
    kept: _Row


class Branches:
    """The steps of a plan in every branch of one case."""

    def __init__(self, plan: Sequence[Node], case: Values) -> None:
        self.plan = [node for node in plan if node.name not in case]
        self.case = case
        self.factors: dict[str, _Factor] = {}
        self.last_use = {name: step for step, each in enumerate(self.plan) for name in each.inputs}

    def follow(self) -> dict[str, DecisionResult]:
        """Return the result of each step, over all branches."""
        results: dict[str, DecisionResult] = {}
        for step, node in enumerate(self.plan):
            related = (self.factors[name] for name in node.inputs if name in self.factors)
            factors = list({id(factor): factor for factor in related}.values())
            ends = self._ends(node, factors, keep=())
            result = _merged(node, [each.result for each in ends])
            if result.verdict.status == "ambiguous":
                # What could narrow an ambiguous step could narrow this one too.
                steps = (results[name] for name in node.inputs if name in results)
                wider = (each.needs for each in steps if each.verdict.status == "ambiguous")
                result = result._replace(needs=result.needs.union(*wider))
            answered = result.verdict.status not in ("needs_input", "invalid")
            if answered and any(each.disputed for each in ends):
                result = result._replace(verdict=result.verdict._replace(status="conflict"))
            results[node.name] = result
            if step < len(self.plan) - 1:
                self._pass_on(step, node, factors, ends)
        return results

    def _pass_on(self, step: int, node: Node, factors: list[_Factor], ends: list[_End]) -> None:
        names = (fact.name for factor in factors for fact in factor[0])
        keep = {name for name in names if self.last_use[name] > step}
        if len({_facts(node, each) for each in ends}) == 1:
            keep = set()  # the same in every branch, so independent of them
        elif keep:
            ends = self._ends(node, factors, keep)
        rows = (
            (*(kept for kept in end.kept if kept.name in keep), fact)
            for end in ends
            for fact in _facts(node, end)
        )
        self.factors |= dict.fromkeys([*keep, node.name], tuple(dict.fromkeys(rows)))

    def _ends(self, node: Node, factors: list[_Factor], keep: Collection[str]) -> list[_End]:
        """Return the ends of the branches that differ."""
        if isinstance(node, Decision):
            states = self._states(node, factors, {*keep, *node.formulas})
            return [self._finish(node, state, seen) for state, seen in states.items()]
        _check_size(node, prod(map(len, factors)))
        rows = (tuple(chain.from_iterable(parts)) for parts in product(*factors))
        return [
            _End(
                node.evaluate(*self._split(row)),
                any(fact.disputed and fact.name in node.inputs for fact in row),
                row,
            )
            for row in rows
        ]

    def _states(
        self, decision: Decision, factors: list[_Factor], keep: set[str]
    ) -> dict[_State, int]:
        """Return each final state, with the rules that fired in any branch merged into it."""
        masks = decision.index.masks
        allowed, unknown = decision.narrow(self.case, {})
        inputs = tuple((name, each) for name, each in unknown.items() if name not in self.factors)
        states = {_State(allowed, allowed, 0, inputs, ()): 0}
        tested = [
            union(masks[f.name].tested for f in factor[0] if f.name in masks) for factor in factors
        ]
        for index, factor in enumerate(factors):
            unfinished = union(tested[index + 1 :])
            merged: dict[Hashable, tuple[_State, int]] = {}
            for (before, seen), row in product(states.items(), factor):
                state = _advanced(decision, before, row, keep)
                frees = (masks[name].free for name, _ in state.unknown if name in masks)
                fired = reduce(and_, frees, state.allowed & ~unfinished)
                key = (
                    state._replace(
                        allowed=state.allowed ^ fired,
                        allowed_if_sound=state.allowed_if_sound & (state.on_disputed | unfinished),
                    ),
                    decision.tally(fired & state.on_disputed),
                    decision.tally(fired & ~state.on_disputed),
                    fired & decision.alternatives,
                )
                first, seen_before = merged.get(key, (state, 0))
                merged[key] = first, seen_before | seen | fired
                _check_size(decision, len(merged))
            states = dict(merged.values())
        return states

    def _finish(self, decision: Decision, state: _State, seen: int) -> _End:
        """Judge a branch, and tell whether it rests on a conflict.

        It does if a rule in force concludes a disputed formula, or if a rule tests a disputed fact
        and nothing sound rules it out or overrules it.
        """
        values, _ = self._split(state.kept)
        result = partial.evaluate(decision, state.allowed, dict(state.unknown), values)
        resting = state.allowed_if_sound & state.on_disputed
        sound = result.fired & decision.ordinary & ~state.on_disputed
        concluded = decision.concluded_formulas(result.in_force)
        disputed = resting != decision.outranked(resting, by=sound) or any(
            fact.disputed and fact.name in concluded for fact in state.kept
        )
        fired = result.fired | seen
        overruled = decision.outranked(fired, by=fired & decision.ordinary)
        return _End(result._replace(fired=fired, overruled=overruled), disputed, state.kept)

    def _split(self, row: _Row) -> tuple[Values, dict[str, Unresolved]]:
        """Return the case with the values of some facts, and those facts that are open."""
        known = {name: value for name, value, _ in row if not isinstance(value, Unresolved)}
        opened = {name: value for name, value, _ in row if isinstance(value, Unresolved)}
        return self.case | known, opened


def _advanced(decision: Decision, state: _State, row: _Row, keep: set[str]) -> _State:
    allowed, allowed_if_sound, on_disputed, unknown, kept = state
    for fact in row:
        if fact.name in keep:
            kept += (fact,)
        masks = decision.index.masks.get(fact.name)
        if isinstance(fact.value, Unresolved):
            if masks is not None or fact.name in decision.formulas:
                unknown += ((fact.name, fact.value),)
        elif masks is not None:
            allowed &= masks[fact.value]
            if fact.disputed:
                on_disputed |= masks.tested
            else:
                allowed_if_sound &= masks[fact.value]
    return _State(allowed, allowed_if_sound, on_disputed, unknown, kept)


def _facts(node: Node, end: _End) -> _Row:
    result, disputed, _ = end
    if result.verdict.status in ("needs_input", "invalid"):
        result = result._replace(may_conflict=result.may_conflict or disputed)
        return (_Fact(node.name, node.opening(result)),)
    disputed |= result.verdict.status == "conflict"
    passed = node.outputs(result.verdict) or (None,)
    return tuple(_Fact(node.name, value, disputed) for value in passed)


def _merged(node: Node, results: list[DecisionResult]) -> DecisionResult:
    if faulty := next((each for each in results if each.error), None):
        return faulty
    fired = union(each.fired for each in results)
    return DecisionResult(
        _over_branches(node, [each.verdict for each in results]),
        fired,
        fired & ~union(each.in_force for each in results),
        union(each.pending for each in results),
        frozenset().union(*(each.needs for each in results)),
        any(each.may_conflict for each in results),
    )


def _over_branches(node: Node, verdicts: list[Verdict]) -> Verdict:
    if len({each[:2] for each in verdicts}) == 1:
        return min(verdicts, key=lambda each: each.risk.confidence if each.risk else 0)
    statuses = {each.status for each in verdicts}
    united = tuple(sorted({value for each in verdicts for value in each.decisions}))
    risk = DEFER if any(each.risk for each in verdicts) else None
    settles = isinstance(node, Decision) and node.policy.narrows and united
    if "needs_input" in statuses and not settles:
        return Verdict("needs_input", (), risk)
    return Verdict("conflict" if "conflict" in statuses else "ambiguous", united, risk)


def _check_size(node: Node, n_branches: int) -> None:
    if n_branches > MAX_BRANCHES:
        raise LimitError(
            f"{node.name} rests on more than {MAX_BRANCHES:,} combinations of "
            "ambiguous values; give some of them in the case"
        )
