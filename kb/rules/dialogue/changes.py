"""What a caller wants of a goal, and the smallest changes to a case that give it."""

import operator
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import combinations, islice, product, takewhile
from typing import Any

from kb.errors import CaseError, LimitError, OptionError, unknown_name
from kb.rules.dialogue.counterfactuals import MAX_CHANGES, Changes, smallest_changes
from kb.rules.dialogue.possibilities import conditions_on, possibilities
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Node, Values
from kb.rules.model.expression import Constant
from kb.rules.model.rule import Condition, in_order
from kb.runtime.budget import Budget
from kb.values.attribute import ORDERED, Attribute, Kind, Value, write_value
from kb.values.spelling import folded
from kb.values.typed import from_python, to_python

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_COMPARED = re.compile(r"\s*(<=|>=|<|>)\s*(.+)")
# Where nothing can be proved, this many cases are tried.
_MAX_TRIES = 5_000
_DAYS = (31, 366, 3_653, 18_263)
_KINDS: dict[type, Kind] = {Decimal: "number", str: "symbol", bool: "boolean", date: "date"}


@dataclass(frozen=True)
class Target:
    """What the goal should be. `text` is the value, or a comparison such as "< 100"."""

    text: str
    condition: Condition

    @property
    def compares(self) -> bool:
        return self.condition.op in _COMPARISONS

    def allows(self, value: Any) -> bool:
        """Tell whether a value of the goal, as rules see it, would do."""
        if compare := _COMPARISONS.get(self.condition.op):
            found, bound = (to_python("any", each) for each in (value, self.condition.value))
            alike = isinstance(found, float) or type(found) is type(bound)
            return alike and compare(found, bound)
        return value in self.condition.values

    def is_met(self, answer: Answer) -> bool:
        """Tell whether the goal is decided as wanted; in a list, one item will do."""
        if answer.status != "decided":
            return False
        node = answer.system.nodes[answer.goal]
        if isinstance(node, Decision):
            return any(self.allows(node.typed_outputs[each]) for each in answer.decisions)
        return self.allows(node.outputs(answer.results[answer.goal].verdict)[0])


def read_target(answer: Answer, wanted: object) -> Target:
    """Read a value of the goal or, if its values have an order, a comparison such as "< 100".

    Raises:
        OptionError: The goal can have no such value.
    """
    goal, attribute = answer.goal, answer.system.attributes[answer.goal]
    node = answer.system.nodes[goal]
    text = write_value(wanted).strip()
    stated = node.values if isinstance(node, Decision) else ()
    known = sorted({*stated, *attribute.values})
    compared = None if text in known else _COMPARED.fullmatch(text)
    if compared and attribute.order:
        values = in_order(attribute.order, compared[1], _symbol(attribute, compared[2], known))
        return Target(text, Condition(goal, "in", values))
    if attribute.kind == "symbol" and (has_stated_values(node) or attribute.declared):
        symbol = _symbol(attribute, text, known)
        return Target(symbol, Condition(goal, "=", symbol))
    if attribute.kind not in ORDERED and attribute.kind != "any":
        compared = None
    try:
        value = Attribute(goal, attribute.kind).read(compared[2] if compared else wanted)
    except CaseError as error:
        raise OptionError(str(error)) from None
    if value is None:
        raise OptionError(f"{goal}: expected a value, found a blank")
    if compared:
        if attribute.kind == "any" and not isinstance(to_python("any", value), Decimal | date):
            raise OptionError(f"{goal}: only a number or a date can follow {compared[1]}")
        return Target(text, Condition(goal, compared[1], value))  # type: ignore[arg-type]
    return Target(write_value(value), Condition(goal, "=", value))


def has_stated_values(node: Node) -> bool:
    """Tell whether a step takes its values from the text of its rules, and computes none."""
    return isinstance(node, Decision) and not node.computed and not node.policy.result_kind


def find_changes(answer: Answer, target: Target, fixed: Collection[str], budget: Budget) -> Changes:
    """Return changes to the fewest inputs that meet a target, each checked by a run.

    Rules that only state values have a search of their own, which is quick on thousands of them.
    Formulas go to the prover and, where it cannot follow them, likely values are tried.
    """
    nodes = [answer.system.nodes[name] for name in answer.results]
    goal = nodes[-1]
    if isinstance(goal, Decision) and all(map(has_stated_values, nodes)):
        values = {each for each in goal.values if target.allows(goal.typed_outputs[each])}
        if not values:
            return Changes([], proved=True)
        return smallest_changes(answer, values, budget, fixed=fixed)
    untyped = answer.system.kinds[answer.goal] == "any"
    if not (isinstance(goal, Decision) and goal.policy.lists) and not (untyped and target.compares):
        with suppress(LimitError):
            return _solved(answer, target, fixed, budget)
    return _tried(answer, target, fixed)


def _solved(answer: Answer, target: Target, fixed: Collection[str], budget: Budget) -> Changes:
    """Ask the prover. It makes the fewest changes to what is known, and fills in the rest."""
    from kb.rules.proofs.nearest import NotProvedFewest, nearest_cases

    case = answer.known
    found = nearest_cases(
        answer.system, case, answer.goal, [target.condition], fixed=fixed, budget=budget
    )
    try:
        first, is_fewest = next(found, None), True
    except NotProvedFewest as error:
        first, is_fewest = error.changes, False
    if first is None:
        return Changes([], proved=True)
    ways, least = [first], len(first.keys() & case.keys())
    with suppress(LimitError):
        as_few = takewhile(lambda way: len(way.keys() & case.keys()) == least, found)
        ways.extend(islice(as_few, MAX_CHANGES - 1))
    ways = list({frozenset(way): way for way in reversed(ways)}.values())
    if not all(way.keys().isdisjoint(fixed) for way in ways):
        return _tried(answer, target, fixed)
    size = min(map(len, ways))
    order = list(answer.system.attributes)
    smallest = [
        {n: way[n] for n in sorted(way, key=order.index)} for way in ways if len(way) == size
    ]
    smallest.sort(key=lambda way: list(map(order.index, way)))
    return Changes(smallest, proved=is_fewest and size <= max(least, 1))


def _tried(answer: Answer, target: Target, fixed: Collection[str]) -> Changes:
    """Try likely values for one input, then for two, and so on."""
    system, case = answer.system, answer.known
    read = {name for step in answer.results for name in system.nodes[step].inputs}
    names = [n for n in system.attributes if n in read - answer.results.keys() - set(fixed)]
    likely = {name: values for name in names if (values := _likely_values(answer, name))}

    def ways() -> Iterator[Values]:
        for size in range(1, len(likely) + 1):
            for some in combinations(likely, size):
                for values in product(*(likely[name] for name in some)):
                    yield dict(zip(some, values, strict=True))

    found: dict[tuple[str, ...], Values] = {}
    for way in islice(ways(), _MAX_TRIES):
        if len(found) == MAX_CHANGES or any(len(each) < len(way) for each in found):
            break
        if tuple(way) not in found and target.is_met(system.answer(case | way, answer.goal)):
            found[tuple(way)] = way
    return Changes(list(found.values()), proved=any(len(each) == 1 for each in found))


def _likely_values(answer: Answer, name: str) -> list[Value]:
    """Return values at and beside those that rules name for an input, or that formulas hold.

    An input of any kind keeps the kind of the value that it has.
    """
    system = answer.system
    declared = system.attributes[name]
    given = to_python(declared.kind, answer.known.get(name))
    kind = _KINDS.get(type(given)) if declared.kind == "any" else declared.kind
    if kind is None or kind == "boolean":
        flags = (True, False) if kind else ()
        return [from_python(declared.kind, each) for each in flags if each is not given]
    conditions = conditions_on(system, answer.goal)[name] if kind == declared.kind else []
    formulas = [system.formulas[step] for step in answer.results if step in system.formulas]
    trees = (node.formula.expression for node in formulas if name in node.inputs)
    constants = [part.value for tree in trees for part in tree.walk() if isinstance(part, Constant)]
    if isinstance(given, Decimal):
        constants += [given * factor for factor in (0, Decimal("0.5"), 2, 10)]
    elif isinstance(given, date):
        with suppress(OverflowError):
            constants += [given + timedelta(sign * days) for days in _DAYS for sign in (1, -1)]
    for constant in (each for each in constants if each is not None):
        with suppress(ValueError):
            conditions.append(Condition(name, "=", from_python(kind, constant)))
    if kind == declared.kind:
        return possibilities(declared, conditions, answer.known.get(name))
    found = possibilities(Attribute(name, kind), conditions, from_python(kind, given))
    return [from_python("any", to_python(kind, each)) for each in found]


def _symbol(attribute: Attribute, text: str, known: list[str]) -> str:
    alike = [text] if text in known else [each for each in known if folded(each) == folded(text)]
    if len(alike) != 1:
        raise OptionError(unknown_name(f"value of {attribute.name}", text, known))
    return alike[0]
