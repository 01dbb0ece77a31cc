"""The expressions of a program as FEEL, and its rules as the rows of a decision table."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import MAX_PREC, Context, Decimal
from functools import partial, reduce
from typing import NamedTuple

from kb.exchange.program.trees import (
    WIDTH,
    ZERO,
    Items,
    Names,
    Premise,
    Refusal,
    Verbatim,
    comparison,
    constant,
    kind_of,
)
from kb.rules.feel.operators import TYPE_NAMES
from kb.rules.model.expression import (
    NULL,
    And,
    Arithmetic,
    Call,
    Compare,
    Constant,
    Expression,
    FeelType,
    If,
    In,
    InstanceOf,
    ListOf,
    Loop,
    Name,
    Not,
    Or,
    substitute,
)
from kb.rules.model.expression_text import RESERVED, expression_text
from kb.rules.model.formula import Test
from kb.rules.model.rule import Condition
from kb.rules.policies.logic import all_of
from kb.values.attribute import Kind
from kb.values.structured import feel_text, temporal_text

# Words that cannot be names.
KEYWORDS = RESERVED | {"not", "of", "external"}
_TYPES = {"symbol": "string", "interval": "string", "integer": "number", "any": "Any"}
_ALL_DIGITS = Context(prec=MAX_PREC)
_UNPRINTABLE = re.compile("[\x00-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class _Text(Expression):
    """A literal, as it is written."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class _Fired(Expression):
    """Whether a row of a table matches."""

    table: Name
    label: str


class FeelWriter:
    """Translates expressions, given the name in the model and the kind of each name.

    `with_times` tells whether the model's dates have a time of day. `functions` are those that
    have been called so far, which a variable of the same name would hide.
    """

    def __init__(
        self, names: Mapping[str, str], kinds: Mapping[str, Kind], *, with_times: bool
    ) -> None:
        self._names, self._kinds, self._with_times = names, kinds, with_times
        self.functions: set[str] = set()

    def text(self, tree: Expression) -> str:
        """Return an expression of the program as standard FEEL."""
        feel = self._feel(tree)
        self.functions.update(node.function for node in feel.walk() if isinstance(node, Call))
        return expression_text(feel, standard=True)

    def type_of(self, tree: Expression) -> str:
        """Return the name that FEEL has for the type of an expression."""
        kind = kind_of(tree, self._kinds)
        return "date and time" if kind == "date" and self._with_times else _TYPES.get(kind, kind)

    def _feel(self, tree: Expression) -> Expression:
        match tree:
            case Name(name):
                return Name(self._names[name])
            case Constant(value):
                return _literal(value, with_time=self._with_times)
            case Verbatim(formula):
                renamed = {name: Name(written) for name, written in self._names.items()}
                return self._with_literals(substitute(formula, renamed))
            case Test(Condition(name, "missing")):
                return self._feel(Compare("=", Name(name), NULL))
            case Not(Test(Condition(name, "missing"))):
                return self._feel(Compare("!=", Name(name), NULL))
            case Test(Condition(name) as condition):
                test = comparison(condition, self._kinds[name])
                return self._feel(all_of([Compare("!=", Name(name), NULL), test]))
            case _Fired(table, label):
                return self._feel(Call("list contains", (table, Constant(label))))
            case Or(operands) if len(rows := [e for e in operands if isinstance(e, _Fired)]) > 2:
                return self._any_fired(rows, [e for e in operands if not isinstance(e, _Fired)])
            case And(operands) | Or(operands) if len(operands) > WIDTH:
                function = "all" if isinstance(tree, And) else "any"
                return self._feel(Call(function, (ListOf(operands),)))
            case Items(conditions, values):
                pairs = zip(conditions, values, strict=True)
                parts = tuple(If(when, ListOf((value,)), ListOf(())) for when, value in pairs)
                return self._feel(Call("concatenate", parts) if parts else ListOf(()))
            case Call():
                return self._call(tree)
        return tree.with_children(self._feel)

    def _call(self, call: Call) -> Expression:
        match call:
            case Call("sum", (first, *others)) if 0 < len(others) < WIDTH:
                # Drools rounds the result of `+` to 34 digits, but not that of `sum`.
                return self._feel(reduce(partial(Arithmetic, "+"), others, first))
            case Call("nearest", (operand,)):
                call = Call("decimal", (operand, ZERO))
            case Call("floor" | "ceiling" as function, (operand, places)) if places == ZERO:
                call = Call(function, (operand,))
            case Call("trim", (text,)):
                call = Call("replace", (text, Constant("^ +| +$"), Constant("")))
            case Call("well formed", (operand,)):
                return self._feel(self._well_formed(operand))
            case Call("years and months duration" | "today") if self._with_times:
                raise Refusal("years, months and today() need dates without a time of day")
        return call.with_children(self._feel)

    def _well_formed(self, operand: Expression) -> Expression:
        type_name = self.type_of(operand)
        typed = InstanceOf(operand, FeelType(type_name))
        if type_name not in ("time", "date and time"):
            return typed
        # Drools compares whole seconds.
        return And((typed, Not(Call("contains", (Call("string", (operand,)), Constant("."))))))

    def _any_fired(self, rows: Sequence[_Fired], others: Sequence[Expression]) -> Expression:
        """Return a disjunction that asks each table once whether one of some rows matches."""
        labels = defaultdict(list)
        for row in rows:
            labels[row.table].append(self._feel(Constant(row.label)))
        tests = []
        for table, some in labels.items():
            listed = In(Name("fired"), (ListOf(tuple(some)),))
            tests.append(Loop("some", ("fired",), (self._feel(table),), listed))
        parts = (*tests, *map(self._feel, others))
        return Or(parts) if len(parts) > 1 else parts[0]

    def _with_literals(self, tree: Expression) -> Expression:
        if isinstance(tree, Constant):
            return _literal(tree.value, with_time=False)
        if isinstance(tree, Loop) and not all(map(str.isidentifier, tree.variables)):
            # The reader of DMN gives its own variables names that no model can have.
            fresh = Names(self._names.values()).fresh
            legal = {each: fresh(re.sub(r"\W", "_", each)) for each in tree.variables}
            names = {old: Name(new) for old, new in legal.items()}
            tree = tree.with_children(lambda part: substitute(part, names))
            tree = replace(tree, variables=tuple(legal.values()))
        return tree.with_children(self._with_literals)


def _literal(value: object, *, with_time: bool) -> Expression:
    match value:
        case str():
            escaped = re.sub(r'["\\]', r"\\\g<0>", value)
            return _Text('"' + _UNPRINTABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", escaped) + '"')
        case Decimal():
            # The numbers of DMN 1.3 have no exponent.
            return _Text(format(value.normalize(_ALL_DIGITS), "f"))
        case datetime() | time() if value.microsecond:
            raise Refusal(f"it cannot compare parts of a second, as in {value.isoformat()}")
        case date() if with_time and not isinstance(value, datetime):
            return _literal(datetime.combine(value, time()), with_time=True)
        case date() | time():
            # In a cell, Drools cannot analyse the shorter form with `@`.
            return Call(TYPE_NAMES[type(value)], (_Text(f'"{temporal_text(value)}"'),))
    return _Text(feel_text(value))


class _Row(NamedTuple):
    label: str
    cells: dict[Expression, str]
    notes: list[str]


class RuleTable:
    """A table with a row for each distinct premise, whose output is the id of its rule.

    A column is an attribute, or a test of one that a cell cannot state without doubt about null.
    """

    def __init__(self, name: str, writer: FeelWriter, kinds: Mapping[str, Kind]) -> None:
        self.name, self._writer, self._kinds = name, writer, kinds
        self.columns: dict[Expression, None] = {}
        self.rows: dict[frozenset[tuple[Expression, str]], _Row] = {}
        self._labels = Names()

    def add(self, premise: Premise) -> Expression:
        """Add a rule's row, and return the expression that tells whether it matches."""
        by_name = defaultdict(list)
        for node in premise.condition.walk():
            if isinstance(node, Test):
                by_name[node.condition.attribute].append(node.condition)
        cells = dict(self._cell(name, conditions) for name, conditions in by_name.items())
        key = frozenset(cells.items())
        if key not in self.rows:
            label = self._labels.fresh(premise.rule or f"row {len(self.rows) + 1}")
            self.rows[key] = _Row(label, cells, [])
            self.columns |= dict.fromkeys(cells)
        if premise.note not in self.rows[key].notes:
            self.rows[key].notes.append(premise.note)
        return _Fired(Name(self.name), self.rows[key].label)

    def _cell(self, name: str, conditions: list[Condition]) -> tuple[Expression, str]:
        """Return the column and the cell for a rule's conditions on one attribute."""
        kind, conditions = self._kinds[name], sorted(set(conditions), key=lambda each: each.op)
        texts = [
            [self._writer.text(constant(kind, v)) for v in sorted(set(each.values))]
            for each in conditions
        ]
        match [each.op for each in conditions]:
            case ["holds"]:
                return Name(name), "true"
            case ["=" | "in"] if texts[0] and kind != "any":
                if kind != "boolean" or len(texts[0]) == 1:
                    return Name(name), ", ".join(texts[0])
            case ["<" | "<=" | ">" | ">=" as op]:
                return Name(name), f"{op} {texts[0][0]}"
            case ["<" | "<=" as below, ">" | ">=" as above]:
                if conditions[1].values[0] < conditions[0].values[0]:  # type: ignore[operator]
                    opening, closing = "[" if above == ">=" else "(", "]" if below == "<=" else ")"
                    return Name(name), f"{opening}{texts[1][0]}..{texts[0][0]}{closing}"
        return all_of(map(Test, conditions)), "true"
