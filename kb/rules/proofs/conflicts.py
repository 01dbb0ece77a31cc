"""Rules that are in force together and leave no value."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.model.rule import quote
from kb.rules.proofs.branch import Preferences, walk
from kb.rules.proofs.findings import Finding
from kb.rules.proofs.sampling import Sampler
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.space import Solution
from kb.rules.proofs.step import DecisionStep
from kb.rules.proofs.symbolic import always, known
from kb.rules.proofs.terms import FALSE, TRUE, Prop
from kb.runtime.bits import members
from kb.runtime.text import listed
from kb.values.typed import to_python

# Rules, each by the index of its first alternative, ascending.
Clash = tuple[int, ...]
_MAX_SUSPECTS = 50


class _Claim(NamedTuple):
    """The values that a rule allows; if it is `computed`, its formula."""

    values: frozenset[str]
    computed: bool


class Conflicts:
    """The clashes behind the conflicts of goals, each told once.

    Every pair of rules that can clash is found. Three or more rules that clash only together are
    found where no pair of that step clashes.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope, self._terms = scope, scope.terms
        self._told: dict[str, set[Clash]] = defaultdict(set)
        self._in_force: dict[str, dict[int, Prop]] = {}

    def of(self, goal: str) -> Iterator[Finding]:
        scope, chooser = self._scope, self._scope.prover.free[0]
        nodes = scope.system.plan(goal)
        decisions = [
            each for each in nodes if isinstance(each, Decision) and each.policy.intersects
        ]
        if not decisions:
            return
        branch = scope.prover.branch(scope.plan, chooser)
        untold = {each.name: self._untold(branch.decision(each.name)) for each in decisions}
        suspected = {each.name: self._suspected(branch.decision(each.name)) for each in decisions}
        last = branch.steps[goal]
        required = [last.conflict, -last.invalid, scope.complete_for(goal)]

        def news(solution: Solution) -> Iterator[tuple[Decision, Clash]]:
            if scope.status(goal, solution.case) == "conflict":
                preferences = chooser.chosen(solution.model)
                for decision, clash in self._clashes(goal, solution.case, preferences):
                    if clash not in self._told[decision.name]:
                        yield decision, clash

        def has_news(solution: Solution) -> bool:
            return any(news(solution))

        def any_untold() -> Prop:
            return self._terms.any(self._terms.all([untold[n], suspected[n]]) for n in untold)

        while found := scope.space.find([*required, any_untold()], has_news):
            changed = set()
            for decision, clash in news(found):
                self._told[decision.name].add(clash)
                changed.add(decision.name)
                yield self._finding(goal, decision, clash, found.case)
            untold |= {name: self._untold(branch.decision(name)) for name in sorted(changed)}

    def _clashes(
        self, goal: str, case: Values, preferences: Preferences
    ) -> Iterator[tuple[Decision, Clash]]:
        values = dict(case)
        for node, result in walk(self._scope.system.plan(goal), values, preferences):
            in_conflict = result.verdict.status == "conflict"
            if in_conflict and isinstance(node, Decision) and node.policy.intersects:
                for clash in _clashes(node, result.in_force, values):
                    yield node, clash

    def _suspected(self, step: DecisionStep) -> Prop:
        """Return whether a rule fires whose tests can hold together with those of a rival.

        Every clash has such a rule. In a decision table there are few, and to know them spares the
        solver a walk through all of its rows. If there are many, this is simply true.
        """
        decision, suspects = step.decision, []
        overlapping = Sampler(self._scope.space, decision).overlapping
        exclusive = bool(decision.ordinary) and _excludes_all(decision)
        for _, alike in decision.by_conclusion(decision.ordinary):
            self._scope.budget.check("the proof")
            for rule in members(alike):
                allies = 1 << rule if exclusive else alike
                if overlapping(1 << rule) & ~allies:
                    suspects.append(step.premises[rule])
                if len(suspects) > _MAX_SUSPECTS:
                    return TRUE
        return self._terms.any(suspects)

    def _untold(self, step: DecisionStep) -> Prop:
        """Return whether rules clash in a step in a way that was not told yet."""
        terms, decision, told = self._terms, step.decision, self._told[step.decision.name]
        if not told:
            return step.clash
        in_force = self._whole_rules_in_force(step)
        # Rules that no told clash names are interchangeable within one claim.
        named = sorted({rule for clash in told for rule in clash})
        unnamed = defaultdict(list)
        for rule in sorted(in_force.keys() - named):
            unnamed[_claim(decision, rule)].append(in_force[rule])
        parties = [(-1, claim, terms.any(props)) for claim, props in unnamed.items()]
        parties += [(rule, _claim(decision, rule), in_force[rule]) for rule in named]
        exclusive, pairs, new_pairs = _excludes_all(decision), [], []
        for index, (rule, claim, prop) in enumerate(parties):
            rivals = [
                (rival, terms.all([theirs, TRUE if exclusive else _disjoint(step, claim, other)]))
                for rival, other, theirs in parties[:index]
            ]
            new = (theirs for rival, theirs in rivals if (rival, rule) not in told)
            pairs.append(terms.all([prop, terms.any(theirs for _, theirs in rivals)]))
            new_pairs.append(terms.all([prop, terms.any(new)]))
        if exclusive:
            for props in unnamed.values():
                earlier = terms.any_before(props)
                new_pairs += [terms.all(pair) for pair in zip(props, earlier, strict=False)]
        known_larger = [terms.all(in_force[r] for r in c) for c in sorted(told) if len(c) > 2]
        larger = -terms.any([*pairs, *known_larger])
        return terms.all([step.clash, terms.any([*new_pairs, larger])])

    def _whole_rules_in_force(self, step: DecisionStep) -> dict[int, Prop]:
        decision = step.decision
        if decision.name not in self._in_force:
            alternatives = defaultdict(list)
            for rule in members(decision.ordinary):
                alternatives[int(decision.first_alternative[rule])].append(step.in_force(rule))
            self._in_force[decision.name] = {r: self._terms.any(p) for r, p in alternatives.items()}
        return self._in_force[decision.name]

    def _finding(self, goal: str, decision: Decision, clash: Clash, case: Values) -> Finding:
        rules = decision.rules.pick(clash)
        claims = listed(f"{rule.id} says {rule.conclusion.text}" for rule in rules)
        message = f"{claims}, and {'both' if len(rules) == 2 else 'all'} can apply"
        message += "." if decision.name == goal else f"; {quote(goal)} rests on that."
        tested = {each.attribute for rule in rules for each in rule.conditions}
        shows = partial(self._shows, goal, decision, clash)
        witness = self._scope.witness(goal, case, shows, tested)
        ids = tuple(rule.id for rule in rules)
        return Finding("conflict", decision.name, message, ids, witness, goal)

    def _shows(self, goal: str, decision: Decision, clash: Clash, case: Values) -> bool:
        """Return whether a case surely has this clash: in its first branch."""
        values = dict(case)
        for node, result in walk(self._scope.system.plan(goal), values, {}):
            if node is decision:
                firsts = set(decision.whole_rules(result.in_force))
                if result.verdict.status != "conflict" or not firsts.issuperset(clash):
                    return False
                return (
                    not frozenset.intersection(*(_allowed(decision, r, values) for r in clash))
                    and self._scope.status(goal, case) == "conflict"
                )
        return False


def _claim(decision: Decision, rule: int) -> _Claim:
    conclusion = decision.rules.conclusions[decision.rules.concludes[rule]]
    return _Claim(frozenset(conclusion.values), conclusion.computed)


def _excludes_all(decision: Decision) -> bool:
    """Return whether any two rules clash under a decision's policy, even two that agree."""
    claim = decision.claims[0]
    return decision.policy.combine([claim, claim], decision.subject).status == "conflict"


def _disjoint(step: DecisionStep, one: _Claim, other: _Claim) -> Prop:
    """Return whether two claims have no value in common."""
    if not one.computed and not other.computed:
        return TRUE if one.values.isdisjoint(other.values) else FALSE
    decision = step.decision
    values = (
        step.concluded(value)
        if claim.computed
        else always(known(to_python(decision.item_kind, decision.typed_outputs[value])))
        for claim in (one, other)
        for value in claim.values
    )
    return -step.symbols.same(*values)


def _allowed(decision: Decision, rule: int, values: Values) -> frozenset[object]:
    """Return the values that a rule allows in a case."""
    if _excludes_all(decision):
        return frozenset({rule})
    claim = _claim(decision, rule)
    return frozenset(
        (values if claim.computed else decision.typed_outputs)[v] for v in claim.values
    )


def _clashes(decision: Decision, in_force: int, values: Values) -> Iterator[Clash]:
    """Yield the pairs among rules that leave no value; without any, a least set that does."""
    by_values = defaultdict(list)
    for rule in decision.whole_rules(in_force):
        by_values[_allowed(decision, rule, values)].append(rule)
    opposed = [(one, other) for one, other in combinations(by_values, 2) if not one & other]
    for one, other in opposed:
        yield from (tuple(sorted(pair)) for pair in product(by_values[one], by_values[other]))
    if not opposed and not frozenset.intersection(*by_values):
        needed = list(by_values)
        for allowed in by_values:
            others = [each for each in needed if each != allowed]
            needed = needed if frozenset.intersection(*others) else others
        yield tuple(sorted(by_values[allowed][0] for allowed in needed))
