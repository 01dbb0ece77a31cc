"""Building the expression tree while the parser reads."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

from lark import Token, Transformer, v_args

from kb.errors import LimitError
from kb.rules.feel.errors import ExpressionError
from kb.rules.feel.limits import MAX_TYPE_DEPTH
from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, Expression, FeelType
from kb.values.structured import read_temporal


def _at(token: Token) -> int:
    return token.start_pos or 0


def _without_tokens(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(part for part in parts if not isinstance(part, Token))


def _keyed(entries: tuple[tuple[str, Any], ...]) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    return tuple(key for key, _ in entries), tuple(value for _, value in entries)


def _joined(node_class: Callable[..., Expression], operands: tuple[Expression, ...]) -> Expression:
    return node_class(operands, offset=operands[0].offset)


@v_args(inline=True)
class Builder(Transformer[Token, Expression]):
    """A method for each rule of feel.lark."""

    def tests(self, *tests: Expression) -> Expression:
        return _joined(tree.ListOf, tests)

    def expression(self, *operands: Expression) -> Expression:
        return _joined(tree.Or, operands)

    def conjunction(self, *operands: Expression) -> Expression:
        return _joined(tree.And, operands)

    def compare(self, left: Expression, sign: Token, right: Expression) -> Expression:
        return tree.Compare(sign.value, left, right, offset=_at(sign))

    def between(self, operand: Expression, low: Expression, high: Expression) -> Expression:
        return self.among(operand, tree.Between(low, high, offset=low.offset))

    def among(self, operand: Expression, *tests: Expression) -> Expression:
        return tree.In(operand, tests, offset=operand.offset)

    def instance_of(self, operand: Expression, feel_type: FeelType) -> Expression:
        return tree.InstanceOf(operand, feel_type, offset=operand.offset)

    def arithmetic(self, left: Expression, sign: Token, right: Expression) -> Expression:
        return tree.Arithmetic(sign.value, left, right, offset=_at(sign))

    def negate(self, sign: Token, operand: Expression) -> Expression:
        if isinstance(operand, tree.Constant) and isinstance(operand.value, Decimal):
            number = operand.value
            return tree.Constant(number.copy_negate() if number else number, offset=_at(sign))
        return tree.Negate(operand, offset=_at(sign))

    def path(self, operand: Expression, key: Token) -> Expression:
        # The scanner takes `b.c` as one name wherever that is in scope, also in `a.b.c`.
        quoted = (key.end_pos or 0) - _at(key) > len(key)
        for part in [key.value] if quoted else key.value.split("."):
            operand = tree.Path(operand, part, offset=_at(key))
        return operand

    def filter(self, operand: Expression, selector: Expression) -> Expression:
        return tree.Filter(operand, selector, offset=operand.offset)

    def invoke(self, function: Expression, *arguments: Expression) -> Expression:
        return tree.Invoke(function, arguments, offset=function.offset)

    def invoke_by_name(self, function: Expression, *entries: tuple[str, Expression]) -> Expression:
        keys, arguments = _keyed(entries)
        return tree.Invoke(function, arguments, keys, offset=function.offset)

    def name(self, token: Token) -> Expression:
        return tree.Name(token.value, offset=_at(token))

    def field(self, token: Token) -> Expression:
        return tree.Field(token.value, offset=_at(token))

    def constant(self, token: Token) -> Expression:
        return tree.Constant(token.value, offset=_at(token))

    def temporal(self, token: Token) -> Expression:
        with suppress(LimitError):
            if (value := read_temporal(token.value)) is not None:
                return tree.Constant(value, offset=_at(token))
        # The function that reads such text says what is wrong with it.
        text = token.value.lstrip("-")
        reader = "duration" if text[:1] == "P" else "time" if ":" in text[:3] else "date and time"
        return tree.Call(reader, (self.constant(token),), offset=_at(token))

    def unary_test(self, sign: Token, operand: Expression) -> Expression:
        return tree.UnaryTest(sign.value, operand, offset=_at(sign))

    def context(self, opening: Token, *parts: object) -> Expression:
        return tree.Context(*_keyed(_without_tokens(parts)), offset=_at(opening))

    def entry(self, key: Token, value: Expression) -> tuple[str, Expression]:
        return key.value, value

    def range(
        self, opening: Token, low: Expression, _: Token, high: Expression, closing: Token
    ) -> Expression:
        return tree.Between(low, high, opening == "[", closing == "]", offset=_at(opening))

    def conditional(self, keyword: Token, *parts: object) -> Expression:
        return tree.If(*_without_tokens(parts), offset=_at(keyword))

    def loop(
        self,
        keyword: Token,
        iterations: tuple[tuple[str, Expression], ...],
        _: Token,
        body: Expression,
    ) -> Expression:
        return tree.Loop(keyword.value, *_keyed(iterations), body, offset=_at(keyword))

    def iterations(self, *iterations: tuple[str, Expression]) -> tuple[object, ...]:
        return iterations

    def iteration(
        self, name: Token, first: Expression, last: Expression | None = None
    ) -> tuple[str, Expression]:
        return name.value, tree.Steps(first, last, offset=first.offset) if last else first

    def function(self, keyword: Token, *parts: object) -> Expression:
        *parameters, body = _without_tokens(parts)
        return tree.Lambda(*_keyed(tuple(parameters)), body, offset=_at(keyword))

    def parameter(self, name: Token, feel_type: FeelType = ANY) -> tuple[str, FeelType]:
        return name.value, feel_type

    def type_part(self, *parts: Any) -> tuple[str, FeelType]:
        return (parts[0].value if len(parts) == 2 else ""), parts[-1]

    def type(self, name: Token, *parts: tuple[str, FeelType] | FeelType) -> FeelType:
        feel_type = FeelType(name.value)
        if name == "function":
            return feel_type
        keys, types = _keyed(tuple(part for part in parts if isinstance(part, tuple)))
        if _type_depth(types) >= MAX_TYPE_DEPTH:
            raise ExpressionError(f"types may be nested at most {MAX_TYPE_DEPTH} deep", _at(name))
        if types and not (all(keys) if name == "context" else keys == ("",)):
            raise ExpressionError("write a type as list<number> or context<a: number>", _at(name))
        return replace(feel_type, parts=types, keys=keys if name == "context" else ())

    def list(self, opening: Token, *parts: object) -> Expression:
        return tree.ListOf(_without_tokens(parts), offset=_at(opening))


def _type_depth(types: tuple[FeelType, ...]) -> int:
    return max((1 + _type_depth(each.parts) for each in types), default=0)
