"""Mistakes in a file of rules: where they are, and plain words for them."""

import re
from collections.abc import Collection

from kb.errors import RuleError
from kb.rules.language.atoms import Token
from kb.runtime.text import listed

_SHOWN_AROUND = 36
_NEXT_WORD = re.compile(r'"[^"\n]{0,30}"|[\w.-]{1,30}|.', re.DOTALL)
_STATEMENT = re.compile(
    r'(if|always|otherwise|attribute|optional|policy|let|assert)\b|([\w.-]+|"[^"\n]*")[ \t]*:',
    re.IGNORECASE,
)
# What a terminal is called, in the order in which a message lists them.
_WORDS = {
    "_EQUALS": "'='",
    "_DIFFERS": "'!='",
    "ORDER": "a comparison such as '<'",
    **{name: f"'{name[1:].lower()}'" for name in ("_IN", "_IS", "_AND", "_OR", "_THEN", "_AT")},
    "_MISSING": "'missing'",
    "_ATTRIBUTE": "'attribute'",
    "TREND": "'increases'",
    "_WITH": "'with'",
    "NUMBER": "a number",
    "_COMMA": "a comma",
    "_CLOSE": "')'",
    "_OPEN_SET": "a list such as {a, b}",
    "_CLOSE_SET": "'}'",
    "_OPEN_INTERVAL": "an interval such as [2,6]",
    "_CLOSE_INTERVAL": "']'",
    **{name: f"'{name.lower()}'" for name in ("SCORE", "PRIORITY", "BECAUSE")},
}
_ATOM_AFTER = {
    **dict.fromkeys(("IF", "_AND", "_OR", "OPEN"), "a condition such as 'age >= 65'"),
    **dict.fromkeys(("_THEN", "ALWAYS", "OTHERWISE"), "a conclusion such as 'risk = high'"),
    **dict.fromkeys(("SCORE", "PRIORITY", "_AT", "_OPEN_INTERVAL"), "a number"),
    "ORDER": "a number, a date or a name",
    **dict.fromkeys(("_FROM", "_TO"), "a number or a date"),
    **dict.fromkeys(("_LET", "_WITH"), "a name"),
    "BECAUSE": "a reason in double quotes",
    "LABEL": "a kind, a list of values or a policy",
}
_QUOTE_IT = "a name or value with spaces or punctuation goes in double quotes"
_HINTS = {
    '"': "the closing quote is absent",
    **dict.fromkeys("'‘’“”", 'use straight double quotes, as in "very high"'),
    "`": "a name in backquotes cannot stand here",
    "%": "write 0.05 for 5%, and modulo(a, b) for a remainder",
    **dict.fromkeys("×÷−", "the signs of arithmetic are +, -, *, / and ^"),
    "between": "write a range as 2 <= x <= 6",
    "&": "write 'and'",
    "|": "write 'or'",
    "[": "write a list as {a, b}, and a range as 2 <= x <= 6",
    "else": "write 'otherwise' on a line of its own",
    ";": "a statement needs no semicolon",
}


class RuleSyntaxError(RuleError):
    """A mistake at a `line` and `column` of a `file`, which both count from 1."""

    def __init__(self, cause: str, file: str, text: str, offset: int) -> None:
        super().__init__(cause, file, text, offset)
        self.cause, self.file = cause, file
        self.line = text.count("\n", 0, offset) + 1
        start = text.rfind("\n", 0, offset) + 1
        self.column = offset - start + 1
        self._before, self._after = text[start:offset], text[offset:].partition("\n")[0]

    def __str__(self) -> str:
        before, after = self._before, self._after
        if len(before + after) > 2 * _SHOWN_AROUND:
            before = "..." * (len(before) > _SHOWN_AROUND) + before[-_SHOWN_AROUND:]
            after = after[:_SHOWN_AROUND] + "..." * (len(after) > _SHOWN_AROUND)
        shown = "".join(each if each.isprintable() else " " for each in before + after)
        return (
            f"{self.file}, line {self.line}, column {self.column}: {self.cause}\n"
            f"  {shown}\n  {' ' * len(before)}^"
        )


def unexpected(
    text: str, offset: int, accepted: Collection[str], last: Token | None
) -> tuple[str, int]:
    """Word what the parser met at `offset`, after the token `last`, and return where to point."""
    wanted, end = _wanted(accepted, last), last.start_pos + len(last) if last else 0
    new_line = last is None or "\n" in text[end:offset]
    match = _NEXT_WORD.match(text, offset)
    if not match or (last and new_line and _STATEMENT.match(text, offset)):
        return f"expected {wanted}, but the line ends", end
    found = match[0]
    if new_line and "$END" in accepted:
        wanted = "'if', 'always', 'otherwise', 'let', 'attribute', 'policy' or 'assert'"
        last = None
    hint = _HINTS.get(found.lower()) or _hint(found, last, accepted)
    return f"expected {wanted}, found {found!r}" + (f"; {hint}" if hint else ""), offset


def _wanted(accepted: Collection[str], last: Token | None) -> str:
    if "ATOM" in accepted:
        return _ATOM_AFTER.get(last.type if last else "", "a value")
    words = [word for name, word in _WORDS.items() if name in accepted]
    if "$END" in accepted:
        words = [word for word in words if word != _WORDS["_ATTRIBUTE"]]
        return listed([*words, "the end of the line"], last="or")
    if "IF" in accepted:
        return "'if', 'always' or 'otherwise'"
    return listed(words, last="or") or "a name and a colon"


def _hint(found: str, last: Token | None, accepted: Collection[str]) -> str:
    if found.lower() == "if" and "FORMULA" in accepted:
        return "a formula with 'if' goes in brackets"
    if last is None or last.type != "ATOM":
        return ""
    if last.lower() == "not":
        return "to negate a condition, write not(...), '!=', 'not in' or the opposite comparison"
    if last.lower() in ("then", "and", "or", "if"):
        return f"something is absent before '{last}'"
    if found.lower() in ("and", "or", "then") and "_EQUALS" in accepted:
        return f"a condition compares, as in {last} = true"
    if found in "<>" and "SCORE" in accepted:
        return "a comparison that is concluded goes in brackets"
    if found == "," and last[-1].isdigit():
        return "a number has a decimal point, and no commas"
    if found.lower() == "or":
        return "conclude several values with 'in {a, b}'"
    return "" if found.lower() == "then" or found in "=<>(){}]," else _QUOTE_IT
