"""Talking about a case: what to ask next, and why another answer did not come."""
