"""A rule system: the rules of one version, linked, ordered by their graph, and ready to answer."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import networkx as nx

from kb.errors import CaseError, OptionError, RuleError, check_choice, unknown_name
from kb.rules.inference.answer import Answer
from kb.rules.inference.best import Ballots
from kb.rules.inference.chaining import follow
from kb.rules.inference.decision import Decision, Values
from kb.rules.inference.linking import link_attributes, link_policies, link_rules
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import RuleSet
from kb.runtime.budget import Budget
from kb.runtime.text import listed
from kb.tables.table import Table

if TYPE_CHECKING:
    from kb.rules.inference.batch import Answers
    from kb.rules.inference.case_files import AnsweredCases

Case = Mapping[str, object]


class RuleSystem:
    """Rules from tables and files, by the name of their source, as one system.

    `graph` has an edge from each attribute to every decision whose rules test it. Raises RuleError
    if the sources do not fit together, or the graph has a cycle.
    """

    def __init__(self, sources: Mapping[str, RuleSet], version: int | None = None) -> None:
        self.sources, self.version = dict(sources), version
        self.attributes = link_attributes(sources)
        self.policies = link_policies(sources)
        rules = link_rules(sources, self.attributes)
        self.graph: nx.DiGraph[str] = nx.DiGraph()
        self.graph.add_nodes_from(self.attributes)
        for name, some in rules.items():
            tested = dict.fromkeys(condition.attribute for condition in some.conditions)
            self.graph.add_edges_from((each, name) for each in tested)
        self.decisions = {
            name: Decision(name, rules[name], self.policies.get(name, Policy()), self.attributes)
            for name in self._in_order()
            if name in rules
        }
        for name, decision in self.decisions.items():
            users = list(self.graph.successors(name))
            if users and decision.policy.name == "collect":
                raise RuleError(f"{name} collects a list, so {listed(users)} cannot depend on it")
            if users:
                decision.typed_outputs  # noqa: B018 - fail now, not on the first case
        self._plans: dict[str | None, tuple[Decision, ...]] = {}
        self._ballots: dict[str, Ballots] = {}
        self._readers = {name: attribute.read for name, attribute in self.attributes.items()}
        self._symbols = {name: attribute.known for name, attribute in self.attributes.items()}

    @cached_property
    def goals(self) -> tuple[str, ...]:
        """The decisions that no other depends on."""
        return tuple(name for name in self.decisions if not self.graph.out_degree(name))

    @cached_property
    def rules(self) -> RuleSet:
        """All rules in force, decision by decision, with the declarations that they need."""
        return self._listing(list(self.decisions.values()))

    def rules_of(self, decision: str) -> RuleSet:
        """Return the rules in force for one decision."""
        return self._listing([self.plan(decision)[-1]])

    def remarks(self) -> Iterator[str]:
        """Point out what is written but has no effect."""
        for name in sorted(self.policies.keys() - self.decisions.keys()):
            yield f"{name} has a policy, but no rule concludes it"
        for name, decision in self.decisions.items():
            conclusions, policy = decision.rules.conclusions, decision.policy.name
            if policy != "priority" and any(each.priority for each in conclusions):
                yield f"priorities count only after 'policy {name}: priority'"
            if not decision.scored and any(each.scores for each in conclusions):
                yield f"scores count only after 'policy {name}: vote'"

    def plan(self, goal: str | None = None) -> tuple[Decision, ...]:
        """Return the decisions that a goal depends on, in an order to run them, and the goal."""
        if goal not in self._plans:
            name = self._default_goal() if goal is None else goal
            check_choice("goal", name, self.decisions)
            needed = nx.ancestors(self.graph, name) | {name}
            self._plans[goal] = tuple(
                each for each in self.decisions.values() if each.name in needed
            )
        return self._plans[goal]

    def inputs(self, goal: str | None = None) -> tuple[str, ...]:
        """Return the attributes that a goal depends on and that no rule concludes."""
        tested = {name for decision in self.plan(goal) for name in decision.inputs}
        return tuple(n for n in self.attributes if n in tested and n not in self.decisions)

    def learned_goal(self, goal: str | None = None) -> str:
        """Return `goal`; by default the only decision that has a table, or else the final one."""
        learned = [name for name, decision in self.decisions.items() if decision.rules.origin]
        return learned[0] if goal is None and len(learned) == 1 else self.plan(goal)[-1].name

    def table(self, decision: str) -> Table:
        """Return the table that a decision was learned from."""
        origin = self.decisions[decision].rules.origin
        if origin is None:
            raise OptionError(f"{decision} has only written rules, and no table")
        return origin.table()

    def ballots(self, decision: str) -> Ballots:
        if decision not in self._ballots:
            self._ballots[decision] = Ballots(self.decisions[decision])
        return self._ballots[decision]

    def read(self, case: Case) -> Values:
        """Read a case's values by the rules of their attributes. Raises CaseError."""
        readers, symbols = self._readers, self._symbols
        try:
            return {
                name: raw if type(raw) is str and raw in symbols[name] else readers[name](raw)
                for name, raw in case.items()
            }
        except KeyError as error:
            raise CaseError(unknown_name("attribute", error.args[0], readers)) from None

    def classify(self, case: Case, goal: str | None = None) -> Answer:
        """Answer one case. An attribute left out is unknown; None or "" is missing."""
        return self.answer(self.read(case), goal)

    def answer(self, values: Values, goal: str | None = None) -> Answer:
        """Answer a case whose values have been read.

        A value for the goal is left out, and a decision given as missing is derived.
        """
        plan = self._plans.get(goal) or self.plan(goal)
        name = plan[-1].name
        if not self.decisions.keys().isdisjoint(values.keys()):
            values = {
                key: value
                for key, value in values.items()
                if key != name and (value is not None or key not in self.decisions)
            }
        return Answer(self, name, values, follow(plan, values))

    def answer_cases(
        self,
        cases: object,
        goal: str | None = None,
        *,
        jobs: int | None = None,
        executor: Executor | None = None,
        **reading: Any,
    ) -> Iterator["AnsweredCases"]:
        """Answer a frame, a list of records or a file of cases, chunk by chunk."""
        from kb.rules.inference.case_files import answer_cases

        return answer_cases(self, cases, goal, reading, Budget(None, jobs, executor))

    def classify_many(self, cases: object, goal: str | None = None, **reading: Any) -> Any:
        """Return a frame of answers, in order: pandas for a pandas frame, else polars."""
        from kb.rules.inference.case_files import answers_frame

        return answers_frame(list(self.answer_cases(cases, goal, **reading)), like=cases)

    def answer_table(self, table: Table, goal: str | None = None) -> "Answers":
        """Answer the objects of a table whose attributes have the kinds that this system's have."""
        from kb.rules.inference.batch import answer_columns
        from kb.rules.inference.evidence import table_cells

        return answer_columns(self, goal, table_cells(table), len(table), {}, Budget())

    def _listing(self, decisions: list[Decision]) -> RuleSet:
        joined = RuleSet.join([decision.rules for decision in decisions])
        own = {name for each in decisions for name in (each.name, *self.graph.pred[each.name])}
        others = {name for name, degree in self.graph.degree if degree} - own
        return replace(
            joined,
            attributes=tuple(each for name, each in self.attributes.items() if name not in others),
            policies={decision.name: decision.policy for decision in decisions},
            counter=lambda: joined.counts,
        )

    def _default_goal(self) -> str:
        if not self.goals:
            raise OptionError("there are no rules to answer with; use learn or add first")
        if len(self.goals) > 1:
            raise OptionError(f"choose a --goal: {listed(self.goals, last='or', most=12)}")
        return self.goals[0]

    def _in_order(self) -> list[str]:
        try:
            return list(nx.lexicographical_topological_sort(self.graph))
        except nx.NetworkXUnfeasible:
            cycle = [edge[0] for edge in nx.find_cycle(self.graph)]
            raise RuleError(f"the rules form a cycle: {' -> '.join([*cycle, cycle[0]])}") from None
