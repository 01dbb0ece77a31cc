"""Widening a case in which no rule fires to a region, and putting that into words."""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_, or_

from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition, premise_text, quote
from kb.rules.model.valueset import ValueSet
from kb.rules.proofs.scope import Scope
from kb.values.attribute import Value

# For some of the attributes that a decision tests, a value of each cell that they may lie in.
Region = dict[str, Sequence[Value | None]]


class Regions:
    """`complete` are the inputs that never have a symbol which nothing names."""

    def __init__(self, scope: Scope, complete: Collection[str]) -> None:
        self._scope, self._partitions, self._complete = scope, scope.partitions, complete

    def widest(self, decision: Decision, values: Values) -> Region:
        """Widen a case: first free whole attributes, then stretch the others."""
        masks = {name: each for name, each in decision.index.masks.items() if name in values}
        allowed = {name: masks[name][values[name]] for name in masks}

        def by_the_others(name: str) -> int:
            return reduce(and_, (m for n, m in allowed.items() if n != name), decision.ordinary)

        region: Region = {}
        for name in reversed(masks):
            choices = (masks[name][value] for value in self._values(name, values[name]))
            anything = -1 if self.by_similarity(name) else reduce(or_, choices)
            if by_the_others(name) & anything:
                region[name] = [values[name]]
            else:
                allowed[name] = anything
        for name in region:
            if (value := values[name]) is not None and not self.by_similarity(name):
                present = [each for each in self._values(name, value) if each is not None]
                threats = by_the_others(name)
                fits = [each == value or not masks[name][each] & threats for each in present]
                region[name] = self._stretched(name, present, fits, present.index(value))
                allowed[name] = reduce(or_, (masks[name][each] for each in region[name]))
        return dict(reversed(region.items()))

    def by_similarity(self, name: str) -> bool:
        return any(each.op == "~" for each in self._partitions.conditions[name])

    def when(self, region: Region) -> str:
        where = " and ".join(self._described(name, values) for name, values in region.items())
        return where and f" when {where}"

    def _cell(self, name: str, value: Value | None) -> int:
        return self._partitions[name].cell(value)

    def _values(self, name: str, own: Value | None) -> Sequence[Value | None]:
        """Return values that stand for all that an attribute can have, with `own` among them."""
        scope, given = self._scope, self._scope.space.inputs.get(name)
        decision = scope.system.decisions.get(name)
        values: list[Value | None]
        if given:
            values = [v for v in given.values if name not in self._complete or v != given.unnamed]
        elif decision and decision.votes_for_best and not self._ranged(name):
            values = [*dict.fromkeys(decision.typed_outputs.values()), None]
        else:
            values = [*self._partitions[name].examples().values()]
        if own in values:
            return values
        if not self._ranged(name):
            return [*(each for each in values if not given or each != given.unnamed), own]
        cell = self._cell(name, own)
        others = [each for each in values if self._cell(name, each) != cell]
        return sorted([*others, own], key=lambda each: self._cell(name, each))

    def _stretched(
        self, name: str, values: list[Value], fits: list[bool], index: int
    ) -> Sequence[Value]:
        """Return the values that fit; of ordered ones, only the range around `index`."""
        if not self._ranged(name):
            return [value for value, fit in zip(values, fits, strict=True) if fit]
        first = max((each + 1 for each in range(index) if not fits[each]), default=0)
        return values[first : [*fits, False].index(False, index)]

    def _ranged(self, name: str) -> bool:
        return self._partitions[name].ordered

    def _described(self, name: str, values: Sequence[Value | None]) -> str:
        system, present = self._scope.system, tuple(each for each in values if each is not None)
        attribute = self._partitions.attribute(name)
        if name in system.hidden:
            if attribute.kind == "boolean" and len(present) == 1:
                return name if present == ("true",) else f"not({name})"
            return f"{name} is {'not ' if present else ''}missing"
        if self.by_similarity(name) and present:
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
