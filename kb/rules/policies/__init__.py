"""Policies: how the rules that fire for a decision make one answer."""

from kb.errors import RuleError, unknown_name
from kb.rules.model.rule import Policy
from kb.rules.policies.base import HitPolicy
from kb.runtime.options import Registry

POLICIES: Registry[HitPolicy] = Registry(
    "policy",
    {
        "agree": "kb.rules.policies.agreement:Agree",
        "priority": "kb.rules.policies.agreement:Priority",
        "vote": "kb.rules.policies.voting:Vote",
        "unite": "kb.rules.policies.gathering:Unite",
        "collect": "kb.rules.policies.gathering:Collect",
        "list": "kb.rules.policies.gathering:List",
        "risk": "kb.rules.policies.risk:LeastRisk",
        "threshold": "kb.rules.policies.odds:Threshold",
        "losses": "kb.rules.policies.odds:ByLosses",
        "sum": "kb.rules.policies.aggregates:Sum",
        "count": "kb.rules.policies.aggregates:Count",
        "min": "kb.rules.policies.aggregates:Min",
        "max": "kb.rules.policies.aggregates:Max",
        "unique": "kb.rules.policies.dmn_hits:Unique",
        "sequence": "kb.rules.policies.dmn_hits:Sequence",
    },
)


def hit_policy(stated: Policy) -> HitPolicy:
    """Return the policy that rules state.

    Raises:
        RuleError: Its name is unknown, or its arguments do not suit it.
    """
    if stated.name not in POLICIES:
        raise RuleError(unknown_name("policy", stated.name, POLICIES))
    return POLICIES[stated.name](stated)
