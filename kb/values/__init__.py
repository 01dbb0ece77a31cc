"""Kinds of values, and how one value is read, compared and written."""
