"""A diagram as SVG. Colours are attributes, which a page's own style sheet can override."""

import textwrap
from collections.abc import Iterable
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element

from kb.render.diagram import Diagram, Node
from kb.render.elements import ACCENT, INK, SOFT_INK, picture, printable, tag
from kb.render.layout import Box, Point, Size, layered

# The fill and the outline of each kind of node.
COLOURS = {
    "input": ("#ffffff", "#98a2b3"),
    "decision": ("#e6f4f1", ACCENT),
    "formula": ("#eef2ff", "#4f46e5"),
    "assertion": ("#fdf4ff", "#a21caf"),
    "goal": (ACCENT, ACCENT),
    "focus": ("#fef0c7", "#b54708"),
    "rule": ("#f5f6f8", "#c8ced8"),
    "overruled": ("#ffffff", "#c8ced8"),
}
_LINE = "#98a2b3"
_TITLE_SIZE, _DETAIL_SIZE, _LINE_HEIGHT, _PADDING = 13, 12, 16, 10
_LINE_LENGTH, _MAX_LINES = 36, 7


def svg(diagram: Diagram, *, brief: bool = False) -> Element:
    """Lay a diagram out and draw it. Text that had to be cut is whole in the node's tooltip.

    In a `brief` picture, for a page that lists the rules anyway, a rule shows only its id.
    """
    lines = [_lines(n._replace(phrases=()) if brief and n.is_rule else n) for n in diagram.nodes]
    boxes, routes, (width, height) = layered([_size(each) for each in lines], diagram.edges)
    tips = dict.fromkeys(route[-1] for route in routes.values())
    arrows = "".join(f"M{x:.1f} {y:.1f}l-8 -4v8z" for x, y in tips)
    paths = [
        tag("path", d=_path(route), data_from=str(source), data_to=str(target))
        for (source, target), route in routes.items()
    ]
    paths.append(tag("path", d=arrows, fill=_LINE, stroke="none", class_="arrows"))
    return picture(
        round(width),
        round(height),
        tag("title", diagram.title),
        tag("rect", width="100%", height="100%", fill="#ffffff", class_="paper"),
        tag("g", *paths, fill="none", stroke=_LINE, stroke_width=1.2, class_="edges"),
        *map(_node, range(len(boxes)), diagram.nodes, boxes, lines),
        class_="diagram",
    )


def wrapped(phrases: Iterable[str]) -> list[str]:
    """Break a node's text into a few short lines, leaving out its middle if need be."""
    lines = [line for each in phrases for line in textwrap.wrap(printable(each), _LINE_LENGTH)]
    return lines if len(lines) <= _MAX_LINES else [*lines[: _MAX_LINES - 2], "…", lines[-1]]


def _lines(node: Node) -> list[tuple[str, bool]]:
    """Return the lines of a node, each with whether it belongs to the name."""
    parts = (([node.name], True), (node.phrases, False))
    return [(line, bold) for text, bold in parts for line in wrapped(text)]


def _size(lines: list[tuple[str, bool]]) -> Size:
    widths = (_ems(line) * (1.1 * _TITLE_SIZE if bold else _DETAIL_SIZE) for line, bold in lines)
    return round(max(widths, default=0)) + 2 * _PADDING, len(lines) * _LINE_HEIGHT + 14


def _ems(text: str) -> float:
    """Estimate a width generously, as the reader's font is not known."""
    return sum(
        1.0 if east_asian_width(c) in "WF" or c in "mwMW@%" else 0.36 if c in " iljt.,:" else 0.62
        for c in text
    )


def _path(route: list[Point]) -> str:
    """Curve between the layers, and run level through them."""
    *points, (tip, level) = route
    points.append((tip - 7, level))
    parts: list[str] = []
    for (x1, y1), (x2, y2) in zip(points[::2], points[1::2], strict=True):
        middle = (x1 + x2) / 2
        start = f"{'L' if parts else 'M'}{x1:.0f} {y1:.1f}"
        parts.append(f"{start}C{middle:.0f} {y1:.1f} {middle:.0f} {y2:.1f} {x2:.0f} {y2:.1f}")
    return "".join(parts)


def _node(number: int, node: Node, box: Box, lines: list[tuple[str, bool]]) -> Element:
    fill, stroke = COLOURS[node.kind]
    flush = node.is_rule and len(lines) > 1
    texts = (
        tag(
            "text",
            line,
            x=box.x + (_PADDING if flush else box.width / 2),
            y=box.y + 19.5 + row * _LINE_HEIGHT,
            fill="#ffffff" if node.kind == "goal" else INK if bold else SOFT_INK,
            font_size=_TITLE_SIZE if bold else _DETAIL_SIZE,
            font_weight=600 if bold else 400,
        )
        for row, (line, bold) in enumerate(lines)
    )
    outline = tag("rect", **box._asdict(), rx=3 if node.is_rule else 10, fill=fill, stroke=stroke)
    if node.kind == "overruled":
        outline.set("stroke-dasharray", "4 3")
    return tag(
        "g",
        tag("title", f"{node.name}: {node.detail}" if node.detail else node.name),
        outline,
        *texts,
        text_anchor="start" if flush else "middle",
        class_=f"node {node.kind}",
        data_node=str(number),
        data_name=node.name,
    )
