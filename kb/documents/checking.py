"""Findings of a check, and differences between versions."""

from kb.documents import model_of
from kb.rules.proofs import checking, diffing

Findings, Diff = model_of(checking.Findings), model_of(diffing.Diff)
