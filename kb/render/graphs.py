"""The dependency graph, or one derivation, as SVG, DOT, GraphML or Mermaid."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from xml.etree.ElementTree import tostring

import networkx as nx

from kb.errors import OptionError, check_choice
from kb.render.diagram import Diagram, Node, dependencies, derivation
from kb.render.elements import printable
from kb.render.svg import COLOURS, svg, wrapped
from kb.rules.dialogue.explanation import Explanation
from kb.rules.inference.system import Case, RuleSystem
from kb.runtime.files import PathLike, replacing
from kb.runtime.text import listed

_SUFFIXES = {
    ".svg": "svg",
    ".dot": "dot",
    ".gv": "dot",
    ".graphml": "graphml",
    ".mmd": "mermaid",
    ".mermaid": "mermaid",
}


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
    """Draw what depends on what or, given a `case`, how its answer is derived.

    `format` is svg, dot, graphml or mermaid: by default that of the suffix of `output`, or
    mermaid without one. `goal` keeps what one decision needs, and `impact` what depends on one
    attribute. `rules` says whether each rule is a node; by default, while there are at most 16.
    """
    format = format or _format_of(output)
    check_choice("format", format, _WRITERS)
    if case is None:
        diagram = dependencies(system, goal=goal, impact=impact, rules=rules)
    elif impact is not None or rules is not None:
        raise OptionError("--impact and --rules go with the dependency graph, not with a case")
    else:
        diagram = derivation(Explanation(system.classify(case, goal)))
    text = "".join(f"{line}\n" for line in _WRITERS[format](diagram))
    if output is not None:
        with replacing(output, inputs=inputs) as draft:
            draft.write_bytes(text.encode())
    return text


def _format_of(output: PathLike | None) -> str:
    suffix = ".mmd" if output is None else Path(output).suffix.lower()
    if suffix not in _SUFFIXES:
        raise OptionError(
            f"{output}: expected the suffix {listed(_SUFFIXES, last='or')}, or a --format"
        )
    return _SUFFIXES[suffix]


def _label(node: Node) -> list[str]:
    return [printable(node.name), *wrapped(node.phrases)]


def _dot(diagram: Diagram) -> Iterable[str]:
    # Graphviz reads entities and backslash escapes even within a quoted label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    yield "digraph kb {"
    yield '  rankdir=LR; node [shape=box, fontname="Helvetica"];'
    for place, node in enumerate(diagram.nodes):
        label = "\\n".join(line.translate(escapes) for line in _label(node))
        fill, stroke = COLOURS[node.kind]
        style = {"rule": "filled", "overruled": "dashed"}.get(node.kind, "filled,rounded")
        look = f'style="{style}", fillcolor="{fill}", color="{stroke}"'
        yield f'  n{place} [label="{label}", {look}{", fontcolor=white" * (node.kind == "goal")}];'
    yield from (f"  n{source} -> n{target};" for source, target in diagram.edges)
    yield "}"


def _graphml(diagram: Diagram) -> Iterable[str]:
    graph: nx.DiGraph[str] = nx.DiGraph()
    for place, node in enumerate(diagram.nodes):
        texts = {"label": printable(node.name), "detail": printable(node.detail)}
        graph.add_node(f"n{place}", kind=node.kind, **texts)
    graph.add_edges_from((f"n{source}", f"n{target}") for source, target in diagram.edges)
    return nx.generate_graphml(graph, named_key_ids=True)


def _mermaid(diagram: Diagram) -> Iterable[str]:
    yield "flowchart LR"
    for place, node in enumerate(diagram.nodes):
        # Mermaid reads HTML, Markdown, icons and directives in a label; entity codes stay text.
        lines = (
            re.sub(r"[^\w ,.={}-]|\b_|_\b", lambda m: f"#{ord(m[0])};", t) for t in _label(node)
        )
        opening, closing = "[]" if node.is_rule else "()"
        yield f'  n{place}{opening}"{"<br>".join(lines)}"{closing}:::{node.kind}'
    yield from (f"  n{source} --> n{target}" for source, target in diagram.edges)
    for kind in dict.fromkeys(node.kind for node in diagram.nodes):
        fill, stroke = COLOURS[kind]
        ink = "#ffffff" if kind == "goal" else "#182230"
        yield f"  classDef {kind} fill:{fill},stroke:{stroke},color:{ink}"


_WRITERS: dict[str, Callable[[Diagram], Iterable[str]]] = {
    "svg": lambda diagram: [tostring(svg(diagram), encoding="unicode")],
    "dot": _dot,
    "graphml": _graphml,
    "mermaid": _mermaid,
}
