"""The expressions of a program.

They are those of `kb.rules.model.expression`, and the few nodes below. Only a name, a constant or
an `If` may be null. Conditions are true or false, and no operator meets a null or a zero divisor,
so an engine may evaluate every operand of `And` and `Or`. Beside FEEL's functions there are:

- `nearest(x)`: the nearest whole number, on a tie either one;
- `digits(text, start, length)`: the number that stands at a position, which counts from 1;
- `trim(text)`: the text without spaces at its ends;
- `well formed(x)`: whether an input is of its kind, in the form that the engine needs.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal

from kb.errors import KBError
from kb.rules.model.expression import (
    FALSE,
    NULL,
    TRUE,
    And,
    Arithmetic,
    Call,
    Compare,
    Constant,
    Expression,
    If,
    In,
    Name,
    Negate,
    Not,
    Or,
    Path,
    free_names,
)
from kb.rules.model.formula import Test
from kb.rules.model.rule import Condition
from kb.rules.policies.logic import any_of, choice, negation, number
from kb.values.attribute import NUMERIC, Kind, Value, write_value
from kb.values.typed import from_python, to_python

# Engines parse by recursion, so long chains are built as shallow trees of this width.
WIDTH = 16
# Between the items of a list, where a format has no lists.
SEPARATOR = "; "
ZERO = number(0)

# Pairs of a condition and a value.
Choices = Sequence[tuple[Expression, Expression]]

_CONSTANT_KINDS: dict[type, Kind] = {
    bool: "boolean",
    Decimal: "number",
    str: "symbol",
    date: "date",
    time: "time",
}
_TEXTS = ("trim", "lower case", "upper case", "substring before", "substring after")
_TESTS = ("well formed", "contains", "starts with", "ends with", "list contains")
# All other functions give numbers.
_CALL_KINDS: dict[str, Kind] = {
    **dict.fromkeys((*_TEXTS, "day of week", "month of year"), "symbol"),
    **dict.fromkeys(_TESTS, "boolean"),
    "today": "date",
}


class Refusal(KBError):
    """A format cannot behave as `kb` does. The message gives the reason."""


@dataclass(frozen=True)
class Premise(Expression):
    """The conditions of one rule, marked so that a file can tell which rule they belong to."""

    condition: Expression
    decision: str
    rule: str
    note: str


@dataclass(frozen=True)
class Items(Expression):
    """The list of those `values` whose condition holds."""

    conditions: tuple[Expression, ...]
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Verbatim(Expression):
    """A formula from a DMN model. It is written as it stands, with FEEL's own rules for null."""

    formula: Expression


class Names:
    """Hands out names that differ from one another, even in case, and from those `taken`."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}
        self._numbers: dict[str, int] = {}

    def fresh(self, wish: str) -> str:
        name = wish
        while name.casefold() in self._taken:
            self._numbers[wish] = self._numbers.get(wish, 1) + 1
            name = f"{wish}_{self._numbers[wish]}"
        self._taken.add(name.casefold())
        return name


def constant(kind: Kind, value: Value | None) -> Constant:
    """Return one of the engine's values as a node. An interval is its text."""
    return Constant(write_value(value) if isinstance(value, tuple) else to_python(kind, value))


def constant_text(node: Constant) -> str:
    """Write a constant as answers show it."""
    return write_value(from_python(kind_of(node, {}), node.value))


def missing(name: str) -> Test:
    """Return the test whether an attribute or a definition is null."""
    return Test(Condition(name, "missing"))


def where_present(name: str, test: Expression) -> Expression:
    """Return a test that is false where an attribute is missing."""
    return FALSE if test == FALSE else If(missing(name), FALSE, test)


def either(first: Expression, second: Expression) -> Expression:
    """Return whether one of two tests holds, with the second evaluated only if the first fails."""
    return first if second == FALSE else choice(first, TRUE, second)


def among(operand: Expression, values: Iterable[Expression]) -> Expression:
    """Return whether an operand equals one of some values."""
    options = tuple(values)
    if len(options) == 1:
        return Compare("=", operand, options[0])
    return In(operand, options) if options else FALSE


def has_status(status: Expression, word: str) -> Expression:
    return Compare("=", status, Constant(word))


def comparison(condition: Condition, kind: Kind) -> Expression:
    """Return what a condition asks of a value that is not missing."""
    name, values = Name(condition.attribute), [constant(kind, each) for each in condition.values]
    match condition.op:
        case "missing":
            return FALSE
        case "holds":
            return name
        case "in":
            return among(name, values)
        case "not in":
            return negation(among(name, values))
        case "~":
            raise Refusal(
                f"it has no exact test for the similarity of intervals, as in {condition.text}"
            )
        case op:
            return Compare(op, name, values[0])


def first_of(choices: Choices, otherwise: Expression = NULL) -> Expression:
    """Return the first value whose condition holds."""
    if len(choices) > WIDTH:
        size = max(WIDTH, math.ceil(len(choices) / WIDTH))
        blocks = [choices[start : start + size] for start in range(0, len(choices), size)]
        choices = [(any_of(when for when, _ in block), first_of(block)) for block in blocks]
    for condition, value in reversed(choices):
        otherwise = choice(condition, value, otherwise)
    return otherwise


def kind_of(tree: Expression, kinds: Mapping[str, Kind]) -> Kind:
    """Return the kind of an expression's value; `any` for a list, and for null."""
    match tree:
        case Name(name):
            return kinds[name]
        case Constant(value):
            found = (kind for cls, kind in _CONSTANT_KINDS.items() if isinstance(value, cls))
            return next(found, "any")
        case Test() | Premise() | And() | Or() | Not() | Compare() | In():
            return "boolean"
        case If(_, then, otherwise):
            kind = kind_of(then, kinds)
            return kind_of(otherwise, kinds) if kind == "any" else kind
        case Call("min" | "max", (first, *_)):
            return kind_of(first, kinds)
        case Call(function, _):
            return _CALL_KINDS.get(function, "number")
        case Arithmetic(_, operand, _) | Negate(operand):
            kind = kind_of(operand, kinds)
            return "number" if kind in NUMERIC else kind
        case Path():
            return "number"
    return "any"


def names_in(tree: Expression) -> Iterator[str]:
    """Yield each name that an expression reads, as often as it does."""
    stack = [tree]
    while stack:
        match node := stack.pop():
            case Name(name) | Test(Condition(attribute=name)):
                yield name
            case Verbatim(formula):
                yield from free_names(formula)
            case _:
                stack += node.children()


def if_chain(tree: Expression) -> tuple[Choices, Expression]:
    """Take `if … else if …` apart, into the arguments of `first_of`."""
    choices = []
    while isinstance(tree, If):
        choices.append((tree.condition, tree.then))
        tree = tree.otherwise
    return choices, tree
