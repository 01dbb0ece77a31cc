"""The steps that an answer rests on: the rules that fired for each, and those that nearly did."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from kb.rules.dialogue.facts import Facts
from kb.rules.dialogue.nearness import Failure, Misses
from kb.rules.inference.evidence import supporters
from kb.rules.model.rule import Rule
from kb.rules.policies.verdict import SCORE_UNITS
from kb.runtime.bits import members
from kb.runtime.results import json_fields

_NEAREST_SHOWN = 3


@dataclass(frozen=True)
class Use:
    """A rule that fired.

    `inputs` are the attributes that it reads, and `working` the arithmetic of its conclusion. If it
    was learned, `rows` of the decision's table support it.
    """

    rule: Rule
    overruled: bool
    inputs: list[str]
    working: str | None
    rows: list[int] | None


@json_fields("id", "text", "failed")
class NearMiss(NamedTuple):
    """A rule that did not fire, and the conditions that `failed`."""

    rule: Rule
    failed: tuple[Failure, ...]

    @property
    def id(self) -> str:
        return self.rule.id

    @property
    def text(self) -> str:
        return self.rule.text


class Step:
    """What became of one derived attribute. Without a `decision`, it is a formula's."""

    def __init__(self, facts: Facts, name: str, *, rows: bool) -> None:
        self.name, self._facts, self._shows_rows = name, facts, rows
        self._system = facts.answer.system
        self.result = facts.answer.results[name]
        self.decision = self._system.decisions.get(name)

    @cached_property
    def uses(self) -> list[Use]:
        """The rules that fired, the weightiest first."""
        decision, result = self.decision, self.result
        if decision is None:
            return []
        firsts = {int(decision.first_alternative[each]): each for each in members(result.fired)}
        indices = sorted(firsts.values())
        rules = decision.rules.pick(indices)
        rows = self._supporters({rule.id for rule in rules if rule.evidence})
        uses = []
        for index, rule in zip(indices, rules, strict=True):
            computed = decision.concluded_formulas(1 << index)
            read = [*(condition.attribute for condition in rule.conditions), *computed]
            uses.append(
                Use(
                    rule,
                    overruled=bool(result.overruled >> index & 1),
                    inputs=self._facts.attributes(read),
                    working=self._facts.working(computed[0]) if computed else None,
                    rows=rows.get(rule.id),
                )
            )
        if decision.policy.by_majority:
            return sorted(uses, key=lambda use: -max(map(abs, use.rule.conclusion.scores or [1])))
        return sorted(uses, key=lambda use: (use.overruled, -(use.rule.support or 0)))

    @cached_property
    def other_inputs(self) -> list[str]:
        """The attributes that matter to the step, though no rule that fired reads them."""
        settled = self.result.verdict.status not in ("needs_input", "conflict", "invalid")
        inputs = self._system.nodes[self.name].inputs
        if self.decision and settled:
            inputs = () if self.result.fired & self.decision.ordinary else self.decision.tested
        read = {name for use in self.uses for name in use.inputs}
        return [name for name in self._facts.attributes(inputs) if name not in read]

    @cached_property
    def near_misses(self) -> list[NearMiss]:
        """Where only an `otherwise` fires, or no written rule, those that came nearest."""
        decision, result = self.decision, self.result
        if decision is None or result.fired & decision.ordinary:
            return []
        if result.verdict.status not in ("decided", "no_match") or decision.policy.additive:
            return []
        alike = [each.values == result.verdict.decisions for each in decision.rules.conclusions]
        rules = decision.ordinary if result.fired else decision.written
        misses = Misses(self._facts, decision)
        nearest: dict[str, NearMiss] = {}
        layers = misses.layers(rules & ~decision.concluding(alike))[1:]
        # Of the rules that fail equally often, those that meet the most conditions come first.
        n_conditions = decision.rules.premises.lengths
        ranked = (sorted(members(layer), key=lambda i: (-n_conditions[i], i)) for layer in layers)
        for index in chain.from_iterable(ranked):
            rule = decision.rules[index]
            nearest.setdefault(rule.id, NearMiss(rule, misses.failures(index, rule)))
            if len(nearest) == _NEAREST_SHOWN:
                break
        return list(nearest.values())

    @property
    def working(self) -> str | None:
        """A formula with its values, or the terms of a sum."""
        return self._facts.total(self.name) if self.decision else self._facts.working(self.name)

    @property
    def scores(self) -> dict[str, float]:
        """Where the highest score wins, each value's sum, the highest first."""
        if not (self.decision and self.decision.policy.by_majority):
            return {}
        votes = self.decision.votes(self.result.fired)
        return {v: votes[v] / SCORE_UNITS for v in sorted(votes, key=lambda v: (-votes[v], v))}

    def _supporters(self, ids: set[str]) -> dict[str, list[int]]:
        if not (ids and self._shows_rows):
            return {}
        sources = self._system.sources.values()
        source = next(each for each in sources if each.origin and each.origin.decision == self.name)
        some = source.take([index for index, name in enumerate(source.ids) if name in ids])
        return dict(zip(some.ids, supporters(some, self._system.table(self.name)), strict=True))


def steps_of(facts: Facts, *, rows: bool) -> Iterator[Step]:
    """Yield the goal's step, and then each that it rests on. `rows` is as for `Explanation`."""
    answer = facts.answer
    wanted = {answer.goal}
    for name in reversed(answer.results):
        if name in wanted:
            yield (step := Step(facts, name, rows=rows))
            wanted.update(step.other_inputs, *(use.inputs for use in step.uses))
