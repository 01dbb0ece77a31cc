"""One formula, compiled."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from kb.errors import LimitError
from kb.rules.feel import Evaluator, ExpressionError, Fault, compile_expression, infer_kinds
from kb.rules.inference.bounds import Bounds
from kb.rules.inference.node import (
    DecisionResult,
    Node,
    PastLimit,
    Pending,
    Unresolved,
    Values,
    failed,
    invalid,
)
from kb.rules.inference.partial import unknown_input
from kb.rules.inference.ranges import MAX_LISTED
from kb.rules.model.expression import CLOCK, Expression, free_names
from kb.rules.model.formula import Formula
from kb.rules.policies.verdict import NEEDS_INPUT, NO_MATCH, Verdict
from kb.values.attribute import Attribute, Kind, Value, write_value
from kb.values.typed import TO_PYTHON, from_python, from_text

_MISSING = DecisionResult(NO_MATCH)


class FormulaNode(Node):
    """An attribute that an expression computes. A missing result is `no_match`."""

    def __init__(
        self, formula: Formula, attributes: Mapping[str, Attribute], kinds: Mapping[str, Kind]
    ) -> None:
        self.name, self.formula, self.attributes = formula.name, formula, attributes
        self.kind = kinds[formula.name]
        self.convert = TO_PYTHON[self.kind]
        self._kinds_of_parts: dict[int, Kind | None] = {}
        self._kinds = {name: kinds[name] for name in self.inputs if name != CLOCK}
        self.converters = {name: TO_PYTHON[kind] for name, kind in self._kinds.items()}
        if CLOCK in self.inputs:
            self.converters[CLOCK] = datetime.fromisoformat

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return free_names(self.formula.expression)

    def evaluate(self, values: Values, opened: Pending) -> DecisionResult:
        try:
            scope = {
                name: None if (value := values[name]) is None else convert(value)
                for name, convert in self.converters.items()
            }
        except KeyError:
            return self._partial(values, opened)
        return self._result(scope)

    def outputs(self, verdict: Verdict) -> tuple[Value, ...]:
        return tuple([from_text(self.kind, text) for text in verdict.decisions])

    def opening(self, result: DecisionResult) -> Unresolved:
        if result.error:
            return failed(result.error)
        outlook = result.outlook or Unresolved(result.needs)
        return outlook._replace(may_conflict=result.may_conflict)

    def compute(self, scope: Mapping[str, Any]) -> Value | None:
        """Return the value, given those of the inputs in their own types.

        Raises:
            Fault: An operation has no result, or the value is not of the attribute's kind.
            LimitError: The formula takes too many steps.
        """
        return self.held(self.run(scope))

    def held(self, result: object) -> Value | None:
        """Return a result as the engine holds it. Raises Fault if it is of another kind."""
        try:
            value: Value | None = from_python(self.kind, result)
        except ValueError as error:
            if self.formula.lenient:
                return None
            raise Fault(str(error)) from None
        return value

    def scope(self, values: Values) -> dict[str, Any]:
        """Return those of `values` that the formula reads, in their own types."""
        return {
            name: None if values[name] is None else convert(values[name])
            for name, convert in self.converters.items()
            if name in values
        }

    def _result(self, scope: Mapping[str, Any]) -> DecisionResult:
        try:
            value = self.compute(scope)
        except Fault as error:
            return invalid(f"{error}, in {self.name}")
        except LimitError as error:
            return invalid(PastLimit(f"{error}, in {self.name}"))
        return _result_of(value)

    def _partial(self, values: Values, opened: Pending) -> DecisionResult:
        """Evaluate as far as is known: the open inputs may not be read, or may not matter."""
        unknown = {
            name: opened.get(name) or unknown_input(self.attributes[name])
            for name in self.inputs
            if name not in values
        }
        scope = _PartialScope(self.scope(values), unknown)
        try:
            return self._result(scope)
        except _OpenNameError as stop:
            if fault := unknown[stop.name].fault:
                return invalid(fault)
        needs = frozenset().union(*(each.needs for each in unknown.values()))
        outlook = self._listed(values, unknown, needs) or self._bounds.of(scope, unknown, needs)
        troubled = outlook.may_conflict or any(each.may_conflict for each in unknown.values())
        if outlook.candidates and len(outlook.candidates) == 1 and not troubled:
            return _result_of(*outlook.candidates)
        return DecisionResult(NEEDS_INPUT, needs=needs, may_conflict=troubled, outlook=outlook)

    def _listed(self, values: Values, unknown: Pending, needs: frozenset[str]) -> Unresolved | None:
        """Try every combination of the open inputs, if there are few."""
        choices = [each.candidates or () for each in unknown.values()]
        if not 0 < prod(map(len, choices)) <= MAX_LISTED:
            return None
        found, may_fail = set(), False
        for chosen in product(*choices):
            try:
                found.add(
                    self.compute(self.scope(values | dict(zip(unknown, chosen, strict=True))))
                )
            except (Fault, LimitError):
                may_fail = True
        return Unresolved(needs, frozenset(found) or None, may_fail)

    @cached_property
    def run(self) -> Evaluator:
        return self.evaluator(self.formula.expression)

    def evaluator(self, part: Expression) -> Evaluator:
        return compile_expression(part, lenient=self.formula.lenient)

    def kind_of(self, part: Expression) -> Kind | None:
        """Return the kind of a part's value, if that shows before it runs."""
        if id(part) not in self._kinds_of_parts:
            try:
                self._kinds_of_parts[id(part)] = infer_kinds(part, dict(self._kinds), guess=False)
            except ExpressionError:
                self._kinds_of_parts[id(part)] = None
        return self._kinds_of_parts[id(part)]

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self.formula, self.kind, self._kinds)


class _OpenNameError(Exception):
    def __init__(self, name: str) -> None:
        self.name = name


class _PartialScope(dict[str, Any]):
    """Values that stop an evaluation when it reads a name that has none yet."""

    def __init__(self, known: Mapping[str, Any], unknown: Pending) -> None:
        super().__init__(known)
        self._unknown = unknown

    def get(self, name: str, default: Any = None) -> Any:
        if name in self._unknown:
            raise _OpenNameError(name)
        return super().get(name, default)


def _result_of(value: Value | None) -> DecisionResult:
    if value is None:
        return _MISSING
    text = value if isinstance(value, str) else write_value(value)
    return DecisionResult(Verdict("decided", (text,)))
