"""Why a goal does not have some value, and what would give it that value."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from kb.errors import CaseError, unknown_name
from kb.rules.dialogue.changes import Target, find_changes, has_stated_values, read_target
from kb.rules.dialogue.facts import Facts, json_case, value_text
from kb.rules.dialogue.nearness import Failure, Misses, ascending
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.model.rule import Rule, literal, quote
from kb.runtime.bits import members, union
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted, listed
from kb.values.attribute import Value
from kb.values.typed import AnyValue

ObstacleKind = Literal[
    "failed",
    "overruled",
    "contradicted",
    "outvoted",
    "preempted",
    "open",
    "ambiguous",
    "disputed",
    "absent",
    "computed",
]
# Whether a value of a step would do. None stands for no value.
Wish = Callable[[Value | None], bool]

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


@json_fields(
    *("kind", "attribute", "wanted", "rule", "text", "failed", "omitted", "message"),
    renamed={"rule": "rule_id", "omitted": "n_omitted"},
)
class Obstacle(NamedTuple):
    """One thing that keeps `attribute` from all of the `wanted` values.

    A `failed` rule concludes one of them and does not fire; `absent` says that no rule concludes
    one; `computed` shows the arithmetic that gave another; a rule of any other kind stands in the
    way. `omitted` counts more such rules.
    """

    kind: ObstacleKind
    attribute: str
    wanted: tuple[str, ...]
    rule: Rule | None = None
    failed: tuple[Failure, ...] = ()
    n_omitted: int = 0
    working: str | None = None

    @property
    def rule_id(self) -> str | None:
        return self.rule.id if self.rule else None

    @property
    def text(self) -> str | None:
        """The rule, or the arithmetic."""
        return self.rule.text if self.rule else self.working

    @property
    def message(self) -> str:
        """The obstacle in words."""
        name = quote(self.attribute)
        wanted = f"{name} = {listed(map(literal, self.wanted), last='or', most=6)}"
        if self.working:
            return self.working
        if self.rule is None:
            values = wanted if self.wanted else f"a value of {name} that would do"
            return f"No rule concludes {values}."
        if self.kind == "failed":
            lines = [f"Rule {self.rule.id} does not fire: {self.rule.text}", *map(str, self.failed)]
        else:
            target = f"Against {wanted}" if self.wanted else f"For {name}"
            lines = [f"{target}, rule {self.rule.id} {_VERBS[self.kind]}:", self.rule.text]
            if self.rule.because:
                lines.append(f"Reason: {self.rule.because}")
        rest = f"\n\nNot shown: {counted(self.n_omitted, 'more such rule')}."
        return "\n  ".join(lines) + (rest if self.n_omitted else "")

    def __str__(self) -> str:
        return self.message


@json_fields(
    *("why_not", "aim", "obstacles", "changes", "smallest"),
    renamed={"why_not": "value", "aim": "target_text", "changes": "json_changes"},
    verbatim=["changes"],
    schema="service/obstacles",
)
@dataclass(frozen=True)
class WhyNot(Result):
    """The `obstacles` to a value, from the goal down, and the `changes` that remove them.

    Each change maps inputs to new values. `smallest` says that no change to fewer inputs gives
    the value or, where there are no changes, that none does.
    """

    answer: Answer
    target: Target
    obstacles: list[Obstacle]
    changes: list[Values]
    smallest: bool
    fixed: tuple[str, ...] = ()

    @property
    def value(self) -> str:
        return self.target.text

    @property
    def target_text(self) -> str:
        name, op, value, _ = self.target.condition
        if isinstance(value, AnyValue):
            return f"{quote(name)} {op} {value}"
        return self.target.condition.text

    @property
    def json_changes(self) -> list[dict[str, Any]]:
        return [json_case(self.answer.system, each) for each in self.changes]

    def __str__(self) -> str:
        if self.target.is_met(self.answer):
            return f"Nothing blocks {self.target_text}: that is the answer."
        parts = [f"Why not {self.target_text}?", *self._in_favour()]
        parts += map(str, self.obstacles[:_PARAGRAPHS_SHOWN])
        if rest := self.obstacles[_PARAGRAPHS_SHOWN:]:
            if len(rest) > 1:
                parts.append(f"Not shown: {len(rest) - 1:,} more, down to this one.")
            parts.append(str(rest[-1]))
        return "\n\n".join([*parts, "\n  ".join(self._remedies())])

    def _in_favour(self) -> Iterator[str]:
        """Under scores, name the rules that fire and count for the wanted value."""
        decision = self.answer.system.decisions.get(self.answer.goal)
        if decision and decision.scored:
            step = _Step(Facts(self.answer), decision, [self.target.allows])
            if ids := decision.ids(step.standing & step.helping):
                rules = "Rule {} fires and counts" if len(ids) == 1 else "Rules {} fire and count"
                yield f"{rules.format(listed(ids, most=10))} for it, but that is not enough."

    def _remedies(self) -> Iterator[str]:
        target = self.target_text
        if self.fixed:
            target += f" with no change to {listed(map(quote, self.fixed), last='or', most=6)}"
        if not self.changes:
            unproved = f"The search found no change that gives {target}, but there may be one."
            yield f"No other values of the inputs give {target}." if self.smallest else unproved
            return
        size = counted(len(self.changes[0]), "input")
        proof = "the fewest possible" if self.smallest else "fewer may be enough"
        choice = ", in one of these ways" if len(self.changes) > 1 else ""
        yield f"To get {target}, change {size} ({proof}){choice}:"
        for change in self.changes:
            yield listed((self._change(*pair) for pair in change.items()), most=12)

    def _change(self, name: str, value: Value | None) -> str:
        case, attribute = self.answer.known, self.answer.system.attributes[name]
        old = value_text(attribute.kind, case[name]) if name in case else "unknown"
        new = value_text(attribute.kind, value)
        has_symbols = attribute.kind == "symbol" and attribute.values
        if has_symbols and value not in {*attribute.known, None}:
            new = "a value that no rule names"
        return f"{quote(name)} from {old} to {new}"


def why_not(
    answer: Answer, value: object, *, fixed: Collection[str] = (), seconds: float = DEFAULT_SECONDS
) -> WhyNot:
    """Tell what keeps the goal from being decided with a value, and the smallest changes that do.

    Args:
        answer: The answer that was given.
        value: The wanted value or, if the goal's values have an order, a test such as "< 100".
        fixed: The inputs that cannot change.
        seconds: When to stop searching for changes.

    Returns:
        The obstacles from the goal down, and a few changes of the least size that was found.

    Raises:
        OptionError: The goal can have no such value.
        CaseError: A name in `fixed` is unknown.
    """
    names = (fixed,) if isinstance(fixed, str) else tuple(fixed)
    target, inputs = read_target(answer, value), fixed_inputs(answer, names)
    if target.is_met(answer):
        return WhyNot(answer, target, [], [], True)
    changes = find_changes(answer, target, inputs, Budget(seconds))
    return WhyNot(answer, target, list(_obstacles(answer, target)), *changes, names)


def fixed_inputs(answer: Answer, names: Collection[str]) -> tuple[str, ...]:
    """Return the inputs that must stay if these attributes are to: for a step, all behind it.

    Raises:
        CaseError: A name is unknown.
    """
    system, kept = answer.system, set(names)
    if unknown := kept - system.attributes.keys():
        raise CaseError(unknown_name("attribute", min(unknown), system.attributes))
    for name in reversed(answer.results):
        if name in kept:
            kept.update(system.nodes[name].inputs)
    return tuple(name for name in system.attributes if name in kept and name not in answer.results)


def _obstacles(answer: Answer, target: Target) -> Iterator[Obstacle]:
    """Go down from the goal: a failed condition on a step wishes other values of that one."""
    facts = Facts(answer)
    wishes: dict[str, list[Wish]] = defaultdict(list, {answer.goal: [target.allows]})
    disputed = {answer.goal} if answer.status == "conflict" else set()
    for name in reversed(answer.results):
        node = answer.system.nodes[name]
        if name in disputed:
            below = _steps_in_conflict(answer, name)
            disputed.update(below)
            if name != answer.goal and not below and isinstance(node, Decision):
                step = _Step(facts, node, [])
                yield from step.listed("disputed", step.standing)
        if name not in wishes:
            continue
        if not has_stated_values(node):
            yield from _arithmetic(facts, name, wishes)
        if isinstance(node, Decision) and not node.policy.result_kind and wishes[name]:
            step = _Step(facts, node, wishes[name])
            for obstacle in step.opposed():
                yield obstacle
                for each in _read_by(facts, [obstacle.rule] if obstacle.rule else []):
                    wishes.setdefault(each, [])
            yield from step.failed(wishes)


def _arithmetic(facts: Facts, name: str, wishes: dict[str, list[Wish]]) -> Iterator[Obstacle]:
    """Show how a step was computed, and have the computed steps that it reads shown too."""
    system, result = facts.answer.system, facts.answer.results[name]
    decision = system.decisions.get(name)
    if decision is None:
        head, lines = f"{quote(name)} = {facts.working(name)}", []
        read = list(system.nodes[name].inputs)
    else:
        read = decision.concluded_formulas(result.in_force)
        head = facts.total(name) or f"{quote(name)} is {facts.value_text(name)}."
        lines = [facts.working(each) for each in read]
        read += _read_by(facts, decision.rules.pick(sorted(members(result.fired))))
    for each in facts.attributes(read):
        wishes.setdefault(each, [])
    only_states_it = decision and not lines and not decision.policy.result_kind
    if name in system.attributes and not only_states_it:
        yield Obstacle("computed", name, (), working="\n  ".join([head, *lines]))


def _read_by(facts: Facts, rules: list[Rule]) -> list[str]:
    return facts.attributes(each.attribute for rule in rules for each in rule.conditions)


def _steps_in_conflict(answer: Answer, name: str) -> list[str]:
    """Return the steps in conflict that a formula reads, or a rule that the case allows."""
    node, results = answer.system.nodes[name], answer.results
    steps = [n for n in node.inputs if n in results and results[n].verdict.status == "conflict"]
    if not isinstance(node, Decision):
        return steps
    (allowed, _), masks = node.narrow(answer.known, {}), node.index.masks
    return [each for each in steps if each not in masks or masks[each].tested & allowed]


class _Step:
    """One decision, and the values wanted of it.

    `helping` are the rules that are, or may be, for a wanted value, and `pure` those for no other.
    """

    def __init__(self, facts: Facts, decision: Decision, wishes: list[Wish]) -> None:
        self.facts, self.decision = facts, decision
        self.result = result = facts.answer.results[decision.name]
        outputs = decision.typed_outputs
        self.values = tuple(sorted(v for v in outputs if any(w(outputs[v]) for w in wishes)))
        self.none_will_do = any(wish(None) for wish in wishes)
        overruled = result.overruled
        if result.verdict.status == "needs_input":
            overruled = decision.outranked(result.fired, by=result.fired)
        self.standing = result.fired & ~overruled
        conclusions, wanted = decision.rules.conclusions, set(self.values)
        if decision.scored:
            margins = [self._margin(claim.by_value) for claim in decision.claims]
            self.helping = decision.concluding([margin > 0 for margin in margins])
            self.pure = decision.concluding([margin >= 0 for margin in margins])
        else:
            stating = decision.concluding([not wanted.isdisjoint(c.values) for c in conclusions])
            self.helping = stating | decision.computed & ~result.fired
            self.pure = decision.concluding([wanted.issuperset(c.values) for c in conclusions])

    def opposed(self) -> Iterator[Obstacle]:
        """Yield the rules that fire against the wanted values, or still could."""
        decision, result = self.decision, self.result
        standing = self.standing & decision.ordinary
        if not (self.values or self.none_will_do or decision.computed):
            yield Obstacle("absent", decision.name, self.values)
            return
        helped = result.fired & self.helping
        by_default = self.helping & decision.otherwise
        kind: ObstacleKind = "outvoted" if decision.scored else "contradicted"
        if helped and not helped & self.standing:
            kind = "overruled"
        elif not helped and by_default:
            kind = "preempted"
        elif not helped and self.values and decision.name != self.facts.answer.goal:
            return  # below the goal, the rules that fail say enough
        if not decision.policy.lists or kind == "preempted":
            against = standing & ~(self.pure if decision.scored else self.helping)
            yield from self.listed(kind, against)
            if not against:
                yield from self.listed("ambiguous", standing & ~self.pure)
        if helped or by_default or self.none_will_do:
            threats = result.pending & ~self.pure
            yield from self.listed("open", threats or (result.pending if helped else 0))

    def failed(self, wishes: dict[str, list[Wish]]) -> Iterator[Obstacle]:
        """Yield the rules for the wanted values that come nearest to firing; add to `wishes`."""
        misses = Misses(self.facts, self.decision)
        holding, *failing = misses.layers(self._of_use())
        fired = set(self.decision.ids(holding))
        for index, rule, n_omitted in self._first(failing):
            if rule.id in fired:
                continue
            failures = misses.failures(index, rule)
            for name in (each.attribute for each in failures if each.derived):
                wishes[name].append(self._meeting(index, name))
            yield Obstacle("failed", self.decision.name, self.values, rule, failures, n_omitted)

    def listed(self, kind: ObstacleKind, rules: int) -> Iterator[Obstacle]:
        """Yield an obstacle for each of the first few rules."""
        for _, rule, n_omitted in self._first([rules]):
            yield Obstacle(kind, self.decision.name, self.values, rule, (), n_omitted)

    def _margin(self, scores: dict[str, int]) -> int:
        """Return how much more a rule gives to a wanted value than to the strongest other one."""
        votes = self.decision.votes(self.standing)
        others = [each for each in self.decision.values if each not in self.values]
        rival = max(others, key=lambda value: votes.get(value, 0), default="")
        return max((scores.get(each, 0) for each in self.values), default=0) - scores.get(rival, 0)

    def _meeting(self, rule: int, name: str) -> Wish:
        masks = self.decision.index.masks[name]
        return lambda value: bool(masks[value] >> rule & 1)

    def _of_use(self) -> int:
        """Return the rules for the wanted values, less those that would add nothing by firing."""
        decision, fired = self.decision, self.result.fired
        rules = self.helping & decision.ordinary
        if decision.policy.ranked and fired & self.helping:
            return rules & ~decision.outranked(rules, by=fired)
        if self.result.verdict.status == "conflict" and fired & self.pure:
            return 0
        return rules

    def _first(self, layers: list[int]) -> Iterator[tuple[int, Rule, int]]:
        """Yield the first few rules with their indices; the last, with the number of the rest."""
        rules = self.decision.rules
        most = _LEARNED_SHOWN if rules.origin else _WRITTEN_SHOWN
        indices = list(islice(chain.from_iterable(map(ascending, layers)), most))
        n_omitted = union(layers).bit_count() - len(indices)
        for index, rule in zip(indices, rules.pick(indices) if indices else [], strict=True):
            yield index, rule, n_omitted if index == indices[-1] else 0
