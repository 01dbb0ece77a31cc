"""A FEEL value that depends on the case: each form that it may take, and where it does."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import count
from typing import Any

from kb.rules.model.expression import Comparison, Lambda
from kb.rules.proofs.algebra import Algebra, constant, of_term
from kb.rules.proofs.dates import Calendar, from_seconds, to_seconds
from kb.rules.proofs.decimals import INPUT_PLACES, INPUT_SIZE, Decimals, Number, number_of
from kb.rules.proofs.terms import FALSE, TRUE, Choice, Model, Prop, Term, Terms
from kb.values.structured import Months

# Numbers beyond 10 to this power, or its inverse, are not followed.
_MAX_EXPONENT = 300
_DIGITS_OF_A_WITNESS = 30
# The class of the values of each kind of attribute.
TYPES = {"symbol": str, "number": Decimal, "integer": Decimal, "date": datetime, "time": time}


@dataclass(frozen=True)
class Known:
    """A plain value. `key` tells values apart as FEEL does: true is not 1."""

    key: Hashable
    value: Any = field(compare=False)


@dataclass(frozen=True)
class Quantity:
    """A number, or a date, time or duration as its seconds or its months. `type` is its class."""

    type: type
    number: Number


@dataclass(frozen=True)
class Text:
    """A text that is known only by its code. Equal texts have equal codes."""

    code: Term


@dataclass(frozen=True)
class Items:
    """A list that has each entry where the entry's proposition holds."""

    entries: tuple[tuple[Prop, "Symbolic"], ...]


@dataclass(frozen=True)
class Record:
    fields: tuple[tuple[str, "Symbolic"], ...]


@dataclass(frozen=True)
class Closure:
    """A function, with the values of the names that it reads from outside."""

    definition: Lambda
    captured: tuple[tuple[str, "Symbolic"], ...]


@dataclass(frozen=True)
class Opaque:
    """A value of which nothing is known, but that it is no null, truth value, number or text."""

    number: int


@dataclass(frozen=True)
class Failure:
    """No value, but a fault such as a division by zero."""


Form = Known | Quantity | Text | Items | Record | Closure | Opaque | Failure


@dataclass(frozen=True)
class Symbolic:
    """In every case the proposition of exactly one of the `forms` holds."""

    forms: tuple[tuple[Form, Prop], ...]

    def __iter__(self) -> Iterator[tuple[Form, Prop]]:
        return iter(self.forms)

    def where(self, wanted: Form) -> Prop:
        """Return where the value has this form."""
        return next((prop for form, prop in self.forms if form == wanted), FALSE)


def known(value: object) -> Known:
    return Known((type(value), repr(value) if isinstance(value, list | dict) else value), value)


NULL, YES, NO, FAILURE = known(None), known(True), known(False), Failure()


def always(form: Form) -> Symbolic:
    return Symbolic(((form, TRUE),))


def truth(prop: Prop) -> Symbolic:
    """Return the value that is true where a proposition holds, and else false."""
    if prop in (TRUE, FALSE):
        return always(YES if prop == TRUE else NO)
    return Symbolic(((YES, prop), (NO, -prop)))


def as_quantity(form: Form) -> Quantity | None:
    """Return a form as a quantity, if it is one. A time that has a zone is none."""
    if not isinstance(form, Known):
        return form if isinstance(form, Quantity) else None
    value = form.value
    if isinstance(value, Decimal) and abs(value.adjusted()) < _MAX_EXPONENT:
        return Quantity(Decimal, number_of(value))
    if isinstance(value, Months):
        return Quantity(Months, number_of(value.count))
    if isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None):
        return Quantity(type(value), Number(constant(to_seconds(value))))
    return None


def as_items(form: Form) -> Items | None:
    if isinstance(form, Known) and isinstance(form.value, list):
        return Items(tuple((TRUE, always(known(item))) for item in form.value))
    return form if isinstance(form, Items) else None


def as_fields(form: Form) -> dict[str, Symbolic] | None:
    if isinstance(form, Known) and isinstance(form.value, dict):
        return {key: always(known(value)) for key, value in form.value.items()}
    return dict(form.fields) if isinstance(form, Record) else None


def type_of(form: Form) -> type | None:
    """Return the class of a form's values, if that is known. A date counts as a date and time."""
    if isinstance(form, Known | Quantity):
        found = type(form.value) if isinstance(form, Known) else form.type
        return datetime if found is date else found
    return {Text: str, Items: list, Record: dict}.get(type(form))


def to_value(kind: type, amount: Fraction) -> Any:
    """Return the number, date or time that the amount of a quantity stands for."""
    if kind is Decimal:
        places = next(
            (n for n in range(60) if not 10**n % amount.denominator), _DIGITS_OF_A_WITNESS
        )
        return Decimal(f"{round(amount * 10**places)}e-{places}")
    if kind is time:
        return (datetime.min + timedelta(microseconds=round(amount * 10**6))).time()
    return from_seconds(amount)


class Symbols:
    """Makes and compares the symbolic values of one proof.

    `unfollowed` maps each variable that stands for a result which is not worked out to the reason.
    """

    def __init__(self, terms: Terms) -> None:
        self.terms, self.algebra = terms, Algebra(terms)
        self.decimals, self.calendar = Decimals(self.algebra), Calendar(self.algebra)
        self.unfollowed: dict[Term, str] = {}
        # The variables that are numbers of the case.
        self.case_numbers: set[Term] = set()
        # The texts that formulas have, which are worth trying as values.
        self.mentioned: dict[str, None] = {}
        self._codes: dict[str, int] = {}
        self._texts: list[Term] = []
        self._unknown: dict[Hashable, Symbolic] = {}
        # For each opaque value that is a record of the case: the fields that are read.
        self._fields: dict[Opaque, dict[str, Symbolic]] = {}

    def union(self, forms: Iterable[tuple[Form, Prop]]) -> Symbolic:
        """Join forms whose propositions exclude each other. Quantities of one type become one."""
        where: dict[Form, list[Prop]] = defaultdict(list)
        for form, prop in forms:
            if prop != FALSE:
                where[form].append(prop)
        joined = {form: self.terms.any(props) for form, props in where.items()}
        return self._merged(joined, lambda form: form if isinstance(form, Quantity) else None)

    def select(self, options: Iterable[tuple[Prop, Symbolic]]) -> Symbolic:
        """Return the value whose proposition holds, of which there is exactly one."""
        return self.union(
            (form, self.terms.all([prop, inner]))
            for prop, value in options
            if prop != FALSE
            for form, inner in value
        )

    def as_quantities(self, value: Symbolic) -> Symbolic:
        """Return the same value with all its numbers as one quantity, and so its dates."""
        return self._merged(dict(value.forms), as_quantity)

    def unknown(
        self, key: Hashable, reason: str | None, forms: Iterable[type | Form] = ()
    ) -> Symbolic:
        """Return a value that may have any of these forms or types; by default any at all.

        The same key gives the same value. Without a `reason`, it is a part of the case.
        """
        if key not in self._unknown:
            number, first = len(self._unknown), self.terms.size
            amount, text = (self.algebra.variable((number, part)) for part in ("amount", "text"))
            # A number of the case has the usual digits, and a result may have any.
            digits = (math.inf, math.inf) if reason else (INPUT_SIZE, INPUT_PLACES)
            general: dict[type, list[Form]] = {
                str: [Text(text)],
                bool: [YES, NO],
                object: [Opaque(number)],
            }
            found: list[Form] = []
            for each in [*forms] or [Decimal, *general, NULL, FAILURE]:
                if isinstance(each, type):
                    found += general.get(each, [Quantity(each, Number(of_term(amount), *digits))])
                else:
                    found.append(each)
            self._unknown[key] = self._one_of(self.terms.choice(len(found)), found)
            if reason:
                self.unfollowed |= dict.fromkeys(range(first, self.terms.size), reason)
            else:
                self._fields[Opaque(number)] = {}
                self._texts.append(text)
                self.case_numbers.add(amount)
        return self._unknown[key]

    def unknown_truth(self, key: Hashable, reason: str) -> Prop:
        return self.unknown(key, reason, [bool]).where(YES)

    def field_of_case(self, record: Form, key: str) -> Symbolic | None:
        """Return a field of a record, if the case gives that record."""
        if not isinstance(record, Opaque) or record not in self._fields:
            return None
        value = self.unknown((record, key), None, [Decimal, str, bool, object, NULL])
        return self._fields[record].setdefault(key, value)

    def fields_given(self, asked: frozenset[Term]) -> list[Prop]:
        """Return that no field of the case is null, of those that a question is about."""
        values = (value for fields in self._fields.values() for value in fields.values())
        nulls = (value.where(NULL) for value in values)
        return [-prop for prop in nulls if prop in asked]

    def text_is(self, text: Text, other: Text | str) -> Prop:
        if isinstance(other, Text):
            code = of_term(other.code)
        else:
            code = constant(self._codes.setdefault(other, len(self._codes)))
        return self.algebra.compare("=", of_term(text.code), code)

    def order(self, op: Comparison, left: Form, right: Form) -> Prop | None:
        """Compare two quantities of one type; None if they are something else."""
        one, other = as_quantity(left), as_quantity(right)
        if one is None or other is None or type_of(one) is not type_of(other):
            return None
        return self.decimals.compare(op, one.number, other.number)

    def is_below(self, one: Symbolic, other: Symbolic) -> Prop:
        """Return where both values are quantities of one type, and the first is less."""
        return self.terms.any(
            self.terms.all([here, there, self.order("<", form, rival) or FALSE])
            for form, here in self.as_quantities(one)
            for rival, there in self.as_quantities(other)
        )

    def same(self, one: Symbolic, other: Symbolic) -> Prop:
        """Return where two values are equal. Values of different types are not."""
        if one == other:
            return TRUE
        if any(isinstance(form, Quantity) for form, _ in (*one, *other)):
            one, other = self.as_quantities(one), self.as_quantities(other)
        return self.terms.any(map(self.terms.all, self.among(one, other)))

    def among(self, one: Symbolic, other: Symbolic) -> Iterator[tuple[Prop, Prop]]:
        """Yield, for each form of a value, where it is, and where the other has an equal one."""
        terms, theirs = self.terms, dict(other.forms)
        general = [(form, prop) for form, prop in other if not isinstance(form, Known)]
        for form, prop in one:
            rivals = other.forms
            if isinstance(form, Known):
                rivals = ((form, theirs.get(form, FALSE)), *general)
            equal = (terms.all([where, self.equal(form, each)]) for each, where in rivals)
            yield prop, terms.any(equal)

    def equal(self, one: Form, other: Form) -> Prop:
        if one == other:
            return TRUE
        types = type_of(one), type_of(other)
        if {one, other} & {NULL, YES, NO, FAILURE} or (all(types) and len(set(types)) > 1):
            return FALSE
        if (prop := self.order("=", one, other)) is not None:
            return prop
        if isinstance(one, Known) and isinstance(other, Known):
            return TRUE if one.value == other.value else FALSE
        for text, rival in ((one, other), (other, one)):
            if isinstance(text, Text) and isinstance(rival, Text | Known):
                return self.text_is(text, rival if isinstance(rival, Text) else rival.value)
        if (ours := as_fields(one)) is not None and (theirs := as_fields(other)) is not None:
            if ours.keys() != theirs.keys():
                return FALSE
            return self.terms.all(self.same(ours[key], theirs[key]) for key in ours)
        if (first := as_items(one)) and (second := as_items(other)):
            return self._same_items(first, second)
        if None in types and {str, Decimal} & {*types}:
            return FALSE
        reason = "it cannot compare these lists or records"
        return self.unknown_truth(frozenset({one, other}), reason)

    def read(self, value: Symbolic, model: Model) -> Any:
        """Return a value of the case, given the solver's model."""
        form = next(form for form, prop in value if self.terms.holds(prop, model))
        if isinstance(form, Known):
            return form.value
        if isinstance(form, Opaque):
            return {key: self.read(each, model) for key, each in self._fields[form].items()}
        if isinstance(form, Text):
            return self._read_text(form, model)
        assert isinstance(form, Quantity)
        [((_, (variable,)), _)] = form.number.value
        return to_value(Decimal, Fraction(model.get(variable, 0)))

    def _read_text(self, text: Text, model: Model) -> str:
        """Return the text that has this code, or else one that nothing names."""
        texts: dict[object, str] = {code: each for each, code in self._codes.items()}
        spare = (name for n in count() if (name := f"other{n or ''}") not in self._codes)
        for variable in [*(each for each in self._texts if each in model), text.code]:
            if model.get(variable) not in texts:
                texts[model.get(variable)] = next(spare)
        return texts[model.get(text.code)]

    def _one_of(self, choice: Choice, forms: list[Form]) -> Symbolic:
        where = (self.terms.within(choice, index, index + 1) for index in range(len(forms)))
        return Symbolic(tuple(zip(forms, where, strict=True)))

    def _merged(
        self, forms: dict[Form, Prop], quantity_of: Callable[[Form], Quantity | None]
    ) -> Symbolic:
        kept: list[tuple[Form, Prop]] = []
        numbers: dict[type, list[tuple[Prop, Number]]] = defaultdict(list)
        for form, prop in forms.items():
            if quantity := quantity_of(form):
                numbers[quantity.type].append((prop, quantity.number))
            else:
                kept.append((form, prop))
        for kind, options in numbers.items():
            where = self.terms.any(prop for prop, _ in options)
            kept.append((Quantity(kind, self.decimals.select(options)), where))
        return always(kept[0][0]) if len(kept) == 1 else Symbolic(tuple(kept))

    def _same_items(self, one: Items, other: Items) -> Prop:
        """Two lists are equal if each entry of either stands at the same index in the other."""
        terms, algebra = self.terms, self.algebra
        indices = [algebra.counts_before(prop for prop, _ in each.entries) for each in (one, other)]
        found = [algebra.compare("=", indices[0][-1], indices[1][-1])]
        for (present, value), index in zip(one.entries, indices[0], strict=False):
            matches = [
                terms.all([there, alike, algebra.compare("=", index, theirs)])
                for (there, rival), theirs in zip(other.entries, indices[1], strict=False)
                if (alike := self.same(value, rival)) != FALSE
            ]
            found.append(terms.any([-present, *matches]))
        return terms.all(found)
