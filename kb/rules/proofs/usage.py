"""Rules that never apply, and rules that no answer depends on."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from random import Random
from typing import NamedTuple

import networkx as nx

from kb.rules.inference.chaining import follow
from kb.rules.inference.decision import Decision, DecisionResult, Values
from kb.rules.model.rule import quote
from kb.rules.proofs.branch import Branch, Plan, walk
from kb.rules.proofs.flaws import Flaw
from kb.rules.proofs.sampling import Sampler
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.space import Undecided
from kb.rules.proofs.step import Step
from kb.runtime.bits import members
from kb.runtime.text import listed

_RANDOM_CASES = 6
_TRIES_A_RULE = 4


class _Rule(NamedTuple):
    """A whole rule: `places` is the mask of its alternatives."""

    decision: Decision
    id: str
    places: int


class Usage:
    """What is known of each rule: whether it `applies` in some case, and is `needed` in some.

    Most rules are settled by cases that the engine answers. Only the rest go to the solver, each
    with the rules that overlap it.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope, self._space, self._circuit = scope, scope.space, scope.space.circuit
        self._random = Random(0)
        self._applies = dict.fromkeys(scope.plan, 0)
        self._needed = dict.fromkeys(scope.plan, 0)
        self._unreachable: set[_Rule] = set()
        self._samplers: dict[Decision, Sampler] = {}
        self._rules = {decision: _whole_rules(decision) for decision in scope.plan}

    def unreachable(self) -> Iterator[Flaw]:
        return self._each("Looking for unreachable rules", self._if_unreachable)

    def redundant(self) -> Iterator[Flaw]:
        return self._each("Looking for redundant rules", self._if_redundant)

    def _each(self, what: str, examine: Callable[[_Rule], Flaw | None]) -> Iterator[Flaw]:
        for _ in range(_RANDOM_CASES):
            self._observe(self._space.random_case(self._random))
        # The last step comes first, as a case that reaches it shows much of the steps before.
        rules = [rule for some in reversed(self._rules.values()) for rule in dict.fromkeys(some)]
        doubt = None
        for done, rule in enumerate(rules):
            self._circuit.budget.report(what, done, len(rules))
            try:
                if flaw := examine(rule):
                    yield flaw
            except Undecided as error:
                doubt = error
        if doubt:
            raise doubt

    def _if_unreachable(self, rule: _Rule) -> Flaw | None:
        if self._can_apply(rule):
            return None
        return Flaw("unreachable", rule.decision.name, self._why_never(rule), (rule.id,))

    def _if_redundant(self, rule: _Rule) -> Flaw | None:
        if not self._can_apply(rule) or self._shown(rule, self._needed) or self._matters(rule):
            return None
        message = f"Removing {rule.id} alone changes no answer"
        covering = self._covering(rule)
        message += f": it adds nothing to {listed(covering, most=3)}." if covering else "."
        return Flaw("redundant", rule.decision.name, message, (rule.id,))

    # By the engine

    def _observe(self, case: Values) -> None:
        """Note the rules that apply in a case and, where it has one branch, that are needed."""
        self._circuit.budget.check("the proof")
        branched: set[str] = set()
        for decision, finding in walk(self._scope.plan, dict(case), {}):
            self._applies[decision] |= finding.fired ^ finding.overruled
            single = branched.isdisjoint(decision.inputs)
            if single:
                self._note_needed(decision, finding)
            if not single or finding.verdict.status not in ("decided", "no_match"):
                branched.add(decision.name)

    def _note_needed(self, decision: Decision, finding: DecisionResult) -> None:
        for rule in {
            self._rules[decision][p] for p in members(finding.fired & ~self._needed[decision])
        }:
            rest = finding.fired & ~rule.places
            if (
                rule.places == decision.otherwise
                or decision.conclude(rest).verdict[:2] != finding.verdict[:2]
            ):
                self._needed[decision] |= rule.places

    def _shown(self, rule: _Rule, known: dict[Decision, int]) -> bool:
        """Return whether a rule is among the `known`, if need be after a few cases around it."""
        decision, places, random = rule.decision, [*members(rule.places)], self._random
        for attempt in range(_TRIES_A_RULE):
            if known[decision] & rule.places:
                return True
            rivals = decision.ordinary & ~rule.places
            if attempt < _TRIES_A_RULE - 1 and not decision.scored:
                rivals &= _hiding(decision, places[0], alike=known is self._needed)
            inputs = self._sampler(decision).around(random.choice(places), rivals, random)
            if inputs is not None:
                self._observe(self._space.random_case(random) | inputs)
        return bool(known[decision] & rule.places)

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
        step = self._branch.steps[rule.decision.name]
        levels = self._space.solve(self._circuit.any(map(step.in_force, members(rule.places))))
        if levels is None:
            self._unreachable.add(rule)
            return False
        self._applies[rule.decision] |= rule.places
        self._observe(self._space.case(levels))
        return True

    def _matters(self, rule: _Rule) -> bool:
        """Return whether some decision answers some case differently without a rule."""
        decision, circuit, prover = rule.decision, self._circuit, self._scope.prover
        premises = self._branch.steps[decision.name].premises
        near, touched = -1, []
        if rule.places != decision.otherwise:
            near = self._sampler(decision).overlapping(rule.places) | decision.otherwise
            touched = [premises.hopeful[place] for place in members(rule.places)]
        with circuit.scratch():
            steps = (
                Step(circuit, _only(decision, m), premises) for m in (near, near & ~rule.places)
            )
            changed = prover.differ(*(prover.facts([step]) for step in steps))
            levels = self._space.solve(changed, *[circuit.any(touched)] * bool(touched))
        if levels is None:
            return False
        self._observe(case := self._space.case(levels))
        if self._needed[decision] & rule.places:
            return True
        # It changes one branch, which the other branches may hide.
        system, without = self._scope.system, _only(decision, ~rule.places)
        affected = nx.descendants(system.graph, decision.name) | {decision.name}
        plans = (system.plan(each.name) for each in self._scope.plan if each.name in affected)
        return any(
            self._differ(plan, tuple(without if d is decision else d for d in plan), case)
            for plan in plans
        )

    def _differ(self, one: Plan, other: Plan, likely: Values) -> bool:
        prover, name = self._scope.prover, one[-1].name

        def differ(case: Values) -> bool:
            return follow(one, case)[name].verdict[:2] != follow(other, case)[name].verdict[:2]

        return (
            differ(likely)
            or prover.find([one, other], lambda: prover.changed(one, other), differ) is not None
        )

    # In words

    def _why_never(self, rule: _Rule) -> str:
        decision = rule.decision
        if rule.places == decision.otherwise:
            return (
                f"{rule.id}, the 'otherwise' of {quote(decision.name)}, never applies: "
                "other rules cover all cases, unless a value is missing."
            )
        hold = self._branch.steps[decision.name].premises.hold
        if self._space.solve(self._circuit.any(hold[p] for p in members(rule.places))) is not None:
            return f"{rule.id} never wins: wherever it fires, a higher priority overrules it."
        return f"{rule.id} never fires: no case meets its conditions."

    def _covering(self, rule: _Rule) -> tuple[str, ...]:
        """Return the ids of the rules with the same values and only some of a rule's conditions."""
        decision = rule.decision
        if decision.scored:
            return ()
        own = decision.rules[rule.places.bit_length() - 1]
        near = self._sampler(decision).overlapping(rule.places) & ~rule.places
        others = decision.rules.pick(sorted(members(near))) if rule.places.bit_count() == 1 else []
        alike = (each for each in others if each.conclusion == own.conclusion)
        return tuple(dict.fromkeys(r.id for r in alike if set(r.conditions) <= set(own.conditions)))


def _whole_rules(decision: Decision) -> list[_Rule]:
    """Return the rule that each place belongs to."""
    first_alternative, places = decision.first_alternative.tolist(), defaultdict[int, int](int)
    for place, head in enumerate(first_alternative):
        places[head] |= 1 << place
    rules = {head: _Rule(decision, decision.rules.ids[head], mask) for head, mask in places.items()}
    return [rules[head] for head in first_alternative]


def _hiding(decision: Decision, place: int, *, alike: bool) -> int:
    """Return the rules that overrule one and, with `alike`, its equals that say the same."""
    conclusions, ranked = decision.rules.conclusions, decision.policy.name == "priority"
    own = conclusions[decision.rules.concludes[place]]
    leads = [(each.priority - own.priority) * ranked for each in conclusions]
    return decision.concluding(
        [
            own.otherwise or lead > 0 or (alike and lead == 0 and each.values == own.values)
            for each, lead in zip(conclusions, leads, strict=True)
        ]
    )


def _only(decision: Decision, rules: int) -> Decision:
    """Return a decision in which only some rules can fire. It shares the compiled index."""
    narrowed = copy(decision)
    narrowed.ordinary &= rules
    narrowed.otherwise &= rules
    return narrowed
