"""Writing an expression tree as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, Expression, FeelType
from kb.values.structured import feel_text, temporal_text

# How tightly each form binds.
OPEN_ENDED, OR, AND, COMPARISON, SUM, PRODUCT, POWER, NEGATION, POSTFIX = range(9)
PRECEDENCE = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "**": POWER}

RESERVED = frozenset(
    {"and", "or", "in", "between", "instance", "if", "then", "else", "for", "some", "every"}
    | {"return", "satisfies", "function", "true", "false", "null"}
)
_WORD = re.compile(r"[^\W\d]\w*")


def expression_text(node: Expression, *, standard: bool = False) -> str:
    """Write an expression so that `parse_expression` gives the same tree, knowing no names.

    With `standard` it is FEEL as other engines read it, which has no backquotes, `^` or bare dates.

    >>> squared = tree.Arithmetic("**", tree.Name("body height"), tree.Constant(Decimal(2)))
    >>> expression_text(squared), expression_text(squared, standard=True)
    ('`body height` ^ 2', 'body height ** 2')
    """
    return _Writer(standard).write(node)


def operand_text(node: Expression) -> str:
    """Write an expression to stand beside a comparison in a rule, in brackets if need be."""
    text = _Writer(standard=False).write(node, SUM)
    # Bare, these would be an interval, a set and a symbol.
    return f"({text})" if text[0] in "[{" or text == "null" else text


def name_text(name: str) -> str:
    """Write a name for an expression: bare if that is safe, else in backquotes."""
    return name if _WORD.fullmatch(name) and name.lower() not in RESERVED else backquoted(name)


def backquoted(name: str) -> str:
    """Put a name in backquotes. Within them, a backslash escapes a backquote or a line end."""
    escaped = name.replace("\\", "\\\\").replace("`", "\\`")
    return "`" + escaped.replace("\n", "\\n").replace("\r", "\\r") + "`"


@dataclass(frozen=True)
class _Writer:
    standard: bool

    def write(self, node: Expression, at_least: int = OPEN_ENDED) -> str:
        """Write a node, in brackets unless it binds `at_least` so tightly."""
        text, precedence = self._operation(node) or (self._operand(node), POSTFIX)
        return text if precedence >= at_least else f"({text})"

    def _operation(self, node: Expression) -> tuple[str, int] | None:
        write = self.write
        match node:
            case tree.Or(operands):
                return " or ".join([write(each, AND) for each in operands]) or "false", OR
            case tree.And(operands):
                return " and ".join([write(each, COMPARISON) for each in operands]) or "true", AND
            case tree.Compare(op, left, right):
                return f"{write(left, SUM)} {op} {write(right, SUM)}", COMPARISON
            case tree.In(operand, (tree.Between() | tree.ListOf() as test,)):
                return f"{write(operand, SUM)} in {write(test)}", COMPARISON
            case tree.In(operand, tests):
                return f"{write(operand, SUM)} in ({self._list(tests)})", COMPARISON
            case tree.InstanceOf(operand, feel_type):
                return f"{write(operand, SUM)} instance of {self._type(feel_type)}", COMPARISON
            case tree.Arithmetic(op, left, right):
                level, sign = PRECEDENCE[op], "^" if op == "**" and not self.standard else op
                return f"{write(left, level)} {sign} {write(right, level + 1)}", level
            case tree.Negate(operand):
                return f"-{write(operand, POSTFIX)}", NEGATION
            case tree.Constant(Decimal() as number) if number < 0:
                return feel_text(number), NEGATION
            case tree.UnaryTest(op, operand):
                return f"{op} {write(operand, SUM)}", OPEN_ENDED
            case tree.If(condition, then, otherwise):
                text = f"if {write(condition, OR)} then {write(then, OR)} else {write(otherwise)}"
                return text, OPEN_ENDED
            case tree.Loop(keyword, variables, domains, body):
                pairs = zip(variables, domains, strict=True)
                head = ", ".join(
                    f"{self._name(name)} in {write(each, SUM)}" for name, each in pairs
                )
                word = "return" if keyword == "for" else "satisfies"
                return f"{keyword} {head} {word} {write(body)}", OPEN_ENDED
            case tree.Lambda(parameters, types, body):
                typed = (
                    self._name(name) + ("" if each == ANY else f": {self._type(each)}")
                    for name, each in zip(parameters, types, strict=True)
                )
                return f"function({', '.join(typed)}) {write(body)}", OPEN_ENDED
        return None

    def _operand(self, node: Expression) -> str:
        write = self.write
        match node:
            case tree.Constant(date() as day) if not self.standard and not _is_zoned(day):
                return temporal_text(day)
            case tree.Constant(value):
                return feel_text(value)
            case tree.Name(name):
                return self._name(name)
            case tree.Field(name):
                return name if self.standard else f".{name_text(name)}"
            case tree.Not(operand):
                return f"not({write(operand)})"
            case tree.Call(function, arguments):
                return f"{function}({self._list(arguments)})"
            case tree.Invoke(function, arguments, keys):
                callee = write(function, POSTFIX)
                if isinstance(function, tree.Name) and not self.standard:
                    # Bare, it could be taken for a built-in function.
                    callee = backquoted(function.name)
                return f"{callee}({self._entries(keys, arguments) or self._list(arguments)})"
            case tree.ListOf(items):
                return f"[{self._list(items)}]"
            case tree.Context(keys, values):
                return f"{{{self._entries(keys, values, quoting=self.standard)}}}"
            case tree.Path(operand, key):
                return f"{write(operand, POSTFIX)}.{self._name(key)}"
            case tree.Filter(operand, selector):
                return f"{write(operand, POSTFIX)}[{write(selector)}]"
            case tree.Steps(first, last):
                return f"{write(first, SUM)}..{write(last, SUM)}"
            case tree.Between(low, high, low_included, high_included):
                opening, closing = "[" if low_included else "(", "]" if high_included else ")"
                return f"{opening}{write(low, SUM)}..{write(high, SUM)}{closing}"
        return str(node)

    def _name(self, name: str) -> str:
        return name if self.standard else name_text(name)

    def _list(self, nodes: Iterable[Expression]) -> str:
        return ", ".join([self.write(each) for each in nodes])

    def _entries(
        self, keys: Iterable[str], values: Iterable[Expression], *, quoting: bool = False
    ) -> str:
        written = map(feel_text if quoting else self._name, keys)
        return ", ".join(
            [f"{key}: {self.write(each)}" for key, each in zip(written, values, strict=False)]
        )

    def _type(self, feel_type: FeelType) -> str:
        parts = [self._type(each) for each in feel_type.parts]
        if feel_type.keys:
            parts = [
                f"{self._name(key)}: {part}"
                for key, part in zip(feel_type.keys, parts, strict=True)
            ]
        return f"{feel_type.name}<{', '.join(parts)}>" if parts else feel_type.name


def _is_zoned(day: date) -> bool:
    return isinstance(day, datetime) and day.tzinfo is not None
