"""Giving names their values within a tree, so that no name comes to mean something else."""

from collections.abc import Mapping, Sequence, Set

from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, Expression, free_names, substitute

_BINDERS = tree.Context | tree.Lambda | tree.Loop | tree.Filter


def let(values: Mapping[str, Expression], body: Expression) -> Expression:
    """Return `body` with some names bound, all at once and when it is evaluated."""
    function = tree.Lambda(tuple(values), (ANY,) * len(values), body)
    return tree.Invoke(function, tuple(values.values()))


def record(keys: Sequence[str], values: Sequence[Expression]) -> Expression:
    """Return a record whose values, unlike those of a context, do not see its keys."""
    indices = {key: index for index, key in enumerate(keys)}
    reads = ((index, name) for index, each in enumerate(values) for name in free_names(each))
    if all(indices.get(name, index) >= index for index, name in reads):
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
    if not any(_could_confuse(part, used.keys(), needed) for part in node.walk()):
        return substitute(node, used)
    if isinstance(node, tree.Lambda) and needed.isdisjoint(node.parameters):
        return node.with_children(lambda body: bind(body, used))
    return let(used, node)


def _could_confuse(node: Expression, replaced: Set[str], brought_in: Set[str]) -> bool:
    # In a filter, any name may turn out to be a field of the item.
    if isinstance(node, tree.Filter) and not replaced.isdisjoint(free_names(node.selector)):
        return True
    return not brought_in.isdisjoint(tree.bound_names(node))
