"""Why an answer is what it is: as a tree for programs, and as sentences for people."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from kb.rules.dialogue.chances import evidence_lines
from kb.rules.dialogue.derivation import DerivationNode, derivation
from kb.rules.dialogue.facts import Facts
from kb.rules.dialogue.steps import Step, Use, steps_of
from kb.rules.dialogue.why_not import WhyNot
from kb.rules.inference.answer import Answer, sentence
from kb.rules.inference.decision import Decision
from kb.rules.model.rule import literal, quote
from kb.rules.policies.verdict import Verdict
from kb.runtime.bits import members
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted, listed
from kb.tables.table import Table
from kb.values.attribute import Value, write_value

_RULES_SHOWN = 5
_ROWS_SHOWN = 5
# A table whose names take fewer characters than this is shown with all its columns.
_NARROW = 50


@json_fields(
    *("answer", "derivation", "obstacles"),
    inline=["answer", "obstacles"],
    optional=["notes", "recorded"],
    verbatim=["derivation", "recorded"],
    schema="rules/explanation",
)
class Explanation(Result):
    """An answer with its derivation. `str` of it gives sentences.

    Args:
        answer: The answer to explain.
        obstacles: What kept the goal from another value.
        recorded: For a recorded case, the JSON of the answer that was given at the time. It is
            kept only if it differs from `answer`.
        rows: Whether to name the stored rows behind a learned rule.
    """

    answer: Answer
    obstacles: WhyNot | None
    recorded: Mapping[str, Any] | None

    def __init__(
        self,
        answer: Answer,
        obstacles: WhyNot | None = None,
        *,
        recorded: Mapping[str, Any] | None = None,
        rows: bool = True,
    ) -> None:
        self.answer, self.obstacles = answer, obstacles
        self.recorded = recorded if recorded and _differs(recorded, answer) else None
        self.facts, self._shows_rows = Facts(answer), rows

    @cached_property
    def steps(self) -> dict[str, Step]:
        """The goal's step, and then each that it rests on."""
        return {step.name: step for step in steps_of(self.facts, rows=self._shows_rows)}

    @cached_property
    def derivation(self) -> DerivationNode:
        return derivation(self.answer, self.steps)

    @property
    def notes(self) -> tuple[str, ...]:
        """The answer's notes, after a remark if its record holds another answer."""
        answer, past = self.answer, self.recorded
        if past is None:
            return answer.notes
        verdict = Verdict(past["status"], tuple(past["decisions"]))
        given = sentence(answer.goal, verdict, tuple(past["needs"]), None)
        now = "today's engine" if past["version"] == answer.version else f"version {answer.version}"
        return (f"That is the answer of {now}. The record holds another: {given}", *answer.notes)

    def __str__(self) -> str:
        head = "\n".join([self.answer.sentence, *evidence_lines(self.answer), *self.notes])
        if self.obstacles:
            return f"{head}\n\n{self.obstacles}"
        paragraphs = (each for step in self.steps.values() for each in self._paragraphs(step))
        return "\n\n".join([head, *paragraphs])

    __repr__ = __str__

    def remarks(self, step: Step) -> Iterator[str]:
        """Yield the paragraphs on a step that follow its rules: sums, and what did not fire."""
        decision, result = step.decision, step.result
        if working := step.working:
            yield working if decision else f"{quote(step.name)} = {working}"
        if decision is None:
            return
        if scores := step.scores:
            sums = (f"{literal(value)} {write_value(score)}" for value, score in scores.items())
            yield f"The scores add up to: {listed(sums, most=8)}."
        if result.verdict.status == "needs_input" and result.pending:
            indices = sorted(members(result.pending))
            lines = [f"  {r.id}: {r.text}" for r in decision.rules.pick(indices[:_RULES_SHOWN])]
            first = f"; the first {_RULES_SHOWN}" if len(indices) > _RULES_SHOWN else ""
            yield "\n".join([f"{counted(len(indices), 'rule')} could still fire{first}:", *lines])
        elif not step.uses and decision.tested:
            facts = listed(self.facts.told(decision.tested), most=8)
            verb = "can be applied to" if result.error else "fits"
            yield f"No rule for {step.name} {verb} the case, in which {facts}."
        for miss in step.near_misses:
            lines = [f"Rule {miss.id} does not fire: {miss.text}", *map(str, miss.failed)]
            yield "\n  ".join(lines)

    def _paragraphs(self, step: Step) -> Iterator[str]:
        decision, verdict = step.decision, step.result.verdict
        if step.name != self.answer.goal:
            if decision is None:
                yield f"In turn, {next(self.remarks(step))}"
                return
            names = self.answer.system.attributes if step.result.needs else ()
            needs = tuple(name for name in names if name in step.result.needs)
            yield "In turn, " + sentence(step.name, verdict, needs, None)
        if decision and verdict.risk and verdict.status != "needs_input":
            yield "\n".join(self._risk_lines(step, decision))
            return
        each_counts = decision and decision.policy.additive
        shown = step.uses if each_counts else step.uses[:_RULES_SHOWN]
        for use in shown:
            yield "\n".join(self._rule_lines(step.name, use, rows=not each_counts))
        if rest := [use.rule.id for use in step.uses[len(shown) :]]:
            yield f"{counted(len(rest), 'more rule')} fired: {listed(rest, most=10)}."
        yield from self.remarks(step)

    def _rule_lines(self, name: str, use: Use, *, rows: bool) -> Iterator[str]:
        rule = use.rule
        but = ", but is overruled by a higher priority" if use.overruled else ""
        yield f"Rule {rule.id} fires{but}: {rule.text}"
        tested = dict.fromkeys(condition.attribute for condition in rule.conditions)
        if facts := self.facts.told(tested):
            yield f"  It fires because {listed(facts)}."
        elif rule.conclusion.otherwise:
            yield f"  It fires because no other rule for {name} does."
        if use.working:
            yield f"  It gives {use.working}"
        if rule.effect:
            yield f"  It {rule.effect}."
        if rule.because:
            yield f"  Reason: {rule.because}"
        if use.rows is None or rule.evidence is None or rule.support is None:
            return
        table = self.answer.system.table(name)
        if rule.effect:
            yield f"  It fits {counted(rule.evidence.matched, 'row')} of {table.source}."
            return
        support = f"  It is supported by {counted(rule.support, 'row')} of {table.source}"
        if against := rule.evidence.matched - rule.support:
            support += f"; {against:,} more match it with another {name}"
        yield support + (":" if rows and use.rows else ".")
        if rows and use.rows:
            narrow = sum(len(each) + 2 for each in table.names) < _NARROW
            yield from _grid(table, use.rows, table.names if narrow else tested)

    def _risk_lines(self, step: Step, decision: Decision) -> Iterator[str]:
        result, risk = step.result, step.result.verdict.risk
        if not risk or not risk.prices:
            lone = result.verdict.status == "no_match"
            why = "No object is similar enough to this case" if lone else "The branches disagree"
            yield f"{why}, so {step.name} is deferred."
            return
        if rows := sorted(row for use in step.uses for row in use.rows or ()):
            table = self.answer.system.table(step.name)
            yield f"The case is similar to {counted(len(rows), 'row')} of {table.source}:"
            yield from _grid(table, rows, decision.tested, most=2 * _RULES_SHOWN)
        else:
            yield from (f"Rule {use.rule.id} fires: {use.rule.text}" for use in step.uses)
        votes = decision.votes(result.fired)
        likeliest = listed(sorted(v for v in votes if votes[v] == max(votes.values())), last="or")
        share = f"{risk.confidence:.0%}"
        yield f"The likeliest class, {likeliest}, has {share} of them. Expected losses:"
        for action, price in risk.prices:
            yield f"    {action:7} {price:.4g}" + ("  (the least)" if action == risk.action else "")


def _differs(recorded: Mapping[str, Any], answer: Answer) -> bool:
    then = recorded["status"], tuple(recorded["decisions"])
    return recorded["goal"] == answer.goal and then != (answer.status, answer.decisions)


def _grid(
    table: Table, rows: list[int], names: Collection[str], most: int = _ROWS_SHOWN
) -> Iterator[str]:
    """Show the named columns and the decision of the first rows."""
    columns = [*(c for c in table.conditions if c.name in names), table.require_decision()]
    lines = [[table.ids.name if table.ids else "row", *(column.name for column in columns)]]
    for row, name in zip(rows, table.objects(rows[:most]), strict=False):
        lines.append([str(name), *(_cell(column.value(row)) for column in columns)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "    " + "  ".join(map(str.ljust, line, widths)).rstrip()
    if len(rows) > most:
        yield f"    and {len(rows) - most:,} more"


def _cell(value: Value | None) -> str:
    return "?" if value is None else write_value(value)
