"""The statements of the rule language as they are written, built while the parser reads them.

Whether a bare word is a name or a text depends on the whole file, so tests keep their tokens.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from lark import Transformer, v_args

from kb.errors import CaseError, RuleError, unknown_name
from kb.rules.language.atoms import Token, label_of, mistake, name_of, number_of, text_of
from kb.rules.model.formula import Formula, Monotonic
from kb.rules.model.rule import Op, Policy
from kb.rules.policies import POLICIES, hit_policy
from kb.runtime.text import counted, listed
from kb.values.attribute import ORDERED, Attribute, Interval, Kind
from kb.values.spelling import NUMBER, folded

MAX_DEPTH = 100
MAX_WEIGHT = 1e15

_KINDS = {kind: Attribute("", kind, declared=kind != "symbol") for kind in get_args(Kind)}
_KINDS["percent"] = Attribute("", "number", declared=True, unit="%")
_ORDERS: dict[str, Op] = {"<": "<", "<=": "<=", "≤": "<=", ">": ">", ">=": ">=", "≥": ">="}
MIRRORED: dict[Op, Op] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Braces(tuple[Token | Interval, ...]):
    """The values of a set such as `{a, b}`."""


# What stands after an operator.
Operand = Token | Interval | Braces


def items_of(operand: Operand) -> Braces:
    """Return the values of a set, or else the one value."""
    return operand if isinstance(operand, Braces) else Braces([operand])


class WrittenTest(NamedTuple):
    """A condition, or the `name = value` of a conclusion, with its tokens."""

    left: Token
    op: Op
    right: Operand | None = None
    level: float | None = None


class Premise(NamedTuple):
    """Tests that must all hold or, with `choice`, of which one must.

    Its `n_written` tests multiply out into `n_alternatives`, with `size` conditions in all.
    """

    parts: tuple["Premise | WrittenTest", ...]
    choice: bool = False
    n_alternatives: int = 1
    size: int = 1
    n_written: int = 1
    depth: int = 0

    def tests(self) -> Iterator[WrittenTest]:
        """Yield the tests in the order of the text."""
        for part in self.parts:
            yield from part.tests() if isinstance(part, Premise) else (part,)


NO_PREMISE = Premise((), size=0, n_written=0)


class WrittenRule(NamedTuple):
    """A rule as it was written. `name` is None where it has none."""

    start: Token
    name: str | None
    premise: Premise
    conclusions: tuple[WrittenTest, ...]
    otherwise: bool
    scores: tuple[float, ...]
    priority: int
    because: str


class WrittenInvariant(NamedTuple):
    premise: Premise
    claim: Premise


class Declaration(NamedTuple):
    """Any statement but a rule: what it says of `name`."""

    start: Token
    name: str
    meaning: Attribute | Policy | Formula | WrittenInvariant | Monotonic


Statement = WrittenRule | Declaration


def _as_premise(part: Premise | WrittenTest) -> Premise:
    return part if isinstance(part, Premise) else Premise((part,))


@v_args(inline=True)
class Builder(Transformer[Token, list[Statement]]):
    """A method for each rule of language.lark. Raises ExpressionError."""

    def start(self, *statements: Statement) -> list[Statement]:
        return list(statements)

    def attribute(self, optional: Token | None, label: Token, domain: Attribute) -> Declaration:
        name = label_of(label)
        return Declaration(label, name, replace(domain, name=name, optional=bool(optional)))

    def listed(self, atoms: tuple[Token, ...]) -> Attribute:
        if len(atoms) == 1 and (attribute := _KINDS.get(atoms[0].lower())):
            return attribute
        return _symbols(tuple(dict.fromkeys(map(text_of, atoms))))

    def ordered(self, *tokens: Token) -> Attribute:
        values: dict[str, None] = {}
        for sign in tokens[1::2]:
            if sign != "<":
                raise mistake(sign, "write an order from the lowest up, as in low < medium < high")
        for token in tokens[::2]:
            if text_of(token) in values:
                raise mistake(token, f"{token} comes twice in this order")
            values[text_of(token)] = None
        return replace(_symbols(tuple(values)), order=tuple(values))

    def from_to(self, word: Token, low: Token | None, high: Token | None) -> Attribute:
        attribute = _KINDS.get(word.lower())
        if attribute is None or attribute.kind not in ORDERED:
            kinds = listed(sorted(ORDERED), last="or")
            raise mistake(word, f"expected {kinds} before a range, found {word[:30]!r}")
        ends: list[Any] = [
            None if end is None else _end_of_range(attribute, end) for end in (low, high)
        ]
        if low and high and ends[0] > ends[1]:
            raise mistake(low, "a range has its lower end first")
        return replace(attribute, low=ends[0], high=ends[1])

    def up_to(self, word: Token, high: Token) -> Attribute:
        return self.from_to(word, None, high)

    def policy(self, label: Token, word: Token, *arguments: Token) -> Declaration:
        policy = Policy(text_of(word).lower(), tuple(map(_argument, arguments)))
        if policy.name not in POLICIES:
            raise mistake(word, unknown_name("policy", text_of(word), POLICIES))
        try:
            hit_policy(policy)
        except RuleError as error:
            raise mistake(word, str(error)) from None
        return Declaration(label, label_of(label), policy)

    def let(self, name: Token, expression: Token) -> Declaration:
        assert expression.formula
        return Declaration(name, name_of(name), Formula(name_of(name), expression.formula))

    def invariant(
        self,
        label: Token,
        _: Token | None,
        premise: Premise | WrittenTest | None,
        claim: Premise | WrittenTest,
    ) -> Declaration:
        meaning = WrittenInvariant(_as_premise(premise or NO_PREMISE), _as_premise(claim))
        return Declaration(label, label_of(label), meaning)

    def monotonic(self, label: Token, name: Token, trend: Token, along: Token) -> Declaration:
        increasing = trend.lower() == "increases"
        if name_of(name) == name_of(along):
            raise mistake(along, "expected another attribute than the first")
        meaning = Monotonic(label_of(label), name_of(name), name_of(along), increasing)
        return Declaration(label, meaning.id, meaning)

    def rule(self, label: Token | None, keyword: Token, *rest: Any) -> WrittenRule:
        premise = NO_PREMISE
        if keyword.type == "IF":
            premise, rest = _as_premise(rest[0]), rest[1:]
        options: dict[str, Any] = {}
        for word, argument in zip(rest[1::2], rest[2::2], strict=True):
            if options.setdefault(word.type, argument) is not argument:
                raise mistake(word, f"a rule takes one '{word.lower()}'")
        return WrittenRule(
            start=label or keyword,
            name=label_of(label) if label else None,
            premise=premise,
            conclusions=rest[0],
            otherwise=keyword.type == "OTHERWISE",
            scores=_scores(rest[0], options["SCORE"]) if "SCORE" in options else (),
            priority=_priority(options["PRIORITY"]) if "PRIORITY" in options else 0,
            because=text_of(options["BECAUSE"]) if "BECAUSE" in options else "",
        )

    def conclusions(self, *conclusions: WrittenTest) -> tuple[WrittenTest, ...]:
        names = set()
        for each in conclusions:
            if (name := name_of(each.left)) in names:
                cause = "a rule concludes an attribute once; for one of several, write 'in {a, b}'"
                raise mistake(each.left, cause)
            names.add(name)
        return conclusions

    def conclusion(self, name: Token, value: Operand) -> WrittenTest:
        if value == Braces():
            raise mistake(name, "a conclusion needs at least one value")
        return WrittenTest(name, "in" if isinstance(value, Braces) else "=", value)

    def either(self, *parts: Premise | WrittenTest) -> Premise:
        premises = [_as_premise(part) for part in parts]
        return Premise(
            parts,
            choice=True,
            n_alternatives=sum(each.n_alternatives for each in premises),
            size=sum(each.size for each in premises),
            n_written=sum(each.n_written for each in premises),
            depth=max(each.depth for each in premises),
        )

    def both(self, *parts: Premise | WrittenTest) -> Premise:
        count, size, written, depth = 1, 0, 0, 0
        for part in parts:
            if isinstance(part, WrittenTest):
                size, written = size + count, written + 1
            else:
                written += part.n_written
                size = size * part.n_alternatives + part.size * count
                count, depth = count * part.n_alternatives, max(depth, part.depth)
                # Anything past the limits is refused, so the counts need not grow without end.
                count, size = min(count, 1 << 60), min(size, 1 << 60)
        return Premise(parts, False, count, size, written, depth)

    def bracket(self, opening: Token, inner: Premise | WrittenTest) -> Premise:
        premise = _as_premise(inner)
        if premise.depth >= MAX_DEPTH:
            raise mistake(opening, f"brackets may be nested at most {MAX_DEPTH} deep")
        return premise._replace(depth=premise.depth + 1)

    def equal(self, left: Token, value: Token | Interval) -> WrittenTest:
        return WrittenTest(left, "=", value)

    def unequal(self, left: Token, value: Token | Interval) -> WrittenTest:
        return WrittenTest(left, "!=", value)

    def among(self, left: Token, values: Operand) -> WrittenTest:
        if values == Braces():
            raise mistake(left, "no value is in an empty list")
        return WrittenTest(left, "in", values)

    def outside(self, left: Token, values: Operand) -> WrittenTest:
        return WrittenTest(left, "not in", values)

    def missing(self, left: Token) -> WrittenTest:
        return WrittenTest(left, "missing")

    def present(self, left: Token) -> WrittenTest:
        return WrittenTest(left, "not in", Braces())

    def holds(self, formula: Token) -> WrittenTest:
        return WrittenTest(formula, "holds")

    def bound(self, left: Token, sign: Token, right: Token) -> WrittenTest:
        return WrittenTest(left, _ORDERS[sign], right)

    def between(
        self, left: Token, first: Token, middle: Token, second: Token, right: Token
    ) -> Premise:
        one = WrittenTest(middle, MIRRORED[_ORDERS[first]], left)
        other = WrittenTest(middle, _ORDERS[second], right)
        if one.op[0] == other.op[0]:
            raise mistake(second, "the signs of a range point one way, as in 18 <= age < 65")
        return Premise((one, other), size=2, n_written=2)

    def similar(self, name: Token, interval: Interval, level: Token) -> WrittenTest:
        if not 0 <= number_of(level) <= 1:
            raise mistake(level, f"expected a similarity from 0 to 1, found {level}")
        return WrittenTest(name, "~", interval, number_of(level))

    def values(self, *values: Token | Interval) -> Braces:
        return Braces(values)

    def interval(self, low: Token, high: Token) -> Interval:
        if number_of(low) > number_of(high):
            raise mistake(low, "an interval has its lower end first")
        return number_of(low), number_of(high)

    def atoms(self, *atoms: Token) -> tuple[Token, ...]:
        return atoms


def _argument(token: Token) -> float | str:
    """A leading zero marks a code, such as 007."""
    is_code = token[0] == "0" and token[1:2].isdigit()
    return number_of(token) if NUMBER.fullmatch(token) and not is_code else text_of(token)


def _symbols(values: tuple[str, ...]) -> Attribute:
    """A case may spell these in any letter case, unless that is all that tells two apart."""
    distinct = len(set(map(folded, values))) == len(values)
    return Attribute("", "symbol", values, declared=True, fold=distinct)


def _end_of_range(attribute: Attribute, token: Token) -> Any:
    try:
        return replace(attribute, name="the range", na=()).read(text_of(token))
    except CaseError as error:
        raise mistake(token, str(error)) from None


def _weight(token: Token) -> float:
    if abs(number := number_of(token)) > MAX_WEIGHT:
        raise mistake(token, f"a score or priority may be at most {MAX_WEIGHT:g} in size")
    return float(number)


def _priority(token: Token) -> int:
    if not _weight(token).is_integer():
        raise mistake(token, f"expected a whole number, found {token[:30]!r}")
    return int(_weight(token))


def _scores(conclusions: tuple[WrittenTest, ...], tokens: tuple[Token, ...]) -> tuple[float, ...]:
    for each in conclusions:
        values = each.right if isinstance(each.right, Braces) else [each.right]
        distinct = {text_of(one) if isinstance(one, Token) else one for one in values}
        if not len(tokens) == len(values) == len(distinct):
            cause = f"expected {counted(len(distinct), 'score')}, one for each distinct value"
            raise mistake(tokens[0], f"{cause}, found {len(tokens)}")
    return tuple(map(_weight, tokens))
