"""The decisions and formulas of several sources, linked into one graph."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import networkx as nx

from kb.errors import RuleError
from kb.rules.inference.attributes import link_attributes
from kb.rules.inference.decision import Decision
from kb.rules.inference.linking import (
    Sources,
    link_assertions,
    link_formulas,
    link_policies,
    link_rules,
)
from kb.rules.inference.node import Node
from kb.rules.model.expression import CLOCK
from kb.rules.model.formula import Formula
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import RuleSet
from kb.rules.policies import hit_policy
from kb.rules.policies.voting import with_scales
from kb.runtime.text import listed
from kb.values.attribute import Attribute, Kind

if TYPE_CHECKING:
    from kb.rules.inference.formula import FormulaNode


class Network:
    """Nodes, each after those that it reads.

    Attributes:
        attributes: All that a case may give. For a list, this tells of its items.
        typed: The same, and the `hidden` formulas.
        kinds: The kind of each of these as a whole, so `any` for a list.
        nodes: The `decisions` and the `formulas`.
        graph: An edge from each attribute to every decision or formula that reads it.
    """

    def __init__(self, sources: Sources) -> None:
        self.sources = dict(sources)
        self.policies = link_policies(sources)
        policies = {name: hit_policy(each) for name, each in self.policies.items()}
        formulas = link_formulas(sources)
        self.hidden = frozenset(name for name, each in formulas.items() if each.hidden)
        self.typed = link_attributes(sources, formulas, policies)
        self.attributes = {n: each for n, each in self.typed.items() if n not in self.hidden}
        self.assertions = link_assertions(sources, self.typed)

        nodes: dict[str, Node] = {}
        for name, parts in link_rules(sources, self.typed).items():
            policy = policies.get(name) or hit_policy(Policy())
            only_learned = all(part.origin for part in parts)
            rules = with_scales(RuleSet.join(parts), policy)
            nodes[name] = Decision(name, rules, policy, self.typed, all_learned=only_learned)
        self.kinds: dict[str, Kind] = {name: each.kind for name, each in self.typed.items()}
        self.kinds |= {n: each.kind for n, each in nodes.items() if isinstance(each, Decision)}
        compiled = {name: self._compiled(formula) for name, formula in formulas.items()}
        nodes |= compiled

        self._graph: nx.DiGraph[str] = nx.DiGraph()
        self._graph.add_nodes_from(self.typed)
        for name, node in nodes.items():
            self._graph.add_edges_from((each, name) for each in _read_by(node))
        self.nodes = {n: nodes[n] for n in _in_order(self._graph, self.hidden) if n in nodes}
        self.decisions = {n: each for n, each in self.nodes.items() if isinstance(each, Decision)}
        self.formulas = {name: compiled[name] for name in self.nodes if name in compiled}
        for decision in self.decisions.values():
            self._check(decision)

    @cached_property
    def graph(self) -> "nx.DiGraph[str]":
        if not self.hidden:
            return self._graph
        graph = self._graph.copy()
        for name in self.hidden:
            users, inputs = list(graph.succ[name]), list(graph.pred[name])
            graph.add_edges_from((each, user) for each in inputs for user in users)
            graph.remove_node(name)
        return graph

    @cached_property
    def goals(self) -> tuple[str, ...]:
        """The decisions and formulas that no other depends on."""
        visible = (name for name in self.nodes if name not in self.hidden)
        return tuple(name for name in visible if not self.graph.out_degree(name))

    @cached_property
    def readable(self) -> dict[str, Attribute]:
        """The attributes as a case gives them: a list as a whole."""
        return {
            name: Attribute(name, "any") if self.kinds[name] == "any" != each.kind else each
            for name, each in self.attributes.items()
        }

    @cached_property
    def known_symbols(self) -> dict[str, frozenset[str]]:
        """The symbols that tables, rules or declarations have, for each attribute with some."""
        symbolic = (each for each in self.attributes.values() if each.kind == "symbol")
        return {each.name: each.known for each in symbolic if each.values}

    @cached_property
    def lone_decisions(self) -> dict[str, Decision]:
        """The decisions that depend on no step."""
        return {
            name: each
            for name, each in self.decisions.items()
            if self.nodes.keys().isdisjoint(self._graph.pred[name])
        }

    def plan_for(self, names: Iterable[str]) -> tuple[Node, ...]:
        """Return the nodes among `names` and all that they depend on, in an order to run them."""
        needed = {each for name in names for each in (name, *nx.ancestors(self._graph, name))}
        return tuple(node for name, node in self.nodes.items() if name in needed)

    def _compiled(self, formula: Formula) -> "FormulaNode":
        from kb.rules.inference.formula import FormulaNode

        return FormulaNode(formula, self.typed, self.kinds)

    def _check(self, decision: Decision) -> None:
        """Refuse a decision that its policy or those that read it cannot work with."""
        name, policy, conclusions = decision.name, decision.policy, decision.rules.conclusions
        several = any(len(each.values) > 1 for each in conclusions)
        attribute = replace(self.typed[name], kind=decision.item_kind)
        if not policy.reads_values:
            attribute, several = self.typed[name], False
        if why := policy.refusal(attribute, several=several, computed=bool(decision.computed)):
            raise RuleError(f"{name} cannot have the policy {policy.name}: {why}")
        users = list(self._graph.successors(name))
        if users and decision.misfit:
            raise RuleError(f"a rule concludes a value that others cannot test: {decision.misfit}")
        testers = [
            user
            for user in (users if policy.lists else ())
            if user in self.decisions
            and any(c.attribute == name and c.values for c in self.decisions[user].rules.conditions)
        ]
        if testers:
            raise RuleError(
                f"{name} collects a list, so {listed(testers)} cannot depend on it by comparing it "
                f'with one value; write a test such as list contains({name}, "x")'
            )


def _read_by(node: Node) -> list[str]:
    """Return a node's inputs, without building the index of a decision."""
    if not isinstance(node, Decision):
        return [name for name in node.inputs if name != CLOCK]
    return [*dict.fromkeys(each.attribute for each in node.rules.conditions), *node.formulas]


def _in_order(graph: "nx.DiGraph[str]", hidden: frozenset[str]) -> list[str]:
    try:
        return list(nx.lexicographical_topological_sort(graph))
    except nx.NetworkXUnfeasible:
        cycle = [edge[0] for edge in nx.find_cycle(graph) if edge[0] not in hidden]
        raise RuleError(f"the rules form a cycle: {' -> '.join([*cycle, cycle[0]])}") from None
