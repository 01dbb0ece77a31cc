"""A layered drawing of an acyclic graph, left to right (Sugiyama, Tagawa and Toda, 1981)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

import networkx as nx

from kb.errors import LimitError
from kb.runtime.options import option_text

Size = tuple[float, float]
Point = tuple[float, float]
Edge = tuple[int, int]

MAX_SLOTS = 50_000
_MARGIN, _ROW_GAP, _LEAST_COLUMN_GAP, _MAX_COLUMN_GAP = 10, 12, 34, 200
_SWEEPS = 4


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Layout(NamedTuple):
    """A box for each node, and for each edge the ends of its level stretches, in pairs."""

    boxes: list[Box]
    routes: dict[Edge, list[Point]]
    size: Size


@dataclass(eq=False)
class _Slot:
    """A node, or the gap in a layer through which all the longer edges of one node pass."""

    width: float = 0
    height: float = 0
    middle: float = 0
    before: list["_Slot"] = field(default_factory=list)
    after: list["_Slot"] = field(default_factory=list)


def layered(sizes: Sequence[Size], edges: Sequence[Edge]) -> Layout:
    """Place nodes of these sizes so that edges run rightwards and pass through no node."""
    ranks = _ranks(len(sizes), edges)
    # The last layer that each node's edges pass through.
    ends = list(ranks)
    for source, target in edges:
        ends[source] = max(ends[source], ranks[target] - 1)
    if sum(ends) - sum(ranks) + len(sizes) + len(edges) > MAX_SLOTS:
        raise LimitError(
            f"the picture would have over {MAX_SLOTS:,} boxes and stretches of line; "
            f"draw a part with {option_text('goal')} or {option_text('impact')}, "
            "or write DOT or GraphML"
        )
    layers: list[list[_Slot]] = [[] for _ in range(max(ranks, default=-1) + 1)]
    # A trunk is a node, and then the gaps that its edges pass through.
    trunks = [
        [_Slot(*size), *(_Slot() for _ in range(rank, end))]
        for size, rank, end in zip(sizes, ranks, ends, strict=True)
    ]
    for trunk, rank in zip(trunks, ranks, strict=True):
        for step, slot in enumerate(trunk):
            layers[rank + step].append(slot)
    links = [pair for trunk in trunks for pair in pairwise(trunk)]
    links += [(trunks[s][ranks[t] - ranks[s] - 1], trunks[t][0]) for s, t in edges]
    for left, right in links:
        left.after.append(right)
        right.before.append(left)
    height = _arrange(layers)
    spans = _columns(layers)
    boxes = []
    for trunk, rank in zip(trunks, ranks, strict=True):
        slot, (start, end) = trunk[0], spans[rank]
        boxes.append(Box(start, slot.middle - slot.height / 2, end - start, slot.height))
    routes = {}
    for source, target in edges:
        passed = [*trunks[source][: ranks[target] - ranks[source]], trunks[target][0]]
        points = [(x, s.middle) for at, s in enumerate(passed, ranks[source]) for x in spans[at]]
        routes[source, target] = points[1:-1]
    return Layout(boxes, routes, ((spans[-1][1] if spans else 0) + _MARGIN, height))


def _ranks(n_nodes: int, edges: Sequence[Edge]) -> list[int]:
    """Put each node just before the first one that needs it."""
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(n_nodes))
    graph.add_edges_from((target, source) for source, target in edges)
    generations = reversed(list(nx.topological_generations(graph)))
    ranks = {node: rank for rank, nodes in enumerate(generations) for node in nodes}
    return [ranks[node] for node in range(n_nodes)]


def _arrange(layers: list[list[_Slot]]) -> float:
    """Move slots towards their neighbours, sweeping both ways, and return the height needed."""
    for layer in layers:
        _settle(layer, [0.0] * len(layer))
    for sweep in range(2 * _SWEEPS + 1):
        forward = sweep % 2 == 0
        for layer in layers if forward else reversed(layers):
            wanted = {slot: _pull(slot, slot.before if forward else slot.after) for slot in layer}
            layer.sort(key=wanted.__getitem__)
            _settle(layer, [wanted[slot] for slot in layer])
    top = min((layer[0].middle - layer[0].height / 2 for layer in layers), default=0)
    for layer in layers:
        for slot in layer:
            slot.middle += _MARGIN - top
    return max((each[-1].middle + each[-1].height / 2 for each in layers), default=0) + _MARGIN


def _pull(slot: _Slot, neighbours: list[_Slot]) -> float:
    return fmean([each.middle for each in neighbours]) if neighbours else slot.middle


def _settle(layer: list[_Slot], wanted: list[float]) -> None:
    """Put slots as near as can be to where they are wanted, in order and apart.

    This is isotonic regression, by pooling adjacent violators.
    """
    steps = ((a.height + b.height) / 2 + _ROW_GAP for a, b in pairwise(layer))
    offsets = list(accumulate(steps, initial=0.0))
    pools: list[tuple[float, int]] = []
    for position, offset in zip(wanted, offsets, strict=True):
        total, count = position - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            last = pools.pop()
            total, count = total + last[0], count + last[1]
        pools.append((total, count))
    starts = (total / count for total, count in pools for _ in range(count))
    for slot, start, offset in zip(layer, starts, offsets, strict=True):
        slot.middle = start + offset


def _columns(layers: list[list[_Slot]]) -> list[tuple[float, float]]:
    """Return the left and right of each layer. Steep or many edges get more room."""
    spans, left = [], float(_MARGIN)
    for layer in layers:
        right = left + max(slot.width for slot in layer)
        spans.append((left, right))
        rise = max((abs(a.middle - b.middle) for a in layer for b in a.after), default=0)
        n_edges = sum(len(slot.after) for slot in layer)
        left = right + min(_MAX_COLUMN_GAP, max(_LEAST_COLUMN_GAP, rise / 4, 5 * n_edges))
    return spans
