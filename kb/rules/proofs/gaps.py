"""Cases that get no answer, told as regions."""

from collections.abc import Iterator
from functools import partial

import networkx as nx

from kb.rules.inference.decision import Decision
from kb.rules.inference.node import DecisionResult, Values
from kb.rules.model.expression import NULL, Compare, Name
from kb.rules.model.rule import literal, quote
from kb.rules.model.valueset import ValueSet
from kb.rules.proofs.answers import SymbolicAnswer
from kb.rules.proofs.branch import walk
from kb.rules.proofs.findings import Finding
from kb.rules.proofs.regions import Region, Regions
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.step import DecisionStep
from kb.rules.proofs.terms import TRUE, Prop
from kb.rules.proofs.witnesses import Shows
from kb.runtime.bits import members
from kb.values.spelling import folded

_OPPOSITES = ({"yes", "no"}, {"true", "false"})


class Gaps:
    """The gaps of the goals, and of the steps whose lack of a value no rule expects."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._terms = scope, scope.terms
        inputs = scope.space.inputs
        self._complete = {n for n, each in inputs.items() if each.unnamed and self._is_complete(n)}
        self._regions = Regions(scope, self._complete)
        unchecked = {*scope.goals, *self._tested_for_missing()}
        self._steps = {each.name: None for each in scope.decisions if each.name not in unchecked}

    def searches(self) -> list[Iterator[Finding]]:
        goals = [name for name in self._scope.goals if name in self._scope.system.decisions]
        return [self._of(name) for name in (*goals, *self._steps)]

    def _of(self, name: str) -> Iterator[Finding]:
        """Yield regions where no rule fires, until they hold every case with no answer.

        Each is as wide as it can be, and has a witness that lies in none before it. Cases without
        a blank come first.
        """
        scope, terms, inputs = self._scope, self._terms, self._scope.space.inputs
        step = scope.prover.branch(scope.plan).decision(name)
        if step.matched == TRUE:
            return
        required = [-inputs[each].among([inputs[each].unnamed]) for each in self._complete]
        required += [scope.complete_for(name), *self._not_told_elsewhere(name)]
        deliberate = scope.concluding_null(step.decision) & step.decision.ordinary
        required += [-step.in_force(rule) for rule in members(deliberate)]

        def unanswered(blanks: Prop, answer: SymbolicAnswer) -> Prop:
            return terms.all([*required, blanks, answer.has_status("no_match")])

        told: list[Shows] = []

        def shows(case: Values) -> bool:
            # The solver cannot keep out of a region whose formulas it does not follow.
            repeats = self._scope.space.symbols.unfollowed and any(each(case) for each in told)
            return scope.status(name, case) == "no_match" and not repeats

        no_blank = -terms.any(each.missing for each in inputs.values())
        for wanted in (partial(unanswered, blanks) for blanks in (no_blank, -no_blank)):
            while (case := scope.prover.find([(scope.plan, name)], wanted, shows)) is not None:
                finding, covered, lies_in_it = self._gap(step, case)
                told.append(lies_in_it)
                required.append(-covered)
                yield finding

    def _gap(self, step: DecisionStep, case: Values) -> tuple[Finding, Prop, Shows]:
        """Return the finding for a case, where its region is, and a test for other witnesses."""
        scope, decision, name = self._scope, step.decision, step.decision.name
        values, result = self._walked(name, case)
        in_force = members(result.in_force & ~scope.concluding_null(decision))
        blanks = [
            (rule, formula)
            for rule in in_force
            for formula in decision.concluded_formulas(1 << rule)
            if values[formula] is None
        ]
        if blanks:
            rule, formula = blanks[0]
            regions: list[Region] = [{formula: [None]}]
            rule_id = decision.rules.ids[rule]
            message = f"{rule_id} gives {quote(name)} no value where {formula} is missing."
            covered = [step.in_force(rule)]
        else:
            regions, message = self._explained(decision, values)
            similar = self._regions.by_similarity & regions[0].keys()
            covered = [scope.space.literal] if similar else []
        branch = scope.prover.branch(scope.plan)
        covered += [branch.like(each, some) for each, some in regions[0].items()]

        sets = [
            (each, ValueSet.around(scope.partitions[each], some))
            for region in regions
            for each, some in region.items()
        ]

        def shows(other: Values) -> bool:
            if any(each in other and other[each] not in some for each, some in sets):
                return False
            walked, _ = self._walked(name, other)
            inside = all(each in walked and walked[each] in some for each, some in sets)
            return inside and scope.status(name, other) == "no_match"

        witness = scope.witness(name, case, shows, regions[0])
        finding = Finding("gap", name, message, witness=witness, goal=name)
        return finding, self._terms.all(covered), shows

    def _walked(self, name: str, case: Values) -> tuple[Values, DecisionResult]:
        """Return a case with the values of its first branch, and the result there of a step."""
        values = dict(case)
        *_, (_, result) = walk(self._scope.system.plan(name), values, {})
        return values, result

    def _not_told_elsewhere(self, name: str) -> list[Prop]:
        """A step's gap is told with a goal that has no answer either, or with its cause."""
        scope, graph = self._scope, self._scope.system.graph
        if name in scope.goals:
            return []
        later = nx.descendants(graph, name) & scope.system.decisions.keys()
        others = [each for each in scope.goals if each in later]
        others += [each for each in graph.pred[name] if each in self._steps]
        return [-scope.prover.answer((scope.plan, each)).has_status("no_match") for each in others]

    def _tested_for_missing(self) -> set[str]:
        system = self._scope.system
        conditions = (c for each in system.decisions.values() for c in each.rules.conditions)
        # Only `is missing` and `is not missing` name no value.
        names = {each.attribute for each in conditions if not each.values}
        written = (each.formula for each in system.formulas.values() if not each.formula.lenient)
        for node in (node for formula in written for node in formula.expression.walk()):
            if isinstance(node, Compare) and NULL in (node.left, node.right):
                names |= {side.name for side in node.children() if isinstance(side, Name)}
        return names

    def _is_complete(self, name: str) -> bool:
        """Return whether the symbols that are named are all there are, without a declaration."""
        attribute = self._scope.partitions.attribute(name)
        spelt = set(map(folded, attribute.values))
        return attribute.kind == "symbol" and (name in self._scope.learned or spelt in _OPPOSITES)

    def _explained(self, decision: Decision, values: Values) -> tuple[list[Region], str]:
        """Return the region of a case, those of the steps that cause it, and a message."""
        widest, when, steps = self._regions.widest, self._regions.when, self._scope.system.decisions
        regions = [widest(decision, values)]
        message = f"No rule gives {quote(decision.name)} a value{when(regions[0])}."
        if decision.name not in self._scope.goals:
            message += " Later steps take it as missing, and none tests for that."
        cause = None
        while empty := [name for name in regions[-1] if name in steps and values[name] is None]:
            cause = empty[0]
            regions.append(widest(steps[cause], values))
        if cause is not None:
            message += f" For example, {quote(cause)} has none{when(regions[-1])}."
        return regions, message + self._hint(regions[-1])

    def _hint(self, region: Region) -> str:
        """Suggest a declaration, if a region has only symbols that nothing names."""
        for name, some in region.items():
            given = self._scope.space.inputs.get(name)
            attribute = self._scope.partitions.attribute(name)
            only_unnamed = given and [*some] == [given.unnamed]
            if only_unnamed and attribute.kind == "symbol" and attribute.values:
                values = ", ".join(map(literal, attribute.values))
                return f" If there is no other, declare them all: attribute {quote(name)}: {values}"
        return ""
