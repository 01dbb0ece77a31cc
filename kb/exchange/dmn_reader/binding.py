"""Giving names their values within a tree, so that no name comes to mean something else."""

from collections.abc import Mapping, Sequence

from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, Expression, free_names, substitute

_BINDERS = tree.Context | tree.Lambda | tree.Loop | tree.Filter


def let(values: Mapping[str, Expression], body: Expression) -> Expression:
    """Return `body` with some names bound, all at once and when it is evaluated."""
    function = tree.Lambda(tuple(values), (ANY,) * len(values), body)
    return tree.Invoke(function, tuple(values.values()))


def record(keys: Sequence[str], values: Sequence[Expression]) -> Expression:
    """Return a record whose values, unlike those of a context, do not see its keys."""
    if all(set(keys[:index]).isdisjoint(free_names(each)) for index, each in enumerate(values)):
        return tree.Context(tuple(keys), tuple(values))
    names = [f"({key})" for key in keys]
    context = tree.Context(tuple(keys), tuple(map(tree.Name, names)))
    return let(dict(zip(names, values, strict=True)), context)


def bind(node: Expression, values: Mapping[str, Expression]) -> Expression:
    """Put values in the place of free names, wherever that keeps the meaning, and else `let`."""
    if isinstance(node, tree.Name):
        return values.get(node.name, node)
    if not isinstance(node, _BINDERS):
        return node.with_children(lambda child: bind(child, values))
    used = {name: values[name] for name in free_names(node) if name in values}
    if not used:
        return node
    needed = {name for value in used.values() for name in free_names(value)}
    for part in node.walk():
        # In a filter, any name may turn out to be a field of the item.
        hidden = free_names(part.selector) if isinstance(part, tree.Filter) else ()
        if not used.keys().isdisjoint(hidden) or not needed.isdisjoint(tree.bound_names(part)):
            if isinstance(node, tree.Lambda):
                inner = {name: used[name] for name in used if name not in node.parameters}
                if needed.isdisjoint(node.parameters):
                    return node.with_children(lambda body: bind(body, inner))
            return let(used, node)
    return substitute(node, used)
