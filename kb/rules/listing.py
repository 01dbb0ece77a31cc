"""Listing rules with their alternatives joined, and advice on a listing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kb.rules.model.printing import lines as lines
from kb.rules.model.printing import summary as summary
from kb.rules.model.rule import Conclusion, Rule, premise_text
from kb.rules.policies import hit_policy
from kb.runtime.text import listed

if TYPE_CHECKING:
    from kb.rules.model.ruleset import RuleSet


def joined_lines(rules: "RuleSet") -> Iterator[str]:
    """Yield a statement for each conclusion, with its rules joined by `or`.

    Rules stay apart where each counts for itself, and so do rules with a reason.
    """
    additive = {name for name, policy in rules.policies.items() if hit_policy(policy).additive}
    alike: dict[Conclusion, list[Rule]] = defaultdict(list)
    for rule in rules:
        if rule.conditions and not rule.because and rule.conclusion.attribute not in additive:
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
