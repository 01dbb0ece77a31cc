"""Turning written tests into conditions, conclusions and hidden formulas, with types checked."""

from collections.abc import Iterable
from dataclasses import replace

from kb.errors import CaseError
from kb.rules.feel import ExpressionError, infer_formula_kinds, infer_kinds
from kb.rules.language.atoms import Token, is_quoted, mistake, name_of, text_of, threshold_of
from kb.rules.language.syntax import MIRRORED, Braces, Operand, WrittenRule, WrittenTest
from kb.rules.language.vocabulary import Vocabulary, is_word, threshold_kind
from kb.rules.model import expression as tree
from kb.rules.model.expression import NULL, Constant, Expression, Name, compared_texts, free_names
from kb.rules.model.expression_text import backquoted, expression_text, operand_text
from kb.rules.model.formula import Formula
from kb.rules.model.inferred_kinds import inferred_attributes, typed_value
from kb.rules.model.rule import ORDER_OPS, Conclusion, Condition, quote
from kb.values.attribute import NUMERIC, Attribute, Interval, Kind, Value, write_value
from kb.values.spelling import NUMBER
from kb.values.structured import feel_text
from kb.values.typed import to_python

_EXPECTED_THRESHOLD = "expected a number or a date such as 2024-01-31"


class Interpreter:
    """Gives the tests of one file their meaning. Its methods raise ExpressionError.

    `formulas` gains the hidden formulas that the tests need.
    """

    def __init__(self, vocabulary: Vocabulary, text: str) -> None:
        self.vocabulary, self.text = vocabulary, text
        self.formulas: dict[str, Formula] = {}
        self._conditions: dict[WrittenTest, Condition] = {}
        # Where each condition on an attribute, and each computed conclusion, first stands.
        self._uses: dict[Condition, Token] = {}
        self._computed: dict[Conclusion, None] = {}
        # The formulas that must be true or false, and the names that must have an order.
        self._required: list[Expression] = []
        self._ordered: list[Name] = []

    def define(self, formula: Formula) -> None:
        """Take in a `let`."""
        expression = self._checked(self.vocabulary.resolved(formula).expression, in_let=True)
        self.formulas[formula.name] = formula._replace(expression=expression)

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
            self._uses.setdefault(condition, test.left)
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
            self._computed[conclusion] = None
            return conclusion
        assert value is not None
        values = [write_value(_value(each)) for each in _items(value)]
        scores = tuple(score for _, score in sorted(zip(values, rule.scores, strict=False)))
        conclusion = plain._replace(values=tuple(sorted(set(values))), scores=scores or None)
        self._uses.setdefault(Condition(name, "in", conclusion.values), written.left)
        return conclusion

    def _computing(self, token: Token, subject: str) -> Expression | None:
        """Return the formula that stands after `subject =`; None if a plain value does."""
        if token.formula:
            return self._operand(token)
        if is_word(token):
            if self.vocabulary.is_name(str(token), subject):
                return self._operand(token)
            self.vocabulary.check_text(str(token), subject, token.start_pos)
        return None

    def _operand(self, token: Token) -> Expression:
        node = self.vocabulary.lone(token)
        return node if isinstance(node, Name) and is_quoted(token) else self._checked(node)

    def _side(self, token: Token) -> Expression:
        """Return what a token beside a formula stands for. There, quotes give text."""
        if token.type != "ATOM" or (is_word(token) and token != "null"):
            return self._operand(token)
        return _constant(token)

    def _matching(self, test: WrittenTest) -> Condition:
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
        if not all(isinstance(each, Token) for each in _items(right)):
            raise mistake(left, "only an attribute can be compared with an interval")
        values = tuple(_constant(each) for each in _items(right) if isinstance(each, Token))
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
        other = self._operand(right) if threshold is None else _threshold(threshold, right)
        if isinstance(subject, Name):
            self._ordered.append(subject)
        return self._holds(tree.Compare(op, subject, other, offset=subject.offset))  # type: ignore[arg-type]

    def _is_limit(self, token: Token, subject: Token) -> bool:
        """Return whether a token is a constant with which `subject` can be ordered."""
        if threshold_of(token) is not None:
            return True
        order = self.vocabulary.order_of(self.vocabulary.lone(subject))
        return token.type == "ATOM" and text_of(token) in order

    def _holds(self, node: Expression) -> Condition:
        node = self._without_orders(node)
        text = _condition_text(node)
        self._hide(text, node)
        self._required.append(node)
        return Condition(text, "holds")

    def _hide(self, text: str, node: Expression) -> None:
        if text in self.vocabulary.names:
            cause = f"{text} is also the name of an attribute; write {backquoted(text)} for that"
            raise ExpressionError(cause, node.offset)
        self.formulas.setdefault(text, Formula(text, node, hidden=True))

    def _checked(self, node: Expression, *, in_let: bool = False) -> Expression:
        """Return a formula with the bare words in its comparisons settled, and its names sound."""
        free = set(free_names(node))

        def visit(node: Expression) -> Expression:
            match node:
                case tree.Compare("=" | "!=", Name(subject), Name(word) as right):
                    if {subject, word} <= free and self._is_text(right, subject, in_let=in_let):
                        return replace(node, right=Constant(word, offset=right.offset))
                case Name(name) if name in free and self.text[node.offset] != "`":
                    self._check_hyphens(name, node.offset)
            return self._without_orders(node.with_children(visit))

        return self._respelt(visit(node))

    def _respelt(self, formula: Expression) -> Expression:
        """Spell each symbol as its attribute does, since a formula compares text exactly."""
        spellings = {}
        for name, text in compared_texts(formula):
            attribute = self.vocabulary.attribute(name)
            if attribute.kind == "symbol":
                symbol = typed_value(attribute, str(text.value))
                if attribute.declared and attribute.values and symbol not in attribute.known:
                    raise ExpressionError(_one_of(attribute.values), text.offset)
                spellings[id(text)] = replace(text, value=symbol)

        def visit(node: Expression) -> Expression:
            return spellings.get(id(node)) or node.with_children(visit)

        return visit(formula)

    def _is_text(self, word: Name, subject: str, *, in_let: bool) -> bool:
        vocabulary = self.vocabulary
        if self.text[word.offset] == "`":
            return False
        if word.name in vocabulary.subjects:
            if not in_let and vocabulary.kinds.get(subject, "symbol") == "symbol":
                vocabulary.check_text(word.name, subject, word.offset)
                return True
            return False
        if not in_let:
            return vocabulary.kinds.get(subject, "symbol") == "symbol"
        if vocabulary.is_value(word.name, subject):
            cause = f'in a let, a bare word is a name; write "{word.name}" for the text'
            raise ExpressionError(cause, word.offset)
        return False

    def _check_hyphens(self, name: str, offset: int) -> None:
        vocabulary, parts = self.vocabulary, name.split("-")
        if name in vocabulary.subjects:
            return
        operands = all(NUMBER.fullmatch(part) or part in vocabulary.names for part in parts)
        if len(parts) > 1 and operands:
            cause = f"{name} is one word; to subtract, write {' - '.join(parts)}"
            raise ExpressionError(f"{cause}, and for a name, {backquoted(name)}", offset)
        if name[:1].isdigit():
            raise ExpressionError(f"expected a number or a name, found {name[:30]!r}", offset)

    def _without_orders(self, node: Expression) -> Expression:
        """FEEL orders text by the alphabet, so a declared order becomes a list of values."""
        if isinstance(node, tree.Compare) and node.op in ORDER_OPS:
            sides = ((node.left, node.op, node.right), (node.right, MIRRORED[node.op], node.left))
            for subject, op, limit in sides:
                if order := self.vocabulary.order_of(subject):
                    return _within_order(subject, op, limit, order)
        is_extreme = isinstance(node, tree.Call) and node.function in ("min", "max")
        if is_extreme and any(map(self.vocabulary.order_of, node.children())):
            cause = "min and max do not follow a declared order; the policies of these names do"
            raise ExpressionError(cause, node.offset)
        return node

    def quoted_symbols(self, tests: Iterable[WrittenTest]) -> list[Attribute]:
        """Return the attributes that would pass for numbers or booleans but for a quoted value."""
        quoted = {
            text_of(left)
            for left, op, right, _ in tests
            if op not in ORDER_OPS and right and not left.formula
            if any(isinstance(each, Token) and is_quoted(each) for each in _items(right))
        }
        unsettled = quoted - self.vocabulary.kinds.keys() - self.formulas.keys()
        inferred = inferred_attributes(use for use in self._uses if use.attribute in unsettled)
        return [Attribute(each.name) for each in inferred if each.kind in ("number", "boolean")]

    def check_kinds(self) -> None:
        """Check the types of all formulas, and that each value is of its attribute's kind."""
        vocabulary = self.vocabulary
        reasons = self._tested_kinds()
        kinds = dict(vocabulary.kinds)
        for each in inferred_attributes(use for use in self._uses if use.values):
            if each.name not in self.formulas:
                kinds.setdefault(each.name, each.kind)
        for name in self._ordered:
            if kinds.get(name.name) == "symbol":
                cause = f"{quote(name.name)} has no order; declare one, as in low < medium < high"
                raise ExpressionError(cause, name.offset)
        formulas = list(self.formulas.values())
        infer_formula_kinds(formulas, list(self._computed), kinds, vocabulary.results)
        seen = kinds | vocabulary.results
        for node in self._required:
            infer_kinds(node, seen, expected="boolean")
        for use, token in self._uses.items():
            kind = kinds.get(use.attribute)
            if use.attribute in self.formulas:
                reasons.setdefault(use.attribute, f"is computed as {kind}s")
            if kind and use.attribute in reasons and use.attribute not in vocabulary.results:
                self._check_use(use, kind, reasons[use.attribute], token)

    def _tested_kinds(self) -> dict[str, str]:
        """Return, for each attribute whose kind this file fixes, how it does so."""
        vocabulary = self.vocabulary
        reasons = {
            name: f"is declared to hold {each.kind}s" for name, each in vocabulary.declared.items()
        }
        for use, token in self._uses.items():
            if use.attribute not in reasons and (needed := self._needed_kind(use)):
                kind = vocabulary.kinds.setdefault(use.attribute, needed)
                own = use.attribute not in vocabulary.known or kind == needed
                source = f"by line {token.line}" if own else "in this base"
                reasons[use.attribute] = f"holds {kind}s, {source}"
        return reasons

    def _needed_kind(self, use: Condition) -> Kind | None:
        if isinstance(use.value, tuple) and use.op in ("~", "=", "!="):
            return "interval"
        if use.op in ORDER_OPS and use.value not in self.vocabulary.attribute(use.attribute).order:
            return threshold_kind(use.value)  # type: ignore[arg-type]
        return None

    def _check_use(self, use: Condition, kind: Kind, reason: str, token: Token) -> None:
        needed = self._needed_kind(use)
        if needed and kind not in (needed, "any") and not {kind, needed} <= NUMERIC:
            cause = f"{quote(use.attribute)} {reason}, which '{use.text}' does not fit"
            raise mistake(token, cause)
        if kind not in ("symbol", "any") and use.op not in ORDER_OPS:
            # Rules spell values plainly, and may test an integer against 2.5.
            reader = Attribute(use.attribute, "number" if kind == "integer" else kind, na=())
            try:
                for value in use.values:
                    reader.read(value)
            except CaseError as error:
                raise mistake(token, f"{error}; it {reason}") from None


def _items(operand: Operand) -> Braces:
    return operand if isinstance(operand, Braces) else Braces([operand])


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


def _one_of(symbols: Iterable[str]) -> str:
    return f"expected one of {', '.join(map(feel_text, symbols))}"


def _within_order(
    subject: Expression, op: str, limit: Expression, order: tuple[str, ...]
) -> Expression:
    if not isinstance(limit, Constant) or limit.value not in order:
        raise ExpressionError(f"{_one_of(order)}, in double quotes", limit.offset)
    index = order.index(str(limit.value))
    values = order[: index + (op == "<=")] if op[0] == "<" else order[index + (op == ">") :]
    return tree.In(subject, (tree.ListOf(tuple(map(Constant, values))),), offset=subject.offset)


def _condition_text(node: Expression) -> str:
    """Write a formula that must hold so that it reads back as the same condition."""
    match node:
        case tree.Compare("=" | "!=" as op, left, Constant(None)):
            return f"{operand_text(left)} is {'missing' if op == '=' else 'not missing'}"
        case tree.Compare(op, left, right) if not isinstance(left, Constant):
            ambiguous = isinstance(right, Name) and op in ("=", "!=")
            other = backquoted(right.name) if ambiguous else operand_text(right)  # type: ignore[attr-defined]
            return f"{operand_text(left)} {op} {other}"
        case tree.In(operand, tests) if all(isinstance(each, Constant) for each in tests):
            return f"{operand_text(operand)} in {{{', '.join(map(expression_text, tests))}}}"
        case tree.In(operand, (tree.Between() | Name() as test,)):
            return f"{operand_text(operand)} in {expression_text(test)}"
        case tree.Call() | tree.Not():
            return expression_text(node)
    return f"({expression_text(node)}) = true"
