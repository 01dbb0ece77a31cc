"""The evaluator of each node that only combines the values of its parts.

Each function takes a node, the evaluators of its children in order, and whether to be lenient.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal, DecimalException
from typing import Any

from kb.rules.feel import operators
from kb.rules.feel.errors import Fault
from kb.rules.feel.functions import caller
from kb.rules.feel.operators import NUMBER_OPERATIONS, ORDERS, truth
from kb.rules.model import expression as tree
from kb.rules.model.expression import CLOCK, ITEM, NULL, Name

Scope = Mapping[str, Any]
Evaluator = Callable[[Scope], Any]
Parts = Sequence[Evaluator]

_COMPARISONS = ORDERS | {"=": operator.eq, "!=": operator.ne}


class Known:
    """An evaluator whose value is known while compiling."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __call__(self, scope: Scope) -> Any:
        return self.value


def guarded(operation: Callable[..., Any], lenient: bool) -> Callable[..., Any]:
    """Return an operation that gives null for a fault, if `lenient`."""

    def null_for_fault(*values: object) -> object:
        try:
            return operation(*values)
        except Fault:
            return None

    return null_for_fault if lenient else operation


def applying(operation: Callable[..., Any], parts: Parts, lenient: bool) -> Evaluator:
    """Return an evaluator that applies an operation to the values of the parts."""
    apply = guarded(operation, lenient)
    match parts:
        case (only,):
            return lambda scope: apply(only(scope))
        case (first, second):
            return lambda scope: apply(first(scope), second(scope))
    return lambda scope: apply(*[part(scope) for part in parts])


def constant(node: tree.Constant, parts: Parts, lenient: bool) -> Evaluator:
    return Known(node.value)


def name(node: Name | tree.Field, parts: Parts, lenient: bool) -> Evaluator:
    key = node.name
    if lenient or isinstance(node, Name):
        return lambda scope: scope.get(key)
    return lambda scope: (
        scope[key] if key in scope else operators.select(scope.get(ITEM), key, lenient=False)
    )


def arithmetic(node: tree.Arithmetic, parts: Parts, lenient: bool) -> Evaluator:
    def calculate(left: object, right: object) -> object:
        if not lenient and isinstance(left, date):
            left, right = _aligned(left, right)
        elif not lenient and isinstance(right, date):
            right, left = _aligned(right, left)
        return operators.calculate(node.op, left, right)

    return _binary(node, parts, NUMBER_OPERATIONS[node.op], guarded(calculate, lenient))


def comparison(node: tree.Compare, parts: Parts, lenient: bool) -> Evaluator:
    op, spreads = node.op, not lenient and NULL not in (node.left, node.right)

    def compare(left: object, right: object) -> object:
        if type(left) is str and type(right) is str:
            return _COMPARISONS[op](left, right)
        if spreads and (left is None or right is None):
            return None
        if lenient and op not in ORDERS:
            left, right = _to_the_second(left), _to_the_second(right)
        elif not lenient and isinstance(left, date):
            left, right = _aligned(left, right)
        return operators.compare(op, left, right)

    return _binary(node, parts, _COMPARISONS[op], guarded(compare, lenient))


def _operand(node: tree.Expression, part: Evaluator) -> tuple[str, object, Evaluator | None]:
    """Return an operand's name if it has one; else its value if that is known, or its evaluator."""
    if type(part) is Known:
        return "", part.value, None
    return node.name if type(node) is Name else "", None, part


def _binary(
    node: tree.Arithmetic | tree.Compare,
    parts: Parts,
    on_numbers: Callable[[Decimal, Decimal], object],
    on_any: Callable[[object, object], object],
) -> Evaluator:
    """Most time goes here, so names and constants are read without a call, and numbers go first."""
    left_name, left_value, left = _operand(node.left, parts[0])
    right_name, right_value, right = _operand(node.right, parts[1])

    def run(scope: Scope) -> object:
        a = scope.get(left_name) if left_name else left(scope) if left else left_value
        b = scope.get(right_name) if right_name else right(scope) if right else right_value
        if type(a) is Decimal and type(b) is Decimal:
            try:
                return on_numbers(a, b)
            except DecimalException:
                # The general way finds the same error, and words it.
                pass
        return on_any(a, b)

    return run


def minus(node: tree.Negate, parts: Parts, lenient: bool) -> Evaluator:
    return applying(operators.negate, parts, lenient)


def negation(node: tree.Not, parts: Parts, lenient: bool) -> Evaluator:
    return applying(lambda value: None if truth(value) is None else not value, parts, lenient)


def junction(node: tree.And | tree.Or, parts: Parts, lenient: bool) -> Evaluator:
    settles, check = isinstance(node, tree.Or), guarded(truth, lenient)
    neutral = not settles

    def run(scope: Scope) -> object:
        result: object = neutral
        for part in parts:
            value = part(scope)
            if value is settles:
                return settles
            if value is not neutral:
                result = check(value)
        return result

    return run


def conditional(node: tree.If, parts: Parts, lenient: bool) -> Evaluator:
    condition, then, otherwise = parts

    def run(scope: Scope) -> object:
        holds = condition(scope)
        if holds is True:
            return then(scope)
        return otherwise(scope) if holds is False or lenient else truth(holds)

    return run


def membership(node: tree.In, parts: Parts, lenient: bool) -> Evaluator:
    operand, *tests = parts
    passes = guarded(operators.passes, lenient)
    spreads = not lenient and NULL not in node.walk()

    def run(scope: Scope) -> bool | None:
        value = operand(scope)
        if value is None and spreads:
            return None
        result: bool | None = False
        for test in tests:
            against = test(scope)
            passed = None if against is None and spreads else passes(value, against)
            if passed:
                return True
            if passed is None:
                result = None
        return result

    return run


def between(node: tree.Between, parts: Parts, lenient: bool) -> Evaluator:
    included = node.low_included, node.high_included
    return applying(lambda low, high: operators.make_range(low, high, *included), parts, lenient)


def unary_test(node: tree.UnaryTest, parts: Parts, lenient: bool) -> Evaluator:
    return applying(lambda limit: operators.open_range(node.op, limit), parts, lenient)


def instance_of(node: tree.InstanceOf, parts: Parts, lenient: bool) -> Evaluator:
    def is_instance(value: object) -> bool:
        return node.type.name == "Null" if value is None else operators.conforms(value, node.type)

    return applying(is_instance, parts, lenient)


def list_of(node: tree.ListOf, parts: Parts, lenient: bool) -> Evaluator:
    return lambda scope: [part(scope) for part in parts]


def path(node: tree.Path, parts: Parts, lenient: bool) -> Evaluator:
    def select(value: object) -> object:
        if type(value) is date and not lenient:
            value = _moment(value, None)
        return operators.select(value, node.key, lenient=lenient)

    return applying(select, parts, lenient)


def call(node: tree.Call, parts: Parts, lenient: bool) -> Evaluator:
    match node:
        case tree.Call("now", ()):
            return _clock
        case tree.Call("today", ()):
            return lambda scope: _clock(scope).date()
    return applying(caller(node.function, len(parts)), parts, lenient)


def _clock(scope: Scope) -> datetime:
    now: datetime | None = scope.get(CLOCK)
    return now or datetime.now().astimezone()


def _aligned(day: date, other: object) -> tuple[object, object]:
    """In rules, a date is also its midnight, and beside a zone a local time is one in UTC."""
    if isinstance(other, datetime) or (isinstance(other, date) and isinstance(day, datetime)):
        zone = UTC if getattr(day, "tzinfo", None) or getattr(other, "tzinfo", None) else None
        return _moment(day, zone), _moment(other, zone)
    if isinstance(other, timedelta) and (other.seconds or other.microseconds):
        return _moment(day, None), other
    return day, other


def _moment(day: date, zone: tzinfo | None) -> datetime:
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    return moment.replace(tzinfo=moment.tzinfo or zone)


def _to_the_second(value: object) -> object:
    """In DMN, times are equal if they fall in the same second."""
    return value.replace(microsecond=0) if isinstance(value, datetime | time) else value
