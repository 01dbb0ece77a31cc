"""The values of a case and of its steps, in words, with the arithmetic behind them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_DOWN, Context, Decimal
from functools import cached_property
from typing import Any

from kb.errors import LimitError
from kb.rules.feel import Fault, compile_expression
from kb.rules.inference.answer import Answer
from kb.rules.inference.formula import FormulaNode
from kb.rules.inference.node import Values
from kb.rules.inference.system import RuleSystem
from kb.rules.model import expression as tree
from kb.rules.model.expression import CLOCK, Expression, free_names, substitute
from kb.rules.model.expression_text import expression_text
from kb.rules.model.rule import Rule, literal, quote
from kb.runtime.text import listed
from kb.values.attribute import Kind, Value
from kb.values.structured import number_text, plain_text, to_json_value
from kb.values.typed import AnyValue, to_python

# A derived number with more decimal places than this is cut, as in 22.8571…
_MAX_PLACES, _PLACES_KEPT = 9, 4
# In arithmetic, a value that is longer than this keeps its name.
_MAX_VALUE_LENGTH = 60
_MAX_TEXT_LENGTH = 400


@dataclass(frozen=True)
class _Text(Expression):
    """A part of an expression that is written as it is."""

    text: str

    def __str__(self) -> str:
        return self.text


class Facts:
    """What is known in one answer. A hidden formula is told through what it reads."""

    def __init__(self, answer: Answer) -> None:
        self.answer, self._system = answer, answer.system

    def attributes(self, names: Iterable[str]) -> list[str]:
        """Return the attributes among `names`, and those that the hidden formulas there read."""
        found: list[str] = []
        for name in names:
            if name in self._system.attributes:
                found.append(name)
            elif name in self._system.nodes:
                found += self.attributes(self._system.nodes[name].inputs)
        return list(dict.fromkeys(found))

    def values(self, name: str) -> tuple[Value | None, ...]:
        """Return what rules see: nothing if it is unknown, and one value for each branch."""
        answer = self.answer
        if name not in answer.results:
            return (answer.known[name],) if name in answer.known else ()
        verdict = answer.results[name].verdict
        if verdict.status in ("needs_input", "invalid"):
            return ()
        outputs = self._system.nodes[name].outputs(verdict)
        # An ambiguous step with one value has none in some branch.
        partly = verdict.status == "ambiguous" and len(verdict.decisions) < 2
        return (*outputs, None) if verdict.status == "no_match" or partly else outputs

    def told(self, names: Iterable[str]) -> list[str]:
        """Return a phrase for each of these, such as "age is 70"."""
        return list(dict.fromkeys(phrase for name in names for phrase in self._phrases(name)))

    def value_text(self, name: str) -> str:
        """Write the value of an attribute or a formula."""
        derived = name in self.answer.results
        if derived and self.answer.results[name].error:
            return "invalid"
        kind = self._system.kinds.get(name, "date")
        texts = (value_text(kind, each, cut=derived) for each in self.values(name))
        return listed(texts, last="or", most=8) or "unknown"

    def working(self, name: str) -> str:
        """Write a formula with its values, as in "weight / height ^ 2 = 81 / 1.8 ^ 2 = 25"."""
        node = self._system.formulas[name]
        expression = node.formula.expression
        stages = [expression_text(expression), self._with_values(expression, node)]
        if isinstance(expression, (*_TESTS, tree.If, tree.Loop)):
            stages = [f"({each})" for each in stages]
        if self.values(name):
            stages.append(self.value_text(name))
        return " = ".join(dict.fromkeys(map(_shortened, stages)))

    def total(self, name: str) -> str | None:
        """Tell how a policy made one value of those of several rules; None if it makes none."""
        decision, result = self._system.decisions[name], self.answer.results[name]
        if not decision.policy.result_kind or result.verdict.status != "decided":
            return None
        rules = decision.rules.pick(decision.whole_rules(result.fired))
        total = self.value_text(name)
        if not decision.policy.reads_values:
            return f"{quote(name)} counts the rules that fire: {listed(r.id for r in rules) or 0}."
        terms = " + ".join(f"{self.concluded(rule)} ({rule.id})" for rule in rules)
        return f"{quote(name)} adds up: {terms} = {total}." if len(rules) > 1 else None

    def concluded(self, rule: Rule) -> str:
        """Write the value that a rule concludes in this case."""
        first = rule.conclusion.values[0]
        return self.value_text(first) if rule.conclusion.computed else literal(first)

    @cached_property
    def _facts(self) -> Values:
        return self.answer.facts

    def _phrases(self, name: str) -> Iterator[str]:
        if name in self._system.attributes:
            derived = name in self.answer.results and self.values(name)
            yield f"{quote(name)} is {self.value_text(name)}{' (derived)' if derived else ''}"
        elif node := self._system.formulas.get(name):
            for part in _tested_parts(node.formula.expression):
                yield from self._part_phrases(part, node)

    def _part_phrases(self, part: Expression, node: FormulaNode) -> list[str]:
        """Tell the value of one side of a comparison or, failing that, what it reads."""
        names, scope = free_names(part), node.scope(self._facts)
        if not names or isinstance(part, tree.Name) or not scope.keys() >= set(names):
            return self.told(names)
        try:
            value = compile_expression(part, lenient=node.formula.lenient)(scope)
        except (Fault, LimitError):
            return self.told(names)
        text, filled = expression_text(part), self._with_values(part, node)
        arithmetic = "" if filled == text else f" ({_shortened(filled)})"
        return [f"{_shortened(text)} is {_shortened(_python_text(value))}{arithmetic}"]

    def _with_values(self, expression: Expression, node: FormulaNode) -> str:
        shown: dict[str, Expression] = {}
        scope = node.scope(self._facts)
        if now := scope.pop(CLOCK, None):
            expression = _at(expression, now.replace(microsecond=0))
        for name, value in scope.items():
            if isinstance(value, Decimal) and name in self.answer.results:
                shown[name] = _Text(f"({_cut(value)})" if value < 0 else _cut(value))
            elif _is_short_data(value):
                shown[name] = tree.Constant(value)
        return expression_text(substitute(expression, shown))


_TESTS = (tree.Compare, tree.In, tree.And, tree.Or)


def _tested_parts(test: Expression) -> list[Expression]:
    """Return the expressions that a test compares; any other expression is its own only part."""
    if isinstance(test, (*_TESTS, tree.Not, tree.Between, tree.UnaryTest)):
        return [part for child in test.children() for part in _tested_parts(child)]
    return [test]


def _at(expression: Expression, now: datetime) -> Expression:
    """Return an expression with a time in the place of each reading of the clock."""
    match expression:
        case tree.Call("now" | "today" as function, ()):
            return tree.Constant(now if function == "now" else now.date())
    return expression.with_children(lambda child: _at(child, now))


def value_text(kind: Kind, value: Value | None, *, cut: bool = False) -> str:
    """Write a value of the engine. With `cut`, a long fraction ends in "…".

    >>> value_text("symbol", "very high"), value_text("number", 2 / 3, cut=True)
    ('"very high"', '0.6666…')
    """
    if value is None:
        return "missing"
    if isinstance(value, AnyValue) or kind in ("date", "time"):
        return _shortened(str(value))
    return _cut(to_python("number", value)) if cut and isinstance(value, float) else literal(value)


def json_case(system: RuleSystem, values: Values) -> dict[str, Any]:
    """Return the attributes of a case as JSON gives them, each in its own type."""
    return {
        name: to_json_value(to_python(system.kinds[name], value))
        for name, value in values.items()
        if name in system.attributes
    }


def _python_text(value: object) -> str:
    if value is None:
        return "missing"
    if isinstance(value, Decimal):
        return _cut(value)
    return quote(value) if isinstance(value, str) else plain_text(value)


def _is_short_data(value: object) -> bool:
    """Tell whether a value reads better than its name: no function, nor a long list or record."""
    text = plain_text(value)
    return len(text) <= _MAX_VALUE_LENGTH and (isinstance(value, str) or "function" not in text)


def _cut(number: Decimal) -> str:
    """Cut rather than round, so that 29.99999999999 never reads as 30."""
    text = number_text(number)
    if len(text.partition(".")[2]) <= _MAX_PLACES:
        return text
    digits = _PLACES_KEPT + max(0, number.adjusted() + 1)
    return f"{Context(digits, ROUND_DOWN).plus(number):g}…"


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + "…"
