"""Names and text: which bare words of a file are attributes, and the kinds that it shows."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from kb.rules.feel import ExpressionError, infer_formula_kinds
from kb.rules.feel.operators import PROPERTIES
from kb.rules.language.atoms import Token, is_quoted, is_word, text_of, threshold_kind, threshold_of
from kb.rules.language.syntax import WrittenTest
from kb.rules.model import expression as tree
from kb.rules.model.expression import CLOCK, Expression, dotted_name, free_names
from kb.rules.model.expression_text import backquoted
from kb.rules.model.formula import Formula
from kb.rules.model.rule import ORDER_OPS, Conclusion, Policy, quote
from kb.rules.policies import hit_policy
from kb.values.attribute import Attribute, Kind
from kb.values.spelling import NUMBER, folded

_COMPUTED_KINDS = ("number", "integer", "date", "time", "boolean")


class Vocabulary:
    """What a file and the rest of its base say of each name.

    Attributes:
        names: The attributes that are declared, defined, tested, concluded or read by a formula.
        subjects: The same, but for those that only a formula reads.
        kinds: Their kinds, where more than a list of equal values shows it.
        results: The kinds of the answers that differ from the concluded values, such as lists.
        counted: The decisions whose policy reads no values, so that a concluded word is a label.
    """

    def __init__(
        self,
        declared: Mapping[str, Attribute],
        known: Mapping[str, Attribute],
        policies: Mapping[str, Policy],
        lets: Sequence[Formula],
        tests: Sequence[WrittenTest],
        conclusions: Sequence[WrittenTest],
    ) -> None:
        self.declared, self.known = declared, known
        self.names = {*known, *declared, *policies, *(each.name for each in lets)}
        self.kinds: dict[str, Kind] = {name: each.kind for name, each in known.items()}
        self.kinds |= {name: each.kind for name, each in declared.items()}
        for name in [each.name for each in lets if each.name not in declared]:
            self.kinds.pop(name, None)
        self.results: dict[str, Kind] = {}
        self.counted: set[str] = set()
        self._read_policies(policies)
        self._read_subjects([*tests, *conclusions], lets)
        self._read_thresholds(tests)
        self._read_implied_orders(tests, conclusions)
        self._read_formulas(lets, tests, conclusions)
        valued = (each for each in conclusions if text_of(each.left) not in self.counted)
        self._spread_kinds([*tests, *valued])

    def attribute(self, name: str) -> Attribute:
        """Return what is declared or learned of an attribute."""
        return self.declared.get(name) or self.known.get(name) or Attribute(name)

    def order_of(self, node: Expression) -> tuple[str, ...]:
        """Return the symbols of an attribute from the lowest up, if a node names such a one."""
        return self.attribute(node.name).order if isinstance(node, tree.Name) else ()

    def is_name(self, word: str, subject: str) -> bool:
        """Return whether a lone word that is compared with `subject`, or concluded, is a name."""
        kind = self.kinds.get(subject)
        if word in self.names:
            return kind in _COMPUTED_KINDS
        if kind == "boolean" and word.lower() in ("yes", "no"):
            return False
        # Another file may have named only numbers for what is in truth a symbol.
        assumed = subject in self.known and not self.attribute(subject).declared
        return kind in _COMPUTED_KINDS and not assumed

    def is_value(self, word: str, subject: str) -> bool:
        """Return whether a word is a declared or learned value of an attribute."""
        for attribute in (self.declared.get(subject), self.known.get(subject)):
            if attribute and word in attribute.known:
                return True
            if attribute and attribute.fold and folded(word) in map(folded, attribute.values):
                return True
        return False

    def check_text(self, word: str, subject: str, offset: int) -> None:
        """Raise ExpressionError if a bare word that is read as text could be meant as a name."""
        if word in self.names and not self.is_value(word, subject):
            cause = (
                f"{word} is an attribute, and may also be a value of {quote(subject)}; "
                f'write {backquoted(word)} for the attribute, or "{word}" for the text'
            )
            raise ExpressionError(cause, offset)

    def lone(self, token: Token) -> Expression:
        """Return an operand that stands for an attribute, a part of one, or a formula."""
        if formula := token.formula:
            return self.with_names(formula)
        name, offset = text_of(token), token.start_pos
        first, *keys = name.split(".")
        if not keys or is_quoted(token) or name in self.names or first not in self.names:
            return tree.Name(name, offset=offset)
        node: Expression = tree.Name(first, offset=offset)
        for key in keys:
            node = tree.Path(node, key, offset=offset)
        return node

    def with_names(self, node: Expression, defining: str = "") -> Expression:
        """Return a formula in which `a.b`, and a filter's field, are attributes if such exist."""
        name = dotted_name(node) if isinstance(node, tree.Field | tree.Path) else None
        if name in self.names and name != defining:
            first = next(each for each in node.walk() if not isinstance(each, tree.Path))
            return tree.Name(name, offset=first.offset)
        return node.with_children(lambda child: self.with_names(child, defining))

    def resolved(self, let: Formula) -> Formula:
        """Apply `with_names` to a let, which cannot read itself."""
        return let._replace(expression=self.with_names(let.expression, let.name))

    def _read_policies(self, policies: Mapping[str, Policy]) -> None:
        for name, stated in policies.items():
            policy = hit_policy(stated)
            if not policy.reads_values:
                self.counted.add(name)
            if policy.lists or not policy.reads_values:
                self.results[name] = policy.result_kind or "any"
            elif policy.result_kind and name not in self.declared:
                self.kinds[name] = policy.result_kind

    def _read_subjects(self, tests: Iterable[WrittenTest], lets: Iterable[Formula]) -> None:
        words: dict[str, bool] = {}
        formulas = [each.expression for each in lets]
        for test in tests:
            for token in (test.left, test.right):
                if isinstance(token, Token) and (formula := token.formula):
                    formulas.append(formula)
            subject = test.left
            if test.op in ORDER_OPS and threshold_of(subject) is not None:
                assert isinstance(test.right, Token)
                subject = test.right if threshold_of(test.right) is None else subject
            is_item = test.op in ("in", "not in") and isinstance(test.right, Token)
            if is_item and is_quoted(subject):  # as in `"late" in flags`
                continue
            if subject.type != "FORMULA" and not NUMBER.fullmatch(subject):
                words[text_of(subject)] = is_quoted(subject)
        defined = {each.name for each in lets}
        self.names |= {
            word for word, quoted in words.items() if quoted or not self._is_part(word, defined)
        }
        self.subjects = frozenset(self.names)
        read = [name for each in formulas for name in free_names(self.with_names(each))]
        self.names |= set(read) - {CLOCK}

    def _is_part(self, word: str, defined: Container[str]) -> bool:
        """Return whether a word such as `born.year` is a part of an attribute, not a name."""
        first, _, key = word.partition(".")
        kind = self.kinds.get(first)
        is_temporal = kind in ("date", "time") and key in PROPERTIES[datetime]
        return bool(key) and (is_temporal or kind == "any" or first in defined)

    def _read_thresholds(self, tests: Iterable[WrittenTest]) -> None:
        for left, op, right, _ in tests:
            if op in ORDER_OPS and isinstance(right, Token):
                for subject, other in ((left, right), (right, left)):
                    if (threshold := threshold_of(other)) is not None:
                        if isinstance(node := self.lone(subject), tree.Name):
                            self._assume(node.name, threshold_kind(threshold))
                        break

    def _read_implied_orders(
        self, tests: Iterable[WrittenTest], conclusions: Iterable[WrittenTest]
    ) -> None:
        """In `loan >= refer`, refer is a symbol if a rule concludes it for loan."""
        concluded = {(str(left), str(right)) for left, _, right, _ in conclusions if is_word(right)}
        for left, op, right, _ in tests:
            is_symbol = (str(left), str(right)) in concluded and str(right) not in self.names
            if op in ORDER_OPS and is_symbol:
                self.kinds.setdefault(str(left), "symbol")

    def _assume(self, name: str, kind: Kind) -> None:
        """Note a kind, unless one is declared or shown already."""
        attribute = self.attribute(name)
        is_open = name not in self.declared and not attribute.declared and not attribute.order
        if self.kinds.get(name, "symbol") == "symbol" and is_open:
            self.kinds[name] = kind

    def _read_formulas(
        self,
        lets: Iterable[Formula],
        tests: Iterable[WrittenTest],
        conclusions: Iterable[WrittenTest],
    ) -> None:
        """Find the kinds that formulas show. Mistakes are reported once all words are read."""
        formulas = [self.resolved(each) for each in lets]
        computed = []
        for name, _, value, _ in conclusions:
            if isinstance(value, Token) and value.formula:
                formulas.append(Formula(f"`{len(formulas)}", self.lone(value)))
                computed.append(Conclusion(text_of(name), (formulas[-1].name,), computed=True))
        for test in tests:
            formulas += [Formula("", each) for each in self._evidence(test)]
        kinds = dict(self.kinds)
        with suppress(ExpressionError):
            infer_formula_kinds(formulas, computed, kinds, self.results)
        self.kinds |= {name: kind for name, kind in kinds.items() if name in self.names}

    def _evidence(self, test: WrittenTest) -> list[Expression]:
        """Return the expressions whose types a test constrains."""
        left, op, right, _ = test
        tokens = [left, right] if isinstance(right, Token) else [left]
        if op in ORDER_OPS and all(threshold_of(each) is None for each in tokens):
            first, second = map(self.lone, tokens)
            is_symbol = self.kinds.get(str(left)) == "symbol"
            if not is_symbol and not any(self.order_of(each) for each in (first, second)):
                self.names.update(each.name for each in (first, second) if type(each) is tree.Name)
                return [tree.Compare("<", first, second)]
        return [self.lone(each) for each in tokens if each.formula]

    def _spread_kinds(self, tests: Iterable[WrittenTest]) -> None:
        """A word that turns out to be a name has the kind of its subject, and so may others."""
        words: dict[str, set[str]] = defaultdict(set)
        for left, op, right, _ in tests:
            if op in ("=", "!=") and is_word(right) and left.type != "FORMULA":
                words[text_of(left)].add(str(right))
        waiting = [subject for subject in words if subject in self.kinds]
        while waiting:
            subject = waiting.pop()
            for word in words.pop(subject, ()):
                if word not in self.kinds and self.is_name(word, subject):
                    kind = self.kinds[subject]
                    self.kinds[word] = "number" if kind == "integer" else kind
                    self.names.add(word)
                    waiting.append(word)
