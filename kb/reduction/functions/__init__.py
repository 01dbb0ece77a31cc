"""Discernibility functions: where the clauses come from that the one search for reducts meets."""
