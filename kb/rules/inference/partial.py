"""A decision in a case that leaves some of its inputs open.

It gets an answer only if no completion of the case could give another. The one exception is for
learned rules that must agree: those that fire settle the answer among themselves.
"""

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from functools import reduce
from math import prod
from operator import and_
from random import Random
from typing import TYPE_CHECKING

from kb.rules.inference.index import Choices
from kb.rules.inference.node import DecisionResult, Pending, Unresolved, Values, invalid
from kb.rules.inference.ranges import ANY_NUMBER, NumberRange
from kb.rules.policies.aggregates import Sum
from kb.rules.policies.verdict import Claim, Verdict
from kb.runtime.bits import members, union
from kb.values.attribute import NUMERIC, Attribute, Value

if TYPE_CHECKING:
    from kb.rules.inference.decision import Decision

# Past this many partial completions, an answer counts as one that more input could change.
_MAX_COMPLETIONS = 2_000
_N_SAMPLES = 200


def unknown_input(attribute: Attribute, *, optional: bool = False) -> Unresolved:
    """Return what an attribute that a case leaves out may become, as it is declared."""
    optional |= attribute.optional
    candidates: list[Value | None] = []
    if attribute.kind == "boolean":
        candidates = ["false", "true"]
    elif attribute.kind == "symbol" and attribute.declared and attribute.values:
        candidates = list(attribute.values)
    return Unresolved(
        frozenset({attribute.name}),
        frozenset([*candidates, None] if optional else candidates) if candidates else None,
        low=attribute.low,
        high=attribute.high,
        optional=optional,
    )


def evaluate(
    decision: "Decision", allowed: int, unknown: Pending, values: Values
) -> DecisionResult:
    """Answer a case whose known `values` allow some rules, while the `unknown` inputs are open."""
    masks = decision.index.masks
    tested = [name for name in unknown if name in masks and masks[name].tested & allowed]
    choices = {
        name: masks[name].within(unknown[name]) for name in tested if not unknown[name].fault
    }
    possible = reduce(and_, (each.in_any for each in choices.values()), allowed)
    fired = reduce(and_, (each.in_all for each in choices.values()), possible)

    # Rules that test a fault never fire. The answer rests on them, unless they are overruled, or
    # another alternative of the same rule fires.
    broken = possible & union(masks[name].tested for name in tested if unknown[name].fault)
    doomed = fired & broken
    possible, fired = possible & ~broken, fired & ~broken
    if broken:
        broken &= ~decision.with_alternatives(fired)
        doomed &= ~decision.with_alternatives(possible)
    if doomed := doomed ^ decision.outranked(doomed, by=possible):
        name = next(n for n in tested if unknown[n].fault and masks[n].tested & doomed)
        return invalid(unknown[name].fault or "", fired)
    # A step that may yet end in conflict could pass that on through any rule that tests it.
    unsure = union(masks[name].tested for name in choices if unknown[name].may_conflict)
    risky = broken | allowed & unsure
    risky ^= decision.outranked(risky, by=fired & ~unsure)

    result, pending = _result_so_far(decision, fired, possible, choices, values)
    if _narrows(decision, fired) and not decision.written & (fired | risky):
        risky = 0
    if risky:
        result, pending = DecisionResult(decision.waiting, fired), possible ^ fired | risky
    needs = [unknown[name].needs for name in choices if masks[name].tested & pending]
    if result.verdict.status == "needs_input":
        standing = fired | pending | (0 if fired else decision.otherwise)
        names = decision.concluded_formulas(standing ^ decision.outranked(standing, by=fired))
        formulas = [unknown[name] for name in names if name in unknown]
        if not pending and (fault := next((each.fault for each in formulas if each.fault), None)):
            return invalid(fault, result.fired)
        needs += [each.needs for each in formulas]
        risky |= any(each.fault or each.may_conflict for each in formulas)
    result = result._replace(
        pending=pending, needs=frozenset().union(*needs), may_conflict=bool(risky)
    )
    if result.verdict.status == "needs_input" and (
        decision.computed or decision.policy.result_kind
    ):
        return result._replace(outlook=outlook(decision, result, choices, unknown, values))
    return result


def outlook(
    decision: "Decision",
    result: DecisionResult,
    choices: Mapping[str, Choices],
    unknown: Pending,
    values: Values,
) -> Unresolved:
    """Return what a decision that needs input may become."""
    policy, fired = decision.policy, result.fired & decision.ordinary
    standing = fired | result.pending | (0 if fired else decision.otherwise)
    if isinstance(policy, Sum):
        totals = _Totals(decision, policy, unknown, values).of(fired, result.pending, choices)
        return totals.unresolved(result.needs)
    if policy.lists:
        return Unresolved(result.needs)
    reach = [index for index, _ in decision.by_conclusion(standing)]
    candidates: set[Value | None] = set() if fired or decision.otherwise else {None}
    wide = []
    for conclusion in (decision.rules.conclusions[index] for index in reach):
        name = conclusion.values[0]
        if not conclusion.computed:
            candidates.update(map(decision.typed_outputs.__getitem__, conclusion.values))
        elif name in values:
            candidates.add(values[name])
        elif (some := unknown[name].candidates) is not None:
            candidates |= some
        else:
            wide.append(unknown[name])
    clash = policy.may_conflict and _may_clash(decision, reach)
    if not wide:
        return Unresolved(result.needs, frozenset(candidates), clash)
    if decision.kind not in NUMERIC:
        return Unresolved(result.needs, may_conflict=clash)
    ranges = map(NumberRange.of, [*wide, Unresolved(result.needs, frozenset(candidates))])
    return reduce(NumberRange.union, ranges).unresolved(result.needs)._replace(may_conflict=clash)


def _result_so_far(
    decision: "Decision", fired: int, possible: int, choices: Mapping[str, Choices], values: Values
) -> tuple[DecisionResult, int]:
    """Return the result, and the rules that could still change or narrow it."""
    result, open_rules = decision.conclude(fired, values), possible ^ fired
    if not open_rules:
        return result, 0
    waiting = DecisionResult(decision.waiting, fired)
    if result.verdict.status == "needs_input":
        return waiting, open_rules ^ decision.outranked(open_rules, by=fired)
    if _narrows(decision, fired):
        return _agreement(decision, result, open_rules, values)
    if not fired and not decision.written:
        return waiting, open_rules
    threats = _threats(decision, fired, open_rules, values)
    if not threats:
        return result, 0
    verdict = _common_verdict(decision, possible, choices, values)
    if verdict is None:
        return waiting, threats
    # Where the rules that surely fire do not give the verdict, those that may do so together.
    return result if verdict == result.verdict else DecisionResult(verdict, possible), 0


def _narrows(decision: "Decision", fired: int) -> bool:
    """Return whether further rules can only narrow what those that fired allow."""
    return bool(fired) and decision.policy.narrows


def _agreement(
    decision: "Decision", result: DecisionResult, open_rules: int, values: Values
) -> tuple[DecisionResult, int]:
    """The answer waits for a rule that could contradict it, if either rule is written."""
    status, fired = result.verdict.status, result.fired
    binding = open_rules if fired & decision.written else open_rules & decision.written
    contradicting = union(
        rules
        for _, rules in decision.by_conclusion(binding if status != "conflict" else 0)
        if decision.conclude(fired | rules, values).verdict.status
        not in ("decided", "ambiguous", status)
    )
    if contradicting:
        return DecisionResult(decision.waiting, fired), _threats(
            decision, fired, open_rules, values
        )
    return result, _threats(decision, fired, open_rules, values) if status == "ambiguous" else 0


def _threats(decision: "Decision", fired: int, pending: int, values: Values) -> int:
    """Return the pending rules that may bear on the verdict; none if it is sure to stand."""
    if decision.policy.additive:
        safe = decision.policy.by_majority and fired and _lead_is_safe(decision, fired, pending)
        return 0 if safe else pending
    verdict = decision.conclude(fired, values).verdict
    threats = union(
        rules
        for _, rules in decision.by_conclusion(pending)
        if decision.conclude(fired | rules, values).verdict != verdict
    )
    if threats and decision.policy.ranked:
        # A rule that agrees with the verdict still matters if it can overrule a threat.
        return pending ^ decision.outranked(pending, by=fired)
    return pending if threats and not fired else threats


def _lead_is_safe(decision: "Decision", fired: int, pending: int) -> bool:
    """Return whether the leader wins even if just the rules that favour a rival fire."""
    votes = decision.votes(fired)
    leader = max(votes, key=votes.__getitem__)
    rivals = Counter(votes)
    loss_to_all = 0
    for index in decision.counted(pending):
        scores = decision.claims[index].by_value
        own = scores.get(leader, 0)
        loss_to_all += max(0, -own)
        for value, score in scores.items():
            rivals[value] += max(0, score - own) - max(0, -own)
    del rivals[leader]
    return all(score + loss_to_all < votes[leader] for score in rivals.values())


def _common_verdict(
    decision: "Decision", possible: int, choices: Mapping[str, Choices], values: Values
) -> Verdict | None:
    """Return the verdict that every completion of the case gives, if there is one."""
    if _samples_differ(decision, possible, choices, values):
        return None
    masks, common = decision.index.masks, None
    stack = [(possible, tuple(choices))]
    for _ in range(_MAX_COMPLETIONS):
        if not stack:
            return common
        possible, names = stack.pop()
        fired = reduce(and_, (choices[name].in_all for name in names), possible)
        if threats := _threats(decision, fired, possible ^ fired, values):
            name = next(name for name in names if masks[name].tested & threats)
            rest = tuple(other for other in names if other != name)
            stack += [(each, rest) for each in sorted({possible & c for c in choices[name].masks})]
            continue
        verdict = decision.conclude(fired, values).verdict
        if verdict.status == "needs_input" or common not in (None, verdict):
            return None
        common = verdict
    return None


def _samples_differ(
    decision: "Decision", possible: int, choices: Mapping[str, Choices], values: Values
) -> bool:
    """Try some of many completions at random: a search in order is slow to leave the first."""
    if prod(len(each.masks) for each in choices.values()) <= _N_SAMPLES:
        return False
    random, options = Random(0), [list(each.masks) for each in choices.values()]
    samples = (reduce(and_, map(random.choice, options), possible) for _ in range(_N_SAMPLES))
    verdicts = (decision.conclude(fired, values).verdict for fired in samples)
    first = next(verdicts)
    return any(each != first for each in verdicts)


def _may_clash(decision: "Decision", conclusions: list[int]) -> bool:
    """Return whether rules of one priority among these conclusions may contradict each other."""
    rivals: dict[int, list[Claim]] = {}
    for index in conclusions:
        if not decision.rules.conclusions[index].otherwise:
            rivals.setdefault(decision.levels[index], []).append(decision.claims[index])
    return any(not set.intersection(*(set(c.values) for c in some)) for some in rivals.values())


class _Totals:
    """The sums that a decision may reach. Rules on one attribute often exclude each other."""

    def __init__(self, decision: "Decision", policy: Sum, unknown: Pending, values: Values) -> None:
        self.decision, self.policy, self.unknown, self.values = decision, policy, unknown, values

    def of(self, fired: int, pending: int, choices: Mapping[str, Choices]) -> NumberRange:
        decision = self.decision
        firsts = decision.first_alternative
        counted = {firsts[rule] for rule in members(fired)}
        pending &= ~sum(1 << r for r in members(pending) if firsts[r] in counted)
        total = self._sum(fired)
        for rules, names in self._independent(pending, choices):
            total += self._some_of(rules, [choices[name] for name in names])
        return (
            total if fired or not decision.otherwise else total.union(self._sum(decision.otherwise))
        )

    def _independent(
        self, rules: int, choices: Mapping[str, Choices]
    ) -> list[tuple[int, list[str]]]:
        """Divide rules into groups that share no open attribute and no id."""
        masks, firsts = self.decision.index.masks, self.decision.first_alternative
        alike: dict[int, int] = {}
        for rule in members(rules):
            alike[firsts[rule]] = alike.get(firsts[rule], 0) | 1 << rule
        groups: list[tuple[int, list[str]]] = [(each, []) for each in alike.values()]
        for name in choices:
            joined = [group for group in groups if group[0] & masks[name].tested]
            if joined:
                groups = [group for group in groups if not group[0] & masks[name].tested]
                names = [name, *(other for _, some in joined for other in some)]
                groups.append((union(some for some, _ in joined), names))
        return groups

    def _some_of(self, rules: int, choices: list[Choices]) -> NumberRange:
        firing = {rules}
        for each in choices:
            firing = {some & mask for some in firing for mask in each.masks}
            if len(firing) > _MAX_COMPLETIONS:
                zero = self._sum(0)
                return sum(
                    (self._amount(i).union(zero) for i in self.decision.counted(rules)), zero
                )
        return reduce(NumberRange.union, map(self._sum, firing))

    def _sum(self, rules: int) -> NumberRange:
        amounts = map(self._amount, self.decision.counted(rules))
        return sum(amounts, NumberRange.exactly(Decimal(0)))

    def _amount(self, index: int) -> NumberRange:
        conclusion = self.decision.rules.conclusions[index]
        name = conclusion.values[0]
        if not (conclusion.computed and self.policy.reads_values):
            return NumberRange.exactly(self.policy.amount(name))
        if name in self.values:
            return NumberRange.of(Unresolved(frozenset(), frozenset([self.values[name]])))
        return NumberRange.of(self.unknown[name]) if name in self.unknown else ANY_NUMBER
