import re
from itertools import combinations
from xml.etree.ElementTree import fromstring

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kb
from kb.documents import model_of
from kb.errors import LimitError
from kb.render.diagram import _phrases
from kb.render.graphs import draw
from kb.render.layout import layered
from kb.rules.inference.impact import Impact
from kb.rules.model.rule import quote
from tests.exchange.systems import written

RULES = """
policy advice: priority
old: if age >= 65 or pregnant = yes then risk = high
young: if 18 <= age < 65 and pregnant = no then risk = low
urgent: if flu = yes and risk = high then advice = doctor priority 2
usual: if flu = yes then advice = rest
"""


def graph_of(system, **options):
    graph = nx.parse_graphml(draw(system, format="graphml", **options))
    return nx.relabel_nodes(graph, dict(graph.nodes("label")))


@st.composite
def shapes(draw):
    side = st.integers(10, 120)
    sizes = draw(st.lists(st.tuples(side, side), min_size=2, max_size=12))
    return sizes, sorted(draw(st.sets(st.sampled_from(list(combinations(range(len(sizes)), 2))))))


@given(shapes())
def test_boxes_lie_apart_and_edges_pass_them_by(shape):
    sizes, edges = shape
    boxes, routes, (width, height) = layered(sizes, edges)
    for box, size in zip(boxes, sizes, strict=True):
        assert 0 <= box.x <= width - box.width and 0 <= box.y <= height - box.height
        assert box.width >= size[0] and box.height == size[1]
    for a, b in combinations(sorted(boxes), 2):
        assert a.x + a.width < b.x or a.y + a.height < b.y
    for source, target in edges:
        first, *between, last = route = routes[source, target]
        assert [x for x, _ in route] == sorted(x for x, _ in route)
        assert (first[0], last[0]) == (boxes[source].x + boxes[source].width, boxes[target].x)
        for x, y in between:
            assert not any(b.x <= x <= b.x + b.width and b.y <= y <= b.y + b.height for b in boxes)


def test_edges_that_need_not_cross_do_not():
    edges = [(0, 5), (1, 4), (2, 3)]
    boxes = layered([(20, 20)] * 6, edges).boxes
    assert all(boxes[source].y == pytest.approx(boxes[target].y) for source, target in edges)


def test_rules_are_nodes_while_they_are_few():
    system = written(RULES)
    graph = graph_of(system)
    assert set(graph.predecessors("old")) == {"age", "pregnant"}
    assert graph.nodes["old"]["detail"] == "if age >= 65 or pregnant = yes then risk = high"
    assert set(graph_of(system, rules=False).edges) == set(system.graph.edges)
    assert set(graph_of(system, goal="risk", rules=False)) == {"age", "pregnant", "risk"}
    assert set(graph_of(system, impact="risk")) == {"risk", "urgent", "advice"}
    many = graph_of(written("\n".join(f"if a = v{n} then b = x" for n in range(17))))
    assert dict(many.nodes("detail"))["b"] == "17 rules"
    assert list(many.edges) == [("a", "b")]


def test_a_derivation_has_what_fired_and_what_was_overruled():
    graph = graph_of(written(RULES), case={"age": 70, "flu": "yes"})
    assert set(graph) == {"age", "old", "risk", "flu", "urgent", "usual", "advice"}
    assert nx.shortest_path(graph, "age", "advice") == ["age", "old", "risk", "urgent", "advice"]
    assert (graph.nodes["usual"]["kind"], graph.nodes["advice"]["detail"]) == (
        "overruled",
        "doctor",
    )


def test_a_chain_1000_deep_is_drawn():
    system = written("\n".join(f"if a{n} = x then a{n + 1} = x" for n in range(1000)))
    assert draw(system, format="svg").count("data-node") == 1001
    assert draw(system, format="svg", case={"a0": "x"}).count("data-node") == 2001


def test_too_large_a_picture_is_refused():
    edges = [(n, n + 1) for n in range(999)] + [(n, 1000) for n in range(1000)]
    with pytest.raises(LimitError, match="with goal= or impact=, or write DOT or GraphML"):
        layered([(20, 20)] * 1001, edges)


@pytest.mark.parametrize(
    "name", ['"]; x -> y', "<script>&lt;", "a\\N\\", "`*b*` %%{i}", "é\x01\nz"]
)
def test_names_stay_text_in_every_format(name):
    system = written(f"if {quote(name)} = x then b = x")
    plain = name.replace("\x01", "\ufffd").replace("\n", " ")
    texts = {f: draw(system, format=f, rules=False) for f in ("svg", "dot", "mermaid")}
    assert plain in graph_of(system)
    assert plain in [each.text for each in fromstring(texts["svg"]).iterfind(".//{*}text")]
    labels = re.findall(r'label="((?:\\.|[^"\\])*)", style', texts["dot"])
    assert plain in [re.sub(r"\\(.)", r"\1", each).replace("&amp;", "&") for each in labels]
    labels = re.findall(r'\("([^"<>`%*&\\]*)"\):::input', texts["mermaid"])
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), each) for each in labels] == [plain]


def test_the_command(run, folder):
    kb.KnowledgeBase("b.kb").add("b.rules", text=RULES)
    for suffix, start in {"svg": "<svg", "dot": "digraph", "graphml": "<graphml"}.items():
        run("graph", "b.kb", "age=70", "--output", f"g.{suffix}")
        assert (folder / f"g.{suffix}").read_text(encoding="utf-8").startswith(start)
    assert run("graph", "b.kb").stdout.startswith("flowchart LR")
    impact = model_of(Impact)(**run("graph", "b.kb", "--impact", "pregnant", "--json"))
    assert [(each.name, each.rules) for each in impact.decisions] == [
        ("risk", ["old", "young"]),
        ("advice", ["urgent"]),
    ]
    assert run("graph", "b.kb", "--impact", "advice").stdout == "Nothing depends on advice.\n"
    assert "'age'" in run("graph", "b.kb", "--impact", "agee", status=2).stderr
    assert ".svg" in run("graph", "b.kb", "--output", "g.png", status=2).stderr
    assert "input" in run("graph", "b.kb", "--output", "b.kb", "--format", "dot", status=2).stderr


SCORE = """
let bmi = weight / height ^ 2
fat: if bmi * 2 >= limit then dose = weight / 10
otherwise dose = 1
assert safe: dose increases with limit
"""


@pytest.mark.parametrize("rules", [True, False])
def test_formulas_and_assertions_are_nodes(rules):
    graph = graph_of(written(SCORE), rules=rules)
    assert graph.nodes["bmi"]["kind"] == "formula"
    assert graph.nodes["bmi"]["detail"] == "= weight / height ^ 2"
    assert graph.nodes["assert safe"]["detail"] == "dose increases with limit"
    assert set(graph.pred["bmi"]) == {"weight", "height"}
    assert set(graph.pred["fat" if rules else "dose"]) == {"bmi", "limit", "weight"}
    assert set(graph.pred["assert safe"]) == {"dose", "limit"}
    assert set(graph_of(written(SCORE), goal="bmi")) == {"bmi", "weight", "height"}
    assert {"bmi", "dose"} <= set(graph_of(written(SCORE), impact="height", rules=rules))


def test_a_derivation_shows_the_arithmetic_and_its_faults():
    graph = graph_of(written(SCORE), case={"weight": 80, "height": 2, "limit": 40})
    assert re.fullmatch(r".*80 / 2 \^ 2 = 20", graph.nodes["bmi"]["detail"])
    assert graph.nodes["dose"]["detail"] == "8"
    graph = graph_of(written(SCORE), case={"weight": 80, "height": 0, "limit": 40})
    assert "invalid: division by zero" in graph.nodes["bmi"]["detail"]


def test_a_rule_box_brackets_its_alternatives():
    rules = written("if a = 1 and b = 2 or c = 3 then d = x").rules
    assert _phrases(list(rules)) == ("if (a = 1", "and b = 2)", "or c = 3", "then d = x")
