"""What a formula may come to while some of its inputs are open, by interval arithmetic."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import reduce
from typing import Any, TypeVar, cast

from kb.errors import KBError
from kb.rules.feel import Evaluator, compile_expression
from kb.rules.feel.functions import caller
from kb.rules.inference.node import Pending, Unresolved
from kb.rules.inference.ranges import ANY_NUMBER, ARITHMETIC, NumberRange
from kb.rules.model import expression as tree
from kb.rules.model.expression import Expression, free_names
from kb.rules.model.formula import Formula
from kb.values.attribute import NUMERIC, Kind

# True, false and null, as far as an expression may give them.
Truths = frozenset[bool | None]

T = TypeVar("T", Truths, NumberRange)

_ANY_TRUTH: Truths = frozenset({True, False, None})
_OPERATIONS = {"+": ARITHMETIC.add, "-": ARITHMETIC.subtract, "*": ARITHMETIC.multiply}
_FOLDS: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "sum": ARITHMETIC.add,
    "min": min,
    "max": max,
}
_ROUNDINGS = frozenset({"round", "decimal", "floor", "ceiling"})
# Given arguments of the right kinds, these functions have no fault.
_SAFE = frozenset({"years", "months", "days", "abs", "count", "string", "string length", "today"})
_ZERO = NumberRange.exactly(Decimal(0))


class Bounds:
    """Bounds that every completion of a case keeps to. They may be wider than need be."""

    def __init__(self, formula: Formula, kind: Kind, kinds: Mapping[str, Kind]) -> None:
        self.formula, self.kind, self.kinds = formula, kind, kinds
        self._compiled: dict[int, tuple[frozenset[str], Evaluator]] = {}

    def of(self, known: Mapping[str, Any], unknown: Pending, needs: frozenset[str]) -> Unresolved:
        """Return what the formula may become, given some values and what the others may become."""
        walk, expression = _Walk(self, known, unknown), self.formula.expression
        if self.formula.lenient:
            return Unresolved(needs)
        if self.kind == "boolean":
            texts = {None: None, True: "true", False: "false"}
            outlook = Unresolved(needs, frozenset(texts[each] for each in walk.truths(expression)))
        elif self.kind in NUMERIC:
            outlook = walk.numbers(expression).unresolved(needs)
        else:
            outlook = Unresolved(needs)
            walk.unfollowed(expression)
        return outlook._replace(may_conflict=walk.may_fail or self.kind == "integer")

    def compiled(self, node: Expression) -> tuple[frozenset[str], Evaluator]:
        """Return the names that a part of the formula reads, and its evaluator."""
        if id(node) not in self._compiled:
            self._compiled[id(node)] = frozenset(free_names(node)), compile_expression(node)
        return self._compiled[id(node)]


class _Walk:
    """One pass over the tree. It notes whether some completion `may_fail`."""

    def __init__(self, bounds: Bounds, known: Mapping[str, Any], unknown: Pending) -> None:
        self.bounds, self.known, self.unknown = bounds, known, unknown
        self.may_fail = any(each.fault for each in unknown.values())

    def numbers(self, node: Expression) -> NumberRange:
        """Return the range of a node. One that is no number counts as any number."""
        if self._is_known(node):
            value = self._value(node)
            if isinstance(value, Decimal):
                return NumberRange.exactly(value)
            return NumberRange.exactly(optional=True) if value is None else ANY_NUMBER
        match node:
            case tree.Name(name) if self.bounds.kinds[name] in NUMERIC:
                return NumberRange.of(self.unknown[name])
            case tree.Negate(operand):
                return _ZERO.apply(ARITHMETIC.subtract, self.numbers(operand))
            case tree.Arithmetic(op, left, right):
                return self._arithmetic(op, self.numbers(left), self.numbers(right))
            case tree.If():
                return self._either(node, self.numbers, NumberRange.exactly(optional=True))
            case tree.Call(function, (_, _, *_) as arguments) if function in _FOLDS:
                ranges = map(self.numbers, arguments)
                return reduce(lambda left, right: left.apply(_FOLDS[function], right), ranges)
            case tree.Call(function, (number, *places)) if function in _ROUNDINGS:
                if all(map(self._is_known, places)):
                    return self._rounded(function, self.numbers(number), places)
        self.unfollowed(node)
        return ANY_NUMBER

    def truths(self, node: Expression) -> Truths:
        if self._is_known(node):
            value = self._value(node)
            return frozenset({value if isinstance(value, bool) else None})
        match node:
            case tree.Name(name) if self.bounds.kinds[name] == "boolean":
                candidates = self.unknown[name].candidates or ("true", "false", None)
                return frozenset(None if each is None else each == "true" for each in candidates)
            case tree.Not(operand):
                return frozenset(
                    None if each is None else not each for each in self.truths(operand)
                )
            case tree.And(operands) | tree.Or(operands):
                return self._junction(operands, settling=isinstance(node, tree.Or))
            case tree.Compare(op, left, right) if tree.NULL not in (left, right):
                return _compared(op, self.numbers(left), self.numbers(right))
            case tree.If():
                return self._either(node, self.truths, frozenset({None}))
        self.unfollowed(node)
        return _ANY_TRUTH

    def unfollowed(self, node: Expression) -> None:
        """Note whether a part that gets no bounds may fail."""
        for each in node.walk():
            divides = isinstance(each, tree.Arithmetic) and each.op in ("/", "**")
            calls = isinstance(each, tree.Call) and each.function not in _SAFE
            untyped = isinstance(each, tree.Name) and self.bounds.kinds.get(each.name) == "any"
            self.may_fail |= divides or calls or untyped

    def _arithmetic(self, op: str, left: NumberRange, right: NumberRange) -> NumberRange:
        if op in _OPERATIONS:
            return left.apply(_OPERATIONS[op], right)
        if op == "/" and not right.low <= 0 <= right.high:
            return left.apply(ARITHMETIC.divide, right)
        if op == "**" and right.low == right.high and 0 < right.low < 100 and right.low % 1 == 0:
            powers = left.apply(ARITHMETIC.power, right)
            crosses_zero = left.listed is None and left.low < 0 < left.high
            return powers.union(_ZERO) if crosses_zero else powers
        self.may_fail = True
        return ANY_NUMBER

    def _rounded(
        self, function: str, numbers: NumberRange, places: list[Expression]
    ) -> NumberRange:
        call, others = caller(function, 1 + len(places)), [self._value(each) for each in places]

        def rounded(number: Decimal, _: Decimal) -> Decimal:
            return cast(Decimal, call(number, *others)) if number.is_finite() else number

        try:
            return ANY_NUMBER if None in others else numbers.apply(rounded, _ZERO)
        except KBError:
            self.may_fail = True
            return ANY_NUMBER

    def _either(self, node: tree.If, walk: Callable[[Expression], T], missing: T) -> T:
        """Unite what the sides of an `if` give that its condition may choose."""
        sides = {True: node.then, False: node.otherwise}
        truths = self.truths(node.condition)
        parts = [missing if each is None else walk(sides[each]) for each in truths]
        return reduce(lambda left, right: left.union(right), parts)

    def _junction(self, operands: tuple[Expression, ...], *, settling: bool) -> Truths:
        """`or` stops at the first true operand, and `and` at the first false one."""
        found: set[bool | None] = set()
        unsettled: set[bool | None] = {not settling}
        for operand in operands:
            truths = self.truths(operand)
            found |= truths & {settling}
            rest = truths - {settling}
            unsettled = {None if None in (a, b) else a for a in unsettled for b in rest}
            if not unsettled:
                break
        return frozenset(found | unsettled)

    def _is_known(self, node: Expression) -> bool:
        return self.bounds.compiled(node)[0].isdisjoint(self.unknown)

    def _value(self, node: Expression) -> Any:
        try:
            return self.bounds.compiled(node)[1](self.known)
        except KBError:
            self.may_fail = True
            return None


def _compared(op: str, left: NumberRange, right: NumberRange) -> Truths:
    found: set[bool | None] = {None} if left.optional or right.optional else set()
    if not (left.empty or right.empty):
        possible = {
            "<": left.low < right.high,
            "=": left.low <= right.high and right.low <= left.high,
            ">": left.high > right.low,
        }
        holding = "<>" if op == "!=" else op
        found |= {sign in holding for sign, may_be in possible.items() if may_be}
    return frozenset(found)
