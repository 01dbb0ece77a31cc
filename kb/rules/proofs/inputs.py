"""One input of a case, as variables."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from random import Random

import numpy as np

from kb.errors import CaseError
from kb.rules.model.expression import CLOCK
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition
from kb.rules.proofs.algebra import Polynomial, add, constant, of_term, scale
from kb.rules.proofs.cells import in_span, meeting
from kb.rules.proofs.dates import DAY
from kb.rules.proofs.decimals import INPUT_PLACES, INPUT_SIZE, Number, number_of
from kb.rules.proofs.domains import Domain, accepts
from kb.rules.proofs.symbolic import (
    NULL,
    TYPES,
    Form,
    Quantity,
    Symbolic,
    Symbols,
    Text,
    always,
    known,
    to_value,
)
from kb.rules.proofs.terms import FALSE, Model, Prop, Term
from kb.runtime.bits import Flags, Ints
from kb.runtime.numbers import to_decimal
from kb.values.attribute import NUMERIC, Attribute, Value
from kb.values.typed import from_python, to_python

_USUAL_DAYS = date(1900, 1, 1).toordinal(), date(2040, 1, 1).toordinal()
_SHARE_FROM_DOMAIN = 0.25


class Input:
    """An input is a choice among the values of its domain, which is all that conditions need.

    Where a formula reads it, it is also a number, date or text within the cell that was chosen.
    """

    def __init__(self, symbols: Symbols, key: str, domain: Domain) -> None:
        self._symbols, self._terms, self._key = symbols, symbols.terms, key
        self.values, self._shared_partition, self.unnamed = domain
        self.choice = symbols.terms.choice(len(self.values))
        self._read: dict[Attribute, Sequence[Value | None]] = {}
        self._cells: dict[DomainPartition, Ints] = {}
        self._amount: Polynomial = ()
        self._variables: list[Term] = []
        self._other: Symbolic | None = None

    @property
    def exact(self) -> bool:
        """Whether a formula reads it, so that more than its cell matters."""
        return bool(self._variables)

    @property
    def in_formulas(self) -> bool:
        return self.exact or self._other is not None

    @cached_property
    def range(self) -> tuple[float, float] | None:
        """The least and the greatest number, if both are declared."""
        numbers = [each for each in self.values if isinstance(each, float)]
        if self.kind is None or not numbers:
            return None
        first, last = (self._partition.cell(each) for each in (numbers[0], numbers[-1]))
        return (numbers[0], numbers[-1]) if first % 2 and last % 2 else None

    @property
    def kind(self) -> str | None:
        """None if two versions give it kinds that have nothing in common."""
        return self._shared_partition.attribute.kind if self._shared_partition else None

    def accepts(self, value: Value | None) -> bool:
        """Return whether a value is of the kind, and in a cell that a case can lie in."""
        if self.kind is None or not accepts(self._partition.attribute, value):
            return False
        return self.like([value]) != FALSE

    def guess(self, random: Random) -> Value | None:
        """Return a value at random. For a formula, it need not be one of the domain."""
        if not self.in_formulas or random.random() < _SHARE_FROM_DOMAIN:
            return random.choice(self.values)
        value: Value | None = None
        if self._other and self.kind != "interval":
            parts = [*self._symbols.mentioned, "x", "x" * 40]
            value = "".join(random.choices(parts, k=random.choice([1, 1, 2])))
            attribute = self._partition.attribute
            return (accepts(attribute, value) and attribute.read(value)) or self.unnamed
        if self.exact and self.kind in NUMERIC:
            low, high = self.range or (0, random.choice([-10, 1, 10, 100, 10_000]))
            value = float(round(random.uniform(low, high), random.choice([0, 0, 2])))
        elif self.exact and self.kind == "date":
            value = date.fromordinal(random.randint(*_USUAL_DAYS)).isoformat()
        return value if value is not None and self.accepts(value) else random.choice(self.values)

    @cached_property
    def missing(self) -> Prop:
        return self.among([None])

    def read_as(self, attribute: Attribute) -> Sequence[Value | None]:
        """Return the values of the domain as one version reads them."""
        if attribute not in self._read:
            read = self.values if attribute.kind == "any" else map(attribute.read, self.values)
            self._read[attribute] = list(read)
        return self._read[attribute]

    def among(self, values: Sequence[Value | None]) -> Prop:
        wanted = set(values)
        return self._flagged([value in wanted for value in self.values])

    def like(self, values: Sequence[Value | None]) -> Prop:
        """Return whether it lies in the cell of one of these values."""
        if self.kind is None or not self._partition.ordered:
            return self.among([each if each in self.values else self.unnamed for each in values])
        if self._partition not in self._cells:
            self._cells[self._partition] = self._partition.cells(self.values)
        return self._flagged(np.isin(self._cells[self._partition], self._partition.cells(values)))

    def meets(self, partition: DomainPartition, condition: Condition) -> Prop:
        values = self.read_as(partition.attribute)
        if partition not in self._cells:
            self._cells[partition] = partition.cells(values)
        return self._flagged(meeting(partition, condition, values, self._cells[partition]))

    def value(self, attribute: Attribute) -> Symbolic:
        """Return the value as the formulas of one version see it."""
        symbols, kind = self._symbols, attribute.kind
        if self.kind is None:
            reason = f"the kind of {attribute.name} has changed"
            return symbols.unknown((self._key, attribute), reason)
        if self._partition.ordered:
            return symbols.select([(-self.missing, self._quantity), (self.missing, always(NULL))])
        options = []
        for index, value in enumerate(self.read_as(attribute)):
            unnamed = value is not None and self.values[index] == self.unnamed
            form = self._unnamed_value if unnamed else always(known(to_python(kind, value)))
            options.append((self._terms.within(self.choice, index, index + 1), form))
        return symbols.select(options)

    def chosen(self, model: Model) -> Value | None:
        """Return the value that a model gives."""
        value = self.values[self.choice.chosen(model)]
        if value is None or self.kind is None:
            return value
        attribute = self._partition.attribute
        found: object
        if self._variables and self._variables[0] in model:
            amount = sum(weight * model.get(term, 0) for (_, (term,)), weight in self._amount)
            found = to_value(self._type, Fraction(amount))
        elif self._other and value == self.unnamed and attribute.kind != "interval":
            found = self._symbols.read(self._other, model)
        else:
            return value
        try:
            held: Value | None = attribute.read(from_python(attribute.kind, found))
        except (CaseError, ValueError):
            return value
        return value if held is None else held

    def exactly(self, value: Value | None) -> Prop:
        """Return whether it has this value; for one that nothing names, any such."""
        if value is None or not self.exact:
            return self.like([value])
        given = always(known(to_python(self._partition.attribute.kind, value)))
        return self._terms.all([-self.missing, self._symbols.same(self._quantity, given)])

    def plain(self, asked: frozenset[Term]) -> list[Prop]:
        """Return what makes a date or time ordinary: no time of day or seconds, a recent year."""
        algebra = self._symbols.algebra
        if not self._variables or self._variables[0] not in asked or self._type is Decimal:
            return []
        if self._type is time:
            return [algebra.is_whole(scale(self._amount, Fraction(1, 60)))]
        days, seconds = map(of_term, self._variables)
        recent = algebra.between(constant(_USUAL_DAYS[0]), days, constant(_USUAL_DAYS[1]))
        return [algebra.at_most(seconds, ()), recent]

    @property
    def _partition(self) -> DomainPartition:
        assert self._shared_partition is not None
        return self._shared_partition

    @property
    def _type(self) -> type:
        return TYPES[self._partition.attribute.kind]

    @cached_property
    def _unnamed_value(self) -> Symbolic:
        symbols, attribute = self._symbols, self._partition.attribute
        if attribute.kind == "interval":
            reason = f"the prover cannot follow the interval {attribute.name} in a formula"
            return symbols.unknown(self._key, reason, [object])
        if attribute.kind == "any":
            self._other = symbols.unknown(self._key, None, [Decimal, str, bool, object])
        else:
            self._other = symbols.unknown(self._key, None, [str])
        named = [each for each in self.values if type(each) is str and each != self.unnamed]
        for text in (form for form, _ in self._other if isinstance(form, Text)):
            is_named = self._terms.any(symbols.text_is(text, each) for each in named)
            self._terms.constrain(text.code, -is_named)
        return self._other

    @cached_property
    def _quantity(self) -> Symbolic:
        symbols, algebra = self._symbols, self._symbols.algebra
        kind = self._partition.attribute.kind
        variable = algebra.variable(self._key, whole=kind in ("integer", "date"))
        self._variables, self._amount = [variable], of_term(variable)
        facts = []
        if kind == "date":
            last_day = constant(date.max.toordinal())
            facts.append(algebra.between(constant(1), self._amount, last_day))
            self._variables.append(algebra.variable((self._key, "time")))
            symbols.calendar.times_of_day.add(self._variables[1])
            self._amount = add(scale(self._amount, DAY), of_term(self._variables[1]))
        if kind in NUMERIC:
            symbols.case_numbers.add(variable)
        else:
            last_moment = constant(DAY - Fraction(1, 10**6))
            facts.append(algebra.between((), of_term(self._variables[-1]), last_moment))
        quantity = Quantity(self._type, self._number() if kind in NUMERIC else Number(self._amount))
        facts += self._within_cell(quantity)
        for each in self._variables:
            self._terms.constrain(each, self._terms.all(facts))
        if kind != "date" or self._partition.attribute.name == CLOCK:
            return always(quantity)
        midnight = algebra.at_most(of_term(self._variables[1]), ())
        return symbols.union([(Quantity(date, quantity.number), midnight), (quantity, -midnight)])

    def _number(self) -> Number:
        """Bound a number's size and places by its declaration, or else by what is usual."""
        partition = self._partition
        points = [number_of(to_decimal(each)) for each in partition.points]
        cells = partition.cells([each for each in self.values if each is not None]).tolist()
        size = max((each.size for each in points), default=0)
        if 0 in cells or partition.missing - 1 in cells:
            size = max(10 * size, INPUT_SIZE)
        places = max([INPUT_PLACES, *(each.places + 1 for each in points)])
        return Number(self._amount, size, 0 if partition.attribute.kind == "integer" else places)

    def _within_cell(self, quantity: Form) -> list[Prop]:
        """State that the quantity lies in the cell that is chosen.

        A formula that compares it with the edge of a cell then needs only the choice, as a
        condition does, and so the two cancel.
        """
        partition, facts = self._partition, []
        cells = [partition.cell(each) for each in self.values if each is not None]
        for edge in range(1, partition.missing):
            reached = in_span(self._symbols, partition, quantity, (edge, partition.missing))
            index = bisect_left(cells, edge)
            chosen = self.choice.at_least(index) if index < len(cells) else FALSE
            facts.append(-self._terms.differ(reached, chosen))
            self._symbols.algebra.replace(reached, chosen)
        return facts

    def _flagged(self, flags: Flags | Sequence[bool]) -> Prop:
        """Return whether the choice is one of the flagged values."""
        padded = np.concatenate(([False], flags, [False]))
        runs = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
        return self._terms.any([self._terms.within(self.choice, *run) for run in runs])
