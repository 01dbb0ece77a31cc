"""Why an answer is what it is: as a tree for programs, and as sentences for people."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from kb.rules.inference.answer import Answer, sentence
from kb.rules.inference.decision import Decision, DecisionResult
from kb.rules.inference.evidence import supporters
from kb.rules.inference.policies import SCORE_UNITS, Verdict
from kb.rules.model.rule import Rule, json_value, literal, quote
from kb.runtime.bits import members
from kb.runtime.text import counted, listed
from kb.tables.table import Table
from kb.values.attribute import Value, write_value

Node = dict[str, Any]

# A step that several rules rest on stands in full under each, until the tree has this many nodes.
MAX_REPEATED_NODES = 2_000
_RULES_SHOWN = 5
_ROWS_SHOWN = 5


class Obstacles(Protocol):
    """What kept the goal from another value. Printing it gives sentences."""

    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Use:
    """A rule that fired. `rows` of the decision's table support it, if it was learned."""

    rule: Rule
    overruled: bool
    rows: list[int] | None


class Explanation:
    """An answer with its derivation. `str` of it gives sentences.

    Args:
        answer: The answer to explain.
        obstacles: What kept the goal from another value.
        recorded: The JSON of the answer that was given at the time, if this is a recorded case.
        rows: Whether to name the stored rows behind a learned rule.
    """

    def __init__(
        self,
        answer: Answer,
        obstacles: Obstacles | None = None,
        *,
        recorded: Mapping[str, Any] | None = None,
        rows: bool = True,
    ) -> None:
        self.answer, self.obstacles = answer, obstacles
        self._recorded, self._shows_rows = recorded, rows

    @property
    def notes(self) -> tuple[str, ...]:
        """The answer's notes, and a remark if its record holds another answer."""
        answer, past = self.answer, self._recorded
        if past is None or past["goal"] != answer.goal:
            return answer.notes
        if (past["status"], tuple(past["decisions"])) == (answer.status, answer.decisions):
            return answer.notes
        verdict = Verdict(past["status"], tuple(past["decisions"]))
        given = sentence(answer.goal, verdict, tuple(past["needs"]), None)
        now = "today's engine" if past["version"] == answer.version else f"version {answer.version}"
        return (*answer.notes, f"That is the answer of {now}. The record holds another: {given}")

    @cached_property
    def steps(self) -> dict[str, list[Use]]:
        """The rules that fired for the goal, and for each decision that it rests on, goal first."""
        answer, steps, wanted = self.answer, {}, {self.answer.goal}
        for name, result in reversed(answer.results.items()):
            if name in wanted:
                decision = answer.system.decisions[name]
                steps[name] = uses = self._uses(decision, result)
                wanted.update(c.attribute for use in uses for c in use.rule.conditions)
                wanted.update(self.awaited(name, uses))
        return steps

    @cached_property
    def derivation(self) -> Node:
        """The tree. It is built without recursion, as a chain may be thousands deep."""
        root: Node = {}
        stack, seen, n_nodes = [(self.answer.goal, root)], set(), 0
        while stack:
            name, node = stack.pop()
            n_nodes += 1
            if name not in self.steps:
                value = self.answer.case.get(name)
                node.update(
                    attribute=name, values=[] if value is None else [json_value(value)], given=True
                )
                continue
            verdict = self.answer.results[name].verdict
            node.update(
                attribute=name, values=list(verdict.decisions), status=verdict.status, rules=[]
            )
            if verdict.risk:
                node["prices"] = dict(verdict.risk.prices)
            elif votes := self._votes(name):
                node["scores"] = votes
            if name in seen and n_nodes > MAX_REPEATED_NODES:
                node["repeated"] = True
                continue
            seen.add(name)
            below: list[tuple[str, Node]] = []
            for use in self.steps[name]:
                premises: dict[str, Node] = {
                    condition.attribute: {} for condition in use.rule.conditions
                }
                node["rules"].append(
                    self._rule_node(name, use) | {"premises": list(premises.values())}
                )
                below += premises.items()
            awaited: dict[str, Node] = {
                n: {} for n in self.awaited(name, self.steps[name]) if n in self.steps
            }
            if awaited:
                node["steps"] = list(awaited.values())
            stack += reversed([*below, *awaited.items()])
        return root

    def to_json(self) -> dict[str, Any]:
        obstacles = self.obstacles.to_json() if self.obstacles else {}
        notes = {"notes": self.notes} if self.notes else {}
        return {**self.answer.to_json(), **notes, "derivation": self.derivation, **obstacles}

    def __str__(self) -> str:
        parts = ["\n".join([self.answer.sentence, *self.notes])]
        if self.obstacles:
            return f"{parts[0]}\n\n{self.obstacles}"
        return "\n\n".join(parts + [part for name in self.steps for part in self._paragraphs(name)])

    __repr__ = __str__

    def _uses(self, decision: Decision, result: DecisionResult) -> list[Use]:
        places = sorted({decision.rules.ids[p]: p for p in members(result.fired)}.values())
        rules = decision.rules.pick(places)
        rows: dict[str, list[int]] = {}
        if self._shows_rows and (learned := {rule.id for rule in rules if rule.evidence}):
            sources = self.answer.system.sources.values()
            source = next(s for s in sources if s.origin and s.origin.decision == decision.name)
            some = source.take([place for place, name in enumerate(source.ids) if name in learned])
            rows = dict(zip(some.ids, supporters(some, self._table(decision.name)), strict=True))
        uses = [
            Use(rule, bool(result.overruled >> place & 1), rows.get(rule.id))
            for place, rule in zip(places, rules, strict=True)
        ]
        if decision.policy.name == "vote":
            return sorted(uses, key=lambda use: -max(map(abs, use.rule.conclusion.scores or [1])))
        return sorted(uses, key=lambda use: (use.overruled, -(use.rule.support or 0)))

    def awaited(self, name: str, uses: list[Use]) -> list[str]:
        """Return the attributes that matter to a decision though no rule that fired tests them."""
        result, decision = self.answer.results[name], self.answer.system.decisions[name]
        if result.fired & decision.ordinary and result.verdict.status not in (
            "needs_input",
            "conflict",
        ):
            return []
        tested = {condition.attribute for use in uses for condition in use.rule.conditions}
        return [each for each in decision.inputs if each not in tested]

    def _table(self, name: str) -> Table:
        return self.answer.system.table(name)

    def _votes(self, name: str) -> dict[str, float]:
        decision = self.answer.system.decisions[name]
        if decision.policy.name != "vote":
            return {}
        votes = decision.votes(self.answer.results[name].fired)
        return {v: votes[v] / SCORE_UNITS for v in sorted(votes, key=lambda v: (-votes[v], v))}

    def _rule_node(self, name: str, use: Use) -> Node:
        node: Node = {"id": use.rule.id, "text": use.rule.text}
        if use.rule.because:
            node["because"] = use.rule.because
        if use.overruled:
            node["overruled"] = True
        if use.rows is not None:
            node["objects"] = self._table(name).objects(use.rows)
        return node

    def _paragraphs(self, name: str) -> Iterator[str]:
        answer, uses = self.answer, self.steps[name]
        result, decision = answer.results[name], answer.system.decisions[name]
        if name != answer.goal:
            needs = tuple(each for each in answer.system.attributes if each in result.needs)
            yield "In turn, " + sentence(name, result.verdict, needs, None)
        if result.verdict.risk and result.verdict.status != "needs_input":
            yield "\n".join(self._risk_lines(name, result))
            return
        shown = uses if decision.policy.name == "vote" else uses[:_RULES_SHOWN]
        for use in shown:
            yield "\n".join(self._rule_lines(name, use, rows=not decision.scored))
        if rest := [use.rule.id for use in uses[len(shown) :]]:
            yield f"{counted(len(rest), 'more rule')} fired: {listed(rest, most=10)}."
        if votes := self._votes(name):
            sums = (f"{literal(value)} {write_value(score)}" for value, score in votes.items())
            yield f"The scores add up to: {listed(sums, most=8)}."
        if result.verdict.status == "needs_input" and result.pending:
            places = sorted(members(result.pending))
            lines = [f"  {r.id}: {r.text}" for r in decision.rules.pick(places[:_RULES_SHOWN])]
            first = f"; the first {_RULES_SHOWN}" if len(places) > _RULES_SHOWN else ""
            yield "\n".join([f"{counted(len(places), 'rule')} could still fire{first}:", *lines])
        elif not uses and decision.inputs:
            facts = listed((self._fact(each) for each in decision.inputs), most=8)
            yield f"No rule for {name} fits the case, in which {facts}."

    def _rule_lines(self, name: str, use: Use, *, rows: bool) -> Iterator[str]:
        rule = use.rule
        but = ", but is overruled by a higher priority" if use.overruled else ""
        yield f"Rule {rule.id} fires{but}: {rule.text}"
        if tested := dict.fromkeys(condition.attribute for condition in rule.conditions):
            yield f"  It fires because {listed(self._fact(each) for each in tested)}."
        elif rule.conclusion.otherwise:
            yield f"  It fires because no other rule for {name} does."
        if rule.because:
            yield f"  Reason: {rule.because}"
        if use.rows is not None and rule.evidence:
            table = self._table(name)
            against = rule.evidence.matched - len(use.rows)
            support = f"  It is supported by {counted(len(use.rows), 'row')} of {table.source}"
            support += f"; {against:,} more match it with another {name}" if against else ""
            yield support + (":" if rows and use.rows else ".")
            if rows:
                narrow = sum(len(each) + 2 for each in table.names) < 50
                yield from _grid(table, use.rows, table.names if narrow else tested)

    def _risk_lines(self, name: str, result: DecisionResult) -> Iterator[str]:
        uses, risk = self.steps[name], result.verdict.risk
        if not risk or not risk.prices:
            lone = result.verdict.status == "no_match"
            why = "No object is similar enough to this case" if lone else "The branches disagree"
            yield f"{why}, so {name} is deferred."
            return
        if rows := sorted(row for use in uses for row in use.rows or ()):
            table, tested = self._table(name), self.answer.system.decisions[name].inputs
            yield f"The case is similar to {counted(len(rows), 'row')} of {table.source}:"
            yield from _grid(table, rows, tested, most=2 * _RULES_SHOWN)
        else:
            yield from (f"Rule {use.rule.id} fires: {use.rule.text}" for use in uses)
        votes = self.answer.system.decisions[name].votes(result.fired)
        likeliest = listed(sorted(v for v in votes if votes[v] == max(votes.values())), last="or")
        share = f"{risk.confidence:.0%}"
        yield f"The likeliest class, {likeliest}, has {share} of them. Expected losses:"
        for action, price in risk.prices:
            yield f"    {action:7} {price:.4g}" + ("  (the least)" if action == risk.action else "")

    def _fact(self, name: str) -> str:
        if name in self.answer.results:
            verdict = self.answer.results[name].verdict
            if verdict.status == "needs_input":
                return f"{quote(name)} is unknown"
            values = listed(map(literal, verdict.decisions), last="or") or "missing"
            return f"{quote(name)} is {values} (derived)"
        if name not in self.answer.case:
            return f"{quote(name)} is unknown"
        value = self.answer.case[name]
        return f"{quote(name)} is {'missing' if value is None else literal(value)}"


def _grid(
    table: Table, rows: list[int], names: Collection[str], most: int = _ROWS_SHOWN
) -> Iterator[str]:
    """Show the named columns and the decision of the first rows."""
    columns = [*(c for c in table.conditions if c.name in names), table.require_decision()]
    lines = [[table.ids.name if table.ids else "row", *(column.name for column in columns)]]
    for row, name in zip(rows, table.objects(rows[:most]), strict=False):
        lines.append([str(name), *(_cell(column.value(row)) for column in columns)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines if rows else ():
        yield "    " + "  ".join(map(str.ljust, line, widths)).rstrip()
    if len(rows) > most:
        yield f"    and {len(rows) - most:,} more"


def _cell(value: Value | None) -> str:
    return "?" if value is None else write_value(value)
