"""The common case, quickly: every input is known, and every step has one value or none.

Formulas hand each other decimals here, which become the engine's values only where rules test
them. In any other case, and to explain this one, `chaining.follow` does the work.
"""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from operator import and_, getitem
from typing import TYPE_CHECKING, Any, Self

from kb.errors import KBError
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import DecisionResult, Node, Values
from kb.runtime.numbers import exact_number

if TYPE_CHECKING:
    from kb.rules.inference.formula import FormulaNode

Scope = dict[str, Any]
# A float surely holds a number whose exponent is nearer to 0 than this.
_MAX_EXPONENT = 300


class _UnusualCaseError(Exception):
    pass


class SymbolMatcher:
    """Answers a case that has a known symbol for each input of one decision, and nothing else.

    Such a case needs no reading, so one pass both checks and matches it.
    """

    def __init__(self, decision: Decision) -> None:
        self._decision = decision
        # For each input: the rules that each of the known symbols met so far allows.
        self._masks: list[dict[object, int]] = [{} for _ in decision.tested]

    @classmethod
    def of(cls, decision: Decision | None) -> Self | None:
        """Return the matcher of a decision without steps, if it tests only symbols."""
        suits = decision and all(decision.attributes[name].known for name in decision.tested)
        return cls(decision) if decision and suits else None

    def result(self, case: dict[str, Any]) -> DecisionResult | None:
        """Return the result, or None if the case is of another sort."""
        decision, masks = self._decision, self._masks
        if len(case) != len(masks):
            return None
        try:
            allowed = map(getitem, masks, decision.tested_values(case))
            fired = reduce(and_, allowed, decision.ordinary)
        except (KeyError, TypeError):
            return self.result(case) if self._learn(case) else None
        return decision.results.get(fired) or decision.conclude(fired)

    def _learn(self, case: dict[str, Any]) -> bool:
        """Keep the masks of a case's values. Return whether all of these are known symbols."""
        decision = self._decision
        for name, masks in zip(decision.tested, self._masks, strict=True):
            symbol = case.get(name)
            if type(symbol) is not str or symbol not in decision.attributes[name].known:
                return False
            masks[symbol] = decision.index.masks[name][symbol]
        return True


class Shortcut:
    """A plan, compiled."""

    def __init__(self, plan: Sequence[Node], formulas: Mapping[str, "FormulaNode"]) -> None:
        *steps, self._goal = plan
        converters = {
            name: convert
            for node in steps
            if node.name in formulas
            for name, convert in formulas[node.name].converters.items()
        }
        derived = {node.name for node in steps}
        decisions = [node for node in plan if isinstance(node, Decision)]
        exact = {name for each in decisions for name in each.formulas}
        if self._goal.name in formulas:
            exact.update(self._goal.inputs)
        points: dict[str, set[float]] = {}
        for name, masks in (pair for each in decisions for pair in each.index.masks.items()):
            if name in formulas and formulas[name].kind == "number":
                points.setdefault(name, set()).update(map(float, masks.partition.points))
        self._inputs = [(name, each) for name, each in converters.items() if name not in derived]
        self._steps = [
            _decide(node, converters.get(node.name))
            if isinstance(node, Decision)
            else _compute(formulas[node.name], node.name in exact, points.get(node.name))
            for node in steps
        ]

    def result(self, case: Values) -> DecisionResult | None:
        """Return the goal's result in a case that gives no step; None if the case is unusual."""
        if not self._steps:
            return self._goal.evaluate(case, {})
        values, scope = dict(case), {}
        try:
            for name, convert in self._inputs:
                scope[name] = None if (value := case[name]) is None else convert(value)
            for step in self._steps:
                step(values, scope)
        except (KeyError, KBError, _UnusualCaseError):
            return None
        return self._goal.evaluate(values, {})


def _decide(decision: Decision, convert: Callable[[Any], object] | None) -> Callable[..., None]:
    name, evaluate, outputs = decision.name, decision.evaluate, decision.outputs
    typed = None if decision.policy.lists else decision.typed_outputs

    def step(values: Values, scope: Scope) -> None:
        verdict = evaluate(values, {}).verdict
        if verdict.status == "decided":
            value = outputs(verdict)[0] if typed is None else typed[verdict.decisions[0]]
            values[name] = value
            if convert:
                scope[name] = convert(value)
        elif verdict.status == "no_match":
            values[name] = scope[name] = None
        else:
            raise _UnusualCaseError

    return step


def _compute(formula: "FormulaNode", exact: bool, points: set[float] | None) -> Callable[..., None]:
    """The nearest float will do for rules that only compare it with other `points`."""
    name, run, held, convert = formula.name, formula.run, formula.held, formula.convert
    is_number = formula.kind == "number"

    def step(values: Values, scope: Scope) -> None:
        result = run(scope)
        if is_number and type(result) is Decimal and abs(result.adjusted()) < _MAX_EXPONENT:
            scope[name] = result
            if exact:
                values[name] = exact_number(result)
            elif points is not None:
                nearest = float(result)
                values[name] = exact_number(result) if nearest in points else nearest
        else:
            values[name] = value = held(result)
            scope[name] = None if value is None else convert(value)

    return step
