"""Functions of ranges: Allen's relations between points and ranges (DMN 1.5, section 10.3.4.7)."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from kb.rules.feel.errors import Fault
from kb.rules.feel.functions.registry import builtin
from kb.rules.feel.operators import comparable, make_range
from kb.values.structured import Months, Range

Point = Decimal | str | date | datetime | time | timedelta | Months
_READERS = {"date", "time", "date and time", "duration"}
_BRACKETED = re.compile(r"\s*[\[(\]].*[\])\[]\s*", re.DOTALL)


class _Ends(NamedTuple):
    """Where a range starts and ends. An excluded end lies just inside its value."""

    start: tuple[Any, ...]
    end: tuple[Any, ...]


class _Ordered:
    """A value that Python orders as FEEL does."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: Any) -> bool:
        left, right = comparable(self.value, other.value)
        return bool(left == right)

    def __lt__(self, other: "_Ordered") -> bool:
        left, right = comparable(self.value, other.value)
        return bool(left < right)

    def __le__(self, other: "_Ordered") -> bool:
        return not other < self


def _ends(given: Any) -> _Ends:
    span = given if isinstance(given, Range) else Range(given, given)
    start = (0, _Ordered(span.start), 0 if span.start_included else 1)
    end = (0, _Ordered(span.end), 0 if span.end_included else -1)
    return _Ends((-1,) if span.op[:1] == "<" else start, (1,) if span.op[:1] == ">" else end)


def _relation(name: str, converse: str, shapes: str, holds: Callable[[_Ends, _Ends], bool]) -> None:
    """Enter a relation and its converse for each shape, such as `pr` for a point and a range."""
    for shape in shapes.split():
        _enter(name, shape, holds)
        if converse:
            _enter(converse, shape[::-1], lambda first, second: holds(second, first))


def _enter(name: str, shape: str, holds: Callable[[_Ends, _Ends], bool]) -> None:
    def pp(point1: Point, point2: Point) -> bool:
        return holds(_ends(point1), _ends(point2))

    def pr(point: Point, range_: Range) -> bool:
        return holds(_ends(point), _ends(range_))

    def rp(range_: Range, point: Point) -> bool:
        return holds(_ends(range_), _ends(point))

    def rr(range1: Range, range2: Range) -> bool:
        return holds(_ends(range1), _ends(range2))

    by_shape: dict[str, Callable[..., bool]] = {"pp": pp, "pr": pr, "rp": rp, "rr": rr}
    builtin(name)(by_shape[shape])


_relation("before", "after", "pp pr rp rr", lambda a, b: a.end < b.start)
_relation("meets", "met by", "rr", lambda a, b: a.end == b.start)
_relation("overlaps", "", "rr", lambda a, b: a.start <= b.end and b.start <= a.end)
_relation(
    "overlaps before", "overlaps after", "rr", lambda a, b: a.start < b.start <= a.end <= b.end
)
_relation("finishes", "finished by", "pr rr", lambda a, b: a.end == b.end and b.start <= a.start)
_relation("during", "includes", "pr rr", lambda a, b: b.start <= a.start and a.end <= b.end)
_relation("starts", "started by", "pr rr", lambda a, b: a.start == b.start and a.end <= b.end)
_relation("coincides", "", "pp rr", lambda a, b: a == b)


@builtin()
def range_(from_: str) -> Range:
    """Read a range whose ends are literals, such as `[18..21)`."""
    # The parser needs the table of functions, so it cannot be imported first.
    from kb.rules.feel import ExpressionError, parse_expression
    from kb.rules.feel.functions.registry import caller
    from kb.rules.model.expression import Between, Call, Constant, Expression

    def literal(node: Expression) -> object:
        match node:
            case Constant(value):
                return value
            case Call(reader, (Constant(str(text)),)) if reader in _READERS:
                return caller(reader, 1)(text)
        return None

    try:
        node = parse_expression(from_, standard=True) if _BRACKETED.fullmatch(from_) else None
    except ExpressionError:
        node = None
    if isinstance(node, Between):
        low, high = literal(node.low), literal(node.high)
        if type(low) is type(high) and not _Ordered(high) < _Ordered(low):
            return make_range(low, high, node.low_included, node.high_included)
    raise Fault(f"expected a range such as [18..21), found {from_[:30]!r}")
