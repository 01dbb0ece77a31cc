"""All complete cases, as a few values for each input that stand for all its values."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from random import Random

import numpy as np

from kb.errors import CaseError, LimitError
from kb.rules.inference.decision import Decision, Values
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition
from kb.rules.proofs.circuit import Circuit, Dial, Levels, Wire
from kb.runtime.bits import Flags, Ints
from kb.runtime.budget import Budget
from kb.values.attribute import NUMERIC, Attribute, Value
from kb.values.spelling import folded

Domain = Sequence[Value | None]

UNCONFIRMED = "the engine did not confirm a case that the solver found"


class Undecided(LimitError):
    """A question that more time would not settle."""


def conditions_by_attribute(decisions: Iterable[Decision]) -> dict[str, list[Condition]]:
    found = defaultdict(list)
    for decision in decisions:
        for condition in decision.rules.conditions:
            found[condition.attribute].append(condition)
    return found


def domain(readings: Sequence[tuple[Attribute, Sequence[Condition]]]) -> list[Value]:
    """Return values that stand for all, given an attribute and its conditions in each version.

    Ordered values ascend. Of symbols and intervals, the last is one that nothing names, if the
    declarations allow it.

    >>> domain([(Attribute("n", "integer"), [Condition("n", "<", 2.5)])])
    [1.0, 3.0]
    """
    found: list[Value] = []
    for attribute, _ in readings:
        alike = [pair for pair in readings if _family(pair[0]) == _family(attribute)]
        conditions = [each for _, some in alike for each in some]
        named = {value for each in conditions for value in each.values}
        if attribute.kind == "symbol":
            symbols = dict.fromkeys(value for each, _ in alike for value in each.values)
            spare = (f"other{number or ''}" for number in count())
            taken = {folded(str(each)) for each in (*symbols, *named, *attribute.na)}
            unnamed = next(each for each in spare if each not in taken)
            found += [*symbols, *sorted(named - symbols.keys()), unnamed]
        elif attribute.kind == "interval":
            beyond = 2 * max((abs(each[1]) for each in named if isinstance(each, tuple)), default=0)
            found += [*sorted(named), (beyond + 1.0, beyond + 2.0)]
        else:
            # A number that means missing cannot stand for those around it.
            marks = [Condition(each.name, "=", n) for each, _ in alike for n in each.na_numbers]
            marks = marks if attribute.kind in NUMERIC else []
            examples = DomainPartition(attribute, conditions + marks).examples().values()
            found += [value for value in examples if value is not None]
    if {attribute.kind for attribute, _ in readings} == NUMERIC:
        found.append(0.5)
    values = [v for v in dict.fromkeys(found) if any(accepts(a, v) for a, _ in readings)]
    ordered = {_family(attribute) for attribute, _ in readings} in ({"number"}, {"date"})
    return sorted(values) if ordered else values


def accepts(attribute: Attribute, value: Value | None) -> bool:
    try:
        attribute.read(value)
    except CaseError:
        return False
    return True


def meeting(partition: DomainPartition, condition: Condition, values: Domain, cells: Ints) -> Flags:
    """Return which of the values, which lie in `cells` of the scale, meet a condition."""
    edges = np.array(partition.spans(condition)).ravel()
    flags: Flags = np.searchsorted(edges, cells, "right") % 2 == 1
    if condition.op == "~":
        from kb.reduction.similarity.intervals import similar

        assert isinstance(condition.value, tuple) and condition.level is not None
        lows, highs = np.array([condition.value], np.float64).T
        for place, value in enumerate(values):
            if isinstance(value, tuple):
                flags[place] = similar(lows, highs, *value, condition.level)[0]
    return flags


class Space:
    """A circuit with a dial for each input.

    No finite list stands for all intervals under `~`. So while `unlisted` is true, the last
    interval of a domain stands for any other, and may meet any of those conditions.
    """

    def __init__(self, domains: Mapping[str, Domain], budget: Budget) -> None:
        self.domains, self.circuit = domains, Circuit(budget)
        self.dials = {name: self.circuit.dial(len(values)) for name, values in domains.items()}
        self.unlisted = self.circuit.dial(2).at_least(1)
        self._similarities: dict[Condition, Dial] = {}
        self._read: dict[Attribute, Domain] = {}
        self._cells: dict[DomainPartition, tuple[Domain, Ints]] = {}
        self._tests: dict[tuple[DomainPartition, Condition], Wire] = {}

    def case(self, levels: Levels) -> Values:
        return {name: self.domains[name][levels.get(d, 0)] for name, d in self.dials.items()}

    def random_case(self, random: Random) -> Values:
        return {name: random.choice(values) for name, values in self.domains.items()}

    def read(self, attribute: Attribute) -> Domain:
        """Return an input's domain as one version reads it."""
        if attribute not in self._read:
            self._read[attribute] = [attribute.read(v) for v in self.domains[attribute.name]]
        return self._read[attribute]

    def among(self, name: str, flags: Flags | Sequence[bool]) -> Wire:
        """Return whether an input has one of the flagged values of its domain."""
        padded = np.concatenate(([False], flags, [False]))
        runs = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
        return self.circuit.any([self.circuit.within(self.dials[name], *run) for run in runs])

    def exactly(self, case: Values) -> Wire:
        flags = ((name, [v == case[name] for v in values]) for name, values in self.domains.items())
        return self.circuit.all([-self.unlisted, *(self.among(*each) for each in flags)])

    def test(self, partition: DomainPartition, condition: Condition) -> Wire:
        """Return whether the value that the case gives meets a condition."""
        if (partition, condition) not in self._tests:
            if partition not in self._cells:
                values = self.read(partition.attribute)
                self._cells[partition] = values, partition.cells(values)
            wire = self.among(
                condition.attribute, meeting(partition, condition, *self._cells[partition])
            )
            if condition.op == "~":
                wire = self._or_unlisted(condition, wire)
            self._tests[partition, condition] = wire
        return self._tests[partition, condition]

    def solve(self, *wires: Wire) -> Levels | None:
        """Return levels that make all wires true. None is a proof that no case does."""
        levels = self.circuit.solve(-self.unlisted, *wires)
        if levels is None and self._similarities and self.circuit.solve(*wires) is not None:
            raise Undecided("similarity was tried only on the intervals that the rules name")
        return levels

    def _or_unlisted(self, condition: Condition, listed: Wire) -> Wire:
        circuit, name = self.circuit, condition.attribute
        if condition not in self._similarities:
            self._similarities[condition] = circuit.dial(2)
        values = self.domains[name]
        last = [value for value in values if isinstance(value, tuple)][-1:]
        other = circuit.all([self.unlisted, self.among(name, [[v] == last for v in values])])
        return circuit.choose(other, self._similarities[condition].at_least(1), listed)


def _family(attribute: Attribute) -> str:
    return "number" if attribute.kind in NUMERIC else attribute.kind
