"""The dependency graph, or one derivation, as SVG, DOT, GraphML or Mermaid."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar
from xml.etree.ElementTree import tostring

import networkx as nx

from kb.errors import OptionError
from kb.exchange.options import format_by_suffix
from kb.render.diagram import Diagram, Node, dependencies, derivation
from kb.render.elements import INK, printable
from kb.render.svg import COLOURS, svg, wrapped
from kb.rules.dialogue.explanation import Explanation
from kb.rules.inference.system import Case, RuleSystem
from kb.runtime.files import PathLike, replacing
from kb.runtime.options import Registry, option_text


@dataclass(frozen=True)
class GraphFormat(ABC):
    suffixes: ClassVar[tuple[str, ...]]

    @abstractmethod
    def lines(self, diagram: Diagram) -> Iterable[str]:
        """Write a diagram, in which users' text stays text."""


GRAPH_FORMATS: Registry[GraphFormat] = Registry(
    "format",
    {
        "svg": "kb.render.graphs:Svg",
        "dot": "kb.render.graphs:Dot",
        "graphml": "kb.render.graphs:GraphMl",
        "mermaid": "kb.render.graphs:Mermaid",
    },
)


def draw(
    system: RuleSystem,
    output: PathLike | None = None,
    *,
    inputs: Iterable[PathLike] = (),
    format: str | None = None,
    goal: str | None = None,
    case: Case | None = None,
    impact: str | None = None,
    rules: bool | None = None,
) -> str:
    """Draw what depends on what, or how the answer to one case is derived.

    Args:
        system: The rules.
        output: A file to write the drawing to.
        inputs: Files that must not be overwritten.
        format: A name in `GRAPH_FORMATS`; by default that of the output's suffix, or mermaid.
        goal: Draw only what this decision depends on.
        case: Draw the derivation of its answer.
        impact: Draw only what depends on this attribute.
        rules: Whether each rule is a node; by default, while there are at most 16.

    Returns:
        The text of the drawing.

    Raises:
        OptionError: The format is unknown, or `impact` or `rules` come with a case.
        LimitError: A picture would be too large.
    """
    if output is not None and not format:
        names = {suffix: name for name, cls in GRAPH_FORMATS.items() for suffix in cls.suffixes}
        format = format_by_suffix(output, names, "format")
    writer = GRAPH_FORMATS.create(format or "mermaid", {})
    if case is None:
        diagram = dependencies(system, goal=goal, impact=impact, rules=rules)
    elif impact is not None or rules is not None:
        raise OptionError(
            f"{option_text('impact')} and {option_text('rules')} go with the dependency graph, "
            "not with a case"
        )
    else:
        diagram = derivation(Explanation(system.classify(case, goal)))
    text = "".join(f"{line}\n" for line in writer.lines(diagram))
    if output is not None:
        with replacing(output, inputs=inputs) as draft:
            draft.write_bytes(text.encode())
    return text


class Svg(GraphFormat):
    """A picture."""

    suffixes = (".svg",)

    def lines(self, diagram: Diagram) -> Iterable[str]:
        return [tostring(svg(diagram), encoding="unicode")]


class Dot(GraphFormat):
    """The language of Graphviz."""

    suffixes = (".dot", ".gv")

    def lines(self, diagram: Diagram) -> Iterable[str]:
        # Graphviz reads entities and backslash escapes even within a quoted label.
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
        yield "digraph kb {"
        yield '  rankdir=LR; node [shape=box, fontname="Helvetica"];'
        for index, node in enumerate(diagram.nodes):
            label = "\\n".join(line.translate(escapes) for line in _label(node))
            fill, stroke = COLOURS[node.kind]
            style = {"rule": "filled", "overruled": "dashed"}.get(node.kind, "filled,rounded")
            look = f'style="{style}", fillcolor="{fill}", color="{stroke}"'
            if node.kind == "goal":
                look += ", fontcolor=white"
            yield f'  n{index} [label="{label}", {look}];'
        yield from (f"  n{source} -> n{target};" for source, target in diagram.edges)
        yield "}"


class GraphMl(GraphFormat):
    """XML for graph editors and libraries."""

    suffixes = (".graphml",)

    def lines(self, diagram: Diagram) -> Iterable[str]:
        graph: nx.DiGraph[str] = nx.DiGraph()
        for index, node in enumerate(diagram.nodes):
            texts = {"label": printable(node.name), "detail": printable(node.detail)}
            graph.add_node(f"n{index}", kind=node.kind, **texts)
        graph.add_edges_from((f"n{source}", f"n{target}") for source, target in diagram.edges)
        return nx.generate_graphml(graph, named_key_ids=True)


class Mermaid(GraphFormat):
    """A flowchart for Markdown."""

    suffixes = (".mmd", ".mermaid")
    # Mermaid reads HTML, Markdown, icons and directives in a label; entity codes stay text.
    _special = re.compile(r"[^\w ,.={}-]|\b_|_\b")

    def lines(self, diagram: Diagram) -> Iterable[str]:
        yield "flowchart LR"
        for index, node in enumerate(diagram.nodes):
            texts = (self._special.sub(lambda m: f"#{ord(m[0])};", each) for each in _label(node))
            opening, closing = "[]" if node.is_rule else "()"
            yield f'  n{index}{opening}"{"<br>".join(texts)}"{closing}:::{node.kind}'
        yield from (f"  n{source} --> n{target}" for source, target in diagram.edges)
        for kind in dict.fromkeys(node.kind for node in diagram.nodes):
            fill, stroke = COLOURS[kind]
            ink = "#ffffff" if kind == "goal" else INK
            yield f"  classDef {kind} fill:{fill},stroke:{stroke},color:{ink}"


def _label(node: Node) -> list[str]:
    return [printable(node.name), *wrapped(node.phrases)]
