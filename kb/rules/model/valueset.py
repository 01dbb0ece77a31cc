"""Sets of the values of one attribute."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition, Op
from kb.values.attribute import Attribute, Value

Conjunction = tuple[Condition, ...]


@dataclass(frozen=True)
class ValueSet:
    """Some cells of a partition. Sets that are joined by `&` or `|` share their partition.

    >>> age = Attribute("age", "number")
    >>> working = ValueSet.of(age, [Condition("age", ">=", 18.0), Condition("age", "<", 65.0)])
    >>> 40.0 in working, working.examples()
    (True, [18.0, 19.0])
    >>> [[each.text for each in option] for option in working.complement().to_conditions()]
    [['age < 18'], ['age >= 65'], ['age is missing']]
    """

    partition: DomainPartition
    cells: frozenset[int]

    @classmethod
    def of(cls, attribute: Attribute, conditions: Iterable[Condition]) -> Self:
        """Return the values that meet all the conditions."""
        conditions = list(conditions)
        return cls.meeting(DomainPartition(attribute, conditions), conditions)

    @classmethod
    def meeting(cls, partition: DomainPartition, conditions: Iterable[Condition]) -> Self:
        """Like `of`, in a partition that has every value which the conditions name."""
        cells = _all_cells(partition)
        for each in conditions:
            cells &= {cell for span in partition.spans(each) for cell in range(*span)}
        return cls(partition, cells)

    @classmethod
    def around(cls, partition: DomainPartition, values: Iterable[Value | None]) -> Self:
        """Return the cells that these values lie in."""
        return cls(partition, frozenset(map(partition.cell, values)))

    def __contains__(self, value: Value | None) -> bool:
        return self.partition.cell(value) in self.cells

    def __and__(self, other: Self) -> Self:
        return replace(self, cells=self.cells & other.cells)

    def __or__(self, other: Self) -> Self:
        return replace(self, cells=self.cells | other.cells)

    def complement(self) -> Self:
        """Return all other values, of which the missing one may be one."""
        return replace(self, cells=_all_cells(self.partition) - self.cells)

    def without_missing(self) -> Self:
        return replace(self, cells=self.cells - {self.partition.missing})

    def examples(self) -> list[Value | None]:
        """Return a value from each cell that a case can lie in, ascending, with None last."""
        return [value for cell, value in self.partition.examples().items() if cell in self.cells]

    def to_conditions(self) -> list[Conjunction]:
        """Return alternatives that together hold just these values. An empty one holds all."""
        partition, name = self.partition, self.partition.attribute.name
        missing: list[Conjunction] = [(Condition(name, "missing"),)] if None in self else []
        inside = [point for point in partition.points if point in self]
        outside = [point for point in partition.points if point not in self]
        unnamed = {cell for cell in _all_cells(partition) if cell % 2 == 0}
        if unnamed.isdisjoint(self.cells):
            return [(_among(name, inside, "=", "in"),), *missing] if inside else missing
        if not unnamed <= self.cells:
            return [*self.ranges(), *missing]
        if missing and not outside:
            return [()]
        return [(_among(name, outside, "!=", "not in"),), *missing]

    def ranges(self) -> Iterator[Conjunction]:
        """Yield the bounds of each run of ordered values, ascending."""
        partition, name = self.partition, self.partition.attribute.name
        cells = sorted(self.without_missing().cells)
        for _, run in groupby(enumerate(cells), lambda pair: pair[1] - pair[0]):
            in_run = [cell for _, cell in run]
            first, last = in_run[0], in_run[-1]
            if first == last and first % 2:
                yield (Condition(name, "=", partition.points[first // 2]),)
                continue
            bounds = []
            if first > 0:
                low = partition.points[(first - 1) // 2]
                bounds.append(Condition(name, ">=" if first % 2 else ">", low))
            if last < partition.missing - 1:
                high = partition.points[last // 2]
                bounds.append(Condition(name, "<=" if last % 2 else "<", high))
            yield tuple(bounds)


def _all_cells(partition: DomainPartition) -> frozenset[int]:
    """Nothing lies between two symbols, and all that are not named share cell 0."""
    if partition.ordered:
        return frozenset(range(partition.missing + 1))
    return frozenset({0, *range(1, partition.missing + 1, 2)})


def _among(name: str, values: list[Value], one: Op, several: Op) -> Condition:
    if len(values) == 1:
        return Condition(name, one, values[0])
    return Condition(name, several, tuple(values))
