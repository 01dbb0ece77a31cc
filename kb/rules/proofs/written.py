"""Written rules held against the declarations and the stored tables."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

import numpy as np

from kb.rules.inference.batch import answer_columns
from kb.rules.inference.system import RuleSystem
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

MAX_OBJECTS = 100


def undeclared(scope: Scope) -> Iterator[Finding]:
    """Yield the values outside a declared list, and the attributes that seem mistyped."""
    system, decisions = scope.system, {decision.name for decision in scope.decisions}
    learned = {
        a.name for rules in system.sources.values() if rules.origin for a in rules.attributes
    }
    declared = learned | {name for name, each in system.attributes.items() if each.declared}
    for source in system.sources.values():
        if not source.origin:
            rules = [rule for rule in source if rule.conclusion.attribute in decisions]
            yield from _undeclared_attributes(system, source, rules, declared)
            yield from _undeclared_values(system, rules)


def _undeclared_attributes(
    system: RuleSystem, source: RuleSet, rules: Sequence[Rule], declared: set[str]
) -> Iterator[Finding]:
    """In a file that declares attributes: names much like a declared one, or rare exceptions."""
    own = {each.name for each in source.attributes if each.declared}
    inputs = {each.attribute for each in source.conditions} - system.decisions.keys()
    habitual = len(inputs & own) > len(inputs - declared)
    users: dict[str, dict[str, None]] = {}
    for rule in rules if own else ():
        for name in (*(each.attribute for each in rule.conditions), rule.conclusion.attribute):
            users.setdefault(name, {})[rule.id] = None
    candidates = sorted(declared | system.decisions.keys())
    for name, ids in users.items():
        # A step that some rules conclude and others test is spelt alike in both.
        if name in declared or (name not in inputs and name not in system.goals):
            continue
        others = [each for each in candidates if each != name] if name in inputs else sorted(own)
        near = _nearest(name, others)
        if near or (habitual and name in inputs):
            hint = f"; did you mean {quote(near)}?" if near else "."
            message = f"{quote(name)}, used by {listed(ids, most=3)}, is not declared{hint}"
            yield Finding("undeclared", name, message, tuple(ids))


def _undeclared_values(system: RuleSystem, rules: Sequence[Rule]) -> Iterator[Finding]:
    users: dict[tuple[str, str], dict[str, None]] = {}
    for rule in rules:
        parts: list[Condition | Conclusion] = [*rule.conditions, rule.conclusion]
        for part in parts:
            attribute = system.attributes[part.attribute]
            for value in part.values if attribute.declared and attribute.kind == "symbol" else ():
                if typed_value(attribute, value) not in attribute.known:
                    users.setdefault((attribute.name, write_value(value)), {})[rule.id] = None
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
    """Yield the written rules that took the place of a learned rule which is gone."""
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
        places = [place for place, name in enumerate(decision.rules.ids) if name in written]
        for origin in origins if places else ():
            table = origin.table()
            for column in (*table.conditions, table.require_decision()):
                if column.name == decision.name:
                    yield from _contradicted(system, table, column, places, scope.budget)


def _contradicted(
    system: RuleSystem, table: Table, column: Column, places: list[int], budget: Budget
) -> Iterator[Finding]:
    given = {
        each.name: _cells(system, each)
        for each in (*table.conditions, table.require_decision())
        if each.name in system.attributes
    }
    fired = answer_columns(system, column.name, given, len(table), {}, budget).fired
    attribute, rows = system.attributes[column.name], fired.owners
    found = given[column.name].values
    for place, rule in zip(places, system.decisions[column.name].rules.pick(places), strict=True):
        if rule.conclusion.scores is not None:
            continue
        said = {typed_value(attribute, value) for value in rule.conclusion.values}
        against = np.array([value is not None and value not in said for value in found])
        matched = rows[fired.items == place]
        wrong = matched[against[column.codes[matched]]]
        if len(wrong):
            objects = tuple(table.objects(wrong[:MAX_OBJECTS].tolist()))
            shown = listed([*objects[:5], *[f"{len(wrong) - 5:,} more"] * (len(wrong) > 5)])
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
