"""Checking that a file uses each attribute as one kind throughout."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from kb.errors import CaseError
from kb.rules.feel import ExpressionError, infer_formula_kinds, infer_kinds
from kb.rules.language.atoms import Token, is_quoted, mistake, text_of
from kb.rules.language.syntax import WrittenTest, items_of
from kb.rules.language.vocabulary import Vocabulary
from kb.rules.model.expression import Expression, Name
from kb.rules.model.formula import Formula
from kb.rules.model.inferred_kinds import inferred_attributes, needed_kind, typed_value
from kb.rules.model.rule import ORDER_OPS, Conclusion, Condition, quote
from kb.values.attribute import NUMERIC, Attribute, Kind


@dataclass
class Usage:
    """How a file uses its names.

    Attributes:
        formulas: Its lets and hidden formulas, by name.
        conditions: Where each condition first stands. A concluded value counts as one too.
        computed: The conclusions whose value is a formula.
        truths: The formulas that must be true or false.
        ordered: The names that must have an order.
    """

    formulas: dict[str, Formula] = field(default_factory=dict)
    conditions: dict[Condition, Token] = field(default_factory=dict)
    computed: dict[Conclusion, None] = field(default_factory=dict)
    truths: list[Expression] = field(default_factory=list)
    ordered: list[Name] = field(default_factory=list)


def check_kinds(usage: Usage, vocabulary: Vocabulary) -> None:
    """Check the types in formulas, and the kind of each value. Raises ExpressionError."""
    reasons = _fix_tested_kinds(usage, vocabulary)
    kinds = dict(vocabulary.kinds)
    for each in inferred_attributes(use for use in usage.conditions if use.values):
        if each.name not in usage.formulas:
            kinds.setdefault(each.name, each.kind)
    for name in usage.ordered:
        if kinds.get(name.name) == "symbol":
            cause = f"{quote(name.name)} has no order; declare one, as in low < medium < high"
            raise ExpressionError(cause, name.offset)
    infer_formula_kinds(usage.formulas.values(), usage.computed, kinds, vocabulary.results)
    seen = kinds | vocabulary.results
    for node in usage.truths:
        infer_kinds(node, seen, expected="boolean")
    for use, token in usage.conditions.items():
        kind = kinds.get(use.attribute)
        if use.attribute in usage.formulas:
            reasons.setdefault(use.attribute, f"is computed as {kind}s")
        if kind and use.attribute in reasons and use.attribute not in vocabulary.results:
            _check_use(use, _needed_kind(use, vocabulary), kind, reasons[use.attribute], token)


def _fix_tested_kinds(usage: Usage, vocabulary: Vocabulary) -> dict[str, str]:
    """Note the kinds that comparisons need. Return, in words, what fixes each attribute's kind."""
    reasons = {
        name: f"is declared to hold {each.kind}s" for name, each in vocabulary.declared.items()
    }
    for use, token in usage.conditions.items():
        if use.attribute not in reasons and (needed := _needed_kind(use, vocabulary)):
            kind = vocabulary.kinds.setdefault(use.attribute, needed)
            own = use.attribute not in vocabulary.known or kind == needed
            source = f"by line {token.line}" if own else "in this base"
            reasons[use.attribute] = f"holds {kind}s, {source}"
    return reasons


def _needed_kind(use: Condition, vocabulary: Vocabulary) -> Kind | None:
    needed = needed_kind([use])
    return None if needed and use.value in vocabulary.attribute(use.attribute).order else needed


def _check_use(use: Condition, needed: Kind | None, kind: Kind, reason: str, token: Token) -> None:
    if needed and kind not in (needed, "any") and not {kind, needed} <= NUMERIC:
        raise mistake(token, f"{quote(use.attribute)} {reason}, which '{use.text}' does not fit")
    if kind not in ("symbol", "any") and use.op not in ORDER_OPS:
        attribute = Attribute(use.attribute, kind)
        try:
            for value in use.values:
                typed_value(attribute, value)
        except CaseError as error:
            raise mistake(token, f"{error}; it {reason}") from None


def quoted_symbols(
    tests: Iterable[WrittenTest], usage: Usage, vocabulary: Vocabulary
) -> list[Attribute]:
    """Return the attributes that would pass for numbers or booleans but for a quoted value."""
    quoted = {
        text_of(left)
        for left, op, right, _ in tests
        if op not in ORDER_OPS and right and not left.formula
        if any(isinstance(each, Token) and is_quoted(each) for each in items_of(right))
    }
    unsettled = quoted - vocabulary.kinds.keys() - usage.formulas.keys()
    inferred = inferred_attributes(use for use in usage.conditions if use.attribute in unsettled)
    return [Attribute(each.name) for each in inferred if each.kind in ("number", "boolean")]
