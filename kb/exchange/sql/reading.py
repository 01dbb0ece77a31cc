"""Reading a column of any type as `kb` would, with functions that both databases have.

A cell goes by way of its text. So a REAL 0.1 is 0.1, and a cast never meets what it cannot take.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from kb.exchange.program.definitions import Definitions
from kb.exchange.program.goal import Engine
from kb.exchange.program.inputs import blanks, spellings
from kb.exchange.program.trees import among, constant, first_of, missing
from kb.exchange.sql.expressions import IN_SQLITE, Cast, Cell
from kb.rules.model.expression import (
    FALSE,
    NULL,
    TRUE,
    Arithmetic,
    Call,
    Compare,
    Constant,
    Expression,
    If,
    Name,
    Not,
)
from kb.rules.policies.logic import all_of, any_of, negation, number
from kb.values.attribute import NUMERIC, Attribute
from kb.values.spelling import NUMBER

_DIGITS = "0123456789"
# No function that both databases have gives these characters, so one column holds them.
SPACES = Constant(" \t\n\r\xa0")
_FULL_TIME = "00:00:00.000000"
_FULL = {"time": _FULL_TIME, "date": f"0000-00-00T{_FULL_TIME}"}
_NO_DAYS = ("02-30", "02-31", "04-31", "06-31", "09-31", "11-31")
# The last two digits of a leap year, and the first two of a leap century.
_FOURTHS = [f"{year:02}" for year in range(0, 100, 4)]


@dataclass(frozen=True)
class Database(Engine):
    """SQLite or PostgreSQL, whose inputs are the columns of a table."""

    feel: bool = False

    def read(self, program: Definitions, attribute: Attribute, named: set[str]) -> Expression:
        reader = _ColumnReader(program, attribute)
        if attribute.kind in NUMERIC:
            value, unreadable = reader.number()
        elif attribute.kind in _FULL:
            value, unreadable = reader.moment(_FULL[attribute.kind])
        elif attribute.kind == "boolean":
            value, unreadable = reader.boolean()
        elif attribute.kind == "interval":
            value, unreadable = reader.interval()
        else:
            value, unreadable = reader.symbol(named)
        program.set_as_is(attribute.name, value)
        return unreadable


class _ColumnReader:
    """Each method returns the value of a cell, and whether it cannot be read."""

    def __init__(self, program: Definitions, attribute: Attribute) -> None:
        self._program, self._attribute = program, attribute
        self._cell = program.define_as_is(f"{attribute.name} cell", Cell(attribute.name))
        self._raw = Cast(self._cell, "TEXT")
        trimmed = _call("trim", self._raw, _spaces(program))
        # The text of a cell; NULL for a blank.
        self._text = self._define("text", If(_among(trimmed, blanks(attribute)), NULL, trimmed))
        self._filled = Not(missing(self._text.name))
        # Whether a cell has text, and yet gives no value.
        self._lost = all_of([self._filled, missing(attribute.name)])

    def number(self) -> tuple[Expression, Expression]:
        text = self._text
        unsigned = self._define("unsigned", _call("ltrim", _call("lower case", text), "+-"))
        exponent = self._define("exponent", _call("ltrim", unsigned, f"{_DIGITS}."))
        mantissa = _call("substr", unsigned, 1, _length_between(unsigned, exponent))
        mark = _call("rtrim", exponent, _DIGITS)
        short = among(_length_between(exponent, mark), map(number, (1, 2, 3)))
        tests = [
            Compare("<", _length_between(text, unsigned), number(2)),
            _among(_call("trim", mantissa, _DIGITS), ["", "."]),
            Not(_among(mantissa, ["", "."])),
            any_of([_among(exponent, [""]), all_of([_among(mark, ["e", "e+", "e-"]), short])]),
        ]
        # SQLite writes only 15 digits of a double, and PostgreSQL casts only 6 of a REAL.
        exact = If(IN_SQLITE, Cast(self._cell, "NUMERIC"), Cast(text, "NUMERIC"))
        value = self._program.define_as_is(
            f"{self._attribute.name} number", If(all_of(tests), exact, NULL), "number"
        )
        marks = (constant("number", each) for each in sorted(self._attribute.na_numbers))
        in_range = Compare("<=", _call("abs", value), Constant(Decimal("1e308")))
        return first_of([(among(value, marks), NULL)], value), all_of([self._filled, Not(in_range)])

    def moment(self, full: str) -> tuple[Expression, Expression]:
        """Read a date or a time in ISO form, in UTC if it has a zone, by padding it to `full`."""
        text: Expression = _call("rtrim", _call("replace", self._text, " ", "T"), "Z")
        text = self._define(
            "local", _call("replace", _call("replace", text, "+00:00", ""), "+00", "")
        )
        length = _call("string length", text)
        rest = _call("substr", full, Cast(Arithmetic("+", length, number(1)), "INTEGER"))
        padded = self._define("padded", _call("||", text, rest))
        digits: Expression = padded
        for mark in "-T:.":
            digits = _call("replace", digits, mark, "")
        # Where the time of day starts. It may be absent, or end in minutes, seconds or a fraction.
        clock = len(full) - len(_FULL_TIME)
        lengths = [clock - 1] if clock else []
        lengths += [clock + n for n in (5, 8, *range(10, 16))]
        tests = [
            among(length, map(number, lengths)),
            _call("like", padded, full.replace("0", "_")),
            Compare("=", _call("string length", digits), number(full.count("0"))),
            _among(_call("trim", digits, _DIGITS), [""]),
            _within(padded, clock + 1, "00", "23"),
            _within(padded, clock + 4, "00", "59"),
            _within(padded, clock + 7, "00", "59"),
            *(_is_day(padded) if clock else ()),
        ]
        value: Expression = _call("replace", padded, ".000000", "")
        if clock:
            is_midnight = _call("like", padded, f"%T{_FULL_TIME}")
            value = If(is_midnight, _call("substr", padded, 1, clock - 1), value)
        value = If(all_of(tests), value, NULL)
        return value, self._lost

    def boolean(self) -> tuple[Expression, Expression]:
        words, text = spellings(self._attribute, ()).others, _call("lower case", self._text)
        choices = [
            (_among(text, [word for word, means in words.items() if means == name]), truth)
            for name, truth in (("true", TRUE), ("false", FALSE))
        ]
        return first_of(choices), self._lost

    def interval(self) -> tuple[Expression, Expression]:
        value = _call("replace", self._text, " ", "")
        return value, all_of([self._filled, Not(_call("like", self._text, "[%,%]"))])

    def symbol(self, named: set[str]) -> tuple[Expression, Expression]:
        spelt = spellings(self._attribute, named)
        key = spelt.key(self._text)
        same = [text for text, symbol in spelt.others.items() if text == symbol and spelt.any_case]
        choices = [(_among(self._raw, spelt.exact), self._raw), (_among(key, same), key)]
        choices += [
            (_among(key, [text]), Constant(symbol))
            for text, symbol in spelt.others.items()
            if text != symbol
        ]
        # The code 1 is 1.0 in a column of numbers, but in a column of text that is another code.
        codes = [each for each in spelt.exact if NUMBER.fullmatch(each)]
        shorter = _call("rtrim", _call("rtrim", self._text, "0"), ".")
        like_a_code = [_among(shorter, codes), _call("like", self._text, "%.%0")]
        doubtful = any_of([all_of(like_a_code), _among(key, spelt.refused)])
        unknown = negation(_among(self._text, spelt.exact))
        return first_of(choices, self._text), all_of([doubtful, unknown])

    def _define(self, label: str, tree: Expression) -> Name:
        return self._program.define_as_is(f"{self._attribute.name} {label}", tree, "symbol")


def _spaces(program: Definitions) -> Name:
    name = next((name for name, tree in program.stages[0].trees.items() if tree is SPACES), None)
    return Name(name) if name else program.define_as_is("spaces", SPACES)


def _is_day(text: Expression) -> list[Expression]:
    century, year, day = (_call("substr", text, *span) for span in ((1, 2), (3, 2), (6, 5)))
    leap = _among(If(_among(year, ["00"]), century, year), _FOURTHS)
    return [
        _within(text, 6, "01", "12"),
        _within(text, 9, "01", "31"),
        Not(_among(day, _NO_DAYS)),
        any_of([Compare("!=", day, Constant("02-29")), leap]),
    ]


def _within(text: Expression, start: int, low: str, high: str) -> Expression:
    """Return whether the two digits at a position lie between two others."""
    part = _call("substr", text, start, 2)
    return all_of([Compare(">=", part, Constant(low)), Compare("<=", part, Constant(high))])


def _length_between(longer: Expression, shorter: Expression) -> Expression:
    lengths = (_call("string length", each) for each in (longer, shorter))
    return Cast(Arithmetic("-", *lengths), "INTEGER")


def _among(operand: Expression, texts: Iterable[str]) -> Expression:
    return among(operand, map(Constant, texts))


def _call(function: str, *arguments: Expression | str | int) -> Call:
    """Call a function of SQL. Text and numbers are constants."""
    constants = (number(a) if isinstance(a, int) else a for a in arguments)
    return Call(function, tuple(Constant(a) if isinstance(a, str) else a for a in constants))
