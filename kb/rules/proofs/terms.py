"""Propositions and numbers that depend on the case.

A term is its number in a `Terms`, and the negative number is a proposition's negation. Equal terms
are built once, so the parts that two rule systems share cancel before the solver sees them.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

from kb.runtime.budget import Budget

Term = int
Prop = int
TRUE, FALSE = 1, -1
Sort = Literal["Bool", "Int", "Real"]
# The solver's value for each number variable of a question, and for each true Boolean one.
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
        reached = filter(model.__contains__, range(self.first, self.first + self.size - 1))
        return max(reached, default=self.first - 1) - self.first + 1


class Application(NamedTuple):
    """SMT-LIB text with a `{}` for each argument."""

    template: str
    arguments: tuple[Term, ...]


class Terms:
    """The terms of one proof. Building them raises LimitError once the budget has expired.

    `facts` hold in every case, and belong to each question that has their term.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        # A set stands for the conjunction of its members, and so the empty one for TRUE.
        self.definitions: list[frozenset[Prop] | Application | Choice | Sort]
        self.definitions = [frozenset(), frozenset()]
        self._known: dict[Hashable, Term] = {frozenset(): TRUE}
        self.facts: dict[Term, set[Prop]] = defaultdict(set)
        # The terms that rest on a number, and their negations.
        self._arithmetic: set[Term] = set()
        self._indices: dict[Prop, tuple[Choice, int] | None] = {}

    @property
    def size(self) -> int:
        """The number that the next new term gets."""
        return len(self.definitions)

    def choice(self, size: int) -> Choice:
        choice = Choice(len(self.definitions), size)
        self.definitions += [choice] * (size - 1)
        return choice

    def variable(self, sort: Sort, key: Hashable) -> Term:
        """Return the variable that has this key."""
        return self._known.get((sort, key)) or self._add((sort, key), sort)

    def apply(self, template: str, *arguments: Term) -> Term:
        """Return the term for SMT-LIB text that has a `{}` for each argument."""
        application = Application(template, arguments)
        return self._known.get(application) or self._add(application, application)

    def constrain(self, term: Term, fact: Prop) -> None:
        """State what holds of a number in every case."""
        self.facts[term].add(fact)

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
            definition, found = self.definitions[prop], None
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
        definition = self.definitions[abs(prop)]
        if isinstance(definition, Choice):
            true = definition.chosen(model) > abs(prop) - definition.first
        else:
            assert isinstance(definition, frozenset)
            true = all(self.holds(operand, model) for operand in definition)
        return true == (prop > 0)

    def operands(self, term: Term) -> Collection[Term]:
        """Return the terms that one is made of."""
        definition = self.definitions[term]
        if isinstance(definition, Application):
            return definition.arguments
        return definition if isinstance(definition, frozenset) else ()

    def conjuncts(self, prop: Prop) -> Collection[Prop]:
        """Return the operands of a conjunction. Any other proposition is its own only one."""
        definition = self.definitions[abs(prop)]
        return definition if prop > 0 and isinstance(definition, frozenset) else (prop,)

    def has_arithmetic(self, props: Iterable[Prop]) -> bool:
        return not self._arithmetic.isdisjoint(props)

    def _add(self, key: Hashable, definition: frozenset[Prop] | Application | Sort) -> Term:
        term = self._known[key] = len(self.definitions)
        self.definitions.append(definition)
        if isinstance(definition, frozenset):
            arithmetic = self.has_arithmetic(definition)
        else:
            arithmetic = definition != "Bool"
        if arithmetic:
            self._arithmetic |= {term, -term}
        if not term % _TERMS_BETWEEN_CHECKS:
            self.budget.check("the proof")
        return term
