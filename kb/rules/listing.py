"""Rules with one conclusion, written as one."""

from collections import defaultdict
from collections.abc import Iterator

from kb.rules.model import Conclusion, Rule, premise_text
from kb.rules.ruleset import RuleSet


def joined_lines(rules: RuleSet) -> Iterator[str]:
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
