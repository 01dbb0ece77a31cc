"""Graphs and the report, for people to look at."""
