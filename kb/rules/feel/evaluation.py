"""Compiling an expression tree into closures, which give its value for a mapping of names."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kb.errors import KBError, LimitError
from kb.rules.feel import bindings, closures
from kb.rules.feel.closures import Evaluator, Known, Parts, Scope
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.feel.limits import restart_steps, spend_on
from kb.rules.model import expression as tree
from kb.rules.model.expression import Expression

_Maker = Callable[[Any, Parts, bool], Evaluator]

# The nodes whose cost does not depend on the size of lists, so that their steps need no count.
_SIMPLE: dict[type, _Maker] = {
    tree.Constant: closures.constant,
    tree.Name: closures.name,
    tree.Arithmetic: closures.arithmetic,
    tree.Compare: closures.comparison,
    tree.Negate: closures.minus,
    tree.Not: closures.negation,
    tree.And: closures.junction,
    tree.Or: closures.junction,
    tree.If: closures.conditional,
}
_MAKERS: dict[type, _Maker] = {
    **_SIMPLE,
    tree.Field: closures.name,
    tree.In: closures.membership,
    tree.Between: closures.between,
    tree.UnaryTest: closures.unary_test,
    tree.InstanceOf: closures.instance_of,
    tree.ListOf: closures.list_of,
    tree.Path: closures.path,
    tree.Call: closures.call,
    tree.Context: bindings.context,
    tree.Filter: bindings.filtered,
    tree.Loop: bindings.loop,
    tree.Steps: bindings.steps,
    tree.Lambda: bindings.definition,
    tree.Invoke: bindings.invocation,
}


def compile_expression(expression: Expression, *, lenient: bool = False) -> Evaluator:
    """Return a function that gives the value of an expression for a mapping of names to values.

    Values are None (null), bool, Decimal, str, date, datetime, time and those of
    `kb.values.structured`. A name that the mapping lacks is null, and `CLOCK` is the time.

    Args:
        expression: The tree.
        lenient: Whether to follow DMN, where an operation that fails gives null. Otherwise it
            raises Fault, and a missing value spreads further: `x != 1`, `x in (1, 2)` and
            `if x > 1 then a else b` are all missing when x is. `x = null` tests for it.

    Returns:
        The function. It raises LimitError when it takes too many steps or its values grow too
        large.

    >>> from decimal import Decimal
    >>> from kb.rules.feel import parse_expression
    >>> compile_expression(parse_expression("a / 4 + 0.1"))({"a": Decimal(1)})
    Decimal('0.35')
    """
    restart_steps()
    run = _compiled(expression, lenient)
    if all(type(node) in _SIMPLE for node in expression.walk()):
        return run

    def counted(scope: Scope) -> object:
        restart_steps()
        try:
            value = run(scope)
        except RecursionError:
            raise LimitError("a formula calls functions or nests values too deep") from None
        if type(value) is list or type(value) is dict:
            spend_on(value)
        return value

    return counted


def _compiled(node: Expression, lenient: bool) -> Evaluator:
    parts = [_compiled(child, lenient) for child in node.children()]
    run = _MAKERS[type(node)](node, parts, lenient)
    if all(type(part) is Known for part in parts) and _may_be_worked_out(node):
        # An error belongs to the cases that reach this node.
        with suppress(KBError):
            return Known(run({}))
    return run


def _may_be_worked_out(node: Expression) -> bool:
    """Return whether a node whose parts are all known may get its value while compiling."""
    match node:
        case tree.Name() | tree.Field() | tree.Call("now" | "today"):
            return False
        case tree.Loop() | tree.Steps() | tree.Lambda() | tree.Invoke():
            return False  # Compiling must be quick.
        case tree.ListOf() | tree.Context() | tree.Filter():
            return False  # The caller may change the list or record that it gets.
        case tree.Call(function):
            return function in FUNCTIONS and not FUNCTIONS[function][0].makes_containers
    return True
