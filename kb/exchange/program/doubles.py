"""Decimal arithmetic in engines that only have binary floating point.

A decimal of up to 15 digits has a double of its own, and these doubles are in the same order. A sum
or product of such decimals has a known number of places, so rounding to those places removes the
binary error while the operands are small enough. A quotient has no such number. But computed from
two whole numbers, it falls on the right side of any short decimal, so it can be compared and
rounded. A case whose numbers are too large for this is reported, and anything else is refused.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from kb.exchange.program.definitions import Definitions
from kb.exchange.program.trees import ZERO, Choices, Refusal, first_of, kind_of, where_present
from kb.rules.model.expression import (
    FALSE,
    NULL,
    TRUE,
    Arithmetic,
    Call,
    Compare,
    Constant,
    Expression,
    If,
    Name,
    Negate,
    Operator,
)
from kb.rules.model.formula import Test
from kb.rules.policies.logic import all_of, any_of, choice, negation, number
from kb.runtime.numbers import LongNumber, exact_number, to_decimal
from kb.runtime.options import option_text
from kb.values.attribute import NUMERIC, Attribute, Kind

ROUNDINGS = (
    *("floor", "ceiling", "round down", "round up"),
    *("round half down", "round half up", "decimal"),
)
# The sizes below which a whole result is exact, a result with places can be rounded to its exact
# value, and a dividend gives a quotient on the right side of a whole number.
_MAX_WHOLE, _MAX_DIGITS, _MAX_DIVIDED = Decimal(2**51), Decimal(10**15), Decimal(10**14)
_ONLY_COMPARED = "it can compare a quotient with a number or round it, but no more"
_MAX_POWER = 8
_UNBOUNDED = Decimal("Infinity")
_ONE, _HALF = number(1), Constant(Decimal("0.5"))

# The conditions under which an expression is evaluated.
Guards = tuple[Expression, ...]


class _Number(NamedTuple):
    """A numeric expression, and what is known of its value.

    `places` is the most decimal places that it has, if there is such a number. `size` is what it
    would be if no term cancelled another, and `max_size` bounds that in all cases. Its binary error
    comes from `n_operations`. A quotient has a `fraction`: two whole numbers.
    """

    tree: Expression
    places: int | None
    size: Expression
    max_size: Decimal
    n_operations: int = 0
    fraction: "tuple[_Number, _Number] | None" = None


class DoubleDefinitions(Definitions):
    """A program under construction, for an engine that computes in doubles.

    `decimals` is the most decimal places that a number in a case may have, if that is promised.
    With `long_integers`, the engine compares whole numbers of 64 bits exactly.
    """

    def __init__(
        self,
        attributes: Mapping[str, Attribute],
        kinds: Mapping[str, Kind],
        *,
        decimals: int | None,
        long_integers: bool,
    ) -> None:
        super().__init__(attributes, kinds)
        self._decimals, self._long_integers = decimals, long_integers
        self._numbers: dict[str, _Number] = {}
        self._label = ""

    def exact(self, name: str, tree: Expression) -> Expression:
        self._label = name
        if self.kinds[name] not in NUMERIC:
            return self._exact(tree, ())
        value = self._value(tree, ())
        self._numbers[name] = _same_as(Name(name), value)
        return value.tree

    def split(self, name: str, choices: Choices) -> None:
        self.exact(name, first_of(choices))
        super().split(name, choices)

    def check_answer(self, name: str) -> None:
        if name in self._numbers and self._numbers[name].fraction:
            raise Refusal("it cannot give all the digits of a quotient; round it")

    def _exact(self, tree: Expression, guards: Guards) -> Expression:
        """Return an expression of any kind, with each number in it made exact."""
        match tree:
            case If(condition, then, otherwise):
                test = self._exact(condition, guards)
                then = self._exact(then, (*guards, test))
                return If(test, then, self._exact(otherwise, (*guards, negation(test))))
            case Compare() if any(isinstance(e, Call) and e.function == "exp" for e in tree.walk()):
                return tree  # a bound on a probability, for which `kb` uses doubles too
            case Compare(op, left, right) if kind_of(left, self.kinds) in NUMERIC:
                one, other = self._value(left, guards), self._value(right, guards)
                self._compare(one, other, guards)
                self._compare(other, one, guards)
                return Compare(op, one.tree, other.tree)
            case Test(condition):
                if self.kinds[condition.attribute] in NUMERIC:
                    for value in condition.values:
                        self._test(condition.attribute, to_decimal(value), guards)  # type: ignore[arg-type]
                return tree
            case Arithmetic() | Negate() | Call() | Constant(Decimal()):
                if kind_of(tree, self.kinds) in NUMERIC:
                    return self._value(tree, guards).tree
        return tree.with_children(lambda child: self._exact(child, guards))

    def _test(self, name: str, value: Decimal, guards: Guards) -> None:
        """Make sure that a condition compares a definition exactly with one of its values."""
        bound = self._constant(value)
        if name in self._numbers:
            present = where_present(name, TRUE)
            self._compare(self._numbers[name], bound, (*guards, present))

    def _compare(self, quotient: _Number, other: _Number, guards: Guards) -> None:
        """A quotient differs from another number by enough, unless its dividend is too large."""
        if quotient.fraction:
            self._limit(quotient.fraction[0], _MAX_DIVIDED.scaleb(-_places(other)), guards)

    def _value(self, tree: Expression, guards: Guards) -> _Number:
        return self._settled(self._number(tree, guards), guards)

    def _number(self, tree: Expression, guards: Guards) -> _Number:
        """Describe a numeric expression, whose binary error is yet to be removed."""
        match tree:
            case Constant(Decimal() as value):
                return self._constant(value)
            case Constant(None):
                return _Number(NULL, 0, ZERO, Decimal(0))
            case Name(name) if self.kinds[name] in NUMERIC:
                return self._numbers.get(name) or self._input(self.attributes[name])
            case If():
                return self._choice(tree, guards)
            case Call("digits", (text, start, Constant(Decimal() as length))):
                digits = Call("digits", (self._exact(text, guards), start, Constant(length)))
                return _leaf(digits, 0, 10**length)
            case Call("string length"):
                return _leaf(tree, 0, _UNBOUNDED)
            case Call("modulo", (dividend, divisor)):
                times = Call("floor", (Arithmetic("/", dividend, divisor), ZERO))
                rest = Arithmetic("-", dividend, Arithmetic("*", divisor, times))
                return self._number(rest, guards)
            case Call(function, (operand, Constant(Decimal() as places))) if function in ROUNDINGS:
                return self._rounded(function, self._number(operand, guards), int(places), guards)
            case Arithmetic("**", base, Constant(Decimal() as n)) if n in range(1, _MAX_POWER + 1):
                return reduce(self._product, [self._number(base, guards)] * int(n))
            case Arithmetic("**"):
                raise Refusal(f"its exponents must be whole numbers from 1 to {_MAX_POWER}")
        operands = [self._number(each, guards) for each in tree.children()]
        match tree:
            case Negate():
                return self._product(self._constant(Decimal(-1)), *operands)
            case Arithmetic("*"):
                return self._product(*operands)
            case Arithmetic("/"):
                return self._quotient(operands[0], operands[1], guards)
            case Arithmetic(op):
                return self._sum(Arithmetic(op, operands[0].tree, operands[1].tree), operands)
            case Call("sum"):
                return self._sum(Call("sum", tuple(each.tree for each in operands)), operands)
            case Call("min" | "max" | "abs" as function):
                options = [self._settled(each, guards) for each in operands]
                return _one_of(Call(function, tuple(each.tree for each in options)), options)
        raise Refusal("it calculates only with numbers")

    def _constant(self, value: Decimal) -> _Number:
        whole = value == value.to_integral_value()
        shortest = value.normalize().as_tuple()
        # From 2**53 on, neighbouring whole numbers share a double.
        crowded = abs(value) >= 2**53 and len(shortest.digits) > 15
        too_long = crowded or type(exact_number(value)) in (LongNumber, type(None))
        if too_long and not (self._long_integers and whole and abs(value) < 2**63):
            raise Refusal(f"its numbers have too few digits for {value:f}")
        places = 0 if whole else -int(shortest.exponent)
        return _Number(Constant(value), places, Constant(abs(value)), abs(value))

    def _input(self, attribute: Attribute) -> _Number:
        name, ends = Name(attribute.name), (attribute.low, attribute.high)
        sizes = (abs(to_decimal(end)) if isinstance(end, float) else _UNBOUNDED for end in ends)
        places = 0 if attribute.kind == "integer" else self._decimals
        if attribute.kind == "number" and places is not None:
            longer = Compare("!=", name, _round_to(name, places))
            self.limits.append(where_present(attribute.name, longer))
        self._numbers[attribute.name] = _leaf(name, places, max(sizes))
        return self._numbers[attribute.name]

    def _choice(self, tree: If, guards: Guards) -> _Number:
        test = self._exact(tree.condition, guards)
        then = self._value(tree.then, (*guards, test))
        otherwise = self._value(tree.otherwise, (*guards, negation(test)))
        chosen = If(test, then.tree, otherwise.tree)
        if NULL not in (then.tree, otherwise.tree):
            return _one_of(chosen, [then, otherwise])
        return _same_as(chosen, then if otherwise.tree == NULL else otherwise)

    def _sum(self, tree: Expression, terms: Sequence[_Number]) -> _Number:
        return _Number(
            tree,
            max(map(_places, terms)),
            Call("sum", tuple(part for each in terms for part in _terms_of(each.size))),
            sum((each.max_size for each in terms), Decimal(0)),
            sum(each.n_operations + 2 for each in terms),
        )

    def _product(self, left: _Number, right: _Number) -> _Number:
        return _Number(
            _scaled("*", left.tree, right.tree),
            _places(left) + _places(right),
            _scaled("*", left.size, right.size),
            left.max_size * right.max_size if left.max_size and right.max_size else Decimal(0),
            left.n_operations + right.n_operations + 3,
        )

    def _quotient(self, dividend: _Number, divisor: _Number, guards: Guards) -> _Number:
        if isinstance(divisor.tree, Constant) and isinstance(divisor.tree.value, Decimal):
            # Dividing by 4 is multiplying by 0.25, which gives a known number of places.
            inverse = 1 / (divisor.tree.value or Decimal(1))
            if Fraction(inverse) * Fraction(divisor.tree.value) == 1 and inverse.adjusted() > -6:
                return self._product(dividend, self._constant(inverse))
        places = max(_places(dividend), _places(divisor))
        above, below = (self._whole(each, places, guards) for each in (dividend, divisor))
        return _leaf(Arithmetic("/", above.tree, below.tree), None, above.max_size, (above, below))

    def _whole(self, value: _Number, places: int, guards: Guards) -> _Number:
        """Return a number in units of its last place."""
        scaled = self._product(value, self._constant(Decimal(10**places)))
        self._limit(scaled, _MAX_DIVIDED / (scaled.n_operations if places else 1), guards)
        tree = Call("nearest", (scaled.tree,)) if places else scaled.tree
        return _leaf(self._named("whole", tree, guards), 0, scaled.max_size)

    def _rounded(self, function: str, value: _Number, places: int, guards: Guards) -> _Number:
        if not value.fraction and _places(value) <= places:
            return value
        above, below = value.fraction or (value, self._constant(Decimal(1)))
        above = self._product(above, self._constant(Decimal(1).scaleb(places)))
        shift = max(_places(above), _places(below))
        above, below = (self._whole(each, shift, guards) for each in (above, below))
        # In units of the last place to keep, round down, and then perhaps step up by one.
        units = self._named("in units", Arithmetic("/", above.tree, below.tree), guards)
        nearest = Call("nearest", (units,))
        excess = If(Compare(">", nearest, units), _ONE, ZERO)
        floor = self._named("floor", Arithmetic("-", nearest, excess), guards)
        step = choice(_rounds_up(function, units, floor), _ONE, ZERO)
        unit = Constant(Decimal(10 ** abs(places)))
        tree = _scaled("/" if places > 0 else "*", Arithmetic("+", floor, step), unit)
        return _leaf(tree, max(places, 0), (above.max_size + 1).scaleb(-places))

    def _settled(self, value: _Number, guards: Guards) -> _Number:
        """Return the double that stands for a number's exact value."""
        if not value.n_operations:
            return value
        places = _places(value)
        limit = _MAX_DIGITS.scaleb(-places) / value.n_operations if places else _MAX_WHOLE
        self._limit(value, limit, guards)
        tree = _round_to(value.tree, places) if places else value.tree
        return _leaf(tree, places, value.max_size)

    def _limit(self, value: _Number, limit: Decimal, guards: Guards) -> None:
        """Report the cases in which the size of a number reaches a limit."""
        if value.max_size < limit:
            return
        if limit < 1 or not any(isinstance(node, Name) for node in value.size.walk()):
            raise Refusal("its numbers have too few digits to calculate this exactly")
        too_large = _guarded(Compare(">=", value.size, number(int(limit))), guards, FALSE)
        self.limits.append(self.define_as_is(f"{self._label} is too large", too_large))

    def _named(self, label: str, tree: Expression, guards: Guards) -> Expression:
        if isinstance(tree, Constant | Name):
            return tree
        return self.define_as_is(f"{self._label} {label}", _guarded(tree, guards, NULL), "number")


def _places(value: _Number) -> int:
    """Return the most decimal places of a number. Raises Refusal if they are not known."""
    if value.fraction:
        raise Refusal(_ONLY_COMPARED)
    if value.places is None:
        raise Refusal(
            "it calculates in binary, and so is exact only for numbers with few decimal "
            f"places; declare them as integers, or give their most places with "
            f"{option_text('decimals')}"
        )
    return value.places


def _guarded(tree: Expression, guards: Guards, otherwise: Expression) -> Expression:
    """Return an expression that is evaluated only where all the guards hold."""
    for guard in reversed(guards):
        tree = If(guard, tree, otherwise)
    return tree


def _leaf(
    tree: Expression,
    places: int | None,
    max_size: Decimal,
    fraction: tuple[_Number, _Number] | None = None,
) -> _Number:
    """Describe a number that has no binary error."""
    return _Number(tree, places, Call("abs", (tree,)), max_size, 0, fraction)


def _same_as(tree: Expression, value: _Number) -> _Number:
    """Describe an expression that is null, or stands for a number without binary error."""
    return _leaf(tree, value.places, value.max_size, value.fraction)


def _one_of(tree: Expression, options: Sequence[_Number]) -> _Number:
    """Describe a number that has the digits of one of some others."""
    if any(each.fraction for each in options):
        raise Refusal(_ONLY_COMPARED)
    known = [each.places for each in options if each.places is not None]
    places = max(known) if len(known) == len(options) else None
    found = _leaf(tree, places, max(each.max_size for each in options))
    fixed = all(isinstance(each.size, Constant) for each in options)
    return found._replace(size=Constant(found.max_size)) if fixed else found


def _rounds_up(function: str, units: Expression, floor: Expression) -> Expression:
    """Return whether a way of rounding takes the whole number above `units`."""
    rest = Arithmetic("-", units, floor)
    positive, negative = Compare(">", units, ZERO), Compare("<", units, ZERO)
    directed = {"floor": FALSE, "ceiling": TRUE, "round down": negative, "round up": positive}
    if function in directed:
        return all_of([Compare(">", rest, ZERO), directed[function]])
    half = Arithmetic("*", floor, _HALF)
    is_odd = Compare("!=", half, Call("nearest", (half,)))
    on_tie = {"round half down": negative, "round half up": positive, "decimal": is_odd}
    return any_of(
        [Compare(">", rest, _HALF), all_of([Compare("=", rest, _HALF), on_tie[function]])]
    )


def _terms_of(tree: Expression) -> tuple[Expression, ...]:
    return tree.arguments if isinstance(tree, Call) and tree.function == "sum" else (tree,)


def _round_to(tree: Expression, places: int) -> Expression:
    unit = number(10**places)
    return _scaled("/", Call("nearest", (_scaled("*", tree, unit),)), unit)


def _scaled(op: Operator, tree: Expression, factor: Expression) -> Expression:
    return tree if factor == _ONE else Arithmetic(op, tree, factor)
