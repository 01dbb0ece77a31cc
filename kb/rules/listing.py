"""Sets of rules for people: as the rule language, as a frame, and in a notebook."""

import html
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kb.rules.model.inferred_kinds import inferred_attributes
from kb.rules.model.rule import Conclusion, Policy, Rule, literal, premise_text, quote
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    import polars as pl

    from kb.rules.model.ruleset import RuleSet

_SHOWN = 30


def declarations(rules: "RuleSet") -> Iterator[str]:
    """Yield what is declared, each kind that the rules alone would not show, and the policies."""
    evident = {each.name: each.kind for each in inferred_attributes(rules.conditions)}
    for each in rules.attributes:
        if each.declared and each.kind == "symbol":
            yield f"attribute {quote(each.name)}: {', '.join(map(literal, each.values))}"
        elif each.declared or each.kind != evident.get(each.name, each.kind):
            yield f"attribute {quote(each.name)}: {each.kind}"
    for name, policy in rules.policies.items():
        if policy != Policy():
            yield f"policy {quote(name)}: {policy.text}"


def lines(rules: "RuleSet") -> Iterator[str]:
    """Yield a line for each rule."""
    return (rule.line for rule in rules)


def joined_lines(rules: "RuleSet") -> Iterator[str]:
    """Yield a statement for each conclusion, with its rules joined by `or`.

    Rules that vote stay apart, as each adds its own score, and so do rules with a reason.
    """
    voting = {name for name, policy in rules.policies.items() if policy.name in ("vote", "risk")}
    alike: dict[Conclusion, list[Rule]] = defaultdict(list)
    for rule in rules:
        if rule.conditions and not rule.because and rule.conclusion.attribute not in voting:
            alike[rule.conclusion].append(rule)
        else:
            yield rule.line
    for conclusion, some in alike.items():
        premises = [premise_text(rule.conditions) for rule in some]
        if len(premises) > 1:
            premises = [
                f"({each})" if len(r.conditions) > 1 else each
                for each, r in zip(premises, some, strict=True)
            ]
        yield "if " + "\n  or ".join(premises) + f"\n  then {conclusion.text}"


def summary(rules: "RuleSet") -> str:
    return counted(rules.n_found, "rule") + ("" if rules.complete else " (not complete)")


def advice(rules: "RuleSet") -> list[str]:
    """Tell what a least-risk decision rests on, or that a cover mostly memorises its table."""
    options: Mapping[str, Any] = rules.origin.options if rules.origin else {}
    if options.get("method") == "risk":
        return list(_risk_advice(rules, options))
    if len(rules) < 200 or not rules.origin or options.get("method") != "cover":
        return []
    n_objects = sum(rules.classes[rules.origin.decision].values())
    if np.median(rules.counts.by_value.sums()) > n_objects / 100:
        return []
    return [
        f"{len(rules):,} rules, most of tiny support, suggest noisy data; "
        "--method weighted gives a few rules that often predict better"
    ]


def _risk_advice(rules: "RuleSet", options: Mapping[str, Any]) -> Iterator[str]:
    how = {
        "exact": "the least possible",
        "heuristic": "by Xu's heuristic; another set may risk less",
    }
    risk = f"the risk on {listed(options['reduct'])} is {options['risk']:.7g}"
    yield f"{risk}, {how[options['search']]}" if options["search"] in how else risk
    if options["similarity"] == 1 and any(each.op == "~" for each in rules.conditions):
        yield "only equal intervals count as similar; --similarity 0.5 asks for less"


def frame(rules: "RuleSet") -> "pl.DataFrame":
    import polars as pl

    columns = {"id": pl.String, "text": pl.String, "deterministic": pl.Boolean}
    columns |= {"support": pl.Int64, "strength": pl.Float64, "coverage": pl.Float64}
    listed = list(rules)
    return pl.DataFrame({name: [getattr(r, name) for r in listed] for name in columns}, columns)


def preview(rules: "RuleSet") -> str:
    shown = [rule.line for rule in rules[:_SHOWN]] + ["…"] * (len(rules) > _SHOWN)
    return "\n".join([f"<{summary(rules)}>", *shown])


def html_preview(rules: "RuleSet") -> str:
    rows = "".join(
        f"<tr><td>{html.escape(rule.id)}</td>"
        f"<td style='text-align:left'><code>{html.escape(rule.text)}</code></td>"
        f"<td>{'' if rule.support is None else rule.support}</td></tr>"
        for rule in rules[:_SHOWN]
    )
    head = "<tr><th>id</th><th style='text-align:left'>rule</th><th>support</th></tr>"
    shown = f", the first {_SHOWN} shown" if len(rules) > _SHOWN else ""
    return f"<table><caption>{summary(rules)}{shown}</caption>{head}{rows}</table>"
