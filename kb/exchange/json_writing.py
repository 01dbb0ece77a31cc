"""A whole version as JSON: rules with their ids and reasons, and the learned tables."""

from collections.abc import Mapping
from dataclasses import asdict

from kb.exchange.program.trees import Refusal
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import TRUE, And, Expression, Or
from kb.rules.model.expression_text import expression_text
from kb.rules.model.formula import Assertion, Monotonic, Test
from kb.rules.model.rule import Condition, Rule
from kb.rules.model.ruleset import RuleSet
from kb.runtime.numbers import LongNumber, json_number
from kb.runtime.text import dumps
from kb.tables.table import Column, Table
from kb.values.attribute import Attribute


def to_json(system: RuleSystem) -> str:
    """Return the document `Export`, with a line for each rule and each column."""
    sources = [_source(name, rules) for name, rules in system.sources.items()]
    whole = {"format": "kb-export-1", "version": system.version, "sources": sources}
    return _laid_out(whole, "") + "\n"


def _source(name: str, rules: RuleSet) -> dict[str, object]:
    origin = rules.origin
    optional = {
        "formulas": [
            each._asdict() | {"expression": expression_text(each.expression)}
            for each in rules.formulas
        ],
        "assertions": [_assertion(each) for each in rules.assertions],
    }
    return {
        "name": name,
        "attributes": [] if origin else [_attribute(each) for each in rules.attributes],
        "policies": {n: {"name": p.name, "losses": p.arguments} for n, p in rules.policies.items()},
        "rules": [_rule(rule) for rule in rules],
        **{key: listed for key, listed in optional.items() if listed},
        "complete": rules.complete,
        "text": rules.text,
        "table": origin and _table(origin.table().anonymous(), origin.options),
    }


def _value(value: object) -> object:
    if isinstance(value, LongNumber):
        return {"number": repr(value)}
    if isinstance(value, tuple):
        return [_value(each) for each in value]
    return json_number(value) if isinstance(value, float) and abs(value) < 2**53 else value


def _attribute(attribute: Attribute) -> dict[str, object]:
    """A bound with more digits than a float is written as text."""
    return {k: repr(v) if isinstance(v, LongNumber) else v for k, v in asdict(attribute).items()}


def _condition(test: Condition) -> dict[str, object]:
    values = () if test.value is None else test.values
    level = {} if test.level is None else {"level": test.level}
    return {"attribute": test.attribute, "op": test.op, "values": _value(values), **level}


def _assertion(assertion: Assertion) -> dict[str, object]:
    def tests(node: Expression) -> object:
        if isinstance(node, And | Or):
            op = "and" if isinstance(node, And) else "or"
            return {"op": op, "parts": [tests(each) for each in node.operands]}
        return _condition(node.condition) if isinstance(node, Test) else node == TRUE

    if isinstance(assertion, Monotonic):
        return assertion._asdict()
    name, premise, claim = assertion
    return {"id": name, "premise": tests(premise), "claim": tests(claim)}


def _rule(rule: Rule) -> dict[str, object]:
    evidence = rule.evidence and {"matched": rule.evidence.matched, "counts": rule.evidence.counts}
    conditions = [_condition(each) for each in rule.conditions]
    said = {name: value for name, value in rule.conclusion._asdict().items() if value}
    optional = {"because": rule.because, "evidence": evidence}
    given = {name: value for name, value in optional.items() if value}
    return {"id": rule.id, "conditions": conditions, "conclusion": said, **given}


def _table(table: Table, options: Mapping[str, object]) -> dict[str, object]:
    def column(each: Column) -> dict[str, object]:
        values = [None, *map(_value, each.values)]
        cells = list(map(values.__getitem__, each.codes.tolist()))
        return {"attribute": _attribute(each.attribute), "cuts": _value(each.cuts), "cells": cells}

    decision = table.require_decision()
    if not len(table):
        raise Refusal(f"the base holds no rows for {decision.name}")
    described: dict[str, object] = {
        name: getattr(table, name) for name in ("missing", "notes", "source", "digest", "unused")
    }
    if table.weights is not None:
        described |= {"weights": table.weights.tolist(), "weight_name": table.weight_name}
    return {
        "options": dict(options),
        **described,
        "numbers": table.numbers.tolist(),
        "ids": table.ids and column(table.ids),
        "conditions": [column(each) for each in table.conditions],
        "decision": column(decision),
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
