"""The evaluators of the nodes that bind names: records, filters, loops and functions.

They take the same arguments as those of `closures`, and count their steps against the limit.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal

from kb.rules.feel.closures import Evaluator, Parts, Scope, applying, guarded
from kb.rules.feel.errors import Fault
from kb.rules.feel.limits import ITEMS_PER_STEP, spend
from kb.rules.feel.operators import coerce, described, truth
from kb.rules.model import expression as tree
from kb.rules.model.expression import CLOCK, ITEM, PARTIAL, Expression
from kb.values.structured import Function


def context(node: tree.Context, parts: Parts, lenient: bool) -> Evaluator:
    entries, capture = dict(zip(node.keys, parts, strict=True)), _capturer(node)

    def run(scope: Scope) -> dict[str, object]:
        inner, record = capture(scope), {}
        for key, entry in entries.items():
            inner[key] = record[key] = entry(inner)
        return record

    def fail(scope: Scope) -> None:
        raise Fault("a record has the same key twice")

    return run if len(entries) == len(parts) else guarded(fail, lenient)


def filtered(node: tree.Filter, parts: Parts, lenient: bool) -> Evaluator:
    operand, selector = parts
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
            if chosen is not False and truth(chosen):
                kept.append(item)
        return kept if items else []

    return guarded(run, lenient)


def _item_at(items: list[object], position: Decimal) -> object:
    """Positions count from 1, or from -1 at the end. There is null at any other."""
    if not 1 <= position.copy_abs() <= len(items) or position != int(position):
        return None
    return items[int(position) - 1 if position > 0 else int(position)]


def loop(node: tree.Loop, parts: Parts, lenient: bool) -> Evaluator:
    *domains, body = parts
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
                spend(len(results) // ITEMS_PER_STEP)
            results.append(body({**scope, PARTIAL: results[:]} if uses_partial else scope))
        return results

    def quantify(scopes: Iterable[Scope]) -> object:
        settles = node.keyword == "some"
        result: bool | None = not settles
        for scope in scopes:
            holds = truth(body(scope))
            if holds is settles:
                return settles
            if holds is None:
                result = None
        return result

    combine = collect if node.keyword == "for" else quantify

    def run(scope: Scope) -> object:
        try:
            return combine(bindings(capture(scope), 0))
        except _MissingDomain:
            return None

    return guarded(run, lenient)


class _MissingDomain(Exception):
    """A loop runs over null, so that it is null as a whole."""


def _items(domain: object) -> Iterable[object]:
    if domain is None:
        raise _MissingDomain
    if isinstance(domain, list | Iterator):
        return domain
    raise Fault(f"expected a list to run over, found {described(domain)}")


def steps(node: tree.Steps, parts: Parts, lenient: bool) -> Evaluator:
    return applying(_counting, parts, lenient)


def _counting(first: object, last: object) -> Iterator[object] | None:
    match first, last:
        case (None, _) | (_, None):
            return None
        case (Decimal() as low, Decimal() as high) if low == int(low) and high == int(high):
            return map(Decimal, _span(int(low), int(high)))
    if type(first) is date and type(last) is date:
        return (first + timedelta(days) for days in _span(0, (last - first).days))
    raise Fault("a loop counts between two whole numbers or two dates")


def _span(first: int, last: int) -> range:
    return range(first, last + 1) if first <= last else range(first, last - 1, -1)


def definition(node: tree.Lambda, parts: Parts, lenient: bool) -> Evaluator:
    (body,) = parts
    capture, cost = _capturer(node.body), _size(node.body)

    def define(scope: Scope) -> Function:
        def call(arguments: Sequence[object]) -> object:
            spend(cost)
            inner = capture(scope)
            inner.update(zip(node.parameters, map(coerce, arguments, node.types), strict=True))
            return body(inner)

        return Function(node.parameters, call)

    return define


def invocation(node: tree.Invoke, parts: Parts, lenient: bool) -> Evaluator:
    def invoke(function: object, *arguments: object) -> object:
        if not isinstance(function, Function):
            raise Fault(f"expected a function, found {described(function)}")
        if node.keys:
            given = dict(zip(node.keys, arguments, strict=True))
            if extra := given.keys() - set(function.parameters):
                raise Fault(f"the function has no parameter {min(extra)!r}")
            arguments = tuple(map(given.get, function.parameters))
        if len(arguments) != len(function.parameters):
            raise Fault(f"expected {len(function.parameters)} arguments, found {len(arguments)}")
        return function.call(arguments)

    return applying(invoke, parts, lenient)


def _size(node: Expression) -> int:
    return sum(1 for _ in node.walk())


def _capturer(node: Expression) -> Callable[[Scope], dict[str, object]]:
    """Return a function that copies, of a scope, just the names that a node may read."""
    names = {each.name for each in node.walk() if isinstance(each, tree.Name | tree.Field)}
    names |= {CLOCK, ITEM}
    return lambda scope: {name: scope[name] for name in names if name in scope}
