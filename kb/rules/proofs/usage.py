"""Rules that never apply, and rules that no answer depends on."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple

import networkx as nx

from kb.rules.inference.chaining import follow
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import DecisionResult, Node, Values
from kb.rules.model.rule import quote
from kb.rules.proofs.answers import SymbolicAnswer
from kb.rules.proofs.branch import Branch, Plan, Preferences, walk
from kb.rules.proofs.findings import Finding
from kb.rules.proofs.sampling import Sampler
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.solver import Undecided
from kb.rules.proofs.space import Solution
from kb.rules.proofs.step import DecisionStep
from kb.runtime.bits import members
from kb.runtime.text import listed

_RANDOM_CASES = 6
_TRIES_PER_RULE = 4


class _Rule(NamedTuple):
    """A whole rule, with the mask of its `alternatives`."""

    decision: Decision
    id: str
    alternatives: int

    @property
    def is_otherwise(self) -> bool:
        return self.alternatives == self.decision.otherwise


class Usage:
    """What is known of each rule: whether it applies in some case, and is needed in some.

    Most rules are settled by cases that the engine answers. Only the rest go to the solver, each
    with the rules that overlap it.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope, self._space, self._terms = scope, scope.space, scope.terms
        self._random = Random(0)
        self._applies = dict.fromkeys(scope.decisions, 0)
        self._needed = dict.fromkeys(scope.decisions, 0)
        self._unreachable: set[_Rule] = set()
        self._samplers: dict[Decision, Sampler] = {}
        self._rules = {decision: _whole_rules(decision) for decision in scope.decisions}

    def unreachable(self) -> Iterator[Finding]:
        return self._each("Looking for unreachable rules", self._if_unreachable)

    def redundant(self) -> Iterator[Finding]:
        return self._each("Looking for redundant rules", self._if_redundant)

    def _each(self, what: str, examine: Callable[[_Rule], Finding | None]) -> Iterator[Finding]:
        for _ in range(_RANDOM_CASES):
            self._observe(self._space.random_case(self._random), {})
        # The last step comes first, as a case that reaches it shows much of the steps before.
        rules = [rule for some in reversed(self._rules.values()) for rule in dict.fromkeys(some)]
        # Such an `otherwise` only says what no rule at all would.
        null = {d: self._scope.concluding_null(d) & d.otherwise for d in self._rules}
        rules = [rule for rule in rules if rule.alternatives != null[rule.decision]]
        doubt = None
        for done, rule in enumerate(rules):
            self._scope.budget.report(what, done, len(rules))
            try:
                if finding := examine(rule):
                    yield finding
            except Undecided as error:
                doubt = error
        if doubt:
            raise doubt

    def _if_unreachable(self, rule: _Rule) -> Finding | None:
        if self._can_apply(rule):
            return None
        return Finding("unreachable", rule.decision.name, self._why_never(rule), (rule.id,))

    def _if_redundant(self, rule: _Rule) -> Finding | None:
        decision = rule.decision
        if decision.name in decision.rules.scales and not rule.alternatives & decision.written:
            return None  # a learned score moves the probabilities
        if not self._can_apply(rule) or self._shown(rule, self._needed):
            return None
        if self._alone_allows_a_blank(rule) or self._matters(rule):
            return None
        message = f"Removing {self._named(rule)} alone changes no answer"
        covering = self._covering(rule)
        message += f": it adds nothing to {listed(covering, most=3)}." if covering else "."
        return Finding("redundant", rule.decision.name, message, (rule.id,))

    def _alone_allows_a_blank(self, rule: _Rule) -> bool:
        """Return whether, without a rule, a blank would be unknown instead of missing."""
        scope, indices = self._scope, sorted(members(rule.alternatives))
        declared = {
            a.name for s in scope.system.sources.values() for a in s.attributes if a.optional
        }
        names = _tested_for_missing(rule.decision, indices) & scope.space.inputs.keys() - declared
        for decision in scope.system.decisions.values() if names else ():
            others = decision.written & ~(rule.alternatives if decision is rule.decision else 0)
            names -= _tested_for_missing(decision, sorted(members(others)))
        return bool(names)

    # By the engine

    def _observe(self, case: Values, preferences: Preferences) -> None:
        """Note the rules that apply in a case and, where it has one branch, that are needed."""
        self._scope.budget.check("the proof")
        branched: set[str] = set()
        values = dict(case)
        for node, result in walk(self._scope.plan.nodes, values, preferences):
            single = branched.isdisjoint(node.inputs)
            if isinstance(node, Decision):
                ordinary = result.fired & node.ordinary
                self._applies[node] |= result.fired ^ node.outranked(result.fired, by=ordinary)
                if single and result.verdict.status != "invalid":
                    self._note_needed(node, result, values)
            if not single or result.verdict.status in ("ambiguous", "conflict"):
                branched.add(node.name)

    def _note_needed(self, decision: Decision, result: DecisionResult, values: Values) -> None:
        unsettled = members(result.fired & ~self._needed[decision])
        for rule in {self._rules[decision][index] for index in unsettled}:
            if rule.is_otherwise:
                without = decision.policy.combine([], decision.subject)
            else:
                without = decision.conclude(result.fired & ~rule.alternatives, values).verdict
            if without[:2] != result.verdict[:2]:
                self._needed[decision] |= rule.alternatives

    def _shown(self, rule: _Rule, known: dict[Decision, int]) -> bool:
        """Return whether a rule is among the `known`, if need be after a few cases around it."""
        decision, indices, random = rule.decision, [*members(rule.alternatives)], self._random
        for attempt in range(_TRIES_PER_RULE):
            if known[decision] & rule.alternatives:
                return True
            rivals = decision.ordinary & ~rule.alternatives
            if attempt < _TRIES_PER_RULE - 1 and not decision.scored:
                rivals &= _hiding(decision, indices[0], alike=known is self._needed)
            inputs = self._sampler(decision).around(random.choice(indices), rivals, random)
            if inputs is not None:
                self._observe(self._space.random_case(random, inputs), {})
        return bool(known[decision] & rule.alternatives)

    def _sampler(self, decision: Decision) -> Sampler:
        if decision not in self._samplers:
            self._samplers[decision] = Sampler(self._space, decision)
        return self._samplers[decision]

    # By the solver

    @cached_property
    def _branch(self) -> Branch:
        return self._scope.prover.branch(self._scope.plan, self._scope.prover.free[0])

    def _can_apply(self, rule: _Rule) -> bool:
        if rule in self._unreachable:
            return False
        if self._shown(rule, self._applies):
            return True
        step = self._branch.decision(rule.decision.name)
        applies = [self._terms.any(map(step.in_force, members(rule.alternatives)))]
        if rule.is_otherwise:
            applies.append(-step.invalid)

        def confirmed(solution: Solution) -> bool:
            self._observe(solution.case, self._scope.prover.free[0].chosen(solution.model))
            return bool(self._applies[rule.decision] & rule.alternatives)

        if self._space.find(applies, confirmed, plain=False) is None:
            self._unreachable.add(rule)
        return rule not in self._unreachable

    def _matters(self, rule: _Rule) -> bool:
        """Return whether some step answers some case differently without a rule."""
        decision, terms = rule.decision, self._terms
        near, required = decision.ordinary | decision.otherwise, []
        if not rule.is_otherwise:
            near = self._sampler(decision).overlapping(rule.alternatives) | decision.otherwise
            # Only where its tests of the inputs hold are those the rules that can fire.
            own = decision.rules.pick([*members(rule.alternatives)])
            tests = ([c for c in r.conditions if c.attribute in self._space.inputs] for r in own)
            required.append(terms.any(terms.all(map(self._branch.meets, each)) for each in tests))
        whole, without = (self._answer_of(decision, m) for m in (near, near & ~rule.alternatives))
        likely: list[Values] = []

        def confirmed(solution: Solution) -> bool:
            self._observe(solution.case, {})
            likely.append(solution.case)
            return True

        if not self._space.find([whole.differs_from(without), *required], confirmed, plain=False):
            return False
        # It changes one branch, which the other branches may hide.
        return bool(self._needed[decision] & rule.alternatives) or self._changes(rule, likely[0])

    def _answer_of(self, decision: Decision, rules: int) -> SymbolicAnswer:
        """Return the answer in the free branch of a decision that has only some of its rules."""
        indices, symbols = sorted(members(rules)), self._space.symbols
        of_all = self._branch.decision(decision.name).premises
        premises = [of_all[index] for index in indices]
        step = DecisionStep(symbols, _only(decision, indices), premises, self._branch)
        return SymbolicAnswer(symbols, [step])

    def _changes(self, rule: _Rule, likely: Values) -> bool:
        scope, decision = self._scope, rule.decision
        others = (decision.ordinary | decision.otherwise) ^ rule.alternatives
        without = _only(decision, sorted(members(others)))
        affected = nx.descendants(scope.system.graph, decision.name) | {decision.name}
        plans = (scope.system.plan(each.name) for each in scope.plan.nodes if each.name in affected)
        return any(
            self._differ(nodes, [without if each is decision else each for each in nodes], likely)
            for nodes in plans
        )

    def _differ(self, one: Sequence[Node], other: Sequence[Node], likely: Values) -> bool:
        name = one[-1].name

        def differ(case: Values) -> bool:
            return follow(one, case)[name].verdict[:2] != follow(other, case)[name].verdict[:2]

        goals = [(self._scope.plan, name), (Plan(self._scope.partitions, other), name)]
        find = self._scope.prover.find
        return differ(likely) or find(goals, SymbolicAnswer.differs_from, differ) is not None

    # In words

    def _named(self, rule: _Rule) -> str:
        """Name a rule, or just one of its conclusions if it has several."""
        shared = sum(rule.id in each.rules.ids for each in self._scope.system.decisions.values())
        return f"the {quote(rule.decision.name)} of {rule.id}" if shared > 1 else rule.id

    def _why_never(self, rule: _Rule) -> str:
        decision = rule.decision
        if rule.is_otherwise:
            return (
                f"{rule.id}, the 'otherwise' of {quote(decision.name)}, never applies: "
                "other rules cover all cases."
            )
        hold = self._branch.decision(decision.name).premises
        fires = self._terms.any(hold[index] for index in members(rule.alternatives))
        if decision.policy.ranked and self._space.possible(fires) is not None:
            return f"{rule.id} never wins: wherever it fires, a higher priority overrules it."
        return f"{rule.id} never fires: no case meets its conditions."

    def _covering(self, rule: _Rule) -> tuple[str, ...]:
        """Return the ids of the rules with the same values and only some of a rule's conditions."""
        decision = rule.decision
        if decision.policy.additive or rule.alternatives.bit_count() > 1:
            return ()
        own = decision.rules[rule.alternatives.bit_length() - 1]
        near = self._sampler(decision).overlapping(rule.alternatives) & ~rule.alternatives
        others = decision.rules.pick(sorted(members(near)))
        alike = (each for each in others if each.conclusion == own.conclusion)
        return tuple(dict.fromkeys(r.id for r in alike if set(r.conditions) <= set(own.conditions)))


def _whole_rules(decision: Decision) -> list[_Rule]:
    """Return the whole rule that each of a decision's rules is an alternative of."""
    firsts, alternatives = decision.first_alternative.tolist(), defaultdict[int, int](int)
    for index, first in enumerate(firsts):
        alternatives[first] |= 1 << index
    ids = decision.rules.ids
    rules = {first: _Rule(decision, ids[first], mask) for first, mask in alternatives.items()}
    return [rules[first] for first in firsts]


def _hiding(decision: Decision, rule: int, *, alike: bool) -> int:
    """Return the rules that overrule one and, with `alike`, its equals that say the same."""
    conclusions, index = decision.rules.conclusions, decision.rules.concludes[rule]
    own, own_level = conclusions[index], decision.levels[index]
    return decision.concluding(
        [
            own.otherwise
            or level > own_level
            or (alike and level == own_level and each.values == own.values)
            for each, level in zip(conclusions, decision.levels, strict=True)
        ]
    )


def _tested_for_missing(decision: Decision, rules: Sequence[int]) -> set[str]:
    return {each.attribute for each in decision.rules.take(rules).conditions if not each.values}


def _only(decision: Decision, rules: Sequence[int]) -> Decision:
    """Return a decision that has only some of the rules."""
    return Decision(decision.name, decision.rules.take(rules), decision.policy, decision.attributes)
