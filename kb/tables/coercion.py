"""Letting a function that takes a table take whatever can be read as one."""

from kb.tables.table import Table


def as_table(source: object) -> Table:
    """Return a table as it is, and read anything else with the default options."""
    if isinstance(source, Table):
        return source
    from kb.tables.reading import read_table

    return read_table(source)
