"""Why a goal does not have some value, and what would give it that value."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from operator import or_
from typing import Any, Literal, NamedTuple

from kb.errors import OptionError, unknown_name
from kb.rules.dialogue.counterfactuals import Changes, gives, smallest_changes
from kb.rules.dialogue.nearness import ascending, attributes_of, by_failures
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision, Values
from kb.rules.inference.index import Masks
from kb.rules.model.rule import Rule, json_value, literal, premise_text, quote
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.text import counted, listed
from kb.values.attribute import Value, write_value
from kb.values.spelling import folded

Kind = Literal[
    "failed",
    "overruled",
    "contradicted",
    "outvoted",
    "preempted",
    "open",
    "ambiguous",
    "disputed",
    "absent",
]

_WRITTEN_SHOWN, _LEARNED_SHOWN = 10, 3
_PARAGRAPHS_SHOWN = 20
_VERBS = {
    "overruled": "fires and overrules it",
    "contradicted": "fires and contradicts it",
    "outvoted": "fires and counts against it",
    "preempted": "fires, so 'otherwise' does not apply",
    "open": "could still fire and change the answer",
    "ambiguous": "fires, but leaves other values open",
    "disputed": "is part of a conflict that the answer rests on",
}


class Failure(NamedTuple):
    """A rule's conditions on one attribute, and the `values` that do not all meet them.

    There are no values where the attribute is unknown, and several where it is ambiguous.
    """

    attribute: str
    condition: str
    values: tuple[Value | None, ...]
    derived: bool

    def __str__(self) -> str:
        words = ("missing" if each is None else literal(each) for each in self.values)
        found = (listed(words, last="or") or "unknown") + " (derived)" * self.derived
        return f"It needs {self.condition}, but {quote(self.attribute)} is {found}."

    def to_json(self) -> dict[str, object]:
        return self._asdict() | {"values": json_value(self.values)}


class Obstacle(NamedTuple):
    """One thing that keeps `attribute` from all of the `wanted` values.

    A `failed` rule concludes one of them and does not fire; `absent` says that no rule concludes
    one; a rule of any other kind stands in the way. `n_omitted` more like it are not listed.
    """

    kind: Kind
    attribute: str
    wanted: tuple[str, ...]
    rule: Rule | None = None
    failed: tuple[Failure, ...] = ()
    n_omitted: int = 0

    def __str__(self) -> str:
        wanted = f"{quote(self.attribute)} = {listed(map(literal, self.wanted), last='or', most=6)}"
        if self.rule is None:
            values = wanted if self.wanted else f"a value of {quote(self.attribute)} that would do"
            return f"No rule concludes {values}."
        if self.kind == "failed":
            lines = [f"Rule {self.rule.id} does not fire: {self.rule.text}", *map(str, self.failed)]
        else:
            aim = f"Against {wanted}" if self.wanted else f"For {quote(self.attribute)}"
            lines = [f"{aim}, rule {self.rule.id} {_VERBS[self.kind]}:", self.rule.text]
            lines += [f"Reason: {self.rule.because}"] * bool(self.rule.because)
        rest = f"\n\nNot shown: {counted(self.n_omitted, 'more such rule')}."
        return "\n  ".join(lines) + rest * bool(self.n_omitted)

    def to_json(self) -> dict[str, object]:
        return {
            "kind": self.kind,
            "attribute": self.attribute,
            "wanted": self.wanted,
            "rule": self.rule and self.rule.id,
            "text": self.rule and self.rule.text,
            "failed": [each.to_json() for each in self.failed],
            "omitted": self.n_omitted,
        }


@dataclass(frozen=True)
class WhyNot:
    """The `obstacles` to a value, from the goal down, and the `changes` that remove them.

    Each change maps inputs to new values. `smallest` says that no change to fewer inputs gives
    the value or, where there are no changes, that none does.
    """

    answer: Answer
    value: str
    obstacles: list[Obstacle]
    changes: list[Values]
    smallest: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "why_not": self.value,
            "obstacles": [each.to_json() for each in self.obstacles],
            "changes": [{n: json_value(v) for n, v in each.items()} for each in self.changes],
            "smallest": self.smallest,
        }

    def __str__(self) -> str:
        aim = f"{quote(self.answer.goal)} = {literal(self.value)}"
        if gives(self.answer, self.value):
            return f"Nothing blocks {aim}: that is the answer."
        parts = [f"Why not {aim}?", *map(str, self.obstacles[:_PARAGRAPHS_SHOWN])]
        if rest := self.obstacles[_PARAGRAPHS_SHOWN:]:
            parts += [f"Not shown: {len(rest) - 1:,} more, down to this one."] * (len(rest) > 1)
            parts.append(str(rest[-1]))
        return "\n\n".join([*parts, "\n  ".join(self._remedies(aim))])

    def _remedies(self, aim: str) -> Iterator[str]:
        if not self.changes:
            unproved = f"The search found no change that gives {aim}, but there may be one."
            yield f"No other values of the inputs give {aim}." if self.smallest else unproved
            return
        size = counted(len(self.changes[0]), "input")
        proof = "the fewest possible" if self.smallest else "fewer may be enough"
        choice = ", in one of these ways" * (len(self.changes) > 1)
        yield f"To get {aim}, change {size} ({proof}){choice}:"
        for change in self.changes:
            yield listed((self._change(*pair) for pair in change.items()), most=12)

    def _change(self, name: str, value: Value | None) -> str:
        case, attribute = self.answer.case, self.answer.system.attributes[name]
        old, new = ("missing" if v is None else literal(v) for v in (case.get(name), value))
        if attribute.kind == "symbol" and value is not None and value not in attribute.known:
            new = "a value that no rule names"
        return f"{quote(name)} from {old if name in case else 'unknown'} to {new}"


def why_not(
    answer: Answer, value: object, *, fixed: Collection[str] = (), seconds: float = DEFAULT_SECONDS
) -> WhyNot:
    """Tell what keeps the goal from being decided with `value`, and the smallest changes that do.

    Raises OptionError for a value that no rule, table or declaration has.
    """
    answer.system.read(dict.fromkeys(fixed))
    value = _known(answer, write_value(value))
    if gives(answer, value):
        return WhyNot(answer, value, [], [], True)
    changes = Changes([], True)
    if value in answer.system.decisions[answer.goal].values:
        changes = smallest_changes(answer, value, Budget(seconds), fixed=fixed)
    return WhyNot(answer, value, list(_obstacles(answer, value)), *changes)


def _known(answer: Answer, value: str) -> str:
    system, goal = answer.system, answer.goal
    known = sorted({*system.decisions[goal].values, *system.attributes[goal].values})
    alike = [value] if value in known else [v for v in known if folded(v) == folded(value)]
    if len(alike) != 1:
        raise OptionError(unknown_name(f"value of {goal}", value, known))
    return alike[0]


def _obstacles(answer: Answer, value: str) -> Iterator[Obstacle]:
    """Go down from the goal: a failed condition on a decision wants other values of that one."""
    wanted: dict[str, set[str | None]] = {answer.goal: {value}}
    disputed = {answer.goal} if answer.status == "conflict" else set()
    for name in reversed(answer.results):
        if name in disputed:
            step = _Step(answer, answer.system.decisions[name], set())
            below = step.steps_in_conflict()
            disputed.update(below)
            if name != answer.goal and not below:
                yield from step.some("disputed", [step.standing])
        if name in wanted:
            step = _Step(answer, answer.system.decisions[name], wanted[name])
            yield from step.opposed()
            yield from step.failed(wanted)


class _Step:
    """One decision, and the values wanted of it. None stands for no value."""

    def __init__(self, answer: Answer, decision: Decision, wanted: set[str | None]) -> None:
        self.answer, self.decision, self.wanted = answer, decision, wanted
        self.result = answer.results[decision.name]
        self.values = tuple(sorted(each for each in wanted if each is not None))
        fired, conclusions = self.result.fired, decision.rules.conclusions
        waiting = self.result.verdict.status == "needs_input"
        overruled = decision.outranked(fired, by=fired) if waiting else self.result.overruled
        self.standing = fired & ~overruled
        self.helping = decision.concluding([not wanted.isdisjoint(c.values) for c in conclusions])
        self.pure = decision.concluding([wanted.issuperset(c.values) for c in conclusions])

    def opposed(self) -> Iterator[Obstacle]:
        """Yield the rules that fire against the wanted values, or still could."""
        decision, result = self.decision, self.result
        standing = self.standing & decision.ordinary
        if not self.helping and None not in self.wanted:
            yield Obstacle("absent", decision.name, self.values)
            return
        helped = result.fired & self.helping
        kind: Kind = "outvoted" if decision.scored else "contradicted"
        if helped and not helped & self.standing:
            kind = "overruled"
        elif not helped and self.helping & decision.otherwise:
            kind = "preempted"
        elif not helped and self.values and decision.name != self.answer.goal:
            return  # below the goal, the rules that fail say enough
        if decision.policy.name != "collect" or kind == "preempted":
            against = standing & ~(self.pure if decision.scored else self.helping)
            yield from self.some(kind, [against])
            if not against:
                yield from self.some("ambiguous", [standing & ~self.pure])
        if helped or self.helping & decision.otherwise or None in self.wanted:
            yield from self.some(
                "open", [result.pending & ~self.pure or result.pending * bool(helped)]
            )

    def failed(self, wanted: dict[str, set[str | None]]) -> Iterator[Obstacle]:
        """Yield the rules for the wanted values that come nearest to firing; add to `wanted`."""
        decision = self.decision
        holding = {name: self._holding(name, masks) for name, masks in decision.index.masks.items()}
        layers = by_failures(self._of_use(), list(holding.values()))
        fired = set(decision.ids(layers[0]))
        for place, obstacle in self._listed("failed", layers[1:]):
            rule = obstacle.rule
            assert rule
            if rule.id in fired:
                continue
            names = attributes_of(decision, place)
            failures = [self._failure(rule, n) for n in names if not holding[n] >> place & 1]
            for name in (each.attribute for each in failures if each.derived):
                masks, typed_outputs = (
                    decision.index.masks[name],
                    self.answer.system.decisions[name].typed_outputs,
                )
                options = [*typed_outputs.items(), (None, None)]
                wanted.setdefault(name, set()).update(
                    v for v, fed in options if masks[fed] >> place & 1
                )
            yield obstacle._replace(failed=tuple(failures))

    def steps_in_conflict(self) -> list[str]:
        """Return the steps in conflict that are tested by a rule which the case allows."""
        findings, masks = self.answer.results, self.decision.index.masks
        allowed, _ = self.decision.narrow(self.answer.case, {})
        steps = (name for name in masks if name in findings and masks[name].tested & allowed)
        return [name for name in steps if findings[name].verdict.status == "conflict"]

    def _of_use(self) -> int:
        """Return the rules for the wanted values, less those that would add nothing by firing."""
        decision, fired = self.decision, self.result.fired
        rules = self.helping & decision.ordinary
        if decision.policy.name == "priority" and fired & self.helping:
            return rules & ~decision.outranked(rules, by=fired)
        if self.result.verdict.status == "conflict" and fired & self.pure:
            return 0
        return rules

    def some(self, kind: Kind, layers: list[int]) -> list[Obstacle]:
        return [obstacle for _, obstacle in self._listed(kind, layers)]

    def _listed(self, kind: Kind, layers: list[int]) -> Iterator[tuple[int, Obstacle]]:
        rules = self.decision.rules
        most = _LEARNED_SHOWN if rules.origin else _WRITTEN_SHOWN
        places = list(islice(chain.from_iterable(map(ascending, layers)), most))
        n_omitted = reduce(or_, layers, 0).bit_count() - len(places)
        for place, rule in zip(places, rules.pick(places) if places else [], strict=True):
            rest = n_omitted if place == places[-1] else 0
            yield place, Obstacle(kind, self.decision.name, self.values, rule, (), rest)

    def _holding(self, name: str, masks: Masks) -> int:
        """Return the rules whose conditions on an attribute hold in every branch."""
        values = self._values(name)
        return reduce(int.__and__, (masks[each] for each in values)) if values else masks.free

    def _failure(self, rule: Rule, name: str) -> Failure:
        text = premise_text(each for each in rule.conditions if each.attribute == name)
        return Failure(name, text, self._values(name), name in self.answer.results)

    def _values(self, name: str) -> tuple[Value | None, ...]:
        answer = self.answer
        if name not in answer.results:
            return (answer.case[name],) if name in answer.case else ()
        status, values, _ = answer.results[name].verdict
        fed = tuple(answer.system.decisions[name].typed_outputs[each] for each in values)
        # An ambiguous step with one value has none in some branch.
        lacking = status == "no_match" or (status == "ambiguous" and len(values) < 2)
        return (*fed, None) if lacking else fed
