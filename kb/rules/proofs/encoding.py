"""Propositions in the form that a solver reads: clauses, or with arithmetic an SMT-LIB script.

A question holds only the terms that its propositions rest on.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from kb.rules.proofs.terms import Application, Choice, Prop, Sort, Term, Terms


@dataclass(frozen=True)
class Question:
    """Whether some propositions can all be true. They rest on `terms`."""

    terms: frozenset[Term]


@dataclass(frozen=True)
class Clauses(Question):
    """A question without arithmetic. Its terms are numbered 1, 2, …, as are the `variables`."""

    clauses: Sequence[Sequence[int]]
    variables: Mapping[Term, int]


@dataclass(frozen=True)
class Script(Question):
    """A question in SMT-LIB. `numbers` are its variables that are not Boolean."""

    text: str
    numbers: Mapping[Term, Sort]


class Encoder:
    """Writes the questions of one proof.

    A search often asks the same again with one more demand, so the last clauses are kept.
    """

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._last = _ClauseWriter(terms)
        self._bindings: dict[Term, str] = {}

    def question(self, props: Sequence[Prop]) -> Question:
        if self._terms.has_arithmetic(props):
            return self._script(props)
        demands = {each for prop in props for each in self._terms.conjuncts(prop)}
        if not self._last.demands <= demands:
            self._last = _ClauseWriter(self._terms)
        return self._last.extended(demands)

    def _script(self, props: Sequence[Prop]) -> Script:
        terms = self._terms
        asserted, needed = [*props], set(map(abs, props))
        waiting = [*needed]
        for term in waiting:
            facts = terms.facts.get(term, ())
            asserted += facts
            new = {*map(abs, terms.operands(term)), *map(abs, facts)} - needed
            waiting += new
            needed |= new
        bindings, sorts = [], dict[Term, Sort]()
        for term in sorted(needed):
            definition = terms.definitions[term]
            if isinstance(definition, frozenset | Application):
                bindings.append(self._binding(term, definition))
            else:
                sorts[term] = "Bool" if isinstance(definition, Choice) else definition
        lines = [f"(declare-const t{term} {sort})" for term, sort in sorts.items()]
        lines += (f"(assert (=> t{high} t{low}))" for low, high in _thresholds(terms, sorts))
        lines += ["(assert", *bindings, _conjunction(asserted), ")" * (len(bindings) + 1)]
        numbers = {term: sort for term, sort in sorts.items() if sort != "Bool"}
        return Script(frozenset(needed), "\n".join(lines), numbers)

    def _binding(self, term: Term, definition: frozenset[Prop] | Application) -> str:
        if term not in self._bindings:
            if isinstance(definition, Application):
                text = definition.template.format(*map(_name, definition.arguments))
            else:
                text = _conjunction(definition)
            self._bindings[term] = f"(let ((t{term} {text}))"
        return self._bindings[term]


class _ClauseWriter:
    """Clauses that say of each proposition that they use: it implies its definition."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self.demands: set[Prop] = set()
        self._clauses: list[Sequence[int]] = []
        self._literals: dict[Prop, int] = {}
        self._numbers: dict[Term, int] = {}
        self._variables: dict[Term, int] = {}
        self._waiting: list[Prop] = []

    def extended(self, demands: set[Prop]) -> Clauses:
        """Return the question of these demands, which include the earlier ones."""
        definitions, literal = self._terms.definitions, self._literal
        self._clauses += [(literal(prop),) for prop in sorted(demands - self.demands)]
        self.demands = demands
        while self._waiting:
            prop = self._waiting.pop()
            own, definition = self._literals[prop], definitions[abs(prop)]
            if not isinstance(definition, frozenset):
                self._variables[abs(prop)] = abs(own)
            elif prop > 0:
                self._clauses += [(-own, literal(each)) for each in definition]
            else:
                self._clauses.append([-own, *(literal(-each) for each in definition)])
        numbers, pairs = self._variables, _thresholds(self._terms, self._variables)
        ordered = [(numbers[low], -numbers[high]) for low, high in pairs]
        return Clauses(frozenset(self._numbers), [*self._clauses, *ordered], dict(numbers))

    def _literal(self, prop: Prop) -> int:
        if prop not in self._literals:
            number = self._numbers.setdefault(abs(prop), len(self._numbers) + 1)
            self._literals[prop] = number if prop > 0 else -number
            self._waiting.append(prop)
        return self._literals[prop]


def _thresholds(terms: Terms, variables: Collection[Term]) -> Iterator[tuple[Term, Term]]:
    """Yield the neighbours among the variables of each choice. The higher implies the lower."""
    definitions = terms.definitions
    for low, high in pairwise(sorted(variables)):
        if definitions[low] is definitions[high] and type(definitions[low]) is Choice:
            yield low, high


def _conjunction(props: Iterable[Prop]) -> str:
    return f"(and true {' '.join(map(_name, props))})"


def _name(term: Term) -> str:
    return f"t{term}" if term > 0 else f"(not t{-term})"
