"""A goal as a CLIPS program, in which each `case` fact gets an `answer` fact."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from textwrap import wrap

from kb.exchange.formats import AS_READ, STATUSES, BinaryArithmeticFormat
from kb.exchange.program.branches import without_branches
from kb.exchange.program.goal import Engine, Program
from kb.exchange.program.inlining import shortened
from kb.exchange.program.trees import (
    SEPARATOR,
    Items,
    Names,
    Premise,
    Refusal,
    among,
    comparison,
    constant_text,
    kind_of,
)
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import (
    NULL,
    And,
    Arithmetic,
    Call,
    Compare,
    Constant,
    Expression,
    If,
    In,
    Name,
    Not,
    Or,
)
from kb.rules.model.formula import Test
from kb.rules.model.rule import Condition, quote
from kb.values.attribute import NUMERIC

_ABOUT = (
    "Assert case facts, each with its own id, and (run). Each gets an answer fact. The status is "
    f"{STATUSES}. The decision is nil unless decided. {AS_READ} All but numbers are strings. "
    "A slot that is left out, or nil, is a blank."
)
_FUNCTIONS = {
    "sum": "+ 0",
    "nearest": "round",
    "lower case": "lowcase",
    "string length": "str-length",
    "trim": "kb-trim",
    "digits": "kb-digits",
}
# The functions that a program may need, by name.
_LIBRARY = {
    "kb-trim": """(?text)
  (while (eq (sub-string 1 1 ?text) " ") (bind ?text (sub-string 2 (str-length ?text) ?text)))
  (while (eq (sub-string (str-length ?text) (str-length ?text) ?text) " ")
    (bind ?text (sub-string 1 (- (str-length ?text) 1) ?text)))
  ?text""",
    "kb-digits": """(?text ?start ?length)
  (string-to-field (sub-string ?start (+ ?start ?length -1) ?text))""",
    "kb-join": f"""($?items)
  (bind ?text "")
  (foreach ?item ?items (if (neq ?item nil) then (bind ?text (str-cat ?text "{SEPARATOR}" ?item))))
  (sub-string {len(SEPARATOR) + 1} (str-length ?text) ?text)""",
    "kb-boolean": """(?text)
  (switch (lowcase (str-cat ?text))
    (case "true" then TRUE) (case "false" then FALSE) (default ?text))""",
    "kb-has-form": """(?text $?forms)
  (bind ?form "")
  (loop-for-count (?at (str-length ?text))
    (bind ?mark (sub-string ?at ?at ?text))
    (bind ?form (str-cat ?form (if (str-index ?mark "0123456789") then "0" else ?mark))))
  (and (member$ ?form ?forms) (not (str-index ".000000" ?text))
    (not (str-index "T00:00:00;" (str-cat ?text ";"))))""",
}
_WELL_FORMED = {
    "boolean": "(or (eq {0} TRUE) (eq {0} FALSE))",
    "date": '(kb-has-form {0} "0000-00-00" "0000-00-00T00:00:00" "0000-00-00T00:00:00.000000")',
    "time": '(kb-has-form {0} "00:00:00" "00:00:00.000000")',
    "interval": '(and (eq (str-index "[" {0}) 1) (not (str-index " " {0})))',
}


@dataclass(frozen=True)
class Clips(BinaryArithmeticFormat):
    """One goal, as a program for CLIPS."""

    suffix = ".clp"
    engine = Engine(feel=False)

    def content(self, system: RuleSystem, goal: str | None) -> bytes:
        program = shortened(without_branches(self.lower(system, goal)))
        writer = _Writer(program)
        rule = writer.rule()
        about = [f"The decision {quote(program.goal)}, exported by kb.", *wrap(_ABOUT, 96)]
        answer = " ".join(f"(slot {word})" for word in program.outputs)
        parts = [
            "\n".join(f"; {line}" for line in about),
            writer.template(),
            f"(deftemplate answer (slot id) {answer})",
            *(f"(deffunction {f} {body})" for f, body in _LIBRARY.items() if f"({f} " in rule),
            rule,
        ]
        if re.search("[\0\b]", text := "\n\n".join(parts)):
            raise Refusal("its strings cannot hold the characters NUL and backspace")
        return f"{text}\n".encode()


class _Writer:
    def __init__(self, program: Program) -> None:
        self._program, self._trees = program, program.trees
        names = Names(["id"])
        self._names = {
            name: names.fresh(re.sub(r"^(?![^\W\d])|[^\w-]", "_", name))
            for name in [*(each.name for each in program.inputs), *self._trees]
        }

    def template(self) -> str:
        lines = ["(deftemplate case", "  (slot id (default-dynamic (gensym*)))"]
        for each in self._program.inputs:
            types = "INTEGER FLOAT" if each.kind in NUMERIC else "STRING"
            symbols = "nil TRUE FALSE" if each.kind == "boolean" else "nil"
            lines.append(
                f"  (slot {self._names[each.name]} (type {types} SYMBOL)"
                f" (allowed-symbols {symbols}) (default nil))  ; {quote(each.name)}"
            )
        return "\n".join([*lines, ")"])

    def rule(self) -> str:
        inputs, variable = self._program.inputs, self._variable
        slots = "".join(f" ({self._names[each.name]} {variable(each.name)})" for each in inputs)
        booleans = (variable(each.name) for each in inputs if each.kind == "boolean")
        answer = (f"({word} {variable(name)})" for word, name in self._program.outputs.items())
        lines = [
            f"(defrule answer\n  (case (id ?id){slots})\n  (not (answer (id ?id)))\n  =>",
            *(f"(bind {each} (kb-boolean {each}))" for each in booleans),
            *(f"(bind {variable(name)} {self._bound(tree)})" for name, tree in self._trees.items()),
            f"(assert (answer (id ?id) {' '.join(answer)})))",
        ]
        return "\n  ".join(lines)

    def _write(self, tree: Expression) -> str:
        match tree:
            case Name(name):
                return self._variable(name)
            case Constant():
                return _literal(tree)
            case Test(Condition(name, "missing")):
                return f"(eq {self._variable(name)} nil)"
            case Test(Condition(name) as condition):
                test = comparison(condition, self._program.kinds[name])
                return f"(and (neq {self._variable(name)} nil) {self._write(test)})"
            case Premise(condition, _, rule, note):
                comment = f"; {quote(rule)}: {' '.join(note.split())}"
                return f"\n    {comment}\n    {self._write(condition)}"
            case Not(operand):
                return self._call("not", [operand])
            case And(operands):
                return self._call("and", operands)
            case Or(operands):
                return self._call("or", operands)
            case Compare():
                return self._comparison(tree)
            case In(operand, options) if kind_of(operand, self._program.kinds) in NUMERIC:
                return self._call("or", (among(operand, [each]) for each in options))
            case In(operand, options):
                return f"(not {self._call('neq', [operand, *options])})"
            case Arithmetic(op, left, right):
                # A product of integers would wrap around.
                return self._call("* 1.0" if op == "*" else op, [left, right])
            case If(condition, then, otherwise):
                parts = [self._write(each) for each in (condition, then, otherwise)]
                return "(if {} then {} else {})".format(*parts)
            case Items(conditions, values):
                pairs = zip(conditions, values, strict=True)
                return self._call("kb-join", (If(when, value, NULL) for when, value in pairs))
            case Call("well formed", (Name(name),)):
                return _WELL_FORMED[self._program.kinds[name]].format(self._variable(name))
            case Call(function, arguments):
                return self._call(_FUNCTIONS.get(function, function), arguments)
        raise AssertionError(tree)

    def _bound(self, tree: Expression) -> str:
        """CLIPS would not load arithmetic on a variable that is plainly nil, even if guarded."""
        return "(progn nil)" if tree == NULL else self._write(tree)

    def _variable(self, name: str) -> str:
        return f"?v-{self._names[name]}"

    def _comparison(self, tree: Compare) -> str:
        operands = [tree.left, tree.right]
        if kind_of(tree.left, self._program.kinds) in NUMERIC:
            return self._call("<>" if tree.op == "!=" else tree.op, operands)
        if tree.op in ("=", "!="):
            return self._call("eq" if tree.op == "=" else "neq", operands)
        return f"({tree.op} {self._call('str-compare', operands)} 0)"

    def _call(self, function: str, arguments: Iterable[Expression]) -> str:
        return f"({' '.join([function, *map(self._write, arguments)])})"


def _literal(node: Constant) -> str:
    if node.value is None or isinstance(node.value, bool):
        return {None: "nil", True: "TRUE", False: "FALSE"}[node.value]
    text = constant_text(node)
    if isinstance(node.value, Decimal):
        return text if abs(node.value) < 2**63 else repr(float(node.value))
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
