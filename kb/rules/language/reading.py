"""Running the parser over a file, and handing each formula in it to the parser of FEEL."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.resources import files

from lark import Lark, Token, UnexpectedInput
from lark.parsers.lalr_interactive_parser import InteractiveParser

from kb.rules.feel import ExpressionError
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.feel.parsing import read_expression
from kb.rules.language.errors import unexpected
from kb.rules.language.syntax import Builder, Statement

_SPACE = r"(?:\s+|#[^\n]*)*+"
_SKIPPED = re.compile(_SPACE)
_ARITHMETIC = r"[-+*/^]"
_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"|`(?:[^`\\\n]|\\.)*+`|#[^\n]*|[()\[\]{}]')
_GOES_ON = re.compile(
    rf"{_SPACE}(?:{_ARITHMETIC}|[.\[=!<>≠≤≥]|(?:is|in|not)(?![\w-]|[ \t]*:))", re.IGNORECASE
)
_NOT = re.compile(r"not(?![\w.-])", re.IGNORECASE)
_RANGE = re.compile(r"\[[^\],\n]{1,200}?\.\.")


def read_statements(text: str) -> list[Statement]:
    """Parse a file of rules. Raises ExpressionError at the first mistake."""
    parser = _lark(building=True).parse_interactive(text)
    reader = _Reader(text, parser)
    try:
        for token in reader.tokens():
            parser.feed_token(token)
        statements: list[Statement] = parser.feed_eof()  # type: ignore[no-untyped-call]
    except UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        offset = len(text) if at_end else error.pos_in_stream or 0
    else:
        return statements
    # Raised here, the error does not hold lark's own, which cannot be sent to another process.
    raise _unexpected(text, offset)


def _unexpected(text: str, offset: int) -> ExpressionError:
    # The parser may have reduced on the bad token, so stop just before it to see what would fit.
    parser, last = _lark(building=False).parse_interactive(text), None
    try:
        for token in _Reader(text, parser).tokens():
            if (token.start_pos or 0) >= offset:
                break
            parser.feed_token(last := token)
    except UnexpectedInput:
        pass
    accepted: set[str] = parser.accepts()  # type: ignore[no-untyped-call]
    return ExpressionError(*unexpected(text, offset, accepted, last))


@cache
def _lark(*, building: bool) -> Lark:
    grammar = files("kb.rules.language").joinpath("language.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", transformer=Builder() if building else None)


@cache
def _formula_start() -> re.Pattern[str]:
    """Return the pattern of an operand that is more than one word. It may be an open bracket."""
    atom = _lark(building=True).get_terminal("ATOM").pattern.to_regexp()
    functions = "|".join(name.replace(" ", "[ \t]+") for name in FUNCTIONS)
    return re.compile(
        rf"[`@(]|(?:{functions})[ \t]*\(|(?>{atom})(?:{_SPACE}{_ARITHMETIC}|[(\[])|(?!{atom})-"
    )


class _Reader:
    """The tokens of a file, each read in the light of what the parser can take next."""

    def __init__(self, text: str, parser: InteractiveParser) -> None:
        self.text, self.parser = text, parser

    def tokens(self) -> Iterator[Token]:
        state, lexer = self.parser.parser_state, self.parser.lexer_thread
        choices_of, starts_formula = state.parse_conf.states, _formula_start().match
        for token in lexer.lex(state):  # type: ignore[no-untyped-call]
            yield token
            choices = choices_of[state.position]
            if "FORMULA" in choices or "EXPRESSION" in choices:
                start = _skip(self.text, token.end_pos or 0)
                if "EXPRESSION" in choices:
                    yield self._formula("EXPRESSION", start)
                elif token.type == "_IS" and _NOT.match(self.text, start):
                    continue
                elif starts_formula(self.text, start):
                    if "OPEN" not in choices or not self._groups_conditions(start):
                        yield self._formula("FORMULA", start)
                elif token.type == "_IN" and _RANGE.match(self.text, start):
                    yield self._formula("FORMULA", start)

    def _formula(self, terminal: str, start: int) -> Token:
        node, end = read_expression(self.text, start, operand=terminal == "FORMULA")
        assert self.parser.lexer_thread.state
        counter = self.parser.lexer_thread.state.line_ctr
        counter.feed(self.text[counter.char_pos : start])
        token = Token(terminal, self.text[start:end], start, counter.line, end_pos=end)
        token.value = node
        counter.feed(self.text[start:end])
        return token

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


def _skip(text: str, offset: int) -> int:
    match = _SKIPPED.match(text, offset)
    return match.end() if match else offset
