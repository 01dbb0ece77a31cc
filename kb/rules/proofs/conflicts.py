"""Rules that are in force together and leave no value."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations, product

from kb.rules.inference.decision import Decision, Values
from kb.rules.model.rule import quote
from kb.rules.proofs.branch import walk
from kb.rules.proofs.circuit import Wire
from kb.rules.proofs.flaws import Flaw
from kb.rules.proofs.scope import Scope, plainest
from kb.rules.proofs.space import UNCONFIRMED, Undecided
from kb.rules.proofs.step import Step
from kb.runtime.bits import members
from kb.runtime.text import listed

# Rules, each by the place of its first alternative, ascending.
Clash = tuple[int, ...]


class Conflicts:
    """The clashes behind the conflicts of goals, each told once.

    Every pair of rules that can clash is found. Three or more rules that clash only together are
    found where no pair of that step clashes.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope, self._circuit = scope, scope.space.circuit
        self._told: dict[str, set[Clash]] = defaultdict(set)

    def of(self, goal: str) -> Iterator[Flaw]:
        scope, chooser = self._scope, self._scope.prover.free[0]
        plan = scope.system.plan(goal)
        if not any(map(_can_clash, plan)):
            return
        branch = scope.prover.branch(plan, chooser)
        steps = [branch.steps[each.name] for each in plan if _can_clash(each)]
        untold = {step.decision.name: self._untold(step) for step in steps}
        while True:
            wanted = branch.steps[goal].conflict, self._circuit.any(untold.values())
            if (levels := scope.space.solve(*wanted)) is None:
                return
            case = scope.space.case(levels)
            if scope.status(goal, case) != "conflict":
                raise Undecided(UNCONFIRMED)
            for decision, finding in walk(plan, dict(case), chooser.chosen(levels)):
                if finding.verdict.status == "conflict" and decision.name in untold:
                    for clash in _clashes(decision, finding.fired ^ finding.overruled):
                        if clash not in self._told[decision.name]:
                            self._told[decision.name].add(clash)
                            yield self._flaw(goal, decision, clash, case)
                    untold[decision.name] = self._untold(branch.steps[decision.name])

    def _untold(self, step: Step) -> Wire:
        """Return whether rules clash in a step in a way that was not told yet."""
        circuit, decision, told = self._circuit, step.decision, self._told[step.decision.name]
        if not told:
            return step.outcome.conflict
        alternatives = defaultdict(list)
        for place in members(decision.ordinary):
            alternatives[int(decision.first_alternative[place])].append(step.in_force(place))
        in_force = {head: circuit.any(wires) for head, wires in alternatives.items()}
        # Rules that no told clash names are interchangeable within one set of values.
        named = sorted({rule for clash in told for rule in clash})
        unnamed = defaultdict(list)
        for rule in sorted(in_force.keys() - named):
            unnamed[_values(decision, rule)].append(in_force[rule])
        parties = [(-1, values, circuit.any(wires)) for values, wires in unnamed.items()]
        parties += [(rule, _values(decision, rule), in_force[rule]) for rule in named]
        pairs, new_pairs = [], []
        for place, (rule, values, wire) in enumerate(parties):
            rivals = [each for each in parties[:place] if values.isdisjoint(each[1])]
            new = (theirs for rival, _, theirs in rivals if (rival, rule) not in told)
            pairs.append(circuit.all([wire, circuit.any(theirs for _, _, theirs in rivals)]))
            new_pairs.append(circuit.all([wire, circuit.any(new)]))
        known = [circuit.all(in_force[rule] for rule in c) for c in sorted(told) if len(c) > 2]
        larger = circuit.all([step.outcome.conflict, -circuit.any([*pairs, *known])])
        return circuit.any([*new_pairs, larger])

    def _flaw(self, goal: str, decision: Decision, clash: Clash, case: Values) -> Flaw:
        rules = decision.rules.pick(clash)
        claims = listed(f"{rule.id} says {rule.conclusion.text}" for rule in rules)
        message = f"{claims}, and {'both' if len(rules) == 2 else 'all'} can apply"
        message += "." if decision.name == goal else f"; {quote(goal)} rests on that."
        case = plainest(self._scope.space, case, partial(self._shows, goal, decision, clash))
        return Flaw("conflict", decision.name, message, tuple(r.id for r in rules), case, goal)

    def _shows(self, goal: str, decision: Decision, clash: Clash, case: Values) -> bool:
        """Return whether a case surely has this clash: in its first branch."""
        findings = dict(walk(self._scope.system.plan(goal), dict(case), {}))
        in_force = findings[decision].fired ^ findings[decision].overruled
        first_alternative = {int(decision.first_alternative[place]) for place in members(in_force)}
        return first_alternative.issuperset(clash) and self._scope.status(goal, case) == "conflict"


def _can_clash(decision: Decision) -> bool:
    return decision.policy.name in ("agree", "priority")


def _values(decision: Decision, rule: int) -> frozenset[str]:
    return frozenset(decision.rules.conclusions[decision.rules.concludes[rule]].values)


def _clashes(decision: Decision, in_force: int) -> Iterator[Clash]:
    """Yield the pairs among rules that leave no value; without any, a least set that does."""
    by_values = defaultdict(list)
    for rule in sorted({int(decision.first_alternative[place]) for place in members(in_force)}):
        by_values[_values(decision, rule)].append(rule)
    opposed = [(one, other) for one, other in combinations(by_values, 2) if not one & other]
    for one, other in opposed:
        yield from (tuple(sorted(pair)) for pair in product(by_values[one], by_values[other]))
    if not opposed:
        needed = list(by_values)
        for values in by_values:
            others = [each for each in needed if each != values]
            needed = needed if frozenset.intersection(*others) else others
        yield tuple(sorted(by_values[values][0] for values in needed))
