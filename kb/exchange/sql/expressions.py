"""The expressions of a program as SQL. A condition may be NULL there, which counts as false."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import reduce

from sqlglot import exp, generator
from sqlglot.dialects.dialect import Dialect

from kb.exchange.program.trees import (
    SEPARATOR,
    WIDTH,
    Items,
    Premise,
    comparison,
    constant_text,
    if_chain,
    missing,
)
from kb.rules.model.expression import (
    NULL,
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
from kb.rules.model.expression_text import PRECEDENCE
from kb.rules.model.formula import Test
from kb.rules.model.rule import Condition
from kb.values.attribute import NUMERIC, Kind

_OPERATORS: dict[str, type[exp.Binary]] = {
    "=": exp.EQ,
    "!=": exp.NEQ,
    "<": exp.LT,
    "<=": exp.LTE,
    ">": exp.GT,
    ">=": exp.GTE,
    "+": exp.Add,
    "-": exp.Sub,
    "*": exp.Mul,
    "/": exp.Div,
    "like": exp.Like,
    "||": exp.DPipe,
}
_FUNCTIONS = {"nearest": "ROUND", "lower case": "LOWER", "string length": "LENGTH"}
_TYPES = {"boolean": "BOOLEAN", "number": "NUMERIC", "integer": "NUMERIC"}


class CommonSql(Dialect):
    """What SQLite and PostgreSQL both understand."""

    class Generator(generator.Generator):
        def in_sql(self, expression: exp.In) -> str:
            return f"{self.sql(expression, 'this')} IN ({self.expressions(expression, flat=True)})"

        def paren_sql(self, expression: exp.Paren) -> str:
            inner = self.sql(expression, "this")
            return f"(\n{self.indent(inner)}\n)" if "\n" in inner else f"({inner})"


@dataclass(frozen=True)
class Cell(Expression):
    """A column of the table of cases, whatever its type."""

    column: str


@dataclass(frozen=True)
class Cast(Expression):
    operand: Expression
    type: str


# Of the two databases, only SQLite cuts off a fraction.
IN_SQLITE = Compare("=", Cast(Constant(Decimal("0.7")), "INTEGER"), Constant(Decimal(0)))


class SqlWriter:
    """Translates expressions, given the column and the kind of each name."""

    def __init__(self, columns: Mapping[str, str], kinds: Mapping[str, Kind]) -> None:
        self._columns, self._kinds = columns, kinds

    def column(self, name: str) -> exp.Column:
        return exp.column(self._columns[name], quoted=True)

    def typed(self, tree: Expression, kind: Kind) -> exp.Expr:
        """Translate a definition. PostgreSQL would take NULL for text, and 1 for 32 bits."""
        if tree == NULL or (kind in NUMERIC and not _is_numeric(tree)):
            return cast(self.write(tree), _TYPES.get(kind, "TEXT"))
        return self.write(tree)

    def write(self, tree: Expression) -> exp.Expr:
        match tree:
            case Name(name):
                return self.column(name)
            case Cell(column):
                return exp.column(column, table="c", quoted=True)
            case Constant():
                return self._constant(tree)
            case Test(Condition(name, "missing")):
                return exp.Is(this=self.column(name), expression=exp.Null())
            case Test(Condition(name, "not in", ())):
                return exp.Not(this=self.write(missing(name)))
            case Test(Condition(name) as condition):
                test = comparison(condition, self._kinds[name])
                if isinstance(test, Not):
                    return exp.Not(this=self._operand(test.operand))
                return self.write(test)
            case Premise(condition, _, rule):
                premise = exp.Paren(this=self.write(condition))
                premise.add_comments([comment(rule)] if rule else [])
                return premise
            case Not(operand):
                return exp.Not(this=call("COALESCE", self.write(operand), exp.false()))
            case And(operands) | Or(operands):
                operator = exp.And if isinstance(tree, And) else exp.Or
                return _joined(operator, [self._term(each) for each in operands])
            case Compare(op, left, right) | Call("like" | "||" as op, (left, right)):
                return _OPERATORS[op](this=self._operand(left), expression=self._operand(right))
            case Arithmetic(op, left, right):
                chained = isinstance(left, Arithmetic) and PRECEDENCE[left.op] >= PRECEDENCE[op]
                first = self.write(left) if chained else self._number(left)
                if op == "/":  # SQLite would divide two integers without a fraction
                    first = exp.Mul(this=first, expression=exp.Literal.number("1.0"))
                return _OPERATORS[op](this=first, expression=self._operand(right))
            case In(operand, options):
                return exp.In(this=self._operand(operand), expressions=self._all(options))
            case If():
                choices, otherwise = if_chain(tree)
                default = None if otherwise == NULL else self.write(otherwise)
                return case([(self.write(c), self.write(v)) for c, v in choices], default)
            case Cast(operand, type_name):
                return cast(self.write(operand), type_name)
            case Items(conditions, values):
                return self._items(conditions, values)
            case Call(function, arguments):
                return self._call(function, arguments)
        raise AssertionError(tree)

    def _call(self, function: str, arguments: Sequence[Expression]) -> exp.Expr:
        match function:
            case "sum":
                # The first term of each chain gives the chain its type.
                terms = [
                    self._operand(each) if index % WIDTH else self._number(each)
                    for index, each in enumerate(arguments)
                ]
                return _joined(exp.Add, terms)
            case "min" | "max":
                # The databases have different names for this function, but not for the aggregate.
                # After a first row of NULL, both call the column column1.
                rows = exp.values([(e,) for e in self._all([NULL, *arguments])], alias="options")
                best = call(function.upper(), exp.column("column1"))
                return exp.select(best).from_(rows, copy=False).subquery(copy=False)
            case "digits":
                return cast(call("SUBSTR", *self._all(arguments)), "NUMERIC")
        return call(_FUNCTIONS.get(function, function.upper()), *self._all(arguments))

    def _items(self, conditions: Sequence[Expression], values: Sequence[Expression]) -> exp.Expr:
        separator = Constant(SEPARATOR)
        parts = [
            self.write(If(condition, Call("||", (separator, value)), Constant("")))
            for condition, value in zip(conditions, values, strict=True)
        ]
        joined = _joined(exp.DPipe, parts or [exp.Literal.string("")])
        return call("SUBSTR", joined, exp.Literal.number(len(SEPARATOR) + 1))

    def _constant(self, node: Constant) -> exp.Expr:
        if node.value is None or isinstance(node.value, bool):
            return exp.convert(node.value)
        text = constant_text(node)
        if not isinstance(node.value, Decimal):
            return exp.Literal.string(text)
        exact, double = Fraction(node.value), float(node.value)
        if abs(exact - Fraction(double)) <= 0.49 * math.ulp(double) or exact.denominator == 1:
            return exp.Literal(this=text, is_string=False)
        # SQLite may round a decimal that lies almost midway between two doubles to the wrong one.
        nearest, plain = (exp.Literal(this=t, is_string=False) for t in (f"{double:.19g}", text))
        return case([(self.write(IN_SQLITE), nearest)], plain)

    def _number(self, tree: Expression) -> exp.Expr:
        """Translate an operand so that it has the type NUMERIC."""
        return self._operand(tree) if _is_numeric(tree) else cast(self.write(tree), "NUMERIC")

    def _operand(self, tree: Expression) -> exp.Expr:
        """Translate an operand of a comparison or of arithmetic, in brackets if it needs them."""
        written = self.write(tree)
        negative = isinstance(written, exp.Literal) and written.name.startswith("-")
        compound = isinstance(written, exp.Binary | exp.Not | exp.In)
        return exp.Paren(this=written) if compound or negative else written

    def _term(self, tree: Expression) -> exp.Expr:
        """Translate an operand of AND or OR."""
        written = self.write(tree)
        return exp.Paren(this=written) if isinstance(written, exp.Connector) else written

    def _all(self, trees: Iterable[Expression]) -> list[exp.Expr]:
        return [self.write(each) for each in trees]


def call(function: str, *arguments: exp.Expr) -> exp.Expr:
    """Call a function by a name that no dialect rewrites."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def cast(operand: exp.Expr, type_name: str) -> exp.Expr:
    """Cast to a type by a name that no dialect rewrites."""
    data_type = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=type_name)
    return exp.Cast(this=operand, to=data_type)


def case(choices: Iterable[tuple[exp.Expr, exp.Expr]], default: exp.Expr | None = None) -> exp.Expr:
    return exp.Case(ifs=[exp.If(this=when, true=then) for when, then in choices], default=default)


def comment(text: str) -> str:
    """Return text that cannot open or end a comment."""
    return re.sub(r"[\x00-\x1f*]", " ", text)


def _is_numeric(tree: Expression) -> bool:
    """Tell whether PostgreSQL gives an expression the type NUMERIC."""
    is_sum = isinstance(tree, Call) and tree.function == "sum"
    return is_sum or isinstance(tree, Name | Arithmetic)


def _joined(operator: type[exp.Binary], terms: list[exp.Expr]) -> exp.Expr:
    """Join terms as a shallow tree, as SQLite allows a depth of only 1,000."""

    def chain(some: list[exp.Expr]) -> exp.Expr:
        return reduce(lambda left, right: operator(this=left, expression=right), some)

    while len(terms) > WIDTH:
        starts = range(0, len(terms), WIDTH)
        terms = [exp.Paren(this=chain(terms[start : start + WIDTH])) for start in starts]
    return chain(terms)
