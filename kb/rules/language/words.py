"""Settling the words within a formula: which are names, and how its symbols are spelt."""

from collections.abc import Iterable
from dataclasses import replace

from kb.rules.feel import ExpressionError
from kb.rules.language.syntax import MIRRORED
from kb.rules.language.vocabulary import Vocabulary
from kb.rules.model import expression as tree
from kb.rules.model.expression import Constant, Expression, Name, compared_texts, free_names
from kb.rules.model.expression_text import backquoted
from kb.rules.model.inferred_kinds import typed_value
from kb.rules.model.rule import ORDER_OPS, in_order
from kb.values.spelling import NUMBER
from kb.values.structured import feel_text


def settled(
    formula: Expression, vocabulary: Vocabulary, text: str, *, in_let: bool = False
) -> Expression:
    """Return a formula of the file `text` in which each bare word is a sound name or a symbol.

    Raises:
        ExpressionError: A word could be either, or is neither.
    """
    free = set(free_names(formula))

    def is_bare(word: Name) -> bool:
        return word.name in free and text[word.offset] != "`"

    def visit(node: Expression) -> Expression:
        match node:
            case tree.Compare("=" | "!=", Name(subject), Name() as word) if subject in free:
                if is_bare(word) and _is_text(word, subject, vocabulary, in_let=in_let):
                    return replace(node, right=Constant(word.name, offset=word.offset))
            case Name(name) if is_bare(node) and name not in vocabulary.subjects:
                _check_spelling(node, vocabulary)
        return without_orders(node.with_children(visit), vocabulary)

    return _respelt(visit(formula), vocabulary)


def _is_text(word: Name, subject: str, vocabulary: Vocabulary, *, in_let: bool) -> bool:
    """Return whether the word in `subject = word` is a symbol."""
    is_subject = word.name in vocabulary.subjects
    if in_let:
        if not is_subject and vocabulary.is_value(word.name, subject):
            cause = f'in a let, a bare word is a name; write "{word.name}" for the text'
            raise ExpressionError(cause, word.offset)
        return False
    is_symbol = vocabulary.kinds.get(subject, "symbol") == "symbol"
    if is_symbol and is_subject:
        vocabulary.check_text(word.name, subject, word.offset)
    return is_symbol


def _check_spelling(word: Name, vocabulary: Vocabulary) -> None:
    """Refuse a name that was likely meant as a subtraction or a number."""
    name, parts = word.name, word.name.split("-")
    if len(parts) > 1 and all(NUMBER.fullmatch(each) or each in vocabulary.names for each in parts):
        cause = f"{name} is one word; to subtract, write {' - '.join(parts)}"
        raise ExpressionError(f"{cause}, and for a name, {backquoted(name)}", word.offset)
    if name[:1].isdigit():
        raise ExpressionError(f"expected a number or a name, found {name[:30]!r}", word.offset)


def _respelt(formula: Expression, vocabulary: Vocabulary) -> Expression:
    """Spell each symbol as its attribute does, since a formula compares text exactly."""
    spellings = {}
    for name, text in compared_texts(formula):
        attribute = vocabulary.attribute(name)
        if attribute.kind == "symbol":
            symbol = typed_value(attribute, str(text.value))
            if attribute.declared and attribute.values and symbol not in attribute.known:
                raise ExpressionError(_one_of(attribute.values), text.offset)
            spellings[id(text)] = replace(text, value=symbol)

    def visit(node: Expression) -> Expression:
        return spellings.get(id(node)) or node.with_children(visit)

    return visit(formula)


def without_orders(node: Expression, vocabulary: Vocabulary) -> Expression:
    """FEEL orders text by the alphabet, so a comparison in a declared order becomes a list."""
    match node:
        case tree.Compare(op, left, right) if op in ORDER_OPS:
            for subject, sign, limit in ((left, op, right), (right, MIRRORED[op], left)):
                if order := vocabulary.order_of(subject):
                    return _within_order(subject, sign, limit, order)
        case tree.Call("min" | "max", arguments) if any(map(vocabulary.order_of, arguments)):
            cause = "min and max do not follow a declared order; the policies of these names do"
            raise ExpressionError(cause, node.offset)
    return node


def _within_order(
    subject: Expression, op: str, limit: Expression, order: tuple[str, ...]
) -> Expression:
    if not isinstance(limit, Constant) or limit.value not in order:
        raise ExpressionError(f"{_one_of(order)}, in double quotes", limit.offset)
    values = in_order(order, op, str(limit.value))
    return tree.In(subject, (tree.ListOf(tuple(map(Constant, values))),), offset=subject.offset)


def _one_of(symbols: Iterable[str]) -> str:
    return f"expected one of {', '.join(map(feel_text, symbols))}"
