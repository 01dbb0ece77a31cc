"""The simple tests and literals of FEEL, the language in the cells of a DMN table."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from kb.errors import RuleError
from kb.exchange.clauses import scalar
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import ORDER_OPS, Condition, Op
from kb.values.attribute import Attribute, Value, write_value
from kb.values.spelling import read_date, read_number

# Alternatives, each of conditions that must all hold.
Options = list[tuple[Condition, ...]]

# Words that would end a name.
_KEYWORDS_TEXT = (
    "and or not in if then else for return some every satisfies between instance of function "
    "external true false null"
)
KEYWORDS = frozenset(_KEYWORDS_TEXT.split())
_STRING = r'"(?:[^"\\]|\\.)*"'
_VALUE = rf"{_STRING}|-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?|true|false"
_VALUE += rf"|(?:date|date and time)\s*\(\s*{_STRING}\s*\)|@{_STRING}"
_TEST = re.compile(
    rf"\s*(?:(?P<null>null)|(?:(?P<op>[<>!]?=|[<>])\s*)?(?P<value>{_VALUE})"
    rf"|(?P<open>[\[(\]])\s*(?P<low>{_VALUE})\s*\.\.\s*(?P<high>{_VALUE})\s*(?P<close>[\])\[]))"
    r"\s*(?:,(?!\s*\Z)|\Z)",
    re.ASCII | re.DOTALL,
)
_NEGATION = re.compile(r"not\s*\((.*)\)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{6})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
_OPS: dict[str | None, Op] = {
    None: "=",
    "=": "=",
    "!=": "!=",
    "<": "<",
    "<=": "<=",
    ">": ">",
    ">=": ">=",
}


class Constant(NamedTuple):
    """A value, and its type: string, number, boolean or date."""

    value: str | float
    type: str


class Entry(NamedTuple):
    """A cell: one of `options`, each a conjunction, holds; or, if `negated`, none does."""

    options: list[list[tuple[Op, Constant | None]]]
    negated: bool = False

    @property
    def constants(self) -> list[Constant]:
        return [constant for option in self.options for _, constant in option if constant]

    @property
    def compares(self) -> bool:
        return any(op in ORDER_OPS for option in self.options for op, _ in option)

    @property
    def listed(self) -> bool:
        """Whether it only lists values."""
        ops = {op for option in self.options for op, _ in option}
        return not self.negated and ops <= {"=", "missing"}


def read_entry(text: str) -> Entry | None:
    """Read a cell of tests; None if it matches anything. Raises RuleError.

    >>> read_entry('not("a", null)')
    Entry(options=[[('=', Constant(value='a', type='string'))], [('missing', None)]], negated=True)
    """
    if text in ("", "-"):
        return None
    negation = _NEGATION.fullmatch(text)
    tests, at, entry = negation[1] if negation else text, 0, Entry([], bool(negation))
    while at < len(tests) or not at:
        if not (test := _TEST.match(tests, at)):
            raise RuleError(f"expected values, ranges, not(...), null or -, found {text[:60]!r}")
        if test["null"]:
            entry.options.append([("missing", None)])
        elif test["value"]:
            entry.options.append([(_OPS[test["op"]], read_constant(test["value"]))])
        else:
            low, high = read_constant(test["low"]), read_constant(test["high"])
            entry.options.append(
                [
                    (">=" if test["open"] == "[" else ">", low),
                    ("<=" if test["close"] == "]" else "<", high),
                ]
            )
        at = test.end()
    return entry


def read_constant(text: str) -> Constant:
    """Read a literal. Raises RuleError."""
    if re.fullmatch(_VALUE, text, re.ASCII | re.DOTALL):
        if text in ("true", "false"):
            return Constant(text, "boolean")
        if text[0] == '"':
            return Constant(_unescaped(text[1:-1]), "string")
        if text[0] in "d@":
            if day := read_date(text.split('"')[1], "ymd"):
                return Constant(day, "date")
        elif (number := read_number(text)) is not None:
            return Constant(number, "number")
    raise RuleError(f"expected a string, number, truth value or date, found {text[:60]!r}")


def _unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2]
        return chr(int(code, 16)) if code else _ESCAPED.get(match[3], match[0])

    try:
        return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16")
    except ValueError:
        raise RuleError(f"the string {text[:60]!r} escapes no character") from None


def conditions_of(entries: Sequence[Entry], attribute: Attribute) -> Options:
    """Return what some cells together ask of an attribute."""
    name = attribute.name
    named = tuple(constant.value for entry in entries for constant in entry.constants)
    scale = DomainPartition(attribute, [Condition(name, "in", named)])
    cells = set.intersection(*(_matched(scale, entry) for entry in entries))
    found: Options = [(Condition(name, "missing"),)] if scale.missing in cells else []
    inside, outside = _points(scale, cells)
    gaps = _gaps(scale)
    if gaps <= cells and outside:
        return [(_among(name, outside, "!=", "not in"),), *found]
    if gaps.isdisjoint(cells):
        return [(_among(name, inside, "=", "in"),), *found] if inside else found
    if gaps <= cells:
        return [()] if found else [(Condition(name, "not in", ()),)]
    return [*_ranges(scale, cells), *found]


def write_entry(conditions: Sequence[Condition], attribute: Attribute) -> str | None:
    """Write conditions on one attribute as one cell; None if no value meets them all.

    >>> n = Attribute("n", "number")
    >>> write_entry([Condition("n", ">=", 1.0), Condition("n", "!=", 2.5)], n)
    '[1..2.5), > 2.5'
    """
    scale = DomainPartition(attribute, conditions)
    cells = _cells(scale, conditions)
    if scale.missing in cells:
        return "null"
    inside, outside = ([*map(write_constant, each)] for each in _points(scale, cells))
    if _gaps(scale) <= cells:
        return f"not({', '.join([*outside, 'null'])})"
    tests = map(_range_text, _ranges(scale, cells)) if scale.ordered else inside
    return ", ".join(tests) or None


def write_constant(value: Value) -> str:
    """Write a literal. The numbers of DMN 1.3 have no exponent."""
    value = scalar(value)
    if isinstance(value, str):
        escaped = re.sub(r"[\x00-\x1f\ufffe\uffff]", _escape, re.sub(r'["\\]', r"\\\g<0>", value))
        return f'"{escaped}"'
    return format(Decimal(write_value(value)), "f")


def _matched(scale: DomainPartition, entry: Entry) -> set[int]:
    """As in FEEL, null differs from every value, but is neither inside nor outside a range."""
    name, cells = scale.attribute.name, set()
    for option in entry.options:
        cells |= _cells(scale, [Condition(name, op, each and each.value) for op, each in option])
        if option[0][0] == "!=":
            cells.add(scale.missing)
    return set(range(scale.missing + (not entry.compares))) - cells if entry.negated else cells


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def _cells(scale: DomainPartition, conditions: Sequence[Condition]) -> set[int]:
    met = ({cell for span in scale.spans(each) for cell in range(*span)} for each in conditions)
    return set.intersection(*met)


def _gaps(scale: DomainPartition) -> set[int]:
    """Return the cells of the values that no condition names."""
    return set(range(0, scale.missing, 2)) if scale.ordered else {0}


def _points(scale: DomainPartition, cells: set[int]) -> tuple[list[Value], list[Value]]:
    """Return the named values that lie in these cells, and those that do not."""
    inside = [point for point in scale.points if scale.cell(point) in cells]
    return inside, [point for point in scale.points if scale.cell(point) not in cells]


def _among(name: str, values: list[Value], one: Op, several: Op) -> Condition:
    return (
        Condition(name, one, values[0])
        if len(values) == 1
        else Condition(name, several, tuple(values))
    )


def _ranges(scale: DomainPartition, cells: set[int]) -> Iterator[tuple[Condition, ...]]:
    name, points = scale.attribute.name, scale.points
    for _, run in groupby(
        enumerate(sorted(cells - {scale.missing})), lambda pair: pair[1] - pair[0]
    ):
        first, *rest = (cell for _, cell in run)
        last, bounds = rest[-1] if rest else first, []
        if first == last and first % 2:
            yield (Condition(name, "=", points[first // 2]),)
            continue
        if first:
            bounds.append(Condition(name, ">=" if first % 2 else ">", points[(first - 1) // 2]))
        if last < scale.missing - 1:
            bounds.append(Condition(name, "<=" if last % 2 else "<", points[last // 2]))
        yield tuple(bounds)


def _range_text(bounds: tuple[Condition, ...]) -> str:
    ends = [write_constant(each.values[0]) for each in bounds]
    if len(bounds) == 1:
        return f"{bounds[0].op} {ends[0]}".removeprefix("= ")
    opening, closing = "[" if bounds[0].op == ">=" else "(", "]" if bounds[1].op == "<=" else ")"
    return f"{opening}{ends[0]}..{ends[1]}{closing}"
