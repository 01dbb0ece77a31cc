"""What a picture shows: the dependencies of a system, or the derivation of one answer."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, groupby
from typing import Literal, NamedTuple

import networkx as nx

from kb.rules.dialogue.explanation import Explanation
from kb.rules.inference.impact import impact as impact_of
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression_text import expression_text
from kb.rules.model.rule import Policy, Rule, premise_text, quote, rule_text
from kb.runtime.text import counted, listed

Kind = Literal["input", "decision", "formula", "goal", "focus", "rule", "overruled", "assertion"]

FEW_RULES = 16
_MAX_RULES_PER_STEP = 5


class Node(NamedTuple):
    """The `phrases` of a node each start a line under its name."""

    kind: Kind
    name: str
    phrases: tuple[str, ...] = ()

    @property
    def detail(self) -> str:
        return " ".join(self.phrases)

    @property
    def is_rule(self) -> bool:
        return self.kind in ("rule", "overruled")


@dataclass
class Diagram:
    """Nodes, and edges between their indices."""

    title: str
    nodes: list[Node] = field(default_factory=list)
    edges: list[tuple[int, int]] = field(default_factory=list)

    def add(self, node: Node, sources: Iterable[int] = (), targets: Iterable[int] = ()) -> int:
        """Add a node with the edges into and out of it, and return its index."""
        index = len(self.nodes)
        self.nodes.append(node)
        self.edges += [(source, index) for source in dict.fromkeys(sources)]
        self.edges += [(index, target) for target in targets]
        return index


def dependencies(
    system: RuleSystem,
    *,
    goal: str | None = None,
    impact: str | None = None,
    rules: bool | None = None,
) -> Diagram:
    """Show what depends on what: all of it, what `goal` needs, or what `impact` reaches.

    `rules` says whether each rule is a node; by default, while they are few.
    """
    names = {name for name in system.graph if system.graph.degree(name) or name in system.nodes}
    title = "What depends on what"
    if goal is not None:
        names = nx.ancestors(system.graph, system.plan(goal)[-1].name) | {goal}
        title = f"What {goal} depends on"
    shown = {name: each.rules.ids for name, each in system.decisions.items() if name in names}
    if impact is not None:
        affected = [each for each in impact_of(system, impact).decisions if each.name in names]
        shown = {each.name: each.rules for each in affected if each.name in system.decisions}
        names, title = {impact, *(each.name for each in affected)}, f"What depends on {impact}"
    if rules is None:
        rules = sum(len(set(ids)) for ids in shown.values()) <= FEW_RULES

    diagram = Diagram(title)
    indices = {
        name: diagram.add(_attribute(system, name, impact))
        for name in system.attributes
        if name in names
    }

    def drawn(read: Iterable[str]) -> list[int]:
        return [indices[name] for name in _visible(system, read) if name in indices]

    for name, node in system.nodes.items():
        if rules and name in shown:
            for parts in _statements(system.decisions[name].rules, set(shown[name])):
                box = Node("rule", parts[0].id, _phrases(parts))
                diagram.add(box, drawn(_read_by(parts)), [indices[name]])
        elif name in indices:
            diagram.edges += [(source, indices[name]) for source in drawn(node.inputs)]
    for assertion in system.assertions:
        subjects = _visible(system, assertion.names)
        if impact in subjects or indices.keys() >= set(subjects):
            claim = assertion.text.removeprefix(f"assert {quote(assertion.id)}: ")
            diagram.add(Node("assertion", f"assert {assertion.id}", (claim,)), drawn(subjects))
    return diagram


def derivation(explanation: Explanation) -> Diagram:
    """Show the values and the rules behind an answer. Each attribute appears once."""
    diagram = Diagram(explanation.answer.sentence)

    @cache
    def index_of(name: str) -> int:
        return diagram.add(_fact(explanation, name))

    for name, step in explanation.steps.items():
        target, uses = index_of(name), step.uses
        shown = uses if len(uses) <= _MAX_RULES_PER_STEP + 1 else uses[:_MAX_RULES_PER_STEP]
        for use in shown:
            node = Node("rule", use.rule.id, _phrases([use.rule]))
            if use.overruled:
                node = Node("overruled", node.name, (*node.phrases, "(overruled)"))
            diagram.add(node, [index_of(each) for each in use.inputs], [target])
        if rest := uses[len(shown) :]:
            ids = listed((use.rule.id for use in rest), most=6)
            node = Node("rule", counted(len(rest), "more rule"), (ids,))
            diagram.add(node, [index_of(each) for use in rest for each in use.inputs], [target])
        diagram.edges += [(index_of(each), target) for each in step.other_inputs]
    return diagram


def _visible(system: RuleSystem, names: Iterable[str]) -> list[str]:
    """Put the attributes that it reads in the place of each expression within a rule."""
    read = (system.nodes[name].inputs if name in system.hidden else [name] for name in names)
    return [name for name in dict.fromkeys(chain(*read)) if name in system.attributes]


def _read_by(rules: Iterable[Rule]) -> Iterator[str]:
    for rule in rules:
        yield from (condition.attribute for condition in rule.conditions)
        if rule.conclusion.computed:
            yield from rule.conclusion.values


def _statements(rules: Iterable[Rule], ids: Collection[str]) -> Iterable[list[Rule]]:
    """Group the parts of each rule that was written with `or`."""
    parts = defaultdict(list)
    for rule in rules:
        if rule.id in ids:
            parts[rule.id].append(rule)
    return parts.values()


def _phrases(parts: list[Rule]) -> tuple[str, ...]:
    """Write the parts of a rule with a phrase for each attribute tested."""
    if not all(rule.conditions for rule in parts):
        return (rule_text("", parts[0].conclusion),)
    phrases: list[str] = []
    for rule in parts:
        runs = groupby(rule.conditions, lambda condition: condition.attribute)
        first, *others = (premise_text(tests) for _, tests in runs)
        bracketed = len(parts) > 1 and bool(others)
        phrases.append(f"{'or' if phrases else 'if'} {'(' if bracketed else ''}{first}")
        phrases += [f"and {each}" for each in others]
        if bracketed:
            phrases[-1] += ")"
    return (*phrases, f"then {parts[0].conclusion.text}")


def _attribute(system: RuleSystem, name: str, focus: str | None) -> Node:
    node = Node("input", name)
    if name in system.formulas:
        expression = system.formulas[name].formula.expression
        node = Node("formula", name, (f"= {expression_text(expression)}",))
    elif name in system.decisions:
        decision = system.decisions[name]
        detail = counted(len(set(decision.rules.ids)), "rule")
        if decision.policy.stated != Policy():
            detail += f", {decision.policy.name}"
        node = Node("decision", name, (detail,))
    if name == focus:
        return node._replace(kind="focus")
    return node._replace(kind="goal") if name in system.goals else node


def _fact(explanation: Explanation, name: str) -> Node:
    step = explanation.steps.get(name)
    if step is None:
        return Node("input", name, (explanation.facts.value_text(name),))
    status, values, _ = step.result.verdict
    outcome = {
        "decided": explanation.facts.value_text(name),
        "ambiguous": f"ambiguous: {listed(values, last='or')}",
        "conflict": f"conflict: {listed(values)}",
        "needs_input": "needs more input",
        "invalid": f"invalid: {step.result.error}",
        "no_match": "no rule fits" if step.decision else "missing",
    }[status]
    kind: Kind = "decision" if step.decision else "formula"
    phrases = [outcome]
    if step.working and not step.decision:
        # The working ends in the value, if there is one.
        phrases = [step.working] if status == "decided" else [step.working, outcome]
    return Node("goal" if name == explanation.answer.goal else kind, name, tuple(phrases))
