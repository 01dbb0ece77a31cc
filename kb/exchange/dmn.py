"""A goal as a DMN 1.3 model: one table for each decision where that is exact, else a network."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from kb.exchange.clauses import AS_READ, Names, never_branches
from kb.exchange.dmn_cells import KEYWORDS, write_constant, write_entry
from kb.exchange.markup import child, document
from kb.exchange.network import network, plain_table
from kb.exchange.nodes import Formula, Network, Node, Ref, Row, Table
from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Condition, quote
from kb.values.attribute import NUMERIC, Attribute

# Of the attributes `name` and `kind`, which keep what FEEL has no way to say.
EXTENSION = "urn:rough-kb:dmn"

_PLAIN = (
    "A result means decided, and null or an empty list no_match. A conflict breaks the hit policy "
    "ANY, which the engine reports as an error. A collected list may repeat a value."
)


def to_dmn(system: RuleSystem, goal: str | None) -> str:
    """Return a model whose last decision is the goal."""
    plain = _plain(system, goal)
    model = _Model(plain or network(system, goal))
    *_, status, decision = [None, *(model.names[node.name] for node in model.nodes)]
    meaning = (
        f"The decision {status} is decided, ambiguous, conflict or no_match, or invalid for a "
        f"symbol outside its declared list; {decision} is null or empty unless decided."
    )
    name = model.nodes[-1].name
    root = Element(
        "definitions",
        {"xmlns": "https://www.omg.org/spec/DMN/20191111/MODEL/", "xmlns:kb": EXTENSION},
        id="definitions",
        name=name,
        namespace=f"{EXTENSION}:model",
        exporter="kb",
    )
    about = f"The decision {quote(name)}. {_PLAIN if plain else meaning} {AS_READ}"
    child(root, "description", f"{about} A missing value is null.")
    for attribute in model.inputs:
        model.element(root, "inputData", attribute.name)
    for node in model.nodes:
        model.decision(root, node, plain=plain is not None)
    return document(root)


def _plain(system: RuleSystem, goal: str | None) -> Network | None:
    """Return a table for each decision, if hit policies can say all that the policies do."""
    *steps, last = plan = system.plan(goal)
    said = last.rules.conclusions
    single = all(len(each.values) == 1 for each in said)
    collects = last.policy.name == "collect" and all(
        len(each.values) == 1 for each in said if each.otherwise
    )
    native = collects or (single and last.policy.name == "agree") or never_branches(last)
    if not native or not all(map(never_branches, steps)):
        return None
    tables: list[Node] = [_table(each, system.attributes[each.name], each is last) for each in plan]
    return Network([system.attributes[name] for name in system.inputs(goal)], tables)


def _table(decision: Decision, attribute: Attribute, last: bool) -> Table:
    table = plain_table(decision, attribute, feeding=not last)
    if decision.policy.name == "priority":
        return table
    return table._replace(hit="collect" if decision.policy.name == "collect" else "any")


class _Model:
    def __init__(self, computed: Network) -> None:
        self.inputs, self.nodes = computed
        self.attributes = {each.name: each for each in self.inputs}
        self.attributes |= {node.name: Attribute(node.name, node.kind) for node in self.nodes}
        names = Names(KEYWORDS)
        # The goal and its status choose before the nodes that serve them.
        order = [each.name for each in (*self.inputs, *self.nodes[::-1])]
        self.names = {name: names.fresh(re.sub(r"^(?![^\W\d])|\W", "_", name)) for name in order}
        self.ids = {each.name: f"input_{n}" for n, each in enumerate(self.inputs, 1)}
        self.ids |= {each.name: f"decision_{n}" for n, each in enumerate(self.nodes, 1)}

    def element(self, root: Element, tag: str, name: str, *, typed: bool = True) -> Element:
        element = child(root, tag, id=self.ids[name], name=self.names[name])
        if self.names[name] != name:
            element.attrib |= {"label": name, "kb:name": name}
        child(element, "variable", name=self.names[name], **(self._type(name) if typed else {}))
        return element

    def decision(self, root: Element, node: Node, *, plain: bool) -> None:
        lists = isinstance(node, Table) and node.hit == "collect"
        element = self.element(root, "decision", node.name, typed=not lists)
        for name in node.uses:
            required = "requiredInput" if self.ids[name].startswith("input") else "requiredDecision"
            child(child(element, "informationRequirement"), required, href=f"#{self.ids[name]}")
        if isinstance(node, Formula):
            child(child(element, "literalExpression"), "text", self._formula(node))
        elif node.uses or plain:
            self._table(element, node, plain)
        else:
            result = node.rows[0].result if node.rows else node.default
            text = "null" if result is None else write_constant(result)
            child(child(element, "literalExpression"), "text", text)

    def _formula(self, formula: Formula) -> str:
        names = [self.names[name] for name in formula.uses]
        if formula.weights is None:
            return f"max({', '.join(names)})"
        terms = (f"{w} * {name}" for w, name in zip(formula.weights, names, strict=True))
        return " + ".join(terms).replace("+ -", "- ")

    def _table(self, decision: Element, table: Table, declaring: bool) -> None:
        tested = list(dict.fromkeys(test.attribute for row in table.rows for test in row.tests))
        rows, default = list(table.rows), table.default
        if table.hit == "first" and default is not None:
            rows, default = [*rows, Row((), default)], None
        element = child(decision, "decisionTable", hitPolicy=table.hit.upper())
        for name in tested:
            column, attribute = (
                child(element, "input", label=self.names[name]),
                self.attributes[name],
            )
            child(child(column, "inputExpression", **self._type(name)), "text", self.names[name])
            if declaring and attribute.declared and attribute.values:
                values = ", ".join([*map(write_constant, attribute.values), "null"])
                child(child(column, "inputValues"), "text", values)
        own = self.names[table.name]
        output = child(element, "output", label=own, name=own, **self._type(table.name))
        if default is not None:
            child(child(output, "defaultOutputEntry"), "text", write_constant(default))
        for number, row in enumerate(rows, 1):
            tests: dict[str, list[Condition]] = {name: [] for name in tested}
            for test in row.tests:
                tests[test.attribute].append(test)
            if all(cells := [self._cell(some) for some in tests.values()]):
                rule = child(element, "rule", id=f"{self.ids[table.name]}_rule_{number}")
                if row.note:
                    child(rule, "description", row.note)
                for cell in cells:
                    child(child(rule, "inputEntry"), "text", cell)
                child(child(rule, "outputEntry"), "text", write_constant(row.result))

    def _cell(self, tests: Sequence[Condition]) -> str | None:
        if not tests:
            return "-"
        if isinstance(tests[0].value, Ref):
            return f"{tests[0].op} {self.names[tests[0].value]}"
        return write_entry(tests, self.attributes[tests[0].attribute])

    def _type(self, name: str) -> dict[str, str]:
        kind = self.attributes[name].kind
        exact = {"kb:kind": kind} if kind in ("integer", "date") else {}
        return {"typeRef": "number" if kind in NUMERIC else "string", **exact}
