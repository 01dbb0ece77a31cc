"""Simplifying a model's trees, so that as much as possible is rules and plain arithmetic.

It finds the type of each node, drops conversions that change nothing, writes small functions out
where they are called, and makes `applicant.age` an input of its own.
"""

from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from kb.errors import KBError, RuleError
from kb.exchange.dmn_reader import static_types as types
from kb.exchange.dmn_reader.binding import bind
from kb.exchange.dmn_reader.cells import listed_values
from kb.exchange.dmn_reader.inputs import Inputs
from kb.exchange.dmn_reader.tables import RESULT, TESTED, Row, Table, Typed
from kb.rules.feel import Evaluator, compile_expression
from kb.rules.feel.operators import conforms
from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, NULL, TRUE, Constant, Expression, FeelType, free_names

# How many nodes the functions that are written out may add to one decision, and how deep.
_INLINED_NODES, _INLINED_DEPTH = 20_000, 6
_READERS = ("date", "time", "date and time", "duration")
_BOOLEAN_NODES = tree.Not | tree.And | tree.Or | tree.Compare | tree.In | tree.InstanceOf
# The key of a scope that marks a filter, where any name may be a field of the item.
_IN_FILTER = "(filter)"

Scope = Mapping[str, FeelType]
Simplified = tuple[Expression, FeelType]


class Simplifier:
    """`steps` has the type of each step so far, and `parts` the step for each field of a record."""

    def __init__(self, functions: dict[str, Expression], inputs: Inputs) -> None:
        self.functions, self.inputs = functions, inputs
        self.steps: dict[str, FeelType] = {}
        self.parts: dict[tuple[str, str], str] = {}
        self._calling: list[str] = []
        self._allowance = 0
        # By identity, since a list of values may be as long as its table, and so slow to hash.
        self._checks: dict[int, tuple[Expression, frozenset[Constant], Evaluator]] = {}

    def simplify(self, node: Expression) -> Simplified:
        """Return a simpler tree with the same value, and its type. Raises RuleError."""
        self._allowance = _INLINED_NODES
        return self._visit(node, {})

    def _visit(self, node: Expression, scope: Scope) -> Simplified:
        match node:
            case Constant(value):
                return node, types.type_of_value(value)
            case tree.Name(name):
                return node, self._type_of(name, scope)
            case tree.Path():
                return self._path(node, scope)
            case Typed():
                return self._typed(node, scope)
            case Table():
                return self._table(node, scope)
            case tree.Invoke():
                return self._invoke(node, scope)
            case tree.Context():
                return self._context(node, scope)
            case tree.Lambda(parameters, parameter_types, body):
                inner = _extended(scope, dict(zip(parameters, parameter_types, strict=True)))
                return replace(node, body=self._visit(body, inner)[0]), types.FUNCTION
            case tree.Filter(operand, selector):
                operand = self._visit(operand, scope)[0]
                selector = self._visit(selector, _extended(scope, {_IN_FILTER: ANY}))[0]
                return replace(node, operand=operand, selector=selector), ANY
            case tree.Loop():
                return self._loop(node, scope)
        found: list[FeelType] = []

        def visit(child: Expression) -> Expression:
            simpler, child_type = self._visit(child, scope)
            found.append(child_type)
            return simpler

        node = _folded(node.with_children(visit))
        return node, _operation_type(node, found)

    def _type_of(self, name: str, scope: Scope) -> FeelType:
        if _IN_FILTER in scope:
            return ANY
        if name in scope:
            return scope[name]
        if name in self.functions:
            return types.FUNCTION
        return self.steps[name] if name in self.steps else self.inputs.type_of(name).feel

    def _path(self, node: tree.Path, scope: Scope) -> Simplified:
        operand, owner = self._visit(node.operand, scope)
        if isinstance(operand, tree.Name) and operand.name not in scope and _IN_FILTER not in scope:
            name = self.parts.get((operand.name, node.key))
            if operand.name not in self.steps and operand.name not in self.functions:
                name = self.inputs.field(operand.name, node.key)
            if name is not None and name not in scope:
                return tree.Name(name), self._type_of(name, {})
        return replace(node, operand=operand), types.field_type(owner, node.key)

    def _typed(self, node: Typed, scope: Scope) -> Simplified:
        if (inner := _pushed_down(node.operand, node)) is not None:
            return self._visit(inner, scope)
        (operand, found), item = self._visit(node.operand, scope), node.type
        fits = types.is_subtype(found, item.feel)
        if isinstance(operand, Constant) and conforms(operand.value, item.feel):
            return self._visit(operand if self._allows(item.allowed, operand) else NULL, scope)
        if fits and item.allowed == TRUE:
            return operand, found
        if fits:
            item = replace(item, feel=ANY)
        return Typed(operand, item), found if fits else item.feel

    def _allows(self, test: Expression, constant: Constant) -> bool:
        if id(test) not in self._checks:
            listed = frozenset(map(Constant, listed_values(test) if type(test) is tree.In else ()))
            self._checks[id(test)] = test, listed, compile_expression(test, lenient=True)
        _, listed, check = self._checks[id(test)]
        return constant in listed or check({TESTED.name: constant.value}) is True

    def _context(self, node: tree.Context, scope: Scope) -> Simplified:
        entries: dict[str, FeelType] = {}
        inner, values = _extended(scope, entries), []
        for key, value in zip(node.keys, node.values, strict=True):
            is_function = isinstance(value, tree.Lambda)
            every_key = _extended(scope, dict.fromkeys(node.keys, ANY)) if is_function else inner
            simpler, entries[key] = self._visit(value, every_key)
            values.append(simpler)
        found = FeelType("context", tuple(entries.values()), tuple(entries))
        return replace(node, values=tuple(values)), found if _is_small(found) else ANY

    def _loop(self, node: tree.Loop, scope: Scope) -> Simplified:
        domains = []
        for variable, domain in zip(node.variables, node.domains, strict=True):
            simpler, found = self._visit(domain, scope)
            domains.append(simpler)
            item = found.parts[0] if found.name == "list" and found.parts else ANY
            scope = _extended(scope, {variable: item})
        body, found = self._visit(node.body, _extended(scope, {tree.PARTIAL: ANY}))
        result = types.list_of(found) if node.keyword == "for" else types.BOOLEAN
        return replace(node, domains=tuple(domains), body=body), result

    def _invoke(self, node: tree.Invoke, scope: Scope) -> Simplified:
        arguments = [self._visit(each, scope) for each in node.arguments]
        simpler = replace(node, arguments=tuple(each for each, _ in arguments))
        if not isinstance(callee := node.function, tree.Name):
            return replace(simpler, function=self._visit(callee, scope)[0]), ANY
        name = callee.name
        if name in scope or name in self.steps:
            return simpler, ANY
        if name not in self.functions:
            raise RuleError(f"the function {name!r} is part neither of FEEL nor of the model")
        if (body := self._written_out(name, node.keys, arguments, scope)) is None:
            return simpler, ANY
        self._calling.append(name)
        try:
            return self._visit(body, scope)
        finally:
            self._calling.pop()

    def _written_out(
        self, name: str, keys: tuple[str, ...], arguments: list[Simplified], scope: Scope
    ) -> Expression | None:
        """Return a function's body with the arguments in it, if that is the same as calling it."""
        function = self.functions[name]
        if not isinstance(function, tree.Lambda) or len(self._calling) >= _INLINED_DEPTH:
            return None
        parameters, outer = function.parameters, set(free_names(function))
        is_recursive = name in outer or name in self._calling
        if is_recursive or _IN_FILTER in scope or not outer.isdisjoint(scope):
            return None
        if not (set(keys) <= set(parameters) if keys else len(arguments) == len(parameters)):
            return None
        given: dict[str, Simplified] = dict.fromkeys(parameters, (NULL, types.NOTHING))
        given.update(zip(keys or parameters, arguments, strict=True))
        pairs = zip(parameters, function.types, strict=True)
        if not all(types.is_subtype(given[each][1], wanted) for each, wanted in pairs):
            return None
        sizes = {each: sum(1 for _ in value.walk()) for each, (value, _) in given.items()}
        self._allowance -= sum(sizes.get(getattr(each, "name", ""), 1) for each in function.walk())
        if self._allowance < 0:
            return None
        return bind(function.body, {each: value for each, (value, _) in given.items()})

    def _table(self, table: Table, scope: Scope) -> Simplified:
        columns, scopes = [], []
        for column in table.columns:
            subject, found = self._visit(column.subject, scope)
            columns.append(replace(column, subject=subject))
            scopes.append(_extended(scope, {TESTED.name: found}))
        found_types: list[set[FeelType]] = [set() for _ in table.outputs]
        tests: dict[tuple[int, Expression], Expression] = {}

        def test(index: int, node: Expression) -> Expression:
            if (index, node) not in tests:
                tests[index, node] = self._test(node, scopes[index])
            return tests[index, node]

        def result(index: int, node: Expression) -> Expression:
            item = table.outputs[index].type
            if item.feel == types.DATE:
                node = _as_date(node)
            # As in other engines, an output's own type converts nothing.
            needed = types.NUMBER if table.hits.adds else ANY
            simpler, found = self._visit(Typed(node, replace(item, feel=needed)), scope)
            found_types[index].add(found)
            return simpler

        rows = [
            Row(
                tuple(test(*pair) for pair in enumerate(row.tests)),
                tuple(result(*pair) for pair in enumerate(row.results)),
                row.id,
                row.because,
            )
            for row in table.rows
        ]
        outputs = [
            replace(each, default=each.default and result(index, each.default))
            for index, each in enumerate(table.outputs)
        ]
        table = Table(table.hit_policy, tuple(columns), tuple(outputs), tuple(rows))
        return table, types.table_type(table, [*map(types.common_type, found_types)])

    def _test(self, node: Expression, scope: Scope) -> Expression:
        tested = scope[TESTED.name]
        match node:
            case tree.In(operand, (only,)) if operand == TESTED and not isinstance(only, Constant):
                # To Camunda, a cell that is a whole condition is that condition.
                simpler, found = self._visit(only, scope)
                if found == types.BOOLEAN and tested not in (ANY, types.BOOLEAN):
                    return simpler
        return self._visit(_as_date(node) if tested == types.DATE else node, scope)[0]


def _extended(scope: Scope, names: dict[str, FeelType]) -> Scope:
    return ChainMap(names, *getattr(scope, "maps", ()))


def _is_small(found: FeelType) -> bool:
    """Records that hold each other twice would give types that double in size."""
    parts = [found]
    for _ in range(4):
        parts = [part for each in parts for part in each.parts]
    return not parts


def _operation_type(node: Expression, operands: list[FeelType]) -> FeelType:
    match node:
        case Constant(value):
            return types.type_of_value(value)
        case tree.Arithmetic(op):
            return types.arithmetic_type(op, *operands)
        case tree.Negate():
            return types.NUMBER if operands == [types.NUMBER] else ANY
        case tree.If():
            return types.common_type(operands[1:])
        case tree.Call(function):
            return types.call_type(function, operands)
        case tree.ListOf():
            return types.list_of(types.common_type(operands))
    return types.BOOLEAN if isinstance(node, _BOOLEAN_NODES) else ANY


def _folded(node: Expression) -> Expression:
    """Return `date("2024-01-31")` and its like as a constant."""
    match node:
        case tree.Call(function, (Constant(),)) if function in _READERS:
            with suppress(KBError):
                return Constant(compile_expression(node)({}))
    return node


def _as_date(node: Expression) -> Expression:
    """Camunda and Flowable write a date as text in a column of dates."""
    match node:
        case Constant(str(text)):
            read = _folded(tree.Call("date and time" if "T" in text else "date", (node,)))
            return read if isinstance(read, Constant) else node
        case tree.In() | tree.Not() | tree.Between() | tree.UnaryTest():
            return node.with_children(_as_date)
    return node


def _pushed_down(operand: Expression, conversion: Typed) -> Expression | None:
    """Return a tree in which each possible result is converted, rather than the whole."""

    def converted(node: Expression) -> Expression:
        return replace(conversion, operand=node)

    match operand:
        case Typed(inner):
            pushed = _pushed_down(inner, operand)
            return pushed and _pushed_down(pushed, conversion)
        case tree.If(_, then, otherwise) if Constant in (type(then), type(otherwise)):
            return replace(operand, then=converted(then), otherwise=converted(otherwise))
        case tree.Path(tree.Context(keys, values) as context, key) if key == RESULT == keys[-1]:
            values = (*values[:-1], converted(values[-1]))
            return replace(operand, operand=replace(context, values=values))
        case Table(_, _, (output,), rows) if not operand.hits.many and not operand.hits.aggregates:
            output = replace(output, default=output.default and converted(output.default))
            rows = tuple(replace(row, results=(converted(row.results[0]),)) for row in rows)
            return replace(operand, outputs=(output,), rows=rows)
    return None
