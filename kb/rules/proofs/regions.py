"""Widening a case in which no rule fires to a region, and putting that into words."""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_

from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition, premise_text, quote
from kb.rules.model.valueset import ValueSet
from kb.rules.proofs.scope import Scope
from kb.runtime.bits import union
from kb.values.attribute import Value

# For some of the attributes that a decision tests, a value of each cell that they may lie in.
Region = dict[str, Sequence[Value | None]]


class Regions:
    """`complete` are the inputs that never have a symbol which nothing names.

    `by_similarity` are the attributes that some rule tests with `~`.
    """

    def __init__(self, scope: Scope, complete: Collection[str]) -> None:
        self._scope, self._partitions, self._complete = scope, scope.partitions, complete
        conditions = (each for some in scope.partitions.conditions.values() for each in some)
        self.by_similarity = {each.attribute for each in conditions if each.op == "~"}
        self._allowed: dict[tuple[Decision, str], int] = {}

    def widest(self, decision: Decision, values: Values) -> Region:
        """Widen a case: first free whole attributes, then stretch the others."""
        masks = {name: each for name, each in decision.index.masks.items() if name in values}
        allowed = {name: masks[name][values[name]] for name in masks}

        def by_the_others(name: str) -> int:
            return reduce(and_, (m for n, m in allowed.items() if n != name), decision.ordinary)

        region: Region = {}
        for name in reversed(masks):
            anything = allowed[name] | self._allowed_by_any(decision, name)
            if by_the_others(name) & anything:
                region[name] = [values[name]]
            else:
                allowed[name] = anything
        for name in region:
            if (value := values[name]) is not None and name not in self.by_similarity:
                present = [each for each in self._values_with(name, value) if each is not None]
                threats = by_the_others(name)
                fits = [each == value or not masks[name][each] & threats for each in present]
                region[name] = self._stretched(name, present, fits, present.index(value))
                allowed[name] = union(masks[name][each] for each in region[name])
        return dict(reversed(region.items()))

    def when(self, region: Region) -> str:
        where = " and ".join(self._described(name, values) for name, values in region.items())
        return where and f" when {where}"

    def _allowed_by_any(self, decision: Decision, name: str) -> int:
        """Return the rules whose conditions on an attribute hold for some value."""
        if name in self.by_similarity:
            return decision.ordinary
        if (decision, name) not in self._allowed:
            masks = decision.index.masks[name]
            self._allowed[decision, name] = union(masks[each] for each in self._values(name))
        return self._allowed[decision, name]

    def _values(self, name: str) -> list[Value | None]:
        """Return values that stand for all that an attribute can have."""
        if given := self._scope.space.inputs.get(name):
            return [v for v in given.values if name not in self._complete or v != given.unnamed]
        decision, partition = self._scope.system.decisions.get(name), self._partitions[name]
        if decision and decision.votes_for_best and not partition.ordered:
            return [*dict.fromkeys(decision.typed_outputs.values()), None]
        return [*partition.examples().values()]

    def _values_with(self, name: str, own: Value) -> list[Value | None]:
        """Return those values, with `own` in place of the one that stands for it."""
        values, partition = self._values(name), self._partitions[name]
        if own in values:
            return values
        if not partition.ordered:
            given = self._scope.space.inputs.get(name)
            return [*(each for each in values if not given or each != given.unnamed), own]
        others = [each for each in values if partition.cell(each) != partition.cell(own)]
        return sorted([*others, own], key=partition.cell)

    def _stretched(
        self, name: str, values: list[Value], fits: list[bool], index: int
    ) -> Sequence[Value]:
        """Return the values that fit; of ordered ones, only the range around `index`."""
        if not self._partitions[name].ordered:
            return [value for value, fit in zip(values, fits, strict=True) if fit]
        first = max((each + 1 for each in range(index) if not fits[each]), default=0)
        end = next((each for each in range(index, len(fits)) if not fits[each]), len(fits))
        return values[first:end]

    def _described(self, name: str, values: Sequence[Value | None]) -> str:
        system, present = self._scope.system, tuple(each for each in values if each is not None)
        attribute = self._partitions.attribute(name)
        if name in system.hidden:
            if attribute.kind == "boolean" and len(present) == 1:
                return name if present == ("true",) else f"not({name})"
            return f"{name} is {'not ' if present else ''}missing"
        if name in self.by_similarity and present:
            return Condition(name, "=", present[0]).text
        if not present:
            derived = name in system.decisions
            return f"{quote(name)} has no answer" if derived else Condition(name, "missing").text
        partition = self._partitions[name]
        if partition.ordered:
            cells = range(partition.cell(present[0]), partition.cell(present[-1]) + 1)
            [bounds] = ValueSet(partition, frozenset(cells)).ranges()
            ends = {(">=", attribute.low), ("<=", attribute.high)}
            conditions = tuple(each for each in bounds if (each.op, each.value) not in ends)
        else:
            # A table may name symbols that no rule does.
            named = ("false", "true") if attribute.kind == "boolean" else attribute.values
            tests = [Condition(name, "in", named), *self._partitions.conditions[name]]
            partition = DomainPartition(attribute, tests)
            [conditions] = ValueSet.around(partition, present).to_conditions()
        return premise_text(conditions) or f"{quote(name)} is not missing"
