"""A rule system: the rules of one version, linked, ordered by their graph, and ready to answer."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import fields, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_args

from kb.errors import CaseError, LimitError, OptionError, check_choice, nearest_name, unknown_name
from kb.rules.inference.answer import Answer
from kb.rules.inference.best import Ballots
from kb.rules.inference.chaining import follow
from kb.rules.inference.decision import Decision
from kb.rules.inference.network import Network
from kb.rules.inference.node import Node, PastLimit, Values
from kb.rules.inference.remarks import remarks
from kb.rules.inference.shortcut import Shortcut, SymbolMatcher
from kb.rules.model.expression import CLOCK
from kb.rules.model.ruleset import RuleSet
from kb.rules.policies import hit_policy
from kb.rules.policies.voting import with_scales
from kb.runtime.budget import Budget
from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.tables.records import as_case
from kb.tables.table import Table
from kb.values.attribute import Attribute, Value

if TYPE_CHECKING:
    from kb.rules.inference.batch import Answers
    from kb.rules.inference.case_files import AnsweredCases

Case = Mapping[str, object]
Extra = Literal["forbid", "ignore"]

_MAX_REMEMBERED, _MAX_REMEMBERED_LENGTH = 1000, 100


class _Plan(NamedTuple):
    nodes: tuple[Node, ...]
    goal: str
    inputs: tuple[str, ...]
    reads_clock: bool
    shortcut: Shortcut
    matcher: SymbolMatcher | None


class _Readings(dict[str, Value | None]):
    """What texts mean for an attribute, as far as they have been read."""

    def __init__(self, attribute: Attribute) -> None:
        self._read = attribute.read
        # A list or record may reach the caller, who is free to change it.
        self._room = 0 if attribute.kind == "any" else _MAX_REMEMBERED

    def __missing__(self, text: str) -> Value | None:
        value = self._read(text)
        if len(self) < self._room and len(text) < _MAX_REMEMBERED_LENGTH:
            self[text] = value
        return value


class RuleSystem(Network):
    """Rules from tables and files, by the name of their source, as one system.

    Raises:
        RuleError: The sources do not fit together, or their graph has a cycle.
    """

    def __init__(self, sources: Mapping[str, RuleSet], version: int | None = None) -> None:
        super().__init__(sources)
        self.version = version
        self._plans: dict[str | None, _Plan] = {}
        self._ballots: dict[str, Ballots] = {}
        self.documents: dict[Hashable, dict[str, Any]] = {}
        self._blanks: dict[tuple[str, str | None], bool] = {}
        readable = self.readable | {CLOCK: Attribute(CLOCK, "date")}
        self._readers = {name: attribute.read for name, attribute in readable.items()}
        self._texts = {name: _Readings(each) for name, each in readable.items()}

    @cached_property
    def rules(self) -> "RunnableRules":
        """All rules in force, decision by decision, with the declarations that they need."""
        rules = self._listing(list(self.nodes.values()))
        return replace(rules, assertions=tuple(self.assertions))

    def rules_of(self, decision: str, *, with_steps: bool = False) -> "RunnableRules":
        """Return one decision's rules or formula; `with_steps`, all that it depends on too."""
        if with_steps:
            return self._listing(self.plan(decision))
        node = self.plan(decision)[-1]
        hidden = (self.nodes[name] for name in node.inputs if name in self.hidden)
        return self._listing([*hidden, node])

    def remarks(self) -> Iterator[str]:
        """Point out what is written but has no effect."""
        return remarks(self)

    def plan(self, goal: str | None = None) -> tuple[Node, ...]:
        """Return the nodes that a goal depends on, in an order to run them, and the goal."""
        return self._plan(goal).nodes

    def inputs(self, goal: str | None = None) -> tuple[str, ...]:
        """Return the attributes that a goal depends on and that nothing derives."""
        return self._plan(goal).inputs

    def may_be_missing(self, name: str, goal: str | None = None) -> bool:
        """Return whether a blank for an input is a missing value, rather than an unknown one.

        It is where the attribute is optional or a written rule tests `is missing`. It is also if
        only learned rules test it on the way to `goal`, or anywhere, and their tables have gaps.
        """
        if (name, goal) not in self._blanks:
            nodes = self.plan(goal) if goal else self.nodes.values()
            self._blanks[name, goal] = self.typed[name].optional or all(
                _learned_with_gaps(node, name) for node in nodes if name in node.inputs
            )
        return self._blanks[name, goal]

    def learned_goal(self, goal: str | None = None) -> str:
        """Return `goal`; by default the only decision that has a table, or else the final one."""
        learned = [name for name, decision in self.decisions.items() if decision.rules.origin]
        return learned[0] if goal is None and len(learned) == 1 else self.plan(goal)[-1].name

    def table(self, decision: str) -> Table:
        """Return the table that a decision was learned from."""
        origin = self.decisions[decision].rules.origin if decision in self.decisions else None
        if origin is None:
            raise OptionError(f"{decision} has only written rules, and no table")
        return origin.table()

    def ballots(self, decision: str) -> Ballots:
        if decision not in self._ballots:
            self._ballots[decision] = Ballots(self.decisions[decision])
        return self._ballots[decision]

    def read(self, case: Any, *, extra: Extra = "forbid") -> Values:
        """Read a case's values by the rules of their attributes.

        Args:
            case: A dict, which may have nested parts, a dataclass, a pydantic model or a row.
            extra: "ignore" allows names that are no attribute, unless they nearly spell one.

        Raises:
            CaseError: A name is unknown, or a value does not suit its attribute.
        """
        readers, texts = self._readers, self._texts
        try:
            if type(case) is dict:
                return {
                    name: texts[name][raw] if type(raw) is str else readers[name](raw)
                    for name, raw in case.items()
                }
        except KeyError:
            pass
        flat = as_case(case, readers)
        check_choice("extra", extra, get_args(Extra))
        for name in flat.keys() - readers.keys():
            absent = self.attributes.keys() - flat.keys()
            if extra == "forbid" or nearest_name(name, absent, cutoff=0.8):
                raise CaseError(unknown_name("attribute", name, self.attributes))
        return {name: readers[name](raw) for name, raw in flat.items() if name in readers}

    def classify(self, case: Any, goal: str | None = None, *, extra: Extra = "forbid") -> Answer:
        """Answer one case, as `read` takes it.

        An attribute that is left out is unknown; see `may_be_missing` for a blank.

        Raises:
            CaseError: A name is unknown, or a value does not suit its attribute.
            LimitError: A formula that the answer rests on goes past a limit.
        """
        plan = self._plans.get(goal) or self._plan(goal)
        if plan.matcher and type(case) is dict and (result := plan.matcher.result(case)):
            values = case.copy()
            return Answer(self, plan.goal, values, values, result, None, ())
        answer = self.answer(self.read(case, extra=extra), goal)
        return _within_limits(answer) if answer.result.error else answer

    def decide(
        self, case: Any, goals: Iterable[str] | None = None, *, extra: Extra = "forbid"
    ) -> dict[str, Answer]:
        """Answer one case for several goals; by default for all that nothing depends on."""
        names = [goals] if isinstance(goals, str) else list(goals or self.goals)
        values = self.read(case, extra=extra)
        if any(self._plan(name).reads_clock for name in names) and values.get(CLOCK) is None:
            values[CLOCK] = self.now()
        return {name: _within_limits(self.answer(values, name)) for name in names}

    def answer(self, values: Values, goal: str | None = None) -> Answer:
        """Answer a case whose values have been read.

        A value for the goal is left out, and a step that is given as a blank is derived.
        """
        nodes, name, _, reads_clock, shortcut, _ = self._plans.get(goal) or self._plan(goal)
        if gives_steps := not self.nodes.keys().isdisjoint(values.keys()):
            values = {
                key: value
                for key, value in values.items()
                if key != name and (value is not None or key not in self.nodes)
            }
        if reads_clock and values.get(CLOCK) is None:
            values = values | {CLOCK: self.now()}
        known = values
        if None in values.values():
            known = {
                key: value
                for key, value in values.items()
                if value is not None or (key != CLOCK and self.may_be_missing(key, name))
            }
        if not gives_steps and (result := shortcut.result(known)):
            return Answer(self, name, values, known, result)
        results = follow(nodes, known)
        return Answer(self, name, values, known, results[name], results)

    def now(self) -> str:
        """Read the clock, for the formulas of one case or one batch."""
        return datetime.now().isoformat()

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

        return answers_frame(self.answer_cases(cases, goal, **reading), like=cases)

    def answer_table(self, table: Table, goal: str | None = None) -> "Answers":
        """Answer the objects of a table whose attributes have the kinds that this system's have."""
        from kb.rules.inference.batch import answer_columns
        from kb.rules.inference.evidence import table_cells

        return answer_columns(self, goal, table_cells(table), len(table), {}, Budget())

    def _plan(self, goal: str | None) -> _Plan:
        if goal not in self._plans:
            name = self._default_goal() if goal is None else goal
            check_choice("goal", name, (each for each in self.nodes if each not in self.hidden))
            nodes = self.plan_for([name])
            read = {each for node in nodes for each in node.inputs}
            inputs = tuple(n for n in self.attributes if n in read and n not in self.nodes)
            matcher = SymbolMatcher.of(self.lone_decisions.get(name))
            shortcut = Shortcut(nodes, self.formulas)
            self._plans[goal] = _Plan(nodes, name, inputs, CLOCK in read, shortcut, matcher)
        return self._plans[goal]

    def _listing(self, nodes: Iterable[Node]) -> "RunnableRules":
        names = [each.name for each in nodes]
        decisions = [self.decisions[name] for name in names if name in self.decisions]
        joined = RuleSet.join([decision.rules for decision in decisions])
        visible = (name for name in names if name not in self.hidden)
        own = {each for name in visible for each in (name, *self.graph.pred[name])}
        others = {name for name, degree in self.graph.degree if degree} - own
        attributes = [each for name, each in self.attributes.items() if name not in others]
        return replace(
            RunnableRules.from_plain(joined),
            attributes=tuple(attributes),
            policies={decision.name: decision.policy.stated for decision in decisions},
            formulas=tuple(self.formulas[name].formula for name in names if name in self.formulas),
            assertions=(),
            counter=lambda: joined.counts,
        )

    def _default_goal(self) -> str:
        if not self.goals:
            raise OptionError("there are no rules to answer with; use learn or add first")
        if len(self.goals) > 1:
            choices = listed(self.goals, last="or", most=12)
            raise OptionError(f"choose a goal with {option_text('goal')}: {choices}")
        return self.goals[0]


class RunnableRules(RuleSet):
    """Rules as `kb` hands them out: they can answer cases by themselves."""

    @classmethod
    def from_plain(cls, rules: RuleSet) -> Self:
        for policy in rules.policies.values() if rules.origin and not rules.scales else ():
            rules = with_scales(rules, hit_policy(policy))
        return cls(**{each.name: getattr(rules, each.name) for each in fields(rules)})

    @cached_property
    def system(self) -> RuleSystem:
        """These rules, compiled for answering."""
        return RuleSystem({"rules": self})

    def classify(self, case: Any, goal: str | None = None) -> Answer:
        """Answer one case with these rules, as `RuleSystem.classify` does."""
        return self.system.classify(case, goal)


def _within_limits(answer: Answer) -> Answer:
    if isinstance(answer.result.error, PastLimit):
        raise LimitError(answer.result.error)
    return answer


def _learned_with_gaps(node: Node, name: str) -> bool:
    if not isinstance(node, Decision) or not (origin := node.rules.origin):
        return False
    return not node.written & node.index.masks[name].tested and name in origin.gaps
