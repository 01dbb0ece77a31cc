"""For each attribute, a few values that stand for all its values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import count
from typing import NamedTuple

from kb.errors import CaseError
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import (
    CLOCK,
    Between,
    Compare,
    Constant,
    Expression,
    In,
    Name,
    UnaryTest,
)
from kb.rules.model.formula import Invariant
from kb.rules.model.partition import DomainPartition, value_between
from kb.rules.model.rule import Condition
from kb.runtime.numbers import exact_number
from kb.values.attribute import NUMERIC, ORDERED, Attribute, Value
from kb.values.spelling import folded

Reading = tuple[Attribute, Sequence[Condition]]


class Domain(NamedTuple):
    """A value for each cell of `partition` that a case can lie in.

    Ordered values ascend. `unnamed` stands for the symbols or intervals that nothing names, if the
    declarations allow any. None, if it is among the values, comes last. There is no partition if
    two versions give the attribute kinds that have nothing in common.
    """

    values: Sequence[Value | None]
    partition: DomainPartition | None
    unnamed: Value | None = None

    def keeping(self, values: Iterable[Value | None]) -> "Domain":
        return self._replace(values=list(values))


class Partitions(dict[str, DomainPartition]):
    """For each attribute of a system, the cells that none of its `conditions` divides."""

    def __init__(self, system: RuleSystem, extra: Iterable[Condition] = ()) -> None:
        self.system = system
        self.conditions: dict[str, list[Condition]] = defaultdict(list)
        tested = [decision.rules.conditions for decision in system.decisions.values()]
        tested += [each.conditions for each in system.assertions if isinstance(each, Invariant)]
        for conditions in (*tested, _thresholds(system), extra):
            for condition in conditions:
                self.conditions[condition.attribute].append(condition)

    def __missing__(self, name: str) -> DomainPartition:
        self[name] = DomainPartition(*self.reading(name))
        return self[name]

    def attribute(self, name: str) -> Attribute:
        """Return an attribute as a case gives it, or a hidden formula, or the clock."""
        if name == CLOCK:
            return Attribute(CLOCK, "date")
        return self.system.readable.get(name) or self.system.typed[name]

    def reading(self, name: str) -> Reading:
        return self.attribute(name), self.conditions[name]

    def domain(self, name: str, *, missing: bool) -> Domain:
        """Return the values that a case may give for an attribute."""
        attribute, found = self.attribute(name), domain([self.reading(name)])
        values = [v for v in found.values if attribute.kind == "any" or attribute.read(v) == v]
        return found.keeping([*values, None] if missing else values)


def domain(readings: Sequence[Reading]) -> Domain:
    """Return the values that some version accepts, given an attribute and its conditions in each.

    >>> domain([(Attribute("n", "integer"), [Condition("n", "<", 2.5)])]).values
    [1.0, 3.0]
    """
    families: dict[str, list[Reading]] = defaultdict(list)
    for reading in readings:
        families["number" if reading[0].kind in NUMERIC else reading[0].kind].append(reading)
    parts = [_domain_of_alike(alike) for alike in families.values()]
    found = dict.fromkeys(value for part in parts for value in part.values)
    values = [v for v in found if any(accepts(attribute, v) for attribute, _ in readings)]
    return parts[0].keeping(values) if len(parts) == 1 else Domain(values, None)


def accepts(attribute: Attribute, value: Value | None) -> bool:
    try:
        attribute.read(value)
    except CaseError:
        return False
    return True


def _thresholds(system: RuleSystem) -> Iterator[Condition]:
    """Yield a condition for each number that a formula compares a numeric attribute with."""
    for node in (n for each in system.formulas.values() for n in each.formula.expression.walk()):
        sides = [*node.children()] if isinstance(node, Compare | In) else []
        names = [each.name for each in sides if isinstance(each, Name)]
        if len(names) == 1 and system.kinds.get(names[0]) in NUMERIC:
            ends = (end for each in sides for end in _ends(each) if isinstance(end, Constant))
            numbers = (exact_number(each.value) for each in ends if type(each.value) is Decimal)
            yield from (Condition(names[0], "=", each) for each in numbers if each is not None)


def _ends(test: Expression) -> Iterable[Expression]:
    return test.children() if isinstance(test, Between | UnaryTest) else [test]


def _domain_of_alike(readings: Sequence[Reading]) -> Domain:
    attributes = [attribute for attribute, _ in readings]
    first, kinds = attributes[0], {each.kind for each in attributes}
    conditions = [condition for _, some in readings for condition in some]
    named = {value for condition in conditions for value in condition.values}
    # A number that means missing cannot stand for those around it.
    marks = [n for each in attributes for n in each.na_numbers if each.kind in NUMERIC]
    ends = [end for each in attributes for end in (each.low, each.high) if end is not None]
    conditions.append(Condition(first.name, "in", (*marks, *ends)))
    unbounded = replace(first, kind=min(kinds), low=None, high=None)
    partition = DomainPartition(unbounded, conditions)
    if first.kind == "interval":
        beyond = 2 * max((abs(each[1]) for each in named if isinstance(each, tuple)), default=0)
        far = beyond + 1.0, beyond + 2.0
        return Domain([*sorted(named), far], partition, far)
    if first.kind in ("symbol", "any"):
        symbols = dict.fromkeys(value for each in attributes for value in each.values)
        taken = {folded(str(each)) for each in (*symbols, *named, *first.na)}
        unnamed = next(name for n in count() if (name := f"other{n or ''}") not in taken)
        return Domain([*symbols, *sorted(named - symbols.keys()), unnamed], partition, unnamed)
    values = {value for value in partition.examples().values() if value is not None}
    if kinds == NUMERIC:
        # Fractions are what only one of the versions accepts.
        fractional = DomainPartition(replace(unbounded, kind="number"), conditions)
        values |= {value for value in fractional.examples().values() if value is not None}
        whole = [each for each in values if isinstance(each, float) and each.is_integer()]
        values |= {v for each in whole if (v := value_between(each, each + 1, "number"))}
    assert first.kind in ORDERED or first.kind == "boolean"
    return Domain(sorted(values), partition)
