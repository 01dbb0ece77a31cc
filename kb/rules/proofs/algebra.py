"""Exact real numbers that depend on the case, as polynomials.

A polynomial has one form however it was written, so what two sums share cancels.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from itertools import accumulate

from kb.rules.model.expression import Comparison
from kb.rules.proofs.terms import FALSE, TRUE, Choice, Prop, Term, Terms

# The product of some terms where a proposition holds, and else 0.
Monomial = tuple[Prop, tuple[Term, ...]]
# Sorted monomials with their coefficients, none of which is 0.
Polynomial = tuple[tuple[Monomial, Fraction], ...]
# An argument of a function, and its result.
Mapped = tuple[Polynomial, Polynomial]

_UNIT: Monomial = (TRUE, ())
# A product with more monomials than this is not multiplied out.
_MAX_EXPANDED = 64
_MAX_ALIKE = 3


def constant(value: Fraction | int) -> Polynomial:
    return ((_UNIT, Fraction(value)),) if value else ()


def constant_value(polynomial: Polynomial) -> Fraction | None:
    """Return the value of a polynomial that is the same in every case."""
    if not polynomial:
        return Fraction(0)
    return polynomial[0][1] if len(polynomial) == 1 and polynomial[0][0] == _UNIT else None


def of_term(term: Term) -> Polynomial:
    return (((TRUE, (term,)), Fraction(1)),)


def add(*polynomials: Polynomial) -> Polynomial:
    return _collected(pair for polynomial in polynomials for pair in polynomial)


def scale(polynomial: Polynomial, factor: Fraction | int) -> Polynomial:
    return tuple((each, weight * factor) for each, weight in polynomial) if factor else ()


def subtract(one: Polynomial, other: Polynomial) -> Polynomial:
    return add(one, scale(other, -1))


class Algebra:
    """The operations on polynomials that need new terms."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._whole: set[Term] = set()
        self._equivalents: dict[Prop, Prop] = {}
        self._floors: dict[tuple[Fraction, ...], list[Mapped]] = defaultdict(list)

    def variable(self, key: Hashable, *, whole: bool = False) -> Term:
        """Return the number variable that has this key."""
        variable = self.terms.variable("Int" if whole else "Real", key)
        if whole:
            self._whole.add(variable)
        return variable

    def multiply(self, one: Polynomial, other: Polynomial) -> Polynomial:
        if len(one) * len(other) > _MAX_EXPANDED and min(len(one), len(other)) > 1:
            one, other = self._as_one_term(one), self._as_one_term(other)
        return _collected(
            ((prop, tuple(sorted(factors + other_factors))), sign * weight * other_weight)
            for (guard, factors), weight in one
            for (other_guard, other_factors), other_weight in other
            for prop, sign in self._indicator(self.terms.all([guard, other_guard]))
        )

    def where(self, prop: Prop, polynomial: Polynomial) -> Polynomial:
        """Return a polynomial where a proposition holds, and else 0."""
        if prop == TRUE:
            return polynomial
        if len(polynomial) > _MAX_EXPANDED:
            polynomial = self._as_one_term(polynomial)
        return self.multiply((((prop, ()), Fraction(1)),), polynomial)

    def counts_before(self, props: Iterable[Prop]) -> list[Polynomial]:
        """Return how many of the first 0, 1, …, n propositions hold."""
        ones = (self.where(prop, constant(1)) for prop in props)
        return [*accumulate(ones, add, initial=constant(0))]

    def choose(self, test: Prop, then: Polynomial, otherwise: Polynomial) -> Polynomial:
        """Return `then` where `test` holds, and else `otherwise`."""
        if test in (TRUE, FALSE):
            return then if test == TRUE else otherwise
        if constant_value(difference := subtract(then, otherwise)) is not None:
            return add(otherwise, self.where(test, difference))
        return of_term(self.terms.apply("(ite {} {} {})", test, *map(self.term, (then, otherwise))))

    def divide(self, dividend: Polynomial, divisor: Polynomial) -> Polynomial:
        """Return the quotient, which may be anything where the divisor is 0."""
        if (fixed := constant_value(divisor)) is not None:
            return scale(dividend, 1 / fixed) if fixed else ()
        if not dividend:
            return ()
        (upper, top), (lower, bottom) = _normalized(dividend), _normalized(divisor)
        quotient = self.terms.apply("(/ {} {})", self.term(top), self.term(bottom))
        return scale(of_term(quotient), upper / lower)

    def floor(self, polynomial: Polynomial) -> Polynomial:
        if (fixed := constant_value(polynomial)) is not None:
            return constant(math.floor(fixed))
        whole = tuple(pair for pair in polynomial if self._is_whole(*pair))
        if not (rest := subtract(polynomial, whole)):
            return whole
        term = self.terms.apply("(to_real (to_int {}))", self.term(rest))
        if term not in self._whole:
            self._whole.add(term)
            # Where one formula runs on two cases, the solver would be slow to see this.
            alike = self._floors[tuple(sorted(weight for _, weight in rest))]
            for other in alike[-_MAX_ALIKE:]:
                self.terms.constrain(term, self.keeps_order((rest, of_term(term)), other))
            alike.append((rest, of_term(term)))
        return add(whole, of_term(term))

    def keeps_order(self, one: Mapped, other: Mapped) -> Prop:
        """State of two arguments with their results that the function never falls."""
        return self.terms.all(
            self.terms.any([-self.at_most(low[0], high[0]), self.at_most(low[1], high[1])])
            for low, high in ((one, other), (other, one))
        )

    def is_whole(self, polynomial: Polynomial) -> Prop:
        if (fixed := constant_value(polynomial)) is not None:
            return TRUE if fixed.denominator == 1 else FALSE
        rest = tuple(pair for pair in polynomial if not self._is_whole(*pair))
        return self.terms.apply("(is_int {})", self.term(rest)) if rest else TRUE

    def between(self, low: Polynomial, polynomial: Polynomial, high: Polynomial) -> Prop:
        return self.terms.all([self.at_most(low, polynomial), self.at_most(polynomial, high)])

    def compare(self, op: Comparison, left: Polynomial, right: Polynomial) -> Prop:
        if op in ("=", "!="):
            equal = self.between(right, left, right)
            return equal if op == "=" else -equal
        if op in ("<=", ">"):
            return self.at_most(left, right) if op == "<=" else -self.at_most(left, right)
        return self.at_most(right, left) if op == ">=" else -self.at_most(right, left)

    def at_most(self, left: Polynomial, right: Polynomial) -> Prop:
        difference = dict(subtract(left, right))
        bound = -difference.pop(_UNIT, Fraction(0))
        if not difference:
            return TRUE if bound >= 0 else FALSE
        factor, rest = _normalized(tuple(difference.items()))
        op = "<=" if factor > 0 else ">="
        prop = self.terms.apply(f"({op} {{}} {_numeral(bound / factor)})", self.term(rest))
        return self._equivalents.get(prop, prop)

    def replace(self, comparison: Prop, equivalent: Prop) -> None:
        """From now on, give a proposition that always agrees with a comparison in its place."""
        if comparison not in (TRUE, FALSE):
            self._equivalents[abs(comparison)] = equivalent if comparison > 0 else -equivalent

    def term(self, polynomial: Polynomial) -> Term:
        """Return a polynomial as one term."""
        parts: list[tuple[Fraction, Term]] = []
        steps: dict[Choice, list[tuple[Prop, Fraction]]] = defaultdict(list)
        for (guard, factors), weight in polynomial:
            if not factors and (found := self.terms.indices(guard)):
                steps[found[0]].append((guard, weight))
            else:
                parts.append((weight, self._monomial(guard, factors)))
        parts += map(self._staircase, steps.values())
        products = " ".join(f"(* {_numeral(weight)} {{}})" for weight, _ in parts)
        return self.terms.apply(f"(+ 0.0 {products})", *(term for _, term in parts))

    def _is_whole(self, monomial: Monomial, weight: Fraction) -> bool:
        return weight.denominator == 1 and self._whole.issuperset(monomial[1])

    def _as_one_term(self, polynomial: Polynomial) -> Polynomial:
        return polynomial if len(polynomial) < 2 else of_term(self.term(polynomial))

    def _indicator(self, prop: Prop) -> Iterator[tuple[Prop, int]]:
        """Write "1 where this holds, and else 0" as a sum that its equivalents share."""
        if found := self.terms.indices(prop):
            choice, fitting = found
            edges = (fitting ^ fitting << 1) & (1 << choice.size) - 1
            while edges:
                index = edges.bit_length() - 1
                yield choice.at_least(index), 1 if fitting >> index & 1 else -1
                edges ^= 1 << index
        elif prop > 0:
            yield prop, 1
        elif prop != FALSE:
            yield from ((TRUE, 1), (-prop, -1))

    def _monomial(self, guard: Prop, factors: tuple[Term, ...]) -> Term:
        product = self.terms.apply(f"(* 1.0 {'{} ' * len(factors)})", *factors)
        if guard == TRUE:
            return product
        guarded = self.terms.apply("(ite {} {} 0.0)", guard, product)
        return guarded if factors else self._bounded(guarded, [Fraction(0), Fraction(1)])

    def _staircase(self, steps: list[tuple[Prop, Fraction]]) -> tuple[Fraction, Term]:
        """Join the steps at ascending thresholds of one choice, as a factor and a term."""
        factor = steps[0][1]
        heights = [*accumulate((weight / factor for _, weight in steps), initial=Fraction(0))]
        branches = "".join(f"(ite {{}} {_numeral(height)} " for height in heights[:0:-1])
        thresholds = (threshold for threshold, _ in reversed(steps))
        staircase = self.terms.apply(f"{branches}0.0{')' * len(steps)}", *thresholds)
        return factor, self._bounded(staircase, heights)

    def _bounded(self, term: Term, values: list[Fraction]) -> Term:
        """Tell the solver a term's range. Without it, bounding a sum means trying every case."""
        template = f"(<= {_numeral(min(values))} {{}} {_numeral(max(values))})"
        self.terms.constrain(term, self.terms.apply(template, term))
        return term


def _collected(pairs: Iterable[tuple[Monomial, Fraction]]) -> Polynomial:
    weights: dict[Monomial, Fraction] = {}
    for monomial, weight in pairs:
        weights[monomial] = weights[monomial] + weight if monomial in weights else weight
    return tuple(sorted(pair for pair in weights.items() if pair[1]))


def _normalized(polynomial: Polynomial) -> tuple[Fraction, Polynomial]:
    """Split off a factor, so that the coefficients are whole and the first is positive."""
    weights = [weight for _, weight in polynomial]
    common = math.gcd(*(each.numerator for each in weights))
    factor = Fraction(common, math.lcm(*(each.denominator for each in weights)))
    factor = factor if weights[0] > 0 else -factor
    return factor, scale(polynomial, 1 / factor)


def _numeral(value: Fraction) -> str:
    text = f"{abs(value.numerator)}.0"
    if value.denominator != 1:
        text = f"(/ {text} {value.denominator}.0)"
    return text if value >= 0 else f"(- {text})"
