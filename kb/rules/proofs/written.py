"""Written rules held against the declarations and the stored tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from kb.rules.inference.batch import answer_columns
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import free_names
from kb.rules.model.formula import Formula
from kb.rules.model.inferred_kinds import typed_value
from kb.rules.model.overrides import stale_overrides
from kb.rules.model.rule import Conclusion, Condition, Rule, literal, quote
from kb.rules.model.ruleset import RuleSet
from kb.rules.proofs.domains import accepts
from kb.rules.proofs.findings import Finding
from kb.rules.proofs.scope import Scope
from kb.runtime.budget import Budget
from kb.runtime.text import counted, listed
from kb.tables.table import Cells, Column, Table
from kb.values.attribute import write_value

_MAX_OBJECTS = 100
_MAX_SHOWN = 5


def undeclared(scope: Scope) -> Iterator[Finding]:
    """Yield the values outside a declared list, and the attributes that seem mistyped."""
    system, steps = scope.system, {node.name for node in scope.plan.nodes}
    # A DMN model declares every name that it uses, though not always with a type.
    stated = (each for rules in system.sources.values() for each in rules.attributes)
    declared = {*scope.learned, *(each.name for each in stated)}
    for source in system.sources.values():
        if not source.origin:
            rules = [rule for rule in source if rule.conclusion.attribute in steps]
            formulas = [f for f in source.formulas if f.name in steps and not f.hidden]
            users = _users(system, rules, formulas)
            yield from _undeclared_attributes(system, source, users, declared)
            yield from _undeclared_values(system, rules)


def _undeclared_attributes(
    system: RuleSystem, source: RuleSet, users: Mapping[str, Sequence[str]], declared: set[str]
) -> Iterator[Finding]:
    """In a file that declares attributes: names much like a declared one, or rare exceptions."""
    own = {each.name for each in source.attributes if each.declared}
    inputs = users.keys() - system.nodes.keys()
    habitual = len(inputs & own) > len(inputs - declared)
    candidates = sorted(declared | system.nodes.keys() - system.hidden)
    for name, ids in users.items() if own else ():
        # A step that some rules conclude and others test is spelt alike in both.
        if name in declared or (name not in inputs and name not in system.goals):
            continue
        others = [each for each in candidates if each != name] if name in inputs else sorted(own)
        near = _nearest(name, others)
        if near or (habitual and name in inputs):
            hint = f"; did you mean {quote(near)}?" if near else "."
            message = f"{quote(name)}, used by {listed(ids, most=3)}, is not declared{hint}"
            rules = tuple(each for each in ids if each not in system.formulas)
            yield Finding("undeclared", name, message, rules)


def _users(
    system: RuleSystem, rules: Sequence[Rule], formulas: Sequence[Formula]
) -> dict[str, list[str]]:
    """Return for each attribute the rules and formulas that name it."""
    users: dict[str, dict[str, None]] = defaultdict(dict)

    def note(name: str, user: str) -> None:
        for each in system.nodes[name].inputs if name in system.hidden else [name]:
            users[each][user] = None

    for rule in rules:
        computed = rule.conclusion.values if rule.conclusion.computed else ()
        for name in (*(c.attribute for c in rule.conditions), *computed, rule.conclusion.attribute):
            note(name, rule.id)
    for formula in formulas:
        for name in free_names(formula.expression):
            note(name, formula.name)
    return {name: list(some) for name, some in users.items() if name in system.attributes}


def _undeclared_values(system: RuleSystem, rules: Sequence[Rule]) -> Iterator[Finding]:
    users: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for rule in rules:
        stated = [] if rule.conclusion.computed else [rule.conclusion]
        parts: list[Condition | Conclusion] = [*rule.conditions, *stated]
        for part in parts:
            attribute = system.typed[part.attribute]
            for value in part.values if attribute.declared and attribute.kind == "symbol" else ():
                if typed_value(attribute, value) not in attribute.known:
                    users[attribute.name, write_value(value)][rule.id] = None
    for (name, value), ids in users.items():
        known = listed(map(literal, system.attributes[name].values), last="or", most=8)
        message = f"{literal(value)}, used by {listed(ids, most=3)}, is not a declared value"
        yield Finding("undeclared", name, f"{message} of {quote(name)}: {known}.", tuple(ids))


def _nearest(name: str, others: Sequence[str]) -> str | None:
    """Return a name that this one may be a slip for. Names that differ in a number are not."""
    stem = name.rstrip("0123456789")
    folded = {n.casefold(): n for n in others if n.rstrip("0123456789") != stem}
    near = get_close_matches(name.casefold(), folded, n=1, cutoff=0.8)
    return folded[near[0]] if near else None


def stale(scope: Scope) -> Iterator[Finding]:
    """Yield the written rules that took the index of a learned rule which is gone."""
    decisions = {decision.name for decision in scope.decisions}
    for override in stale_overrides(scope.system.sources):
        if override.decision in decisions:
            yield Finding("stale", override.decision, f"{override.stale_text}.", (override.id,))


def contradicted(scope: Scope) -> Iterator[Finding]:
    """Yield the written rules that are in force for rows of a table that have another value."""
    system = scope.system
    written = {name for rules in system.sources.values() if not rules.origin for name in rules.ids}
    origins = [rules.origin for rules in system.sources.values() if rules.origin]
    for decision in scope.decisions:
        indices = [index for index, name in enumerate(decision.rules.ids) if name in written]
        for origin in origins if indices else ():
            table = origin.table()
            for column in (*table.conditions, table.require_decision()):
                if column.name == decision.name:
                    yield from _contradicted(system, table, column, indices, scope.budget)


def _contradicted(
    system: RuleSystem, table: Table, column: Column, indices: list[int], budget: Budget
) -> Iterator[Finding]:
    given = {
        each.name: _cells(system, each)
        for each in (*table.conditions, table.require_decision())
        if each.name in system.attributes
    }
    fired = answer_columns(system, column.name, given, len(table), {}, budget).fired
    attribute, rows = system.attributes[column.name], fired.owners
    found = given[column.name].values
    for index, rule in zip(indices, system.decisions[column.name].rules.pick(indices), strict=True):
        if rule.conclusion.scores is not None or rule.conclusion.computed:
            continue
        said = {typed_value(attribute, value) for value in rule.conclusion.values}
        against = np.array([value is not None and value not in said for value in found])
        matched = rows[fired.items == index]
        wrong = matched[against[column.codes[matched]]]
        if len(wrong):
            objects = tuple(table.objects(wrong[:_MAX_OBJECTS].tolist()))
            more = [f"{len(wrong) - _MAX_SHOWN:,} more"] if len(wrong) > _MAX_SHOWN else []
            shown = listed([*objects[:_MAX_SHOWN], *more])
            message = (
                f"{rule.id} says {rule.conclusion.text}, but the table differs in {len(wrong):,} "
                f"of the {counted(len(matched), 'row')} where it applies: {shown}."
            )
            yield Finding(
                "contradicted",
                column.name,
                message,
                (rule.id,),
                objects=objects,
                n_objects=len(wrong),
            )


def _cells(system: RuleSystem, column: Column) -> Cells:
    """Return a column as the system reads it, which may be as another kind than the table did."""
    attribute = system.attributes[column.name]
    values = [attribute.read(v) if accepts(attribute, v) else None for v in column.values]
    return Cells([None, *values], column.codes)
