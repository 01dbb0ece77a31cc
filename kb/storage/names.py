"""The names of sources. Written rules go by their file, and learned rules by their decision."""

_TABLE = "table:"


def table_source(decision: str) -> str:
    """Return the name of the source that holds a decision's table and learned rules."""
    return _TABLE + decision


def is_table_source(source: str) -> bool:
    return source.startswith(_TABLE)


def short_name(source: str) -> str:
    """Return what users call a source: its file, or its decision."""
    return source.removeprefix(_TABLE)
