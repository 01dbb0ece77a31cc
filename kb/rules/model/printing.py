"""Sets of rules for people: as the rule language, as a frame, and in a notebook."""

import html
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kb.rules.model.expression import free_names
from kb.rules.model.inferred_kinds import inferred_attributes
from kb.rules.model.rule import Condition, Policy, literal, quote
from kb.runtime.text import counted
from kb.values.attribute import NUMERIC, Attribute, write_value

if TYPE_CHECKING:
    import polars as pl

    from kb.rules.model.ruleset import RuleSet

_SHOWN = 30


def declarations(rules: "RuleSet") -> Iterator[str]:
    """Yield what the rules alone would not show: kinds, blanks, policies, formulas, assertions."""
    concluded = [
        Condition(c.attribute, "in", c.values) for c in rules.conclusions if not c.computed
    ]
    uses = [*rules.conditions, *(each for each in concluded if each.attribute not in rules.classes)]
    inferred = {each.name: each.kind for each in inferred_attributes(uses)}
    telling = {each.attribute for each in rules.conditions if not each.values}
    derived = {each.attribute for each in rules.conclusions} | {f.name for f in rules.formulas}
    read = {name for formula in rules.formulas for name in free_names(formula.expression)}
    gaps = rules.origin.gaps if rules.origin else ()
    for each in rules.attributes:
        name = each.name
        is_gap = name in gaps and name in inferred
        optional = (each.optional or is_gap) and name not in telling and name not in derived
        unclear = each.kind != inferred.get(name, each.kind)
        if each.kind == "symbol":
            # Undeclared, it would match in any letter case.
            written = not rules.classes and name in inferred and name not in derived
            unclear |= not each.fold and bool(each.values) and (written or name in read - derived)
        else:
            unclear |= name in read - derived or (name in inferred and _in_percent(each))
        if optional or unclear or each.declared:
            yield f"{'optional ' if optional else ''}attribute {quote(name)}: {kind_text(each)}"
    for name, policy in rules.policies.items():
        if policy != Policy():
            yield f"policy {quote(name)}: {policy.text}"
    yield from (each.text for each in rules.formulas if not each.hidden)
    yield from (each.text for each in rules.assertions)


def kind_text(attribute: Attribute) -> str:
    """Write what an attribute may hold, as a declaration does.

    >>> kind_text(Attribute("age", "integer", low=0.0, high=120.0))
    'integer from 0 to 120'
    """
    if attribute.kind == "symbol" and attribute.order and attribute.declared:
        return " < ".join(map(literal, attribute.order))
    if attribute.kind == "symbol" and attribute.declared:
        return ", ".join(map(literal, attribute.values))
    low = "" if attribute.low is None else f" from {write_value(attribute.low)}"
    high = "" if attribute.high is None else f" to {write_value(attribute.high)}"
    return f"{'percent' if _in_percent(attribute) else attribute.kind}{low}{high}"


def _in_percent(attribute: Attribute) -> bool:
    return attribute.unit == "%" and attribute.kind in NUMERIC and not attribute.fractions


def lines(rules: "RuleSet") -> Iterator[str]:
    """Yield a line for each rule."""
    return (rule.line for rule in rules)


def summary(rules: "RuleSet") -> str:
    return counted(rules.n_found, "rule") + ("" if rules.complete else " (not complete)")


def frame(rules: "RuleSet") -> "pl.DataFrame":
    import polars as pl

    columns = {"id": pl.String, "text": pl.String, "deterministic": pl.Boolean}
    columns |= {"support": pl.Int64, "strength": pl.Float64, "coverage": pl.Float64}
    listed = list(rules)
    return pl.DataFrame({name: [getattr(r, name) for r in listed] for name in columns}, columns)


def preview(rules: "RuleSet") -> str:
    shown = [rule.line for rule in rules[:_SHOWN]]
    if len(rules) > _SHOWN:
        shown.append("…")
    return "\n".join([f"<{summary(rules)}>", *shown])


def html_preview(rules: "RuleSet") -> str:
    rows = "".join(
        f"<tr><td>{html.escape(rule.id)}</td>"
        f"<td style='text-align:left'><code>{html.escape(rule.text)}</code></td>"
        f"<td>{html.escape(rule.effect) or rule.support or ''}</td></tr>"
        for rule in rules[:_SHOWN]
    )
    last = "effect" if rules.scales else "support"
    head = f"<tr><th>id</th><th style='text-align:left'>rule</th><th>{last}</th></tr>"
    shown = f", the first {_SHOWN} shown" if len(rules) > _SHOWN else ""
    return f"<table><caption>{summary(rules)}{shown}</caption>{head}{rows}</table>"
