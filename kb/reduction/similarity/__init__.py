"""Similarity of intervals, and the tolerance relation that it gives."""
