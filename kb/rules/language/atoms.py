"""The tokens of the rule language, and what one spells: a name, text, number, date or time."""

import json
import re
from typing import Self

from kb.rules.feel import ExpressionError, parse_expression
from kb.rules.model.expression import Expression, Name
from kb.runtime.numbers import exact_number
from kb.values.attribute import Kind
from kb.values.spelling import NUMBER, composed, read_date, read_time

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIME = re.compile(r"\d\d?:\d\d", re.ASCII)
_LITERAL = re.compile(r"[-+.\d]|(?:true|false)$", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Token(str):
    """A piece of a file of rules.

    Attributes:
        type: Its terminal in language.lark.
        start_pos: Its offset in the file.
        line: The line on which it starts.
        formula: The expression that it spells, unless it is a single word or text.
    """

    __slots__ = ("formula", "line", "start_pos", "type")
    type: str
    start_pos: int
    line: int
    formula: Expression | None

    def __new__(
        cls, text: str, terminal: str, start: int, line: int, formula: Expression | None = None
    ) -> Self:
        token = str.__new__(cls, text)
        token.type, token.start_pos = terminal, start
        token.line, token.formula = line, formula
        return token


def mistake(token: Token, cause: str) -> ExpressionError:
    """Return the error for a mistake at a token."""
    return ExpressionError(cause, token.start_pos)


def is_quoted(token: Token) -> bool:
    """Return whether a token is text in double quotes."""
    return token.type == "ATOM" and token[0] == '"'


def is_word(token: object) -> bool:
    """Return whether a token is a bare word, and so a name or a text, but no other value."""
    return (
        isinstance(token, Token)
        and token.type == "ATOM"
        and not is_quoted(token)
        and not _LITERAL.match(token)
    )


def text_of(token: Token, written: str | None = None) -> str:
    """Return a word, or what stands between the quotes."""
    written = written or str(token)
    if written[0] == "`":
        name = parse_expression(written)
        assert isinstance(name, Name)
        return name.name
    if written[0] != '"':
        return written
    try:
        text: str = json.loads(written, strict=False)
    except ValueError:
        cause = r"a backslash starts an escape such as \" or \n; for a backslash itself, write \\"
        raise mistake(token, cause) from None
    if _SURROGATE.search(text):
        raise mistake(token, r"a \u escape here is only half of a character")
    return composed(text)


def label_of(token: Token) -> str:
    """Return the name before the colon of a label."""
    return text_of(token, token[:-1].rstrip())


def name_of(token: Token) -> str:
    """Return the attribute that a token names."""
    if isinstance(formula := token.formula, Name):
        return formula.name
    if formula or NUMBER.fullmatch(token):
        hint = "" if formula else "; such a name goes in double quotes"
        raise mistake(token, f"expected the name of an attribute, found {token[:30]}{hint}")
    return text_of(token)


def number_of(token: Token) -> float:
    """Return the number that a token must be."""
    if not NUMBER.fullmatch(token) or (number := exact_number(str(token))) is None:
        raise mistake(token, f"expected a number, found {token[:30]!r}")
    return number


def threshold_of(token: Token) -> float | str | None:
    """Return the number, date or time that a token is, quoted or not; None if it is none."""
    if token.type != "ATOM":
        return None
    text = text_of(token)
    if NUMBER.fullmatch(text):
        return exact_number(text)
    if _ISO_DATE.match(text):
        return read_date(text)
    return read_time(text) if _TIME.match(text) else None


def threshold_kind(threshold: float | str) -> Kind:
    """Return the kind of a result of `threshold_of`."""
    if isinstance(threshold, str):
        return "time" if _TIME.match(threshold) else "date"
    return "number"
