"""Reading an exported JSON document back, and checking what its schema cannot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from pydantic import ValidationError

from kb.documents import exchange as document
from kb.errors import KBError, RuleError
from kb.rules.feel import parse_expression
from kb.rules.induction.methods import learned
from kb.rules.inference.evidence import count_evidence
from kb.rules.model.expression import And, Constant, Expression, Or
from kb.rules.model.formula import Assertion, Formula, Invariant, Monotonic, Test
from kb.rules.model.rule import ORDER_OPS, Conclusion, Condition, Policy, Rule
from kb.rules.model.ruleset import RuleSet
from kb.rules.policies import hit_policy
from kb.runtime.numbers import exact_number
from kb.tables.coding import column_of
from kb.tables.decisions import join_decisions, split_decision
from kb.tables.table import Column, Table
from kb.values.attribute import NUMERIC, Attribute, Value
from kb.values.spelling import NUMBER, read_date


def read_json(content: bytes, file: str) -> dict[str, RuleSet]:
    """Return the sources of an exported document. Evidence is counted afresh. Raises RuleError."""
    try:
        text = content.removeprefix(b"\xef\xbb\xbf")
        export = document.Export.model_validate_json(text, strict=True)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda each: each["loc"] != ("format",))
        where = ".".join(map(str, fault["loc"])) or "the document"
        raise RuleError(f"{file}: not as 'kb export' writes it: {where}: {fault['msg']}") from None
    names = [source.name for source in export.sources]
    decisions = [each.table.decision.attribute.name for each in export.sources if each.table]
    if not names or any(len(set(some)) < len(some) for some in (names, decisions)):
        raise RuleError(
            f"{file}: expected one or more sources, each with its own name and decision"
        )
    sources = {}
    for source in export.sources:
        try:
            sources[source.name] = _read_source(source)
        except KBError as error:
            raise RuleError(f"{file}: source {source.name}: {error}") from None
    return sources


def _read_source(source: document.Source) -> RuleSet:
    policies = {name: Policy(each.name, each.losses) for name, each in source.policies.items()}
    for policy in policies.values():
        hit_policy(policy)
    rules = RuleSet.of(
        _read_rules(source.rules),
        map(_read_attribute, source.attributes),
        policies,
        (
            Formula(f.name, parse_expression(f.expression), f.hidden, f.lenient)
            for f in source.formulas
        ),
        map(_read_assertion, source.assertions),
    )
    rules = replace(rules, complete=source.complete, text=source.text)
    _check_formulas(rules)
    if source.table is None:
        return rules
    table = _read_table(source.table)
    _check_learned(rules, table, source.table.options)
    policy = policies.get(table.require_decision().name, Policy())
    whole = learned(rules, table, source.table.options, policy)
    # What a least-risk rule matches depends on its origin, which the bare rules lack.
    return replace(whole, counter=lambda: count_evidence(whole, table))


def _read_value(value: document.Value | None) -> Any:
    return _long(value.number) if isinstance(value, document.LongNumber) else value


def _long(text: str) -> float:
    if not NUMBER.fullmatch(text) or (number := exact_number(text)) is None:
        raise RuleError(f"expected a number, found {text[:30]!r}")
    return number


def _read_attribute(attribute: Attribute) -> Attribute:
    spelling = attribute.decimal in (".", ",") and attribute.date_order in ("", "ymd", "dmy", "mdy")
    if not (spelling and attribute.name.strip("\0") and attribute.direction in (-1, 0, 1)):
        raise RuleError(f"the attribute {attribute.name!r} is not as 'kb export' writes one")
    low, high = (
        _long(each) if isinstance(each, str) and attribute.kind in NUMERIC else each
        for each in (attribute.low, attribute.high)
    )
    _check_values(attribute, [low, high])
    return replace(attribute, low=low, high=high)


def _read_assertion(stated: document.Invariant | document.Monotonic) -> Assertion:
    def tree(part: document.Junction | document.Condition | bool) -> Expression:
        if isinstance(part, document.Junction):
            return (And if part.op == "and" else Or)(tuple(map(tree, part.parts)))
        return Constant(part) if isinstance(part, bool) else Test(_read_condition(stated.id, part))

    if isinstance(stated, document.Monotonic):
        return Monotonic(**dict(stated))
    return Invariant(stated.id, tree(stated.premise), tree(stated.claim))


def _check_formulas(rules: RuleSet) -> None:
    asserted = (
        t for each in rules.assertions if isinstance(each, Invariant) for t in each.conditions
    )
    needed = {each.attribute for each in (*rules.conditions, *asserted) if each.op == "holds"}
    needed.update(value for each in rules.conclusions if each.computed for value in each.values)
    if lacking := needed - {each.name for each in rules.formulas}:
        raise RuleError(f"a rule uses the formula {min(lacking)}, which is not among the formulas")


def _read_rules(listed: Sequence[document.Rule]) -> Iterator[Rule]:
    seen = set()
    for name, run in groupby(listed, lambda rule: rule.id):
        rules = list(run)
        conclusions = {rule.conclusion for rule in rules}
        if name in seen or len(conclusions) > len({each.attribute for each in conclusions}):
            raise RuleError(
                f"the rules named {name} must be neighbours with one conclusion for an attribute"
            )
        seen.add(name)
        for rule in rules:
            said = Conclusion(**dict(rule.conclusion))
            scores = said.values if said.scores is None else said.scores
            if not len(set(said.values)) == len(said.values) == len(scores):
                raise RuleError(
                    f"rule {name}: expected distinct values, and a score for each or none"
                )
            if said.otherwise and rule.conditions:
                raise RuleError(f"rule {name}: an 'otherwise' has no conditions")
            yield Rule(
                name, tuple(_read_condition(name, c) for c in rule.conditions), said, rule.because
            )


def _read_condition(rule: str, test: document.Condition) -> Condition:
    op, values = test.op, tuple(map(_read_value, test.values))
    listing = op in ("in", "not in")
    intervals = [value for value in values if isinstance(value, tuple)]
    if (
        (not listing and len(values) != (0 if op in ("missing", "holds") else 1))
        or (op == "in" and not values)
        or (op == "~") != (test.level is not None)
        or (op == "~" and not intervals)
        or (op in ORDER_OPS and intervals)
        or any(low > high for low, high in intervals)
    ):
        raise RuleError(f"rule {rule}: the test '{op}' of {test.attribute} has the wrong values")
    value = values if listing else values[0] if values else None
    return Condition(test.attribute, op, value, test.level)


def _read_table(table: document.Table) -> Table:
    n_objects = len(table.numbers)
    ids = _read_column(table.ids, n_objects) if table.ids else None
    conditions = tuple(_read_column(each, n_objects) for each in table.conditions)
    decision = _read_column(table.decision, n_objects)
    names = [each.name for each in (*conditions, decision, *([ids] if ids else []))]
    if len(set(names)) < len(names):
        raise RuleError("two columns of the table have one name")
    if decision.attribute.kind != "symbol" or not decision.codes.all():
        raise RuleError(f"the decision {decision.name} must have a symbol for every object")
    try:
        sound = join_decisions(split_decision(decision)).values == decision.values
    except IndexError:
        sound = False
    if not sound:
        raise RuleError(f"the values of {decision.name} do not have its parts")
    numbers = np.array(table.numbers, np.int64)
    described = (table.missing, table.notes, table.source, table.digest)
    read = Table(conditions, decision, numbers, ids, *described, unused=table.unused)
    if ids and ids.name in table.unused:  # an earlier kb exported names that it had left out
        read = replace(read, ids=None)
    if table.weights is None:
        return read
    if len(table.weights) != n_objects:
        raise RuleError(f"there are {len(table.weights)} weights for {n_objects} objects")
    return replace(read, weights=np.array(table.weights), weight_name=table.weight_name)


def _read_column(column: document.Column, n_objects: int) -> Column:
    attribute = _read_attribute(column.attribute)
    if len(column.cells) != n_objects:
        raise RuleError(f"{attribute.name} has {len(column.cells)} cells for {n_objects} objects")
    indices: dict[document.Value | None, int] = {}
    codes = np.array([indices.setdefault(cell, len(indices)) for cell in column.cells], np.int32)
    values = [_read_value(each) for each in indices]
    cuts = tuple(map(_read_value, column.cuts or ()))
    _check_values(attribute, [*values, *cuts])
    for cell in (cell for cell in values if cell is not None):
        undeclared = (
            attribute.kind == "symbol" and attribute.declared and cell not in attribute.known
        )
        if undeclared or (attribute.kind == "integer" and not cell.is_integer()):
            raise RuleError(f"{attribute.name} does not allow the value {cell!r}")
    built = column_of(attribute, values, codes)
    if column.cuts is None:
        return built
    if not built.ordered or list(cuts) != sorted(set(cuts)):
        raise RuleError(f"the cuts of {attribute.name} must be ascending numbers or dates")
    return replace(built, cuts=cuts)


def _check_values(attribute: Attribute, values: Sequence[Value | None]) -> None:
    kind = attribute.kind
    wanted = float if kind in NUMERIC else tuple if kind == "interval" else str
    for value in (value for value in values if value is not None):
        if (
            not isinstance(value, wanted)
            or (kind == "date" and read_date(str(value), "ymd") != value)
            or (isinstance(value, tuple) and value[0] > value[1])
        ):
            raise RuleError(f"{attribute.name} holds {kind}s, but has the value {value!r}")


def _check_learned(rules: RuleSet, table: Table, options: Mapping[str, object]) -> None:
    """Learned rules speak only of their table."""
    columns, decision = {each.name: each for each in table.conditions}, table.require_decision()
    if not isinstance(options.get("method"), str):
        raise RuleError("the options of the table must name a method")
    for test in rules.conditions:
        if test.attribute not in columns:
            raise RuleError(f"a rule tests {test.attribute}, which is no condition of the table")
        _check_values(columns[test.attribute].attribute, test.values)
        if test.op in ORDER_OPS and not columns[test.attribute].ordered:
            raise RuleError(f"{test.attribute} has no order, but a rule tests {test.text}")
    classes = set(decision.values)
    for said in rules.conclusions:
        if said.attribute != decision.name or not classes.issuperset(said.values):
            raise RuleError(f"a rule concludes {said.text}, which the table does not have")
