"""Turning written tests into conditions, conclusions and hidden formulas."""

from kb.rules.feel import ExpressionError
from kb.rules.language.atoms import (
    Token,
    is_quoted,
    is_word,
    mistake,
    name_of,
    text_of,
    threshold_kind,
    threshold_of,
)
from kb.rules.language.kinds import Usage
from kb.rules.language.syntax import MIRRORED, Braces, WrittenRule, WrittenTest, items_of
from kb.rules.language.vocabulary import Vocabulary
from kb.rules.language.words import settled, without_orders
from kb.rules.model import expression as tree
from kb.rules.model.expression import NULL, Constant, Expression, Name
from kb.rules.model.expression_text import backquoted, expression_text, operand_text
from kb.rules.model.formula import Formula
from kb.rules.model.rule import ORDER_OPS, Conclusion, Condition, quote
from kb.values.attribute import Interval, Value, write_value
from kb.values.spelling import NUMBER
from kb.values.typed import to_python

_EXPECTED_THRESHOLD = "expected a number or a date such as 2024-01-31"


class Interpreter:
    """Gives the tests of one file their meaning. Its methods raise ExpressionError.

    `usage` gains what the check of types needs, and the hidden formulas that the tests need.
    """

    def __init__(self, vocabulary: Vocabulary, text: str) -> None:
        self.vocabulary, self.text = vocabulary, text
        self.usage = Usage()
        self._conditions: dict[WrittenTest, Condition] = {}

    def define(self, formula: Formula) -> None:
        """Take in a `let`."""
        expression = self.vocabulary.resolved(formula).expression
        expression = settled(expression, self.vocabulary, self.text, in_let=True)
        self.usage.formulas[formula.name] = formula._replace(expression=expression)

    def condition(self, test: WrittenTest) -> Condition:
        """Return the condition that a test states."""
        if test not in self._conditions:
            self._conditions[test] = self._condition(test)
        return self._conditions[test]

    def _condition(self, test: WrittenTest) -> Condition:
        if test.op == "holds":
            return self._holds(self._operand(test.left))
        condition = self._ordering(test) if test.op in ORDER_OPS else self._matching(test)
        if condition.op != "holds":
            self.usage.conditions.setdefault(condition, test.left)
        return condition

    def conclusion(self, written: WrittenTest, rule: WrittenRule) -> Conclusion:
        """Return one of the conclusions of a rule."""
        name, value = name_of(written.left), written.right
        plain = Conclusion(name, (), rule.scores or None, rule.priority, rule.otherwise)
        is_label = name in self.vocabulary.counted and is_word(value)
        if isinstance(value, Token) and not is_label and (node := self._computing(value, name)):
            text = backquoted(node.name) if isinstance(node, Name) else operand_text(node)
            self._hide(text, node)
            conclusion = plain._replace(values=(text,), computed=True)
            self.usage.computed[conclusion] = None
            return conclusion
        assert value is not None
        values = [write_value(_value(each)) for each in items_of(value)]
        scores = tuple(score for _, score in sorted(zip(values, rule.scores, strict=False)))
        conclusion = plain._replace(values=tuple(sorted(set(values))), scores=scores or None)
        self.usage.conditions.setdefault(Condition(name, "in", conclusion.values), written.left)
        return conclusion

    def _computing(self, token: Token, subject: str) -> Expression | None:
        """Return the formula that stands after `subject =`; None if a plain value does."""
        if token.formula:
            return self._operand(token)
        if is_word(token):
            if self.vocabulary.is_name(str(token), subject):
                return self._second_operand(token)
            self.vocabulary.check_text(str(token), subject, token.start_pos)
        return None

    def _operand(self, token: Token) -> Expression:
        node = self.vocabulary.lone(token)
        if isinstance(node, Name) and is_quoted(token):
            return node
        return settled(node, self.vocabulary, self.text)

    def _second_operand(self, token: Token) -> Expression:
        """Return a name or formula that is concluded, or that an attribute is compared with."""
        if token.lower() == "null" and token not in self.vocabulary.subjects:
            cause = "null is a value only within a formula; to test for it, write 'is missing'"
            raise mistake(token, cause)
        return self._operand(token)

    def _side(self, token: Token) -> Expression:
        """Return what a token beside a formula stands for. There, quotes give text."""
        if token.type != "ATOM" or (is_word(token) and token.lower() != "null"):
            return self._operand(token)
        return _constant(token)

    def _matching(self, test: WrittenTest) -> Condition:
        """Return the condition of any test but an ordering."""
        left, op, right, level = test
        if op in ("=", "!=") and isinstance(right, Token):
            return self._equality(left, op, right)
        if isinstance(right, Token):
            within = tree.In(self._side(left), (self._side(right),), offset=left.start_pos)
            return self._holds(within if op == "in" else tree.Not(within))
        subject = self._operand(left)
        if isinstance(subject, Name):
            if isinstance(right, Braces):
                return Condition(name_of(left), op, tuple(map(_tested, right)))
            return Condition(name_of(left), op, right, level)
        if not right:
            sign: tree.Comparison = "=" if op == "missing" else "!="
            return self._holds(tree.Compare(sign, subject, NULL, offset=subject.offset))
        if not all(isinstance(each, Token) for each in items_of(right)):
            raise mistake(left, "only an attribute can be compared with an interval")
        values = tuple(_constant(each) for each in items_of(right) if isinstance(each, Token))
        within = tree.In(subject, values, offset=subject.offset)
        return self._holds(within if op == "in" else tree.Not(within))

    def _equality(self, left: Token, op: tree.Comparison, right: Token) -> Condition:
        if NUMBER.fullmatch(left) and right.formula:
            left, right = right, left
        subject = self._operand(left)
        if not isinstance(subject, Name):
            return self._holds(tree.Compare(op, subject, self._side(right), offset=subject.offset))
        value = _tested(right) if right.type == "ATOM" else None
        if other := self._computing(right, name_of(left)):
            return self._holds(tree.Compare(op, subject, other, offset=subject.offset))
        return Condition(subject.name, op, value)

    def _ordering(self, test: WrittenTest) -> Condition:
        left, op, right, _ = test
        assert isinstance(right, Token)
        if self._is_limit(left, right) and not self._is_limit(right, left):
            left, op, right = right, MIRRORED[op], left
        subject = self._operand(left)
        if isinstance(subject, Name) and self._is_limit(right, left):
            in_order = text_of(right) in self.vocabulary.order_of(subject)
            return Condition(name_of(left), op, text_of(right) if in_order else threshold_of(right))
        if order := self.vocabulary.order_of(subject):
            values = " < ".join(map(quote, order))
            raise mistake(right, f"expected one of {values}, found {right[:30]!r}")
        threshold = threshold_of(right)
        if threshold is None and right.type == "ATOM" and not is_word(right):
            raise mistake(right, f"{_EXPECTED_THRESHOLD}, found {right[:30]!r}")
        other = self._second_operand(right) if threshold is None else _threshold(threshold, right)
        if isinstance(subject, Name):
            self.usage.ordered.append(subject)
        return self._holds(tree.Compare(op, subject, other, offset=subject.offset))  # type: ignore[arg-type]

    def _is_limit(self, token: Token, subject: Token) -> bool:
        """Return whether a token is a constant with which `subject` can be ordered."""
        if threshold_of(token) is not None:
            return True
        order = self.vocabulary.order_of(self.vocabulary.lone(subject))
        return token.type == "ATOM" and text_of(token) in order

    def _holds(self, node: Expression) -> Condition:
        """Return the condition that a formula is true, which hides the formula under its text."""
        node = without_orders(node, self.vocabulary)
        text = _condition_text(node)
        self._hide(text, node)
        self.usage.truths.append(node)
        return Condition(text, "holds")

    def _hide(self, text: str, node: Expression) -> None:
        if text in self.vocabulary.names:
            cause = f"{text} is also the name of an attribute; write {backquoted(text)} for that"
            raise ExpressionError(cause, node.offset)
        self.usage.formulas.setdefault(text, Formula(text, node, hidden=True))


def _value(value: Token | Interval) -> Value:
    return text_of(value) if isinstance(value, Token) else value


def _tested(value: Token | Interval) -> Value:
    if isinstance(value, Token) and value.lower() == "missing":
        cause = f"write 'is missing' to test for no value, or \"{value}\" for the word"
        raise mistake(value, cause)
    return _value(value)


def _threshold(threshold: float | str, token: Token) -> Constant:
    return Constant(to_python(threshold_kind(threshold), threshold), offset=token.start_pos)


def _constant(token: Token) -> Constant:
    """Return a word or a text as the constant of a formula."""
    if not is_quoted(token) and (threshold := threshold_of(token)) is not None:
        return _threshold(threshold, token)
    words = {"true": True, "false": False, "null": None}
    return Constant(words.get(token.lower(), text_of(token)), offset=token.start_pos)


def _condition_text(node: Expression) -> str:
    """Write a formula that must hold so that it reads back as the same condition."""
    match node:
        case tree.Compare("=" | "!=" as op, left, Constant(None)):
            return f"{operand_text(left)} is {'missing' if op == '=' else 'not missing'}"
        case tree.Compare("=" | "!=" as op, left, Name(name)) if not isinstance(left, Constant):
            # A bare word here could be read as text.
            return f"{operand_text(left)} {op} {backquoted(name)}"
        case tree.Compare(op, left, right) if not isinstance(left, Constant):
            return f"{operand_text(left)} {op} {operand_text(right)}"
        case tree.In(operand, tests) if all(isinstance(each, Constant) for each in tests):
            return f"{operand_text(operand)} in {{{', '.join(map(expression_text, tests))}}}"
        case tree.In(operand, (tree.Between() | Name() as test,)):
            return f"{operand_text(operand)} in {expression_text(test)}"
        case tree.Call() | tree.Not():
            return expression_text(node)
    return f"({expression_text(node)}) = true"
