"""The statements of the rule language, built while the parser reads them."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain, product
from typing import NamedTuple, cast

from lark import Token, Transformer, v_args

from kb.errors import OptionError, unknown_name
from kb.reduction.losses import Losses
from kb.rules.language.errors import MistakeError
from kb.rules.model.rule import POLICIES, Conclusion, Condition, Op, Policy
from kb.runtime.text import counted
from kb.values.attribute import Attribute, Interval, Kind, Value, write_value
from kb.values.spelling import NUMBER, read_date

MAX_DEPTH = 100
LARGEST_WEIGHT = 1e15

_KINDS = ("symbol", "number", "integer", "date", "interval")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ORDERS: dict[str, Op] = {"<": "<", "<=": "<=", "≤": "<=", ">": ">", ">=": ">=", "≥": ">="}
_MIRRORED: dict[Op, Op] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Premise(NamedTuple):
    """Conditions that must all hold or, with `choice`, of which one must.

    Its `n_written` conditions multiply out into `n_alternatives`, with `size` conditions in all.
    """

    parts: tuple["Premise | Condition", ...]
    choice: bool = False
    n_alternatives: int = 1
    size: int = 1
    n_written: int = 1
    depth: int = 0


class Statement(NamedTuple):
    """A rule as it was written. `name` is None where it has none."""

    start: Token
    name: str | None
    premise: Premise
    conclusion: Conclusion
    because: str


class Declaration(NamedTuple):
    start: Token
    name: str
    meaning: Attribute | Policy


def alternatives(premise: Premise | Condition) -> Iterator[tuple[Condition, ...]]:
    """Multiply a premise out into conjunctions, in the order of the text."""
    if isinstance(premise, Condition):
        yield (premise,)
    elif premise.choice:
        for part in premise.parts:
            yield from alternatives(part)
    elif all(isinstance(part, Condition) for part in premise.parts):
        yield cast("tuple[Condition, ...]", premise.parts)
    else:
        for picked in product(*map(alternatives, premise.parts)):
            yield tuple(chain.from_iterable(picked))


def conditions(premise: Premise) -> Iterator[Condition]:
    """Yield the conditions of a premise as they are written."""
    for part in premise.parts:
        yield from (part,) if isinstance(part, Condition) else conditions(part)


def _measured(part: Premise | Condition) -> Premise:
    return Premise((part,)) if isinstance(part, Condition) else part


@v_args(inline=True)
class Builder(Transformer[Token, list[Statement | Declaration]]):
    """A method for each rule of language.lark. Raises MistakeError."""

    def start(self, *statements: Statement | Declaration) -> list[Statement | Declaration]:
        return list(statements)

    def attribute(self, label: Token, atoms: tuple[Token, ...]) -> Declaration:
        name, kind = _label(label), atoms[0].lower()
        if len(atoms) == 1 and kind in _KINDS:
            meaning = Attribute(name, cast("Kind", kind), declared=kind != "symbol")
        else:
            meaning = Attribute(name, "symbol", tuple(dict.fromkeys(map(_text, atoms))), True)
        return Declaration(label, name, meaning)

    def policy(self, label: Token, word: Token, atoms: tuple[Token, ...] = ()) -> Declaration:
        policy = Policy(_text(word).lower(), tuple(map(_number, atoms)))
        if policy.name not in POLICIES:
            raise MistakeError(word, unknown_name("policy", _text(word), POLICIES))
        if policy.name == "risk":
            try:
                Losses.of(policy.losses)
            except OptionError as error:
                raise MistakeError(word, str(error)) from None
        return Declaration(label, _label(label), policy)

    def rule(self, label: Token | None, keyword: Token, *rest: object) -> Statement:
        premise = Premise((), size=0, n_written=0)
        if keyword.type == "IF":
            premise, rest = _measured(cast("Premise | Condition", rest[0])), rest[1:]
        name, values = cast("tuple[str, list[str]]", rest[0])
        options: dict[str, object] = {}
        for word, argument in zip(cast("tuple[Token]", rest[1::2]), rest[2::2], strict=True):
            if options.setdefault(word.type, argument) is not argument:
                raise MistakeError(word, f"a rule takes one '{word.lower()}'")
        scores = _scores(values, cast("tuple[Token, ...]", options.get("SCORE", ())))
        conclusion = Conclusion(
            name,
            tuple(sorted(set(values))),
            scores,
            _priority(cast("Token | None", options.get("PRIORITY"))),
            keyword.type == "OTHERWISE",
        )
        because = _text(cast("Token", options["BECAUSE"])) if "BECAUSE" in options else ""
        return Statement(label or keyword, label and _label(label), premise, conclusion, because)

    def conclusion(
        self, name: Token, said: Token | Interval | list[Token | Interval]
    ) -> tuple[str, list[str]]:
        values = said if isinstance(said, list) else [said]
        if not values:
            raise MistakeError(name, "a conclusion needs at least one value")
        return _name(name), [write_value(_value(each)) for each in values]

    def either(self, *parts: Premise | Condition) -> Premise:
        _, _, counts, sizes, written, depths = zip(*map(_measured, parts), strict=True)
        return Premise(parts, True, sum(counts), sum(sizes), sum(written), max(depths))

    def both(self, *parts: Premise | Condition) -> Premise:
        count, size, written, depth = 1, 0, 0, 0
        for part in parts:
            if isinstance(part, Condition):
                size, written = size + count, written + 1
            else:
                written += part.n_written
                size = size * part.n_alternatives + part.size * count
                count, depth = count * part.n_alternatives, max(depth, part.depth)
                # Anything past the limits is refused, so the counts need not grow without end.
                count, size = min(count, 1 << 60), min(size, 1 << 60)
        return Premise(parts, False, count, size, written, depth)

    def bracket(self, opening: Token, inner: Premise | Condition) -> Premise:
        premise = _measured(inner)
        if premise.depth >= MAX_DEPTH:
            raise MistakeError(opening, f"brackets may be nested at most {MAX_DEPTH} deep")
        return premise._replace(depth=premise.depth + 1)

    def equal(self, name: Token, value: Token | Interval) -> Condition:
        return Condition(_name(name), "=", _tested(value))

    def unequal(self, name: Token, value: Token | Interval) -> Condition:
        return Condition(_name(name), "!=", _tested(value))

    def among(self, name: Token, values: list[Token | Interval]) -> Condition:
        if not values:
            raise MistakeError(name, "no value is in an empty list")
        return Condition(_name(name), "in", tuple(map(_tested, values)))

    def outside(self, name: Token, values: list[Token | Interval]) -> Condition:
        return Condition(_name(name), "not in", tuple(map(_tested, values)))

    def missing(self, name: Token) -> Condition:
        return Condition(_name(name), "missing")

    def present(self, name: Token) -> Condition:
        return Condition(_name(name), "not in", ())

    def bound(self, left: Token, sign: Token, right: Token) -> Condition:
        if _ordered(right) is None and _ordered(left) is not None:
            return Condition(_name(right), _MIRRORED[_ORDERS[sign]], _threshold(left))
        return Condition(_name(left), _ORDERS[sign], _threshold(right))

    def between(
        self, left: Token, first: Token, name: Token, second: Token, right: Token
    ) -> Premise:
        one = Condition(_name(name), _MIRRORED[_ORDERS[first]], _threshold(left))
        other = Condition(one.attribute, _ORDERS[second], _threshold(right))
        if one.op[0] == other.op[0]:
            raise MistakeError(second, "the signs of a range point one way, as in 18 <= age < 65")
        return Premise((one, other), size=2, n_written=2)

    def similar(self, name: Token, interval: Interval, level: Token) -> Condition:
        if not 0 <= _number(level) <= 1:
            raise MistakeError(level, f"expected a similarity from 0 to 1, found {level}")
        return Condition(_name(name), "~", interval, _number(level))

    def values(self, *values: Token | Interval) -> list[Token | Interval]:
        return list(values)

    def interval(self, low: Token, high: Token) -> Interval:
        if _number(low) > _number(high):
            raise MistakeError(low, "an interval has its lower end first")
        return _number(low), _number(high)

    def atoms(self, *atoms: Token) -> tuple[Token, ...]:
        return atoms


def _text(token: Token, written: str | None = None) -> str:
    written = written or token.value
    if written[0] != '"':
        return written
    try:
        text: str = json.loads(written, strict=False)
    except ValueError:
        cause = r"a backslash starts an escape such as \" or \n; for a backslash itself, write \\"
        raise MistakeError(token, cause) from None
    if _SURROGATE.search(text):
        raise MistakeError(token, r"a \u escape here is only half of a character")
    return text


def _label(token: Token) -> str:
    return _text(token, token[:-1].rstrip())


def _name(token: Token) -> str:
    if NUMBER.fullmatch(token):
        cause = (
            f"expected the name of an attribute, found {token}; such a name goes in double quotes"
        )
        raise MistakeError(token, cause)
    return _text(token)


def _value(value: Token | Interval) -> Value:
    return _text(value) if isinstance(value, Token) else value


def _tested(value: Token | Interval) -> Value:
    if isinstance(value, Token) and value.lower() == "missing":
        cause = f"write 'is missing' to test for no value, or \"{value}\" for the word"
        raise MistakeError(value, cause)
    return _value(value)


def _number(token: Token) -> float:
    if not NUMBER.fullmatch(token) or not math.isfinite(number := float(token)):
        raise MistakeError(token, f"expected a number, found {token[:30]!r}")
    return number + 0.0


def _ordered(token: Token) -> float | str | None:
    """Return the number or the date that a token is, if it is one."""
    text = _text(token)
    if NUMBER.fullmatch(text):
        return number + 0.0 if math.isfinite(number := float(text)) else None
    return read_date(text) if _ISO_DATE.match(text) else None


def _threshold(token: Token) -> float | str:
    if (value := _ordered(token)) is None:
        cause = f"expected a number or a date such as 2024-01-31, found {token[:30]!r}"
        hint = "; a condition compares an attribute with a constant" if token[0].isalpha() else ""
        raise MistakeError(token, cause + hint)
    return value


def _weight(token: Token) -> float:
    if abs(number := _number(token)) > LARGEST_WEIGHT:
        raise MistakeError(token, f"a score or priority may be at most {LARGEST_WEIGHT:g} in size")
    return number


def _priority(token: Token | None) -> int:
    if token is not None and not _weight(token).is_integer():
        raise MistakeError(token, f"expected a whole number, found {token[:30]!r}")
    return 0 if token is None else int(_weight(token))


def _scores(values: list[str], tokens: tuple[Token, ...]) -> tuple[float, ...] | None:
    """Return the scores in the order of the sorted values."""
    if not tokens:
        return None
    if len(tokens) != len(values) or len(set(values)) != len(values):
        cause = f"expected {counted(len(set(values)), 'score')}, one for each distinct value"
        raise MistakeError(tokens[0], f"{cause}, found {len(tokens)}")
    return tuple(score for _, score in sorted(zip(values, map(_weight, tokens), strict=True)))
