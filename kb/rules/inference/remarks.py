"""Remarks on what is written but has no effect, each with a way to get that effect."""

import math
from collections.abc import Iterator

from kb.rules.inference.decision import Decision
from kb.rules.inference.network import Network
from kb.rules.model.expression_text import backquoted
from kb.rules.model.rule import quote
from kb.rules.policies.verdict import SCORE_UNITS

# A score this far above all others together also has a probability of nearly 1.
_LEAD = 20


def remarks(network: Network) -> Iterator[str]:
    for name in sorted(network.policies.keys() - network.decisions.keys()):
        yield f"{name} has a policy, but no rule concludes it"
    for name, decision in network.decisions.items():
        conclusions, policy = decision.rules.conclusions, decision.policy
        if not (policy.ranked or policy.ordered) and any(each.priority for each in conclusions):
            yield _on_priorities(decision)
        if not policy.scored and any(each.scores for each in conclusions):
            yield f"scores count only after 'policy {quote(name)}: vote'"


def _on_priorities(decision: Decision) -> str:
    name, policy = decision.name, decision.policy
    if policy.intersects or not (policy.scored or decision.rules.origin):
        return f"priorities count only after 'policy {quote(name)}: priority'"
    ignored = f"priorities do not count under the policy {policy.name}"
    if policy.by_majority:
        scores = (
            abs(s) for i in decision.counted(decision.ordinary) for s in decision.claims[i].scores
        )
        enough = 10 ** math.ceil(math.log10(2 * sum(scores) / SCORE_UNITS + _LEAD))
        return f"{ignored}; to let a rule overrule all others, give it 'score {enough}' instead"
    final = quote(f"final_{name}")
    return (
        f"{ignored}; to overrule it, let that rule conclude {final}, "
        f"add 'otherwise {final} = {backquoted(name)}', and ask for {final}"
    )
