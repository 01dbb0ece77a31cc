"""Expressions, conditions, rules and rule sets: plain data that imports no engine."""
