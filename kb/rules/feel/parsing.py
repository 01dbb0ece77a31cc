"""Reading FEEL into the expression tree. The grammar is in feel.lark."""

import re
from collections.abc import Container
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, UnexpectedToken

from kb.rules.feel.building import Builder
from kb.rules.feel.errors import ExpressionError
from kb.rules.feel.limits import MAX_DEPTH, MAX_LENGTH
from kb.rules.feel.resolving import resolve
from kb.rules.feel.tokens import END, UNKNOWN, Lexeme, Scanner
from kb.rules.model import expression as tree
from kb.rules.model.expression import Expression, free_names, substitute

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

    Returns:
        The tree.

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
        grammar, parser="lalr", lexer="basic", start=["expression", "tests"], transformer=Builder()
    )
    return lark, {each.pattern.value: each.name for each in lark.terminals}


def _parse(
    scanner: Scanner, goal: str, *, whole: bool, operand: bool = False
) -> tuple[Expression, int]:
    """Return the tree of a `goal` of the grammar, and its end. If `whole`, nothing may follow."""
    lark, terminals = _lark()
    parser: Any = lark.parse_interactive("", start=goal)
    start = scanner.position
    while True:
        end, brackets = scanner.position, scanner.brackets[-1:]
        lexeme = scanner.next(parser.choices())
        if lexeme.end - start > MAX_LENGTH:
            cause = f"an expression may have at most {MAX_LENGTH:,} characters"
            raise ExpressionError(cause, start)
        if lexeme.kind == END or (operand and not brackets and lexeme.kind in _ENDS_AN_OPERAND):
            break
        terminal = terminals.get(lexeme.kind, lexeme.kind)
        try:
            parser.feed_token(Token(terminal, lexeme.value, lexeme.start, end_pos=lexeme.end))
        except UnexpectedToken:
            if whole:
                raise _unexpected(scanner.text, lexeme, parser, brackets, end) from None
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


def _unexpected(
    text: str, lexeme: Lexeme, parser: Any, brackets: list[str], end: int
) -> ExpressionError:
    choices = parser.choices()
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
