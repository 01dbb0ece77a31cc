"""Reading FEEL into the expression tree. The grammar is in feel.lark."""

import re
from collections.abc import Callable, Container
from dataclasses import replace
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedToken, v_args
from lark.parsers.lalr_interactive_parser import InteractiveParser

from kb.rules.feel.errors import ExpressionError
from kb.rules.feel.limits import MAX_DEPTH, MAX_LENGTH
from kb.rules.feel.resolving import resolve
from kb.rules.feel.tokens import END, UNKNOWN, Lexeme, Scanner, temporal_value
from kb.rules.model import expression as tree
from kb.rules.model.expression import ANY, Expression, FeelType, free_names, substitute

# In a test, the name of the value that is tested.
SUBJECT = "?"

_FOUND = re.compile(r'"[^"\n]{0,30}"|\w{1,30}|[=!<>&|]{1,2}|.', re.DOTALL)
_CLOSING = {"(": "')'", "[": "']'", "{": "'}'", "GENERIC": "'>'"}
_HINTS = {
    '"': "the closing quote is absent",
    "`": "the closing backquote is absent",
    **dict.fromkeys("'‘’“”", "text goes in straight double quotes"),
    **dict.fromkeys(("&", "&&"), "write 'and'"),
    **dict.fromkeys(("|", "||"), "write 'or'"),
    "%": "write modulo(a, b) for a remainder, and 0.05 for 5%",
}
_ENDS_AN_OPERAND = {"and", "or", "then", "in", "between", "instance", "COMPARE"}


def parse_expression(
    text: str, names: Container[str] = (), *, standard: bool = False, keys: Container[str] = ()
) -> Expression:
    """Read one expression.

    Args:
        text: The expression.
        names: The names in scope. Others may be used too, and `free_names` lists them.
        standard: Whether it is FEEL as DMN models write it, where a name may hold spaces and
            `a-b` subtracts, rather than as the rule language does.
        keys: The names of fields and types. Like `names`, these may hold signs and keywords.

    Raises:
        ExpressionError: The text is no expression, or is too long or too deep.

    >>> parse_expression("monthly pay-tax", standard=True)
    Arithmetic(op='-', left=Name(name='monthly pay'), right=Name(name='tax'))
    """
    node, _ = _parse(Scanner(text, 0, names, keys, standard=standard), "expression", whole=True)
    return resolve(node, names, standard=standard)


def read_expression(text: str, start: int, *, operand: bool) -> tuple[Expression, int]:
    """Read the expression that begins at `start` in a file of rules, and return where it ends.

    It ends at a token that cannot continue it. An `operand` also ends at a comparison or a
    keyword outside brackets. Raises ExpressionError.
    """
    scanner = Scanner(text, start, (), (), standard=False)
    node, end = _parse(scanner, "expression", whole=False, operand=operand)
    return resolve(node, (), standard=False), end


def parse_tests(
    text: str,
    subject: Expression,
    names: Container[str] = (),
    *,
    keys: Container[str] = (),
    alias: str = "",
) -> Expression:
    """Read the cell of a decision table, such as `< 5, [10..20]`, as a test of `subject`.

    A test may call the subject `?` or `alias`. For the rest, see `parse_expression`.

    >>> from kb.rules.model.expression_text import expression_text
    >>> expression_text(parse_tests("not(< 5, even(?))", tree.Name("age")))
    'not(age in (< 5) or even(age))'
    """
    if text.strip() in ("", "-"):
        return tree.TRUE
    parsed, _ = _parse(Scanner(text, 0, names, keys, standard=True), "tests", whole=True)
    if alias:
        parsed = substitute(parsed, {alias: tree.Name(SUBJECT)})
    match tests := tuple(parsed.children()):
        case (tree.Invoke(tree.Name("not"), negated, ()),) if negated:
            return tree.Not(_any_test(negated, subject, names))
    return _any_test(tests, subject, names)


def _any_test(
    tests: tuple[Expression, ...], subject: Expression, names: Container[str]
) -> Expression:
    plain, explicit = [], []
    for written in tests:
        test = resolve(written, names, standard=True, bound=frozenset({SUBJECT}))
        if SUBJECT in free_names(test):
            explicit.append(substitute(test, {SUBJECT: subject}))
        else:
            plain.append(test)
    parts = [tree.In(subject, tuple(plain)), *explicit] if plain else explicit
    return parts[0] if len(parts) == 1 else tree.Or(tuple(parts))


@cache
def _lark() -> tuple[Lark, dict[str, str]]:
    """Return the parser, and the name of the terminal for each keyword and sign."""
    grammar = files("kb.rules.feel").joinpath("feel.lark").read_text("utf-8")
    lark = Lark(
        grammar, parser="lalr", lexer="basic", start=["expression", "tests"], transformer=_Builder()
    )
    return lark, {each.pattern.value: each.name for each in lark.terminals}


def _parse(
    scanner: Scanner, goal: str, *, whole: bool, operand: bool = False
) -> tuple[Expression, int]:
    lark, terminals = _lark()
    parser = lark.parse_interactive("", start=goal)
    start = scanner.position
    while True:
        end, brackets = scanner.position, scanner.brackets[-1:]
        lexeme = scanner.next(_choices(parser))
        if lexeme.end - start > MAX_LENGTH:
            cause = f"an expression may have at most {MAX_LENGTH:,} characters"
            raise ExpressionError(cause, start)
        if lexeme.kind == END or (operand and not brackets and lexeme.kind in _ENDS_AN_OPERAND):
            break
        if not _feed(parser, terminals.get(lexeme.kind, lexeme.kind), lexeme):
            if whole:
                raise _unexpected(scanner.text, lexeme, parser, brackets, end)
            break
    state = parser.parser_state
    try:
        # A token that may follow an expression elsewhere, such as ")", has completed this one.
        complete = state.position == state.parse_conf.end_state
        node: Expression = state.value_stack[-1] if complete else parser.feed_token(Token(END, ""))
    except UnexpectedToken:
        raise _unexpected(scanner.text, lexeme, parser, brackets, end) from None
    check_depth(node)
    return node, end


def _choices(parser: InteractiveParser) -> dict[str, object]:
    return parser.choices()  # type: ignore[no-any-return, no-untyped-call]


def _feed(parser: InteractiveParser, terminal: str, lexeme: Lexeme) -> bool:
    try:
        parser.feed_token(Token(terminal, lexeme.value, lexeme.start, end_pos=lexeme.end))
    except UnexpectedToken:
        return False
    return True


def _unexpected(
    text: str, lexeme: Lexeme, parser: InteractiveParser, brackets: list[str], end: int
) -> ExpressionError:
    choices = _choices(parser)
    opened = [getattr(each, "type", "") for each in parser.parser_state.value_stack]
    if "CONSTANT" in choices:
        wanted = "a value or a name"
    elif "TYPE" in choices:
        wanted = "a type"
    elif "KEY" in choices or "NAME" in choices:
        wanted = "a name" if "NAME" in choices else "a name and a colon"
    elif opened.count("IF") > opened.count("ELSE"):
        wanted = "'then'" if opened.count("IF") > opened.count("THEN") else "'else'"
    elif opened.count("FOR") > opened.count("RETURN"):
        wanted = "'return'"
    elif opened.count("SOME") + opened.count("EVERY") > opened.count("SATISFIES"):
        wanted = "'satisfies'"
    else:
        wanted = _CLOSING.get(brackets[0], "the end of the range") if brackets else "an operator"
    if not (found := _FOUND.match(text, lexeme.start)):
        return ExpressionError(f"expected {wanted}, but the text ends", end)
    hint = _HINTS.get(found[0], "")
    if lexeme.kind == UNKNOWN and brackets and "\n" not in text[end : lexeme.start]:
        hint = "a name with spaces goes in backquotes"
    cause = f"expected {wanted}, found {found[0]!r}"
    return ExpressionError(f"{cause}; {hint}" if hint else cause, lexeme.start)


def check_depth(root: Expression) -> None:
    """Raise ExpressionError if operations are nested too deep."""
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in node.children()]):
            return
    cause = f"operations may be nested or chained at most {MAX_DEPTH} deep"
    raise ExpressionError(f"{cause}; use sum(), or give a part a name", level[0].offset)


def _at(token: Token) -> int:
    return token.start_pos or 0


def _without_tokens(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(part for part in parts if not isinstance(part, Token))


def _keyed(entries: tuple[tuple[str, Any], ...]) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    return tuple(key for key, _ in entries), tuple(value for _, value in entries)


def _joined(node_class: Callable[..., Expression], operands: tuple[Expression, ...]) -> Expression:
    return node_class(operands, offset=operands[0].offset)


@v_args(inline=True)
class _Builder(Transformer[Token, Expression]):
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
        if (value := temporal_value(token.value)) is not None:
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
        if _type_depth(types) >= MAX_DEPTH // 5:
            raise ExpressionError(f"types may be nested at most {MAX_DEPTH // 5} deep", _at(name))
        if types and not (all(keys) if name == "context" else keys == ("",)):
            raise ExpressionError("write a type as list<number> or context<a: number>", _at(name))
        return replace(feel_type, parts=types, keys=keys if name == "context" else ())

    def list(self, opening: Token, *parts: object) -> Expression:
        return tree.ListOf(_without_tokens(parts), offset=_at(opening))


def _type_depth(types: tuple[FeelType, ...]) -> int:
    return max((1 + _type_depth(each.parts) for each in types), default=0)
