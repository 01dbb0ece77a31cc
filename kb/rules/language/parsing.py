"""Reading a file in the rule language. The grammar is in language.lark."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, product
from typing import Any, NamedTuple

from kb.rules.feel import ExpressionError
from kb.rules.language.atoms import Token, mistake, name_of
from kb.rules.language.errors import RuleSyntaxError
from kb.rules.language.kinds import check_kinds, quoted_symbols
from kb.rules.language.meaning import Interpreter
from kb.rules.language.reading import read_statements
from kb.rules.language.syntax import (
    Declaration,
    Premise,
    Statement,
    WrittenInvariant,
    WrittenRule,
    WrittenTest,
)
from kb.rules.language.vocabulary import Vocabulary
from kb.rules.model.expression import TRUE, And, Expression, Or
from kb.rules.model.formula import Assertion, Formula, Invariant, Monotonic, Test
from kb.rules.model.ids import UNNAMED
from kb.rules.model.rule import Conclusion, Condition, Policy, Rule, quote
from kb.rules.model.ruleset import RuleSet
from kb.values.attribute import Attribute
from kb.values.spelling import composed

__all__ = ["RuleSyntaxError", "parse_rules"]

# Both limits are on what multiplying out adds to the text, so a flat `or` may have any length.
MAX_ALTERNATIVES = 10_000
MAX_CONDITIONS = 2_000_000


def parse_rules(content: bytes, file: str, known: Iterable[Attribute] = ()) -> RuleSet:
    """Read UTF-8 text in the rule language.

    Args:
        content: The text.
        file: Its name, for messages.
        known: The attributes of the rest of the base, which tell names from text.

    Returns:
        The rules, with the file's declarations, formulas and assertions.

    Raises:
        RuleSyntaxError: At the first mistake, be it of syntax or of types.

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
    text = composed(re.sub(r"\r\n?", "\n", source))
    try:
        rules = _rule_set(read_statements(text), text, {each.name: each for each in known})
    except ExpressionError as error:
        raise RuleSyntaxError(error.cause, file, text, error.offset) from None
    return replace(rules, text=source)


def _rule_set(statements: list[Statement], text: str, known: Mapping[str, Attribute]) -> RuleSet:
    written = [each for each in statements if isinstance(each, WrittenRule)]
    declarations = [each for each in statements if isinstance(each, Declaration)]
    _check_size(written)
    attributes = _declared(declarations, Attribute, "the attribute")
    policies = _declared(declarations, Policy, "the policy")
    lets = _declared(declarations, Formula, "the formula")
    claims = _declared(declarations, WrittenInvariant | Monotonic, "the assertion")
    premises = [each.premise for each in written]
    premises += [
        part for each in claims.values() if type(each) is WrittenInvariant for part in each
    ]
    conclusions = list(dict.fromkeys(one for each in written for one in each.conclusions))
    for each in conclusions:
        if (name := name_of(each.left)) in lets:
            raise mistake(each.left, f"a let defines {quote(name)}, so no rule may conclude it")
    tests = list(dict.fromkeys(test for premise in premises for test in premise.tests()))
    vocabulary = Vocabulary(attributes, known, policies, list(lets.values()), tests, conclusions)
    interpreter = Interpreter(vocabulary, text)
    for formula in lets.values():
        interpreter.define(formula)
    rules = list(_rules(written, interpreter))
    assertions = [_assertion(name, each, interpreter) for name, each in claims.items()]
    usage = interpreter.usage
    check_kinds(usage, vocabulary)
    symbols = quoted_symbols([*tests, *conclusions], usage, vocabulary)
    attributes |= {each.name: each for each in symbols}
    return RuleSet.of(rules, attributes.values(), policies, usage.formulas.values(), assertions)


def _declared(declarations: Iterable[Declaration], kind: Any, noun: str) -> dict[str, Any]:
    """Return the declarations of one kind by name. One may be repeated, but not contradicted."""
    found: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for start, name, meaning in declarations:
        if isinstance(meaning, kind):
            line = lines.setdefault(name, start.line)
            if found.setdefault(name, meaning) != meaning:
                raise mistake(start, f"line {line} declares {noun} {quote(name)} otherwise")
    return found


def _assertion(
    name: str, claim: WrittenInvariant | Monotonic, interpreter: Interpreter
) -> Assertion:
    def as_tree(part: Premise | WrittenTest) -> Expression:
        if isinstance(part, WrittenTest):
            return Test(interpreter.condition(part))
        operands = tuple(map(as_tree, part.parts))
        if len(operands) < 2:
            return operands[0] if operands else TRUE
        return Or(operands) if part.choice else And(operands)

    return claim if isinstance(claim, Monotonic) else Invariant(name, *map(as_tree, claim))


class _Part(NamedTuple):
    """All that the statements with one name say about one attribute."""

    start: Token
    conclusion: Conclusion
    premises: dict[tuple[Condition, ...], None]


def _rules(written: list[WrittenRule], interpreter: Interpreter) -> Iterator[Rule]:
    """Yield the alternatives of each rule side by side, however many statements give them."""
    defaults: dict[str, _Part] = {}
    for name, statements in _by_name(written).items():
        because = next((each.because for each in statements if each.because), "")
        for each in statements:
            if each.because not in ("", because):
                raise mistake(each.start, f"the rule {quote(name)} already has another reason")
        for part in _parts(name, statements, interpreter):
            attribute = part.conclusion.attribute
            if part.conclusion.otherwise and defaults.setdefault(attribute, part) is not part:
                first = defaults[attribute].start.line
                cause = f"{quote(attribute)} already has an 'otherwise', on line {first}"
                raise mistake(part.start, cause)
            yield from (Rule(name, premise, part.conclusion, because) for premise in part.premises)


def _parts(name: str, statements: list[WrittenRule], interpreter: Interpreter) -> list[_Part]:
    def clash(first: _Part, start: Token) -> ExpressionError:
        cause = f"line {first.start.line} has a rule named {quote(name)} with another conclusion"
        return mistake(start, cause)

    parts: dict[str, _Part] = {}
    for statement in statements:
        premises = dict.fromkeys(_alternatives(statement.premise, interpreter))
        for written in statement.conclusions:
            conclusion = interpreter.conclusion(written, statement)
            part = parts.setdefault(conclusion.attribute, _Part(statement.start, conclusion, {}))
            if part.conclusion != conclusion:
                raise clash(part, statement.start)
            part.premises.update(premises)
    first, *others = parts.values()
    for part in others:
        if part.premises != first.premises:
            raise clash(first, part.start)
    return [first, *others]


def _alternatives(
    premise: Premise | WrittenTest, interpreter: Interpreter
) -> list[tuple[Condition, ...]]:
    """Multiply a premise out into conjunctions, in the order of the text."""
    if isinstance(premise, WrittenTest):
        return [(interpreter.condition(premise),)]
    parts = [_alternatives(part, interpreter) for part in premise.parts]
    if premise.choice:
        return list(chain.from_iterable(parts))
    return [tuple(chain.from_iterable(picked)) for picked in product(*parts)]


def _by_name(written: list[WrittenRule]) -> dict[str, list[WrittenRule]]:
    """Group the statements of each rule. One without a name is called by its line."""
    named: dict[str, list[WrittenRule]] = {}
    line = None
    for rule in written:
        if rule.start.line == line:
            raise mistake(rule.start, "each rule starts on a line of its own")
        line = rule.start.line
        if rule.name == "":
            raise mistake(rule.start, "the name of a rule cannot be empty")
        name = rule.name or f"{UNNAMED}{line}"
        if rule.name and name.startswith(UNNAMED):
            # Rules that were printed before a base gave them ids stay apart from this file's own.
            name = UNNAMED + name
        named.setdefault(name, []).append(rule)
    return named


def _check_size(written: list[WrittenRule]) -> None:
    added = 0
    for rule in written:
        premise = rule.premise
        added += premise.size * len(rule.conclusions) - premise.n_written
        if premise.n_alternatives > max(MAX_ALTERNATIVES, premise.n_written):
            cause = f"this rule multiplies out into more than {MAX_ALTERNATIVES:,} alternatives"
        elif added > MAX_CONDITIONS:
            cause = f"multiplying out adds more than {MAX_CONDITIONS:,} conditions to this file"
        else:
            continue
        raise mistake(
            rule.start, f"{cause}; use 'in {{a, b}}', or a decision of its own for a part"
        )
