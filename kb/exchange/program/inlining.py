"""Shortening a program: dropping what no output needs, and naming only what is worth a name."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from kb.exchange.program.definitions import Stage
from kb.exchange.program.goal import Program
from kb.exchange.program.trees import Verbatim, names_in
from kb.rules.model.expression import NULL, Constant, Expression, If, Name
from kb.rules.model.formula import Test

# The parser of SQLite gives up at about twice this depth.
_MAX_DEPTH = 9


def shortened(program: Program, *, keep: Collection[str] = (), max_copied: int = 1) -> Program:
    """Return a program in which a definition that is used once stands in its place.

    So does any with at most `max_copied` nodes, however often it is used. The names in `keep`
    stay, if they are needed at all.
    """
    uses = Counter(program.outputs.values())
    pinned = {*keep, *uses}
    for tree in _needed(program.stages, uses):
        uses.update(names_in(tree))
        for node in tree.walk():
            if isinstance(node, Test | Verbatim):
                pinned.update(names_in(node))
    inlined: dict[str, Expression] = {}

    def expanded(tree: Expression) -> Expression:
        if isinstance(tree, Name) and tree.name in inlined:
            return inlined[tree.name]
        return tree if isinstance(tree, Verbatim) else tree.with_children(expanded)

    stages = []
    for stage in program.stages:
        trees = {}
        for name in filter(uses.__contains__, stage.trees):
            tree = expanded(stage.trees[name])
            short = uses[name] == 1 or _is_small(tree, max_copied)
            if short and name not in pinned and tree != NULL and _depth(tree) < _MAX_DEPTH:
                inlined[name] = tree
            else:
                trees[name] = tree
        split = stage.split and stage.split._replace(
            choices=[(expanded(a), expanded(b)) for a, b in stage.split.choices]
        )
        stages.append(Stage(trees, split))
    return program._replace(stages=stages)


def _needed(stages: list[Stage], uses: Counter[str]) -> Iterator[Expression]:
    """Yield, from the last to the first, the expressions that those so far have a use for."""
    for stage in reversed(stages):
        for pair in stage.split.choices if stage.split else ():
            yield from pair
        yield from (tree for name, tree in reversed(stage.trees.items()) if name in uses)


def _is_small(tree: Expression, max_nodes: int) -> bool:
    return next(islice(tree.walk(), max_nodes, None), None) is None


def _depth(tree: Expression) -> int:
    """A chain of `else if` counts as one level, as it is written so."""
    if isinstance(tree, Constant | Name | Test):
        return 0
    if isinstance(tree, If) and isinstance(tree.otherwise, If):
        return max(1 + _depth(tree.condition), 1 + _depth(tree.then), _depth(tree.otherwise))
    return 1 + max(map(_depth, tree.children()), default=0)
