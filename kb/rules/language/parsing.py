"""Reading a file in the rule language. The grammar is in language.lark."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import TypeVar, cast

from lark import Lark, Token, UnexpectedInput, UnexpectedToken

from kb.errors import CaseError
from kb.rules.inference.linking import typed_value
from kb.rules.language.errors import MistakeError, RuleSyntaxError, unexpected
from kb.rules.language.syntax import Builder, Declaration, Statement, alternatives, conditions
from kb.rules.model.ids import UNNAMED
from kb.rules.model.inferred_kinds import needed_kind
from kb.rules.model.rule import ORDER_OPS, Condition, Policy, Rule, quote
from kb.rules.model.ruleset import RuleSet
from kb.values.attribute import NUMERIC, Attribute

__all__ = ["RuleSyntaxError", "parse_rules"]

Meaning = TypeVar("Meaning", Attribute, Policy)

# Both limits are on what multiplying out adds to the text, so a flat `or` may have any length.
MAX_ALTERNATIVES = 10_000
MAX_CONDITIONS = 2_000_000


def parse_rules(content: bytes, file: str) -> RuleSet:
    """Read UTF-8 text in the rule language. Raises RuleSyntaxError at the first mistake.

    >>> rules = parse_rules(b"old: if 65 <= age and (a = x or b = y) then risk = high", "my.rules")
    >>> print(rules)
    old: if age >= 65 and a = x then risk = high
    old: if age >= 65 and b = y then risk = high
    """
    try:
        source = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        offset = len(error.object[: error.start].decode())
        cause = "the text is not UTF-8; save the file in that encoding"
        raise RuleSyntaxError(cause, file, error.object.decode(errors="replace"), offset) from None
    text = re.sub(r"\r\n?", "\n", source)
    try:
        statements = _statements(text, file)
        attributes = _declared(statements, Attribute)
        rules = _rules([each for each in statements if isinstance(each, Statement)], attributes)
        packed = RuleSet.of(rules, attributes.values(), _declared(statements, Policy))
    except MistakeError as mistake:
        raise RuleSyntaxError(mistake.cause, file, text, mistake.offset) from None
    return replace(packed, text=source)


@cache
def _parser(*, building: bool) -> Lark:
    grammar = files("kb.rules.language").joinpath("language.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", transformer=Builder() if building else None)


def _statements(text: str, file: str) -> list[Statement | Declaration]:
    try:
        return cast("list[Statement | Declaration]", _parser(building=True).parse(text))
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        offset = len(text) if at_end else error.pos_in_stream or 0
    # The parser may have reduced on the bad token, so stop just before it to see what would fit.
    parser = _parser(building=False).parse_interactive(text[:offset])
    tokens = parser.exhaust_lexer()
    accepted: set[str] = parser.accepts()  # type: ignore[no-untyped-call]
    cause, offset = unexpected(text, offset, accepted, tokens[-1] if tokens else None)
    raise RuleSyntaxError(cause, file, text, offset)


def _declared(
    statements: Iterable[Statement | Declaration], kind: type[Meaning]
) -> dict[str, Meaning]:
    found: dict[str, Meaning] = {}
    lines: dict[str, int | None] = {}
    for each in statements:
        if isinstance(each, Declaration) and isinstance(each.meaning, kind):
            line = lines.setdefault(each.name, each.start.line)
            if found.setdefault(each.name, each.meaning) != each.meaning:
                cause = (
                    f"line {line} declares the {kind.__name__.lower()} {quote(each.name)} otherwise"
                )
                raise MistakeError(each.start, cause)
    return found


def _rules(statements: list[Statement], declared: dict[str, Attribute]) -> Iterator[Rule]:
    """Yield the alternatives of each rule side by side, however many statements give them."""
    _check_size(statements)
    _check_kinds(statements, declared)
    for name, some in _by_name(statements).items():
        because = next((each.because for each in some if each.because), "")
        for each in some:
            if each.because not in ("", because):
                raise MistakeError(each.start, f"the rule {quote(name)} already has another reason")
        premises = (premise for each in some for premise in alternatives(each.premise))
        for premise in dict.fromkeys(premises):
            yield Rule(name, premise, some[0].conclusion, because)


def _by_name(statements: list[Statement]) -> dict[str, list[Statement]]:
    named: dict[str, list[Statement]] = {}
    defaults: dict[str, Statement] = {}
    line = None
    for each in statements:
        start, name, _, conclusion, _ = each
        if start.line == line:
            raise MistakeError(start, "each rule starts on a line of its own")
        line = start.line
        if name is not None and (not name or name.startswith(UNNAMED)):
            raise MistakeError(start, "the name of a rule starts with a visible character")
        alike = named.setdefault(name or f"{UNNAMED}{line}", [])
        alike.append(each)
        if alike[0].conclusion != conclusion:
            cause = f"line {alike[0].start.line} has a rule named {quote(name or '')}"
            raise MistakeError(start, f"{cause} with another conclusion")
        if conclusion.otherwise and defaults.setdefault(conclusion.attribute, each) is not alike[0]:
            first = defaults[conclusion.attribute].start.line
            cause = f"{quote(conclusion.attribute)} already has an 'otherwise', on line {first}"
            raise MistakeError(start, cause)
    return named


def _check_size(statements: list[Statement]) -> None:
    added = 0
    for start, _, premise, *_ in statements:
        added += premise.size - premise.n_written
        if premise.n_alternatives > max(MAX_ALTERNATIVES, premise.n_written):
            cause = f"this rule multiplies out into more than {MAX_ALTERNATIVES:,} alternatives"
        elif added > MAX_CONDITIONS:
            cause = f"multiplying out adds more than {MAX_CONDITIONS:,} conditions to this file"
        else:
            continue
        raise MistakeError(
            start, f"{cause}; use 'in {{a, b}}', or a decision of its own for a part"
        )


def _check_kinds(statements: list[Statement], declared: dict[str, Attribute]) -> None:
    """Find, while lines are still known, the values that cannot be of their attribute's kind."""
    uses: dict[Condition, Token] = {}
    for start, _, premise, conclusion, _ in statements:
        for each in (
            *conditions(premise),
            Condition(conclusion.attribute, "in", conclusion.values),
        ):
            uses.setdefault(each, start)
    kinds = {
        name: (each.kind, f"is declared to hold {each.kind}s") for name, each in declared.items()
    }
    for each, start in uses.items():
        if needed := needed_kind([each]):
            source = f"holds {needed}s, by line {start.line}"
            kind, source = kinds.setdefault(each.attribute, (needed, source))
            if kind != needed and not {kind, needed} <= NUMERIC:
                cause = f"{quote(each.attribute)} {source}, which '{each.text}' does not fit"
                raise MistakeError(start, cause)
    for each, start in uses.items():
        if each.attribute in kinds:
            kind, source = kinds[each.attribute]
            try:
                for value in each.values if kind != "symbol" and each.op not in ORDER_OPS else ():
                    typed_value(Attribute(each.attribute, kind), value)
            except CaseError as error:
                raise MistakeError(start, f"{error}; it {source}") from None
