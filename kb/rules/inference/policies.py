"""Moved to kb.rules.policies.verdict."""

from kb.rules.policies.verdict import NO_MATCH, SCORE_UNITS, Risk, Status, Verdict

__all__ = ["NO_MATCH", "SCORE_UNITS", "Risk", "Status", "Verdict"]
