"""Checking the types in a written formula, and finding the kinds of the names that it reads."""

from collections.abc import Iterable, MutableMapping
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Literal

from kb.errors import LimitError, unknown_name
from kb.rules.feel.errors import ExpressionError, Fault
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.feel.functions.registry import caller, forms
from kb.rules.feel.limits import restart_steps
from kb.rules.feel.operators import ORDERS, PROPERTIES, TYPE_NAMES
from kb.rules.model import expression as tree
from kb.rules.model.expression import Expression, bound_names
from kb.rules.model.expression_text import expression_text
from kb.values.attribute import Kind
from kb.values.structured import Months

# The kind `any` fits everywhere, and is checked when the formula runs. None is not yet known.
_Type = Kind | Literal["duration", "list", "record"] | None

_OF_CLASS: dict[type, _Type] = {
    Decimal: "number",
    int: "number",
    str: "symbol",
    bool: "boolean",
    date: "date",
    datetime: "date",
    time: "time",
    timedelta: "duration",
    Months: "duration",
    list: "list",
    dict: "record",
}
_ARITHMETIC: dict[tuple[_Type, str, _Type], _Type] = {
    **{("number", op, "number"): "number" for op in ("+", "-", "*", "/", "**")},
    ("symbol", "+", "symbol"): "symbol",
    ("date", "-", "date"): "duration",
    ("time", "-", "time"): "duration",
    **{("date", op, "duration"): "date" for op in "+-"},
    **{("time", op, "duration"): "time" for op in "+-"},
    **{("duration", op, "duration"): "duration" for op in "+-"},
    **{("duration", op, "number"): "duration" for op in "*/"},
    ("duration", "+", "date"): "date",
    ("duration", "+", "time"): "time",
    ("number", "*", "duration"): "duration",
    ("duration", "/", "duration"): "number",
}
_WORDS: dict[_Type, str] = {"symbol": "text", "boolean": "true or false", "interval": "an interval"}


def infer_kinds(
    expression: Expression,
    kinds: MutableMapping[str, Kind],
    *,
    expected: Kind | None = None,
    guess: bool = True,
) -> Kind | None:
    """Check the types in an expression, and return the kind of its value.

    Args:
        expression: The tree.
        kinds: The kinds of names. It gains those that their use here shows.
        expected: The kind that the value must have, if any.
        guess: Whether to take the likeliest kind where several fit, such as a number for each
            name in `a + b`. Check all formulas without it first, since another may show more.

    Returns:
        The kind, which is `any` for a duration, a list or a record, or None if nothing shows it.

    Raises:
        ExpressionError: An operator or a function cannot take what it is given.

    >>> from kb.rules.feel import parse_expression
    >>> kinds = {}
    >>> infer_kinds(parse_expression("years(born, today()) > limit"), kinds), kinds
    ('boolean', {'born': 'date', 'limit': 'number'})
    """
    restart_steps()
    checker = _Checker(kinds, guess)
    return _as_kind(checker.require(expression, expected or checker.last_resort))


def _as_kind(found: _Type) -> Kind | None:
    return "any" if found in ("duration", "list", "record") else found


def _general(kind: _Type) -> _Type:
    return "number" if kind == "integer" else kind


def _words(kind: _Type) -> str:
    return _WORDS.get(kind, f"a {kind}")


def _shown(node: Expression) -> str:
    text = expression_text(node)
    return text if len(text) <= 40 else text[:37] + "..."


@dataclass(frozen=True)
class _Checker:
    kinds: MutableMapping[str, Kind]
    guess: bool
    bound: frozenset[str] = frozenset()

    @property
    def last_resort(self) -> _Type:
        """The type of a name that may hold anything, such as an item of a list."""
        return "any" if self.guess else None

    def require(self, node: Expression, wanted: _Type) -> _Type:
        """Return the type of a node, which must fit `wanted`."""
        wanted = _general(wanted)
        found = self._type(node, wanted)
        if found not in (None, "any") and wanted not in (None, "any", found):
            cause = f"expected {_words(wanted)}, but {_shown(node)} is {_words(found)}"
            raise ExpressionError(cause, node.offset)
        return found

    def _type(self, node: Expression, hint: _Type = None) -> _Type:
        """Return the type of a node. A name whose kind is not known takes that of `hint`."""
        match node:
            case tree.Constant(value):
                return _OF_CLASS.get(type(value))
            case tree.Name(name):
                if name in self.bound:
                    return "any"
                if name not in self.kinds and (kind := _as_kind(hint)):
                    self.kinds[name] = kind
                return _general(self.kinds.get(name))
            case tree.Not() | tree.And() | tree.Or():
                for operand in node.children():
                    self.require(operand, "boolean")
                return "boolean"
            case tree.Compare(op, left, right):
                self._common((left, right), ordered=op in ORDERS)
                return "boolean"
            case tree.In(operand, tests):
                self._tests(operand, tests)
                return "boolean"
            case tree.Arithmetic():
                return self._arithmetic(node, hint)
            case tree.Negate(operand):
                found = self._type(operand, "number")
                return found if found == "duration" else self.require(operand, "number")
            case tree.If(condition, then, otherwise):
                self.require(condition, "boolean")
                return self._common((then, otherwise), hint)
            case tree.Call():
                return self._call(node, hint)
            case tree.Path():
                return self._path(node)
        return self._structure(node)

    def _common(
        self, nodes: Iterable[Expression], hint: _Type = None, *, ordered: bool = False
    ) -> _Type:
        """Return the one type that some nodes must share."""
        typed = [(node, self._type(node)) for node in nodes]
        known = [found for _, found in typed if found not in (None, "any")]
        unchecked = any(found == "any" for _, found in typed)
        if known:
            common: _Type = known[0]
        elif unchecked:
            common = self.last_resort
        else:
            common = "number" if ordered and self.guess and hint in (None, "any") else hint
        for node, found in typed:
            if common and found not in (common, "any"):
                self.require(node, common)
            if ordered and found in ("boolean", "list", "record", "interval"):
                cause = f"{_shown(node)} is {_words(found)}, which has no order"
                raise ExpressionError(cause, node.offset)
        return common or ("any" if unchecked else None)

    def _tests(self, operand: Expression, tests: Iterable[Expression]) -> None:
        values = [operand]
        for test in tests:
            if isinstance(test, tree.Between | tree.UnaryTest):
                values += test.children()
            elif isinstance(test, tree.ListOf):
                values += [item for item in test.items if isinstance(item, tree.Constant)]
                self._type(test)
            elif self._type(test, "list" if self.guess else None) not in (None, "list", "any"):
                values.append(test)
        self._common(values)

    def _arithmetic(self, node: tree.Arithmetic, hint: _Type) -> _Type:
        left, right = self._type(node.left), self._type(node.right)
        fitting = [
            (first, second, result)
            for (first, op, second), result in _ARITHMETIC.items()
            if op == node.op and left in (None, "any", first) and right in (None, "any", second)
        ]
        if not fitting:
            given = " and ".join(
                _words(each) for each in (left, right) if each not in (None, "any")
            )
            hint_text = "; count days with days(a, b)" if "date" in (left, right) else ""
            raise ExpressionError(f"'{node.op}' does not take {given}{hint_text}", node.offset)
        fitting = [each for each in fitting if each[2] == hint] or fitting
        if "any" in (left, right) and len({result for _, _, result in fitting}) > 1:
            if None in (left, right):
                self._type(node.right if left else node.left, self.last_resort)
            return "any"
        if len(fitting) > 1 and not self.guess:
            return None
        first, second, result = fitting[0]
        for operand, found, wanted in ((node.left, left, first), (node.right, right, second)):
            if found is None:
                self.require(operand, wanted)
        return result

    def _call(self, node: tree.Call, hint: _Type) -> _Type:
        arguments = node.arguments
        try:
            candidates = forms(node.function, len(arguments))
            values = [each.value for each in arguments if isinstance(each, tree.Constant)]
            if len(values) == len(arguments):
                caller(node.function, len(values))(*values)
        except (Fault, LimitError) as error:
            raise ExpressionError(str(error), node.offset) from None
        if node.function in ("min", "max"):
            return self._extreme(arguments, hint)
        results = {
            _OF_CLASS.get(each, "any")
            for form in candidates
            for each in form.result
            if each is not type(None)
        }
        signatures = [form.types(len(arguments)) for form in candidates]
        found = [
            self._argument(argument, [each for types in signatures for each in types[index]])
            for index, argument in enumerate(arguments)
        ]
        if node.function == "abs":
            return found[0]
        return results.pop() if len(results) == 1 else "any"

    def _extreme(self, arguments: tuple[Expression, ...], hint: _Type) -> _Type:
        if len(arguments) > 1:
            return self._common(arguments, hint, ordered=True)
        if isinstance(arguments[0], tree.ListOf):
            return self._common(arguments[0].items, hint, ordered=True)
        self._type(arguments[0], "list")
        return "any"

    def _argument(self, node: Expression, classes: list[type]) -> _Type:
        allowed = list(dict.fromkeys(_OF_CLASS[each] for each in classes if each in _OF_CLASS))
        if object in classes or not allowed:
            return self._type(node, self.last_resort)
        found = self._type(node, allowed[0] if len(allowed) == 1 or self.guess else None)
        if found in allowed or "list" in allowed:
            return found
        return found if found is None else self.require(node, allowed[0])

    def _path(self, node: tree.Path) -> _Type:
        owners = [_OF_CLASS.get(each) for each in PROPERTIES if node.key in PROPERTIES[each]]
        likely: _Type = "date" if "date" in owners else "record"
        found = self._type(node.operand, likely if self.guess else None)
        if found in (None, "any", "list", "record"):
            return found and "any"
        if found not in owners:
            cause = f"{_shown(node.operand)} is {_words(found)}, which has no part {node.key!r}"
            raise ExpressionError(cause, node.offset)
        return "any" if node.key.startswith("time") else "number"

    def _structure(self, node: Expression) -> _Type:
        """Check the parts of a list, record, loop or function. What they bind may be anything."""
        match node:
            case tree.Invoke(tree.Name(name)) if name not in self.bound and self.guess:
                if self.kinds.get(name) != "any":
                    raise ExpressionError(unknown_name("function", name, FUNCTIONS), node.offset)
            case tree.Invoke(tree.Lambda(parameters), _, keys) if set(keys) - set(parameters):
                cause = f"expected arguments named {', '.join(parameters)}"
                raise ExpressionError(cause, node.offset)
            case tree.InstanceOf(_, feel_type) if feel_type.name not in {
                "Any",
                *TYPE_NAMES.values(),
            }:
                raise ExpressionError(
                    unknown_name("type", feel_type.name, TYPE_NAMES.values()), node.offset
                )
            case tree.Filter(operand, _):
                self._type(operand, "list")
            case tree.Steps(first, last):
                return self._common((first, last), ordered=True)
        inner = replace(self, bound=self.bound.union(bound_names(node)))
        domains = node.domains if isinstance(node, tree.Loop) else ()
        for child in node.children():
            if not (isinstance(node, tree.Filter) and child is node.operand):
                inner._type(
                    child, "list" if any(child is each for each in domains) else self.last_resort
                )
        match node:
            case tree.ListOf() | tree.Loop("for"):
                return "list"
            case tree.Loop() | tree.InstanceOf():
                return "boolean"
            case tree.Context():
                return "record"
        return "any"
