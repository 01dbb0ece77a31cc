"""A whole version as JSON, and back: rules with their ids and reasons, and the learned tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from itertools import groupby

import numpy as np
from pydantic import ValidationError

from kb.documents import exchange as document
from kb.errors import KBError, RuleError
from kb.rules.induction.methods import learned
from kb.rules.inference.evidence import count_evidence
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import ORDER_OPS, Conclusion, Condition, Policy, Rule, json_value
from kb.rules.model.ruleset import RuleSet
from kb.runtime.text import dumps
from kb.tables.coding import column_of
from kb.tables.decisions import join_decisions, split_decision
from kb.tables.table import Column, Table
from kb.values.attribute import NUMERIC, Attribute, Value
from kb.values.spelling import read_date


def to_json(system: RuleSystem) -> str:
    """Return the document `Export`, with a line for each rule and each column."""
    sources = [_source(name, rules) for name, rules in system.sources.items()]
    whole = {"format": "kb-export-1", "version": system.version, "sources": sources}
    return _laid_out(whole, "") + "\n"


def read_json(content: bytes, file: str) -> dict[str, RuleSet]:
    """Return the sources of an exported document. Evidence is counted afresh. Raises RuleError."""
    try:
        text = content.removeprefix(b"\xef\xbb\xbf")
        export = document.Export.model_validate_json(text, strict=True)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda each: each["loc"] != ("format",))
        place = ".".join(map(str, fault["loc"])) or "the document"
        raise RuleError(f"{file}: not as 'kb export' writes it: {place}: {fault['msg']}") from None
    names = [source.name for source in export.sources]
    decisions = [each.table.decision.attribute.name for each in export.sources if each.table]
    if not names or any(len(set(some)) < len(some) for some in (names, decisions)):
        raise RuleError(
            f"{file}: expected one or more sources, each with its own name and decision"
        )
    sources = {}
    for source in export.sources:
        try:
            sources[source.name] = _rule_set(source)
        except KBError as error:
            raise RuleError(f"{file}: source {source.name}: {error}") from None
    return sources


def _source(name: str, rules: RuleSet) -> dict[str, object]:
    origin = rules.origin
    return {
        "name": name,
        "attributes": [] if origin else [asdict(each) for each in rules.attributes],
        "policies": {n: {"name": p.name, "losses": p.arguments} for n, p in rules.policies.items()},
        "rules": [_rule(rule) for rule in rules],
        "complete": rules.complete,
        "text": rules.text,
        "table": origin and _table(origin.table(), origin.options),
    }


def _rule(rule: Rule) -> dict[str, object]:
    evidence = rule.evidence and {"matched": rule.evidence.matched, "counts": rule.evidence.counts}
    conditions = [
        {"attribute": each.attribute, "op": each.op, "values": json_value(each.values)}
        | ({} if each.level is None else {"level": each.level})
        for each in rule.conditions
    ]
    said = {name: value for name, value in rule.conclusion._asdict().items() if value}
    optional = {"because": rule.because, "evidence": evidence}
    given = {name: value for name, value in optional.items() if value}
    return {"id": rule.id, "conditions": conditions, "conclusion": said, **given}


def _table(table: Table, options: Mapping[str, object]) -> dict[str, object]:
    def column(each: Column) -> dict[str, object]:
        values = [None, *map(json_value, each.values)]
        cells = list(map(values.__getitem__, each.codes.tolist()))
        return {"attribute": asdict(each.attribute), "cuts": each.cuts, "cells": cells}

    return {
        "options": dict(options),
        **{
            name: getattr(table, name)
            for name in ("missing", "notes", "source", "digest", "unused")
        },
        "numbers": table.numbers.tolist(),
        "ids": table.ids and column(table.ids),
        "conditions": [column(each) for each in table.conditions],
        "decision": column(table.require_decision()),
    }


def _laid_out(item: object, margin: str) -> str:
    """Break the whole, each source and each table into lines, and their lists of objects."""
    inner = margin + "  "
    if isinstance(item, dict) and item.keys() & {"sources", "rules", "numbers"}:
        lines = (f"{inner}{dumps(key)}: {_laid_out(each, inner)}" for key, each in item.items())
        return "{\n" + ",\n".join(lines) + f"\n{margin}}}"
    if isinstance(item, list) and item and isinstance(item[0], dict):
        return "[\n" + ",\n".join(inner + _laid_out(each, inner) for each in item) + f"\n{margin}]"
    return dumps(item)


def _rule_set(source: document.Source) -> RuleSet:
    policies = {name: Policy(each.name, each.losses) for name, each in source.policies.items()}
    attributes = [Attribute(**dict(each)) for each in source.attributes]
    rules = RuleSet.of(_rules(source.rules), attributes, policies)
    rules = replace(rules, complete=source.complete, text=source.text)
    if source.table is None:
        return rules
    table = _read_table(source.table)
    decision = table.require_decision()
    _check_learned(rules, table, source.table.options)
    whole = learned(rules, table, source.table.options, policies.get(decision.name, Policy()))
    return replace(whole, counter=cache(lambda: count_evidence(whole, table)))


def _rules(listed: Sequence[document.Rule]) -> Iterator[Rule]:
    seen = set()
    for name, run in groupby(listed, lambda rule: rule.id):
        rules = list(run)
        if name in seen or len({rule.conclusion for rule in rules}) > 1:
            raise RuleError(f"the rules named {name} must be neighbours with one conclusion")
        seen.add(name)
        said = Conclusion(**dict(rules[0].conclusion))
        scores = said.values if said.scores is None else said.scores
        if not len(set(said.values)) == len(said.values) == len(scores):
            raise RuleError(f"rule {name}: expected distinct values, and a score for each or none")
        for rule in rules:
            if said.otherwise and rule.conditions:
                raise RuleError(f"rule {name}: an 'otherwise' has no conditions")
            yield Rule(
                name, tuple(_condition(name, c) for c in rule.conditions), said, rule.because
            )


def _condition(rule: str, test: document.Condition) -> Condition:
    op, values = test.op, test.values
    listing = op in ("in", "not in")
    intervals = [value for value in values if isinstance(value, tuple)]
    if (
        (not listing and len(values) != (op != "missing"))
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
    ids = _column(table.ids, n_objects) if table.ids else None
    conditions = tuple(_column(each, n_objects) for each in table.conditions)
    decision = _column(table.decision, n_objects)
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
    return Table(conditions, decision, numbers, ids, *described, unused=table.unused)


def _column(column: document.Column, n_objects: int) -> Column:
    attribute = Attribute(**dict(column.attribute))
    if len(column.cells) != n_objects:
        raise RuleError(f"{attribute.name} has {len(column.cells)} cells for {n_objects} objects")
    places: dict[Value | None, int] = {}
    codes = np.array([places.setdefault(cell, len(places)) for cell in column.cells], np.int32)
    cuts = column.cuts or ()
    _check_values(attribute, [*places, *cuts])
    for cell in (cell for cell in places if cell is not None):
        undeclared = (
            attribute.kind == "symbol" and attribute.declared and cell not in attribute.known
        )
        if undeclared or (attribute.kind == "integer" and isinstance(cell, float) and cell % 1):
            raise RuleError(f"{attribute.name} does not allow the value {cell!r}")
    built = replace(column_of(attribute, list(places), codes), cuts=column.cuts)
    if column.cuts is not None and (not built.ordered or list(cuts) != sorted(set(cuts))):
        raise RuleError(f"the cuts of {attribute.name} must be ascending numbers or dates")
    return built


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
