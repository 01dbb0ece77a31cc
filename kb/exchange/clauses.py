from kb.values.attribute import Value, write_value


def scalar(value: Value) -> str | float:
    """Return a value as exports compare it: an interval is its text."""
    return write_value(value) if isinstance(value, tuple) else value
