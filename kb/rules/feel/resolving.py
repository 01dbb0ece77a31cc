"""Telling what each name in a parsed expression is: a variable, a field or a built-in function."""

from collections.abc import Container
from dataclasses import dataclass, replace

from kb.rules.feel.functions import FUNCTIONS, Builtin
from kb.rules.feel.operators import TYPE_NAMES
from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, ITEM, NULL, PARTIAL, Expression


def resolve(
    node: Expression, names: Container[str], *, standard: bool, bound: frozenset[str] = frozenset()
) -> Expression:
    """Return an expression whose names of built-in functions are calls, and of fields `Field`s.

    `names` are the inputs that are known, and `bound` those that the text around it binds.
    """
    return _Scope(names, standard, bound).resolve(node)


@dataclass(frozen=True)
class _Scope:
    names: Container[str]
    standard: bool
    bound: frozenset[str]
    in_filter: bool = False

    def _with(self, *names: str) -> "_Scope":
        return replace(self, bound=self.bound.union(names))

    def _knows(self, name: str) -> bool:
        return name in self.bound or name in self.names

    def resolve(self, node: Expression) -> Expression:
        match node:
            case tree.Name(name) if not self._knows(name):
                owner, _, key = name.rpartition(".")
                if owner and self.standard:
                    # Somewhere else in the model, `a.b` is one name.
                    return tree.Path(self.resolve(replace(node, name=owner)), key)
                if self.in_filter:
                    return tree.Field(name, offset=node.offset)
                return (
                    _as_value(FUNCTIONS[name][0]) if self.standard and name in FUNCTIONS else node
                )
            case tree.Invoke(tree.Name(name) as callee, arguments, keys):
                arguments = tuple(map(self.resolve, arguments))
                if name in FUNCTIONS and name not in self.bound:
                    # A model may define a function of that name. See `prefer_defined`.
                    return replace(built_in_call(name, arguments, keys), offset=node.offset)
                return tree.Invoke(callee, arguments, keys, offset=node.offset)
            case tree.Filter(operand, selector):
                inner = replace(self._with(ITEM), in_filter=self._may_name_fields(selector))
                return replace(
                    node, operand=self.resolve(operand), selector=inner.resolve(selector)
                )
            case tree.Lambda(parameters, _, body):
                return replace(node, body=self._with(*parameters).resolve(body))
            case tree.Context(keys, values):
                scope, whole, resolved = self, self._with(*keys), []
                for key, value in zip(keys, values, strict=True):
                    resolved.append((whole if type(value) is tree.Lambda else scope).resolve(value))
                    scope = scope._with(key)
                return replace(node, values=tuple(resolved))
            case tree.Loop(_, variables, domains, body):
                scope, resolved = self, []
                for variable, domain in zip(variables, domains, strict=True):
                    resolved.append(scope.resolve(domain))
                    scope = scope._with(variable)
                body = scope._with(PARTIAL).resolve(body)
                return replace(node, domains=tuple(resolved), body=body)
        return node.with_children(self.resolve)

    def _may_name_fields(self, selector: Expression) -> bool:
        """Inputs need not be declared, so in `xs[n]` and `xs[item > n]`, n is one."""
        is_index = isinstance(selector, tree.Name | tree.Arithmetic | tree.Negate)
        return not is_index and tree.Name(ITEM) not in selector.walk()


def built_in_call(
    name: str, arguments: tuple[Expression, ...], keys: tuple[str, ...]
) -> Expression:
    """Return the call of a built-in function. `keys` name the arguments, if they have names."""
    if keys:
        given = dict(zip(keys, arguments, strict=True))
        fitting = (each for each in FUNCTIONS[name] if each.takes_keys(keys))
        if (function := next(fitting, None)) is None:
            return tree.Invoke(_as_value(FUNCTIONS[name][0]), arguments, keys)
        if sum(each.takes(len(keys)) for each in FUNCTIONS[name]) > 1:
            # The names have chosen a form, which the types alone might not.
            return tree.Invoke(_as_value(function), arguments, keys)
        last = max(map(function.parameters.index, keys))
        arguments = tuple(given.get(key, NULL) for key in function.parameters[: last + 1])
    if name == "not" and len(arguments) == 1:
        return tree.Not(arguments[0])
    return tree.Call(name, arguments)


def _as_value(function: Builtin) -> Expression:
    """Return a function value that calls a built-in function."""
    parameters = function.parameters[: function.n_required]
    call = tree.Call(function.name, tuple(map(tree.Name, parameters)))
    types = [
        tree.FeelType(TYPE_NAMES.get(first, "Any")) if not others else ANY
        for first, *others in function.types(len(parameters))
    ]
    return tree.Lambda(parameters, tuple(types), call)


def prefer_defined(node: Expression, defined: Container[str]) -> Expression:
    """Turn the calls of built-in functions that a model defines anew into calls of its own."""
    node = node.with_children(lambda child: prefer_defined(child, defined))
    if isinstance(node, tree.Call) and node.function in defined:
        return tree.Invoke(tree.Name(node.function), node.arguments, offset=node.offset)
    return node
