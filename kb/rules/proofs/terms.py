"""Propositions and numbers that depend on the case, and their text in SMT-LIB.

A term is its number in a `Terms`, and the negative number is a proposition's negation. Equal terms
are built once, so the parts that two rule systems share cancel before the solver sees them.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Literal, NamedTuple

from kb.runtime.budget import Budget

Term = int
Prop = int
TRUE, FALSE = 1, -1
Sort = Literal["Bool", "Int", "Real"]
# The solver's value for each variable that the question has.
Model = Mapping[Term, bool | Fraction]

_TERMS_BETWEEN_CHECKS = 4096


class Choice(NamedTuple):
    """A variable that is one of 0 to `size` - 1, as a Boolean variable for each "at least"."""

    first: Term
    size: int

    def at_least(self, index: int) -> Prop:
        if index <= 0:
            return TRUE
        return FALSE if index >= self.size else self.first + index - 1

    def chosen(self, model: Model) -> int:
        return next((i for i in range(self.size - 1, 0, -1) if model.get(self.at_least(i))), 0)


class _Application(NamedTuple):
    """SMT-LIB text with a `{}` for each argument."""

    template: str
    arguments: tuple[Term, ...]


class _Written(NamedTuple):
    """The text that binds a term's name, which is empty for a variable, and the terms it uses."""

    binding: str
    parts: frozenset[Term]


class Question(NamedTuple):
    """Propositions as a script for the solver, with all the `terms` that they rest on.

    `numbers` are the variables that are not Boolean.
    """

    script: str
    has_arithmetic: bool
    terms: frozenset[Term]
    numbers: Mapping[Term, Sort]


class Terms:
    """The terms of one proof. Building them raises LimitError once the budget has expired."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        # A set stands for the conjunction of its members, and so the empty one for TRUE.
        self._definitions: list[frozenset[Prop] | _Application | Choice | Sort]
        self._definitions = [frozenset(), frozenset()]
        self._known: dict[Hashable, Term] = {frozenset(): TRUE}
        self._facts: dict[Term, set[Prop]] = defaultdict(set)
        self._written: dict[Term, _Written] = {}
        self._applications: set[Term] = set()
        self._indices: dict[Prop, tuple[Choice, int] | None] = {}

    @property
    def size(self) -> int:
        """The number that the next new term gets."""
        return len(self._definitions)

    def choice(self, size: int) -> Choice:
        choice = Choice(len(self._definitions), size)
        self._definitions += [choice] * (size - 1)
        return choice

    def variable(self, sort: Sort, key: Hashable) -> Term:
        """Return the variable that has this key."""
        return self._known.get((sort, key)) or self._add((sort, key), sort)

    def apply(self, template: str, *arguments: Term) -> Term:
        """Return the term for SMT-LIB text that has a `{}` for each argument."""
        application = _Application(template, arguments)
        return self._known.get(application) or self._add(application, application)

    def constrain(self, term: Term, fact: Prop) -> None:
        """State what holds in every case. Each question that has the term gets the fact."""
        self._facts[term].add(fact)

    def within(self, choice: Choice, first: int, end: int) -> Prop:
        """Return whether `first <= choice < end`."""
        return self.all([choice.at_least(first), -choice.at_least(end)])

    def all(self, props: Iterable[Prop]) -> Prop:
        operands = frozenset(props) - {TRUE}
        if len(operands) == 1:
            return next(iter(operands))
        if operands in self._known:
            return self._known[operands]
        if FALSE in operands or not operands.isdisjoint(map(int.__neg__, operands)):
            return FALSE
        return self._add(operands, operands)

    def any(self, props: Iterable[Prop]) -> Prop:
        return -self.all(map(int.__neg__, props))

    def choose(self, test: Prop, then: Prop, otherwise: Prop) -> Prop:
        if then == otherwise:
            return then
        return self.any([self.all([test, then]), self.all([-test, otherwise])])

    def differ(self, one: Prop, other: Prop) -> Prop:
        return self.any([self.all([one, -other]), self.all([-one, other])])

    def any_before(self, props: Iterable[Prop]) -> list[Prop]:
        """Return whether any of the first 0, 1, …, n propositions is true."""
        found = [FALSE]
        for prop in props:
            found.append(self.any([found[-1], prop]))
        return found

    def indices(self, prop: Prop, depth: int = 12) -> tuple[Choice, int] | None:
        """If a proposition rests on one choice, return that and a bit for each index that fits."""
        if prop < 0:
            found = self.indices(-prop, depth)
            return found and (found[0], found[1] ^ (1 << found[0].size) - 1)
        if prop not in self._indices:
            definition, found = self._definitions[prop], None
            if isinstance(definition, Choice):
                found = definition, (1 << definition.size) - (2 << prop - definition.first)
            elif isinstance(definition, frozenset) and depth:
                for operand in definition:
                    part = self.indices(operand, depth - 1)
                    if part is None or (found and found[0] != part[0]):
                        found = None
                        break
                    found = (part[0], found[1] & part[1]) if found else part
            self._indices[prop] = found
        return self._indices[prop]

    def holds(self, prop: Prop, model: Model) -> bool:
        """Return whether a small proposition without arithmetic is true in a model."""
        definition = self._definitions[abs(prop)]
        if isinstance(definition, Choice):
            true = definition.chosen(model) > abs(prop) - definition.first
        else:
            assert isinstance(definition, frozenset)
            true = all(self.holds(operand, model) for operand in definition)
        return true == (prop > 0)

    def question(self, props: Sequence[Prop]) -> Question:
        """Write propositions for the solver, with only the terms and facts that they need."""
        asserted, needed = [*props], {abs(prop) for prop in props}
        waiting = [*needed]
        for term in waiting:
            parts = (self._written.get(term) or self._write(term)).parts
            if term in self._facts:
                asserted += self._facts[term]
                parts = parts.union(map(abs, self._facts[term]))
            if not parts <= needed:
                waiting += parts - needed
                needed |= parts
        terms = sorted(needed)
        bindings = [text for term in terms if (text := self._written[term].binding)]
        claim = f"(and true {' '.join(map(_name, asserted))})"
        variables = [term for term in terms if not self._written[term].binding]
        sorts = {term: self._sort(term) for term in variables}
        lines = [f"(declare-const t{term} {sort})" for term, sort in sorts.items()]
        for lower, higher in pairwise(variables):
            choice = self._definitions[lower]
            if isinstance(choice, Choice) and choice is self._definitions[higher]:
                lines.append(f"(assert (=> t{higher} t{lower}))")
        lines += ["(assert", *bindings, claim, ")" * (len(bindings) + 1)]
        numbers = {term: sort for term, sort in sorts.items() if sort != "Bool"}
        arithmetic = not self._applications.isdisjoint(needed)
        return Question("\n".join(lines), arithmetic, frozenset(needed), numbers)

    def _sort(self, variable: Term) -> Sort:
        definition = self._definitions[variable]
        return definition if isinstance(definition, str) else "Bool"

    def _write(self, term: Term) -> _Written:
        definition = self._definitions[term]
        parts: Collection[Term] = ()
        text = ""
        if isinstance(definition, frozenset):
            parts, text = definition, f"(and true {' '.join(map(_name, definition))})"
        elif isinstance(definition, _Application):
            self._applications.add(term)
            parts = definition.arguments
            text = definition.template.format(*map(_name, parts))
        self._written[term] = _Written(
            text and f"(let ((t{term} {text}))", frozenset(map(abs, parts))
        )
        return self._written[term]

    def _add(self, key: Hashable, definition: frozenset[Prop] | _Application | Sort) -> Term:
        term = self._known[key] = len(self._definitions)
        self._definitions.append(definition)
        if not term % _TERMS_BETWEEN_CHECKS:
            self.budget.check("the proof")
        return term


def _name(term: Term) -> str:
    return f"t{term}" if term > 0 else f"(not t{-term})"
