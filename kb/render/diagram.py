"""What a picture shows: the dependencies of a system, or the derivation of one answer."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

import networkx as nx

from kb.rules.dialogue.explanation import Explanation
from kb.rules.inference.impact import impact as impact_of
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule, premise_text, rule_text
from kb.runtime.text import counted, listed
from kb.values.attribute import write_value

Kind = Literal["input", "decision", "goal", "focus", "rule", "overruled"]

FEW_RULES = 16
_RULES_A_STEP = 5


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
    """Nodes, and edges between their places."""

    title: str
    nodes: list[Node] = field(default_factory=list)
    edges: list[tuple[int, int]] = field(default_factory=list)

    def add(self, node: Node, sources: Iterable[int] = (), targets: Iterable[int] = ()) -> int:
        """Add a node with the edges into and out of it, and return its place."""
        place = len(self.nodes)
        self.nodes.append(node)
        self.edges += [(source, place) for source in dict.fromkeys(sources)]
        self.edges += [(place, target) for target in targets]
        return place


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
    names = {name for name in system.graph if system.graph.degree(name) or name in system.decisions}
    title = "What depends on what"
    if goal is not None:
        names = nx.ancestors(system.graph, system.plan(goal)[-1].name) | {goal}
        title = f"What {goal} depends on"
    shown = {name: each.rules.ids for name, each in system.decisions.items() if name in names}
    if impact is not None:
        affected = impact_of(system, impact).decisions
        shown = {each.name: each.rules for each in affected if each.name in names}
        names, title = {impact, *shown}, f"What depends on {impact}"
    diagram = Diagram(title)
    places = {
        name: diagram.add(_attribute(system, name, impact))
        for name in system.attributes
        if name in names
    }
    if rules is None:
        rules = sum(len(set(ids)) for ids in shown.values()) <= FEW_RULES
    for name, ids in shown.items():
        decision = system.decisions[name]
        if not rules:
            diagram.edges += [(places[n], places[name]) for n in decision.inputs if n in places]
            continue
        for parts in _statements(decision.rules, set(ids)):
            tested = (c.attribute for rule in parts for c in rule.conditions)
            node = Node("rule", parts[0].id, _phrases(parts))
            diagram.add(node, (places[each] for each in tested if each in places), [places[name]])
    return diagram


def derivation(explanation: Explanation) -> Diagram:
    """Show the values and the rules behind an answer. Each attribute appears once."""
    answer, steps = explanation.answer, explanation.steps
    diagram, places = Diagram(answer.sentence), dict[str, int]()

    def place(name: str) -> int:
        if name not in places:
            places[name] = diagram.add(_fact(explanation, name))
        return places[name]

    for name, step in steps.items():
        target, uses = place(name), step.uses
        shown = uses if len(uses) <= _RULES_A_STEP + 1 else uses[:_RULES_A_STEP]
        for use in shown:
            phrases = _phrases([use.rule]) + ("(overruled)",) * use.overruled
            node = Node("overruled" if use.overruled else "rule", use.rule.id, phrases)
            diagram.add(node, [place(each) for each in use.inputs], [target])
        if rest := uses[len(shown) :]:
            node = Node(
                "rule",
                counted(len(rest), "more rule"),
                (listed((u.rule.id for u in rest), most=6),),
            )
            diagram.add(node, [place(each) for use in rest for each in use.inputs], [target])
        diagram.edges += [(place(each), target) for each in step.other_inputs]
    return diagram


def _statements(rules: Iterable[Rule], ids: Collection[str]) -> Iterable[list[Rule]]:
    """Group the parts of each rule that was written with `or`."""
    parts = defaultdict(list)
    for rule in rules:
        if rule.id in ids:
            parts[rule.id].append(rule)
    return parts.values()


def _phrases(parts: list[Rule]) -> tuple[str, ...]:
    """Write the parts of a rule with a phrase for each attribute tested."""
    phrases: list[str] = []
    for rule in parts:
        for place, (_, tests) in enumerate(groupby(rule.conditions, lambda c: c.attribute)):
            phrases.append(f"{'and' if place else 'or' if phrases else 'if'} {premise_text(tests)}")
    if not all(rule.conditions for rule in parts):
        return (rule_text("", parts[0].conclusion),)
    return (*phrases, f"then {parts[0].conclusion.text}")


def _attribute(system: RuleSystem, name: str, focus: str | None) -> Node:
    if name not in system.decisions:
        return Node("focus" if name == focus else "input", name)
    decision = system.decisions[name]
    detail = counted(len(set(decision.rules.ids)), "rule")
    if decision.policy.name != "agree":
        detail += f", {decision.policy.name}"
    return Node(
        "focus" if name == focus else "goal" if name in system.goals else "decision",
        name,
        (detail,),
    )


def _fact(explanation: Explanation, name: str) -> Node:
    answer = explanation.answer
    if name not in explanation.steps:
        given = write_value(answer.case[name]) or "missing" if name in answer.case else "unknown"
        return Node("input", name, (given,))
    status, values, _ = answer.results[name].verdict
    detail = {
        "decided": listed(values),
        "ambiguous": f"ambiguous: {listed(values, last='or')}",
        "conflict": f"conflict: {listed(values)}",
        "needs_input": "needs more input",
    }.get(status, "no rule fits")
    return Node("goal" if name == answer.goal else "decision", name, (detail,))
