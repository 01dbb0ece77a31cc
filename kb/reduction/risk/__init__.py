"""Least-risk reducts and three-way decisions."""
