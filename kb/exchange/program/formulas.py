"""A written formula as expressions in which no operator meets a missing value or a fault."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from kb.exchange.program.calendar import date_part, whole_units
from kb.exchange.program.definitions import Definitions
from kb.exchange.program.doubles import ROUNDINGS
from kb.exchange.program.trees import ZERO, Refusal, Verbatim, either, kind_of, missing
from kb.rules.feel import Fault, compile_expression
from kb.rules.model.expression import (
    CLOCK,
    FALSE,
    NULL,
    TRUE,
    And,
    Arithmetic,
    Between,
    Call,
    Compare,
    Constant,
    Expression,
    If,
    In,
    ListOf,
    Name,
    Negate,
    Not,
    Or,
    Path,
    UnaryTest,
    free_names,
)
from kb.rules.model.expression_text import expression_text
from kb.rules.model.formula import Formula
from kb.rules.policies.logic import all_of, any_of, choice, negation, number
from kb.values.attribute import NUMERIC

# Functions of FEEL that have a value whenever their arguments have.
_TOTAL_IN_FEEL = frozenset(
    {"today", "day of week", "day of year", "month of year", "week of year"}
    | {"string length", "upper case", "lower case", "contains", "starts with", "ends with"}
    | {"substring before", "substring after", "count", "list contains"}
)
_OF_ITEMS = frozenset({"sum", "min", "max", "mean", "median", "product"})


class _Computed(NamedTuple):
    """An expression that may be evaluated unless it is `absent`: missing, or at `fault`."""

    tree: Expression
    absent: Expression = FALSE
    fault: Expression = FALSE


def lower_formula(
    formula: Formula, program: Definitions, faults: Mapping[str, Expression], *, feel: bool
) -> tuple[Expression, Expression]:
    """Return a formula's value, which is null if it has none, and whether it has a fault.

    `faults` tell of earlier steps whether they have one. With `feel`, the engine has FEEL's
    functions; else it has only arithmetic.

    Raises:
        Refusal: The engine would give another value.
    """
    name, expression, _, lenient = formula
    read = free_names(expression)
    inherited = any_of(faults.get(each, FALSE) for each in read)
    if lenient and feel:
        return Verbatim(expression), inherited
    if CLOCK in read and not feel:
        raise Refusal("it does not read the clock; give the date as an input")
    if lenient and not all(map(_passes_null_on, expression.walk())):
        raise Refusal("it cannot treat null as this formula from DMN does")
    tree, absent, fault = _FormulaLowering(name, program, faults, feel=feel).lower(expression)
    if program.kinds[name] == "integer" and tree != NULL:
        has_fraction = choice(absent, FALSE, Compare("!=", tree, Call("floor", (tree, ZERO))))
        absent, fault = any_of([absent, has_fraction]), any_of([fault, has_fraction])
    return choice(absent, NULL, tree), inherited if lenient else fault


def _passes_null_on(node: Expression) -> bool:
    """Tell whether an operation has a null operand give null in DMN, as it does in `kb`."""
    if isinstance(node, Compare):
        return node.op not in ("=", "!=")
    return isinstance(node, Name | Constant | Arithmetic | Negate | Call)


class _FormulaLowering:
    def __init__(
        self, name: str, program: Definitions, faults: Mapping[str, Expression], *, feel: bool
    ) -> None:
        self._name, self._program, self._faults, self._feel = name, program, faults, feel

    def lower(self, node: Expression) -> _Computed:
        """Return an expression's value. Raises Refusal if the engine would give another."""
        if not free_names(node):
            return self._constant(node)
        match node:
            case Name(name):
                fault = self._faults.get(name, FALSE)
                return _Computed(node, _any_once([missing(name), fault]), fault)
            case Compare("=" | "!=" as op, left, right) if NULL in (left, right):
                _, absent, fault = self.lower(right if left == NULL else left)
                return _Computed(absent if op == "=" else negation(absent), fault, fault)
            case And(operands):
                return self._conjunction(operands)
            case Or(operands):
                return self.lower(Not(And(tuple(map(Not, operands)))))
            case If(condition, then, otherwise):
                return self._choice(*map(self.lower, (condition, then, otherwise)))
            case In(operand, tests):
                return self.lower(Or(tuple(_passes(operand, test) for test in tests)))
            case Call(function, (ListOf(items),)) if function in _OF_ITEMS and items:
                return self.lower(Call(function, items))
            case Call(function, (Name(name),)) if function in _OF_ITEMS and self._is_list(name):
                return self._of_list(node, Name(name))
            case Call("round", arguments):
                return self.lower(Call("round half up", arguments))
            case Call(function, (operand,)) if function in ROUNDINGS:
                return self.lower(Call(function, (operand, ZERO)))
            case Call("odd" | "even" as function, (operand,)):
                rest = Call("modulo", (operand, number(2)))
                return self.lower(Compare("=", rest, number(int(function == "odd"))))
            case Not() | Compare() | Arithmetic() | Negate() | Call() | Path():
                return self._operation(node)
        raise _refusal(node)

    def _constant(self, node: Expression) -> _Computed:
        try:
            value = compile_expression(node)({})
        except Fault:
            return _Computed(NULL, TRUE, TRUE)
        if value is None:
            return _Computed(NULL, TRUE)
        lacks_type = not self._feel and kind_of(Constant(value), {}) == "any"
        if lacks_type or getattr(value, "tzinfo", None):
            raise _refusal(node)
        return _Computed(Constant(value))

    def _operation(self, node: Expression) -> _Computed:
        """An operation is missing if an operand is."""
        parts = [self.lower(child) for child in node.children()]
        absent = _any_once(each.absent for each in parts)
        fault = _any_once(each.fault for each in parts)
        if absent == TRUE:
            return _Computed(NULL, absent, fault)
        trees = iter([each.tree for each in parts])
        tree, fails = self._supported(node.with_children(lambda _: next(trees)), node)
        if fails != FALSE:
            fails = self._flag("has no result", choice(absent, FALSE, fails))
        return _Computed(tree, _any_once([absent, fails]), _any_once([fault, fails]))

    def _supported(self, node: Expression, written: Expression) -> tuple[Expression, Expression]:
        """Return an operation as the engine can do it, and the condition under which it fails."""
        kinds = [kind_of(child, self._program.kinds) for child in node.children()]
        numeric = bool(kinds) and NUMERIC.issuperset(kinds)
        match node:
            case Not(operand):
                return negation(operand), FALSE
            case Compare(op) if "any" not in kinds or self._feel:
                # Engines differ in how they sort text.
                if op in ("=", "!=") or "symbol" not in kinds:
                    return node, FALSE
            case Arithmetic("/", _, divisor) | Call("modulo", (_, divisor)) if numeric:
                return node, _is_zero(divisor)
            case Arithmetic("**", base, exponent) if numeric and self._is_whole(exponent):
                return node, all_of([_is_zero(base), _is_negative(exponent)])
            case Arithmetic("+" | "-" | "*") | Negate() | Call("abs") if numeric:
                return node, FALSE
            case Arithmetic("+" | "-", _, right) if self._feel and _adds_alike(right, kinds):
                return node, FALSE
            case Call(function, (_, Constant(Decimal() as places))) if function in ROUNDINGS:
                if numeric and places in range(-15, 16):
                    return node, FALSE
            case Call("sum" | "min" | "max" as function, operands) if numeric:
                return (node if len(operands) > 1 else operands[0]), FALSE
            case Call("mean", operands) if numeric:
                return Arithmetic("/", Call("sum", operands), number(len(operands))), FALSE
            case Call(function) if self._feel and function in _TOTAL_IN_FEEL:
                return node, FALSE
            case Call("years" | "months" | "days" as unit, (start, end)):
                return whole_units(unit, start, end, feel=self._feel)
            case Path(operand, "year" | "month" | "day" as part) if kinds == ["date"]:
                return (node if self._feel else date_part(operand, part)), FALSE
        raise _refusal(written)

    def _is_list(self, name: str) -> bool:
        return self._feel and self._program.kinds[name] == "any"

    def _of_list(self, call: Expression, items: Name) -> _Computed:
        """A function of a list is missing if the list is empty or has a missing item."""
        _, absent, fault = self.lower(items)
        empty = Compare("=", Call("count", (items,)), ZERO)
        unusable = Or((empty, Call("list contains", (items, NULL))))
        return _Computed(call, self._flag("is missing", either(absent, unusable)), fault)

    def _is_whole(self, tree: Expression) -> bool:
        match tree:
            case Constant(Decimal() as value):
                return value == value.to_integral_value()
            case Name(name):
                return self._program.kinds[name] == "integer"
            case Negate() | Arithmetic("+" | "-" | "*"):
                return all(map(self._is_whole, tree.children()))
        return False

    def _conjunction(self, operands: Sequence[Expression]) -> _Computed:
        """It is false from the first false operand on, and else missing if an operand is."""
        parts = [self.lower(each) for each in operands]
        if all(each.absent == FALSE for each in parts):
            return _Computed(all_of(each.tree for each in parts))
        refuted: list[Expression] = []
        faults = []
        for part in parts:
            faults.append(all_of([negation(any_of(refuted)), part.fault]))
            refuted.append(self._flag("fails", choice(part.absent, FALSE, negation(part.tree))))
        holds, fault = negation(any_of(refuted)), self._flag("has a fault", any_of(faults))
        absent = any_of([fault, all_of([holds, _any_once(each.absent for each in parts)])])
        return _Computed(holds, self._flag("is missing", absent), fault)

    def _choice(self, condition: _Computed, then: _Computed, otherwise: _Computed) -> _Computed:
        yes = self._flag("if", choice(condition.absent, FALSE, condition.tree))
        no = all_of([negation(condition.absent), negation(yes)])
        absent = [condition.absent, all_of([yes, then.absent]), all_of([no, otherwise.absent])]
        faults = [condition.fault, all_of([yes, then.fault]), all_of([no, otherwise.fault])]
        return _Computed(
            choice(yes, then.tree, otherwise.tree),
            self._flag("is missing", any_of(absent)),
            self._flag("has a fault", any_of(faults)),
        )

    def _flag(self, label: str, tree: Expression) -> Expression:
        return self._program.define(f"{self._name} {label}", tree)


def _passes(operand: Expression, test: Expression) -> Expression:
    """Return one test of `in` as comparisons."""
    match test:
        case UnaryTest(op, bound):
            return Compare(op, operand, bound)
        case Between(low, high, low_included, high_included):
            above = Compare(">=" if low_included else ">", operand, low)
            return And((above, Compare("<=" if high_included else "<", operand, high)))
        case ListOf(items):
            return Or(tuple(_passes(operand, item) for item in items))
        case Constant(value) if value is not None:
            return Compare("=", operand, test)
    raise _refusal(In(operand, (test,)))


def _adds_alike(right: Expression, kinds: Sequence[str]) -> bool:
    """Tell whether all engines agree on a sum that is not of numbers: texts, or a date and days."""
    if kinds == ["date", "any"] and isinstance(right, Constant):
        return not getattr(right.value, "seconds", 0) and not isinstance(right.value, date)
    return kinds == ["symbol", "symbol"]


def _is_zero(tree: Expression) -> Expression:
    if isinstance(tree, Constant):
        return Constant(tree == ZERO)
    return Compare("=", tree, ZERO)


def _is_negative(tree: Expression) -> Expression:
    if isinstance(tree, Constant) and isinstance(tree.value, Decimal):
        return Constant(tree.value < 0)
    return Compare("<", tree, ZERO)


def _any_once(flags: Iterable[Expression]) -> Expression:
    """Return whether any flag holds, naming each only once."""
    parts = (part for flag in flags for part in (flag.operands if type(flag) is Or else (flag,)))
    return any_of(dict.fromkeys(parts))


def _refusal(node: Expression) -> Refusal:
    return Refusal(f"it has no exact form for {expression_text(node)}")
