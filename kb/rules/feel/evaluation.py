"""Compiling an expression tree into closures, which give its value for a mapping of names."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal, DecimalException
from functools import singledispatchmethod
from typing import Any

from kb.errors import KBError, LimitError
from kb.rules.feel import operators
from kb.rules.feel.errors import Fault
from kb.rules.feel.functions import FUNCTIONS, caller
from kb.rules.feel.limits import restart_steps, spend, spend_on
from kb.rules.feel.operators import NUMBER_OPERATIONS, ORDERS, coerce, described
from kb.rules.model import expression as tree
from kb.rules.model.expression import CLOCK, ITEM, NULL, PARTIAL, Expression
from kb.values.structured import Function

Scope = Mapping[str, Any]
Evaluator = Callable[[Scope], Any]

_COMPARISONS = ORDERS | {"=": operator.eq, "!=": operator.ne}
# The nodes whose cost does not depend on the size of lists, so that their steps need no count.
_SIMPLE = (
    tree.Constant | tree.Name | tree.Not | tree.And | tree.Or | tree.Compare | tree.Arithmetic
) | (tree.Negate | tree.If)
# These are never worked out while compiling, which must be quick.
_NOT_FOLDED = tree.Name | tree.Field | tree.Loop | tree.Lambda | tree.Steps | tree.Invoke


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

    >>> from kb.rules.feel import parse_expression
    >>> compile_expression(parse_expression("a / 4 + 0.1"))({"a": Decimal(1)})
    Decimal('0.35')
    """
    restart_steps()
    run = _Compiler(lenient).compile(expression)
    if all(isinstance(node, _SIMPLE) for node in expression.walk()):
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


class _Known:
    """An evaluator whose value is known while compiling."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __call__(self, scope: Scope) -> Any:
        return self.value


class _Compiler:
    def __init__(self, lenient: bool) -> None:
        self.lenient = lenient
        # For each node that is being compiled: whether all its parts so far are known.
        self._all_known = [True]

    def compile(self, node: Expression) -> Evaluator:
        """Compile a node, and work it out at once if it reads no name."""
        self._all_known.append(not isinstance(node, _NOT_FOLDED))
        run: Evaluator = self._node(node)
        if self._all_known.pop():
            try:
                return _Known(run({}))
            except KBError:
                # The error belongs to the cases that reach this node.
                pass
        self._all_known[-1] = False
        return run

    def _guarded(self, operation: Callable[..., Any]) -> Callable[..., Any]:
        """Return an operation that gives null for a fault, if that is asked for."""
        if not self.lenient:
            return operation

        def guarded(*values: object) -> object:
            try:
                return operation(*values)
            except Fault:
                return None

        return guarded

    def _applying(self, operation: Callable[..., Any], *nodes: Expression) -> Evaluator:
        """Return an evaluator that applies an operation to the values of some nodes."""
        apply, parts = self._guarded(operation), [self.compile(node) for node in nodes]
        if len(parts) == 1:
            (only,) = parts
            return lambda scope: apply(only(scope))
        if len(parts) == 2:
            first, second = parts
            return lambda scope: apply(first(scope), second(scope))
        return lambda scope: apply(*[part(scope) for part in parts])

    @singledispatchmethod
    def _node(self, node: Expression) -> Evaluator:
        raise TypeError(f"cannot evaluate {type(node).__name__}")

    @_node.register
    def _constant(self, node: tree.Constant) -> Evaluator:
        return _Known(node.value)

    @_node.register
    def _name(self, node: tree.Name | tree.Field) -> Evaluator:
        name = node.name
        if self.lenient or isinstance(node, tree.Name):
            return lambda scope: scope.get(name)
        return lambda scope: (
            scope[name] if name in scope else operators.select(scope.get(ITEM), name, lenient=False)
        )

    @_node.register
    def _arithmetic(self, node: tree.Arithmetic) -> Evaluator:
        op = node.op

        def calculate(left: object, right: object) -> object:
            if not self.lenient and isinstance(left, date):
                left, right = _aligned(left, right)
            elif not self.lenient and isinstance(right, date):
                right, left = _aligned(right, left)
            return operators.calculate(op, left, right)

        return self._binary(node.left, node.right, NUMBER_OPERATIONS[op], calculate)

    @_node.register
    def _compare(self, node: tree.Compare) -> Evaluator:
        op, spreads = node.op, not self.lenient and NULL not in (node.left, node.right)

        def compare(left: object, right: object) -> object:
            if type(left) is str and type(right) is str:
                return _COMPARISONS[op](left, right)
            if spreads and (left is None or right is None):
                return None
            if self.lenient and op not in ORDERS:
                left, right = _to_the_second(left), _to_the_second(right)
            elif not self.lenient and isinstance(left, date):
                left, right = _aligned(left, right)
            return operators.compare(op, left, right)

        return self._binary(node.left, node.right, _COMPARISONS[op], compare)

    def _binary(
        self,
        left_node: Expression,
        right_node: Expression,
        on_numbers: Callable[[Decimal, Decimal], object],
        on_any: Callable[[object, object], object],
    ) -> Evaluator:
        """Most time goes here, so numbers get a short way, and shorter for names or constants."""
        left, right = self.compile(left_node), self.compile(right_node)
        general = self._guarded(on_any)

        def of_both(scope: Scope) -> object:
            a, b = left(scope), right(scope)
            if type(a) is Decimal and type(b) is Decimal:
                try:
                    return on_numbers(a, b)
                except DecimalException:
                    pass
            return general(a, b)

        def of_names(scope: Scope) -> object:
            a, b = scope.get(first), scope.get(second)
            if type(a) is Decimal and type(b) is Decimal:
                try:
                    return on_numbers(a, b)
                except DecimalException:
                    pass
            return general(a, b)

        def of_left(scope: Scope) -> object:
            a = left(scope) if name is None else scope.get(name)
            if type(a) is Decimal:
                try:
                    return on_numbers(a, number)
                except DecimalException:
                    pass
            return general(a, number)

        def of_right(scope: Scope) -> object:
            b = right(scope) if name is None else scope.get(name)
            if type(b) is Decimal:
                try:
                    return on_numbers(number, b)
                except DecimalException:
                    pass
            return general(number, b)

        if isinstance(left_node, tree.Name) and isinstance(right_node, tree.Name):
            first, second = left_node.name, right_node.name
            return of_names
        for known, other, evaluator in ((right, left_node, of_left), (left, right_node, of_right)):
            if isinstance(known, _Known) and isinstance(known.value, Decimal):
                number, name = known.value, other.name if isinstance(other, tree.Name) else None
                return evaluator
        return of_both

    @_node.register
    def _negate(self, node: tree.Negate) -> Evaluator:
        return self._applying(operators.negate, node.operand)

    @_node.register
    def _not(self, node: tree.Not) -> Evaluator:
        return self._applying(
            lambda value: None if _truth(value) is None else not value, node.operand
        )

    @_node.register
    def _junction(self, node: tree.And | tree.Or) -> Evaluator:
        parts = [self.compile(each) for each in node.operands]
        settles, check = isinstance(node, tree.Or), self._guarded(_truth)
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

    @_node.register
    def _if(self, node: tree.If) -> Evaluator:
        condition, then, otherwise = map(self.compile, node.children())
        lenient = self.lenient

        def run(scope: Scope) -> object:
            holds = condition(scope)
            if holds is True:
                return then(scope)
            return otherwise(scope) if holds is False or lenient else _truth(holds)

        return run

    @_node.register
    def _in(self, node: tree.In) -> Evaluator:
        operand, tests = self.compile(node.operand), [self.compile(each) for each in node.tests]
        passes = self._guarded(operators.passes)
        spreads = not self.lenient and NULL not in node.walk()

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

    @_node.register
    def _between(self, node: tree.Between) -> Evaluator:
        included = node.low_included, node.high_included
        return self._applying(
            lambda low, high: operators.make_range(low, high, *included), node.low, node.high
        )

    @_node.register
    def _unary_test(self, node: tree.UnaryTest) -> Evaluator:
        return self._applying(lambda limit: operators.open_range(node.op, limit), node.operand)

    @_node.register
    def _instance_of(self, node: tree.InstanceOf) -> Evaluator:
        def is_instance(value: object) -> bool:
            if value is None:
                return node.type.name == "Null"
            return operators.conforms(value, node.type)

        return self._applying(is_instance, node.operand)

    @_node.register
    def _list(self, node: tree.ListOf) -> Evaluator:
        # Not folded, since the caller may change the list that it gets.
        self._all_known[-1] = False
        return self._applying(lambda *items: list(items), *node.items)

    @_node.register
    def _path(self, node: tree.Path) -> Evaluator:
        def select(value: object) -> object:
            if type(value) is date and not self.lenient:
                value = _moment(value, None)
            return operators.select(value, node.key, lenient=self.lenient)

        return self._applying(select, node.operand)

    @_node.register
    def _call(self, node: tree.Call) -> Evaluator:
        if node.function in ("now", "today") and not node.arguments:
            self._all_known[-1] = False
            if node.function == "today":
                return lambda scope: _clock(scope).date()
            return _clock
        if node.function not in FUNCTIONS or FUNCTIONS[node.function][0].makes_containers:
            self._all_known[-1] = False
        return self._applying(caller(node.function, len(node.arguments)), *node.arguments)

    @_node.register
    def _context(self, node: tree.Context) -> Evaluator:
        self._all_known[-1] = False
        if len(set(node.keys)) < len(node.keys):
            return self._applying(_failure("a record has the same key twice"))
        entries = list(zip(node.keys, map(self.compile, node.values), strict=True))
        capture = _capturer(node)

        def run(scope: Scope) -> dict[str, object]:
            inner, record = capture(scope), {}
            for key, entry in entries:
                inner[key] = record[key] = entry(inner)
            return record

        return run

    @_node.register
    def _filter(self, node: tree.Filter) -> Evaluator:
        self._all_known[-1] = False
        operand, selector = self.compile(node.operand), self.compile(node.selector)
        capture, cost = _capturer(node.selector), _size(node.selector)

        def run(scope: Scope) -> object:
            if (value := operand(scope)) is None:
                return None
            items, outer, kept = value if type(value) is list else [value], capture(scope), []
            # An empty list is tried on null, to see whether the selector is an index.
            for item in items or [None]:
                fields = item if type(item) is dict else {}
                spend(cost + len(fields))
                chosen = selector({**outer, ITEM: item, **fields})
                if type(chosen) is Decimal:
                    return _item_at(items, chosen)
                if chosen is True:
                    kept.append(item)
                elif chosen is not False:
                    _truth(chosen)
            return kept if items else []

        return self._guarded(run)

    @_node.register
    def _steps(self, node: tree.Steps) -> Evaluator:
        return self._applying(_steps, node.first, node.last)

    @_node.register
    def _loop(self, node: tree.Loop) -> Evaluator:
        domains, body = [self.compile(each) for each in node.domains], self.compile(node.body)
        capture, cost = _capturer(node), _size(node)
        uses_partial = tree.Name(PARTIAL) in node.body.walk()

        def bindings(scope: Scope, level: int) -> Iterator[Scope]:
            if level == len(domains):
                yield scope
                return
            for item in _items(domains[level](scope)):
                spend(cost)
                yield from bindings({**scope, node.variables[level]: item}, level + 1)

        def collect(scopes: Iterable[Scope]) -> object:
            results: list[object] = []
            for scope in scopes:
                if uses_partial:
                    spend(len(results) // 20)
                results.append(body({**scope, PARTIAL: results[:]} if uses_partial else scope))
            return results

        def quantify(scopes: Iterable[Scope]) -> object:
            settles = node.keyword == "some"
            result: bool | None = not settles
            for scope in scopes:
                holds = _truth(body(scope))
                if holds is settles:
                    return settles
                if holds is None:
                    result = None
            return result

        def run(scope: Scope) -> object:
            try:
                return (collect if node.keyword == "for" else quantify)(bindings(capture(scope), 0))
            except _MissingDomain:
                return None

        return self._guarded(run)

    @_node.register
    def _lambda(self, node: tree.Lambda) -> Evaluator:
        body, capture, cost = self.compile(node.body), _capturer(node.body), _size(node.body)

        def define(scope: Scope) -> Function:
            def call(arguments: Sequence[object]) -> object:
                spend(cost)
                inner = capture(scope)
                inner.update(zip(node.parameters, map(coerce, arguments, node.types), strict=True))
                return body(inner)

            return Function(node.parameters, call)

        return define

    @_node.register
    def _invoke(self, node: tree.Invoke) -> Evaluator:
        def invoke(function: object, *arguments: object) -> object:
            if not isinstance(function, Function):
                raise Fault(f"expected a function, found {described(function)}")
            if node.keys:
                given = dict(zip(node.keys, arguments, strict=True))
                if extra := given.keys() - set(function.parameters):
                    raise Fault(f"the function has no parameter {min(extra)!r}")
                arguments = tuple(map(given.get, function.parameters))
            if len(arguments) != len(function.parameters):
                expected = len(function.parameters)
                raise Fault(f"expected {expected} arguments, found {len(arguments)}")
            return function.call(arguments)

        return self._applying(invoke, node.function, *node.arguments)


class _MissingDomain(Exception):
    """A loop runs over null, so that it is null as a whole."""


def _truth(value: object) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    raise Fault(f"expected true or false, found {described(value)}")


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


def _failure(cause: str) -> Callable[[], object]:
    def fail() -> object:
        raise Fault(cause)

    return fail


def _clock(scope: Scope) -> datetime:
    now: datetime | None = scope.get(CLOCK)
    return now or datetime.now().astimezone()


def _size(node: Expression) -> int:
    return sum(1 for _ in node.walk())


def _capturer(node: Expression) -> Callable[[Scope], dict[str, object]]:
    """Return a function that copies, of a scope, just the names that a node may read."""
    names = {each.name for each in node.walk() if isinstance(each, tree.Name | tree.Field)}
    names |= {CLOCK, ITEM}
    return lambda scope: {name: scope[name] for name in names if name in scope}


def _item_at(items: list[object], position: Decimal) -> object:
    """Positions count from 1, or from -1 at the end. There is null at any other."""
    if not 1 <= position.copy_abs() <= len(items) or position != int(position):
        return None
    return items[int(position) - 1 if position > 0 else int(position)]


def _items(domain: object) -> Iterable[object]:
    if domain is None:
        raise _MissingDomain
    if isinstance(domain, list | Iterator):
        return domain
    raise Fault(f"expected a list to run over, found {described(domain)}")


def _steps(first: object, last: object) -> Iterator[object] | None:
    if first is None or last is None:
        return None
    if type(first) is date and type(last) is date:
        return (first + timedelta(days) for days in _span(0, (last - first).days))
    if (
        type(first) is Decimal
        and type(last) is Decimal
        and first == int(first)
        and last == int(last)
    ):
        return map(Decimal, _span(int(first), int(last)))
    raise Fault("a loop counts between two whole numbers or two dates")


def _span(first: int, last: int) -> range:
    return range(first, last + 1) if first <= last else range(first, last - 1, -1)
