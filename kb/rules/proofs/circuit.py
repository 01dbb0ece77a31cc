"""Boolean circuits, and their clauses for the solver.

A wire is a variable's number, negative for its negation. Equal gates are built once, so the parts
that two rule systems share cancel before the solver sees them.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from math import gcd
from typing import NamedTuple

from kb.reduction.boolean import satisfy
from kb.runtime.budget import Budget

Wire = int
TRUE, FALSE = 1, -1

_GATES_BETWEEN_CHECKS = 4096


class Dial(NamedTuple):
    """An input that stands at one of `size` levels, as a variable for each "at least"."""

    first: int
    size: int

    def at_least(self, level: int) -> Wire:
        return TRUE if level <= 0 else FALSE if level >= self.size else self.first + level - 1


# A dial that is left out stands at 0.
Levels = Mapping[Dial, int]


class Circuit:
    """And-gates over dials. Building and solving raise LimitError once `work` is over."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        # What each variable is: a gate's inputs, or a part of a dial. TRUE is the empty gate.
        self._sources: list[frozenset[Wire] | Dial] = [frozenset(), frozenset()]
        self._gates: dict[frozenset[Wire], Wire] = {frozenset(): TRUE}
        self._meanings: dict[Wire, tuple[list[tuple[Wire, ...]], Iterable[Wire]]] = {}

    def dial(self, size: int) -> Dial:
        dial = Dial(len(self._sources), size)
        self._sources += [dial] * (size - 1)
        return dial

    def within(self, dial: Dial, first: int, end: int) -> Wire:
        """Return the wire for `first <= level < end`."""
        return self.all([dial.at_least(first), -dial.at_least(end)])

    def all(self, wires: Iterable[Wire]) -> Wire:
        inputs = frozenset(wires) - {TRUE}
        if len(inputs) == 1:
            return next(iter(inputs))
        if inputs not in self._gates:
            if FALSE in inputs or not inputs.isdisjoint(map(int.__neg__, inputs)):
                return FALSE
            if not len(self._sources) % _GATES_BETWEEN_CHECKS:
                self.budget.check("the proof")
            self._gates[inputs] = len(self._sources)
            self._sources.append(inputs)
        return self._gates[inputs]

    def any(self, wires: Iterable[Wire]) -> Wire:
        return -self.all(map(int.__neg__, wires))

    def choose(self, test: Wire, then: Wire, otherwise: Wire) -> Wire:
        return self.any([self.all([test, then]), self.all([-test, otherwise])])

    def differ(self, one: Wire, other: Wire) -> Wire:
        return self.any([self.all([one, -other]), self.all([-one, other])])

    def any_before(self, wires: Iterable[Wire]) -> list[Wire]:
        """Return whether any of the first 0, 1, …, n wires is true."""
        found = [FALSE]
        for wire in wires:
            found.append(self.any([found[-1], wire]))
        return found

    def several(self, wires: Iterable[Wire]) -> Wire:
        """Return whether at least two wires are true."""
        wires = list(wires)
        return self.any(map(self.all, zip(wires, self.any_before(wires), strict=False)))

    def reaches(self, terms: Iterable[tuple[Wire, int]], bound: int) -> Wire:
        """Return whether the weights of the true wires add up to `bound` or more.

        The sum is built from full adders (Eén and Sörensson, Translating pseudo-Boolean
        constraints into SAT, 2006), so its size is linear in the digits of the weights.
        """
        net: dict[Wire, int] = defaultdict(int)
        for wire, weight in terms:
            net[abs(wire)] += weight if wire > 0 else -weight
            bound -= weight if wire < 0 else 0
        bound -= net.pop(TRUE, 0) + sum(weight for weight in net.values() if weight < 0)
        weights = {w if n > 0 else -w: abs(n) for w, n in sorted(net.items()) if n}
        if not 0 < bound <= sum(weights.values()):
            return TRUE if bound <= 0 else FALSE
        unit = gcd(*weights.values())
        bound = -(-bound // unit)
        enough = TRUE
        for place, digit in enumerate(self._sum({w: n // unit for w, n in weights.items()})):
            enough = (self.all if bound >> place & 1 else self.any)([digit, enough])
        return enough

    def solve(self, *wires: Wire) -> Levels | None:
        """Return levels that make all wires true, or None if there are none.

        The solver gets only the gates that the wires rest on, in the direction that they need.
        """
        self.budget.check("the proof")
        if FALSE in wires:
            return None
        clauses: list[tuple[Wire, ...]] = [(wire,) for wire in wires]
        seen, waiting = set(wires), list(wires)
        for wire in waiting:
            own, needed = self._meanings.get(wire) or self._meaning(wire)
            clauses += own
            if not seen.issuperset(needed):
                waiting += (new := [each for each in needed if each not in seen])
                seen.update(new)
        sources = self._sources
        parts = {n: d for n in sorted(map(abs, seen)) if isinstance(d := sources[n], Dial)}
        clauses += [(low, -high) for low, high in pairwise(parts) if parts[low] is parts[high]]
        model = satisfy(max(map(abs, seen)), clauses, budget=self.budget)
        if model is None:
            return None
        return {dial: n - dial.first + 1 for n, dial in parts.items() if model[n - 1]}

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Forget the gates built in this block, as the solver pays for every variable."""
        size = len(self._sources)
        try:
            yield
        finally:
            for wire in range(size, len(self._sources)):
                self._gates.popitem()
                self._meanings.pop(wire, None)
                self._meanings.pop(-wire, None)
            del self._sources[size:]

    def _meaning(self, wire: Wire) -> tuple[list[tuple[Wire, ...]], Iterable[Wire]]:
        """Return the clauses for "this wire implies its definition", and the wires in them."""
        source = self._sources[abs(wire)]
        if isinstance(source, Dial):
            self._meanings[wire] = [], ()
        elif wire > 0:
            self._meanings[wire] = [(-wire, each) for each in source], source
        else:
            negated = [-each for each in source]
            self._meanings[wire] = [(-wire, *negated)], negated
        return self._meanings[wire]

    def _sum(self, weights: Mapping[Wire, int]) -> Iterator[Wire]:
        """Yield the binary digits of the sum, lowest first."""
        carries: list[Wire] = []
        for place in range(sum(weights.values()).bit_length()):
            column = deque([w for w, weight in weights.items() if weight >> place & 1] + carries)
            carries = []
            while len(column) > 1:
                a, b, c = column.popleft(), column.popleft(), column.popleft() if column else FALSE
                odd = self.differ(a, b)
                column.append(self.differ(odd, c))
                carries.append(self.any([self.all([a, b]), self.all([odd, c])]))
            yield column[0] if column else FALSE
