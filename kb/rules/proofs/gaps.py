"""Cases that get no answer, told as regions."""

from collections.abc import Iterator

import networkx as nx

from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.model.expression import NULL, Compare, Name
from kb.rules.model.rule import literal, quote
from kb.rules.proofs.answers import SymbolicAnswer
from kb.rules.proofs.branch import walk
from kb.rules.proofs.findings import Finding
from kb.rules.proofs.regions import Region, Regions
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.terms import TRUE, Prop
from kb.rules.proofs.witnesses import Shows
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

        Each is as wide as it can be, and has a witness that lies in none before it.
        """
        scope, terms = self._scope, self._terms
        first = scope.prover.branch(scope.plan)
        if first.steps[name].matched == TRUE:
            return
        inputs = scope.space.inputs
        required = [-inputs[each].among([inputs[each].unnamed]) for each in self._complete]
        required += [scope.complete_for(name), *self._not_told_elsewhere(name)]

        def unanswered(answer: SymbolicAnswer) -> Prop:
            return terms.all([*required, answer.has_status("no_match")])

        def shows(case: Values) -> bool:
            return scope.status(name, case) == "no_match"

        while (case := scope.prover.find([(scope.plan, name)], unanswered, shows)) is not None:
            values = dict(case)
            results = {node.name: each for node, each in walk(scope.system.plan(name), values, {})}
            fired = results[name].fired ^ results[name].overruled
            decision = scope.system.decisions[name]
            blank = [each for each in decision.concluded_formulas(fired) if values[each] is None]
            if blank:
                region: Region = {blank[0]: [None]}
                message = f"{quote(name)} has no value where {blank[0]} is missing."
            else:
                region = self._regions.widest(decision, values)
                message = self._message(decision, region, values)
            inside = [first.like(each, some) for each, some in region.items()]
            if any(map(self._regions.by_similarity, region)):
                inside.append(scope.space.literal)
            required.append(-terms.all(inside))
            witness = scope.witness(name, case, self._within(name, region))
            yield Finding("gap", name, message, witness=witness, goal=name)

    def _within(self, name: str, region: Region) -> Shows:
        """Return a test of whether a case has no answer, and is not known to lie elsewhere."""
        scope = self._scope

        def shows(case: Values) -> bool:
            values = dict(case)
            for _ in walk(scope.system.plan(name), values, {}):
                pass
            inside = self._regions.contains(region, values)
            return inside and scope.status(name, case) == "no_match"

        return shows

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
        names = {name for name, each in system.attributes.items() if each.optional}
        for node in (
            n for each in system.formulas.values() for n in each.formula.expression.walk()
        ):
            if isinstance(node, Compare) and NULL in (node.left, node.right):
                names |= {side.name for side in node.children() if isinstance(side, Name)}
        return names

    def _is_complete(self, name: str) -> bool:
        """Return whether the symbols that are named are all there are, without a declaration."""
        attribute = self._scope.partitions.attribute(name)
        spelt = set(map(folded, attribute.values))
        return attribute.kind == "symbol" and (name in self._scope.learned or spelt in _OPPOSITES)

    def _message(self, decision: Decision, region: Region, values: Values) -> str:
        """Describe a region and, if it lies in the gap of a step, the first cause for the case."""
        regions, steps = self._regions, self._scope.system.decisions
        message = f"No rule gives {quote(decision.name)} a value{regions.when(region)}."
        if decision.name not in self._scope.goals:
            message += " Later steps take it as missing, and none tests for that."
        cause = decision.name
        while empty := [name for name in region if name in steps and values[name] is None]:
            cause = empty[0]
            region = regions.widest(steps[cause], values)
        if cause != decision.name:
            message += f" For example, {quote(cause)} has none{regions.when(region)}."
        return message + self._hint(region)

    def _hint(self, region: Region) -> str:
        """Suggest a declaration, if a region has only symbols that nothing names."""
        for name, some in region.items():
            given = self._scope.space.inputs.get(name)
            attribute = self._scope.partitions.attribute(name)
            if (
                given
                and attribute.kind == "symbol"
                and attribute.values
                and [*some] == [given.unnamed]
            ):
                values = ", ".join(map(literal, attribute.values))
                return f" If there is no other, declare them all: attribute {quote(name)}: {values}"
        return ""
