"""Listing rules with their alternatives joined."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kb.rules.model.rule import Conclusion, Rule, premise_text
from kb.rules.policies import hit_policy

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
