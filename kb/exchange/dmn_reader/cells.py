"""The test in a cell of a decision table, as conditions on one attribute."""

from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from itertools import groupby

from kb.exchange.dmn_reader.tables import TESTED
from kb.rules.model import expression as tree
from kb.rules.model.expression import TRUE, Constant, Expression
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import ORDER_OPS, Condition, Op
from kb.values.attribute import ORDERED, Attribute, Value
from kb.values.typed import from_python

# Alternatives, each of conditions that must all hold.
Options = list[tuple[Condition, ...]]

_CLASSES: dict[str, tuple[type, ...]] = {
    "symbol": (str,),
    "boolean": (bool,),
    "number": (Decimal,),
    "integer": (Decimal,),
    "date": (date, datetime),
    "time": (time,),
}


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
        partition = DomainPartition(attribute, [named])
        return _options(partition, _outcomes(test, partition)[0])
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
        case tree.Not() | tree.And() | tree.Or() | tree.In() | tree.Compare():
            for child in test.children():
                yield from constants_in(child)
        case tree.Between() | tree.UnaryTest() | tree.ListOf():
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


def _outcomes(test: Expression, partition: DomainPartition) -> tuple[set[int], set[int]]:
    """Return the cells of the partition in which a test is true, and those in which it is false."""
    match test:
        case tree.Not(operand):
            true, false = _outcomes(operand, partition)
            return false, true
        case tree.And(operands):
            trues, falses = zip(*(_outcomes(each, partition) for each in operands), strict=True)
            return set.intersection(*trues), set.union(*falses)
        case tree.Or(operands):
            trues, falses = zip(*(_outcomes(each, partition) for each in operands), strict=True)
            return set.union(*trues), set.intersection(*falses)
        case tree.In(operand, tests) if operand == TESTED:
            return _among(tests, partition)
        case tree.Compare(op, operand, limit) if operand == TESTED:
            return _compared(op, limit, partition)
    raise _NotSimpleError


def _among(tests: tuple[Expression, ...], partition: DomainPartition) -> tuple[set[int], set[int]]:
    listed, others = set(), []
    for test in tests:
        match test:
            case tree.UnaryTest(op, limit):
                others.append(tree.Compare(op, TESTED, limit))
            case tree.Between(low, high, low_included, high_included):
                above = tree.Compare(">=" if low_included else ">", TESTED, low)
                below = tree.Compare("<=" if high_included else "<", TESTED, high)
                others.append(tree.And((above, below)))  # type: ignore[arg-type]
            case _:
                items = test.items if isinstance(test, tree.ListOf) else (test,)
                listed |= {partition.cell(_value(each, partition.attribute)) for each in items}
    everything = set(range(partition.missing + 1))
    true, false = _outcomes(tree.Or(tuple(others)), partition) if others else (set(), everything)
    return true | listed, false - listed


def _compared(op: Op, limit: Expression, partition: DomainPartition) -> tuple[set[int], set[int]]:
    attribute, present = partition.attribute, set(range(partition.missing))
    value = _value(limit, attribute)
    if op not in ORDER_OPS:
        equal = {partition.cell(value)}
        unequal = (present | {partition.missing}) - equal
        return (equal, unequal) if op == "=" else (unequal, equal)
    if attribute.kind not in ORDERED or value is None:
        raise _NotSimpleError
    spans = partition.spans(Condition(attribute.name, op, value))
    true = {cell for span in spans for cell in range(*span)}
    return true, present - true


def _options(partition: DomainPartition, cells: set[int]) -> Options:
    name = partition.attribute.name
    missing: Options = [(Condition(name, "missing"),)] if partition.missing in cells else []
    inside = [point for point in partition.points if partition.cell(point) in cells]
    outside = [point for point in partition.points if partition.cell(point) not in cells]
    unnamed = set(range(0, partition.missing, 2)) if partition.ordered else {0}
    if unnamed <= cells and outside:
        return [(_listing(name, outside, "!=", "not in"),), *missing]
    if unnamed <= cells:
        return [()] if missing else [(Condition(name, "not in", ()),)]
    if unnamed.isdisjoint(cells):
        return [(_listing(name, inside, "=", "in"),), *missing] if inside else missing
    return [*_ranges(partition, cells), *missing]


def _listing(name: str, values: list[Value], one: Op, several: Op) -> Condition:
    if len(values) == 1:
        return Condition(name, one, values[0])
    return Condition(name, several, tuple(values))


def _ranges(partition: DomainPartition, cells: set[int]) -> Iterator[tuple[Condition, ...]]:
    """Yield the bounds of each run of neighbouring cells. The odd cells are the named points."""
    name, points = partition.attribute.name, partition.points
    for inside, run in groupby(range(partition.missing), cells.__contains__):
        if not inside:
            continue
        first, *rest = run
        last, bounds = rest[-1] if rest else first, []
        if first == last and first % 2:
            yield (Condition(name, "=", points[first // 2]),)
            continue
        if first:
            bounds.append(Condition(name, ">=" if first % 2 else ">", points[(first - 1) // 2]))
        if last < partition.missing - 1:
            bounds.append(Condition(name, "<=" if last % 2 else "<", points[last // 2]))
        yield tuple(bounds)
