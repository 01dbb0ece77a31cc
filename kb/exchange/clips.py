"""A goal as a CLIPS program: a `case` fact goes through numbered stages, and gets an `answer`."""

import re
from collections.abc import Iterator
from textwrap import wrap

from kb.exchange.clauses import AS_READ, SEPARATOR, Names, Refusal, scalar
from kb.exchange.network import network
from kb.exchange.nodes import Formula, Node, Ref, Result, Row
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Condition, quote
from kb.values.attribute import NUMERIC

_ABOUT = (
    "Assert case facts, each with its own id, and (run). Each gets an answer fact. The status is "
    "decided, ambiguous, conflict or no_match, or invalid for a symbol outside its declared list. "
    f"The decision is nil unless decided. {AS_READ} All but numbers are strings. A slot that is "
    "left out, or nil, is a missing value."
)
_ENGINE = f"""\
(deftemplate answer (slot id) (slot status) (slot decision))

; Stage n computes the fact (value <id> n <result>). Each row of it that matches makes a hit.
(defrule start (case (id ?id)) (not (answer (id ?id))) => (assert (stage ?id 1)))

(defrule first-hit (declare (salience -1))
  (hit ?id ?n first ?row ?) ?later <- (hit ?id ?n first ?other&:(> ?other ?row) ?)
  => (retract ?later))

(defrule join-hits (declare (salience -1))
  ?one <- (hit ?id ?n collect ?row ?x) ?two <- (hit ?id ?n collect ?other&:(> ?other ?row) ?y)
  (not (hit ?id ?n collect ?between&:(< ?row ?between ?other) ?))
  => (retract ?one ?two) (assert (hit ?id ?n collect ?row (str-cat ?x "{SEPARATOR}" ?y))))

(defrule next-stage (declare (salience -2))
  ?stage <- (stage ?id ?n) ?hit <- (hit ?id ?n ? ? ?result)
  => (retract ?stage ?hit) (assert (value ?id ?n ?result) (stage ?id (+ ?n 1))))

(defrule no-hit (declare (salience -3))
  (stage ?id ?n) => (assert (hit ?id ?n first 0 nil)))

(defrule tidy (declare (salience 1))
  (answer (id ?id)) ?value <- (value ?id ? ?) => (retract ?value))
"""


def to_clips(system: RuleSystem, goal: str | None) -> str:
    """Return a program that answers facts of the template `case`."""
    inputs, nodes = network(system, goal)
    program = _Program(system, [each.name for each in inputs], nodes)
    about = [f"The decision {quote(nodes[-1].name)}, exported by kb.", *wrap(_ABOUT, 96)]
    lines = [
        *(f"; {line}" for line in about),
        "",
        "(deftemplate case",
        "  (slot id (default-dynamic (gensym*)))",
    ]
    for each in inputs:
        kinds = "INTEGER FLOAT" if each.kind in NUMERIC else "STRING"
        lines.append(
            f"  (slot {program.slots[each.name]} (type {kinds} SYMBOL) (allowed-symbols nil)"
            f" (default nil))  ; {quote(each.name)}"
        )
    lines += [")", _ENGINE]
    for node in nodes:
        lines += [f"; {quote(node.name)}", *program.rules(node), ""]
    last = len(nodes)
    lines.append(
        f"(defrule answer ?stage <- (stage ?id {last + 1})\n"
        f"  (value ?id {last - 1} ?status) (value ?id {last} ?decision)\n"
        "  => (retract ?stage) (assert (answer (id ?id) (status ?status) (decision ?decision))))\n"
    )
    if re.search("[\0\b]", text := "\n".join(lines)):
        raise Refusal("its strings cannot hold the characters NUL and backspace")
    return text


class _Program:
    def __init__(self, system: RuleSystem, inputs: list[str], nodes: list[Node]) -> None:
        names = Names(["id"])
        self.slots = {
            name: names.fresh(re.sub(r"^(?![^\W\d])|[^\w-]", "_", name)) for name in inputs
        }
        self.stages = {node.name: stage for stage, node in enumerate(nodes, 1)}
        self.kinds = {name: system.attributes[name].kind for name in inputs}
        self.kinds |= {node.name: node.kind for node in nodes}

    def rules(self, node: Node) -> Iterator[str]:
        stage = self.stages[node.name]
        if isinstance(node, Formula):
            terms = [self._variable(name) for name in node.uses]
            if node.weights:
                terms = [f"(* {w} {term})" for w, term in zip(node.weights, terms, strict=True)]
            result = f"({'+ 0' if node.weights else 'max'} {' '.join(terms)})"
            yield (
                f"(defrule stage-{stage} (stage ?id {stage}) {self._patterns(node.uses)}\n"
                f"  => (assert (hit ?id {stage} first 1 {result})))"
            )
            return
        default = [] if node.default is None else [Row((), node.default)]
        for number, row in enumerate([*node.rows, *default], 1):
            refs = [str(test.value) for test in row.tests if isinstance(test.value, Ref)]
            patterns = self._patterns([*(test.attribute for test in row.tests), *refs])
            tests = "".join(f"\n  (test {self._test(test)})" for test in row.tests)
            note = f" {_literal(row.note)}" if row.note else ""
            yield (
                f"(defrule stage-{stage}-{number}{note} (stage ?id {stage}) {patterns}{tests}\n"
                f"  => (assert (hit ?id {stage} {node.hit} {number} {_literal(row.result)})))"
            )

    def _patterns(self, names: list[str]) -> str:
        variables = {name: self._variable(name) for name in names}
        slots = [f"({self.slots[n]} {v})" for n, v in variables.items() if n in self.slots]
        values = [
            f"(value ?id {self.stages[n]} {v})" for n, v in variables.items() if n in self.stages
        ]
        return " ".join([f"(case (id ?id) {' '.join(slots)})", *values] if slots else values)

    def _variable(self, name: str) -> str:
        return f"?in-{self.slots[name]}" if name in self.slots else f"?v{self.stages[name]}"

    def _test(self, test: Condition) -> str:
        own, kind = self._variable(test.attribute), self.kinds[test.attribute]
        if test.op == "missing":
            return f"(eq {own} nil)"
        if not test.values:
            return "(eq 0 1)" if test.op == "in" else f"(neq {own} nil)"
        values = [
            self._variable(value) if isinstance(value, Ref) else _literal(scalar(value))
            for value in test.values
        ]
        if test.op in ("!=", "not in"):
            holds = f"({'<>' if kind in NUMERIC else 'neq'} {own} {' '.join(values)})"
        elif test.op in ("=", "in"):
            equal = [f"({'=' if kind in NUMERIC else 'eq'} {own} {value})" for value in values]
            holds = f"(or {' '.join(equal)})" if len(equal) > 1 else equal[0]
            if kind not in NUMERIC:
                return holds
        elif kind == "date":
            holds = f"({test.op} (str-compare {own} {values[0]}) 0)"
        else:
            holds = f"({test.op} {own} {values[0]})"
        return f"(and (neq {own} nil) {holds})"


def _literal(value: Result) -> str:
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return repr(value)
