"""A goal as PMML 4.4: derived fields weigh the rules, and a rule set names the answer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from xml.etree.ElementTree import Element

from kb.exchange.formats import AS_READ, STATUSES, BinaryArithmeticFormat
from kb.exchange.markup import child, document
from kb.exchange.program.branches import without_branches
from kb.exchange.program.goal import UNDECIDED, Engine, Program
from kb.exchange.program.inlining import shortened
from kb.exchange.program.trees import (
    SEPARATOR,
    Items,
    Names,
    Premise,
    Refusal,
    comparison,
    constant_text,
    kind_of,
    missing,
)
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import (
    FALSE,
    NULL,
    TRUE,
    And,
    Arithmetic,
    Call,
    Compare,
    Constant,
    Expression,
    If,
    In,
    Name,
    Not,
    Or,
)
from kb.rules.model.formula import Test
from kb.rules.model.rule import Condition, quote
from kb.values.attribute import Kind

_FUNCTIONS = {
    "=": "equal",
    "!=": "notEqual",
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
    "nearest": "rint",
    "trim": "trimBlanks",
    "lower case": "lowercase",
    "string length": "stringLength",
}
_DATA_TYPES = {"number": "double", "integer": "double", "boolean": "boolean"}
_MIDNIGHT = "T00:00:00"
_DAY_DIGITS, _TIME_DIGITS = r"^(....)-(..)-(..).*", r"^.*?(..):(..):(..(?:\.\d+)?).*"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.(?!0{6})\d{6})?"
_FORMS = {
    "date": rf"^\d{{4}}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])((?!{_MIDNIGHT}$)T{_CLOCK})?$",
    "time": f"^{_CLOCK}$",
    "interval": r"^\[[^ ,]+,[^ ,]+\]$",
}
_FILLER = "\ue000"
_CUTTING = frozenset("<>&]\r")


@dataclass(frozen=True)
class Pmml(BinaryArithmeticFormat):
    """One goal, as a model in PMML 4.4."""

    suffix = ".pmml"
    engine = Engine(feel=False, long_integers=False)

    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        program = self.lower(system, goal)
        return document(_Model(shortened(without_branches(program))).root()).encode()


class _Model:
    def __init__(self, program: Program) -> None:
        self._program, self._trees, self._kinds = program, program.trees, program.kinds
        self._fields = {each.name: each.name for each in program.inputs}
        self._names = Names(self._fields)
        self._outputs = {self._names.fresh(word): name for word, name in program.outputs.items()}
        self._target = self._names.fresh(program.goal)
        self._fields |= {name: self._names.fresh(name) for name in self._trees}
        self._derived = Element("LocalTransformations")
        self._number_fields: dict[Expression, str] = {}

    def root(self) -> Element:
        program = self._program
        status, decision, *_ = self._outputs
        about = (
            f"The decision {quote(program.goal)}. The output {status} is {STATUSES}. The output "
            f"{decision} is missing unless decided. {AS_READ}"
        )
        root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        child(child(root, "Header", description=about), "Application", name="kb")
        fields = child(root, "DataDictionary", numberOfFields=str(len(program.inputs) + 1))
        model = child(root, "RuleSetModel", modelName=self._target, functionName="classification")
        schema = child(model, "MiningSchema")
        for each in program.inputs:
            child(fields, "DataField", name=each.name, **_typed(_data_type(each.kind)))
            child(schema, "MiningField", name=each.name)
        child(fields, "DataField", name=self._target, **_typed("string"))
        child(schema, "MiningField", name=self._target, usageType="target")
        output = child(model, "Output")
        for word, name in self._outputs.items():
            typed = _typed(_data_type(self._kinds[name]))
            field = child(output, "OutputField", name=word, feature="transformedValue", **typed)
            field.append(self._write(Name(name)))
        for name, tree in self._trees.items():
            self._derive(self._fields[name], _data_type(self._kinds[name]), self._write(tree))
        model.extend([self._derived, self._rule_set()])
        return root

    def _rule_set(self) -> Element:
        """The target is the decided class. In any other case it is the status."""
        status, decision = (self._fields[self._program.outputs[w]] for w in ("status", "decision"))
        rules = Element("RuleSet", defaultScore="decided", defaultConfidence="1")
        child(rules, "RuleSelectionMethod", criterion="firstHit")
        scores = [(status, word) for word in UNDECIDED]
        scores += [(decision, value) for value in self._program.classes]
        for field, value in scores:
            rule = child(rules, "SimpleRule", score=value)
            child(rule, "SimplePredicate", field=field, operator="equal", value=value)
        return rules

    def _write(self, tree: Expression) -> Element:
        match tree:
            case Name(name):
                return Element("FieldRef", field=self._fields[name])
            case Constant():
                return _constant(tree)
            case Test(Condition(name, "missing")):
                return self._apply("isMissing", [Name(name)])
            case Test(Condition(name) as condition):
                test = comparison(condition, self._kinds[name])
                return self._write(If(missing(name), FALSE, test))
            case Premise(condition):
                return self._write(condition)
            case Not(operand):
                return self._apply("not", [operand])
            case And(operands):
                return self._apply("and", operands)
            case Or(operands):
                return self._apply("or", operands)
            case Compare():
                return self._comparison(tree)
            case In(operand, options):
                return self._apply("isIn", [operand, *options])
            case Arithmetic(op, left, right):
                return self._apply(op, [left, right])
            case If(condition, then, Constant(None)):
                return self._apply("if", [condition, then])
            case If():
                return self._apply("if", tree.children())
            case Items(conditions, values):
                return self._items(conditions, values)
            case Call("well formed", (Name(name),)):
                if form := _FORMS.get(self._kinds[name]):
                    return self._apply("matches", [Name(name), Constant(form)])
                return _constant(TRUE)
            case Call("digits", (text, start, length)):
                return self._as_number(Call("substring", (text, start, length)))
            case Call(function, arguments):
                return self._apply(_FUNCTIONS.get(function, function), arguments)
        raise AssertionError(tree)

    def _comparison(self, tree: Compare) -> Element:
        """PMML orders no text, so dates are compared by the digits of their day and their time."""
        kind, function = kind_of(tree.left, self._kinds), _FUNCTIONS[tree.op]
        operands = (tree.left, tree.right)
        if tree.op in ("=", "!=") or kind not in ("date", "time"):
            return self._apply(function, operands)

        def compared(function: str, pattern: str) -> Element:
            return _applied(function, [self._digits(each, pattern) for each in operands])

        by_time = compared(function, _TIME_DIGITS)
        if kind == "time":
            return by_time
        return _applied(
            "if", [compared("equal", _DAY_DIGITS), by_time, compared(function, _DAY_DIGITS)]
        )

    def _digits(self, moment: Expression, pattern: str) -> Element:
        """Return the number that the three groups of a pattern make of a date or a time."""
        if isinstance(moment, Constant):
            return _literal(re.sub(pattern, r"\1\2\3", constant_text(moment) + _MIDNIGHT), "double")
        text = Call("concat", (moment, Constant(_MIDNIGHT)))
        return self._as_number(Call("replace", (text, Constant(pattern), Constant("$1$2$3"))))

    def _items(self, conditions: Sequence[Expression], values: Sequence[Expression]) -> Element:
        """Join by way of a filler, as some engines take an empty constant for a missing value."""
        filler = Constant(_FILLER)
        if any(_FILLER in constant_text(each) for each in values if isinstance(each, Constant)):
            raise Refusal("the items of its lists cannot hold the character U+E000")
        parts = [
            If(condition, Call("concat", (Constant(f"{_FILLER}{SEPARATOR}"), value)), filler)
            for condition, value in zip(conditions, values, strict=True)
        ]
        pattern = f"^{_FILLER}+({SEPARATOR})?()|{_FILLER}"
        joined = Call("concat", (filler, filler, *parts))
        return self._write(Call("replace", (joined, Constant(pattern), Constant("$2"))))

    def _as_number(self, text: Expression) -> Element:
        """Only a field converts a value to another type."""
        if text not in self._number_fields:
            name = self._number_fields[text] = self._names.fresh("digits")
            self._derive(name, "double", self._write(text))
        return Element("FieldRef", field=self._number_fields[text])

    def _derive(self, name: str, data_type: str, expression: Element) -> None:
        child(self._derived, "DerivedField", name=name, **_typed(data_type)).append(expression)

    def _apply(self, function: str, arguments: Iterable[Expression]) -> Element:
        return _applied(function, map(self._write, arguments))


def _data_type(kind: Kind) -> str:
    return _DATA_TYPES.get(kind, "string")


def _typed(data_type: str) -> dict[str, str]:
    return {
        "optype": "continuous" if data_type == "double" else "categorical",
        "dataType": data_type,
    }


def _applied(function: str, arguments: Iterable[Element]) -> Element:
    element = Element("Apply", function=function)
    element.extend(list(arguments))
    return element


def _constant(node: Constant) -> Element:
    if node.value is None:
        return Element("Constant", missing="true")
    text = constant_text(node)
    if isinstance(node.value, bool | Decimal):
        return _literal(text, "boolean" if isinstance(node.value, bool) else "double")
    if not text:
        raise Refusal("it takes the empty symbol for a missing value")
    if _CUTTING.isdisjoint(text):
        return _literal(text, "string")
    # PMML4S cuts the text of an element at some characters, but not that of an attribute.
    element = _applied("trimBlanks", [_constant(NULL)])
    element.set("mapMissingTo", text)
    return element


def _literal(text: str, data_type: str) -> Element:
    element = Element("Constant", dataType=data_type)
    element.text = text
    return element
