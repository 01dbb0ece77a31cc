"""Cutting an expression into tokens, in standard FEEL or in the spelling of the rule language.

In standard FEEL a name may hold spaces, keywords and signs, so the longest name in scope wins.
The rule language puts such names in backquotes, keeps `income-tax` as one word, and adds `^`,
bare dates and times, and `#` comments.
"""

import re
from collections.abc import Collection, Container
from decimal import Decimal
from typing import NamedTuple
from unicodedata import normalize

from kb.rules.feel.errors import ExpressionError
from kb.rules.feel.functions import FUNCTIONS
from kb.rules.feel.operators import DECIMAL

END = "$END"
UNKNOWN = "UNKNOWN"
_MAX_NAME_LENGTH = 200

_LETTER = r"(?:[^\W\d]|[?\u0300-\u1fff\u3001-\ud7ff\U00010000-\U000effff])"
_PART = r"[\w?\u00b7\u0300-\u1fff\u3001-\ud7ff\U00010000-\U000effff]"
_TEXT = r'"(?:[^"\\]|\\.)*+"'
_BACKQUOTED = r"`(?:[^`\\\n]|\\.)*+`"
_WORD = re.compile(f"{_LETTER}{_PART}*")
_NEXT_WORD = re.compile(rf"(?:\s+|['’])({_PART}+)")
_NAME_PIECE = re.compile(rf"\s*(?:{_PART}+|[-+*/.'’&%])")
_HYPHENATED = re.compile(rf"(?=\w){_PART}+(?:-{_PART}+)*")
_SPACE = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
RULE_SPACE = re.compile(r"(?:\s+|#[^\n]*)*+")
_KEY = re.compile(
    rf"({_TEXT}|{_BACKQUOTED}|{_LETTER}(?:{_PART}|[-+*/.'’\s]){{0,{_MAX_NAME_LENGTH}}}+)\s*:"
)
_RULE_KEY = re.compile(
    rf"({_TEXT}|{_BACKQUOTED}|{_LETTER}[\w -]{{0,{_MAX_NAME_LENGTH}}}+)\s*:(?!\d\d)"
)
_QUOTED = re.compile(f"@?{_TEXT}|{_BACKQUOTED}", re.DOTALL)
_NUMBER = re.compile(r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_WORD_GOES_ON = re.compile(r"-?\w")
_BARE_TEMPORAL = re.compile(
    r"(?:\d{4}-\d\d-\d\d(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?"
    r"|\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?!\w)",
    re.ASCII,
)
_SIGN = re.compile(r"\*\*|\.\.|->|[<>!=]=|<>|.", re.DOTALL)
# Flowable and Camunda also write `==`.
_COMPARISONS = {sign: sign for sign in ("=", "!=", "<", "<=", ">", ">=")} | {"==": "="}
_RULE_COMPARISONS = _COMPARISONS | {"<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_TYPE = re.compile(
    r"(list|range|context|function)\s*<|date and time|(?:days and time|years and months) duration"
)
_CONSTANTS = {"true": True, "false": False, "null": None}
_INFIX = {"and", "or", "in", "between", "instance", "then", "else", "return", "satisfies"}
_LOOP_HEAD = re.compile(rf"\s+(?:{_BACKQUOTED}\s*|(?:[\w'-]+\s+){{1,12}}?)in\b", re.IGNORECASE)
_OPENING = re.compile(r"\s*\(")
_AFTER_RANGE = re.compile(r"\s*(?:$|[,)\]}=!.]|(?:and|or|then|else|return|satisfies|instance)\b)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\", "`": "`"}


class Lexeme(NamedTuple):
    """A token. Its `kind` is a terminal of feel.lark, or the keyword or sign itself."""

    kind: str
    value: object
    start: int
    end: int


class Scanner:
    """Reads the tokens of one expression. `brackets` holds those that are open."""

    def __init__(
        self, text: str, start: int, names: Container[str], keys: Container[str], *, standard: bool
    ) -> None:
        self.text, self.position, self.standard = text, start, standard
        self.brackets: list[str] = []
        self._names, self._given_keys = names, keys
        self._keys: set[str] = set()
        self._previous = ""

    def next(self, accepted: Collection[str]) -> Lexeme:
        """Read a token, given the terminals that the parser could take."""
        start = _end((_SPACE if self.standard else RULE_SPACE).match(self.text, self.position))
        lexeme = self._read(start, accepted)
        self._track_brackets(lexeme.kind)
        self.position, self._previous = lexeme.end, lexeme.kind
        return lexeme

    def _track_brackets(self, kind: str) -> None:
        if kind in ("(", "[", "{", "GENERIC", "RANGE_START"):
            self.brackets.append(kind)
        elif self.brackets and kind in (")", "]", "}", "_END_GENERIC", "RANGE_END"):
            self.brackets.pop()
        elif self.brackets and kind == "..":
            self.brackets[-1] = kind

    def _read(self, start: int, accepted: Collection[str]) -> Lexeme:
        text = self.text
        if start == len(text):
            return Lexeme(END, "", start, start)
        if "KEY" in accepted and (key := (_KEY if self.standard else _RULE_KEY).match(text, start)):
            name = _unquoted(key[1], start) if key[1][0] in '"`' else " ".join(key[1].split())
            self._keys.add(name)
            return Lexeme("KEY", name, start, key.end())
        if "TYPE" in accepted:
            return self._type(start)
        if quoted := _QUOTED.match(text, start):
            kind = {'"': "CONSTANT", "@": "TEMPORAL", "`": "NAME"}[text[start]]
            return Lexeme(kind, _unquoted(quoted[0].lstrip("@"), start), start, quoted.end())
        if "NAME" not in accepted:
            return self._infix(start)
        return self._literal(start) or self._word(start, accepted) or self._sign(start, True)

    def _type(self, start: int) -> Lexeme:
        if match := _TYPE.match(self.text, start):
            return Lexeme(
                "GENERIC" if match[1] else "TYPE", match[1] or match[0], start, match.end()
            )
        if name := self._name(start):
            return name._replace(kind="TYPE")
        return self._sign(start, False)

    def _infix(self, start: int) -> Lexeme:
        if word := _WORD.match(self.text, start):
            if not self.standard:
                word = _HYPHENATED.match(self.text, start) or word
            keyword = word[0] if self.standard else word[0].lower()
            kind = keyword if keyword in _INFIX or keyword == "of" else UNKNOWN
            return Lexeme(kind, keyword, start, word.end())
        return self._sign(start, False)

    def _literal(self, start: int) -> Lexeme | None:
        text = self.text
        if not self.standard and (match := _BARE_TEMPORAL.match(text, start)):
            return Lexeme("TEMPORAL", match[0], start, match.end())
        if not (match := _NUMBER.match(text, start)):
            return None
        if not self.standard and _WORD_GOES_ON.match(text, match.end()):
            return None
        try:
            number = Decimal(match[0])
            DECIMAL.plus(number)
        except ArithmeticError:
            raise ExpressionError("this number is too large", start) from None
        return Lexeme("CONSTANT", number, start, match.end())

    def _word(self, start: int, accepted: Collection[str]) -> Lexeme | None:
        name = self._name(start)
        word = _WORD.match(self.text, start)
        if name is None or word is None or "CONSTANT" not in accepted:
            return name
        keyword, end = word[0] if self.standard else word[0].lower(), word.end()
        if name.end > end and (not self.standard or self._is_known(str(name.value))):
            return name
        reserved = _INFIX if self.standard else _INFIX - {"between", "instance", "return"}
        if keyword in _CONSTANTS:
            return Lexeme("CONSTANT", _CONSTANTS[keyword], start, end)
        if (
            keyword == "if"
            or (keyword in reserved and not self._is_known(word[0]))
            or (keyword == "function" and _OPENING.match(self.text, end))
            or (keyword in ("for", "some", "every") and _LOOP_HEAD.match(self.text, end))
        ):
            return Lexeme(keyword, keyword, start, end)
        return name

    def _name(self, start: int) -> Lexeme | None:
        """Read the longest of: a name in scope, a function, and the words up to a keyword."""
        text = self.text
        if not (word := (_WORD if self.standard else _HYPHENATED).match(text, start)):
            return None
        end = reach = word.end()
        while self.standard and (word := _NEXT_WORD.match(text, end)) and word[1] not in _INFIX:
            end = word.end()
        name = " ".join(text[start:end].split())
        while (piece := _NAME_PIECE.match(text, reach)) and reach < start + _MAX_NAME_LENGTH:
            reach = piece.end()
            written = text[start:reach]
            spaced = " ".join(written.split())
            if reach < end or (" " in spaced and not self.standard and spaced not in FUNCTIONS):
                continue
            if self._is_known(written):
                name, end = written, reach
            elif self._is_known(spaced) or (spaced in FUNCTIONS and _OPENING.match(text, reach)):
                name, end = spaced, reach
        return Lexeme("NAME", normalize("NFC", name), start, end)

    def _is_known(self, name: str) -> bool:
        return name in self._names or name in self._keys or name in self._given_keys

    def _sign(self, start: int, wants_operand: bool) -> Lexeme:
        end = _end(_SIGN.match(self.text, start))
        sign, inside = self.text[start:end], self.brackets[-1] if self.brackets else ""
        comparisons = _COMPARISONS if self.standard else _RULE_COMPARISONS
        if sign[0] == ">" and inside == "GENERIC":
            return Lexeme("_END_GENERIC", ">", start, start + 1)
        if sign in comparisons:
            return Lexeme("COMPARE", comparisons[sign], start, end)
        if sign == "]" and wants_operand and self._previous != "[":
            return Lexeme("RANGE_START", sign, start, end)
        if sign == "[" and inside == ".." and _AFTER_RANGE.match(self.text, end):
            return Lexeme("RANGE_END", sign, start, end)
        if sign == "^" and not self.standard:
            sign = "**"
        return Lexeme(sign, sign, start, end)


def _end(match: re.Match[str] | None) -> int:
    assert match is not None
    return match.end()


def _unquoted(written: str, start: int) -> str:
    """Read text in quotes. A backslash that starts no escape stays, as patterns need it."""

    def escaped(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, match[0])

    text = _ESCAPE.sub(escaped, written[1:-1])
    try:
        return normalize("NFC", text.encode("utf-16", "surrogatepass").decode("utf-16"))
    except UnicodeError:
        raise ExpressionError(r"a \u escape here is only half of a character", start) from None
