"""Formulas on whole columns of floats, with a bound on how far each is from the exact decimal.

A case whose result the bound leaves in doubt gets an infinite one, and is worked out exactly
later. So does a case with a missing value or a fault.
"""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from kb.rules.model import expression as tree
from kb.rules.model.expression import Expression
from kb.runtime.bits import Flags, Floats

# Twice what one operation on floats can lose.
_EPSILON, _TINY = 2.0**-52, 1e-300
_MAX_PLACES = 15
_MAX_EXPONENT = 8
_COMPARISONS: dict[str, Callable[[Floats, Floats], Any]] = {
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


class Approximation(NamedTuple):
    """Numbers, or 1 and 0 for true and false, each within its `error` of the exact value.

    If the exact values are known to have at most so many decimal `places`, each float stands for
    its exact value, wherever the error is finite.
    """

    value: Floats
    error: Floats
    places: int | None = None

    @staticmethod
    def of(numbers: Floats, *, exact: bool = True) -> "Approximation":
        """Take floats that stand for decimals, or unless `exact` are nearest to them."""
        doubtful = np.isnan(numbers)
        value = np.where(doubtful, 0.0, numbers)
        error = np.where(doubtful, np.inf, _EPSILON * abs(value))
        fitting = (p for p in range(_MAX_PLACES) if (value.round(p) == value).all())
        return _settled(value, error, next(fitting, None) if exact else None)

    @property
    def doubtful(self) -> Flags:
        flags: Flags = ~np.isfinite(self.error)
        return flags

    def take(self, rows: Any) -> "Approximation":
        return Approximation(self.value[rows], self.error[rows], self.places)

    def near(self, points: Floats) -> Flags:
        """Flag the values whose side of one of the ascending `points` is in doubt."""
        value = np.where(self.doubtful, 0.0, self.value)
        slack = self.error + _EPSILON * abs(value)
        first = np.searchsorted(points, value - slack, "left")
        flags: Flags = first != np.searchsorted(points, value + slack, "right")
        return flags


Leaf = Callable[[Expression], Approximation]


def approximate(
    node: Expression, kind_of: Callable[[Expression], str | None], leaf: Leaf
) -> Approximation:
    """Return the values of an expression that gives numbers or truths.

    `kind_of` tells the kind of a part, and `leaf` gives the values of names, constants
    and all parts that arithmetic on floats cannot follow.
    """

    def are(kind: str, *nodes: Expression) -> bool:
        return all(kind_of(each) == kind for each in nodes)

    def walk(node: Expression) -> Approximation:
        match node:
            case tree.Negate(operand) if are("number", operand):
                found = walk(operand)
                return found._replace(value=-found.value)
            case tree.Arithmetic(op, left, right) if are("number", left, right):
                if op != "**":
                    return _arithmetic(op, walk(left), walk(right), right)
                if (exponent := _small_integer(right, 1, _MAX_EXPONENT)) is not None:
                    return reduce(_product, [walk(left)] * exponent)
            case tree.Compare(op, left, right) if are("number", left, right):
                return _compared(op, walk(left), walk(right))
            case tree.Not(operand) if are("boolean", operand):
                found = walk(operand)
                return found._replace(value=1 - found.value)
            case tree.And(operands) | tree.Or(operands) if operands and are("boolean", *operands):
                pick = np.minimum if isinstance(node, tree.And) else np.maximum
                return reduce(lambda a, b: _picked(pick, a, b), map(walk, operands))
            case tree.If(condition, then, otherwise) if are("boolean", condition) and (
                are("number", then, otherwise) or are("boolean", then, otherwise)
            ):
                return _chosen(walk(condition), walk(then), walk(otherwise))
            case tree.Call(function, arguments) if arguments and are("number", *arguments):
                return _called(function, arguments, walk) or leaf(node)
        return leaf(node)

    with np.errstate(all="ignore"):
        return walk(node)


def _called(function: str, arguments: tuple[Expression, ...], walk: Leaf) -> Approximation | None:
    if function in ("min", "max"):
        pick = np.minimum if function == "min" else np.maximum
        return reduce(lambda a, b: _picked(pick, a, b), map(walk, arguments))
    if function == "sum":
        return reduce(_sum, map(walk, arguments))
    if function == "abs":
        found = walk(arguments[0])
        return found._replace(value=abs(found.value))
    places = _small_integer(arguments[1], 0, _MAX_PLACES) if len(arguments) == 2 else 0
    if function in ("round", "decimal", "floor", "ceiling") and places is not None:
        return _rounded(function, walk(arguments[0]), places)
    return None


def _arithmetic(
    op: str, left: Approximation, right: Approximation, divisor: Expression
) -> Approximation:
    if op == "*":
        return _product(left, right)
    if op != "/":
        return _sum(left, right if op == "+" else right._replace(value=-right.value))
    value = left.value / right.value
    least = np.maximum(abs(right.value) - right.error, 0)
    error = (left.error + abs(value) * right.error) / least
    more = _places_of_reciprocal(divisor)
    places = None if left.places is None or more is None else left.places + more
    return _settled(value, error + _EPSILON * abs(value) + _TINY, places)


def _sum(left: Approximation, right: Approximation) -> Approximation:
    value = left.value + right.value
    error = left.error + right.error + _EPSILON * abs(value)
    return _settled(value, error, _most_places(left, right))


def _product(left: Approximation, right: Approximation) -> Approximation:
    value = left.value * right.value
    error = abs(left.value) * right.error + (abs(right.value) + right.error) * left.error
    places = None if left.places is None or right.places is None else left.places + right.places
    return _settled(value, error + _EPSILON * abs(value) + _TINY, places)


def _compared(op: str, left: Approximation, right: Approximation) -> Approximation:
    doubtful = left.doubtful | right.doubtful
    if _most_places(left, right) is None:
        doubtful = doubtful | (abs(left.value - right.value) <= 2 * (left.error + right.error))
    holds = np.asarray(_COMPARISONS[op](left.value, right.value), np.float64)
    return Approximation(holds, np.where(doubtful, np.inf, 0.0), 0)


def _picked(pick: np.ufunc, left: Approximation, right: Approximation) -> Approximation:
    error = np.maximum(left.error, right.error)
    return Approximation(pick(left.value, right.value), error, _most_places(left, right))


def _chosen(condition: Approximation, then: Approximation, other: Approximation) -> Approximation:
    holds = condition.value == 1
    error = np.where(condition.doubtful, np.inf, np.where(holds, then.error, other.error))
    return Approximation(np.where(holds, then.value, other.value), error, _most_places(then, other))


def _rounded(function: str, number: Approximation, places: int) -> Approximation:
    scale = 10.0**places
    left = None if number.places is None else max(0, number.places - places)
    value = number.value * scale
    scaled = _settled(value, number.error * scale + _EPSILON * abs(value), left)

    def whole(value: Floats) -> Any:
        if function == "round":
            return np.sign(value) * np.floor(abs(value) + 0.5)
        return {"decimal": np.rint, "floor": np.floor, "ceiling": np.ceil}[function](value)

    doubtful = scaled.doubtful
    if scaled.places is None:
        slack = 2 * scaled.error + _EPSILON
        doubtful = doubtful | (whole(scaled.value - slack) != whole(scaled.value + slack))
    value = whole(scaled.value) / scale
    return _settled(value, np.where(doubtful, np.inf, _EPSILON * abs(value)), places)


def _settled(value: Floats, error: Floats, places: int | None) -> Approximation:
    """Take each float to the decimal of so many places that it must be, if these are known."""
    error = np.where(
        abs(value) < 1 / _TINY, np.nan_to_num(error, nan=np.inf, posinf=np.inf), np.inf
    )
    if places is None or places > _MAX_PLACES:
        return Approximation(value, error)
    scale = 10.0**places
    sure = (abs(value) * scale < 1e14) & (error * scale < 0.25)
    if not (sure | np.isinf(error)).all():
        return Approximation(value, error)
    value = np.rint(value * scale) / scale + 0.0
    return Approximation(value, np.where(sure, _EPSILON * abs(value), np.inf), places)


def _most_places(left: Approximation, right: Approximation) -> int | None:
    return None if left.places is None or right.places is None else max(left.places, right.places)


def _small_integer(node: Expression, least: int, most: int) -> int | None:
    number = node.value if isinstance(node, tree.Constant) else None
    fits = isinstance(number, Decimal) and least <= number <= most and number % 1 == 0
    return int(number) if fits else None  # type: ignore[call-overload]


def _places_of_reciprocal(node: Expression) -> int | None:
    """Return how many decimal places a division by this constant adds, if they end."""
    number = node.value if isinstance(node, tree.Constant) else None
    if not isinstance(number, Decimal) or not number or abs(number.adjusted()) > _MAX_PLACES:
        return None
    return next((p for p in range(_MAX_PLACES) if 10**p % Fraction(number) == 0), None)
