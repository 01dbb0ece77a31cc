"""A decision's rules in the form that every runnable export starts from."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from fractions import Fraction
from functools import reduce
from math import gcd
from operator import and_, or_
from typing import NamedTuple

from kb.errors import KBError
from kb.rules.inference.decision import Decision
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition, Rule, quote
from kb.runtime.bits import members
from kb.values.attribute import Attribute, Value, write_value

# Of the rules that fire, only those on the highest level count. Priorities go up from ORDINARY.
NOTHING, OTHERWISE, ORDINARY = 0, 1, 2
# Between the values of a decision that collects, where a format has no lists.
SEPARATOR = "; "
AS_READ = (
    "Give values as kb has read them: symbols in the spelling of the rules, numbers plain, "
    "dates as ISO text."
)
_LARGEST_EXACT = 2**51


class Refusal(KBError):
    """A format cannot behave as `kb` does. The message gives the reason."""


class Clause(NamedTuple):
    """Rules that count once if any of them fires: a whole score for each concluded value."""

    level: int
    scores: dict[str, int]
    rules: list[Rule]


def clauses_of(decision: Decision) -> list[Clause]:
    """Group the rules by id where they vote, and else by conclusion. Highest level first."""
    rules = decision.rules
    ranked = decision.policy.name == "priority"
    priorities = sorted({each.priority for each in rules.conclusions if ranked})
    levels = {priority: level for level, priority in enumerate(priorities, ORDINARY)}
    unit = gcd(*(score for each in decision.scores for _, score in each)) or 1
    clauses: dict[object, Clause] = {}
    for rule, head, number in zip(rules, decision.first_alternative, rules.concludes, strict=True):
        said = rule.conclusion
        level = OTHERWISE if said.otherwise else levels.get(said.priority, ORDINARY)
        scores = dict.fromkeys(sorted(said.values), 0 if decision.scored else 1)
        for value, score in decision.scores[number] if decision.scored else ():
            scores[value] += score // unit
        key = head if decision.scored else (level, *scores)
        clauses.setdefault(key, Clause(level, scores, [])).rules.append(rule)
    if similar := next((each for each in rules.conditions if each.op == "~"), None):
        raise Refusal(f"it has no exact test for the similarity of intervals, as in {similar.text}")
    scale = max(each.denominator for each in thresholds(decision)) if decision.policy.losses else 1
    if decision.scored and reach(clauses.values()) * scale > _LARGEST_EXACT:
        raise Refusal(
            f"the scores or losses of {quote(decision.name)} have too many digits to add exactly"
        )
    return sorted(clauses.values(), key=lambda each: -each.level)


def reach(clauses: Iterable[Clause]) -> int:
    """Return a number that no sum of scores reaches, upwards or downwards."""
    return 1 + sum(abs(score) for each in clauses for score in each.scores.values())


def thresholds(decision: Decision) -> tuple[Fraction, Fraction]:
    """Return the share from which a least-risk decision accepts, and up to which it rejects."""
    from kb.reduction.losses import Losses

    losses = Losses.of(decision.policy.losses)
    return (losses.alpha, losses.beta) if losses.defers else (losses.gamma, losses.gamma)


def never_branches(decision: Decision) -> bool:
    """Return True only if every case is either decided for one value or matched by no rule."""
    rules = decision.rules
    if decision.policy.name in ("risk", "collect") or any(
        len(each.values) > 1 for each in rules.conclusions
    ):
        return False
    ranked = decision.policy.name == "priority"
    said = [rules.conclusions[number] for number in rules.concludes.tolist()]
    levels: dict[int, int] = defaultdict(int)
    values: dict[tuple[str, ...], int] = defaultdict(int)
    for rule in members(decision.ordinary):
        levels[said[rule].priority * ranked] |= 1 << rule
        values[said[rule].values] |= 1 << rule
    for rule in members(decision.ordinary):
        rivals = levels[said[rule].priority * ranked] & ~values[said[rule].values]
        if rivals and rivals & _overlapping(decision, rule):
            return False
    return True


def _overlapping(decision: Decision, rule: int) -> int:
    """Return the rules that fire together with this one for some case."""
    each_attribute = (
        reduce(or_, (mask for mask in masks.choices if mask >> rule & 1), 0)
        for masks in decision.index.masks.values()
        if masks.tested >> rule & 1
    )
    return reduce(and_, each_attribute, decision.ordinary)


def holds(condition: Condition, attribute: Attribute, value: Value | None) -> bool:
    """Tell whether a value meets a condition."""
    scale = DomainPartition(attribute, [condition])
    return any(first <= scale.cell(value) < beyond for first, beyond in scale.spans(condition))


def scalar(value: Value) -> str | float:
    """Return a value as exports compare it: an interval is its text."""
    return write_value(value) if isinstance(value, tuple) else value


class Names:
    """Hands out names that differ from one another, even in case, and from those `taken`."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}
        self._numbers: dict[str, int] = {}

    def fresh(self, wish: str) -> str:
        name = wish
        while name.casefold() in self._taken:
            self._numbers[wish] = self._numbers.get(wish, 1) + 1
            name = f"{wish}_{self._numbers[wish]}"
        self._taken.add(name.casefold())
        return name
