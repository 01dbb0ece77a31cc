"""The cells of a decision table, translated into the rule language.

A cell is a FEEL test or a bare value. Each function raises ExpressionError for one that is neither.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, time

from kb.rules.feel import ExpressionError, parse_expression, parse_tests
from kb.rules.model import expression as tree
from kb.rules.model.expression_text import backquoted, expression_text
from kb.rules.model.rule import quote
from kb.runtime.text import dumps
from kb.values.attribute import write_value
from kb.values.spelling import NUMBER, SHEET_ERRORS, read_date, read_number, read_time

ANY = frozenset({"", "-", "–", "—"})

_STRING = r'"(?:[^"\\]|\\.)*"'
_SIGNS = str.maketrans({"“": '"', "”": '"', "„": '"', "≤": "<=", "≥": ">=", "≠": "!=", "−": "-"})
_NEGATION = re.compile(r"not\s*\((.*)\)", re.DOTALL | re.IGNORECASE)
_COMPARISON = re.compile(r"(<>|[<>!=]?=|[<>])\s*(.+)", re.DOTALL)
_TWO_BOUNDS = re.compile(r"[<>][^<>]*(?:\band|&)\s*[<>][^<>]*", re.IGNORECASE)
_END = rf"(?:{_STRING}|(?!\.\.)[^\"])+?"
_RANGE = re.compile(rf"([\[(\]])\s*({_END})\s*\.\.\s*({_END})\s*([\])\[])")
_BARE_RANGE = re.compile(r"()(-?[\d.]*\d)\s*\.\.\s*(-?\d[\d.]*)()")
# Where commas do not part the tests of a cell. A range may face outwards, as in ]1..2[.
_PIECE = re.compile(rf"{_STRING}|`[^`]*`|[\[(\]][^\[\](),]*\.\.[^\[\](),]*[\])\[]|.", re.DOTALL)
_DIGITS_WITH_COMMA = re.compile(
    r"(?<![\w.,])\d(?:[\d.]|[\xa0\u202f'’]\d)*(?:,\d+)+(?:\.\d+)?(?![\w,])|(?<=\.\.)\d+,\d+"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_POINT_OR_THOUSANDS = re.compile(r"(?<![\w,])(?<!\d\.)[1-9]\d{0,2}\.\d{3}(?![\d,])")
_WORD = re.compile(r"[^\W\d]\w*")
_OPERATORS = {"==": "=", "<>": "!="}
_OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


@dataclass(frozen=True)
class CellReader:
    """Reads the cells of one table.

    Attributes:
        names: The attributes that a formula may use.
        decimal_commas: Whether the table is a text file in which 2,5 is a number.
    """

    names: Collection[str]
    decimal_commas: bool = False

    def test(self, cell: object, name: str) -> str:
        """Return the premise that a cell states of an attribute; "" if any value will do.

        >>> print(CellReader([]).test("< 5, [10..20)", "age"))
        (age < 5 or age >= 10 and age < 20)
        >>> print(CellReader([]).test('not("a", very high)', "risk"))
        risk not in {"a", "very high"}
        """
        subject = quote(name)
        if not isinstance(cell, str):
            return "" if cell is None else f"{subject} = {_typed(cell)}"
        text = self._tidy(cell, is_test=True)
        if text in ANY:
            return ""
        if text == "*":
            raise ExpressionError('write - for any value, or "*" for the text', 0)
        if _TWO_BOUNDS.fullmatch(text):
            raise ExpressionError("write two bounds as a range, such as [18..65)", 0)
        if "?" in re.sub(_STRING, "", text):
            return self._explicit(text, name)
        negation = _NEGATION.fullmatch(text)
        items = _items(negation[1] if negation else text)
        values = [self._listable(item) for item in items]
        if len(items) > 1 and all(values):
            return f"{subject} {'not in' if negation else 'in'} {{{', '.join(values)}}}"
        alternatives = [self._comparisons(item) for item in items]
        if negation:
            return " and ".join(_fails(subject, each) for each in alternatives)
        return _either(
            [" and ".join(_comparison(subject, *pair) for pair in each) for each in alternatives]
        )

    def conclusion(self, cell: object, name: str) -> str:
        """Return what a cell concludes for a decision; "" if it says nothing.

        >>> print(CellReader(["price"]).conclusion("price * 0.5", "fare"))
        fare = (price * 0.5)
        """
        subject = quote(name)
        if not isinstance(cell, str):
            return "" if cell is None else f"{subject} = {_typed(cell)}"
        text = self._tidy(cell, is_test=False)
        if text in ANY:
            return ""
        if text.startswith("="):
            return f"{subject} = {self._formula(text[1:].strip())}"
        if text.startswith("{") and text.endswith("}") and ":" not in re.sub(_STRING, "", text):
            values = [self._listable(item) for item in _items(text[1:-1])]
            if all(values):
                return f"{subject} in {{{', '.join(values)}}}"
        return f"{subject} = {'(null)' if text == 'null' else self._value(text)}"

    def _tidy(self, cell: str, *, is_test: bool) -> str:
        """Give signs their plain form, and numbers a decimal point."""
        text = cell.strip()
        if text in SHEET_ERRORS:
            raise ExpressionError(f"it holds the error value {text}", 0)
        if not text.startswith('"'):
            text = text.translate(_SIGNS)
        if '"' in text or re.search(r"[^\W\d]", text):
            return text
        if self.decimal_commas and (match := _POINT_OR_THOUSANDS.search(text)):
            raise _doubt(match[0], "decimals or thousands")

        def with_point(match: re.Match[str]) -> str:
            written, whole = match[0], match[0] == text.removeprefix("-")
            number = read_number(written, ",", grouped=True)
            if _THOUSANDS.fullmatch(written):
                raise _doubt(written, "thousands, decimals or a list")
            if number is None or (whole and is_test and not self.decimal_commas):
                return written
            if is_test and (whole or not self.decimal_commas):
                raise _doubt(written, "decimals or a list")
            return write_value(number)

        return _DIGITS_WITH_COMMA.sub(with_point, text)

    def _comparisons(self, item: str) -> list[tuple[str, str]]:
        """Return the comparisons that must all hold for one test of a cell."""
        if match := _RANGE.fullmatch(item) or _BARE_RANGE.fullmatch(item):
            opening, low, high, closing = match.groups()
            numbers = read_number(low), read_number(high)
            if numbers[0] is not None and numbers[1] is not None and numbers[0] > numbers[1]:
                raise ExpressionError(f"the range {item} must have its lower end first", 0)
            return [
                (">=" if opening in ("[", "") else ">", self._limit(low)),
                ("<=" if closing in ("]", "") else "<", self._limit(high)),
            ]
        if match := _COMPARISON.fullmatch(item):
            op = _OPERATORS.get(match[1], match[1])
            return [(op, self._value(match[2]) if op in ("=", "!=") else self._limit(match[2]))]
        if item[0] in "[]<>=" or re.search(r"\d\s*\.\.|^[\d.]+ +[-–] +[\d.]+$", item):
            raise ExpressionError(
                f"expected a test such as < 5 or [1..5), found {item[:40]!r}; text goes in quotes",
                0,
            )
        return [("=", self._value(item))]

    def _listable(self, item: str) -> str:
        """Return an item as a set lists it; "" unless it is a plain value."""
        if item == "null" or item in self.names:
            return ""
        match self._comparisons(item):
            case [("=", value)] if not value.startswith("(") and value != "null":
                return value
        return ""

    def _value(self, text: str) -> str:
        """Translate a value. Bare text is a formula only if it plainly is one."""
        if (constant := self._constant(text)) is not None:
            return constant
        if text in self.names and not _WORD.fullmatch(text):
            return self._formula(backquoted(text))
        if self._is_formula(text):
            return self._formula(text)
        if '"' in text:
            raise ExpressionError(f"expected one text in quotes, found {text[:40]!r}", 0)
        # Left bare, a stray word among numbers would become the name of a new attribute.
        return quote(text) if text in self.names else dumps(text)

    def _limit(self, text: str) -> str:
        """Translate what a value is compared with by order."""
        if (constant := self._constant(text)) is not None:
            return constant
        return quote(text) if _WORD.fullmatch(text) else self._formula(text)

    def _constant(self, text: str) -> str | None:
        if NUMBER.fullmatch(text) or text == "null":
            return text
        if (number := read_number(text, grouped=True)) is not None and "," not in text:
            return write_value(number)
        if text.lower() in ("true", "false"):
            return text.lower()
        if re.fullmatch(_STRING, text):
            node = parse_expression(text, standard=True)
            return dumps(str(node.value)) if isinstance(node, tree.Constant) else None
        literal = re.fullmatch(r'(?:date|time|date and time)\s*\(\s*"(.*)"\s*\)|@"(.*)"', text)
        written = literal[1] or literal[2] or "" if literal else text
        if not re.match(r"\d+[-/.:]", written):
            return None
        # Unless it is declared so, 16:10 may as well be a ratio, and stays as it is written.
        if read_time(written):
            return written if re.fullmatch(r"[\d:]+", written) else read_time(written)
        days = {read_date(written, order) for order in ("dmy", "mdy")} - {None}
        if len(days) > 1:
            raise ExpressionError(
                f"{written} may have the day or the month first; write 2024-01-31", 0
            )
        return days.pop() if days else None

    def _is_formula(self, text: str) -> bool:
        if "`" in text:
            return True
        try:
            node = self._parsed(text)
        except ExpressionError:
            return False
        if isinstance(node, tree.Name):
            return False
        names = tree.free_names(node)
        if names and all(name in self.names for name in names):
            return True
        has_number = any(isinstance(each, tree.Constant) for each in node.walk())
        computes = re.search(r"\s[+*/^]\s|\*", text) and has_number
        return bool(computes) or isinstance(node, tree.Call | tree.ListOf | tree.Context)

    def _parsed(self, text: str) -> tree.Expression:
        try:
            return parse_expression(text, self.names)
        except ExpressionError:
            return parse_expression(text, self.names, standard=True)

    def _formula(self, text: str) -> str:
        node = self._parsed(text)
        if isinstance(node, tree.Name):
            return f"({backquoted(node.name)})"
        return f"({expression_text(node)})"

    def _explicit(self, text: str, name: str) -> str:
        """Translate a cell in which ? stands for the attribute."""
        if text == "?":
            raise ExpressionError("write - for any value, or null for a missing one", 0)
        return f"({expression_text(parse_tests(text, tree.Name(name), self.names))}) = true"


def _items(text: str) -> list[str]:
    """Split a cell at the commas that stand outside quotes and brackets."""
    items, depth = [""], 0
    for piece in _PIECE.findall(text):
        if piece == "," and depth == 0:
            items.append("")
            continue
        if piece in ("(", "[", "{"):
            depth += 1
        elif piece in (")", "]", "}"):
            depth -= 1
        items[-1] += piece
    if not all(item.strip() for item in items):
        raise ExpressionError("expected a value on each side of a comma", 0)
    return [item.strip() for item in items]


def _fails(subject: str, comparisons: list[tuple[str, str]]) -> str:
    return _either([_comparison(subject, _OPPOSITES[op], value) for op, value in comparisons])


def _either(parts: list[str]) -> str:
    return f"({' or '.join(parts)})" if len(parts) > 1 else parts[0]


def _comparison(subject: str, op: str, value: str) -> str:
    if value == "null" and op in ("=", "!="):
        return f"{subject} is missing" if op == "=" else f"{subject} is not missing"
    return f"{subject} {op} {value}"


def _typed(cell: object) -> str:
    if not isinstance(cell, bool | int | float | date | time):
        raise ExpressionError(f"expected text, a number, a date or a time, found {cell}", 0)
    return write_value(cell)


def _doubt(written: str, meanings: str) -> ExpressionError:
    advice = "write a number as 1500 or 1.5, and a list with a space after each comma"
    return ExpressionError(f"{written} may have {meanings}; {advice}", 0)
