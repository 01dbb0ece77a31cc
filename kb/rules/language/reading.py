"""Running the parser over a file, and handing each formula in it to the parser of FEEL.

The tokens are cut here, by the terminals of language.lark: lark's own lexer cannot hand over a
formula, and takes four times as many calls.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from lark import Lark, UnexpectedToken

from kb.rules.feel import ExpressionError
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.feel.parsing import read_expression
from kb.rules.feel.tokens import RULE_SPACE
from kb.rules.language.atoms import Token
from kb.rules.language.errors import unexpected
from kb.rules.language.syntax import Builder, Statement

_SPACE = RULE_SPACE.pattern
_ARITHMETIC = r"[-+*/^]"
_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"|`(?:[^`\\\n]|\\.)*+`|#[^\n]*|[()\[\]{}]')
_GOES_ON = re.compile(
    rf"{_SPACE}(?:{_ARITHMETIC}|[.\[=!<>≠≤≥]|(?:is|in|not)(?![\w-]|[ \t]*:))", re.IGNORECASE
)
_NOT = re.compile(r"not(?![\w.-])", re.IGNORECASE)
_RANGE = re.compile(r"\[[^\],\n]{1,200}?\.\.")


def read_statements(text: str) -> list[Statement]:
    """Parse a file of rules. Raises ExpressionError at the first mistake."""
    reader = _Reader(text)
    with suppress(UnexpectedToken):
        for token in reader.tokens():
            reader.state.feed_token(token)
        statements: list[Statement] = reader.parser.feed_eof()
        return statements
    # Raised here, the error does not hold lark's own, which cannot be sent to another process.
    raise _unexpected(text, reader.offset)


def _unexpected(text: str, offset: int) -> ExpressionError:
    # The parser may have reduced on the bad token, so stop just before it to see what would fit.
    reader, last = _Reader(text), None
    for token in reader.tokens():
        if token.start_pos >= offset:
            break
        reader.state.feed_token(last := token)
    return ExpressionError(*unexpected(text, offset, reader.parser.accepts(), last))


@cache
def _lark() -> Lark:
    grammar = files("kb.rules.language").joinpath("language.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", transformer=Builder())


@cache
def _next_token(choices: frozenset[str]) -> re.Pattern[str]:
    """Return the pattern of white space and a token, whose group is named for its terminal.

    It always matches: `END` at the end of the text, and `UNKNOWN` where no choice does.
    """
    terminals = sorted(_lark().terminals, key=lambda terminal: -terminal.priority)
    groups = [
        f"(?P<{each.name}>{each.pattern.to_regexp()})" for each in terminals if each.name in choices
    ]
    return re.compile(_SPACE + "(?:" + "|".join([*groups, "(?P<UNKNOWN>.)", "(?P<END>)"]) + ")")


@cache
def _formula_start() -> re.Pattern[str]:
    """Return the pattern of an operand that is more than one word. It may be an open bracket."""
    atom = _lark().get_terminal("ATOM").pattern.to_regexp()
    functions = "|".join(name.replace(" ", "[ \t]+") for name in FUNCTIONS)
    return re.compile(
        rf"[`@(]|(?:{functions})[ \t]*\(|(?>{atom})(?:{_SPACE}{_ARITHMETIC}|[(\[])|(?!{atom})-"
    )


class _Reader:
    """A parser, and the tokens of a file. `offset` is where the latest one starts."""

    def __init__(self, text: str) -> None:
        self.text, self.offset = text, 0
        # These are typed for lark's tokens, of which they read only `type`.
        self.parser: Any = _lark().parse_interactive("")
        self.state: Any = self.parser.parser_state

    def tokens(self) -> Iterator[Token]:
        """Yield each token in the light of what the parser can take next, once fed the last."""
        text, choices_of, stack = self.text, self.state.parse_conf.states, self.state.state_stack
        patterns: dict[int, Any] = {}
        terminal, end, line = "", 0, 1
        while True:
            choices, previous = choices_of[state := stack[-1]], terminal
            if state not in patterns:
                patterns[state] = _next_token(frozenset(choices))
            match = patterns[state].match(text, end)
            terminal, formula = match.lastgroup, None
            start, end = match.span(terminal)
            line += text.count("\n", self.offset, start)
            self.offset = start
            if "EXPRESSION" in choices:
                terminal, (formula, end) = "EXPRESSION", read_expression(text, start, operand=False)
            elif "FORMULA" in choices and self._is_formula(start, previous, "OPEN" in choices):
                terminal, (formula, end) = "FORMULA", read_expression(text, start, operand=True)
            elif terminal == "END":
                return
            yield Token(text[start:end], terminal, start, line, formula)

    def _is_formula(self, start: int, previous: str, starts_test: bool) -> bool:
        """Return whether the operand that starts here, after the terminal `previous`, is one."""
        if not _formula_start().match(self.text, start):
            return previous == "_IN" and bool(_RANGE.match(self.text, start))
        if previous == "_IS" and _NOT.match(self.text, start):
            return False
        return not (starts_test and self._groups_conditions(start))

    def _groups_conditions(self, start: int) -> bool:
        """Return whether a bracket opens here that no operator follows, unlike `(a + b) > c`."""
        if self.text[start] != "(":
            return False
        return start not in self._closing or not _GOES_ON.match(self.text, self._closing[start])

    @cached_property
    def _closing(self) -> dict[int, int]:
        """For the offset of each opening bracket, the offset after its partner."""
        closing, opened = {}, []
        for match in _BRACKET.finditer(self.text):
            if match[0] in ("(", "[", "{"):
                opened.append(match.start())
            elif match[0] in (")", "]", "}") and opened:
                closing[opened.pop()] = match.end()
        return closing
