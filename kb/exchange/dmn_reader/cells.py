"""The test in a cell of a decision table, as conditions on one attribute."""

from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from kb.exchange.dmn_reader.tables import TESTED
from kb.rules.model import expression as tree
from kb.rules.model.expression import TRUE, Constant, Expression
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import ORDER_OPS, Condition, Op
from kb.rules.model.valueset import Conjunction, ValueSet
from kb.values.attribute import ORDERED, Attribute, Value
from kb.values.typed import from_python

# Alternatives, each of conditions that must all hold.
Options = list[Conjunction]

_CLASSES: dict[str, tuple[type, ...]] = {
    "symbol": (str,),
    "boolean": (bool,),
    "number": (Decimal,),
    "integer": (Decimal,),
    "date": (date, datetime),
    "time": (time,),
}
_TEST_PARTS = (
    *(tree.Not, tree.And, tree.Or, tree.In, tree.Compare),
    *(tree.Between, tree.UnaryTest, tree.ListOf),
)


class _NotSimpleError(Exception):
    """A test is more than a comparison of the attribute with constants of its kind."""


def conditions_of(test: Expression, attribute: Attribute) -> Options | None:
    """Return the conditions that hold just where a test of `TESTED` is true.

    Returns None if the test needs a formula. As in FEEL, null differs from every value, and is
    neither inside nor outside a range.

    >>> from kb.rules.feel import parse_tests
    >>> options = conditions_of(parse_tests("not([1..5), 9)", TESTED), Attribute("n", "number"))
    >>> [" and ".join(each.text for each in option) for option in options]
    ['n < 1', 'n >= 5 and n < 9', 'n > 9']
    """
    if test == TRUE:
        return [()]
    try:
        values = [_value(each, attribute) for each in constants_in(test)]
        named = Condition(attribute.name, "in", tuple(each for each in values if each is not None))
        return _outcomes(test, DomainPartition(attribute, [named])).true.to_conditions()
    except _NotSimpleError:
        return None


def constants_in(test: Expression) -> Iterator[Expression]:
    """Yield what a test compares `TESTED` with, as far as that reads no name."""
    match test:
        case Constant() | tree.Call("date" | "time" | "date and time" | "duration", (Constant(),)):
            if test is not TRUE:
                yield test
        case tree.In(operand) | tree.Compare(_, operand) if operand != TESTED:
            return
        case _ if isinstance(test, _TEST_PARTS):
            for child in test.children():
                yield from constants_in(child)


def listed_values(test: Expression) -> list[object]:
    """Return the values of a test that only lists some, in their order; else none."""
    match test:
        case tree.And((first, second)):
            inner = listed_values(second)
            return [each for each in listed_values(first) if each in inner or not inner] or inner
        case tree.In(_, (tree.ListOf(items),)) | tree.In(_, items):
            values = [each.value for each in items if isinstance(each, Constant)]
            return values if len(values) == len(items) else []
    return []


def _value(node: Expression, attribute: Attribute) -> Value | None:
    if not isinstance(node, Constant):
        raise _NotSimpleError
    if node.value is None and attribute.kind in _CLASSES:
        return None
    # A condition cannot name a zone, nor a text that a case would lose in the reading.
    is_plain = not getattr(node.value, "tzinfo", None) and node.value != ""
    if type(node.value) not in _CLASSES.get(attribute.kind, ()) or not is_plain:
        raise _NotSimpleError
    try:
        value: Value = from_python(attribute.kind.replace("integer", "number"), node.value)
    except ValueError:
        raise _NotSimpleError from None
    return value


class _Outcomes(NamedTuple):
    """The values for which a test is true, and those for which it is false. It is null else."""

    true: ValueSet
    false: ValueSet

    def negated(self) -> "_Outcomes":
        return _Outcomes(self.false, self.true)

    def either(self, other: "_Outcomes") -> "_Outcomes":
        return _Outcomes(self.true | other.true, self.false & other.false)

    def both(self, other: "_Outcomes") -> "_Outcomes":
        return _Outcomes(self.true & other.true, self.false | other.false)


def _outcomes(test: Expression, partition: DomainPartition) -> _Outcomes:
    match test:
        case tree.Not(operand):
            return _outcomes(operand, partition).negated()
        case tree.And(operands):
            return reduce(_Outcomes.both, (_outcomes(each, partition) for each in operands))
        case tree.Or(operands):
            return reduce(_Outcomes.either, (_outcomes(each, partition) for each in operands))
        case tree.In(operand, tests) if operand == TESTED:
            return _among(tests, partition)
        case tree.Compare(op, operand, limit) if operand == TESTED:
            return _compared(op, limit, partition)
    raise _NotSimpleError


def _among(tests: tuple[Expression, ...], partition: DomainPartition) -> _Outcomes:
    listed: list[Expression] = []
    others = []
    for test in tests:
        match test:
            case tree.UnaryTest(op, limit):
                others.append(_compared(op, limit, partition))
            case tree.Between(low, high, low_included, high_included):
                above = _compared(">=" if low_included else ">", low, partition)
                below = _compared("<=" if high_included else "<", high, partition)
                others.append(above.both(below))
            case _:
                listed += test.items if isinstance(test, tree.ListOf) else (test,)
    return reduce(_Outcomes.either, others, _equal_to(listed, partition))


def _equal_to(values: list[Expression], partition: DomainPartition) -> _Outcomes:
    equal = ValueSet.around(partition, [_value(each, partition.attribute) for each in values])
    return _Outcomes(equal, equal.complement())


def _compared(op: Op, limit: Expression, partition: DomainPartition) -> _Outcomes:
    if op not in ORDER_OPS:
        equal = _equal_to([limit], partition)
        return equal if op == "=" else equal.negated()
    attribute = partition.attribute
    if attribute.kind not in ORDERED or (value := _value(limit, attribute)) is None:
        raise _NotSimpleError
    true = ValueSet.meeting(partition, [Condition(attribute.name, op, value)])
    return _Outcomes(true, true.complement().without_missing())
